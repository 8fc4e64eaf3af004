"""A Python function as the agent."""

import asyncio
import sys
import threading

import pytest
from support.fakes.mcp_servers import build_stdio_server_spec
from support.in_process import run_single_trial

from trace_evals.contract import Usage, UsageError
from trace_evals.runner import TrialFault
from trace_evals.runner.agents import FunctionAgent, Stopped
from trace_evals.runner.agents.function import event_loop


def answer_sync(prompt):
    return f"done: {prompt}"


async def answer_async(prompt):
    await asyncio.sleep(0)
    return answer_sync(prompt)


@pytest.mark.parametrize("function", [answer_sync, answer_async, lambda prompt, verbose=False: answer_async(prompt)])
def test_function_agent_runs_inside_running_event_loop(project, function):
    async def run_in_event_loop():
        return run_single_trial(project, FunctionAgent(function))

    project.write_suite()
    result, trace = asyncio.run(run_in_event_loop())
    assert (result.verdict, result.agent, trace.answer) == ("pass", function.__name__, "done: Do it.")


def test_proxied_and_reported_calls_are_recorded_in_order(project):
    async def run_agent(prompt, session):
        session.report_call("lookup", {"in": session.workdir}, output="found \ud83d")
        echo_result = await session.call_tool_async("echo", {"text": session.tools[0].name})
        assert session.call_tool("delete-page").is_error
        session.report_command("git status", exit_code=1, stderr="no repository")
        return f"done {echo_result.text}"

    expected_calls = [{"name": name} for name in ("lookup", "echo", "delete-page", "Bash")]
    checks = [
        {"type": "answer.equals", "value": "done echo: echo"},
        {"type": "command.last", "exitCode": 1, "stderr": "no repository"},
        {"type": "tool.forbidden", "name": "fail"},
    ]
    project.write_suite({"tools": ["echo"], "checks": checks}, mcp=build_stdio_server_spec())
    result, trace = run_single_trial(project, FunctionAgent(run_agent, reports_calls=True))
    assert result.verdict == "pass", result.reasons
    assert [{"name": call.name} for call in trace.tool_calls] == expected_calls
    assert [call.witness for call in trace.tool_calls] == ["agent", "tap", "tap", "agent"]


@pytest.mark.parametrize(("reports_calls", "verdict"), [(False, "inconclusive"), (True, "pass")])
def test_absence_check_requires_reports_calls(project, reports_calls, verdict):
    project.write_suite({"checks": [{"type": "command.ran", "pattern": "rm", "max": 0}]})
    assert run_single_trial(project, FunctionAgent(answer_sync, reports_calls=reports_calls))[0].verdict == verdict


def test_session_persists_across_follow_ups(project):
    def run_agent(prompt, session):
        session.report_turn(model="gpt-4o", usage=Usage(input_tokens=1000, output_tokens=100))
        return f"done {session.system_prompt} {session.history}" if session.history else "Which?"

    project.write_suite({"followUps": ["Red."], "systemPrompt": "Be terse."})
    _, trace = run_single_trial(project, FunctionAgent(run_agent))
    assert trace.answer == "done Be terse. [('Do it.', 'Which?')]"
    assert (trace.usage.input_tokens, trace.usage.cost_usd) == (2000, pytest.approx(0.007))


@pytest.mark.parametrize(("limit", "ending"), [({"maxTurns": 2}, "max_turns"), ({"maxCostUsd": 2.5}, "max_budget")])
def test_reported_turns_count_toward_limits(project, limit, ending):
    def report_turns_forever(prompt, session):
        while True:
            session.report_turn(usage=Usage(cost_usd=1))

    project.write_suite(limit)
    result, _ = run_single_trial(project, FunctionAgent(report_turns_forever))
    assert (result.verdict, result.ending, result.usage.cost_usd) == ("fail", ending, 3)


def test_sync_function_is_abandoned_at_timeout_and_later_reports_raise(project):
    sessions = []
    released = threading.Event()
    project.write_suite({"timeoutSecs": 0.2})
    result, _ = run_single_trial(project, FunctionAgent(lambda _, session: (sessions.append(session), released.wait())))
    released.set()
    assert (result.verdict, result.ending, sessions[0].is_over) == ("fail", "timeout", True)
    with pytest.raises(Stopped):
        sessions[0].report_call("late")


def test_async_function_is_cancelled_at_timeout(project):
    cancelled = threading.Event()

    async def sleep_until_cancelled(prompt):
        try:
            await asyncio.sleep(60)
        finally:
            cancelled.set()

    project.write_suite({"timeoutSecs": 0.5})
    result, _ = run_single_trial(project, FunctionAgent(sleep_until_cancelled))
    assert (result.verdict, result.ending, cancelled.wait(30)) == ("fail", "timeout", True)


def test_blocked_event_loop_is_inconclusive(project, monkeypatch):
    released = threading.Event()

    async def block_event_loop(prompt):
        released.wait()

    monkeypatch.setattr(event_loop, "BLOCKED_LOOP_TIMEOUT_SECONDS", 0.01)
    project.write_suite({"timeoutSecs": 0.5})
    result, _ = run_single_trial(project, FunctionAgent(block_event_loop))
    released.set()
    assert result.verdict == "inconclusive"
    assert "blocked the event loop" in result.reasons[0]


async def exit_process(prompt):
    sys.exit("enough")


def raise_provider_fault(prompt):
    raise TrialFault("provider", "no credit")


@pytest.mark.parametrize(
    ("function", "verdict", "reason"),
    [
        (lambda _: 1 / 0, "fail", "ZeroDivisionError"),
        (exit_process, "fail", "SystemExit: enough"),
        (lambda _, session: session.call_tool("echo"), "fail", "no MCP server"),
        (raise_provider_fault, "inconclusive", "no credit"),
        (lambda _: None, "fail", "returned NoneType"),
    ],
)
def test_function_error_never_passes(project, function, verdict, reason):
    project.write_suite({"checks": [{"type": "budget", "maxSecs": 600}]})
    result, _ = run_single_trial(project, FunctionAgent(function))
    assert result.verdict == verdict
    assert reason in result.reasons[0]


@pytest.mark.parametrize("function", [lambda: "", lambda a, b, c: "", "text"])
def test_invalid_signature_raises_usage_error(function):
    with pytest.raises(UsageError, match=r"\(prompt, session\)"):
        FunctionAgent(function)
