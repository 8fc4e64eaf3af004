"""The Streamable HTTP transport.

The SDK's transport is not used, because it validates and re-serializes messages, and hides HTTP statuses.
"""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

import httpx2
lazy from mcp.shared.inbound import NAME_BEARING_METHODS, encode_header_value, mcp_param_headers, x_mcp_header_map

from ....contract import is_list, is_object
from ..jsonrpc import (
    INTERNAL_ERROR,
    METHOD_NOT_FOUND,
    Message,
    build_error,
    dump_message,
    get_object,
    is_request,
    is_response,
    parse_messages,
)
from ..protocol import CALL_TOOL, CANCELLED, DISCOVER, INITIALIZE, INITIALIZED, VERSION_KEY, is_modern
from ..upstream import ServerUnavailableError
from .http_client import create_http_client, describe_status, is_event_stream, is_outage, iter_events, open_response
from .transport import BackgroundTasks, MessageReceiver, Transport

_CLOSE_TIMEOUT_SECONDS = 2
_LISTEN_TIMEOUT_SECONDS = 1
_STREAM_END_TIMEOUT_SECONDS = 1
_DEFAULT_RETRY_SECONDS = 1


@dataclass(slots=True)
class _StreamState:
    """The position in an event stream, from which it can be resumed."""

    request_id: Any = None
    has_response: bool = False
    last_event_id: str = ""
    retry_seconds: float = _DEFAULT_RETRY_SECONDS


