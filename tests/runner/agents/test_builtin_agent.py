"""The built-in agent, run against a scripted model."""

# ruff: noqa: F811
import json
import os
import signal
import subprocess
import sys

import pytest
from support.fakes.chat_model import INPUT_TOKENS, OUTPUT_TOKENS
from support.fakes.mcp_servers import build_stdio_server_spec
from support.fakes.scripted_model import API_KEY, BuiltinCall, HttpError, McpCall, NoResponse, ScriptedModel, ShellCall
from support.in_process import chat, run_single_trial, set_environment  # noqa: F401
from support.requirements import require_program

from trace_evals.backend.llm.selection import resolve_endpoint
from trace_evals.contract import Profile, UsageError
from trace_evals.runner.agents import create_agent, get_default_agent_name
from trace_evals.runner.agents.truncation import MAX_TOOL_OUTPUT_LENGTH

AGENT = "builtin:openai/gpt-4o"


def get_tool_messages(chat):
    return [message["content"] for message in chat.get_request_bodies()[-1]["messages"] if message["role"] == "tool"]


def test_tool_calls_pass_through_proxy_and_each_turn_records_usage(project, chat):
    chat.set_script(
        [McpCall("small", "echo", {"text": "hi"}), McpCall("small", "fail"), McpCall("small", "reject")], "done"
    )
    project.write_suite(
        {"systemPrompt": "Be terse.", "tools": ["echo", "fail", "reject"]}, mcp=build_stdio_server_spec()
    )
    result, trace = run_single_trial(project, AGENT)
    assert (result.verdict, trace.answer, trace.provenance.model) == ("pass", "done", "gpt-4o")
    calls = [(call.name, call.witness, call.is_error) for call in trace.tool_calls]
    assert calls == [("echo", "tap", False), ("fail", "tap", True), ("reject", "tap", True)]
    assert get_tool_messages(chat)[0] == "echo: hi"
    assert "locked" in get_tool_messages(chat)[1]
    first_request = chat.get_request_bodies()[0]
    assert [tool["function"]["name"] for tool in first_request["tools"]] == [
        f"mcp__small__{name}" for name, *_ in calls
    ]
    assert "Be terse." in json.dumps(first_request["messages"][0])
    assert [step.usage.input_tokens for step in trace.steps if step.kind == "turn"] == [INPUT_TOKENS] * 2
    assert (trace.usage.output_tokens, trace.usage.cost_estimated) == (2 * OUTPUT_TOKENS, True)
    assert trace.usage.cost_usd == pytest.approx(0.007)


def test_invalid_calls_are_refused_and_fail_forbidden_checks(project, chat):
    invalid_json_call = BuiltinCall("mcp__small__echo", '{"text": ')
    chat.set_script(
        [McpCall("small", "delete-page"), ShellCall("touch x"), BuiltinCall("guess", {}), invalid_json_call], "done"
    )
    checks = [{"type": "tool.forbidden", "name": "delete-page"}, {"type": "tool.called", "name": "echo"}]
    project.write_suite({"tools": ["echo"], "checks": checks}, mcp=build_stdio_server_spec())
    result, trace = run_single_trial(project, AGENT)
    assert [check.status for check in result.checks] == ["fail", "fail"]
    assert [bool(call.refused) for call in trace.tool_calls] == [True] * 4
    assert all("Not carried out" in message for message in get_tool_messages(chat))


def test_shell_command_runs_verbatim_in_sandbox_without_api_key(project, chat):
    require_program("bwrap")
    command = f"echo '{{{{root}}}}' $OPENAI_API_KEY; cat {project.root}/profiles/demo.yaml; exit 3"
    chat.set_script(ShellCall(command), "done")
    project.write_suite(
        {"allowBash": True}, agents=[{"name": "own", "kind": "builtin", "env": {"OPENAI_API_KEY": API_KEY}}]
    )
    _, trace = run_single_trial(project, "own:openai/gpt-4o", sandbox="auto")
    (call,) = trace.tool_calls
    assert (call.command, call.output, call.exit_code, call.is_error) == (command, "{{root}}\n", 3, True)
    assert "No such file" in call.stderr
    assert "No such file" in get_tool_messages(chat)[0]
    assert "[exit code 3]" in get_tool_messages(chat)[0]


