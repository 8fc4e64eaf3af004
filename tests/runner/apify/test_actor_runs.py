"""Evidence about Actor runs, from Apify's real MCP server on a fake API and from the `apify` command's output."""

import json
import re

import pytest
from support.agent_clis import ALL_MODES, build_agent_flags
from support.fakes.apify_api import FAILING_ACTOR, PLACES_ACTOR, REVIEWS_ACTOR, ROWS, RUN_COST_USD, TOKEN
from support.fakes.scripted_model import McpCall
from support.requirements import require_npm_programs
from support.run_inspection import dump_local_store, get_check_statuses, get_mcp_calls

from trace_evals.contract import ToolCall
from trace_evals.runner.apify.cli_runs import extract_cli_runs
from trace_evals.runner.apify.mcp_runs import extract_mcp_runs, find_account_error

ACTOR_INPUT = {"query": "cafes"}
TOOLS = ["search-actors", "fetch-actor-details", "call-actor", "get-dataset-items"]
RUN_CHECKS = [{"type": "subject.used"}, {"type": "apify.run"}]
PROFILE = {"subject": PLACES_ACTOR, "subjectKind": "actor"}


def read_first_item(history):
    return McpCall("apify", "get-dataset-items", {"datasetId": re.search(r"\bds\d+\b", history)[0], "limit": 1})


def build_model_script(actor):
    return [
        McpCall("apify", "search-actors", {"keywords": "places"}),
        McpCall("apify", "fetch-actor-details", {"actor": PLACES_ACTOR}),
        McpCall("apify", "call-actor", {"actor": actor, "input": {}}),
        McpCall("apify", "call-actor", {"actor": actor, "input": ACTOR_INPUT}),
        read_first_item,
        "Cafe 0 has 4,210 reviews.",
    ]


def build_solved_scenario(actor):
    solution = {"calls": [{"tool": "call-actor", "input": {"actor": actor, "input": ACTOR_INPUT}}]}
    return {"tools": TOOLS, "checks": RUN_CHECKS, "solution": solution}


def test_subject_actor_run_passes_with_evidence_from_api(project, model, apify):
    checks = [
        *RUN_CHECKS,
        {"type": "apify.input", "path": "query", "op": "equals", "value": "cafes"},
        # The agent reads only the first item, so the last one must come from the API.
        {"type": "apify.items", "field": "name", "set": {"mode": "superset", "value": [ROWS[-1]["name"]]}},
        {"type": "answer.grounded"},
        {"type": "reference", "compare": {"answerRegex": r"([\d,]+) reviews", "field": "reviews"}},
    ]
    model.set_script(*build_model_script(PLACES_ACTOR))
    project.write_suite({"tools": TOOLS, "checks": checks, "reference": {"input": ACTOR_INPUT}}, **PROFILE)
    result = project.run_suite(*build_agent_flags(ALL_MODES))
    assert [get_check_statuses(trial) for trial in result.json["trials"]] == [["pass"] * len(checks)] * 3
    assert (result.exit_code, result.verdicts) == (0, ["pass"] * 3)
    for trace in project.read_traces():
        assert [call["is_error"] for call in get_mcp_calls(trace)] == [False, False, True, False, False]
        assert {call["witness"] for call in get_mcp_calls(trace)} == {"tap"}
        (run,) = trace["evidence"]["actor_runs"]
        assert (run["items"], run["cost_usd"], run["build"]) == (ROWS, RUN_COST_USD, "0.1.7")
    assert len(apify.runs) == 3 + 1, "the trials must share one reference run"
    assert TOKEN not in str(model.requests) + dump_local_store(project)


def test_other_actor_run_is_wrong_subject(project, model, apify):
    model.set_script(*build_model_script(REVIEWS_ACTOR))
    project.write_suite({"tools": TOOLS, "checks": RUN_CHECKS}, **PROFILE)
    result = project.run_suite(*build_agent_flags(ALL_MODES))
    assert (result.exit_code, result.verdicts) == (1, ["wrong-subject"] * 3)
    assert all(REVIEWS_ACTOR in trial["reasons"][0] for trial in result.json["trials"])


def test_failed_actor_run_fails_without_retry(project, apify):
    project.env["PATH"] = require_npm_programs()
    project.write_suite(build_solved_scenario(FAILING_ACTOR), subject=FAILING_ACTOR, subjectKind="actor")
    result = project.run_suite("--agent", "reference:perfect")
    assert (result.verdicts, get_check_statuses(result.trial), len(apify.runs)) == (["fail"], ["pass", "fail"], 1)