class _HttpTransport(Transport):
    has_request_streams = True

    def __init__(self, client: httpx2.AsyncClient, url: str, receiver: MessageReceiver) -> None:
        self._client = client
        self._url = httpx2.URL(url)
        self._receiver = receiver
        self._session_headers: dict[str, str] = {}
        self._input_schemas: dict[str, Any] = {}
        self._tasks = BackgroundTasks()

    async def send_message(self, message: Message) -> None:
        method = message.get("method")
        if method == CANCELLED and is_modern(message):
            return  # Closing the request's stream is the cancellation.
        headers = {"accept": "application/json, text/event-stream", "content-type": "application/json"}
        headers |= self._build_routing_headers(message) if is_modern(message) else self._session_headers
        request = self._client.build_request("POST", self._url, headers=headers, content=dump_message(message))
        if is_request(message):
            await self._exchange_request(message, request)
            return
        async with open_response(self._client, request) as response:
            await response.aread()
        if method == INITIALIZED:
            # A server drops the messages that it sends before this stream is open.
            is_listening = asyncio.Event()
            self._tasks.start_task(self._listen_for_messages(is_listening))
            with suppress(TimeoutError):
                await asyncio.wait_for(is_listening.wait(), _LISTEN_TIMEOUT_SECONDS)

    def _build_routing_headers(self, message: Message) -> dict[str, str]:
        """Return the headers in which a modern request repeats parts of its body."""
        method = message["method"]
        params = message["params"]
        headers = {"mcp-protocol-version": str(params["_meta"][VERSION_KEY]), "mcp-method": method}
        name = params.get("taskId" if method.startswith("tasks/") else NAME_BEARING_METHODS.get(method))
        if isinstance(name, str):
            headers["mcp-name"] = encode_header_value(name)
            if method == CALL_TOOL:
                header_names = x_mcp_header_map(self._input_schemas.get(name))
                headers |= mcp_param_headers(header_names, get_object(params, "arguments"))
        return headers

    async def _exchange_request(self, message: Message, request: httpx2.Request) -> None:
        state = _StreamState(message["id"])
        try:
            async with open_response(self._client, request) as response:
                if message["method"] == INITIALIZE and "mcp-session-id" in response.headers:
                    self._session_headers["mcp-session-id"] = response.headers["mcp-session-id"]
                if not is_event_stream(response):
                    self._handle_body(message, response, await response.aread(), state)
                    return
                await self._read_events(response, state)
        except ServerUnavailableError:
            if not (state.has_response or state.last_event_id):
                raise
        while not state.has_response:
            if not state.last_event_id:
                raise ServerUnavailableError("the connection closed before the response")
            await asyncio.sleep(state.retry_seconds)
            async with self._open_stream(state) as response:
                if not is_event_stream(response):
                    raise ServerUnavailableError(f"its response could not be resumed: {describe_status(response)}")
                await self._read_events(response, state)

    def _handle_body(self, request: Message, response: httpx2.Response, body: bytes, state: _StreamState) -> None:
        messages = [message for message in parse_messages(body) if response.is_success or "jsonrpc" in message]
        # Servers also use 404 for an unknown method, and an HTTP+SSE server uses it for any POST to its URL.
        is_unknown_method = response.status_code == 404 and (
            request["method"] in (INITIALIZE, DISCOVER)
            or any(get_object(message, "error").get("code") == METHOD_NOT_FOUND for message in messages)
        )
        if is_outage(response) and not is_unknown_method:
            raise ServerUnavailableError(describe_status(response))
        for message in messages:
            # An error from the server's HTTP layer has a null or arbitrary id.
            is_misaddressed = is_response(message) and message.get("id") != request["id"]
            self._deliver_message(message | {"id": request["id"]} if is_misaddressed else message, state)
        if not state.has_response:
            reason = describe_status(response) + (", without a JSON-RPC response" if response.is_success else "")
            self._deliver_message(build_error(request, INTERNAL_ERROR, reason), state)

    def _deliver_message(self, message: Message, state: _StreamState) -> None:
        if is_response(message):
            state.has_response = True
            result = get_object(message, "result")
            if "protocolVersion" in result and "capabilities" in result:
                self._session_headers["mcp-protocol-version"] = str(result["protocolVersion"])
            if is_list(tools := result.get("tools")):
                schemas = {str(tool.get("name")): tool.get("inputSchema") for tool in tools if is_object(tool)}
                self._input_schemas |= schemas
        self._receiver.receive_message(message, state.request_id)

    async def _read_events(self, response: httpx2.Response, state: _StreamState) -> None:
        """Deliver the events of `response`. The stream is read to its end, so that the connection can be reused."""
        with suppress(TimeoutError):
            async with asyncio.timeout(None) as timeout:
                async for event in iter_events(response):
                    if event.event == "endpoint" and state.request_id is not None:
                        reason = f"{describe_status(response)}, with the event stream of an HTTP+SSE server"
                        self._deliver_message(build_error({"id": state.request_id}, INTERNAL_ERROR, reason), state)
                        return
                    state.last_event_id = event.id or state.last_event_id
                    if event.retry is not None:
                        state.retry_seconds = event.retry / 1000
                    for message in parse_messages(event.data.encode()):
                        self._deliver_message(message, state)
                    if state.has_response and state.request_id is not None:
                        timeout.reschedule(asyncio.get_running_loop().time() + _STREAM_END_TIMEOUT_SECONDS)

    @asynccontextmanager
    async def _open_stream(self, state: _StreamState) -> AsyncGenerator[httpx2.Response]:
        headers = {"accept": "text/event-stream"} | self._session_headers
        if state.last_event_id:
            headers["last-event-id"] = state.last_event_id
        request = self._client.build_request("GET", self._url, headers=headers)
        async with open_response(self._client, request) as response:
            yield response

    async def _listen_for_messages(self, is_listening: asyncio.Event) -> None:
        """Deliver the messages that belong to no request. A server need not offer this stream."""
        state = _StreamState()
        while True:
            with suppress(ServerUnavailableError):
                async with self._open_stream(state) as response:
                    is_listening.set()
                    if not is_event_stream(response):
                        return
                    await self._read_events(response, state)
            is_listening.set()
            await asyncio.sleep(state.retry_seconds)

    async def close_session(self) -> None:
        await self._tasks.cancel_tasks()
        if "mcp-session-id" in self._session_headers:
            with suppress(httpx2.RequestError):
                await self._client.delete(self._url, headers=self._session_headers, timeout=_CLOSE_TIMEOUT_SECONDS)


@asynccontextmanager
async def open_http_transport(
    url: str, headers: dict[str, str], receiver: MessageReceiver
) -> AsyncGenerator[Transport]:
    """Yield a transport to the endpoint `url`, which sends `headers` and passes incoming messages to `receiver`."""
    async with create_http_client(url, headers) as client:
        transport = _HttpTransport(client, url, receiver)
        try:
            yield transport
        finally:
            await transport.close_session()
