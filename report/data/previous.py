"""Selection of the earlier run that a run, or some of its scenarios, is compared with."""

from collections.abc import Collection, Iterator
from functools import cache

from ...backend.storage import MAIN_SERIES, Store
from ...contract import Run, RunSummary
from .history import is_live


class EarlierRuns:
    """The live runs in `store` that precede `run` and share an agent with it. Each summary is loaded once."""

    def __init__(self, store: Store, run: Run) -> None:
        self._store = store
        self._run = run
        self.load_summary = cache(self._load_summary)
        self._list_series_runs = cache(self._read_series_runs)

    def iter_runs(self, scenarios: Collection[str]) -> Iterator[Run]:
        """Yield those with any of `scenarios`, newest first: of the run's own series, and then of `main`."""
        for series in dict.fromkeys([self._run.series, MAIN_SERIES]):
            yield from self._iter_series_runs(series, set(scenarios))

    def find_previous(self, scenarios: Collection[str]) -> RunSummary | None:
        """Return the previous results of `scenarios`, from the run's own series or else from `main`.

        Of the runs since the last finished full run, inclusive, this is the newest that tried the most of `scenarios`.
        """
        selection = set(scenarios)
        best: RunSummary | None = None
        best_count = 0
        for series in dict.fromkeys([self._run.series, MAIN_SERIES]):
            for run in self._iter_series_runs(series, selection):
                planned = selection.intersection(run.scenarios)
                if len(planned) <= best_count and not run.is_full:
                    continue
                summary = self.load_summary(run.id)
                if not planned <= {trial.scenario for trial in summary.trials}:
                    continue
                if len(planned) > best_count:
                    best, best_count = summary, len(planned)
                if run.is_full or best_count == len(selection):
                    return best
        return best

    def _load_summary(self, run_id: str) -> RunSummary:
        return self._store.load_summary(self._store.get_run(run_id))

    def _read_series_runs(self, series: str) -> list[Run]:
        if not is_live(self._run):
            return []
        agents = set(self._run.unchanged_agents)
        runs = self._store.iter_earlier_runs(self._run, series)
        return [run for run in runs if is_live(run) and not agents.isdisjoint(run.unchanged_agents)]

    def _iter_series_runs(self, series: str, scenarios: set[str]) -> Iterator[Run]:
        return (run for run in self._list_series_runs(series) if not scenarios.isdisjoint(run.scenarios))


def load_previous_summary(store: Store, run: Run, scenarios: Collection[str] | None = None) -> RunSummary | None:
    """Return the previous results in `store` of `scenarios`, by default all those of `run`. See `EarlierRuns`."""
    return EarlierRuns(store, run).find_previous(run.scenarios if scenarios is None else scenarios)
