"""How the judge handles an overloaded provider and a small context window."""

from support.fakes.scripted_judge import HttpError, build_verdict

from trace_evals.judge.clients import api


def test_default_retries_outlast_a_short_overload(run_judged, model, monkeypatch):
    delays = []
    sleep = api.asyncio.sleep

    async def record_delay(seconds):
        delays.append(seconds)
        await sleep(0)

    monkeypatch.setattr(api.asyncio, "sleep", record_delay)
    model.set_script(HttpError(529), HttpError(529), build_verdict())
    (trial,) = run_judged(judge={"retries": 2})
    assert (trial.verdict, [delay for delay in delays if delay >= 1]) == ("pass", [2, 6])


def test_long_retry_after_is_reported_without_waiting(run_judged, model):
    model.set_script(HttpError(429, {"retry-after": "3600"}))
    (trial,) = run_judged(judge={"retries": 2})
    assert "HTTP 429 with a Retry-After of 3,600 s" in trial.reasons[0]
    assert len(model.prompts) == 1


def test_ollama_does_not_think_within_a_small_output_limit(run_judged, model):
    run_judged(judges=["ollama/qwen3"])
    assert model.requests[-1].body["reasoning_effort"] == "none"
