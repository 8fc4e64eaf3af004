"""A client for Langfuse's public API.

The SDK's REST client is not used: it retries POST requests on its own, which duplicates comments; it fails on dataset
names that contain a slash; it has no batch route for scores on servers before 4.59; and importing it takes 0.5 s.
"""

import gzip
import logging
import re
import ssl
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any, Self
from urllib.parse import SplitResult, quote, urlsplit

import httpx2

from ...contract import MISSING, UsageError, as_text, dump_canonical_json, is_list, is_object, parse_json
from ...contract.events import EventHandler, ignore_event
from ..retry import is_transient_status, parse_retry_after
from ..system.urls import is_loopback_host
from .errors import RemoteError, RequestRejectedError, TransientError
from .retry_budget import RetryBudget
from .settings import LANGFUSE_KEY_VARIABLES

logger = logging.getLogger(__name__)

MIN_SCORE_ARRAY_VERSION = (4, 59)
HUMAN_VERDICT = "human.verdict"
_MIN_SERVER_VERSION = (4,)
_DEFAULT_TIMEOUT = httpx2.Timeout(10, connect=5)
# Langfuse Cloud has a rate limit for each of these buckets, and a general one. The keys are first path segments.
_RATE_LIMIT_BUCKETS = {
    "otel": "ingestion",
    "ingestion": "ingestion",
    "datasets": "datasets",
    "dataset-items": "datasets",
}
_VERDICT_BY_SCORE_VALUE: dict[Any, bool] = {"pass": True, "fail": False, 1: True, 0: False}


@dataclass(frozen=True, slots=True)
class ServerInfo:
    """The server's version, and the id of the project that the keys belong to."""

    version: tuple[int, ...]
    project_id: str


