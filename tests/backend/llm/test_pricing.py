"""The cost of a response does not depend on who requested it."""

import pytest
from pydantic_ai import ModelResponse, RequestUsage
from support.fakes.scripted_judge import ScriptedJudge, build_verdict

from trace_evals.backend.llm.pricing import estimate_cost, get_usage
from trace_evals.contract import Usage
from trace_evals.tools import api


@pytest.mark.parametrize(
    ("model_id", "expected_cost_usd"),
    [
        ("vercel/anthropic/claude-sonnet-4.5", 0.0045),
        ("openrouter/openai/gpt-4o", 0.0035),
        ("openai/gpt-4o", 0.0035),
        ("ollama/private-model", None),
    ],
)
def test_agent_and_judge_report_the_same_cost(project, monkeypatch, model_id, expected_cost_usd):
    project.write_suite()
    with ScriptedJudge() as provider:
        for name, value in provider.env.items():
            monkeypatch.setenv(name, value)
        provider.set_script("done", build_verdict())
        (trial,) = api.run(root=project.root, agents=[f"builtin:{model_id}"], judges=[model_id]).summary.trials
    assert trial.verdict == "pass"
    assert trial.usage.input_tokens == trial.judgement.usage.input_tokens == 1000
    assert trial.usage.cost_usd == pytest.approx(expected_cost_usd)
    assert trial.judgement.usage.cost_usd == pytest.approx(expected_cost_usd)


@pytest.mark.parametrize("model", ["claude-sonnet-4-5", "anthropic/claude-sonnet-4.5"])
def test_gateway_model_name_has_the_vendors_price(model):
    assert estimate_cost(model, Usage(input_tokens=1000, output_tokens=100)) == pytest.approx(0.0045)


def test_cost_reported_by_a_gateway_replaces_the_list_price():
    usage = RequestUsage(input_tokens=1000, output_tokens=100, cost=0.5)
    assert get_usage(ModelResponse(parts=[], usage=usage, model_name="gpt-4o")).cost_usd == 0.5


def test_response_without_token_counts_has_no_cost():
    assert get_usage(ModelResponse(parts=[], model_name="gpt-4o")) == Usage()


@pytest.mark.parametrize("input_tokens", [2**70, -5])
def test_impossible_token_count_is_unknown(input_tokens):
    usage = get_usage(ModelResponse([], usage=RequestUsage(input_tokens=input_tokens, output_tokens=1)))
    assert (usage.input_tokens, usage.cost_usd) == (None, None)
