"""Direct access to a local store, for hosts that keep its contents elsewhere between invocations."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from ...backend import Store
from ...backend.storage.archive import merge_archives, write_archive
from ...backend.system.paths import StrPath
from ...contract import Run, RunSummary
from ...runner.planning.trial_cost import get_result_cost


class LocalStore:
    """An open local store. It never contacts Langfuse, and can be read while another process writes a run to it.

    Use it as a context manager.

    Args:
        directory: The data directory, as in `EVALS_HOME`. It is created if necessary.
    """

    def __init__(self, directory: StrPath) -> None:
        self.directory = Path(directory)
        self._store = Store(self.directory)

    def __enter__(self) -> Self:
        self._store.__enter__()
        return self

    def __exit__(self, *exception_info: object) -> None:
        self._store.__exit__(*exception_info)

    def list_run_ids(self) -> set[str]:
        """Return the id of every stored run."""
        return self._store.list_run_ids()

    def get_run(self, run_id: str) -> Run:
        """Return the run `run_id`. Raises UsageError if there is none."""
        return self._store.get_run(run_id)

    def load_summary(self, run_id: str) -> RunSummary:
        """Return the summary of the run `run_id`."""
        return self._store.load_summary(self.get_run(run_id))

    def compute_cost(self, run_id: str) -> float:
        """Return the US dollars that the run `run_id` has spent, as `max_cost` counts them."""
        return sum(map(get_result_cost, self._store.list_results(run_id)))

    def get_last_graded_at(self, run_id: str) -> int:
        """Return the timestamp of the newest result of the run `run_id`, or 0 if it has none."""
        return self._store.get_revision(run_id).last_graded_at or 0

    def export_run(self, run_id: str, *, after: int = 0) -> bytes:
        """Return an archive of the run `run_id`, with the results that were graded later than the timestamp `after`."""
        buffer = io.BytesIO()
        write_archive(self._store, [self.get_run(run_id)], buffer, after=after)
        return buffer.getvalue()

    def merge_archives(self, files: Sequence[StrPath]) -> None:
        """Add the runs in the archives `files`."""
        merge_archives(self._store, [Path(file) for file in files])
