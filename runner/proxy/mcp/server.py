"""The agent-facing side of the MCP proxy: a Streamable HTTP endpoint."""

import asyncio
import secrets
from collections import deque
from collections.abc import Awaitable, Callable

from starlette.types import Receive, Scope, Send

from ...transcripts.limits import MAX_LINE_BYTES
from ..jsonrpc import (
    INVALID_REQUEST,
    METHOD_NOT_FOUND,
    PARSE_ERROR,
    Message,
    build_error,
    dump_message,
    get_object,
    is_request,
    parse_messages,
)
from ..protocol import CANCELLED, INITIALIZE, is_modern
from ..upstream import Requester
from .transport import BackgroundTasks

type RequestHandler = Callable[[Message, Requester], Awaitable[Message]]
type MessageHandler = Callable[[Message, str], Awaitable[None]]

# Clients time out on a response that has no headers or data for a minute.
_KEEPALIVE_INTERVAL_SECONDS = 15
_MAX_BACKLOG_LENGTH = 1000
_MODERN_ERROR_STATUSES = {-32020: 400, -32021: 400, -32022: 400, METHOD_NOT_FOUND: 404}
_EVENT_STREAM_HEADERS = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-cache")]

type _Headers = list[tuple[bytes, bytes]]
type _Stream = asyncio.Queue[Message | None]
"""The messages of one HTTP response. None ends it."""


