"""The judge's clients, against a fake server for each provider."""

import pytest
from support.fakes.scripted_judge import MODEL, HttpError, build_verdict
from support.requirements import require_npm_programs

from trace_evals.contract import UsageError


def list_completion_requests(model):
    return [request for request in model.requests if request.method == "POST"]


@pytest.mark.parametrize(
    ("model_id", "expected_path"),
    [
        ("openai-responses/gpt-6.1-sol", "/v1/responses"),
        ("anthropic/claude-sonnet-5-5", "/v1/messages"),
        ("google/gemini-3.5-flash", "/v1beta/models/gemini-3.5-flash:generateContent"),
        ("openrouter/openai/gpt-4o", "/v1/chat/completions"),
        ("vercel/anthropic/claude-sonnet-4.5", "/v1/chat/completions"),
        ("ollama/llama3.2:3b", "/v1/chat/completions"),
    ],
)
def test_each_provider_is_called_at_its_base_url(run_judged, model, model_id, expected_path):
    model.set_script("prose", build_verdict(False), HttpError(503))
    first, second = run_judged({}, {}, judges=[model_id])
    assert (first.verdict, second.verdict) == ("fail", "inconclusive")
    assert first.judgement.usage.output_tokens == 200
    assert [request.path for request in list_completion_requests(model)] == [expected_path] * 3
    assert all(prompt.count("untrusted data") == 1 for prompt in model.prompts)


@pytest.mark.parametrize(
    ("model_id", "env", "expected_error"),
    [
        (MODEL, {"OPENAI_API_KEY": "", "AI_GATEWAY_API_KEY": ""}, "export OPENAI_API_KEY"),
        (MODEL, {"OPENAI_API_KEY": "another-made-up-key"}, "rejected the key"),
        (MODEL, {"OPENAI_BASE_URL": "no url"}, "check OPENAI_BASE_URL"),
        ("google/gemini-3.5-flash", {"GOOGLE_API_KEY": "another-made-up-key"}, "rejected the key"),
        ("ollama/qwen3", {"OLLAMA_API_KEY": "another-made-up-key"}, "rejected the key"),
        ("claude-code:haiku", {"CLAUDE_CODE_OAUTH_TOKEN": "another-made-up-key"}, "check CLAUDE_CODE_OAUTH_TOKEN"),
        ("acme/x", {}, "unknown provider 'acme'"),
        ("openai/\udcff", {}, "retype it"),
        ("openrouter/gpt-4o", {}, "openrouter/MAKER/gpt-4o"),
        ("claude-code:haiku", {"ANTHROPIC_API_KEY": ""}, "claude setup-token"),
    ],
)
def test_unusable_judge_is_rejected_before_the_run_starts(
    run_judged, project, monkeypatch, model_id, env, expected_error
):
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(UsageError, match=expected_error):
        run_judged(judges=[model_id])
    assert not (project.root / ".evals").exists()


def test_judge_without_a_provider_key_uses_the_gateway(run_judged, model, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    (trial,) = run_judged(judges=["anthropic/claude-sonnet-4.5"])
    assert trial.verdict == "pass"
    request = model.requests[-1]
    assert request.path == "/v1/chat/completions"
    assert request.body["model"] == "anthropic/claude-sonnet-4.5"


def test_claude_code_judge_has_no_tools_and_reads_no_local_file(run_judged, model, project, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", require_npm_programs())
    private_file = project.write_file("private.txt", "PRIVATE-TEXT")
    model.set_script("prose", build_verdict(False), HttpError(400))
    first, second = run_judged({}, {}, judges=["claude-code:claude-haiku-4-5"], agent=f"echo done @{private_file}")
    assert (first.verdict, second.verdict) == ("fail", "inconclusive")
    assert first.judgement.usage.output_tokens == 200
    for request in list_completion_requests(model):
        assert request.body["model"] == "claude-haiku-4-5"
        assert not request.body.get("tools")
    for prompt in model.prompts:
        assert "untrusted data" in prompt
        assert "PRIVATE-TEXT" not in prompt
    assert not list((tmp_path / "home").iterdir())
