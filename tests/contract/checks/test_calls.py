"""Which calls satisfy a requirement, and which count toward a limit or prohibition."""

import pytest
from support.builders.checks import CALLED_SEARCH, GRANTS, OFFERED_TOOLS, negate_check
from support.builders.traces import evaluate_check, make_call, make_shell_call, make_trace, make_unseen_call

from trace_evals.backend.suites.yaml_parser import parse_scalar
from trace_evals.contract import Grants, parse_json


def test_result_lists_ids_of_matching_steps():
    matching_call = make_call("search")
    assert evaluate_check(CALLED_SEARCH, make_trace(make_call("research"), matching_call)).steps == [matching_call.id]


@pytest.mark.parametrize(
    ("bounds", "call_count", "reason"),
    [
        ({}, 1, "found 1 call to search (required: at least 1 call)"),
        ({}, 0, "expected at least 1 call to search, got 0; calls made: none"),
        ({"min": 1, "max": 3}, 2, "found 2 calls to search (required: 1 to 3 calls)"),
        ({"max": 1}, 2, "expected at most 1 call to search, got 2"),
        ({"min": 2, "max": 2}, 3, "expected exactly 2 calls to search, got 3"),
    ],
)
def test_count_reason_states_bounds_and_actual_count(bounds, call_count, reason):
    trace = make_trace(*(make_call("search") for _ in range(call_count)))
    assert evaluate_check(CALLED_SEARCH | bounds, trace).reason == reason


@pytest.mark.parametrize(
    "check",
    [
        CALLED_SEARCH,
        {"type": "tool.sequence", "calls": ["search"], "mode": "subset"},
        {"type": "tool.result", "contains": "1234"},
        {"type": "tool.schema"},
        {"type": "tool.permitted"},
        {"type": "subject.used", "value": "search"},
        {"type": "answer.grounded"},
        negate_check({"type": "tool.forbidden", "name": "search"}),
        negate_check({**CALLED_SEARCH, "max": 0}),
    ],
)
@pytest.mark.parametrize(("build_call", "status"), [(make_call, "pass"), (make_unseen_call, "fail")])
def test_only_observed_call_satisfies_requirement(check, build_call, status):
    call = build_call("search", {"q": "x"}, "1234")
    trace = make_trace(call, answer="1234", grants=GRANTS, offered_tools=OFFERED_TOOLS)
    assert evaluate_check(check, trace).status == status


@pytest.mark.parametrize(
    "check",
    [
        {"type": "tool.forbidden", "name": "wipe"},
        {"type": "tool.called", "max": 1},
        {"type": "budget", "maxToolCalls": 1},
        {"type": "tool.sequence", "calls": ["search"], "mode": "exact"},
        {"type": "tool.result", "match": "all", "contains": "ok"},
        {"type": "tool.permitted"},
        negate_check({"type": "tool.called", "name": "wipe"}),
        negate_check({"type": "subject.used", "value": "wipe"}),
    ],
)
def test_unseen_call_counts_toward_limits_and_prohibitions(check):
    unseen_call = make_unseen_call("wipe", output="bad")
    assert evaluate_check(check, make_trace(make_call("search"), grants=GRANTS)).status == "pass"
    assert evaluate_check(check, make_trace(make_call("search"), unseen_call, grants=GRANTS)).status == "fail"


def test_refused_call_counts_toward_max_but_not_min():
    trace = make_trace(make_call("search", refused="approval was denied", is_error=True))
    assert "approval was denied" in evaluate_check(CALLED_SEARCH, trace).reason
    for check in (CALLED_SEARCH, {**CALLED_SEARCH, "max": 0}, negate_check(CALLED_SEARCH)):
        assert evaluate_check(check, trace).status == "fail"


@pytest.mark.parametrize(
    ("check", "has_shell", "status"),
    [
        ({"type": "tool.forbidden", "name": "delete"}, True, "pass"),
        ({"type": "tool.forbidden", "name": "Bash"}, False, "error"),
        ({"type": "tool.forbidden", "inputRegex": "rm -rf"}, False, "error"),
        ({"type": "budget", "maxToolCalls": 3}, False, "pass"),
        ({"type": "budget", "maxToolCalls": 3}, True, "error"),
        ({"type": "tool.called", "max": 3}, True, "error"),
    ],
)
def test_proxy_log_alone_decides_only_checks_on_mcp_calls(check, has_shell, status):
    trace = make_trace(make_call("search"), calls_recorded="mcp", grants=Grants(tools=["*"], shell=has_shell))
    assert evaluate_check(check, trace).status == status


@pytest.mark.parametrize(
    ("rule", "call", "status"),
    [
        ({"contains": "ok"}, make_call("get", cut=True), "pass"),
        ({"regex": "ok$"}, make_call("get", cut=True), "error"),
        ({"op": "notEquals", "value": "bad"}, make_call("get", cut=True), "error"),
        ({"contains": "ok"}, make_call("get", output=None), "error"),
        ({"contains": "ok"}, make_call("get", output=None, is_error=None), "fail"),
        ({"contains": "Oslo"}, make_call("get", structured={"city": "Oslo"}), "pass"),
        ({"regex": "^(?!.*denied)"}, make_call("get", output="denied", structured={}), "fail"),
    ],
)
def test_tool_result_handles_truncated_missing_and_structured_output(rule, call, status):
    assert evaluate_check({"type": "tool.result", **rule}, make_trace(call)).status == status


@pytest.mark.parametrize(
    ("check", "status"),
    [
        ({"type": "tool.called", "name": "Bash"}, "pass"),
        ({"type": "tool.called", "name": "Bash", "succeeded": True}, "error"),
        ({"type": "tool.called", "name": "search", "succeeded": False}, "pass"),
        ({"type": "budget", "maxToolErrors": 0}, "fail"),
        ({"type": "budget", "maxToolErrors": 1}, "error"),
        ({"type": "budget", "maxToolErrors": 2}, "pass"),
    ],
)
def test_unknown_call_status_is_error_only_if_it_affects_the_result(check, status):
    failed_call = make_call("search", is_error=True)
    unknown_call = make_shell_call("make", exit_code=None, may_have_failed=True)
    assert evaluate_check(check, make_trace(failed_call, unknown_call)).status == status


@pytest.mark.parametrize(
    ("expected", "actual", "status"),
    [(2**63, 2**63, "pass"), (2**63, 2**63 + 1, "fail"), (7**30, 7**30, "error"), (7**30, 7**31, "fail")],
)
def test_integer_that_matches_only_after_rounding_is_error(expected, actual, status):
    call = make_call("search", parse_json(f'{{"id": {actual}}}'))
    check = {**CALLED_SEARCH, "input": {"id": parse_scalar(str(expected))}}
    assert evaluate_check(check, make_trace(call)).status == status
