"""Bounded capture of a process's output."""

_TAIL_BYTES = 4096
_MAX_PARTIAL_WORD_BYTES = 256
_TRUNCATION_MARKER = b"\n[cut]\n"


class BoundedBuffer:
    """An output sink that keeps the first `limit` bytes of a stream and its last lines."""

    __slots__ = ("_chunks", "_remaining_bytes", "_tail", "is_truncated")

    def __init__(self, limit: int) -> None:
        self._chunks: list[bytes] = []
        self._remaining_bytes = limit
        self._tail = b""
        self.is_truncated = False

    def __call__(self, chunk: bytes) -> None:
        if self._remaining_bytes:
            head = chunk[: self._remaining_bytes]
            self._chunks.append(head)
            self._remaining_bytes -= len(head)
            chunk = chunk[len(head) :]
        if chunk:
            self._tail = (self._tail + chunk)[-_TAIL_BYTES:]
            self.is_truncated = True

    def get_text(self) -> str:
        """Return the decoded output, with a marker where it was truncated."""
        content = b"".join(self._chunks)
        if self.is_truncated:
            # Redaction would miss a partial secret, so the partial word and line next to the marker are dropped.
            head_end = content[-_MAX_PARTIAL_WORD_BYTES:].rpartition(b" ")[0]
            tail = self._tail.partition(b"\n")[2]
            content = content[:-_MAX_PARTIAL_WORD_BYTES] + head_end + _TRUNCATION_MARKER + tail
        return content.decode("utf-8-sig", "replace")