class LangfuseClient:
    """A thread-safe client for one Langfuse project. Use it as a context manager.

    Attributes:
        url: The server's base URL, without credentials.
        retry_budget: The limit on retries, shared by all requests.
        waits_for_any_limit: If false, a rate limit extends the deadline only when the server has already accepted a
            request in the same bucket.
        server_info: Set by `connect`.
    """

    def __init__(
        self, url: str, public_key: str, secret_key: str, *, wait_seconds: float, on_event: EventHandler = ignore_event
    ) -> None:
        """Create a client without connecting.

        Args:
            url: The server's base URL.
            public_key: The project's public key.
            secret_key: The project's secret key.
            wait_seconds: How long to keep retrying without progress.
            on_event: Receives an event when a rate limit causes a long wait.

        Raises:
            UsageError: `url` is not an HTTP or HTTPS URL.
        """
        url_parts = _parse_base_url(url)
        self.url = f"{url_parts.scheme}://{url_parts.netloc.rpartition('@')[2]}{url_parts.path}"
        self.retry_budget = RetryBudget(wait_seconds, on_event)
        self.waits_for_any_limit = True
        self.server_info: ServerInfo | None = None
        self._keys = (public_key, secret_key)
        self._successful_buckets: set[str] = set()
        self._connect_lock = threading.Lock()
        self._http = httpx2.Client(
            auth=self._keys,
            timeout=_DEFAULT_TIMEOUT,
            trust_env=not is_loopback_host(url_parts.hostname or ""),
            # Loading the system's certificates is slow, and plain HTTP needs none.
            verify=url_parts.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.retry_budget.cancel()
        self._http.close()

    def clone(self) -> LangfuseClient:
        """Return a client for the same project with a new retry budget, because a cancelled budget cannot be reused."""
        budget = self.retry_budget
        client = LangfuseClient(self.url, *self._keys, wait_seconds=budget.timeout_seconds, on_event=budget.on_event)
        client.server_info = self.server_info
        return client

    def request_once(
        self, method: str, path: str, body: Any = None, *, timeout: float | None = None, **query: Any
    ) -> dict[str, Any]:
        """Send one request without retrying, and return the response's JSON object.

        Args:
            method: The HTTP method.
            path: The path below `/api/public/`.
            body: A value to send as JSON, or bytes that are already JSON.
            timeout: A timeout in seconds that replaces the default.
            **query: Query parameters. Those that are None are omitted.

        Raises:
            TransientError: A retry may succeed.
            RequestRejectedError: A retry would fail too.
            UsageError: The server rejected the keys.
        """
        content = body if isinstance(body, bytes | None) else dump_canonical_json(body)
        headers = {"content-type": "application/json", "x-langfuse-ingestion-version": "4"}
        if content and path.startswith("otel/"):
            content = gzip.compress(content, 1)
            headers["content-encoding"] = "gzip"
        request_name = f"{method} /{path[:60]}"
        try:
            response = self._http.request(
                method,
                f"{self.url}/api/public/{path}",
                content=content,
                params={name: value for name, value in query.items() if value is not None},
                headers=headers,
                timeout=timeout or _DEFAULT_TIMEOUT,
            )
        except (httpx2.RequestError, RuntimeError) as error:
            was_sent = not isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
            message = f"{self.url} did not respond to {request_name} ({error or type(error).__name__})"
            raise TransientError(message, may_have_succeeded=was_sent) from None
        logger.debug("%s returned %d for %s", self.url, response.status_code, request_name)
        document = parse_json(response.content)
        if response.status_code < 300 and (document is not MISSING or not response.content):
            self._successful_buckets.add(_get_rate_limit_bucket(method, path))
            return document if is_object(document) else {}
        raise self._build_response_error(request_name, response, document)

    def _build_response_error(self, request_name: str, response: httpx2.Response, document: Any) -> Exception:
        status = response.status_code
        if status in (401, 403):
            variables = ", ".join(LANGFUSE_KEY_VARIABLES)
            return UsageError(f"{self.url} rejected the keys ({status}); check {variables} and LANGFUSE_BASE_URL")
        detail = as_text(document.get("message", document)) if is_object(document) else response.text
        message = f"{self.url} returned {status} for {request_name}: {' '.join(detail.split())[:200]}"
        if is_transient_status(status):
            retry_after = parse_retry_after(response.headers.get("retry-after"))
            return TransientError(message, retry_after=retry_after, may_have_succeeded=status >= 500)
        return RequestRejectedError(status, message)

    def wait_before_retry(self, error: TransientError, retry_index: int, method: str, path: str) -> None:
        """Sleep for the backoff delay of a failed request.

        Args:
            error: The failure.
            retry_index: The number of times that the request has already been retried.
            method: The request's HTTP method.
            path: The request's path, which determines its rate limit bucket.

        Raises:
            RemoteError: The retry budget is exhausted.
        """
        should_extend = self.waits_for_any_limit or _get_rate_limit_bucket(method, path) in self._successful_buckets
        self.retry_budget.wait_before_retry(error, retry_index, extend_for_rate_limit=should_extend)

    def request_with_retry(
        self, method: str, path: str, body: Any = None, *, is_progress: bool = True, **query: Any
    ) -> dict[str, Any]:
        """Send an idempotent request, and retry transient failures until the retry budget is exhausted.

        `is_progress` is whether success extends the deadline. The other arguments are those of `request_once`.
        """
        retry_index = 0
        while True:
            try:
                document = self.request_once(method, path, body, **query)
            except TransientError as error:
                self.wait_before_retry(error, retry_index, method, path)
                retry_index += 1
            else:
                if is_progress:
                    self.retry_budget.record_progress()
                return document

    def create_resource(self, path: str, body: Any, exists: Callable[[], bool]) -> None:
        """Send a POST request that is not idempotent, without creating a duplicate.

        Args:
            path: The path of the collection.
            body: The resource.
            exists: Returns whether the resource exists. It is called before retrying a request that may have succeeded.
        """
        for retry_index in count():
            try:
                self.request_once("POST", path, body)
                break
            except TransientError as error:
                self.wait_before_retry(error, retry_index, "POST", path)
                if error.may_have_succeeded and exists():
                    break
        self.retry_budget.record_progress()

    def find_resource(self, path: str, **query: Any) -> dict[str, Any] | None:
        """GET `path` with the parameters `query`, and return the resource, or None for a 404."""
        try:
            return self.request_with_retry("GET", path, **query)
        except RequestRejectedError as error:
            if error.status != 404:
                raise
            return None

    def iter_rows(self, path: str, limit: int = 100, **query: Any) -> Iterator[dict[str, Any]]:
        """Yield every row of the list at `path` that matches `query`, in pages of `limit` rows.

        Both cursor pagination and page numbers are supported.
        """
        while True:
            page = self.request_with_retry("GET", path, limit=limit, **query)
            if not is_list(page.get("data")):
                raise RemoteError(f"{self.url} did not return a list for GET /{path}")
            yield from page["data"]
            meta: dict[str, Any] = page.get("meta") or {}
            if meta.get("cursor"):
                query["cursor"] = meta["cursor"]
            elif meta.get("page", 0) < meta.get("totalPages", 0):
                query["page"] = meta["page"] + 1
            else:
                return

    def connect(self, *, timeout: float | None = None) -> ServerInfo:
        """Return the server's version and project, which are fetched on the first call.

        Args:
            timeout: If set, make a single attempt with this timeout in seconds instead of retrying.

        Raises:
            UsageError: The keys are invalid, or the server is not a supported version of Langfuse.
            RemoteError: The server is unavailable.
        """
        with self._connect_lock:
            if self.server_info is None:
                self.server_info = self._fetch_server_info(timeout)
            return self.server_info

    def _fetch_server_info(self, timeout: float | None) -> ServerInfo:
        def fetch_document(path: str) -> dict[str, Any]:
            if timeout:
                return self.request_once("GET", path, timeout=timeout)
            return self.request_with_retry("GET", path, is_progress=False)

        try:
            version = tuple(map(int, re.findall(r"\d+", fetch_document("health")["version"])[:3]))
            if version < _MIN_SERVER_VERSION:
                raise UsageError(
                    f"{self.url} runs Langfuse {'.'.join(map(str, version))}, but version 4 is needed; "
                    "upgrade it, or unset the keys"
                )
            return ServerInfo(version, project_id=fetch_document("projects")["data"][0]["id"])
        except (RequestRejectedError, LookupError, TypeError) as error:
            raise UsageError(f"{self.url} is not a Langfuse API ({error}); check LANGFUSE_BASE_URL") from None

    def fetch_prompt(self, name: str, label: str | None = None, version: int | None = None) -> str:
        """Return the text prompt `name` with `label` or `version`. The default is the label `production`.

        Raises:
            UsageError: There is no such prompt, or it is a chat prompt.
        """
        self.connect()
        document = self.find_resource(f"v2/prompts/{quote(name, safe='')}", label=label, version=version)
        if document is None:
            selector = version or label or "the label production"
            raise UsageError(f"{self.url} has no prompt '{name}' with {selector}; create it")
        if not isinstance(document.get("prompt"), str):
            raise UsageError(f"the prompt '{name}' in Langfuse is a chat prompt; make it a text prompt")
        return document["prompt"]

    def fetch_annotations(self) -> list[tuple[str, bool, str | None]]:
        """Return the project's `human.verdict` scores as (trace id, passed, note), oldest first."""
        self.connect()
        scores = self.iter_rows("v3/scores", name=HUMAN_VERDICT, fields="details,subject")
        annotations: list[tuple[str, bool, str | None]] = []
        for score in sorted(scores, key=lambda score: score["timestamp"]):
            subject = score["subject"]
            trace_id = subject["id"] if subject["kind"] == "trace" else subject.get("traceId")
            value = score["value"]
            passed = _VERDICT_BY_SCORE_VALUE.get(value.lower() if isinstance(value, str) else value)
            if trace_id and passed is not None:
                annotations.append((trace_id, passed, score.get("comment") or None))
        return annotations


def _parse_base_url(url: str) -> SplitResult:
    try:
        parts = urlsplit(url.rstrip("/").removesuffix("/api/public"))
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts
    except ValueError:
        pass
    # The value is not quoted, because it may contain credentials.
    raise UsageError("LANGFUSE_BASE_URL is not a URL; write it as https://host, with the scheme")


def _get_rate_limit_bucket(method: str, path: str) -> str:
    first_segment = path.removeprefix("v2/").partition("/")[0]
    if first_segment == "scores":
        return f"{method} scores"
    return _RATE_LIMIT_BUCKETS.get(first_segment, "general")
