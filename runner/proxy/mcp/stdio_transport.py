"""The transport to a server that runs as a child process."""

import asyncio
import logging
import os
import re
import signal
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager, suppress
from typing import Any

from ....backend import Launch
from ...transcripts.limits import MAX_STREAM_BYTES
from ..jsonrpc import PARSE_ERROR, Message, build_error, dump_message, parse_messages, to_recordable
from ..upstream import ServerUnavailableError
from .transport import MessageReceiver, Transport

logger = logging.getLogger(__name__)

_GRACE_PERIOD_SECONDS = 2
_MAX_STDERR_BYTES = 2**16
_SUMMARY_LENGTH = 2000
_SUMMARY_LINE_COUNT = 5
_RESPONSE_ID = re.compile(rb'\s*\{\s*(?:"jsonrpc"\s*:\s*"2\.0"\s*,\s*)?"id"\s*:\s*(\d{1,18})\s*,.*?"(?:result|error)"')


class StderrTail:
    """The end of a server's standard error. It has only whole lines, because redaction would miss a partial secret."""

    def __init__(self) -> None:
        self._data = bytearray()

    def append_data(self, data: bytes) -> None:
        """Append `data`, and discard what is no longer needed."""
        self._data += data
        del self._data[: -_MAX_STDERR_BYTES - 1]

    def clear_data(self) -> None:
        """Discard the output so far."""
        self._data.clear()

    def get_text(self, max_bytes: int = _MAX_STDERR_BYTES) -> str:
        """Return the lines that fit in `max_bytes`."""
        data = self._data[-max_bytes:].partition(b"\n")[2] if len(self._data) > max_bytes else self._data
        return to_recordable(data.decode(errors="replace"))

    def format_suffix(self) -> str:
        """Format the last lines as a suffix for an error message. Return "" if there are none."""
        lines = self.get_text(_SUMMARY_LENGTH).strip().splitlines()[-_SUMMARY_LINE_COUNT:]
        return f"; stderr: {' | '.join(lines)}" if lines else ""


class _StdioTransport(asyncio.SubprocessProtocol, Transport):
    def __init__(self, receiver: MessageReceiver, stderr: StderrTail) -> None:
        self._receiver = receiver
        self._stderr = stderr
        self._partial_line = bytearray()
        self._exited = asyncio.Event()

    def connection_made(self, transport: Any) -> None:
        self._process: asyncio.SubprocessTransport = transport
        self._stdin = transport.get_pipe_transport(0)

    async def send_message(self, message: Message) -> None:
        if self._stdin.is_closing():
            raise ServerUnavailableError("the connection closed")
        self._stdin.write(dump_message(message) + b"\n")

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self._stderr.append_data(data)
            return
        *line_ends, remainder = data.split(b"\n")
        for line_end in line_ends:
            line = bytes(self._partial_line + line_end)
            self._partial_line = bytearray()
            self._handle_line(line)
        self._partial_line += remainder
        if len(self._partial_line) > MAX_STREAM_BYTES:
            self._partial_line.clear()
            self._receiver.handle_disconnect(f"it printed a line of over {MAX_STREAM_BYTES >> 20} MB")

    def _handle_line(self, line: bytes) -> None:
        messages = parse_messages(line)
        if not messages and (id_match := _RESPONSE_ID.match(line, 0, 200)):
            messages = [build_error({"id": int(id_match[1])}, PARSE_ERROR, "The server's reply is not valid JSON.")]
        for message in messages:
            self._receiver.receive_message(message)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1 or exc:
            self._receiver.handle_disconnect("the connection closed")

    def process_exited(self) -> None:
        self._exited.set()

    async def stop_process(self) -> None:
        """Close stdin, then send SIGTERM, then SIGKILL, with a grace period after each."""
        process = self._process
        self._stdin.close()
        try:
            for next_signal in (signal.SIGTERM, signal.SIGKILL, None):
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._exited.wait(), _GRACE_PERIOD_SECONDS)
                if next_signal is None or self._exited.is_set():
                    break
                with suppress(OSError):
                    os.killpg(process.get_pid(), next_signal)
            logger.debug("MCP server pid %d exited with code %s", process.get_pid(), process.get_returncode())
        finally:
            process.close()


@asynccontextmanager
async def open_stdio_transport(
    launch: Launch, stderr: StderrTail, receiver: MessageReceiver
) -> AsyncGenerator[Transport]:
    """Start the process `launch`, and pass its messages to `receiver` and its standard error to `stderr`.

    Raises:
        ServerUnavailableError: The process could not be started.
    """
    stderr.clear_data()
    try:
        process, transport = await asyncio.get_running_loop().subprocess_exec(
            lambda: _StdioTransport(receiver, stderr),
            *launch.argv,
            env=launch.env,
            cwd=launch.cwd,
            start_new_session=True,
        )
    except OSError as error:
        raise ServerUnavailableError(str(error)) from None
    logger.debug("started MCP server %s (pid %d)", launch.argv[0], process.get_pid())
    try:
        yield transport
    finally:
        await transport.stop_process()
