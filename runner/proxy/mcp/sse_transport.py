"""The HTTP+SSE transport of protocol version 2024-11-05: one event stream, and a second URL for the client's POSTs."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager

import httpx2

from ..jsonrpc import INTERNAL_ERROR, Message, build_error, dump_message, is_request, parse_messages
from ..upstream import ServerUnavailableError
from .http_client import (
    create_http_client,
    describe_status,
    is_event_stream,
    is_outage,
    is_same_origin,
    iter_events,
    open_response,
)
from .transport import BackgroundTasks, MessageReceiver, Transport


class _SseTransport(Transport):
    def __init__(self, client: httpx2.AsyncClient, receiver: MessageReceiver) -> None:
        self._client = client
        self._receiver = receiver
        self.endpoint: asyncio.Future[httpx2.URL] = asyncio.get_running_loop().create_future()

    async def send_message(self, message: Message) -> None:
        headers = {"content-type": "application/json"}
        request = self._client.build_request(
            "POST", await self.endpoint, headers=headers, content=dump_message(message)
        )
        async with open_response(self._client, request) as response:
            await response.aread()
        if is_outage(response):
            raise ServerUnavailableError(describe_status(response))
        if not response.is_success and is_request(message):
            self._receiver.receive_message(build_error(message, INTERNAL_ERROR, describe_status(response)))

    async def read_stream(self, url: str) -> None:
        reason = "the connection closed"
        request = self._client.build_request("GET", url, headers={"accept": "text/event-stream"})
        try:
            async with open_response(self._client, request) as response:
                if not is_event_stream(response):
                    raise ServerUnavailableError(f"{describe_status(response)}, without an event stream")
                await self._read_events(response.url, iter_events(response))
        except ServerUnavailableError as error:
            reason = str(error)
        if not self.endpoint.done():
            self.endpoint.set_exception(ServerUnavailableError(reason))
        self._receiver.handle_disconnect(reason)

    async def _read_events(self, url: httpx2.URL, events: AsyncIterator[httpx2.ServerSentEvent]) -> None:
        async for event in events:
            if event.event != "endpoint":
                for message in parse_messages(event.data.encode()):
                    self._receiver.receive_message(message)
            elif not is_same_origin(url, endpoint := url.join(event.data)):
                raise ServerUnavailableError("its message endpoint is on another origin, which would get the 'headers'")
            elif not self.endpoint.done():
                self.endpoint.set_result(endpoint)


@asynccontextmanager
async def open_sse_transport(url: str, headers: dict[str, str], receiver: MessageReceiver) -> AsyncGenerator[Transport]:
    """Yield a transport to the event stream at `url`, which sends `headers` and passes messages to `receiver`.

    Raises:
        ServerUnavailableError: `url` is not the event stream of an MCP server.
    """
    tasks = BackgroundTasks()
    async with create_http_client(url, headers) as client:
        transport = _SseTransport(client, receiver)
        tasks.start_task(transport.read_stream(url))
        try:
            await transport.endpoint
            yield transport
        finally:
            await tasks.cancel_tasks()
