"""Access to the `labels` table: human pass or fail verdicts on stored trials."""

import time
from collections.abc import Iterable

from ...contract import TrialResult
from ...contract.analysis.agreement import Label
from ...contract.base import Record
from .store import Store

_UPSERT_LABEL = "INSERT OR REPLACE INTO labels (trace, passed, source, note, labelled_at) VALUES (?, ?, ?, ?, ?)"
_UPSERT_NEWER_LABEL = """
    INSERT INTO labels (trace, source, passed, labelled_at, note) VALUES (:trace, :source, :passed, :labelled_at, :note)
    ON CONFLICT (trace, source) DO UPDATE SET passed = :passed, labelled_at = :labelled_at, note = :note
    WHERE :labelled_at > labelled_at
"""
_SELECT_RUN_LABELS = """
    SELECT trace, source, passed, labelled_at, note FROM labels JOIN traces ON trace = id
    WHERE run = ? ORDER BY trace, source
"""
# The condition on `run` lets SQLite use the index on `results`.
_SELECT_LABELLED_RESULTS = """
    SELECT body FROM results WHERE trace IN (SELECT trace FROM labels) AND run IN (
        SELECT runs.id FROM labels JOIN traces ON traces.id = labels.trace JOIN runs ON runs.id = traces.run
        WHERE suite = ?
    ) ORDER BY graded_at
"""


class LabelRow(Record):
    """A label with its timestamp, as it is stored and exported. `passed` is exported as 0 or 1."""

    trace: str
    source: str
    passed: bool
    labelled_at: int
    note: str | None


def load_labels(store: Store) -> list[Label]:
    """Return all labels in `store`, oldest first."""
    rows = store.fetch_rows("SELECT trace, passed, source, note FROM labels ORDER BY labelled_at, trace, source")
    return [Label(trace, bool(passed), source, note) for trace, passed, source, note in rows]


def save_labels(store: Store, labels: Iterable[Label], *, replace_source_prefix: str | None = None) -> None:
    """Save labels. A trial keeps one label from each source.

    Args:
        store: The store to write to.
        labels: The labels to insert or replace.
        replace_source_prefix: If set, first delete every label whose source starts with this prefix.
    """
    labelled_at = time.time_ns() // 1_000_000
    with store.begin_transaction() as connection:
        if replace_source_prefix:
            connection.execute("DELETE FROM labels WHERE instr(source, ?) = 1", (replace_source_prefix,))
        connection.executemany(_UPSERT_LABEL, [(*label, labelled_at) for label in labels])


def export_labels(store: Store, run_id: str) -> list[dict[str, object]]:
    """Return the labels of the run `run_id` in `store`, as column values under the field names of `LabelRow`."""
    return [dict(zip(LabelRow.model_fields, row, strict=True)) for row in store.fetch_rows(_SELECT_RUN_LABELS, run_id)]


def import_label(store: Store, label: LabelRow) -> bool:
    """Save `label` unless `store` has one from the same source that is as recent. Return whether it was saved."""
    with store.begin_transaction() as connection:
        return connection.execute(_UPSERT_NEWER_LABEL, label.model_dump()).rowcount > 0


def list_graded_trace_ids(store: Store) -> set[str]:
    """Return the ids of the traces in `store` that a label can refer to."""
    return {trace for (trace,) in store.fetch_rows("SELECT DISTINCT trace FROM results")}


def load_labelled_results(store: Store, suite: str) -> list[TrialResult]:
    """Return every grading in `store` of the labelled trials of `suite`, oldest first."""
    return [TrialResult.model_validate_json(body) for (body,) in store.fetch_rows(_SELECT_LABELLED_RESULTS, suite)]
