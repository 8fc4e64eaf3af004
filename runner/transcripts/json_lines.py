"""The base class of parsers for formats that have one JSON event on each line."""

import os
import re
from pathlib import Path
from typing import Any

from ...contract import MISSING, as_text, is_object, parse_json
from .limits import MAX_LINE_BYTES, MAX_STEPS, MAX_STREAM_BYTES
from .parser import TranscriptParser
from .values import parse_agent_json

_READ_SIZE_BYTES = 2**20
_BINARY_BYTE = re.compile(rb"[\0-\6]")


class JsonLinesParser(TranscriptParser):
    """Splits output into lines, enforces the size limits, and passes each event to `handle_event`."""

    def __init__(self, agent_home: str | None = None) -> None:
        super().__init__(agent_home)
        self._partial_chunks: list[bytes] = []
        self._partial_bytes = 0
        self._event_bytes = 0
        self._file_offset = 0

    def handle_event(self, event: dict[str, Any]) -> None:
        """Apply `event` to the transcript. A lookup, type or value error marks the output as malformed."""
        raise NotImplementedError

    def handle_exit(self, *, killed: bool) -> None:
        """Update the transcript after the last event of a process. `killed` is as in `end_process`."""
        raise NotImplementedError

    @property
    def has_partial_line(self) -> bool:
        """Whether the data so far ends without a newline."""
        return self._partial_bytes > 0

    def feed(self, chunk: bytes) -> None:
        *lines, remainder = chunk.split(b"\n")
        if lines and self._partial_bytes:
            lines[0] = self._complete_partial_line(lines[0])
        for line in lines:
            if len(line) > 1:
                self._parse_line(line)
        if remainder:
            self._partial_bytes += len(remainder)
            if self._partial_bytes <= MAX_LINE_BYTES:
                self._partial_chunks.append(remainder)

    def read_appended_data(self, path: Path) -> None:
        """Parse the data that was appended to the file `path` since the previous call.

        Earlier data is never read again, so the model cannot remove recorded events by editing the file.
        """
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            file.seek(self._file_offset)
            while self.transcript.calls_recorded == "all" and (chunk := file.read(_READ_SIZE_BYTES)):
                self.feed(chunk)
            self._file_offset = file.tell()

    def end_process(self, *, killed: bool) -> None:
        if self._partial_bytes and (line := self._complete_partial_line(b"")):
            self._parse_line(line, allow_truncated=killed)
        self.handle_exit(killed=killed)

    def _complete_partial_line(self, last_chunk: bytes) -> bytes:
        """Clear the buffer and return its contents followed by `last_chunk`, or `b""` if that is over the limit."""
        chunks = [*self._partial_chunks, last_chunk]
        line_bytes = self._partial_bytes + len(last_chunk)
        self._partial_chunks = []
        self._partial_bytes = 0
        if line_bytes > MAX_LINE_BYTES:
            self.mark_calls_incomplete(f"an output line over the limit of {MAX_LINE_BYTES >> 20} MB was dropped")
            return b""
        return b"".join(chunks)

    def _parse_line(self, line: bytes, *, allow_truncated: bool = False) -> None:
        if not line.startswith(b"{") and b'"type"' not in line and not _is_event_fragment(line):
            if line.strip():
                self.transcript.add_note("stdout contained lines that are not events; they were skipped")
            return
        self._event_bytes += len(line)
        if self._event_bytes > MAX_STREAM_BYTES or len(self.transcript.steps) > MAX_STEPS:
            limits = f"{MAX_STREAM_BYTES >> 20} MB or {MAX_STEPS:,} steps"
            self.mark_calls_incomplete(f"events over the limit of {limits} were dropped")
            return
        event = parse_agent_json(line)
        if not is_object(event):
            if not allow_truncated:
                self.record_malformed_output("a line is not valid JSON")
            return
        try:
            self.handle_event(event)
        except (AttributeError, LookupError, TypeError, ValueError, OverflowError) as error:
            event_type = as_text(event.get("type"))[:40]
            self.record_malformed_output(f"invalid {event_type} event ({type(error).__name__})")


def _is_event_fragment(line: bytes) -> bool:
    """Return whether `line` is the end of a corrupted event, not a log line, which may contain a complete object."""
    line = line.strip()
    if _BINARY_BYTE.search(line):
        return True
    if len(line) < 2 or not line.endswith(b"}"):
        return False
    if line.count(b"}") > line.count(b"{"):
        return True
    return b'":' in line and parse_json(line[line.find(b"{") :]) is MISSING
