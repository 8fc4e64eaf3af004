"""Reconstruction of runs from the records in Langfuse."""

import time
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from pydantic import ValidationError

from ...contract import UsageError
from ...contract.events import RunPulled
from ..storage.bundle import unpack_bundle
from ..storage.results import Grading
from ..storage.store import Store
from .client import LangfuseClient
from .export.context import ExportContext
from .export.outbox import DATASET_ITEMS, DONE, Outbox, build_grading_item, build_run_item, build_score_item
from .export.score_sender import ScoreSender
from .export.span_sender import SPAN_LAG_SECONDS
from .names import GRADING_RECORD, RUN_RECORD
from .records import RunRecord, compute_grading_key, decode_records, fetch_trace_spans

_POLL_INTERVAL_SECONDS = 1.0
# Records can be large, so their pages are smaller than the maximum of 1,000 rows.
_RECORDS_PER_PAGE = 250
# A run that is not closed and has not changed for this long is assumed to have been interrupted.
_STALE_RUN_SECONDS = 600


class PullResult(NamedTuple):
    """The outcome of pulling one run."""

    run: str
    added: int
    """The number of gradings that were new to the local store."""
    missing: int
    """The number of gradings that the run is known to have, but that Langfuse did not return."""

    def to_event(self, url: str) -> RunPulled:
        """Return the progress event for this pull from the server at `url`."""
        return RunPulled(self.run, url, self.added, self.missing)


def iter_remote_runs(client: LangfuseClient, suite: str | None) -> Iterator[tuple[str, str]]:
    """Yield the span id and run id of each run record of `suite`, or of all suites, newest run first."""
    client.connect()
    for span in _fetch_named_spans(client, RUN_RECORD, fields="core,basic,metadata"):
        metadata: dict[str, Any] = span.get("metadata") or {}
        if span.get("sessionId") and (suite is None or metadata.get("suite") == f"suite:{suite}"):
            yield span["id"], span["sessionId"]


def find_latest_run(client: LangfuseClient, suite: str | None) -> str | None:
    """Return the id of the newest run of `suite` in Langfuse, or None if none appears within the ingestion lag."""
    for delay in (0, SPAN_LAG_SECONDS):
        time.sleep(delay)
        for _, run_id in iter_remote_runs(client, suite):
            return run_id
    return None


def pull_all_runs(store: Store, client: LangfuseClient, suite: str | None) -> Iterator[PullResult]:
    """Pull into `store` each run of `suite`, or of all suites, that has a run record which is not yet known locally."""
    span_ids_by_run: dict[str, set[str]] = {}
    for span_id, run_id in iter_remote_runs(client, suite):
        span_ids_by_run.setdefault(run_id, set()).add(span_id)
    for run_id, span_ids in span_ids_by_run.items():
        outbox = Outbox(store, client, run_id)
        if all(outbox.get_state(build_run_item(span_id)) == DONE for span_id in span_ids):
            continue
        if result := pull_run(store, client, run_id):
            yield result


def pull_run(
    store: Store, client: LangfuseClient, run_id: str, *, wait_for_ingestion: bool = True
) -> PullResult | None:
    """Pull one run, and return None if Langfuse does not have it.

    Args:
        store: The store to update.
        client: The client for the Langfuse project.
        run_id: The id of the run.
        wait_for_ingestion: Whether to keep polling while the run is incomplete and more of it keeps appearing.
    """
    outbox = Outbox(store, client, run_id)
    was_in_sync = store.get_updated_at(run_id) is None or outbox.is_up_to_date()
    added_count = 0
    last_progress_time = time.monotonic()
    while True:
        is_last_poll = not wait_for_ingestion or time.monotonic() - last_progress_time > 2 * SPAN_LAG_SECONDS
        spans = list(_fetch_named_spans(client, RUN_RECORD, sessionId=run_id, fields="core,basic,io"))
        record = _find_newest_record(spans, run_id)
        if record:
            store.save_run(record.run, updated_at=record.updated_at)
            new_count = _pull_gradings(store, client, outbox, run_id)
            added_count += new_count
            if new_count and record.closed:
                last_progress_time = time.monotonic()
            missing_count = max(record.gradings - store.count_gradings(run_id), 0)
            is_complete = record.closed and not missing_count
            is_stale = not record.closed and time.time() - record.updated_at / 1e6 > _STALE_RUN_SECONDS
            if is_complete or is_stale or is_last_poll:
                break
        elif is_last_poll:
            return None
        time.sleep(_POLL_INTERVAL_SECONDS)
    if is_complete:
        outbox.set_states({build_run_item(span["id"]): DONE for span in spans}, sent_at=0)
    if was_in_sync and (added_count or not outbox.was_ever_completed()):
        _mark_as_uploaded(ExportContext(store, client, store.get_run(run_id)))
    return PullResult(run_id, added_count, missing_count)