def test_account_usage_limit_is_inconclusive(project, apify):
    project.env["PATH"] = require_npm_programs()
    apify.has_credit = False
    project.write_suite(build_solved_scenario(PLACES_ACTOR), **PROFILE)
    trial = project.run_suite("--agent", "reference:perfect", "--retries", 0).trial
    assert trial["verdict"] == "inconclusive"
    assert "hard limit" in trial["reasons"][0]


def test_rejected_token_fails_preflight(project, apify):
    project.env |= {"PATH": require_npm_programs(), "APIFY_TOKEN": "wrong-token-12345"}
    project.write_suite(build_solved_scenario(PLACES_ACTOR), **PROFILE)
    result = project.run_suite("--agent", "reference:perfect")
    assert result.exit_code == 3
    assert "APIFY_TOKEN" in result.stderr


def build_mcp_call(name, arguments, result=None, **fields):
    fields = {"witness": "tap", "is_error": False, "structured": result, **fields}
    return ToolCall(kind="call", id=name, name=name, server="apify", input=arguments, **fields)


RUNNING_RESULT = {"runId": "run1", "status": "RUNNING", "storages": {"datasets": {"default": {"id": "ds1"}}}}


def test_run_is_updated_from_later_observed_calls():
    page = {"items": ROWS[:2], "totalItemCount": 30, "offset": 0}
    (run,) = extract_mcp_runs(
        [
            build_mcp_call("demo--places-scraper", ACTOR_INPUT | {"waitSecs": 0}, RUNNING_RESULT),
            build_mcp_call("get-actor-run", {"runId": "run1"}, RUNNING_RESULT | {"status": "SUCCEEDED"}),
            build_mcp_call(
                "get-actor-run", {"runId": "run1"}, RUNNING_RESULT | {"status": "ABORTED"}, witness="unseen"
            ),
            build_mcp_call("get-actor-run", {"runId": "older"}, {"runId": "older", "status": "FAILED"}),
            build_mcp_call("get-dataset-items", {"datasetId": "ds1", "fields": "name,reviews"}, page),
        ]
    )
    assert (run.actor, run.input, run.status) == (PLACES_ACTOR, ACTOR_INPUT, "SUCCEEDED")
    assert (run.items, run.item_count, run.items_projected) == (ROWS[:2], 30, True)


def test_account_error_excludes_requested_memory_unobserved_calls_and_recoveries():
    message = "Failed to call Actor: By launching this job you will exceed the memory limit of 8192MB"
    rejected_call = build_mcp_call("call-actor", {"actor": PLACES_ACTOR}, output=message, is_error=True)
    high_memory_call = rejected_call.model_copy(update={"input": {"callOptions": {"memory": 32768}}})
    unobserved_call = rejected_call.model_copy(update={"witness": "unseen"})
    successful_call = build_mcp_call("call-actor", {"actor": PLACES_ACTOR}, RUNNING_RESULT)
    assert find_account_error([rejected_call]) == message
    for calls in ([high_memory_call], [unobserved_call], [rejected_call, successful_call]):
        assert find_account_error(calls) is None


def format_cli_output(actor, run_number, status="SUCCEEDED", log="INFO Crawling."):
    """Return what `apify call` prints."""
    url = f"https://console.apify.com/actors/act1/runs/run{run_number}"
    return (
        f"Run: Calling Actor {actor} (\x1b[90mact1\x1b[39m)\n\nView on Apify Console: {url}\n\n{log}\n"
        f"Apify call result: \x1b[32m{status}\x1b[39m\n\nRun: {status}\nActor ID: act1\nRun ID: run{run_number}\n"
        f"Build number: 0.1.7\nDataset ID: ds{run_number}\nKey-value store ID: kv{run_number}\n\nRun URL: {url}\n"
    )


CALL_COMMAND = f"apify call {PLACES_ACTOR} -i '{json.dumps(ACTOR_INPUT)}'"
JSON_OUTPUT = json.dumps(
    {"run": {"id": "run1", "status": "SUCCEEDED"}, "storage": {"defaultDatasetId": "ds1"}}, indent=2
)
START_OUTPUT = "Run started.\n\nActor: places-scraper (act1)\nRun ID: run1\nStatus: READY\n"
MISLEADING_ITEMS = json.dumps([{"url": "https://example.com/actions/runs/77", "status": "CLOSED"}], indent=2)
SUCCESSFUL_RUN = ("run1", PLACES_ACTOR, "SUCCEEDED", ACTOR_INPUT)


