"""Collects human verdicts on judged trials."""

from collections.abc import Generator
from contextlib import contextmanager
from random import Random

from ...backend import Project, Store, open_run
from ...backend.storage.labels import load_labels, save_labels
from ...backend.system.paths import StrPath
from ...contract import Run, Trace, TrialResult, UsageError, is_object, parse_json
from ...contract.analysis.agreement import HARD_SOURCE, RANDOM_SOURCE, Label
from ...contract.events import EventHandler, ignore_event
from ...judge.calibration.sampling import select_trials_to_label


class LabelSession:
    """A queue of trials to label. Create one with `open_label_session`.

    Attributes:
        run: The run that the trials belong to.
        trials: The trials in the order to offer them, without anything that reveals the judge's verdict.
    """

    def __init__(self, store: Store, run: Run, trials: list[TrialResult], source: str) -> None:
        self.run = run
        self.trials = trials
        self._store = store
        self._source = source
        self._labels_by_trace: dict[str, Label] = {}

    @property
    def labels(self) -> list[Label]:
        """The last label that this session saved for each trial."""
        return list(self._labels_by_trace.values())

    def read_trace(self, trial: TrialResult) -> Trace:
        """Return the trace of `trial`."""
        return self._store.load_trace(trial).trace

    def read_expected(self, trial: TrialResult) -> str | None:
        """Return the `expected` text that the scenario of `trial` had when it was graded, if any."""
        scenario = parse_json(self._store.get_scenario(trial.scenario_hash) or b"{}")
        return scenario.get("expected") if is_object(scenario) else None

    def save_label(self, trial: TrialResult, passed: bool, note: str | None = None) -> None:
        """Immediately save whether `trial` `passed`, with an optional `note`. Replaces this session's earlier label."""
        label = Label(trial.trace, passed, self._source, note)
        save_labels(self._store, [label])
        self._labels_by_trace[trial.trace] = label


@contextmanager
def open_label_session(
    run: str = "latest",
    *,
    suite: str | None = None,
    limit: int = 30,
    random: bool = False,
    root: StrPath | None = None,
    on_event: EventHandler = ignore_event,
) -> Generator[LabelSession]:
    """Select a run's judged trials that have no label yet, like `evals label`.

    Args:
        run: A run id or "latest".
        suite: The suite whose latest run is used.
        limit: The maximum number of trials.
        random: Sample trials at random, for an unbiased correction. By default the hardest cases come first.
        root: The project directory.
        on_event: Receives progress events.

    Raises:
        UsageError: No trial of the run has a judge's verdict.
    """
    if limit < 1:
        raise UsageError(f"--limit must be at least 1, got {limit}")
    with open_run(Project.find(root), run, suite=suite, on_event=on_event) as (store, stored_run):
        trials = store.load_summary(stored_run).trials
        if not any(trial.judgement and trial.judgement.passed is not None for trial in trials):
            raise UsageError(
                f"no judge has given a verdict in run {stored_run.id}; use 'evals judge {stored_run.id}' first"
            )
        # A random sample must be able to include trials that were already labelled as hard cases.
        labelled = {label.trace for label in load_labels(store) if not random or label.source == RANDOM_SOURCE}
        selected = select_trials_to_label(trials, labelled, random_order=random, rng=Random())[:limit]
        source = RANDOM_SOURCE if random else HARD_SOURCE
        yield LabelSession(store, stored_run, [_hide_judgement(trial) for trial in selected], source)


def _hide_judgement(trial: TrialResult) -> TrialResult:
    return trial.model_copy(update={"verdict": "inconclusive", "fix_area": None, "judgement": None, "reasons": []})
