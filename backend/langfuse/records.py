"""Records: stored bytes that are carried in spans, so that another machine can rebuild a run exactly.

Langfuse alters metadata and parses JSON, so a record is compressed, base64-encoded and split into parts. Each part is
the output of one span.
"""

import base64
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import batched
from typing import Any

from ...contract import Run, UsageError, dump_canonical_json
from ...contract.base import Record
from ..storage.results import Grading
from .client import LangfuseClient
from .names import compute_span_id

# Langfuse truncates fields over 1 MB in an oversized row, and proxies often reject bodies of that size.
MAX_PART_LENGTH = 400_000
MAX_RECORD_BYTES = 2**30
_PART_PATTERN = re.compile(r"evals1:(?P<key>\w+):(?P<index>\d+)/(?P<count>\d+):(?P<text>[A-Za-z0-9+/=]*)")
_TRACE_IDS_PER_QUERY = 150


class RunRecord(Record):
    """The record of a run."""

    run: Run
    updated_at: int
    gradings: int
    """The run's number of gradings, by which a reader detects that the server is lagging."""
    closed: bool
    """False if more gradings will follow."""

    @property
    def key(self) -> str:
        """The record's unique key, which is also the id of its first span."""
        return compute_span_id(self.run.id, self.updated_at, self.gradings, self.closed)


def compute_grading_key(grading: Grading) -> str:
    """Return the unique key of the record of `grading`, which is also the id of its first span."""
    return compute_span_id(grading.trace, grading.graded_at)


def encode_record(key: str, data: bytes) -> Iterator[tuple[str, str]]:
    """Yield the span id and the span output of each part of the record with `key` and the content `data`."""
    text = base64.b64encode(zlib.compress(data, 1)).decode()
    parts = [text[start : start + MAX_PART_LENGTH] for start in range(0, len(text), MAX_PART_LENGTH)]
    for index, part in enumerate(parts):
        span_id = compute_span_id(key, index) if index else key
        yield span_id, f"evals1:{key}:{index}/{len(parts)}:{part}"


def decode_records(spans: Iterable[dict[str, Any]]) -> Iterator[tuple[str, bytes]]:
    """Yield the key and content of each record whose parts are all in `spans`. Duplicate spans are ignored.

    Raises:
        UsageError: A span or a record is corrupt.
    """
    parts_by_key: dict[str, dict[int, str]] = {}
    decoded_keys: set[str] = set()
    for span in spans:
        match = _PART_PATTERN.fullmatch(str(span.get("output")).strip('"'))
        if match is None:
            raise UsageError(
                f"span {span['id']} of trace {span['traceId']} in Langfuse was edited or truncated, "
                "or is from a newer trace-evals"
            )
        key = match["key"]
        if key in decoded_keys:
            continue
        parts = parts_by_key.setdefault(key, {})
        parts[int(match["index"])] = match["text"]
        if len(parts) == int(match["count"]):
            decoded_keys.add(key)
            del parts_by_key[key]
            yield key, _decompress_record("".join(parts[index] for index in sorted(parts)), span["traceId"])


def _decompress_record(text: str, trace_id: str) -> bytes:
    decompressor = zlib.decompressobj()
    with suppress(ValueError, zlib.error):
        data = decompressor.decompress(base64.b64decode(text), MAX_RECORD_BYTES)
        if decompressor.eof:
            return data
    raise UsageError(f"the record of trace {trace_id} in Langfuse is corrupt, so it no longer matches its seal")


def fetch_trace_spans(client: LangfuseClient, trace_ids: Iterable[str], **query: Any) -> Iterator[dict[str, Any]]:
    """Yield the spans of the traces `trace_ids` that match `query`, which is passed to `client.iter_rows`."""
    for batch in batched(sorted(set(trace_ids)), _TRACE_IDS_PER_QUERY, strict=False):
        condition = {"type": "stringOptions", "column": "traceId", "operator": "any of", "value": list(batch)}
        yield from client.iter_rows("v2/observations", 1000, filter=dump_canonical_json([condition]).decode(), **query)
