"""Embed scopes, gradings and traces in the page, up to a size limit, as chunks that are decoded on demand."""

import zlib
from base64 import b64encode
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

import orjson

from ...backend import Store
from ...contract import TrialResult, UsageError
from .models import GradingView, ScopeView, TraceErrorView, TraceView
from .trial import build_trace_view

type IndexedViews = Iterable[tuple[int, ScopeView | GradingView | TraceView | TraceErrorView]]
"""Pairs of the index of a trial or scope, and its view."""

MAX_TRACES = 2000
MAX_TRACE_BYTES_READ = 256 * 2**20
_UNCOMPRESSED_CHUNK_BYTES = 200_000
_COMPRESSION_LEVEL = 3


def encode_payload(data: bytes) -> str:
    """Compress `data` and encode it as base64, which cannot close the script element that contains it."""
    return b64encode(zlib.compress(data, _COMPRESSION_LEVEL)).decode()


def prioritize_trials(trials: Sequence[TrialResult], linked_indexes: Iterable[int]) -> list[int]:
    """Return the indexes of `trials` in the order in which to embed them.

    The `linked_indexes` come first, then one trial per agent and verdict of each scenario that did not always pass,
    then the remaining trials, with passes last.
    """
    failing_scenarios = {trial.scenario for trial in trials if trial.verdict != "pass"}
    occurrences: Counter[tuple[str, str, str]] = Counter()
    sort_keys: list[tuple[bool, bool, int]] = []
    for trial in trials:
        group = (trial.scenario, trial.agent, trial.verdict)
        is_representative = not occurrences[group] and trial.scenario in failing_scenarios
        sort_keys.append((not is_representative, trial.verdict == "pass", occurrences[group]))
        occurrences[group] += 1
    return list(dict.fromkeys([*linked_indexes, *sorted(range(len(trials)), key=sort_keys.__getitem__)]))


def iter_trace_views(store: Store, trials: Sequence[TrialResult], indexes: Sequence[int]) -> IndexedViews:
    """Lazily load from `store` the traces of the `trials` at `indexes`, up to the count and size limits."""
    bytes_read = 0
    for index in indexes[:MAX_TRACES]:
        try:
            sealed = store.load_trace(trials[index])
        except UsageError as error:
            yield index, TraceErrorView(error=str(error))
            continue
        yield index, build_trace_view(sealed.trace, trials[index])
        bytes_read += len(sealed.body)
        if bytes_read > MAX_TRACE_BYTES_READ:
            return


def render_chunks(
    kind: Literal["scope", "grading", "trace"], views: IndexedViews, max_bytes: int, *, min_chunk_count: int = 0
) -> str:
    """Render `views` as script elements of this `kind`: `min_chunk_count` of them, and more up to `max_bytes`."""
    elements: list[str] = []
    total_bytes = 0
    for batch in _serialize_batches(views):
        indexes = " ".join(map(str, batch))
        payload = encode_payload(b"[" + b",".join(batch.values()) + b"]")
        element = f'<script type="text/plain" data-chunk="{kind}" data-indexes="{indexes}">{payload}</script>\n'
        total_bytes += len(element)
        if total_bytes > max_bytes and len(elements) >= min_chunk_count:
            break
        elements.append(element)
    return "".join(elements)


def _serialize_batches(views: IndexedViews) -> Iterator[dict[int, bytes]]:
    batch: dict[int, bytes] = {}
    batch_bytes = 0
    for index, view in views:
        batch[index] = orjson.dumps(view, default=tuple)
        batch_bytes += len(batch[index])
        if batch_bytes > _UNCOMPRESSED_CHUNK_BYTES:
            yield batch
            batch = {}
            batch_bytes = 0
    if batch:
        yield batch
