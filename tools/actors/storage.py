"""Persists runs beyond the container's lifetime, as archives in Apify key-value stores."""

import asyncio
import re
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from apify import Actor
from apify.storages import KeyValueStore

from ...contract import Run, UsageError
from ...report.publish.publisher import sanitize_name
from ..api import ARCHIVE_SUFFIX, LocalStore
from ..terminal import print_stderr

_GZIP_CONTENT_TYPE = "application/gzip"
_SECONDS_PER_DAY = 86_400
_CHECKPOINT_KEY_PREFIX = "CHECKPOINT-"
_STORE_ID_PATTERN = re.compile(r"[A-Za-z0-9]{17}")
# <start time>.<suite>.<run id>.evals.gz
_HISTORY_KEY_PATTERN = re.compile(rf"(\d{{13}})\.([\w-]+)\.([\w-]+){re.escape(ARCHIVE_SUFFIX)}")


async def open_key_value_store(name_or_id: str) -> KeyValueStore:
    """Open the store `name_or_id`. The Console's picker supplies an id; a named store is created if necessary."""
    try:
        if _STORE_ID_PATTERN.fullmatch(name_or_id) and not name_or_id.islower():
            return await Actor.open_key_value_store(id=name_or_id)
        return await Actor.open_key_value_store(name=name_or_id)
    except Exception as error:
        hint = "select it in the input, which also grants the Actor access to it"
        raise UsageError(f"the key-value store '{name_or_id}' cannot be opened ({error}); {hint}") from None


async def merge_records(records: KeyValueStore, keys: Sequence[str], store: LocalStore) -> None:
    """Download the archives `keys` from `records`, and merge them into `store`."""
    with TemporaryDirectory() as directory:
        paths = [Path(directory, sanitize_name(key)) for key in keys]
        for key, path in zip(keys, paths, strict=True):
            content = await records.get_value(key)
            if not isinstance(content, bytes):
                raise UsageError(f"the store {records.name} has no record '{key}' of the type {_GZIP_CONTENT_TYPE}")
            path.write_bytes(content)
        await asyncio.to_thread(store.merge_archives, paths)


class _HistoryEntry(NamedTuple):
    key: str
    started_at: int
    suite: str
    run: str


class History:
    """Finished runs in the key-value store `records`, which are restored to and saved from `store`.

    Each run has its own record, so that concurrent Actors do not overwrite each other's runs.
    """

    def __init__(self, records: KeyValueStore, store: LocalStore) -> None:
        self.records = records
        self._store = store

    async def restore_run(self, name: str, suite: str | None) -> None:
        """Restore the run `name`, an id or "latest", of `suite` or of any suite. A missing run may be in Langfuse."""
        entries = await self._list_entries(suite)
        keys = [entry.key for entry in entries if name == "latest" or entry.run == _encode_key_field(name)]
        await merge_records(self.records, keys[-1:], self._store)

    async def restore_recent_runs(self, suite: str, days: int) -> None:
        """Restore the runs of `suite` from the last `days` days, for the report's trends."""
        since_ms = (time.time() - days * _SECONDS_PER_DAY) * 1000
        for entry in await self._list_entries(suite):
            if entry.started_at >= since_ms:
                try:
                    await merge_records(self.records, [entry.key], self._store)
                except UsageError as error:
                    # One corrupt record must not fail every later run. The message starts with a temporary path.
                    cause = error.problems[0].partition(": ")[2]
                    print_stderr(f"warning: the trends omit the record {entry.key}: {cause}")

    async def save_run(self, run: Run) -> str:
        """Upload `run`, and return its key."""
        key = f"{run.started_at:013}.{_encode_key_field(run.suite)}.{_encode_key_field(run.id)}{ARCHIVE_SUFFIX}"
        # Another Actor may have graded this run since it was restored.
        if await self.records.record_exists(key):
            await merge_records(self.records, [key], self._store)
        await _upload_run(self.records, key, self._store, run.id)
        return key

    async def _list_entries(self, suite: str | None) -> list[_HistoryEntry]:
        matches = [_HISTORY_KEY_PATTERN.fullmatch(record.key) async for record in self.records.iterate_keys()]
        # Keys start with the time, so this sorts the oldest first.
        entries = sorted(_HistoryEntry(match[0], int(match[1]), match[2], match[3]) for match in matches if match)
        return [entry for entry in entries if suite is None or entry.suite == _encode_key_field(suite)]


class Checkpoints:
    """Incremental archives of the run in `store`, which are kept in `records`, the Actor run's default store."""

    def __init__(self, records: KeyValueStore, store: LocalStore) -> None:
        self._records = records
        self._store = store
        self._checkpoint_count = 0
        self._saved_until = -1

    async def restore_results(self) -> None:
        """Merge every checkpoint from before a restart into the local store."""
        all_keys = [record.key async for record in self._records.iterate_keys()]
        keys = sorted(key for key in all_keys if key.startswith(_CHECKPOINT_KEY_PREFIX))
        await merge_records(self._records, keys, self._store)
        self._checkpoint_count = len(keys)

    def mark_saved(self, run_id: str) -> None:
        """Exclude the current results of the run `run_id` from later checkpoints, because they were restored."""
        self._saved_until = self._store.get_last_graded_at(run_id)

    async def save_new_results(self, run_id: str) -> None:
        """Upload the results of the run `run_id` that no checkpoint has yet, if there are any."""
        last_graded_at = self._store.get_last_graded_at(run_id)
        if last_graded_at > self._saved_until:
            key = f"{_CHECKPOINT_KEY_PREFIX}{self._checkpoint_count:07}"
            await _upload_run(self._records, key, self._store, run_id, after=self._saved_until)
            self._checkpoint_count += 1
            self._saved_until = last_graded_at


async def _upload_run(records: KeyValueStore, key: str, store: LocalStore, run_id: str, after: int = 0) -> None:
    archive = await asyncio.to_thread(store.export_run, run_id, after=after)
    await records.set_value(key, archive, content_type=_GZIP_CONTENT_TYPE)


def _encode_key_field(name: str) -> str:
    """Also replace dots, which separate the fields of a history key."""
    return sanitize_name(name).replace(".", "-")
