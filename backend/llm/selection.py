"""Choose a default model, and check that a model is usable before a run starts."""

from collections.abc import Iterator, Mapping

from ...contract.errors import UsageError
from ..system.environment import get_first_variable
from .endpoint import Endpoint
from .key_check import check_api_key
from .model_check import check_model_exists
from .providers import PROVIDERS, VERCEL

_DEFAULT_MODELS_BY_KEY_VARIABLE = {
    "ANTHROPIC_API_KEY": "anthropic/claude-sonnet-5-5",
    "OPENAI_API_KEY": "openai-responses/gpt-6.1-sol",
    "GOOGLE_API_KEY": "google/gemini-3.8-flash",
    "GEMINI_API_KEY": "google/gemini-3.8-flash",
    "OPENROUTER_API_KEY": "openrouter/anthropic/claude-sonnet-5.5",
    "AI_GATEWAY_API_KEY": "vercel/anthropic/claude-sonnet-5.5",
}
_GATEWAY_HINT = "AI_GATEWAY_API_KEY alone reaches any MAKER/MODEL"


def get_default_model(environ: Mapping[str, str]) -> str | None:
    """Return the default model id of the first provider that has a key in `environ`."""
    for variable, model_id in _DEFAULT_MODELS_BY_KEY_VARIABLE.items():
        if get_first_variable(environ, [variable]):
            return model_id
    return None


def resolve_endpoint(model_id: str | None, environ: Mapping[str, str]) -> Endpoint:
    """Return the endpoint of `model_id`, or of the default model for `environ` if it is None.

    Raises:
        UsageError: `model_id` is invalid, or it is None and `environ` has no key.
    """
    model_id = model_id or get_default_model(environ)
    if not model_id:
        raise UsageError(f"no key; export one of {', '.join(_DEFAULT_MODELS_BY_KEY_VARIABLE)}")
    return Endpoint.resolve_model(model_id, environ)


def check_model(model_id: str | None, environ: Mapping[str, str]) -> Iterator[str]:
    """Yield a message for each reason why `model_id` cannot be called with `environ`."""
    try:
        endpoint = resolve_endpoint(model_id, environ)
    except UsageError as error:
        is_unknown_provider = model_id and "/" in model_id and model_id.partition("/")[0] not in PROVIDERS
        for message in error.problems:
            yield f"{message}; {_GATEWAY_HINT}" if is_unknown_provider else message
        return
    provider = PROVIDERS[endpoint.provider]
    if messages := list(endpoint.find_config_errors()):
        if provider.requires_key and not endpoint.key and provider is not VERCEL:
            messages[0] += f"; {_GATEWAY_HINT}"
        yield from messages
        return
    if key_check := endpoint.build_key_check():
        url, headers = key_check
        if message := check_api_key("GET", url, headers):
            yield f"{endpoint.base_url} {message}; check {provider.key_variables[0]} and the base URL"
            return
    if message := check_model_exists(endpoint):
        yield message
