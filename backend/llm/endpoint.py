"""Resolve a `provider/model` id to a base URL and an API key."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Self

from ..system.environment import get_first_variable
from ..system.urls import is_http_url
from .providers import OLLAMA, PROVIDERS, VERCEL, split_model_id

_OLLAMA_DEFAULT_PORT = 11434
_OLLAMA_DEFAULT_CONTEXT_TOKENS = 4096


@dataclass(frozen=True, slots=True)
class Endpoint:
    """A model, with the URL and key of the API that serves it."""

    provider: str
    """A key of `PROVIDERS`, or `OPENAI_COMPATIBLE`."""
    name: str
    base_url: str
    key: str | None = field(repr=False)
    context_tokens: int | None = None
    """The context window, if the server determines it instead of the model."""

    @classmethod
    def from_model_id(cls, model_id: str, environ: Mapping[str, str]) -> Self:
        """Return the endpoint of the provider that `model_id` names, with its URL and key from `environ`.

        Raises:
            UsageError: `model_id` is invalid.
        """
        prefix, name = split_model_id(model_id)
        provider = PROVIDERS[prefix]
        url = (get_first_variable(environ, provider.url_variables) or provider.default_url).rstrip("/")
        key = get_first_variable(environ, provider.key_variables)
        if provider is OLLAMA:
            return cls(prefix, name, _normalize_ollama_url(url), key, _get_ollama_context_tokens(environ))
        return cls(prefix, name, url, key)

    @classmethod
    def resolve_model(cls, model_id: str, environ: Mapping[str, str]) -> Self:
        """Like `from_model_id`, but fall back to Vercel's gateway if `environ` has no key for the provider."""
        prefix, _, name = model_id.partition("/")
        provider = PROVIDERS.get(prefix)
        is_direct = provider in (OLLAMA, VERCEL) or (provider and get_first_variable(environ, provider.key_variables))
        can_use_gateway = prefix and name.strip() and get_first_variable(environ, VERCEL.key_variables)
        if is_direct or not can_use_gateway:
            return cls.from_model_id(model_id, environ)
        gateway_name = name if prefix == "openrouter" else f"{prefix.removesuffix('-responses')}/{name}"
        return cls.from_model_id(f"vercel/{gateway_name}", environ)

    def find_config_errors(self) -> Iterator[str]:
        """Yield a message for a missing key and for an invalid base URL."""
        provider = PROVIDERS[self.provider]
        if provider.requires_key and not self.key:
            yield f"no key; export {' or '.join(provider.key_variables)}"
        if not is_http_url(self.base_url):
            yield f"'{self.base_url}' is not an http(s) URL; check {' or '.join(provider.url_variables)}"

    def build_key_check(self) -> tuple[str, dict[str, str]] | None:
        """Return the URL and headers of a free GET request that verifies the key, or None if there is no key."""
        if not self.key:
            return None
        provider = PROVIDERS[self.provider]
        return self.base_url + provider.key_check_path, provider.build_auth_headers(self.key, None)


def _normalize_ollama_url(host: str) -> str:
    """Return the API URL for `host`. OLLAMA_HOST is often only a host name, with or without a port."""
    if "://" not in host:
        has_port = host.rpartition(":")[2].isdecimal()
        host = f"http://{host}" if has_port else f"http://{host}:{_OLLAMA_DEFAULT_PORT}"
    return host.removesuffix("/v1") + "/v1"


def _get_ollama_context_tokens(environ: Mapping[str, str]) -> int:
    """Ollama silently truncates input to its own context length, which is far below that of typical models."""
    value = environ.get("OLLAMA_CONTEXT_LENGTH", "")
    return int(value) if value.isdecimal() and int(value) > 0 else _OLLAMA_DEFAULT_CONTEXT_TOKENS
