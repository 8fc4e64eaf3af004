"""Approvals and bans are validated against the servers' tools before the agent starts."""

import pytest

SERVER = {"name": "shop", "mock": {"get_order": {"result": "ok"}, "delete_order": {"result": "deleted"}}}
SOLUTION = {"calls": [{"tool": "delete_order"}], "answer": "done"}


def run_solution(project, *checks, **profile):
    scenarios = [{"checks": [check], "solution": SOLUTION} for check in checks]
    project.write_suite(*scenarios, mcp=SERVER, **profile)
    return project.run_suite("--agent", "reference:perfect", "--retries", "0")


@pytest.mark.parametrize("pattern", ["delete_*", "mcp__shop__delete_order"])
def test_denied_pattern_refuses_the_call(project, pattern):
    run_solution(project, {"type": "tool.permitted"}, approvals={pattern: "deny"})
    assert project.read_traces()[0]["tool_calls"][0]["approval"] == "denied"


def test_approval_that_matches_no_tool_stops_the_trial(project):
    run_solution(project, {"type": "tool.permitted"}, approvals={"delete-order": "deny"})
    trace = project.read_traces()[0]
    assert trace["tool_calls"] == []
    assert "'delete-order', which no server has; did you mean 'delete_order'?" in trace["fault"]["message"]


def test_ban_that_matches_no_tool_is_inconclusive(project):
    verdicts_by_name = {
        "cancel_order": "inconclusive",
        "deelte_*": "inconclusive",
        "shpo/get_order": "inconclusive",
        "WebFetch|get_ordr": "inconclusive",
        "cancel_*": "pass",
        "WebFetch": "pass",
        "shop/delete_*": "fail",
    }
    run = run_solution(project, *({"type": "tool.forbidden", "name": name} for name in verdicts_by_name))
    assert run.verdicts == list(verdicts_by_name.values())