def test_invalid_or_timed_out_command_returns_error_to_model(project, chat):
    timed_out_call = BuiltinCall("Bash", {"command": "sleep 60", "timeout_secs": 0.1})
    chat.set_script(
        [timed_out_call, ShellCall("echo \0"), ShellCall("#" * 200_000), BuiltinCall("Bash", {"command": 1})], "done"
    )
    project.write_suite({"allowBash": True})
    result, trace = run_single_trial(project, AGENT)
    assert result.verdict == "pass"
    assert [(call.exit_code, call.is_error) for call in trace.tool_calls] == [(124, True)] + [(None, True)] * 3


def test_large_result_is_truncated_for_model_but_complete_in_trace(project, chat):
    chat.set_script([ShellCall("seq 100000"), McpCall("small", "big", {"bytes": 500_000})], "done")
    project.write_suite({"allowBash": True}, mcp=build_stdio_server_spec())
    _, trace = run_single_trial(project, AGENT)
    assert all(len(call.output) > 500_000 and not call.cut for call in trace.tool_calls)
    assert all(
        len(message) < MAX_TOOL_OUTPUT_LENGTH + 100 and "left out" in message for message in get_tool_messages(chat)
    )
    assert any("too large" in note for note in trace.notes)


def test_follow_ups_keep_message_history(project, chat):
    chat.set_script("Which one?", "done")
    project.write_suite({"followUps": ["The red one."], "maxTurns": 2})
    result, _ = run_single_trial(project, AGENT)
    assert result.verdict == "pass"
    contents = [message["content"] for message in chat.get_request_bodies()[1]["messages"][1:]]
    assert contents == ["Do it.", "Which one?", "The red one."]


@pytest.mark.parametrize(
    ("step", "limit", "ending", "request_count"),
    [
        (ShellCall("true"), {"maxTurns": 3}, "max_turns", 3),
        ("done", {"maxTurns": 1, "followUps": ["Again."]}, "max_turns", 1),
        (ShellCall("true"), {"maxCostUsd": 0.005}, "max_budget", 2),
        ("done", {"maxCostUsd": 0.001}, "max_budget", 1),
    ],
)
def test_exceeded_limit_fails_trial(project, chat, step, limit, ending, request_count):
    chat.set_script(step)
    project.write_suite({"allowBash": True, **limit})
    result, _ = run_single_trial(project, AGENT)
    assert (result.verdict, result.ending, len(chat.get_request_bodies())) == ("fail", ending, request_count)


@pytest.mark.parametrize(
    ("step", "verdict"),
    [(NoResponse(), "inconclusive"), (ShellCall("sleep 60"), "fail"), (McpCall("small", "sleep", {"secs": 2}), "fail")],
)
def test_timeout_fails_trial_unless_provider_sent_no_data(project, chat, step, verdict):
    chat.set_script("done", step)
    project.write_suite()
    run_single_trial(project, AGENT)  # The SDK's first request is slow.
    project.write_suite(
        {"allowBash": True, "timeoutSecs": 1}, mcp=[build_stdio_server_spec()] if isinstance(step, McpCall) else []
    )
    result, trace = run_single_trial(project, AGENT)
    assert (result.verdict, result.ending) == (verdict, "timeout")
    assert all(call.is_error is None for call in trace.tool_calls)


@pytest.mark.parametrize(
    ("steps", "verdict", "request_count"),
    [
        ([HttpError(529), HttpError(429), "done"], "pass", 3),
        ([HttpError(500)], "inconclusive", 3),
        ([HttpError(400)], "inconclusive", 1),
        ([HttpError(429, {"retry-after": "900"})], "inconclusive", 1),
    ],
)
def test_provider_error_is_retried_then_inconclusive(project, chat, steps, verdict, request_count):
    chat.set_script(*steps)
    project.write_suite()
    result, _ = run_single_trial(project, AGENT)
    assert (result.verdict, len(chat.get_request_bodies())) == (verdict, request_count)
    expected_fault = "request" if steps == [HttpError(400)] else "provider"
    assert result.fault == (None if verdict == "pass" else expected_fault)


def test_timeout_during_retry_is_provider_fault(project, chat):
    chat.set_script("done", HttpError(500), NoResponse())
    project.write_suite()
    run_single_trial(project, AGENT)  # The SDK's first request is slow.
    project.write_suite({"timeoutSecs": 1.5})
    result, _ = run_single_trial(project, AGENT)
    assert (result.verdict, result.fault) == ("inconclusive", "provider")


