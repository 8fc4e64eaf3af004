"""Upload of spans. Langfuse duplicates a span that is sent twice, so unconfirmed spans are looked up before a retry."""

import time
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

from ....contract import TrialResult, parse_json
from ...storage.bundle import pack_bundle
from ...storage.results import Grading
from ..errors import RequestRejectedError, TransientError
from ..names import build_experiment_name, build_item_id
from ..records import RunRecord, fetch_trace_spans
from .batching import split_by_size
from .context import ExportContext
from .otlp import Span, SpanKey, encode_request
from .outbox import DONE, UNCONFIRMED, build_grading_item, build_run_item
from .spans import (
    build_grading_spans,
    build_judge_span,
    build_run_spans,
    build_trace_spans,
    create_span_factory,
    get_time_range,
)

SPAN_LAG_SECONDS = 3.0
"""The longest expected delay between sending a span and being able to read it."""
MAX_REQUEST_BYTES = 3_000_000
_OTLP_PATH = "otel/v1/traces"
# Statuses that may be caused by one span, or by the size of the batch.
_SPLITTABLE_STATUSES = (400, 413, 422)


class _PendingGrading(NamedTuple):
    """A grading to send. A trace is sent with its first grading, and a judgement with the first that contains it."""

    grading: Grading
    result: TrialResult
    with_trace: bool
    with_judgement: bool


class _SpanGroup(NamedTuple):
    """The spans of one outbox item."""

    item: str
    spans: list[Span]


