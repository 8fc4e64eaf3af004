"""The local store: one SQLite file that is written as each trial ends."""

from collections.abc import Generator
from contextlib import ExitStack, contextmanager

from ...contract import Run, RunSummary, TrialResult
from .results import ResultTables
from .running_trials import load_running_trials


class Store(ResultTables):
    """The runs, traces and results of a project. Use it as a context manager.

    Threads may share an instance, and several processes may open the same store. The methods for each group of
    tables are defined in `RunTables` and `ResultTables`.
    """

    @contextmanager
    def lock_run(self, run_id: str) -> Generator[None]:
        """Keep other processes from writing to the run `run_id`. Read its results only while the lock is held.

        Raises:
            UsageError: Another process holds the lock.
        """
        with ExitStack() as locks:
            for part_id in self.get_part_ids(run_id):
                message = f"run {part_id} is in progress in another process; wait for it to end"
                locks.enter_context(self._hold_file_lock(part_id, conflict_message=message))
            yield

    def load_summary(self, run: Run, results: list[TrialResult] | None = None) -> RunSummary:
        """Aggregate the current results of `run`. Pass `results` if they have already been loaded."""
        running = load_running_trials(self.data_directory, run.id)
        summary = RunSummary.from_results(run, self.list_results(run.id) if results is None else results)
        return summary if running is None else summary.with_running_trials(trial.agent for trial in running)
