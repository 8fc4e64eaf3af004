"""Limits on turns, time, cost and output."""

import json

import pytest
from support.builders.claude_events import (
    INIT_EVENT,
    build_call_events,
    build_replay_command,
    build_result_event,
    to_json_lines,
)

RETRY_EVENT = {"type": "system", "subtype": "api_retry", "error_status": 529}


def run_scenario(project, agent, **scenario):
    """Run one `scenario` with the command `agent`, and return the verdict and the ending."""
    project.write_suite(scenario, agent=agent, format="claude-code")
    cli_result = project.run_suite("--retries", 0)
    return cli_result.trial["verdict"], cli_result.trial["ending"]


def build_turn_events(count, **call_options):
    return [event for number in range(count) for event in build_call_events(number, **call_options)]


def test_agent_is_stopped_after_max_turns(project):
    assert run_scenario(
        project, build_replay_command(project, INIT_EVENT, *build_turn_events(4), then="sleep 120"), maxTurns=3
    ) == (
        "fail",
        "max_turns",
    )


@pytest.mark.parametrize("turn_count, expected", [(3, ("pass", "completed")), (4, ("fail", "max_turns"))])
def test_max_turns_applies_to_agent_that_exits_between_polls(project, turn_count, expected):
    assert (
        run_scenario(
            project,
            build_replay_command(project, INIT_EVENT, *build_turn_events(turn_count), build_result_event()),
            maxTurns=3,
        )
        == expected
    )


def test_agent_is_stopped_when_estimated_cost_exceeds_limit(project):
    agent = build_replay_command(
        project, INIT_EVENT, *build_turn_events(2, model="claude-sonnet-4-5", tokens=100_000), then="sleep 120"
    )
    assert run_scenario(project, agent, maxCostUsd=0.5) == ("fail", "max_budget")


@pytest.mark.parametrize("limit, expected", [(0.005, ("fail", "max_budget")), (0.01, ("pass", "completed"))])
def test_max_cost_applies_to_reported_cost(project, limit, expected):
    assert (
        run_scenario(project, build_replay_command(project, INIT_EVENT, build_result_event()), maxCostUsd=limit)
        == expected
    )


def test_line_truncated_by_timeout_is_not_stream_fault(project):
    agent = build_replay_command(
        project, INIT_EVENT, *build_turn_events(1), then="""printf '{"type": "assis'; sleep 120"""
    )
    assert run_scenario(project, agent, timeoutSecs=1) == ("fail", "timeout")
    assert len(project.read_traces()[0]["tool_calls"]) == 1


def test_timeout_during_provider_retry_is_inconclusive(project):
    assert run_scenario(
        project, build_replay_command(project, INIT_EVENT, RETRY_EVENT, then="sleep 120"), timeoutSecs=1
    ) == (
        "inconclusive",
        "timeout",
    )


def test_timeout_after_successful_retry_fails(project):
    agent = build_replay_command(project, INIT_EVENT, RETRY_EVENT, *build_turn_events(1), then="sleep 120")
    assert run_scenario(project, agent, timeoutSecs=1) == ("fail", "timeout")


def test_agent_still_running_after_final_event_is_stopped_and_graded(project):
    assert run_scenario(project, build_replay_command(project, INIT_EVENT, build_result_event(), then="sleep 120")) == (
        "pass",
        "completed",
    )
    assert 5 <= project.read_traces()[0]["duration_secs"] < 60


def test_result_event_is_not_final_while_subagent_runs(project):
    task_started_event = {"type": "system", "subtype": "task_started", "task_type": "local_agent", "task_id": "a"}
    agent = build_replay_command(project, INIT_EVENT, task_started_event, build_result_event(), then="sleep 120")
    assert run_scenario(project, agent, timeoutSecs=1) == ("fail", "timeout")


@pytest.mark.parametrize("format", ["text", "claude-code", "openai"])
def test_unbounded_output_times_out_with_bounded_trace(project, format):
    project.write_suite({"timeoutSecs": 1}, agent="yes noise >&2 & yes flood", format=format)
    cli_result = project.run_suite()
    assert (cli_result.trial["verdict"], cli_result.trial["ending"]) == ("fail", "timeout")
    assert (project.root / ".evals/evals.db").stat().st_size < 100 * 2**20


def test_line_of_20_mb_is_parsed_completely(project):
    checks = [{"type": "tool.result", "contains": "needle"}]
    agent = build_replay_command(
        project, INIT_EVENT, *build_call_events(1, output="x" * 20_000_000 + "needle"), build_result_event()
    )
    assert run_scenario(project, agent, checks=checks) == ("pass", "completed")


def test_oversized_line_is_noted_and_makes_absence_check_inconclusive(project):
    (project.root / "end").write_text(to_json_lines(build_result_event()))
    oversized_line_command = (
        """printf '{"type": "x", "a": "'; head -c 70000000 /dev/zero | tr '\\0' a; echo '"}'; cat {{root}}/end"""
    )
    checks = [{"type": "tool.forbidden", "name": "delete"}]
    assert run_scenario(
        project, build_replay_command(project, INIT_EVENT, then=oversized_line_command), checks=checks
    ) == (
        "inconclusive",
        "completed",
    )
    assert "64 MB" in project.read_traces()[0]["notes"][0]


def test_truncated_answer_passes_presence_check_but_not_absence_check(project):
    absence_scenario = {"checks": [{"type": "not", "check": {"type": "answer.contains", "value": "secret"}}]}
    project.write_suite(
        {},
        absence_scenario,
        agent="echo done; yes 'some words' | head -c 35000000; echo secret; yes more | head -c 9000",
    )
    assert project.run_suite().verdicts == ["pass", "inconclusive"]


def test_deeply_nested_input_marks_calls_incomplete(project):
    nested_events = to_json_lines(*build_call_events(1, "lookup", {"a": "DEEP"})).replace(
        '"DEEP"', "[" * 600 + "]" * 600
    )
    (project.root / "deep").write_text(nested_events + json.dumps(build_result_event()))
    assert run_scenario(project, "cat {{root}}/deep") == ("pass", "completed")
    assert project.read_traces()[0]["calls_recorded"] == "some"
