"""The record of what one server has acknowledged of one run. Everything else in the local store is still to be sent.

An item is named `KIND:ID`. Its state is `DONE`, `UNCONFIRMED`, or a hash of the acknowledged content.
"""

import time
from collections.abc import Iterable, Mapping
from urllib.parse import quote

from ...storage.deliveries import DeliveryRecord, DeliveryTable, find_remote
from ...storage.results import Grading
from ...storage.store import Store
lazy from ..client import LangfuseClient
lazy from ..records import compute_grading_key

# These values are stored in the `deliveries` table.
DONE = "done"
UNCONFIRMED = "in doubt"
DATASET_ITEMS = "run:items"
_COMPLETE = "run:complete"


def build_run_item(record_key: str) -> str:
    """Return the outbox item for the run record with `record_key`."""
    return f"run:{record_key}"


def build_grading_item(grading: Grading) -> str:
    """Return the outbox item for the spans of `grading`."""
    return f"grading:{compute_grading_key(grading)}"


def build_score_item(score_id: str) -> str:
    """Return the outbox item for the score `score_id`."""
    return f"score:{score_id}"


def build_comment_item(trace_id: str) -> str:
    """Return the outbox item for the comment on the trace `trace_id`."""
    return f"comment:{trace_id}"


class Outbox:
    """The upload state of each item of the run `run_id` in the project that `client` is connected to.

    A sender marks an item `UNCONFIRMED` before sending it, so that a crash leaves a record of the attempt.
    """

    def __init__(self, store: Store, client: LangfuseClient, run_id: str) -> None:
        self._store = store
        self._run_id = run_id
        self._table = DeliveryTable(store, f"{client.url} {client.connect().project_id}", run_id)
        self._records = self._table.load_records()

    def get_state(self, item: str) -> str | None:
        """Return the state of `item`, or None if it was never sent."""
        record = self._records.get(item)
        return record.state if record else None

    def get_age_seconds(self, item: str) -> float:
        """Return the time since `item` was sent. An unknown item counts as sent at the epoch."""
        record = self._records.get(item)
        return time.time() - (record.sent_at if record else 0)

    def list_ids(self, kind: str) -> list[str]:
        """Return the ID part of each item of `kind`."""
        # Other threads may add items, so iterate over a copy.
        return [item.partition(":")[2] for item in list(self._records) if item.startswith(f"{kind}:")]

    def set_states(self, states: Mapping[str, str], *, sent_at: float | None = None) -> None:
        """Save the `states` of items, with the epoch time `sent_at`. The default is now."""
        if sent_at is None:
            sent_at = time.time()
        records = {item: DeliveryRecord(state, sent_at) for item, state in states.items()}
        self._table.save_records(records)
        self._records.update(records)

    def mark_unconfirmed(self, items: Iterable[str]) -> None:
        """Mark known `items` as `UNCONFIRMED`. Their send time is kept, since it determines the remaining read lag."""
        known_items = [item for item in items if item in self._records]
        self._table.update_states(known_items, UNCONFIRMED)
        for item in known_items:
            self._records[item] = self._records[item]._replace(state=UNCONFIRMED)

    def remove_item(self, item: str) -> None:
        """Delete the state of `item`."""
        self._table.delete_record(item)
        self._records.pop(item, None)

    def mark_complete(self) -> None:
        """Record that the server has the run's current content."""
        self.set_states({_COMPLETE: self._compute_fingerprint()})

    def was_ever_completed(self) -> bool:
        """Return whether `mark_complete` was called for any version of the run."""
        return self.get_state(_COMPLETE) is not None

    def is_up_to_date(self) -> bool:
        """Return whether the run is unchanged since `mark_complete` was last called."""
        return self.get_state(_COMPLETE) == self._compute_fingerprint()

    def _compute_fingerprint(self) -> str:
        return f"{self._store.get_updated_at(self._run_id)} {self._store.count_gradings(self._run_id)}"


def find_traces_url(store: Store, run_id: str) -> str | None:
    """Return the URL prefix of the traces of `run_id` in Langfuse, or None if `store` records no upload of it."""
    remote = find_remote(store, run_id, DONE)
    if remote is None:
        return None
    base_url, _, project_id = remote.rpartition(" ")
    if not base_url.startswith(("http://", "https://")):
        return None
    return f"{base_url}/project/{quote(project_id)}/traces/"
