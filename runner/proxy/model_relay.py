"""An HTTP proxy between an agent CLI and its model provider, which keeps the real API key out of the CLI's process."""

import logging
import re
import secrets
import time
from collections.abc import AsyncIterator, Callable, Generator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import anyio
import httpx2
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.types import Message, Receive, Scope, Send

from ...backend.llm.credentials import ProviderCredentials
from ...backend.system.urls import is_loopback_url
from ..trial.context import Trial

logger = logging.getLogger(__name__)

# The model's shell can also reach the relay, so requests are limited. The margin is for subagents and retries.
_REQUESTS_PER_TURN = 10
_EXTRA_REQUESTS = 50
_CONNECT_TIMEOUT_SECONDS = 30
_KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key")
_HOP_BY_HOP_HEADERS = ("host", "connection", "content-length", "transfer-encoding", "keep-alive", "date", "server")
# Gemini CLI uses the non-streaming method only for summaries and classifiers.
_AUXILIARY_PATH_SUFFIXES = (":generateContent", ":countTokens", "/count_tokens")
# These cannot match the model's text, in which quotes are escaped.
_REFUSAL = re.compile(
    rb'"(stop_reason|type|reason|finishReason|blockReason)": ?'
    rb'"(refusal|content_filter|SAFETY|RECITATION|BLOCKLIST|PROHIBITED_CONTENT|SPII)"'
)
_MAX_REFUSAL_BYTES = 64

type RequestCallback = Callable[[Request, bytes], None]


class ProviderIdleTimer:
    """Measures how long the oldest pending request has waited since the provider last sent data."""

    def __init__(self) -> None:
        self._request_start_times: list[float] = []
        self._last_activity_time = 0.0
        self._abandoned_idle_seconds = 0.0

    @contextmanager
    def track_request(self) -> Generator[None]:
        """Count a request as pending for the duration of the block."""
        start_time = time.monotonic()
        self._request_start_times.append(start_time)
        try:
            yield
        finally:
            self._abandoned_idle_seconds = self.idle_seconds
            self._request_start_times.remove(start_time)

    def record_activity(self) -> None:
        """Reset the timer, because the provider sent data."""
        self._last_activity_time = time.monotonic()
        self._abandoned_idle_seconds = 0.0

    @property
    def idle_seconds(self) -> float:
        """The idle time. It is retained when a request ends without data, as it does at the trial's timeout."""
        if not self._request_start_times:
            return self._abandoned_idle_seconds
        idle_since = max(self._request_start_times[0], self._last_activity_time)
        return max(self._abandoned_idle_seconds, time.monotonic() - idle_since)


