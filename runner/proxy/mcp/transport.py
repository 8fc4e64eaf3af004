"""The interface of a transport, which moves JSON-RPC messages to and from one server."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import AbstractAsyncContextManager
from typing import Any

from ..jsonrpc import Message


class MessageReceiver:
    """The consumer of a transport's incoming messages."""

    def receive_message(self, message: Message, request_id: Any = None) -> None:
        """Handle `message`. `request_id` identifies the request on whose stream it arrived, if there is one."""
        raise NotImplementedError

    def handle_disconnect(self, reason: str) -> None:
        """Handle the end of the connection, which `reason` describes."""
        raise NotImplementedError


class Transport:
    """An open connection to a server."""

    has_request_streams = False
    """Whether the transport reports the request to which each incoming message belongs."""

    async def send_message(self, message: Message) -> None:
        """Send `message`. It may return only after the response has been passed to the receiver.

        Raises:
            ServerUnavailableError: The server could not be reached, or refused access.
        """
        raise NotImplementedError


type TransportFactory = Callable[[MessageReceiver], AbstractAsyncContextManager[Transport]]
"""Opens a transport. The context is not bound to a task, so another task may exit it."""


class BackgroundTasks:
    """Tasks whose failures do not cancel each other, and that any task can cancel."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()

    def start_task[T](self, coroutine: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Run `coroutine` in a new task."""
        task = asyncio.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._remove_task)
        return task

    def _remove_task(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled():
            task.exception()  # Otherwise asyncio prints it, unredacted.

    async def cancel_tasks(self) -> None:
        """Cancel the running tasks, and wait until they have ended."""
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
