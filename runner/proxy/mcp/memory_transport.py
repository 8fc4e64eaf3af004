"""The transport to an SDK server in this process, such as the fake of a service."""

from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from typing import Any

from mcp.server import Server
from mcp.shared.memory import create_client_server_memory_streams
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from ..jsonrpc import Message, parse_messages, to_recordable
from .transport import BackgroundTasks, MessageReceiver, Transport


class _MemoryTransport(Transport):
    def __init__(self, write_stream: Any) -> None:
        self._write_stream = write_stream

    async def send_message(self, message: Message) -> None:
        sdk_message = jsonrpc_message_adapter.validate_python(to_recordable(message), by_name=False)
        await self._write_stream.send(SessionMessage(sdk_message))


async def _read_messages(read_stream: Any, receiver: MessageReceiver) -> None:
    async for item in read_stream:
        for message in parse_messages(item.message.model_dump_json(by_alias=True, exclude_unset=True).encode()):
            receiver.receive_message(message)


@asynccontextmanager
async def open_memory_transport(server: Server[Any], receiver: MessageReceiver) -> AsyncGenerator[Transport]:
    """Run a session of `server`, and yield a transport to it that passes incoming messages to `receiver`."""
    tasks = BackgroundTasks()
    async with create_client_server_memory_streams() as ((read_stream, write_stream), server_streams):
        tasks.start_task(server.run(*server_streams, server.create_initialization_options()))
        tasks.start_task(_read_messages(read_stream, receiver))
        try:
            yield _MemoryTransport(write_stream)
        finally:
            await tasks.cancel_tasks()
