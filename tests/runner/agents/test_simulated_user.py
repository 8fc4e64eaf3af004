"""A model as the user."""

# ruff: noqa: F811
import json
import time

import pytest
from support.fakes.chat_model import INPUT_TOKENS
from support.fakes.scripted_model import HttpError, NoResponse, ScriptedModel, ShellCall, extract_user_texts
from support.in_process import chat, run_single_trial, set_environment  # noqa: F401
from support.requirements import require_npm_programs

from trace_evals.contract import UsageError
from trace_evals.runner.agents import FunctionAgent

MODEL = "gpt-4o-mini"
USER = {"model": f"openai/{MODEL}", "instructions": "You want the crimson one."}
ECHO_AGENT = FunctionAgent(lambda prompt: f"done: {prompt}", name="echo")


def get_prompts(trace):
    return [step.text for step in trace.steps if step.kind == "prompt"]


@pytest.mark.parametrize("agent", ["mine", ECHO_AGENT])
def test_simulated_user_sends_messages_after_follow_ups_until_done(project, chat, agent):
    chat.set_script("Red.", "Large.", "[DONE]")
    project.write_suite({"followUps": ["Quickly."], "user": USER}, agent='printf "done: %s" "$(cat)"')
    result, trace = run_single_trial(project, agent)
    assert (result.verdict, trace.answer) == ("pass", "done: Large.")
    assert get_prompts(trace) == ["Do it.", "Quickly.", "Red.", "Large."]
    last_messages = [(message["role"], message["content"]) for message in chat.get_request_bodies()[0]["messages"][-2:]]
    assert last_messages == [("assistant", "Quickly."), ("user", "done: Quickly.")]


def test_simulated_user_sees_only_messages_and_has_separate_usage(project, chat):
    chat.set_script("Red.", "[DONE]", model=MODEL)
    chat.set_script(ShellCall("echo from-a-tool"), "Which?", "done")
    checks = [{"type": "answer.regex", "value": "done|in-a-check"}]
    private_fields = {"expected": "for-the-judge", "systemPrompt": "for-the-agent", "checks": checks}
    project.write_suite({"user": USER, "allowBash": True, **private_fields})
    result, trace = run_single_trial(project, "builtin:openai/gpt-4o", no_judge=True)
    assert (result.verdict, trace.usage.input_tokens) == ("pass", 3 * INPUT_TOKENS)
    user_requests = json.dumps(chat.get_request_bodies(MODEL))
    agent_requests = json.dumps(chat.get_request_bodies("gpt-4o"))
    assert "crimson" in user_requests
    assert "crimson" not in agent_requests
    assert "Red." in agent_requests
    assert not any(text in user_requests for text in ("from-a-tool", "in-a-check", "for-the-judge", "for-the-agent"))
    assert any("1 of at most 10 messages, 2,200 tokens, about $" in note for note in trace.notes)


def test_simulated_user_converses_with_claude_code(project, chat, monkeypatch):
    chat.set_script("Red.", "[DONE]")
    project.write_suite({"user": USER})
    with ScriptedModel() as model:
        model.set_script("Which?", "done")
        set_environment(monkeypatch, model.env | chat.env | {"PATH": require_npm_programs()})
        result, _ = run_single_trial(project, "claude-code")
    assert result.verdict == "pass"
    assert "Red." in extract_user_texts(model.model_requests[-1].body)


def test_simulated_user_latency_is_excluded_from_agent_duration(project, chat):
    chat.set_script(lambda _: time.sleep(1.1) or "Red.", "[DONE]")
    project.write_suite({"user": USER, "timeoutSecs": 1})
    result, trace = run_single_trial(project, ECHO_AGENT)
    assert (result.verdict, trace.answer) == ("pass", "done: Red.")
    assert trace.duration_secs < 1


@pytest.mark.parametrize(
    ("response", "expected_messages"),
    [("More.", ["More."] * 2), ("Yes, go ahead. [DONE]", ["Yes, go ahead."]), ("**[DONE]**.", [])],
)
def test_conversation_ends_at_max_turns_or_done_marker(project, chat, response, expected_messages):
    chat.set_script(response)
    project.write_suite({"user": USER | {"maxTurns": 2}})
    result, trace = run_single_trial(project, ECHO_AGENT)
    assert (result.verdict, get_prompts(trace)[1:]) == ("pass", expected_messages)


@pytest.mark.parametrize("step", [HttpError(500), NoResponse(), " "])
def test_simulated_user_failure_is_inconclusive(project, chat, step):
    chat.set_script(step)
    project.write_suite({"user": USER | {"timeoutSecs": 0.2 if isinstance(step, NoResponse) else 60}})
    result, _ = run_single_trial(project, ECHO_AGENT)
    assert result.verdict == "inconclusive"
    assert "simulated user" in result.reasons[0]


def test_simulated_user_is_not_called_after_agent_exceeds_limit(project, chat):
    chat.set_script(HttpError(500))
    project.write_suite({"user": USER, "followUps": ["Again."], "maxTurns": 1}, agent="echo done")
    result, _ = run_single_trial(project)
    assert (result.verdict, result.ending, chat.get_request_bodies()) == ("fail", "max_turns", [])


@pytest.mark.parametrize("agent", ["mine", "codex", "builtin:openai/gpt-4o", ECHO_AGENT])
def test_missing_user_key_raises_usage_error(project, chat, agent):
    project.write_suite({"user": USER | {"model": "anthropic/claude"}}, agent="echo done")
    with pytest.raises(UsageError, match="simulated user anthropic/claude: no key"):
        run_single_trial(project, agent)


def test_user_key_is_checked_when_agent_overrides_problems(project, chat):
    class CustomAgent(FunctionAgent):
        def problems(self, suite, tasks, environ):
            return ()

    project.write_suite({"user": USER | {"model": "anthropic/claude"}})
    with pytest.raises(UsageError, match="simulated user anthropic/claude: no key"):
        run_single_trial(project, CustomAgent(lambda prompt: "done"))
