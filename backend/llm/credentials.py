"""The provider credentials of an agent CLI, which accepts kinds of key that the SDKs do not."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..system.environment import get_first_variable
from .key_check import check_api_key
from .providers import Provider


@dataclass(frozen=True, slots=True, repr=False)
class ProviderCredentials:
    """A key for `provider`, the environment variable that it came from, and the API's base URL."""

    provider: Provider
    variable: str
    key: str
    base_url: str

    def check_key(self) -> Iterator[str]:
        """Send a free request, and yield an error message if the provider rejects the key."""
        headers = self.provider.build_auth_headers(self.key, self.variable)
        if error := check_api_key("GET", self.base_url + self.provider.key_check_path, headers):
            yield f"{self.base_url} {error}; check {self.variable} and {self.provider.url_variable}"


def find_credentials(
    provider: Provider, key_variables: Sequence[str], *sources: Mapping[str, str]
) -> ProviderCredentials | None:
    """Return the first key that is set, or None.

    Args:
        provider: The provider that the key is for.
        key_variables: The variables that may contain the key, in order of precedence.
        *sources: The environments to search, in order of precedence. The base URL is looked up independently.
    """
    urls = (source.get(provider.url_variable) for source in sources)
    base_url = next(filter(None, urls), provider.default_url).rstrip("/")
    for source in sources:
        for variable in key_variables:
            if key := get_first_variable(source, [variable]):
                return ProviderCredentials(provider, variable, key, base_url)
    return None
