"""The client that sends all of trace-evals' own model requests. Each SDK is imported on first use."""

import asyncio
import logging
import time
from collections.abc import Sequence
from types import TracebackType
from typing import Any, Self

lazy from pydantic_ai import ModelMessage, ModelResponse, ModelSettings, exceptions
lazy from pydantic_ai.direct import model_request
lazy from pydantic_ai.models import Model, ModelRequestParameters
lazy from pydantic_ai.models.anthropic import AnthropicModel
lazy from pydantic_ai.models.google import GoogleModel
lazy from pydantic_ai.models.ollama import OllamaModel
lazy from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel, OpenAIResponsesModelSettings
lazy from pydantic_ai.models.openrouter import OpenRouterModel
lazy from pydantic_ai.providers import Provider
lazy from pydantic_ai.providers.anthropic import AnthropicProvider
lazy from pydantic_ai.providers.google import GoogleProvider
lazy from pydantic_ai.providers.ollama import OllamaProvider
lazy from pydantic_ai.providers.openai import OpenAIProvider
lazy from pydantic_ai.providers.openrouter import OpenRouterProvider
lazy from pydantic_ai.providers.vercel import VercelProvider

from ...contract import UsageError
from .endpoint import Endpoint
from .errors import ContextLengthError, ModelNotFoundError, ModelRefusalError, ProviderError, ProviderTimeoutError
from .providers import OPENAI_COMPATIBLE
lazy from .openai_compatible import create_compatible_model

logger = logging.getLogger(__name__)

_RETRYABLE_CLIENT_STATUS_CODES = (408, 409, 429)


class ModelClient:
    """Sends requests to the model at `endpoint`. Use it as an async context manager, which closes its connections."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        try:
            self._model = _create_model(endpoint)
        except ValueError as error:  # The HTTP client rejects a proxy variable with an unsupported scheme.
            raise UsageError(f"cannot create a client for {endpoint.name}: {error}") from None
        self._tool_model = _create_tool_model(endpoint, self._model)

    async def __aenter__(self) -> Self:
        await self._model.__aenter__()
        return self

    async def __aexit__(
        self, error_type: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        await self._model.__aexit__(error_type, error, traceback)

    @property
    def context_tokens(self) -> int | None:
        """The size of the context window, if it is known."""
        return self.endpoint.context_tokens or self._model.context_window

    @property
    def supports_json_schema(self) -> bool:
        """Whether the model can constrain its output to a JSON schema."""
        return bool(self._model.profile.get("supports_json_schema_output"))

    async def send_request(
        self,
        messages: Sequence[ModelMessage],
        *,
        settings: ModelSettings | None = None,
        parameters: ModelRequestParameters | None = None,
        timeout_seconds: float | None = None,
    ) -> ModelResponse:
        """Request one response.

        Args:
            messages: The conversation so far.
            settings: Model and SDK settings, including the SDK's retry count.
            parameters: Tool definitions and the output format.
            timeout_seconds: The limit for the request, including the SDK's retries.

        Raises:
            ProviderError: The request failed. Its subclasses identify specific causes.
        """
        start_time = time.monotonic()
        try:
            async with asyncio.timeout(timeout_seconds):
                response = await model_request(
                    self._tool_model if parameters and parameters.function_tools else self._model,
                    messages,
                    model_settings=settings,
                    model_request_parameters=parameters,
                    instrument=False,
                )
        except Exception as error:  # An SDK can raise any exception for a malformed response.
            logger.debug("request to %s failed: %r", self.endpoint.name, error)
            raise _convert_error(error) from None
        logger.debug(
            "%s responded in %.2f s with finish reason %s",
            self.endpoint.name,
            time.monotonic() - start_time,
            response.finish_reason,
        )
        return response


def describe_refusal(response: ModelResponse) -> str | None:
    """Return the provider's stop reason if `response` is a refusal or was stopped by a content filter."""
    if response.finish_reason != "content_filter":
        return None
    return f"stop_reason: {(response.provider_details or {}).get('finish_reason') or 'refusal'}"


def _create_model(endpoint: Endpoint) -> Model:
    if endpoint.provider == OPENAI_COMPATIBLE:
        return create_compatible_model(endpoint)
    name = endpoint.name
    url = endpoint.base_url
    key = endpoint.key or ""
    match endpoint.provider:
        case "anthropic":
            return AnthropicModel(name, provider=AnthropicProvider(api_key=key, base_url=url))
        case "google":
            return GoogleModel(name, provider=GoogleProvider(api_key=key, base_url=url))
        case "openrouter":
            return OpenRouterModel(name, provider=OpenRouterProvider(api_key=key, base_url=url))
        case "ollama":
            return OllamaModel(name, provider=OllamaProvider(api_key=key, base_url=url))
        case "vercel":
            return OpenAIChatModel(name, provider=VercelProvider(api_key=key, base_url=url))
        case "openai":
            return OpenAIChatModel(name, provider=OpenAIProvider(api_key=key, base_url=url))
        case _:
            return _create_responses_model(name, OpenAIProvider(api_key=key, base_url=url))


def _create_responses_model(name: str, provider: Provider[Any]) -> Model:
    # The Responses API retains each request by default, and traces can contain private data.
    return OpenAIResponsesModel(name, provider=provider, settings=OpenAIResponsesModelSettings(openai_store=False))


def _create_tool_model(endpoint: Endpoint, model: Model) -> Model:
    """Return the model for requests that have tools. OpenAI's newer models accept them only in the Responses API."""
    requires_responses_api = model.profile.get("openai_chat_function_tools_require_reasoning_off")
    if requires_responses_api and model.provider and endpoint.provider == "openai":
        return _create_responses_model(endpoint.name, model.provider)
    return model


def _convert_error(error: Exception) -> ProviderError:
    if isinstance(error, TimeoutError):
        error_type = ProviderTimeoutError
    elif isinstance(error, exceptions.ModelContextWindowExceededError):
        error_type = ContextLengthError
    elif isinstance(error, exceptions.ModelNotFoundError):
        error_type = ModelNotFoundError
    elif isinstance(error, exceptions.UnexpectedModelBehavior):
        error_type = ModelRefusalError
    else:
        error_type = ProviderError
    if isinstance(error, exceptions.ModelHTTPError):
        status_code = error.status_code
        is_retryable = status_code >= 500 or status_code in _RETRYABLE_CLIENT_STATUS_CODES
    else:
        status_code = None
        is_retryable = isinstance(error, exceptions.ModelAPIError)
    if isinstance(error, exceptions.ModelRequestRejectedError):
        is_retryable = False
    return error_type(
        str(error) or type(error).__name__,
        status_code=status_code,
        retry_after=getattr(error, "retry_after", None),
        is_retryable=is_retryable,
    )
