"""Files that release 0.1.0 wrote still open, and `--json` outputs keep their keys and values."""

import gzip
import json
import shutil
import subprocess
from pathlib import Path

import httpx2
import pytest
from support.fakes.langfuse.server import FakeLangfuse
from support.fakes.scripted_judge import MODEL, ScriptedJudge

from trace_evals.contract.grading.redacted import hash_check_rule
from trace_evals.tools import api

GOLDEN_DIRECTORY = Path(__file__).with_name("v1")
# Sentences that a command composes when it prints. Their wording is not part of a format.
PROSE_KEYS = {"notes", "warnings", "refused", "cautions", "review_reasons", "decision_reasons", "message", "detail"}


def read_golden_json(name):
    return json.loads((GOLDEN_DIRECTORY / name).read_text())


def assert_contains(actual, expected, ignored_keys=frozenset(), path="$"):
    """Assert that `actual` has every key and value of `expected`. Keys in `ignored_keys` only have to exist."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in actual, f"{path}.{key} is missing"
            if key not in ignored_keys:
                assert_contains(actual[key], value, ignored_keys, f"{path}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), path
        for index, item in enumerate(expected):
            assert_contains(actual[index], item, ignored_keys, f"{path}[{index}]")
    else:
        assert actual == expected, path


def assert_output_matches(project, name, ignored_keys=frozenset()):
    """Run the command recorded in `json/<name>.json`, and compare its exit code and output with the recorded ones."""
    recorded = read_golden_json(f"json/{name}.json")
    if name in ("run", "recheck"):
        # This agent made no call. Its fix area now follows from that cause, and no longer from the check's type.
        recorded["output"]["trials"][3]["fix_area"] = "discoverability"
    result = project.run_cli(*recorded["arguments"])
    assert result.exit_code == recorded["exit_code"], result.stderr
    assert_contains(result.json, recorded["output"], ignored_keys)


def assert_runs_are_complete(project):
    assert_output_matches(project, "show")
    assert_output_matches(project, "show-unjudged")


@pytest.fixture
def shop_project(project):
    shutil.copytree(GOLDEN_DIRECTORY / "project", project.root, dirs_exist_ok=True)
    return project


@pytest.fixture
def project_with_store(shop_project):
    (shop_project.root / ".evals").mkdir()
    shutil.copy(GOLDEN_DIRECTORY / "evals.db", shop_project.root / ".evals")
    return shop_project


@pytest.fixture
def reviewed_project(project):
    bundle_path = GOLDEN_DIRECTORY / "change/repository.bundle"
    subprocess.run(["git", "clone", "--quiet", "--branch", "change", bundle_path, project.root], check=True)
    subprocess.run(["git", "branch", "--quiet", "main", "origin/main"], cwd=project.root, check=True)
    shutil.copytree(GOLDEN_DIRECTORY / "change", project.root / ".probe")
    return project


def test_local_store_opens_with_traces_and_judgements(project_with_store):
    assert_runs_are_complete(project_with_store)


@pytest.mark.parametrize("name", ["report", "compare", "calibrate", "list", "validate", "dry-run"])
def test_json_output_of_stored_runs_is_unchanged(project_with_store, name):
    assert_output_matches(project_with_store, name, PROSE_KEYS | {"path"})


def test_recheck_changes_no_stored_verdict(project_with_store):
    assert_output_matches(project_with_store, "recheck", {"reason", "reasons"})


def test_json_output_of_new_run_has_released_keys_and_verdicts(shop_project):
    volatile_keys = {"run", "started_at", "trace_id", "seal", "duration_secs", "median_secs", "reason", "reasons"}
    assert_output_matches(shop_project, "run", volatile_keys)


def test_json_output_of_audit_has_released_keys(project_with_store):
    """The release had no `negated-answer` mutation, which adds one mutant to each source of these scenarios."""
    recorded = read_golden_json("json/audit.json")
    result = project_with_store.run_cli(*recorded["arguments"])
    assert result.exit_code == recorded["exit_code"], result.stderr
    output = result.json
    for scenario in output["scenarios"]:
        scenario["tried"] -= len(scenario["sources"])
        scenario["survivors"] = [entry for entry in scenario["survivors"] if entry["damage"] != "negated-answer"]
    assert_contains(output, recorded["output"], PROSE_KEYS)


def test_export_merges_with_traces_judgements_and_labels(shop_project):
    assert shop_project.run_cli("merge", GOLDEN_DIRECTORY / "history.evals.gz").exit_code == 0
    assert_runs_are_complete(shop_project)
    assert_output_matches(shop_project, "calibrate", PROSE_KEYS)


def test_langfuse_records_are_pulled_with_traces_and_judgements(shop_project):
    requests = json.loads(gzip.decompress((GOLDEN_DIRECTORY / "langfuse-requests.json.gz").read_bytes()))
    with FakeLangfuse(span_lag=0, score_lag=0) as server:
        credentials = (server.env["LANGFUSE_PUBLIC_KEY"], server.env["LANGFUSE_SECRET_KEY"])
        for request in requests:
            url = f"{server.url}/api/public{request['path']}"
            httpx2.post(url, json=request["body"], auth=credentials).raise_for_status()
        shop_project.env = server.env
        assert shop_project.run_cli("pull").exit_code == 0
    shop_project.env = {}
    assert_runs_are_complete(shop_project)


def test_cassettes_replay_without_server(shop_project):
    (shop_project.root / "server.py").unlink()
    result = shop_project.run_suite("--agent", "reference:perfect", "--no-judge", "--replay", "--repeats", 2)
    assert result.verdicts == ["pass"] * 4
    assert not any("stale" in note for trace in shop_project.read_traces() for note in trace["notes"] or [])


def test_baseline_holds_for_unchanged_suite(shop_project):
    result = shop_project.run_suite(
        "--agent", "reference:perfect", "--agent", "reference:no-op", "--no-judge", "--baseline"
    )
    assert result.exit_code == 0, result.stderr
    assert result.json["baseline"]["held"] is True


def test_judge_version_is_unchanged_so_stored_judgements_are_reused(project_with_store):
    judged_run = read_golden_json("json/show.json")["output"]["run"]
    with ScriptedJudge() as judge:
        project_with_store.env = judge.env
        result = project_with_store.run_cli("judge", judged_run, "--judge", MODEL, "--json")
        assert judge.prompts == []
    assert result.verdicts.count("pass") == 3


@pytest.mark.parametrize("project_name", ["project", "checks_project"])
def test_suite_scenario_and_check_hashes_are_unchanged(project_name):
    (suite,) = api.validate(root=GOLDEN_DIRECTORY / project_name).suites
    scenario_hashes = {
        task.case.scenario.id: {
            "scenario": task.case.hash,
            "task": task.task_hash,
            "checks": [hash_check_rule(check) for check in task.case.scenario.checks],
        }
        for task in suite.tasks
    }
    assert {"suite": suite.hash, "scenarios": scenario_hashes} == read_golden_json("hashes.json")[suite.profile.name]


def test_change_report_renders_with_same_statuses(reviewed_project):
    result = reviewed_project.run_cli("change", "report", "--json")
    assert result.exit_code == 1, result.stderr
    assert_contains(result.json, read_golden_json("change/confidence-report.json"), PROSE_KEYS)


def test_plan_is_accepted_by_change_lint(reviewed_project):
    volatile_keys = {"generated_at", "seal", "tool_version", "summary", "evidence"}
    assert_output_matches(reviewed_project, "change-lint", PROSE_KEYS | volatile_keys)