class SpanSender:
    """Sends the spans of the run in `context`.

    Attributes:
        new_trace_ids: The traces that this sender was the first to send, which therefore have no comment yet.
    """

    def __init__(self, context: ExportContext) -> None:
        self.new_trace_ids: set[str] = set()
        self._context = context
        self._client = context.client
        self._outbox = context.outbox
        self._last_graded_at = 0
        self._seen_traces: set[str] = set()
        self._seen_judgements: set[tuple[str, str, int | None]] = set()
        self._deferred_gradings: list[_PendingGrading] = []
        self._last_attempt_by_trial: dict[tuple[str, str, int], int] = {}
        self._max_request_bytes = MAX_REQUEST_BYTES

    def send_run(self, *, closed: bool) -> None:
        """Send the run's record, unless it was already sent. `closed` means that no more gradings will follow."""
        store = self._context.store
        run = self._context.run
        record = RunRecord(
            run=run, updated_at=store.get_updated_at(run.id) or 0, gradings=store.count_gradings(run.id), closed=closed
        )
        item = build_run_item(record.key)
        if self._outbox.get_state(item) != DONE:
            self._send_groups([_SpanGroup(item, list(build_run_spans(record)))])

    def send_gradings(self, *, final: bool) -> None:
        """Send the gradings saved since the last call.

        An attempt with a fault is deferred until `final` is true, because only then is it known whether it is the
        trial's last attempt.
        """
        gradings = [*self._deferred_gradings, *self._read_new_gradings()]
        self._deferred_gradings = [pending for pending in gradings if pending.result.fault and not final]
        groups = (self._build_group(pending) for pending in gradings if final or not pending.result.fault)
        for batch in split_by_size(groups, MAX_REQUEST_BYTES, lambda group: _count_bytes(group.spans)):
            self._send_groups(batch)

    def _read_new_gradings(self) -> Iterator[_PendingGrading]:
        for grading in self._context.store.list_gradings(self._context.run.id, after=self._last_graded_at):
            self._last_graded_at = grading.graded_at
            result = grading.parse_result()
            trial_key = (result.scenario, result.agent, result.trial)
            self._last_attempt_by_trial[trial_key] = max(result.attempt, self._last_attempt_by_trial.get(trial_key, 0))
            with_trace = grading.trace not in self._seen_traces
            self._seen_traces.add(grading.trace)
            with_judgement = False
            if result.judgement and result.judgement.version:
                judgement_key = (grading.trace, result.judgement.version, result.judgement.started_at)
                with_judgement = judgement_key not in self._seen_judgements
                self._seen_judgements.add(judgement_key)
            if self._outbox.get_state(build_grading_item(grading)) != DONE:
                yield _PendingGrading(grading, result, with_trace, with_judgement)

    def _build_group(self, pending: _PendingGrading) -> _SpanGroup:
        store = self._context.store
        run = self._context.run
        grading, result, with_trace, with_judgement = pending
        sealed = store.load_trace(result)
        scenario = parse_json(store.get_scenario(result.scenario_hash) or "{}")
        factory = create_span_factory(run, sealed.trace, result, scenario, self._build_experiment_link(result))
        _, end_ms = get_time_range(run, sealed.trace)
        spans: list[Span] = []
        if with_trace:
            spans += build_trace_spans(factory, run, sealed.trace, scenario)
        if with_judgement and result.judgement:
            spans.append(build_judge_span(factory, result.judgement, end_ms))
        bundle = pack_bundle(store, grading, with_trace=with_trace, sealed=sealed)
        spans += build_grading_spans(factory, grading, bundle, end_ms)
        item = build_grading_item(grading)
        if with_trace and self._outbox.get_state(item) is None:
            self.new_trace_ids.add(grading.trace)
        return _SpanGroup(item, spans)

    def _build_experiment_link(self, result: TrialResult) -> dict[str, Any]:
        """Return the attributes that add a trace to its experiment. Only a trial's last attempt has them."""
        context = self._context
        run = context.run
        last_attempt = self._last_attempt_by_trial[result.scenario, result.agent, result.trial]
        if not context.dataset or result.attempt != last_attempt:
            return {}
        return {
            "id": context.resolve_experiment_id(result.agent),
            "name": build_experiment_name(run, result.agent),
            "dataset.id": context.resolve_dataset_id(),
            "item.id": build_item_id(context.dataset, result.scenario),
            "metadata": {"run": run.id, "agent": result.agent, "series": run.series, "full": run.is_full},
        }

    def _send_groups(self, groups: list[_SpanGroup]) -> None:
        """Send those spans of `groups` that the server does not have, and update the outbox."""
        unconfirmed = [group for group in groups if self._outbox.get_state(group.item) == UNCONFIRMED]
        stored_keys: set[SpanKey] = set()
        if unconfirmed:
            age_seconds = min(self._outbox.get_age_seconds(group.item) for group in unconfirmed)
            stored_keys = self._fetch_stored_keys([span for group in unconfirmed for span in group.spans], age_seconds)
        missing = [(group.item, span) for group in groups for span in group.spans if span.key not in stored_keys]
        sent_items = {item for item, _ in missing}
        self._outbox.set_states(dict.fromkeys(sent_items, UNCONFIRMED))
        rejected_spans = self._send_spans([span for _, span in missing])
        failed_items = {item for item, span in missing if span in rejected_spans}
        self._outbox.set_states(dict.fromkeys(sent_items - failed_items, DONE))
        self._outbox.set_states({group.item: DONE for group in unconfirmed if group.item not in sent_items}, sent_at=0)
        if not failed_items:
            self._client.retry_budget.record_progress()

    def _fetch_stored_keys(self, spans: list[Span], age_seconds: float) -> set[SpanKey]:
        """Return the keys of the stored spans in the traces of `spans`, which were sent `age_seconds` ago.

        If one of `spans` is missing, the query is repeated after the ingestion lag.
        """
        readable_time = time.monotonic() + SPAN_LAG_SECONDS - age_seconds
        while True:
            remaining_lag = readable_time - time.monotonic()
            rows = fetch_trace_spans(self._client, (span.trace_id for span in spans), fields="core", is_progress=False)
            stored_keys = {(row["traceId"], row["id"]) for row in rows}
            if remaining_lag <= 0 or all(span.key in stored_keys for span in spans):
                return stored_keys
            self._client.retry_budget.sleep_within_budget(remaining_lag)

    def _send_spans(self, spans: list[Span]) -> set[Span]:
        """Send `spans` in as many requests as necessary, and return those that the server rejected."""
        batches = split_by_size(spans, self._max_request_bytes, lambda span: len(span.json))
        return {span for batch in batches for span in self._post_batch(batch)}

    def _post_batch(self, spans: list[Span]) -> set[Span]:
        """Post `spans` with retries, and return those that the server rejected. A rejected batch is bisected."""
        for retry_index in count():
            if not spans:
                break
            try:
                self._client.request_once("POST", _OTLP_PATH, encode_request(spans))
                self._client.retry_budget.record_progress()
                break
            except TransientError as error:
                self._client.wait_before_retry(error, retry_index, "POST", _OTLP_PATH)
                if error.may_have_succeeded:
                    stored_keys = self._fetch_stored_keys(spans, age_seconds=0)
                    spans = [span for span in spans if span.key not in stored_keys]
            except RequestRejectedError as error:
                if error.status not in _SPLITTABLE_STATUSES:
                    raise
                self._client.retry_budget.record_rejection(error)
                if len(spans) == 1:
                    self._context.rejections.append(str(error))
                    return set(spans)
                if error.status == 413:
                    self._max_request_bytes = min(self._max_request_bytes, _count_bytes(spans) // 2)
                middle = len(spans) // 2
                return self._send_spans(spans[:middle]) | self._send_spans(spans[middle:])
        return set()


def _count_bytes(spans: list[Span]) -> int:
    return sum(len(span.json) for span in spans)
