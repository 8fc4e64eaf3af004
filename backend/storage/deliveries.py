"""Access to the `deliveries` table, which records the upload state of each item of a run on each remote server."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from .store import Store


class DeliveryRecord(NamedTuple):
    """The upload state of one item, and the epoch time in seconds at which it was sent."""

    state: str
    sent_at: float


class DeliveryTable:
    """The rows of the `deliveries` table for one run and one remote server."""

    def __init__(self, store: Store, remote: str, run_id: str) -> None:
        self._store = store
        self._key = (remote, run_id)

    def load_records(self) -> dict[str, DeliveryRecord]:
        """Return every record, keyed by item."""
        rows = self._store.fetch_rows("SELECT item, state, at FROM deliveries WHERE remote = ? AND run = ?", *self._key)
        return {item: DeliveryRecord(state, sent_at) for item, state, sent_at in rows}

    def save_records(self, records: Mapping[str, DeliveryRecord]) -> None:
        """Insert or replace `records`, which are keyed by item, in one transaction."""
        rows = [(*self._key, item, *record) for item, record in records.items()]
        with self._store.begin_transaction() as connection:
            connection.executemany("INSERT OR REPLACE INTO deliveries VALUES (?, ?, ?, ?, ?)", rows)

    def update_states(self, items: Iterable[str], state: str) -> None:
        """Set the `state` of those `items` that have a record, without changing their `sent_at`."""
        rows = [(state, *self._key, item) for item in items]
        with self._store.begin_transaction() as connection:
            connection.executemany("UPDATE deliveries SET state = ? WHERE remote = ? AND run = ? AND item = ?", rows)

    def delete_record(self, item: str) -> None:
        """Delete the record of `item`, if there is one."""
        with self._store.begin_transaction() as connection:
            connection.execute("DELETE FROM deliveries WHERE remote = ? AND run = ? AND item = ?", (*self._key, item))


def find_remote(store: Store, run_id: str, state: str) -> str | None:
    """Return a remote server for which `store` has an item of the run `run_id` in `state`, or None."""
    rows = store.fetch_rows("SELECT DISTINCT remote FROM deliveries WHERE run = ? AND state = ? LIMIT 1", run_id, state)
    return rows[0][0] if rows else None
