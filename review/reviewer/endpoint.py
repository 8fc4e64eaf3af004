"""Resolves the model, URL and API key of the reviewer and the planner."""

import os
from collections.abc import Mapping
from dataclasses import replace
from urllib.parse import urlsplit

from ...backend.llm.endpoint import Endpoint
from ...backend.llm.providers import OPENAI, OPENAI_COMPATIBLE, PROVIDERS
from ...backend.system.environment import get_first_variable, is_variable_enabled
from ...contract import UsageError
from ..models.documents import read_utf8_file
from ..policy.models import EndpointSchemeError, ReviewerPolicy, validate_endpoint

MODEL_VARIABLE = "PROBE_REVIEWER_MODEL"
ENDPOINT_VARIABLE = "PROBE_REVIEWER_ENDPOINT"
ALLOW_HTTP_VARIABLE = "PROBE_REVIEWER_ALLOW_INSECURE_HTTP"
MISSING_MODEL_HINT = f"set reviewer.model in the policy, or export {MODEL_VARIABLE}"
DOCKER_SECRETS_DIRECTORY = "/run/secrets"
_MAX_KEY_BYTES = 16 * 1024


def _read_key_file(path: str, file_variable: str) -> str:
    try:
        key = read_utf8_file(path, _MAX_KEY_BYTES).strip()
    except UsageError:
        # Users sometimes put the key itself in this variable, so the message must not include its value.
        raise UsageError(f"{file_variable} is not the path of a readable text file; check its value") from None
    if not key:
        raise UsageError(f"the key file at {file_variable} is empty; write the API key to it")
    return key


def read_api_key(variable: str, environ: Mapping[str, str]) -> str | None:
    """Read an API key from a variable, else from the file at `<variable>_FILE`, else from a Docker secret.

    Args:
        variable: The name of the variable. An empty name means that there is no key.
        environ: The environment variables.

    Raises:
        UsageError: The key file is unreadable or empty, or the key is not one line of ASCII.
    """
    if not variable:
        return None
    file_variable = f"{variable}_FILE"
    secret_path = f"{DOCKER_SECRETS_DIRECTORY}/{variable}"
    if key := get_first_variable(environ, (variable,)):
        source = variable
    elif key_path := get_first_variable(environ, (file_variable,)):
        source = file_variable
        key = _read_key_file(key_path, file_variable)
    elif os.path.isfile(secret_path):
        source = secret_path
        key = read_utf8_file(secret_path, _MAX_KEY_BYTES).strip()
    else:
        return None
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"the API key from {source} is not one line of ASCII; provide only the key")
    return key or None


def _parse_base_url(url: str, source: str, environ: Mapping[str, str]) -> str:
    """Validate `url` and return it without the Chat Completions path. Errors name the setting `source`."""
    try:
        validate_endpoint(url, allow_http=is_variable_enabled(environ, ALLOW_HTTP_VARIABLE))
        _ = urlsplit(url).port  # Raises ValueError for an invalid port.
    except EndpointSchemeError as error:
        raise UsageError(f"{source}: {error}; {ALLOW_HTTP_VARIABLE}=true allows plain HTTP") from None
    except ValueError as error:
        raise UsageError(f"{source}: {error}") from None
    return url.rstrip("/").removesuffix("/chat/completions")


def resolve_reviewer_endpoint(policy: ReviewerPolicy, environ: Mapping[str, str]) -> Endpoint | None:
    """Return the endpoint of the configured model, or None if no model is configured.

    Unless a custom URL is set, a `provider/model` ID is routed to that provider, and a bare name to OpenAI.

    Args:
        policy: The policy's `reviewer` section.
        environ: The environment variables, which override `policy`.

    Raises:
        UsageError: The URL is invalid, or a required API key is missing or invalid.
    """
    model = get_first_variable(environ, (MODEL_VARIABLE,)) or policy.model.strip()
    if not model:
        return None
    key = read_api_key(policy.api_key_env, environ)
    if url_override := get_first_variable(environ, (ENDPOINT_VARIABLE,)):
        base_url = _parse_base_url(url_override, ENDPOINT_VARIABLE, environ)
    else:
        base_url = _parse_base_url(policy.endpoint, "reviewer.endpoint", environ)
    if urlsplit(base_url).hostname != urlsplit(OPENAI.default_url).hostname:
        return Endpoint(OPENAI_COMPATIBLE, model, base_url, key)

    key_variables = [policy.api_key_env] if policy.api_key_env else []
    if url_override or model.partition("/")[0] not in PROVIDERS:
        # In Chat Completions, OpenAI's newer models accept tools only with reasoning disabled.
        endpoint = Endpoint("openai-responses", model, base_url, key)
    else:
        endpoint = Endpoint.from_model_id(model, environ)
        provider = PROVIDERS[endpoint.provider]
        base_url = _parse_base_url(endpoint.base_url, " or ".join(provider.url_variables), environ)
        endpoint = replace(endpoint, base_url=base_url, key=endpoint.key or key)
        key_variables += provider.key_variables
    if not endpoint.key and endpoint.provider != "ollama":
        hint = " or ".join(key_variables) or "a variable and set reviewer.api_key_env to its name"
        raise UsageError(f"the model {model} has no API key; export {hint}")
    return endpoint
