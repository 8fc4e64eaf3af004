"""The real Claude Code and Codex CLIs with Apify's real MCP server, using cassettes, faults and variants."""

import re

from support.agent_clis import CLAUDE_AND_CODEX, build_agent_flags
from support.fakes.apify_api import PLACES_ACTOR, ROWS, TOKEN
from support.fakes.scripted_model import McpCall
from support.run_inspection import get_check_statuses, get_mcp_calls

ACTOR_INPUT = {"query": "cafes"}
START_ACTOR_CALL = McpCall("apify", "call-actor", {"actor": PLACES_ACTOR, "input": ACTOR_INPUT})
CHECKS = [
    {"type": "subject.used"},
    {"type": "apify.run", "maxRuns": 1},
    # The agent reads one item, so this check needs the evidence from the API.
    {"type": "apify.items", "field": "name", "set": {"mode": "superset", "value": [ROWS[-1]["name"]]}},
    {"type": "answer.grounded"},
    {"type": "reference", "compare": {"answerRegex": r"([\d,]+) reviews", "field": "reviews"}},
    {"type": "budget", "maxToolErrors": 0},
    {"type": "answer.contains", "value": "Cafe 29", "severity": "warn"},
]


def read_one_item(history):
    return McpCall("apify", "get-dataset-items", {"datasetId": re.search(r"\bds\d+\b", history)[0], "limit": 1})


def get_check_results(cli_result):
    return [[(check["status"], check["reason"]) for check in trial["checks"]] for trial in cli_result.json["trials"]]


def test_live_and_replayed_runs_give_same_check_results_and_faults(project, model, apify):
    model.set_script(
        START_ACTOR_CALL,
        lambda history: START_ACTOR_CALL if "Too Many Requests" in history else "There was no rate limit.",
        read_one_item,
        read_one_item,
        lambda history: "Cafe 0 has 4,210 reviews." if "4210" in history else "I read nothing.",
    )
    faults = [{"type": "rate-limit", "tool": "call-actor"}, {"type": "empty", "tool": "get-dataset-items"}]
    scenario = {"tools": ["call-actor", "get-dataset-items"], "reference": {"input": ACTOR_INPUT}, "faults": faults}
    project.write_suite(scenario | {"checks": CHECKS}, subject=PLACES_ACTOR, subjectKind="actor")
    live = project.run_suite(*build_agent_flags(CLAUDE_AND_CODEX), "--record")
    assert [get_check_statuses(trial) for trial in live.json["trials"]] == [["pass"] * 6 + ["fail"]] * 2
    assert not any(TOKEN in path.read_text() for path in (project.root / "cassettes").rglob("*.json"))

    request_count = len(apify.requests)
    del project.env["APIFY_TOKEN"]
    replayed = project.run_suite(*build_agent_flags(CLAUDE_AND_CODEX), "--replay")
    assert (replayed.exit_code, get_check_results(replayed), len(apify.requests)) == (
        0,
        get_check_results(live),
        request_count,
    )
    assert [(agent["recovery"]["pass_rate"], agent["actor_cost_usd"]) for agent in replayed.json["agents"]] == [
        (1, 0)
    ] * 2
    for trace in project.read_traces():
        assert [call["injected"] for call in get_mcp_calls(trace)] == ["rate-limit", None, "empty", None]


def test_variant_description_and_readme_reach_model(project, model, apify):
    model.set_script(
        McpCall("apify", "fetch-actor-details", {"actor": PLACES_ACTOR}),
        lambda history: "done" if "Start with a city." in history and "# Readme" not in history else "lost",
    )
    readme = {"input": {"actor": PLACES_ACTOR}, "path": "readme", "text": "Start with a city."}
    tools = {"fetch-actor-details": {"description": "Reads a page of the store.", "result": readme}}
    agent = {"name": "listed", "kind": "claude-code", "toolSearch": False}
    project.write_suite({"tools": ["fetch-actor-details"]}, variants={"clearer": {"tools": tools}}, agents=[agent])
    cli_result = project.run_suite(*build_agent_flags(["listed", "codex:gpt-5.5"]), "--variant", "clearer")
    assert cli_result.verdicts == ["fail", "pass"] * 2
    assert [variant["difference"] for variant in cli_result.json["variants"]] == [1, 1]
    first_requests = [
        request.body
        for request in model.model_requests
        if request.path == "/v1/messages" and "tool_result" not in str(request.body["messages"])
    ]
    assert sorted("Reads a page of the store." in str(body["tools"]) for body in first_requests) == [False, True]
