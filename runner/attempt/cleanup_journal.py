"""Keeps the trace of an attempt while its `cleanup` runs, so that a crash during it does not lose the attempt."""

from contextlib import suppress
from pathlib import Path

from ...backend.system.atomic import write_atomically
from ...contract import SealedTrace, UsageError

JOURNAL_DIRECTORY_NAME = "unfinished"


class CleanupJournal:
    """The journal entry of one attempt.

    Args:
        data_directory: The directory of the local store.
        trace_id: The id of the attempt's trace.
    """

    def __init__(self, data_directory: Path, trace_id: str) -> None:
        self._path = data_directory / JOURNAL_DIRECTORY_NAME / trace_id

    def save_trace(self, sealed: SealedTrace) -> None:
        """Store `sealed` in the entry. A write error is ignored, because the trace is saved again after cleanup."""
        with suppress(OSError), write_atomically(self._path) as file:
            file.writelines([sealed.seal.encode(), b"\n", sealed.body])

    def load_trace(self) -> SealedTrace | None:
        """Return the stored trace, or None if the entry is missing or does not match its seal."""
        try:
            seal, _, body = self._path.read_bytes().partition(b"\n")
            return SealedTrace.from_stored(body, seal.decode(errors="replace"), self._path.name)
        except FileNotFoundError, UsageError:
            return None

    def remove_entry(self) -> None:
        """Record that cleanup has run."""
        self._path.unlink(missing_ok=True)
