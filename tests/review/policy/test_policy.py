"""Parsing, validation and defaults of `.probe.json`."""

import json

import pytest
from support.builders.repositories import RepositoryBuilder

from trace_evals.contract import UsageError
from trace_evals.review.policy.detection import build_default_policy, detect_language
from trace_evals.review.policy.loader import load_policy, parse_policy
from trace_evals.review.vcs.git import Repository


@pytest.mark.parametrize(
    "content, expected_message",
    [
        ('{"sandbox": {"cpu": 1}}', "p:1:14: unknown key 'cpu'; did you mean 'cpus'"),
        ('{\n\t"sandbox": {"memory_mb": 127}}', "p:2:.*128"),
        ('{"sandbox": {"network": "no"}}', "true or false"),
        ('{"version": 2}', "'version' cannot be 2"),
        ('{"language": "go",}', "p:1:.*not JSON"),
        ('{"fuzz": {}, "fuzz": {}}', "duplicate key 'fuzz'"),
        ("[]", "JSON object"),
        ('{"commands": {"coverage": ["c"]}}', "exactly once"),
        ('{"commands": {"test": "a && b"}}', "without a shell"),
        ('{"reviewer": {"endpoint": "http://models.test/v1"}}', "https"),
        ('{"reviewer": {"endpoint": "https://a:b@models.test/v1"}}', "no credentials"),
        ('{"mutation": {"timeout_seconds": 121}}', "more than sandbox.timeout_seconds"),
        ('{"prepare": {"command": ["a"], "inputs": ["**/b"]}}', "no \\*\\*"),
        ('{"prepare": {"inputs": ["b"]}}', "'command' is missing"),
        ('{"sandbox": {"cpus": 99999999999999999999999}}', "cpus"),
        ('{"sandbox": {"\\ud800": 1}}', "valid Unicode"),
    ],
)
def test_invalid_policy_is_rejected(content, expected_message):
    with pytest.raises(UsageError, match=expected_message):
        parse_policy(content.encode(), "p")


@pytest.mark.parametrize(
    "paths, language",
    [
        (["package.json", "go.mod", "Cargo.toml"], "go"),
        (["package.json", "tsconfig.json", "setup.py"], "typescript"),
        (["a.py", "b.py", "web/package.json", "web/c.js"], "python"),
        (["README.md"], "unknown"),
    ],
)
def test_default_policy_matches_language_and_round_trips(paths, language):
    policy = build_default_policy(detect_language(paths))
    assert (policy.language, bool(policy.commands.test)) == (language, language != "unknown")
    assert parse_policy(policy.to_json().replace("\n", "\r\n").encode("utf-8-sig"), "p") == policy


def test_null_values_use_defaults_and_commands_accept_variable_assignments():
    data = {"commands": {"test": "A=1 pytest", "build": None}, "sandbox": None, "reviewer": {"endpoint": ""}}
    policy = parse_policy(json.dumps(data).encode(), "p")
    assert policy == parse_policy(b'{"commands": {"test": ["env", "A=1", "pytest"]}}', "p")


def test_config_file_overrides_base_policy_and_gets_no_default_commands(tmp_path):
    repo = RepositoryBuilder.from_change(tmp_path / "repo", {"go.mod": "", ".probe.json": "broken"}, {})
    config_path = tmp_path / "other.json"
    config_path.write_text(json.dumps({"commands": {"build": "make 'a b'"}}))
    loaded = load_policy(Repository.open(repo.root), repo.head, config_path)
    assert (loaded.source, loaded.policy.commands.test, loaded.policy.commands.build) == ("config", [], ["make", "a b"])
