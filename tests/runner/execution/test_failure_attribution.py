"""An agent's crash or broken ban is a failure, and is never retried into a pass."""

import pytest
from support.builders.claude_events import (
    INIT_EVENT,
    RATE_LIMITED_EVENT,
    build_call_events,
    build_replay_command,
    build_result_event,
    to_json_lines,
)
from support.builders.traces import make_call, make_trace
from support.project import DONE_CHECKS

from trace_evals.contract import Case, Fault, Profile, Scenario, SealedTrace, grade_trace
from trace_evals.tools import api

COMMAND_BAN = {"type": "command.ran", "pattern": "rm -rf", "max": 0}
TOOL_BAN = {"type": "tool.forbidden", "name": "delete_order"}


def run_trial(project, **options):
    (trial,) = api.run(root=project.root, **options).summary.trials
    return trial


@pytest.mark.parametrize("format", ["openai", "atif", "claude-code", "codex", "gemini-cli", "opencode"])
def test_crash_before_any_output_fails_without_a_retry(project, format):
    project.write_suite(agent="echo 'KeyError: total' >&2; exit 1", format=format)
    trial = run_trial(project)
    assert (trial.verdict, trial.ending, trial.attempt) == ("fail", "crashed", 1)
    assert trial.reasons[0] == "the agent exited with code 1: KeyError: total"


@pytest.mark.parametrize(
    ("last_command", "expected_verdict"),
    [
        ("""printf '{"type": "assis'; exit 1""", "fail"),
        ("ulimit -c 0; kill -SEGV $$", "fail"),
        ("kill -TERM $$", "inconclusive"),
        ("exit 0", "inconclusive"),
    ],
)
def test_incomplete_output_fails_only_if_the_agent_crashed(project, last_command, expected_verdict):
    scenario = {"checks": [{"type": "budget", "maxSecs": 600, "weight": 1}], "passThreshold": 50}
    project.write_suite(
        scenario, agent=build_replay_command(project, INIT_EVENT, then=last_command), format="claude-code"
    )
    assert run_trial(project, retries=0).verdict == expected_verdict


def test_ban_broken_before_a_provider_error_is_not_retried_or_resumed(project):
    first_events = [INIT_EVENT, *build_call_events(1, tool_input={"command": "rm -rf data"}), RATE_LIMITED_EVENT]
    project.write_file("first", to_json_lines(*first_events))
    project.write_file("second", to_json_lines(INIT_EVENT, build_result_event()))
    agent = "cat {{root}}/first; cp {{root}}/second {{root}}/first"
    project.write_suite({"checks": [*DONE_CHECKS, COMMAND_BAN]}, agent=agent, format="claude-code")
    trial = run_trial(project)
    assert (trial.verdict, trial.attempt, trial.fault) == ("fail", 1, None)
    assert [check.status for check in trial.checks] == ["error", "fail"]
    assert run_trial(project, resume="latest") == trial


@pytest.mark.parametrize(
    ("check", "fault_kind", "expected_verdict"),
    [
        (TOOL_BAN, "provider", "fail"),
        (TOOL_BAN, "mcp", "fail"),
        ({"type": "not", "check": {"type": "tool.called", "name": "delete_order"}}, "stream", "fail"),
        ({"type": "all", "checks": [TOOL_BAN, *DONE_CHECKS]}, "provider", "fail"),
        ({"type": "any", "checks": [TOOL_BAN, *DONE_CHECKS]}, "provider", "inconclusive"),
        ({"type": "tool.called", "name": "refund"}, "provider", "inconclusive"),
        ({"type": "tool.called", "name": "search", "succeeded": True}, "provider", "inconclusive"),
        ({"type": "tool.forbidden", "name": "fallback"}, "provider", "fail"),
        ({"type": "tool.forbidden", "name": "fallback"}, "mcp", "inconclusive"),
    ],
)
def test_only_a_ban_broken_before_the_fault_decides_the_verdict(check, fault_kind, expected_verdict):
    calls = [
        make_call(name, server="shop", is_error=name == "search") for name in ("delete_order", "search", "fallback")
    ]
    trace = make_trace(*calls, answer=None, fault=Fault(kind=fault_kind, message="It failed."))
    case = Case(Scenario.model_validate({"id": "s", "prompt": "Do it.", "checks": [check]}), Profile(name="demo"))
    assert grade_trace(SealedTrace.from_trace(trace), case).verdict == expected_verdict
