"""Secrets are redacted from everything that is stored or printed, without changing verdicts."""

import base64
import json
from urllib.parse import quote

import pytest
from support.builders.claude_events import INIT_EVENT, build_call_events, build_replay_command, build_result_event

from trace_evals.backend import Redactor
from trace_evals.contract.grading.redacted import MASK
from trace_evals.tools import api

SECRET = 'hunter2/"x y"+é&z'


def read_database_bytes(project):
    return b"".join(path.read_bytes() for path in (project.root / ".evals").glob("evals.db*"))


def test_expanded_variable_is_redacted_from_all_output(project):
    project.env = {"SHOP": "made-up-value-123"}
    checks = [{"type": "workspace.file", "path": "*", "contains": "other"}, {"type": "verify", "run": "cat *; false"}]
    agent = 'echo "$S" | tee "$S.txt"; echo "$S" >&2; echo "$S" | base64; exit 1'
    project.write_suite({"checks": checks, "cleanup": "echo $S >&2; false"}, agent=agent, env={"S": "${SHOP}"})
    result = project.run_suite()
    printed_text = result.stdout + result.stderr + project.run_cli("show", "--traces").stdout
    all_output = printed_text.encode() + read_database_bytes(project)
    assert MASK.encode() in all_output
    assert b"made-up-value" not in all_output
    assert base64.b64encode(b"made-up-value-1") not in all_output


@pytest.mark.parametrize("secret", ["made-up-value-123", "made-up-value-" * 20])
def test_check_reason_does_not_quote_a_secret_from_the_check(project, monkeypatch, secret):
    monkeypatch.setenv("SHOP_TOKEN", secret)
    project.write_suite({"checks": [{"type": "answer.contains", "value": secret}]}, agent="echo done")
    (trial,) = api.run(root=project.root).summary.trials
    (rechecked_trial,) = api.recheck(root=project.root).summary.trials
    assert trial.verdict == "fail"
    assert rechecked_trial == trial
    assert b"made-up-value" not in trial.model_dump_json().encode() + read_database_bytes(project)


@pytest.mark.parametrize(("name", "expected_answer"), [("REGION", "in eu-1\n"), ("SHOP_TOKEN", f"in {MASK}\n")])
def test_short_value_is_redacted_only_if_its_name_suggests_a_secret(project, name, expected_answer):
    project.env = {name: "eu-1"}
    project.write_suite(agent="echo in $V", env={"V": f"${{{name}}}"})
    project.run_suite()
    assert project.read_traces()[0]["answer"] == expected_answer


def test_secret_equal_to_a_structural_value_does_not_corrupt_the_trace(project):
    project.env = {"API_KEY": "call"}
    agent = build_replay_command(project, INIT_EVENT, *build_call_events(1, output="a call"), build_result_event())
    project.write_suite(agent=agent, format="claude-code", env={"K": "${API_KEY}"})
    assert project.run_suite().verdicts == ["pass"]
    assert project.read_traces()[0]["tool_calls"][0]["output"] == f"a {MASK}"


def test_literal_secret_in_a_scenario_is_not_stored(project):
    project.write_suite({"env": {"SHOP_TOKEN": "typed-right-in-9"}}, agent="echo $SHOP_TOKEN done")
    assert project.run_suite().verdicts == ["pass"]
    assert b"typed-right-in" not in read_database_bytes(project)


@pytest.mark.parametrize("text", [SECRET, SECRET.replace('"', '\\"'), quote(SECRET, safe=""), "sk-ant-" + "a1" * 20])
def test_encoded_secrets_and_known_key_formats_are_redacted(text):
    assert Redactor([SECRET]).redact_value({f"<{text}>": [f"<{text}>"]}) == {f"<{MASK}>": [f"<{MASK}>"]}


def test_text_without_secrets_is_unchanged():
    value = {"password": "reset it", "passed": True, "text": "task-force risk-or-reward-assessment-for-the-team"}
    assert Redactor(["", " "]).redact_value(value) == value


@pytest.mark.parametrize("prefix", ["", "u", "u:", "me:"])
def test_base64_secret_is_redacted_at_every_alignment(prefix):
    encoded = base64.b64encode(f"{prefix}made-up-value-123!".encode()).decode()
    assert len(Redactor(["made-up-value-123"]).redact_text(encoded).replace(MASK, "")) <= 8


def test_redaction_does_not_change_verdicts(project):
    def write_checks(*checks):
        scenarios = ({"checks": [check]} for check in checks)
        project.write_suite(*scenarios, agent=f"echo In $REGION with sk-ant-{'a1' * 20}", env={"REGION": "${WHERE}"})

    project.env = {"WHERE": "eu-central-1"}
    region_check = {"type": "contains", "value": "eu-central"}
    no_key_check = {"type": "not", "check": {"type": "regex", "value": "sk-ant-"}}
    write_checks(region_check, no_key_check, {"type": "contains", "value": "elsewhere"})
    assert project.run_suite().verdicts == ["pass", "fail", "fail"]
    assert project.run_cli("recheck", "--json").verdicts == ["pass", "fail", "fail"]
    write_checks(
        region_check | {"id": "renamed"}, {"type": "not", "check": region_check}, {"type": "contains", "value": "with"}
    )
    assert project.run_cli("recheck", "--json").verdicts == ["pass", "inconclusive", "pass"]
    assert b"eu-central-1" not in read_database_bytes(project)


@pytest.mark.parametrize(
    "escaped_secret",
    [
        json.dumps(SECRET),
        json.dumps(json.dumps(SECRET, ensure_ascii=False), ensure_ascii=False),
        json.dumps(json.dumps(SECRET).replace("/", "\\/")),
        json.dumps(SECRET, ensure_ascii=False).replace("&", "\\u0026"),
    ],
)
def test_json_escaped_secret_is_redacted(escaped_secret):
    document = json.dumps({"output": escaped_secret}, ensure_ascii=False).encode()
    assert b"hunter2" not in Redactor([SECRET]).redact_json(document)
