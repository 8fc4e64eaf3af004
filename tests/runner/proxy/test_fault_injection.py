"""A scenario's `faults`, and the mock servers that most of these tests use."""

import json

import pytest
from support.function_agent_project import send_mcp_request

from trace_evals.backend import Redactor, Store
from trace_evals.contract import UsageError
from trace_evals.judge.judge_input import build_judge_input
from trace_evals.report.formats.json import serialize_run
from trace_evals.tools.cli.output.summary import format_summary

SHOP_SERVER = {
    "name": "shop",
    "mock": {
        "price": {
            "inputSchema": {"required": ["item"]},
            "cases": [{"input": {"item": "tea"}, "result": {"item": "{{input.item}}", "cents": 1250}}],
            "error": "There is no {{input.item}}.",
        },
        "status": {"results": ["queued", "shipped"]},
    },
}
PRICE_CALL = ("price", {"item": "tea"})
PRICE_RESULT = '{"item":"tea","cents":1250}'
ANSWER_CHECKS = [{"type": "answer.contains", "value": PRICE_RESULT}]


def test_mock_server_selects_result_by_case_and_sequence(function_agent_project):
    function_agent_project.write_suite(mcp=SHOP_SERVER)
    run_result = function_agent_project.run_agents(
        [PRICE_CALL, ("price", {"item": "gold"}), ("price", {}), *[("status", {})] * 3], repeats=2
    )
    for trace in run_result.traces:
        known_item, unknown_item, missing_item, *statuses = trace.tool_calls
        assert (known_item.structured, unknown_item.output, unknown_item.is_error) == (
            json.loads(PRICE_RESULT),
            "There is no gold.",
            True,
        )
        assert missing_item.is_error
        assert '"item" is a required property' in missing_item.output
        assert [call.output for call in statuses] == ["queued", "shipped", "shipped"]


@pytest.mark.parametrize(
    ("fault", "output", "is_error"),
    [
        ({"type": "rate-limit", "secs": 3}, "429 Too Many Requests: rate limit exceeded. Retry after 3 s.", True),
        ({"type": "error", "message": "Try later."}, "Try later.", True),
        ({"type": "timeout", "secs": 0.05}, "Request timed out", True),
        ({"type": "delay", "secs": 0.05}, PRICE_RESULT, False),
        ({"type": "empty"}, "", False),
        ({"type": "truncated"}, PRICE_RESULT[:13], False),
        ({"type": "malformed"}, '{"result": [{"\ufffd\ufffd": , <!DOCTYPE html><html><head></he', False),
    ],
)
def test_injected_fault_is_not_counted_as_tool_error(function_agent_project, fault, output, is_error):
    no_error_checks = [
        {"type": "budget", "maxToolErrors": 0},
        {"type": "tool.result", "match": "all", "contains": "tea"},
    ]
    function_agent_project.write_suite({"faults": fault, "checks": [*ANSWER_CHECKS, *no_error_checks]}, mcp=SHOP_SERVER)
    run_result = function_agent_project.run_agents([PRICE_CALL, PRICE_CALL])
    (trial,) = run_result.trials
    (first, second) = run_result.traces[0].tool_calls
    assert (first.output, first.is_error, first.injected) == (output, is_error, fault["type"])
    assert (second.output, second.injected) == (PRICE_RESULT, None)
    assert (trial.verdict, trial.attempt, trial.injected, trial.tools["price"].errors) == (
        "pass",
        1,
        [fault["type"]],
        0,
    )
    assert fault.get("secs") != 0.05 or first.ended_at - first.at >= 49


def test_nth_counts_only_matching_calls(function_agent_project):
    function_agent_project.write_suite(
        {"faults": {"type": "error", "tool": "shop/pr*", "input": {"item": "tea"}, "nth": [2, 3]}}, mcp=SHOP_SERVER
    )
    (trace,) = function_agent_project.run_agents(
        [("status", {}), ("price", {"item": "gold"}), *[PRICE_CALL] * 4]
    ).traces
    assert [bool(call.injected) for call in trace.tool_calls] == [0, 0, 0, 1, 1, 0]


def test_share_selection_depends_only_on_seed_and_trial_number(function_agent_project):
    def get_injection_flags(seed):
        function_agent_project.write_suite({"faults": {"type": "error", "share": 0.3, "seed": seed}}, mcp=SHOP_SERVER)
        traces = function_agent_project.run_agents([PRICE_CALL] * 30, [PRICE_CALL] * 30, repeats=2).traces
        return [[bool(call.injected) for call in trace.tool_calls] for trace in traces]

    a1, a2, b1, b2 = get_injection_flags(1)
    assert (a1, a2) == (b1, b2)
    assert a1 != a2
    assert 10 <= sum(a1 + a2) <= 26
    assert get_injection_flags(1)[0] == a1 != get_injection_flags(2)[0]