@dataclass
class ModelRelay:
    """An ASGI app that forwards one trial's model requests, replacing `placeholder_key` with the real key."""

    credentials: ProviderCredentials
    client: httpx2.AsyncClient
    remaining_requests: int
    placeholder_key: str
    url: str = ""
    is_exhausted: bool = False
    """Whether a request was rejected because `remaining_requests` had reached zero."""
    idle_timer: ProviderIdleTimer = field(default_factory=ProviderIdleTimer)
    request_callbacks: list[RequestCallback] = field(default_factory=list[RequestCallback])
    """Called with each forwarded request for a model response, and its body."""
    last_status_code: int | None = None
    """The status of the latest model response."""
    refusal: str | None = None
    """The field that marks the latest model response as a refusal, such as `stop_reason: refusal`."""
    on_response: Callable[[int], None] | None = None
    """Called with the status code of each response."""
    should_defer: Callable[[bytes], bool] | None = None
    """Called with the body of a request. If it returns True, the agent is told to retry, and nothing is forwarded."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        if error_response := self._check_request(request):
            await error_response(scope, receive, send)
            return
        self.remaining_requests -= 1

        async def send_to_agent(message: Message) -> None:
            self.idle_timer.record_activity()
            await send(message)

        with suppress(ClientDisconnect):
            body = await request.body()
            if not _is_auxiliary(request):
                if self.should_defer and self.should_defer(body):
                    await _build_error_response(429, "the agent's tools are not ready")(scope, receive, send)
                    return
                for callback in self.request_callbacks:
                    callback(request, body)
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._forward_request, request, body, send_to_agent)
                with self.idle_timer.track_request():
                    # Returns when the response is complete or the agent disconnects. Cancelling then stops the billing.
                    await receive()
                tasks.cancel_scope.cancel()

    def _check_request(self, request: Request) -> Response | None:
        """Return an error response if `request` must not be forwarded."""
        is_allowed_path = any(
            re.fullmatch(path, request.scope["path"]) for path in self.credentials.provider.relay_paths
        )
        if request.method != "POST" or not is_allowed_path:
            return _build_error_response(404, "the relay forwards only model requests")
        if self.remaining_requests <= 0:
            self.is_exhausted = True
            return _build_error_response(400, "this trial has made too many model requests")
        return None

    async def _forward_request(self, request: Request, body: bytes, send: Send) -> None:
        headers = {
            name: value.replace(self.placeholder_key, self.credentials.key) if name in _KEY_HEADERS else value
            for name, value in request.headers.items()
            if name not in _HOP_BY_HOP_HEADERS
        }
        # The response is searched for a refusal, so it must not be compressed.
        headers["accept-encoding"] = "identity"
        url = self.credentials.base_url + request.scope["path"]
        if query := request.scope["query_string"].decode():
            url += f"?{query}"
        try:
            provider_request = self.client.build_request("POST", url, headers=headers, content=body)
            response = await self.client.send(provider_request, stream=True)
        except httpx2.TransportError as error:
            error_response = _build_error_response(502, f"{self.credentials.base_url} could not be reached: {error!r}")
            self._report_status(request, error_response.status_code)
            await error_response(request.scope, request.receive, send)
            return
        self._report_status(request, response.status_code)
        # If the provider's stream fails, the exception also closes the agent's connection, and the agent retries.
        try:
            headers = {name: value for name, value in response.headers.items() if name not in _HOP_BY_HOP_HEADERS}
            chunks = response.aiter_raw() if _is_auxiliary(request) else self._detect_refusal(response.aiter_raw())
            await StreamingResponse(chunks, response.status_code, headers).stream_response(send)
        finally:
            with anyio.CancelScope(shield=True):
                await response.aclose()

    async def _detect_refusal(self, chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        """Yield `chunks` unchanged, and set `refusal` from their content."""
        self.refusal = None
        tail = b""
        async for chunk in chunks:
            text = tail + chunk
            if match := _REFUSAL.search(text):
                self.refusal = b": ".join(match.groups()).decode()
            tail = text[-_MAX_REFUSAL_BYTES:]
            yield chunk

    def _report_status(self, request: Request, status_code: int) -> None:
        logger.debug("relayed POST %s: HTTP %d", request.scope["path"], status_code)
        if not _is_auxiliary(request):
            self.last_status_code = status_code
        if self.on_response:
            self.on_response(status_code)


def _is_auxiliary(request: Request) -> bool:
    return request.scope["path"].endswith(_AUXILIARY_PATH_SUFFIXES)


def _build_error_response(status_code: int, message: str) -> Response:
    return JSONResponse({"type": "error", "error": {"type": "api_error", "message": message}}, status_code)


@contextmanager
def open_model_relay(trial: Trial, credentials: ProviderCredentials) -> Generator[ModelRelay]:
    """Serve a relay for `trial` on the run's loopback server. It authenticates with `credentials`."""
    loopback_server = trial.run_context.get_loopback_server()
    use_proxy_settings = not is_loopback_url(credentials.base_url)

    def create_client() -> httpx2.AsyncClient:
        return httpx2.AsyncClient(
            timeout=httpx2.Timeout(None, connect=_CONNECT_TIMEOUT_SECONDS),
            limits=httpx2.Limits(max_connections=None),
            trust_env=use_proxy_settings,
        )

    client = trial.run_context.get_resource(
        ("provider client", use_proxy_settings), lambda: loopback_server.wrap_async_context(create_client())
    )
    max_requests = trial.scenario.max_turns * _REQUESTS_PER_TURN + _EXTRA_REQUESTS
    relay = ModelRelay(credentials, client, max_requests, f"relay-{secrets.token_hex(16)}")
    with loopback_server.mount_app(relay) as url:
        relay.url = url
        yield relay