@pytest.mark.parametrize(
    ("command", "output", "is_error", "expected_runs"),
    [
        (CALL_COMMAND, format_cli_output(PLACES_ACTOR, 1), False, [SUCCESSFUL_RUN]),
        (
            f"npx -y apify-cli actors call {PLACES_ACTOR} --json --input='{json.dumps(ACTOR_INPUT)}'",
            JSON_OUTPUT,
            False,
            [SUCCESSFUL_RUN],
        ),
        (
            f"{CALL_COMMAND} -o",
            format_cli_output(PLACES_ACTOR, 1, log="GET /runs/9 Status: BLOCKED") + MISLEADING_ITEMS,
            False,
            [SUCCESSFUL_RUN],
        ),
        (
            CALL_COMMAND,
            format_cli_output(PLACES_ACTOR, 1, "FAILED"),
            True,
            [("run1", PLACES_ACTOR, "FAILED", ACTOR_INPUT)],
        ),
        (
            f"apify actors start -f data/input {PLACES_ACTOR}",
            START_OUTPUT,
            False,
            [("run1", PLACES_ACTOR, "READY", None)],
        ),
        (
            f"cd x && {CALL_COMMAND} --silent -o",
            MISLEADING_ITEMS,
            False,
            [("call", PLACES_ACTOR, "SUCCEEDED", ACTOR_INPUT)],
        ),
        (f"{CALL_COMMAND} >/dev/null 2>&1 || true", "", False, [("call", None, None, None)]),
        (
            f"apify call {PLACES_ACTOR} -i '{{'; apify call {REVIEWS_ACTOR} --json",
            JSON_OUTPUT,
            False,
            [("run1", None, "SUCCEEDED", None)],
        ),
        (
            "for actor in $ACTORS; do apify call $actor; done",
            format_cli_output(PLACES_ACTOR, 1) + format_cli_output(REVIEWS_ACTOR, 2),
            False,
            [("run1", PLACES_ACTOR, None, None), ("run2", REVIEWS_ACTOR, None, None)],
        ),
        (
            f"{CALL_COMMAND} 2>&1 | tail",
            f"Run: Calling Actor {PLACES_ACTOR} (act1)\nError: Input is not valid",
            False,
            [],
        ),
        (f"{CALL_COMMAND} | tail", "bash: line 1: apify: command not found", False, []),
        (CALL_COMMAND, "", True, []),
        ("apify call --help", "Run ID: example", False, []),
        (f"echo '{CALL_COMMAND}'; apify runs info run1", format_cli_output(PLACES_ACTOR, 1), False, []),
    ],
)
def test_runs_are_extracted_from_cli_output(command, output, is_error, expected_runs):
    call = ToolCall(
        kind="call", id="call", name="Bash", role="shell", command=command, output=output, is_error=is_error
    )
    assert [(run.id, run.actor, run.status, run.input) for run in extract_cli_runs([call])] == expected_runs


def test_api_record_overrides_cli_output(project, apify):
    program = project.write_file("bin/apify", '#!/bin/sh\ncat "$(dirname "$0")/$4"\n')
    program.chmod(0o755)
    # Every output names the subject. The API knows run 1 as the subject's, run 2 as another Actor's, and no run 3.
    apify.start_run(PLACES_ACTOR, ACTOR_INPUT)
    apify.start_run(REVIEWS_ACTOR, ACTOR_INPUT)
    checks = [
        *RUN_CHECKS,
        {"type": "apify.input", "required": ["query"]},
        {"type": "apify.items", "count": {"min": 30}},
    ]
    scenarios = []
    for run_number in (1, 2, 3):
        project.write_file(f"bin/{run_number}", format_cli_output(PLACES_ACTOR, run_number))
        solution = {"calls": [{"run": f"{program} call {PLACES_ACTOR} -f {run_number}"}]}
        scenarios.append({"checks": checks, "solution": solution})
    project.write_suite(*scenarios, **PROFILE)
    assert project.run_suite("--agent", "reference:perfect").verdicts == ["pass", "wrong-subject", "fail"]
