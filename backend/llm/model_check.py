"""Verify that a provider serves a model, before any trial is paid for."""

import logging
from functools import partial

lazy import httpx2
lazy from anyio.from_thread import start_blocking_portal
lazy from pydantic_ai import ModelRequest, ModelSettings

from ...contract import is_list, is_object, parse_json, suggest_name
from ..system.urls import is_loopback_url
from .endpoint import Endpoint
from .errors import ModelNotFoundError, ProviderError
from .providers import PROVIDERS
lazy from .client import ModelClient

logger = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 10
# The lowest output limit that OpenAI accepts.
_PROBE_OUTPUT_TOKENS = 16


def check_model_exists(endpoint: Endpoint) -> str | None:
    """Return an error message if the provider does not serve the model of `endpoint`. An outage is not reported.

    A model list omits aliases and may be paginated, so a model that it lacks is confirmed with a minimal request.
    """
    names = _fetch_model_names(endpoint)
    if not names or endpoint.name in names:
        return None
    try:
        # The caller's thread may already have an event loop, as in a notebook.
        with start_blocking_portal() as portal:
            portal.call(partial(_send_probe, endpoint))
    except ModelNotFoundError:
        return f"{endpoint.base_url} has no model '{endpoint.name}'; {suggest_name(endpoint.name, names)}"
    except ProviderError as error:
        logger.debug("the probe of %s failed with status %s", endpoint.name, error.status_code)
    return None


def _fetch_model_names(endpoint: Endpoint) -> set[str]:
    provider = PROVIDERS[endpoint.provider]
    url = endpoint.base_url + provider.model_list_path
    headers = provider.build_auth_headers(endpoint.key, None) if endpoint.key else {}
    try:
        response = httpx2.get(url, headers=headers, timeout=_TIMEOUT_SECONDS, trust_env=not is_loopback_url(url))
    except httpx2.HTTPError as error:
        logger.debug("listing the models failed with %s", type(error).__name__)
        return set()
    document = parse_json(response.text)
    models = document.get("data", document.get("models")) if is_object(document) else None
    if not is_list(models):
        return set()
    # Gemini names a model `models/NAME`, and Ollama `NAME:latest`.
    names = (str(model.get("id") or model.get("name")) for model in models if is_object(model))
    return {name.removeprefix("models/").removesuffix(":latest") for name in names}


async def _send_probe(endpoint: Endpoint) -> None:
    async with ModelClient(endpoint) as client:
        await client.send_request(
            [ModelRequest.user_text_prompt("Reply with OK.")],
            settings=ModelSettings(max_tokens=_PROBE_OUTPUT_TOKENS, max_retries=0),
            timeout_seconds=_TIMEOUT_SECONDS,
        )