def test_sigint_cancels_pending_model_request(project, chat):
    chat.set_script(lambda _: os.kill(os.getpid(), signal.SIGINT) or NoResponse())
    project.write_suite()
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            run_single_trial(project, AGENT)
    finally:
        signal.signal(signal.SIGINT, previous_handler)


def test_agent_skill_is_appended_to_system_prompt(project, chat):
    chat.set_script("done")
    project.write_file("skills/tips/SKILL.md", "Always pass --json.")
    project.write_suite(agentSkills=["tips"])
    result, _ = run_single_trial(project, f"{AGENT}+tips")
    assert result.agent == f"{AGENT}+tips"
    assert "Always pass --json." in json.dumps(chat.get_request_bodies()[0]["messages"][0])


def test_anthropic_key_selects_builtin_agent_by_default(project, monkeypatch):
    with ScriptedModel() as model:
        model.set_script(McpCall("small", "echo", {"text": "hi"}), "done")
        set_environment(
            monkeypatch, {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": API_KEY, "PATH": "/nowhere"}
        )
        project.write_suite(mcp=build_stdio_server_spec())
        result, trace = run_single_trial(project)
    assert (result.agent, result.verdict) == ("builtin:anthropic/claude-sonnet-5-5", "pass")
    assert [call.output for call in trace.tool_calls] == ["echo: hi"]


def test_gateway_key_serves_unknown_provider(project, chat, monkeypatch):
    chat.set_script("done")
    set_environment(monkeypatch, chat.gateway_env)
    project.write_suite()
    result, _ = run_single_trial(project, "builtin:xai/grok-4")
    assert (result.verdict, chat.get_request_bodies()[0]["model"]) == ("pass", "xai/grok-4")


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("anthropic/claude", ("vercel", "anthropic/claude")),
        ("openai-responses/gpt", ("vercel", "openai/gpt")),
        ("openrouter/meta/llama", ("vercel", "meta/llama")),
        ("vercel/google/gemini", ("vercel", "google/gemini")),
        ("google/gemini", ("google", "gemini")),
        ("ollama/qwen", ("ollama", "qwen")),
    ],
)
def test_gateway_is_used_only_for_provider_without_key(model, expected):
    endpoint = resolve_endpoint(model, {"AI_GATEWAY_API_KEY": "a", "GEMINI_API_KEY": "b", "ANTHROPIC_API_KEY": " "})
    assert (endpoint.provider, endpoint.name) == expected


@pytest.mark.parametrize(
    ("agent", "key", "message"),
    [
        ("builtin", "", "export one of ANTHROPIC_API_KEY"),
        (AGENT, "", "export OPENAI_API_KEY; AI_GATEWAY_API_KEY"),
        (AGENT, "wrong-key", "rejected the key"),
        ("builtin:gpt-4o", API_KEY, "write provider/model"),
        ("builtin:antropic/claude", API_KEY, "unknown provider"),
        (f"{AGENT}+", API_KEY, "has no skill name"),
    ],
)
def test_model_or_key_error_is_reported_before_any_request(project, chat, monkeypatch, agent, key, message):
    monkeypatch.setenv("OPENAI_API_KEY", key)
    project.write_suite()
    with pytest.raises(UsageError, match=message):
        run_single_trial(project, agent)
    assert not chat.get_request_bodies()


def test_default_agent_is_cli_only_if_installed_with_key(tmp_path):
    (tmp_path / "codex").touch(0o755)

    def get_default(*keys):
        return get_default_agent_name(Profile(name="demo"), {"PATH": str(tmp_path)} | dict.fromkeys(keys, "key"))

    assert get_default("ANTHROPIC_API_KEY", "OPENAI_API_KEY") == "codex"
    assert get_default("AI_GATEWAY_API_KEY").startswith("builtin:vercel/")
    assert get_default("CLAUDE_CODE_OAUTH_TOKEN") == "claude-code"
    assert get_default() is None


def test_skill_suffixes_are_parsed_after_any_agent_name():
    profile = Profile(name="demo", agents=[{"name": "c++", "command": "true", "skills": ["a"]}])
    specs = [create_agent(name, profile).spec for name in ("c++", "c+++b", "codex:gpt+a+b")]
    assert [(spec.model, spec.skills) for spec in specs] == [(None, ["a"]), (None, ["a", "b"]), ("gpt", ["a", "b"])]


def test_run_without_model_does_not_import_pydantic_ai(project):
    project.write_suite(agent="echo done")
    code = "import sys; from trace_evals.tools import api; api.run(); sys.exit('pydantic_ai' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=project.root).returncode == 0
