"""The supported model providers, and the `provider/model` id format."""

from collections.abc import Callable
from dataclasses import dataclass

from ...contract.errors import UsageError, suggest_name


def _build_bearer_headers(key: str, _variable: str | None) -> dict[str, str]:
    return {"authorization": f"Bearer {key}"}


def _build_anthropic_headers(key: str, variable: str | None) -> dict[str, str]:
    headers = {"anthropic-version": "2023-06-01"}
    if variable in (None, "ANTHROPIC_API_KEY"):
        return {"x-api-key": key} | headers
    if variable == "CLAUDE_CODE_OAUTH_TOKEN":
        headers["anthropic-beta"] = "oauth-2025-04-20"
    return _build_bearer_headers(key, variable) | headers


def _build_google_headers(key: str, _variable: str | None) -> dict[str, str]:
    return {"x-goog-api-key": key}


@dataclass(frozen=True, slots=True)
class Provider:
    """The configuration and authentication scheme of a model provider's API."""

    name: str
    key_variables: tuple[str, ...]
    """The environment variables that may contain the API key, in order of precedence."""
    url_variables: tuple[str, ...]
    """The environment variables that may contain the base URL, in order of precedence."""
    default_url: str
    key_check_path: str
    """A path whose GET request is free and fails for an invalid key."""
    model_list_path: str = "/models"
    relay_paths: tuple[str, ...] = ()
    """Regexes for the paths that an agent CLI may request through the model relay."""
    build_auth_headers: Callable[[str, str | None], dict[str, str]] = _build_bearer_headers
    """Takes the key and the variable that it came from. The variable is None for an ordinary API key."""
    is_gateway: bool = False
    """Whether it serves several vendors' models, which it names `vendor/model`."""
    requires_key: bool = True

    @property
    def url_variable(self) -> str:
        """The primary variable for the base URL."""
        return self.url_variables[0]


OPENAI = Provider(
    name="openai",
    key_variables=("OPENAI_API_KEY",),
    url_variables=("OPENAI_BASE_URL",),
    default_url="https://api.openai.com/v1",
    key_check_path="/models",
    relay_paths=("/responses", "/responses/compact"),
)
ANTHROPIC = Provider(
    name="anthropic",
    key_variables=("ANTHROPIC_API_KEY",),
    url_variables=("ANTHROPIC_BASE_URL",),
    default_url="https://api.anthropic.com",
    key_check_path="/v1/models",
    model_list_path="/v1/models?limit=1000",
    relay_paths=("/v1/messages", "/v1/messages/count_tokens"),
    build_auth_headers=_build_anthropic_headers,
)
GOOGLE = Provider(
    name="google",
    key_variables=("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    url_variables=("GOOGLE_GEMINI_BASE_URL",),
    default_url="https://generativelanguage.googleapis.com",
    key_check_path="/v1beta/models",
    model_list_path="/v1beta/models?pageSize=1000",
    relay_paths=(r"/v1beta/models/[\w.-]+:(streamGenerateContent|generateContent|countTokens)",),
    build_auth_headers=_build_google_headers,
)
OPENROUTER = Provider(
    name="openrouter",
    key_variables=("OPENROUTER_API_KEY",),
    url_variables=("OPENROUTER_BASE_URL",),
    default_url="https://openrouter.ai/api/v1",
    key_check_path="/key",
    is_gateway=True,
)
VERCEL = Provider(
    name="vercel",
    key_variables=("AI_GATEWAY_API_KEY", "VERCEL_AI_GATEWAY_API_KEY", "VERCEL_OIDC_TOKEN"),
    url_variables=("AI_GATEWAY_BASE_URL",),
    default_url="https://ai-gateway.vercel.sh/v1",
    key_check_path="/credits",
    is_gateway=True,
)
OLLAMA = Provider(
    name="ollama",
    key_variables=("OLLAMA_API_KEY",),
    url_variables=("OLLAMA_BASE_URL", "OLLAMA_HOST"),
    default_url="localhost",
    key_check_path="/models",
    requires_key=False,
)

PROVIDERS = {
    "openai": OPENAI,
    "openai-responses": OPENAI,
    "anthropic": ANTHROPIC,
    "google": GOOGLE,
    "openrouter": OPENROUTER,
    "vercel": VERCEL,
    "ollama": OLLAMA,
}
"""The providers by model id prefix."""

OPENAI_COMPATIBLE = "openai-compatible"
"""The `Endpoint.provider` of a Chat Completions server that the user specified by URL. It is not a model id prefix."""


def split_model_id(model_id: str) -> tuple[str, str]:
    """Split `model_id` into a key of `PROVIDERS` and a model name. Raises `UsageError` if it is invalid."""
    provider, _, name = model_id.partition("/")
    if not name.strip():
        raise UsageError(f"'{model_id}' is not a model id; write provider/model, with one of: {', '.join(PROVIDERS)}")
    if provider not in PROVIDERS:
        raise UsageError(f"unknown provider '{provider}' in '{model_id}'; {suggest_name(provider, PROVIDERS)}")
    if PROVIDERS[provider].is_gateway and "/" not in name:
        raise UsageError(f"'{model_id}' does not name the model's maker; write {provider}/MAKER/{name}")
    return provider, name
