"""Publishing to an Apify key-value store."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import httpx2
from apify_client import ApifyClient
from apify_client.errors import ApifyApiError

from ...backend.system.urls import is_loopback_url
from ...contract import UsageError
from .base import HTML_CONTENT_TYPE, PublishError

_DEFAULT_API_URL = "https://api.apify.com"
_STORE_NAME = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")
_STORE_ID_OR_QUALIFIED_NAME = re.compile(r"[A-Za-z0-9]{17}|[\w.-]+~[A-Za-z0-9-]+")
_INLINE_ELEMENT = re.compile(rb"<(script|style)\b[^>]*>(.*?)</\1>", re.DOTALL)
_READ_TIMEOUT_SECONDS = 30


class KeyValueStoreTarget:
    """A `PublishTarget` that writes each page as a record with a public URL."""

    def __init__(self, store: str, environ: Mapping[str, str]) -> None:
        """Validate the settings without sending a request.

        Args:
            store: A lowercase name, which is created if necessary, or the id or `username~name` of an existing store.
            environ: The environment variables, which hold `APIFY_TOKEN` and the API's URLs.

        Raises:
            UsageError: `store` is malformed, or there is no token.
        """
        if not (_STORE_NAME.fullmatch(store) or _STORE_ID_OR_QUALIFIED_NAME.fullmatch(store)):
            raise UsageError(f"--publish apify://{store}: give a store's id, or a name of a-z, 0-9 and hyphens")
        self._store = store
        self._token = environ.get("APIFY_TOKEN", "").strip()
        if not self._token:
            raise UsageError(f"--publish apify://{store} needs a token; export APIFY_TOKEN")
        api_url = (environ.get("APIFY_API_BASE_URL") or _DEFAULT_API_URL).rstrip("/")
        # Inside an Actor, the API URL is a private address that cannot be used in a link.
        public_url = environ.get("APIFY_API_PUBLIC_BASE_URL") or api_url
        self._api_url = api_url
        self._client = ApifyClient(self._token, api_url=api_url, api_public_url=public_url, max_retries=2)

    @cached_property
    def _store_id(self) -> str:
        if _STORE_NAME.fullmatch(self._store):
            stores: Any = self._client.key_value_stores()
            return stores.get_or_create(name=self._store).id
        if store := self._client.key_value_store(self._store).get():
            return store.id
        raise UsageError(f"--publish apify://{self._store}: there is no such store; a lowercase name creates one")

    def _is_served_intact(self, name: str, page: bytes) -> bool:
        """Return False if the record `name` is served without the exact scripts and styles of `page`."""
        try:
            response = httpx2.get(
                f"{self._api_url}/v2/key-value-stores/{self._store_id}/records/{name}",
                headers={"authorization": f"Bearer {self._token}"},
                follow_redirects=True,
                timeout=_READ_TIMEOUT_SECONDS,
                trust_env=not is_loopback_url(self._api_url),
            ).raise_for_status()
        except httpx2.HTTPError:
            return True
        return set(_INLINE_ELEMENT.findall(page)) <= set(_INLINE_ELEMENT.findall(response.content))

    def write_page(self, name: str, page: bytes) -> str:
        """Write `page` as the record `name`, and return its public URL.

        The URL downloads the page if Apify serves it with changes that its content security policy would reject.

        Raises:
            UsageError: The store does not exist, or the token has no write access.
            PublishError: The request failed for another reason.
        """
        try:
            store = self._client.key_value_store(self._store_id)
            store.set_record(name, page, content_type=HTML_CONTENT_TYPE)
            url = store.get_record_public_url(name)
            return url if self._is_served_intact(name, page) else str(httpx2.URL(url).copy_add_param("attachment", "1"))
        except UsageError:
            raise
        except Exception as error:  # The client also propagates the errors of its HTTP library and its models.
            if isinstance(error, ApifyApiError) and error.status_code in (401, 403):
                raise UsageError(
                    f"Apify rejected APIFY_TOKEN for apify://{self._store}; use a token with write access"
                ) from None
            cause = str(error).replace(self._token, "[masked]").partition("\n")[0]
            raise PublishError(f"apify://{self._store}: {cause or type(error).__name__}") from None
