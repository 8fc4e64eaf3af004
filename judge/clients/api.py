"""A judge client for a provider's API. Importing this imports pydantic-ai."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import Any

from pydantic_ai import ModelMessage, ModelRequest, ModelResponse, ModelSettings, TextPart
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition

from ...backend.llm.client import ModelClient, describe_refusal
from ...backend.llm.endpoint import Endpoint
from ...backend.llm.errors import ContextLengthError, ModelRefusalError, ProviderError, ProviderTimeoutError
from ...backend.llm.pricing import get_usage
from ...backend.llm.providers import OLLAMA
from ...backend.retry import BackoffPolicy
from ...contract.spec.judge import JudgeSettings
from .base import TIMEOUT_MESSAGE, Completion, TokenBudget

logger = logging.getLogger(__name__)

_MAX_RETRY_DELAY_SECONDS = 60
# The SDKs' own backoff ends within two seconds, which is shorter than a typical overload.
_BACKOFF = BackoffPolicy(initial_seconds=2, multiplier=3, max_seconds=_MAX_RETRY_DELAY_SECONDS)
# With a lower output limit, a model that thinks can use it up before it starts the verdict.
_MIN_THINKING_OUTPUT_TOKENS = 4096
_BAD_REQUEST_STATUS_CODES = (400, 422)


class ApiClient:
    """A `JudgeClient` for the model at `endpoint`, with the limits, timeout and retry count in `settings`."""

    def __init__(self, endpoint: Endpoint, settings: JudgeSettings) -> None:
        self._client = ModelClient(endpoint)
        self.budget = TokenBudget.from_settings(settings, self._client.context_tokens)
        self._settings = ModelSettings(
            max_tokens=self.budget.output_tokens, timeout=settings.timeout_secs, max_retries=0
        )
        if endpoint.provider == OLLAMA.name and self.budget.output_tokens < _MIN_THINKING_OUTPUT_TOKENS:
            self._settings["extra_body"] = {"reasoning_effort": "none"}
        self._timeout_seconds = settings.timeout_secs
        self._max_retries = settings.retries
        self._should_send_schema = self._client.supports_json_schema
        self._exit_stack: AsyncExitStack | None = None

    async def request_completion(self, instructions: str, turns: Sequence[str], schema: dict[str, Any]) -> Completion:
        """See `JudgeClient.request_completion`."""
        messages: list[ModelMessage] = []
        for index, text in enumerate(turns):
            if index % 2 == 0:
                messages.append(ModelRequest.user_text_prompt(text, instructions=instructions))
            else:
                messages.append(ModelResponse(parts=[TextPart(text)]))
        if self._exit_stack is None:
            self._exit_stack = AsyncExitStack()
            await self._exit_stack.enter_async_context(self._client)
        try:
            response = await self._request_with_schema_fallback(messages, schema)
        except ProviderTimeoutError:
            raise ProviderTimeoutError(TIMEOUT_MESSAGE) from None
        if refusal := describe_refusal(response):
            raise ModelRefusalError(f"the model refused the request ({refusal})")
        return Completion(response.text or "", get_usage(response), is_truncated=response.finish_reason == "length")

    async def close(self) -> None:
        """See `JudgeClient.close`."""
        if self._exit_stack:
            await self._exit_stack.aclose()

    async def _request_with_schema_fallback(
        self, messages: list[ModelMessage], schema: dict[str, Any]
    ) -> ModelResponse:
        """Many gateways and local servers reject a schema. The reply is validated in the same way without one."""
        if self._should_send_schema:
            parameters = ModelRequestParameters(
                output_mode="native",
                output_object=OutputObjectDefinition(schema, name="judgement", strict=True),
                prompted_output_template=False,
            )
            try:
                return await self._send_request(messages, parameters)
            except ProviderError as error:
                if error.status_code not in _BAD_REQUEST_STATUS_CODES or isinstance(error, ContextLengthError):
                    raise
                logger.debug("%s rejected the request; retrying without a schema", self._client.endpoint.name)
        response = await self._send_request(messages, None)
        self._should_send_schema = False
        return response

    async def _send_request(
        self, messages: list[ModelMessage], parameters: ModelRequestParameters | None
    ) -> ModelResponse:
        """Retry a transient error after the delay that the provider requests, or else with backoff."""
        retry_index = 0
        while True:
            try:
                return await self._client.send_request(
                    messages, settings=self._settings, parameters=parameters, timeout_seconds=self._timeout_seconds
                )
            except ProviderError as error:
                delay_seconds = _BACKOFF.compute_delay(retry_index) if error.retry_after is None else error.retry_after
                if error.is_retryable and delay_seconds > _MAX_RETRY_DELAY_SECONDS:
                    message = f"HTTP {error.status_code} with a Retry-After of {delay_seconds:,.0f} s: {error}"
                    raise ProviderError(message, status_code=error.status_code) from None
                is_transient = error.is_retryable or isinstance(error, ProviderTimeoutError)
                if not is_transient or retry_index == self._max_retries:
                    raise
            logger.debug("retrying the request to %s in %g s", self._client.endpoint.name, delay_seconds)
            await asyncio.sleep(delay_seconds)
            retry_index += 1