def _fetch_named_spans(client: LangfuseClient, name: str, limit: int = 1000, **query: Any) -> Iterator[dict[str, Any]]:
    return (span for span in client.iter_rows("v2/observations", limit, name=name, **query) if span["name"] == name)


def _find_newest_record(spans: Iterable[dict[str, Any]], run_id: str) -> RunRecord | None:
    records: list[RunRecord] = []
    for _, data in decode_records(spans):
        try:
            record = RunRecord.model_validate_json(data)
        except ValidationError:
            message = f"run {run_id} in Langfuse was written by a newer trace-evals; upgrade to read it"
            raise UsageError(message) from None
        if record.run.id == run_id:
            records.append(record)
    return max(records, key=lambda record: (record.updated_at, record.gradings, record.closed), default=None)


def _fetch_grading_spans(client: LangfuseClient, run_id: str, known_keys: set[str]) -> Iterator[dict[str, Any]]:
    """Yield the spans of the run's grading records. Traces whose records are all in `known_keys` are not downloaded."""
    if not known_keys:
        return _fetch_named_spans(client, GRADING_RECORD, _RECORDS_PER_PAGE, sessionId=run_id, fields="core,basic,io")
    span_headers = _fetch_named_spans(client, GRADING_RECORD, sessionId=run_id, fields="core,basic")
    trace_ids = [span["traceId"] for span in span_headers if span["id"] not in known_keys]
    spans = fetch_trace_spans(client, trace_ids, name=GRADING_RECORD, fields="core,basic,io")
    return (span for span in spans if span["name"] == GRADING_RECORD)


def _pull_gradings(store: Store, client: LangfuseClient, outbox: Outbox, run_id: str) -> int:
    """Import the gradings that the store does not have, and return their number."""
    known_keys = {compute_grading_key(grading) for grading in store.list_gradings(run_id)}
    run = store.get_run(run_id)
    scenario_ids = set(run.scenarios)
    without_trace: list[tuple[Grading, bytes | None]] = []
    imported: list[Grading] = []
    for key, data in decode_records(_fetch_grading_spans(client, run_id, known_keys)):
        if key in known_keys:
            continue
        grading, sealed, scenario = unpack_bundle(data)
        result = grading.parse_result()
        if grading.run != run_id or result.scenario not in scenario_ids or result.agent not in run.agents:
            continue  # It belongs to a newer version of the run, whose record is not readable yet.
        if sealed is None:
            without_trace.append((grading, scenario))
        elif store.import_grading(grading, sealed, scenario):
            imported.append(grading)
    for grading, scenario in without_trace:
        if store.get_seal(grading.trace) is not None and store.import_grading(grading, None, scenario):
            imported.append(grading)
    outbox.set_states({build_grading_item(grading): DONE for grading in imported}, sent_at=0)
    return len(imported)


def _mark_as_uploaded(context: ExportContext) -> None:
    """Record a pulled run as completely uploaded.

    The machine that made the gradings also sends their scores. Recording the scores here tells a later judging on this
    machine which ones to replace.
    """
    outbox = context.outbox
    score_states = {score.item: score.content_hash for score in ScoreSender(context).list_expected_scores()}
    for score_id in outbox.list_ids("score"):
        if build_score_item(score_id) not in score_states:
            outbox.remove_item(build_score_item(score_id))
    outbox.set_states(score_states | {DATASET_ITEMS: DONE})
    outbox.mark_complete()
