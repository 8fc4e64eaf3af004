"""One connection to a live server. It pairs responses with requests, and routes the server's own messages."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from itertools import count
from typing import Any

from ..jsonrpc import Message, get_object, is_response, update_params
from ..protocol import CANCELLED, INITIALIZE, LISTEN, SUBSCRIPTION_KEY, VERSION_KEY, is_modern
from ..upstream import Requester, ServerUnavailableError
from .transport import BackgroundTasks, MessageReceiver, TransportFactory

type ServerMessageHandler = Callable[[Message, Requester | None], Message | None]
"""Takes a request or notification from a server, and the client that it concerns, if any. It may return a response."""

_FIRST_REPLACEMENT_ID = 10**9  # An integer, because some servers reject string ids.


@dataclass(slots=True)
class _PendingRequest:
    request: Message
    """The request as its client sent it."""
    requester: Requester
    response: asyncio.Future[Message]
    is_cancelled: bool = False
    """Whether the server has been sent a cancellation."""


class Connection(MessageReceiver):
    """A connection that several clients can share. `handle_server_message` gets the messages that the server starts."""

    def __init__(self, handle_server_message: ServerMessageHandler) -> None:
        self._handle_server_message = handle_server_message
        self._pending_requests: dict[str, _PendingRequest] = {}
        self._used_ids: set[str] = set()
        self._replacement_ids = count(_FIRST_REPLACEMENT_ID)
        self._disconnect_reason: str | None = None
        self._tasks = BackgroundTasks()
        self._exit_stack = AsyncExitStack()

    async def open_transport(self, open_transport: TransportFactory) -> None:
        """Connect with `open_transport`. Raise `ServerUnavailableError` if that fails."""
        self._transport = await self._exit_stack.enter_async_context(open_transport(self))

    async def close_transport(self) -> None:
        """End the connection. Pending requests raise `ServerUnavailableError`."""
        self.handle_disconnect("the connection closed")
        await self._tasks.cancel_tasks()
        await self._exit_stack.aclose()

    async def send_request(self, request: Message, requester: Requester) -> Message:
        """Return the response to `request`, from `requester`. Its id is replaced in transit only if it is not unique.

        Raises:
            ServerUnavailableError: The server cannot respond.
        """
        if self._disconnect_reason:
            raise ServerUnavailableError(self._disconnect_reason)
        outgoing = request
        while str(outgoing["id"]) in self._used_ids:
            outgoing = request | {"id": next(self._replacement_ids)}
        key = str(outgoing["id"])
        self._used_ids.add(key)
        pending = _PendingRequest(request, requester, asyncio.get_running_loop().create_future())
        self._pending_requests[key] = pending
        transfer = self._tasks.start_task(self._transfer_request(outgoing, pending))
        try:
            response = await pending.response
        except asyncio.CancelledError:
            transfer.cancel()
            if not (pending.is_cancelled or self._disconnect_reason or request["method"] == INITIALIZE):
                self._tasks.start_task(self._transport.send_message(_build_cancellation(outgoing)))
            raise
        finally:
            del self._pending_requests[key]
        return response if response["id"] == request["id"] else response | {"id": request["id"]}

    async def _transfer_request(self, request: Message, pending: _PendingRequest) -> None:
        try:
            await self._transport.send_message(request)
        except Exception as error:
            if not pending.response.done():
                pending.response.set_exception(error)

    async def send_message(self, message: Message, session: str = "") -> None:
        """Send `message`, a notification or a response from the client `session`. A failure is ignored."""
        if message.get("method") == CANCELLED:
            request_id = get_object(message, "params").get("requestId")
            for key, pending in self._pending_requests.items():
                if (pending.requester.session, pending.request["id"]) == (session, request_id):
                    pending.is_cancelled = True
                    if key != str(request_id):
                        message = update_params(message, requestId=int(key))
        if not self._disconnect_reason:
            with suppress(ServerUnavailableError):
                await self._transport.send_message(message)

    def receive_message(self, message: Message, request_id: Any = None) -> None:
        if is_response(message):
            pending = self._pending_requests.get(str(message.get("id")))
            if pending and not pending.response.done():
                pending.response.set_result(message)
        # Any other JSON is ignored, because servers also log to stdout.
        elif "jsonrpc" in message and isinstance(message.get("method"), str) and not self._disconnect_reason:
            pending = self._find_related_request(message, request_id)
            if pending and SUBSCRIPTION_KEY in (meta := get_object(message, "params", "_meta")):
                message = update_params(message, _meta=meta | {SUBSCRIPTION_KEY: pending.request["id"]})
            if response := self._handle_server_message(message, pending.requester if pending else None):
                self._tasks.start_task(self.send_message(response))

    def _find_related_request(self, message: Message, request_id: Any) -> _PendingRequest | None:
        """Return the request that `message` concerns. If the transport does not tell, the newest one is assumed."""
        params = get_object(message, "params")
        if request_id is None:
            request_id = get_object(params, "_meta").get(SUBSCRIPTION_KEY)
        if request_id is not None:
            return self._pending_requests.get(str(request_id))
        if self._transport.has_request_streams:
            return None
        candidates = [
            pending
            for pending in self._pending_requests.values()
            if not pending.response.done()
            and pending.request["method"] != LISTEN
            and params.get("progressToken")
            in (None, get_object(pending.request, "params", "_meta").get("progressToken"))
        ]
        return candidates[-1] if candidates else None

    def handle_disconnect(self, reason: str) -> None:
        self._disconnect_reason = self._disconnect_reason or reason
        for pending in self._pending_requests.values():
            if not pending.response.done():
                pending.response.set_exception(ServerUnavailableError(reason))


def _build_cancellation(request: Message) -> Message:
    params: Message = {"requestId": request["id"]}
    if is_modern(request):
        params["_meta"] = {VERSION_KEY: request["params"]["_meta"][VERSION_KEY]}
    return {"jsonrpc": "2.0", "method": CANCELLED, "params": params}