class McpEndpoint:
    """An ASGI app that passes an agent's messages on unchanged.

    Args:
        handle_request: Returns the response to a request.
        handle_message: Takes a notification or a response, and the id of the sender's session.
    """

    def __init__(self, handle_request: RequestHandler, handle_message: MessageHandler) -> None:
        self._handle_request = handle_request
        self._handle_message = handle_message
        self._tasks = BackgroundTasks()
        self._request_tasks: dict[tuple[str, str], asyncio.Task[Message]] = {}
        self._listeners: list[_Stream] = []
        self._backlog: deque[Message] = deque(maxlen=_MAX_BACKLOG_LENGTH)
        self.has_session = False
        """Whether an agent has sent `initialize`, and so can receive messages that belong to no request."""

    def broadcast_message(self, message: Message) -> None:
        """Send `message` on the agent's newest GET stream, or else on the next stream that it opens."""
        if self._listeners:
            self._listeners[-1].put_nowait(message)
        else:
            self._backlog.append(message)

    async def close_streams(self) -> None:
        """Cancel the pending requests, and end the GET streams."""
        for stream in self._listeners:
            stream.put_nowait(None)
        await self._tasks.cancel_tasks()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers: dict[bytes, bytes] = dict(scope["headers"])
        session = headers.get(b"mcp-session-id", b"").decode("latin-1")
        body = await _read_body(receive)
        if scope["method"] == "POST":
            await self._handle_post(body, session, b"text/event-stream" in headers.get(b"accept", b""), receive, send)
        elif scope["method"] == "GET" and session:
            await self._handle_get(receive, send)
        else:
            await _send_body(send, 200 if scope["method"] == "DELETE" else 405)

    async def _handle_get(self, receive: Receive, send: Send) -> None:
        stream: _Stream = asyncio.Queue()
        self._flush_backlog(stream)
        self._listeners.append(stream)
        try:
            await self._write_events(stream, receive, send, [])
        finally:
            self._listeners.remove(stream)

    def _flush_backlog(self, stream: _Stream) -> None:
        while self._backlog:
            stream.put_nowait(self._backlog.popleft())

    async def _handle_post(self, body: bytes, session: str, accepts_events: bool, receive: Receive, send: Send) -> None:
        if len(body) > MAX_LINE_BYTES:
            await _send_body(send, 413, dump_message(build_error({}, INVALID_REQUEST, "Request too large")))
            return
        messages = parse_messages(body)
        if not messages or not all(isinstance(message.get("method", ""), str) for message in messages):
            await _send_body(send, 400, dump_message(build_error({}, PARSE_ERROR, "Not a JSON-RPC message")))
            return
        for message in messages:
            if not is_request(message):
                await self._pass_message(message, session)
        requests = [message for message in messages if is_request(message)]
        if not requests:
            await _send_body(send, 202)
        elif body.lstrip().startswith(b"["):
            responses = await asyncio.gather(*(self._start_request(item, Requester(session)) for item in requests))
            await _send_body(send, 200, b"[%s]" % b",".join(map(dump_message, responses)))
        else:
            await self._answer_request(requests[0], session, accepts_events, receive, send)

    async def _pass_message(self, message: Message, session: str) -> None:
        await self._handle_message(message, session)
        key = session, str(get_object(message, "params").get("requestId"))
        if message.get("method") == CANCELLED and key in self._request_tasks:
            self._request_tasks[key].cancel()

    def _start_request(self, request: Message, requester: Requester) -> asyncio.Task[Message]:
        async def run_handler() -> Message:
            return await self._handle_request(request, requester)

        key = requester.session, str(request["id"])
        task = self._request_tasks[key] = self._tasks.start_task(run_handler())
        task.add_done_callback(lambda _: self._request_tasks.pop(key, None))
        return task

    async def _answer_request(
        self, request: Message, session: str, accepts_events: bool, receive: Receive, send: Send
    ) -> None:
        """Respond with JSON if the response is the first message and arrives soon, and otherwise with events."""
        # A script that sends bare requests, with no session, expects JSON whatever its Accept header says.
        has_progress_token = "progressToken" in get_object(request, "params", "_meta")
        can_stream = accepts_events and (bool(session) or is_modern(request) or has_progress_token)
        headers: _Headers = []
        if request["method"] == INITIALIZE:
            self.has_session = True
            self._backlog.clear()
            session = secrets.token_hex(16)
            headers.append((b"mcp-session-id", session.encode()))
        stream: _Stream = asyncio.Queue()
        if can_stream and session:
            self._flush_backlog(stream)

        def end_stream(task: asyncio.Task[Message]) -> None:
            if not (task.cancelled() or task.exception()):
                stream.put_nowait(task.result())
            stream.put_nowait(None)

        task = self._start_request(request, Requester(session, stream.put_nowait if can_stream else None))
        task.add_done_callback(end_stream)
        # Only in a modern version does closing the connection cancel the request.
        watcher = self._tasks.start_task(_cancel_on_disconnect(receive, task)) if is_modern(request) else None
        try:
            first_messages = await _read_stream(stream, _KEEPALIVE_INTERVAL_SECONDS if can_stream else None)
            if first_messages and (response := first_messages[0]) and "method" not in response:
                code = get_object(response, "error").get("code")
                status = _MODERN_ERROR_STATUSES.get(code, 200) if is_modern(request) and isinstance(code, int) else 200
                await _send_body(send, status, dump_message(response), headers)
            else:
                await self._write_events(stream, None if watcher else receive, send, first_messages)
        finally:
            if watcher:
                watcher.cancel()

    async def _write_events(
        self, stream: _Stream, receive: Receive | None, send: Send, messages: list[Message | None]
    ) -> None:
        """Send `messages` and then those of `stream`, until it ends or `receive` reports a disconnect."""

        async def end_on_disconnect(receive: Receive) -> None:
            await receive()
            stream.put_nowait(None)

        watcher = self._tasks.start_task(end_on_disconnect(receive)) if receive else None
        await send({"type": "http.response.start", "status": 200, "headers": _EVENT_STREAM_HEADERS})
        try:
            while True:
                events = [b"event: message\ndata: %s\n\n" % dump_message(message) for message in messages if message]
                has_more = None not in messages
                await send({"type": "http.response.body", "body": b"".join(events) or b":\n\n", "more_body": has_more})
                if not has_more:
                    return
                messages = await _read_stream(stream, _KEEPALIVE_INTERVAL_SECONDS)
        finally:
            if watcher:
                watcher.cancel()


async def _read_stream(stream: _Stream, timeout_seconds: float | None) -> list[Message | None]:
    """Return a list of the next item of `stream`, or an empty list after `timeout_seconds`."""
    try:
        async with asyncio.timeout(timeout_seconds):
            return [await stream.get()]
    except TimeoutError:
        return []


async def _cancel_on_disconnect(receive: Receive, task: asyncio.Task[Message]) -> None:
    await receive()
    task.cancel()


async def _read_body(receive: Receive) -> bytes:
    """Read the request body, stopping as soon as it exceeds `MAX_LINE_BYTES`."""
    body = bytearray()
    while True:
        event = await receive()
        body += event.get("body", b"")
        if not event.get("more_body") or len(body) > MAX_LINE_BYTES:
            return bytes(body)


async def _send_body(send: Send, status: int, body: bytes = b"", extra_headers: _Headers | None = None) -> None:
    headers = [(b"content-length", b"%d" % len(body)), *(extra_headers or ())]
    if body:
        headers.append((b"content-type", b"application/json"))
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
