"""The model check before a run, and the API that a model's requests use."""

import asyncio

import pytest
from pydantic_ai import ModelRequest, ToolDefinition
from pydantic_ai.models import ModelRequestParameters
from support.fakes.http_service import build_json_response
from support.fakes.scripted_judge import HttpError, ScriptedJudge

from trace_evals.backend.llm.client import ModelClient
from trace_evals.backend.llm.selection import check_model, resolve_endpoint


class ListingProvider(ScriptedJudge):
    def respond(self, request):
        if request.method == "GET":
            return build_json_response({"data": [{"id": "model-1"}]})
        return super().respond(request)


@pytest.mark.parametrize(
    ("name", "response", "is_valid", "probe_count"),
    [
        ("model-1", HttpError(404), True, 0),
        ("model-alias", "OK", True, 1),
        ("model-alias", HttpError(529), True, 1),
        ("model.1", HttpError(404), False, 1),
    ],
)
def test_unlisted_model_is_an_error_only_if_a_request_confirms_it(name, response, is_valid, probe_count):
    with ListingProvider() as provider:
        provider.set_script(response)
        errors = list(check_model(f"openai/{name}", provider.env))
    assert ["model-1" in error for error in errors] == ([] if is_valid else [True])
    assert len(provider.prompts) == probe_count


@pytest.mark.parametrize(("name", "path"), [("gpt-6.1-sol", "/v1/responses"), ("qwen3", "/v1/chat/completions")])
def test_tools_use_the_responses_api_only_if_the_model_requires_it(name, path):
    async def send_request(endpoint):
        parameters = ModelRequestParameters(function_tools=[ToolDefinition(name="search")])
        async with ModelClient(endpoint) as client:
            await client.send_request([ModelRequest.user_text_prompt("Go.")], parameters=parameters)

    with ScriptedJudge() as provider:
        asyncio.run(send_request(resolve_endpoint(f"openai/{name}", provider.env)))
    (request,) = provider.requests
    assert (request.path, request.body.get("store")) == (path, False if path == "/v1/responses" else None)
