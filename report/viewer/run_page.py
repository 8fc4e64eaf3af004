"""The served page of one run, which is rebuilt when its results change."""

import threading

from ...backend import Store
from ...backend.storage.running_trials import load_running_trials
from ...backend.storage.search import search_trace_ids
from ...contract import Run, TrialResult, UsageError
from ..data.report import build_report
from ..page.builder import PageBuilder
from ..page.models import (
    GradingView,
    PageIndex,
    RunningTrialView,
    RunStatusView,
    ScopeView,
    TraceErrorView,
    TraceView,
)
from ..page.scopes import ALL
from ..page.trial import build_step_views, build_trace_view
from .page_cache import MIN_CACHED_TRIALS, FirstScreen, compute_cache_key, load_first_screen, save_first_screen


class RunPage:
    """Provides the views of the run `run_id` in `store`. Its methods may be called from several threads."""

    def __init__(self, store: Store, run_id: str) -> None:
        self._store = store
        self._run_id = run_id
        self._lock = threading.RLock()
        self._results: dict[str, TrialResult] = {}
        self._grading_count = 0
        self._last_graded_at = 0
        self._revision = ""
        self._builder: PageBuilder | None = None
        self._first_screen: FirstScreen | None = None
        self._first_screen_revision = ""
        self._scopes: dict[tuple[frozenset[str] | None, str], ScopeView] = {}

    def get_status(self) -> RunStatusView:
        """Return the run's revision and its running trials."""
        running = load_running_trials(self._store.data_directory, self._run_id)
        views = [
            RunningTrialView(
                label=f"{trial.scenario} · {trial.agent} #{trial.trial}",
                started_at=trial.started_at,
                trace=TraceView(
                    steps=build_step_views(trial.steps, None, (), {}, truncate=False), model=None, notes=[], logs=[]
                ),
            )
            for trial in running or ()
        ]
        return RunStatusView(revision=self._compute_revision(), running=None if running is None else views)

    def render_document(self) -> str:
        """Return the HTML page, which contains the index. A cached page does not wait for the run to be parsed."""
        revision = self._compute_revision()
        cache_key = compute_cache_key(self._store, self._run_id, revision)
        screen = self._first_screen or load_first_screen(self._store, self._run_id)
        if screen is None or screen.cache_key != cache_key:
            screen = self._build_first_screen(cache_key)
        self._first_screen, self._first_screen_revision = screen, revision
        return screen.document

    def _build_first_screen(self, cache_key: str) -> FirstScreen:
        with self._lock:
            if self._first_screen:
                # New labels or another run's results change the report, but not this run's revision.
                self._builder = None
            self._first_screen = None
            builder = self.load_builder()
            document = builder.render_document(self.build_index(), is_served=True)
            screen = FirstScreen(cache_key, document, self.build_scope("", "", ALL))
            if len(builder.trials) >= MIN_CACHED_TRIALS:
                save_first_screen(self._store, self._run_id, screen)
            return screen

    def build_index(self) -> PageIndex:
        """Return the current index."""
        with self._lock:
            index = self.load_builder().build_index(self._list_other_runs())
            index["revision"] = self._revision
            return index

    def build_scope(self, kind: str, name: str, compared_run_id: str) -> ScopeView:
        """Return the statistics of one owner or tool.

        Args:
            kind: "owner" or "tool". Any other value selects the whole run.
            name: The owner or tool.
            compared_run_id: The run to compare with, or "" for the selection's previous results.
        """
        screen = self._first_screen
        if screen and not (name or compared_run_id) and self._first_screen_revision == self._compute_revision():
            return screen.scope
        with self._lock:
            builder = self.load_builder()
            selection = next((item for item in builder.selections if (item.kind, item.name) == (kind, name)), None)
            key = (builder.get_scope(selection) if selection else None, compared_run_id)
            if key not in self._scopes:
                self._scopes[key] = builder.build_scope(key[0], [compared_run_id])
            return self._scopes[key]

    def build_trial(self, trial_key: str) -> tuple[GradingView | None, TraceView | TraceErrorView | None]:
        """Return the complete grading and trace of the trial with the URL key `trial_key`, if there is one."""
        with self._lock:
            builder = self.load_builder()
            index = builder.find_trial_index(trial_key)
            if index is None:
                return None, None
            return builder.build_grading(index, truncate=False), self._build_trace(builder.trials[index])

    def search_trials(self, term: str) -> list[str]:
        """Return the URL keys of the trials whose reasons or transcript contain `term`, ignoring case."""
        trace_ids = search_trace_ids(self._store, self._run_id, term)
        builder = self.load_builder()
        trials = builder.report.summary.every_trial
        return [builder.get_trial_key(index) for index, trial in enumerate(trials) if trial.trace in trace_ids]

    def load_builder(self) -> PageBuilder:
        """Return the builder for the run's current results. Only new results are parsed."""
        with self._lock:
            revision = self._compute_revision()
            if self._builder is None or revision != self._revision:
                self._load_new_results()
                summary = self._store.load_summary(self._store.get_run(self._run_id), list(self._results.values()))
                self._builder = PageBuilder(build_report(self._store, summary), self._store)
                self._revision = revision
                self._scopes = {}
            return self._builder

    def _compute_revision(self) -> str:
        is_running = load_running_trials(self._store.data_directory, self._run_id) is not None
        updated_at = self._store.get_updated_at(self._run_id)
        # A new run is another one to compare with.
        return str((*self._store.get_revision(self._run_id), updated_at, is_running, len(self._store.list_run_ids())))

    def _load_new_results(self) -> None:
        expected_count = self._store.get_revision(self._run_id).grading_count
        gradings = self._store.list_gradings(self._run_id, after=self._last_graded_at)
        if self._grading_count + len(gradings) < expected_count:
            # A merge or a pull added gradings with older timestamps.
            gradings = self._store.list_gradings(self._run_id)
            self._grading_count = 0
        self._grading_count += len(gradings)
        for grading in gradings:
            self._results[grading.trace] = grading.parse_result()
            self._last_graded_at = max(self._last_graded_at, grading.graded_at)

    def _list_other_runs(self) -> list[Run]:
        run = self._store.get_run(self._run_id)
        return [
            other_run
            for other_run in self._store.iter_runs(run.suite)
            if other_run.id != run.id and other_run.rehearsal == run.rehearsal
        ]

    def _build_trace(self, trial: TrialResult) -> TraceView | TraceErrorView:
        try:
            return build_trace_view(self._store.load_trace(trial).trace, trial, truncate=False)
        except UsageError as error:
            return TraceErrorView(error=str(error))
