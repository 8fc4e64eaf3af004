"""A pydantic-ai model for any server that implements Chat Completions. Importing this imports pydantic-ai."""

from typing import Any, override

from openai import omit
from openai.types.chat import ChatCompletion
from pydantic_ai.models import Model
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

from .endpoint import Endpoint
from .providers import OPENAI_COMPATIBLE


class _LenientChatModel(OpenAIChatModel):
    @override
    def validate_completion(self, response: ChatCompletion) -> Any:
        """Fill in the metadata fields that small servers and proxies omit."""
        response.id = response.id or ""
        response.model = response.model or self.model_name
        response.object = "chat.completion"
        for index, choice in enumerate(response.choices or ()):
            choice.index = index
        return super().validate_completion(response)


def create_compatible_model(endpoint: Endpoint) -> Model:
    """Create the model for an `endpoint` whose provider is `OPENAI_COMPATIBLE`."""
    # Without a key the SDK would send a placeholder, which a server may reject as invalid.
    headers: dict[str, Any] = {} if endpoint.key else {"Authorization": omit}
    provider = OpenAICompatibleProvider(OPENAI_COMPATIBLE, api_key=endpoint.key or "", base_url=endpoint.base_url)
    return _LenientChatModel(endpoint.name, provider=provider, settings={"extra_headers": headers})