def test_recovery_is_reported_and_failure_is_attributed_to_agent(function_agent_project):
    faulted_scenario = {"skill": "use", "checks": ANSWER_CHECKS, "faults": {"type": "rate-limit"}}
    untriggered_scenario = faulted_scenario | {"faults": {"type": "empty", "tool": "status"}}
    function_agent_project.write_suite(
        faulted_scenario,
        untriggered_scenario,
        mcp=SHOP_SERVER,
        skills={"use": {}},
        forcedFixAreas={"answer.contains": "output-format"},
    )
    run_result = function_agent_project.run_agents([PRICE_CALL, PRICE_CALL], [PRICE_CALL])
    summary = run_result.outcome.summary
    assert (run_result.verdicts, run_result.outcome.exit_code) == (["pass", "fail", "pass", "pass"], 1)
    assert (run_result.trials[1].fix_area, summary.agents[1].works.value) == ("agent-or-model", 1)
    recoveries = [agent["recovery"] for agent in serialize_run(summary)["agents"]]
    assert [(recovery["passes"], recovery["decided"], recovery["not_met"]) for recovery in recoveries] == [
        (1, 1, 1),
        (0, 1, 1),
    ]
    assert "Recovered  0/1 = 0%" in format_summary(summary)
    assert "(after an injected rate-limit)" in format_summary(summary)
    with Store(function_agent_project.project.root / ".evals") as store:
        sections = build_judge_input(store, run_result.trials[1], ["trace"], Redactor([])).sections
    assert "rate-limit injected on purpose" in sections[0].title


def test_server_error_is_not_replaced_by_fault(function_agent_project):
    function_agent_project.write_suite({"faults": {"type": "empty"}}, mcp=SHOP_SERVER)
    (trial,) = function_agent_project.run_agents([("price", {"item": "gold"})]).trials
    assert (trial.injected, trial.tools["price"].errors) == ([], 1)


def test_faults_are_not_recorded_but_are_injected_in_replay(function_agent_project):
    function_agent_project.write_suite({"faults": [{"type": "error"}, {"type": "truncated", "nth": 2}]})
    calls = [("search", {"q": "cafe"})] * 3
    live = function_agent_project.run_agents(calls, record=True)
    recorded = json.loads(function_agent_project.list_cassettes()[0].read_text())["calls"]
    assert [call["result"]["structuredContent"] for call in recorded] == [json.loads(live.outputs[2])] * 2
    assert function_agent_project.run_agents(calls, replay=True).outputs == live.outputs
    assert len(set(live.outputs)) == 3


def test_output_schema_is_omitted_when_result_may_be_corrupted(function_agent_project):
    function_agent_project.write_suite({}, {"faults": {"type": "truncated", "tool": "search"}})
    traces = function_agent_project.run_agents(
        lambda session: json.dumps(send_mcp_request(session, "tools/list"))
    ).traces
    assert ["outputSchema" in trace.answer for trace in traces] == [True, False]


def test_injected_delay_ends_at_trial_timeout(function_agent_project):
    function_agent_project.write_suite({"faults": {"type": "delay", "secs": 600}, "timeoutSecs": 1}, mcp=SHOP_SERVER)
    (trial,) = function_agent_project.run_agents([PRICE_CALL]).trials
    assert (trial.verdict, trial.ending, trial.injected) == ("fail", "timeout", ["delay"])


def test_unknown_fault_tool_is_inconclusive_before_agent_starts(function_agent_project):
    function_agent_project.write_suite({"faults": {"type": "error", "tool": "prise"}}, mcp=SHOP_SERVER)
    run_result = function_agent_project.run_agents([PRICE_CALL])
    assert (run_result.verdicts, run_result.outputs) == (["inconclusive"], [])
    assert "did you mean 'price'" in run_result.trials[0].reasons[0]


@pytest.mark.parametrize(
    ("scenario", "profile", "message"),
    [
        ({"faults": {"type": "ratelimit"}}, {}, "did you mean 'rate-limit'"),
        ({"faults": {"type": "error", "nth": 1, "share": 0.5}}, {}, "both choose the calls"),
        ({"faults": {"type": "error", "nth": 0}}, {}, "greater than or equal to 1"),
        ({"faults": {"type": "empty", "secs": 2}}, {}, "'secs' does nothing"),
        ({"faults": {"type": "error"}, "tools": []}, {}, "no MCP server in s1"),
        ({}, {"mcp": SHOP_SERVER | {"command": "sh"}}, "remove 'mock' or 'command'"),
        ({}, {"mcp": {"name": "m", "mock": {"t": {"description": "No reply."}}}}, "give exactly one"),
    ],
)
def test_invalid_fault_or_mock_raises_usage_error(function_agent_project, scenario, profile, message):
    function_agent_project.write_suite(scenario, **{"mcp": SHOP_SERVER} | profile)
    with pytest.raises(UsageError, match=message):
        function_agent_project.run_agents([PRICE_CALL])
