"""The HTTP client that both HTTP transports use, and the classification of its failures."""

import ssl
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from functools import cache

import httpx2

from ....backend.system.urls import is_loopback_url
from ...transcripts.limits import MAX_LINE_BYTES
from ..upstream import ServerUnavailableError

_CONNECT_TIMEOUT_SECONDS = 30
_MAX_REDIRECTS = 5
_OUTAGE_CLIENT_ERRORS = (401, 402, 403, 404, 407, 408, 410, 429)


@cache
def _get_ssl_context() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


def create_http_client(url: str, headers: dict[str, str]) -> httpx2.AsyncClient:
    """Return a client for the server at `url` that sends `headers`. A call may run until the trial's deadline.

    Raises:
        ServerUnavailableError: `url`, `headers` or a proxy variable is invalid.
    """
    try:
        httpx2.URL(url)
        return httpx2.AsyncClient(
            headers=headers,
            timeout=httpx2.Timeout(None, connect=_CONNECT_TIMEOUT_SECONDS),
            trust_env=not is_loopback_url(url),
            verify=_get_ssl_context(),
        )
    except (httpx2.InvalidURL, ValueError, ImportError, OSError) as error:
        raise ServerUnavailableError(
            f"its 'url', 'headers' or the proxy and CA variables are invalid: {error}"
        ) from None


def is_same_origin(url: httpx2.URL, other_url: httpx2.URL) -> bool:
    """Return whether `other_url` has the origin of `url`, or is on the same host with HTTPS."""
    return (url.host, url.port) == (other_url.host, other_url.port) and other_url.scheme in (url.scheme, "https")


@asynccontextmanager
async def open_response(client: httpx2.AsyncClient, request: httpx2.Request) -> AsyncGenerator[httpx2.Response]:
    """Send `request` with `client`, and yield the response before its body is read.

    A redirect is followed only within the origin, because the headers contain credentials.

    Raises:
        ServerUnavailableError: The request or the transfer of the body failed.
    """
    try:
        response = await client.send(request, stream=True)
        for _ in range(_MAX_REDIRECTS):
            redirect = response.next_request
            if not (redirect and redirect.method == request.method and is_same_origin(request.url, redirect.url)):
                break
            await response.aclose()
            response = await client.send(redirect, stream=True)
        try:
            yield response
        finally:
            await response.aclose()
    except httpx2.RequestError as error:
        raise ServerUnavailableError(f"the HTTP request failed: {str(error) or type(error).__name__}") from None


def is_event_stream(response: httpx2.Response) -> bool:
    """Return whether `response` is a successful stream of server-sent events."""
    return response.is_success and response.headers.get("content-type", "").lower().startswith("text/event-stream")


def iter_events(response: httpx2.Response) -> AsyncIterator[httpx2.ServerSentEvent]:
    """Iterate over the server-sent events of `response`."""
    return aiter(httpx2.EventSource(response, MAX_LINE_BYTES))


def is_outage(response: httpx2.Response) -> bool:
    """Return whether the status of `response` means that the request was refused, or never reached the server."""
    status = response.status_code
    return 300 <= status < 400 or status in _OUTAGE_CLIENT_ERRORS or status >= 502


def describe_status(response: httpx2.Response) -> str:
    """Return the status line of `response`, with the remedy if one is known."""
    status = f"HTTP {response.status_code} {response.reason_phrase}".strip()
    if response.has_redirect_location:
        return f"{status}; set 'url' to the address to which the server redirects"
    if response.status_code == 401 and "resource_metadata" in response.headers.get("www-authenticate", ""):
        return f"{status}; the server uses OAuth, so put an access token in 'headers'"
    return status
