"""Compare the judge's verdicts with human labels."""

from pathlib import Path
from typing import NamedTuple

from ...backend.langfuse.annotations import pull_labels
from ...backend.langfuse.runs import pull_suite
from ...backend.langfuse.settings import is_langfuse_configured
from ...backend.project import Project
from ...backend.storage.label_file import LabelFile
from ...backend.storage.labels import list_graded_trace_ids, load_labels
from ...backend.storage.store import Store
from ...backend.system.paths import StrPath
from ...contract import ExitCode, Run, UsageError
from ...contract.analysis.agreement import (
    HARD_SOURCE,
    RANDOM_SOURCE,
    Calibration,
    Label,
    calibrate_results,
    calibrate_verdict_pairs,
)
from ...contract.events import EventHandler, ignore_event

FILE_SOURCE = "file"


class CalibrationResult(NamedTuple):
    """The calibration of each judge version."""

    versions: list[Calibration]
    """Newest first. It is never empty."""
    run: Run | None
    """The run whose pass rates were corrected, or None if they are those of a label file's own rows."""

    @property
    def newest(self) -> Calibration:
        """The calibration of the newest judge version."""
        return self.versions[0]

    def get_exit_code(self, min_kappa: float | None = None) -> ExitCode:
        """Return the exit code of `evals calibrate`, which fails if the newest kappa is below `min_kappa`."""
        table = self.newest.table
        if not table.size:
            return ExitCode.UNMEASURED
        if min_kappa is None:
            return ExitCode.OK
        if table.kappa is None:
            return ExitCode.UNMEASURED
        return ExitCode.FAILED if table.kappa.value < min_kappa else ExitCode.OK


def calibrate(
    labels: StrPath | None = None,
    *,
    suite: str | None = None,
    run: str | None = None,
    random: bool = False,
    root: StrPath | None = None,
    on_event: EventHandler = ignore_event,
) -> CalibrationResult:
    """Measure the judge's agreement with human labels, and correct a run's pass rates for its errors.

    Args:
        labels: A CSV or JSON Lines file of labels. The default is the labels in the local store and in Langfuse.
        suite: The suite to measure.
        run: The run whose pass rates are corrected. The default is the latest judged run.
        random: Whether the labelled trials are a random sample.
        root: The project directory.
        on_event: Receives progress events.

    Raises:
        UsageError: There are no labels, the file is invalid, or no trial was judged.
    """
    label_file = None if labels is None else LabelFile.from_path(Path(labels))
    source = RANDOM_SOURCE if random else FILE_SOURCE
    with Store(Project.find(root).data_directory, create=is_langfuse_configured()) as store:
        if label_file is None or not label_file.has_no_trace_ids:
            pull_suite(store, suite, on_event)
        if label_file is None:
            return _calibrate_stored_trials(store, _load_stored_labels(store, is_random_sample=random), suite, run)
        trace_ids = list_graded_trace_ids(store)
        if not label_file.is_standalone(trace_ids):
            return _calibrate_stored_trials(store, label_file.to_labels(trace_ids, source), suite, run)
        if run or suite:
            raise UsageError(f"{labels} refers to no stored trial, so it applies to no run; remove --run and --suite")
        pairs = label_file.to_opinions(source)
        newest_pairs = [pair for pair in pairs if pair.version == pairs[-1].version]
        return CalibrationResult(calibrate_verdict_pairs(pairs, newest_pairs), None)


def _load_stored_labels(store: Store, *, is_random_sample: bool) -> list[Label]:
    pull_labels(store)
    labels = load_labels(store)
    if not labels:
        raise UsageError("there are no labels yet; add some with 'evals label', or name a file with --labels")
    if not is_random_sample:
        return labels
    return [label if label.source == HARD_SOURCE else label._replace(source=RANDOM_SOURCE) for label in labels]


def _calibrate_stored_trials(
    store: Store, labels: list[Label], suite: str | None, run_name: str | None
) -> CalibrationResult:
    """Each suite has its own rubric, so only the suite of the selected run is measured."""
    run = store.get_run(run_name, suite) if run_name else _find_latest_judged_run(store, suite)
    labelled_traces = {label.trace for label in labels}
    results = [
        grading.parse_result()
        for suite_run in reversed(list(store.iter_runs(run.suite)))
        for grading in store.list_gradings(suite_run.id)
        if grading.trace in labelled_traces or suite_run.id == run.id
    ]
    versions = calibrate_results(results, labels, store.load_summary(run).trials)
    if not versions:
        raise UsageError(f"no judge has graded run {run.id} or any labelled trial; use 'evals judge {run.id}' first")
    return CalibrationResult(versions, run)


def _find_latest_judged_run(store: Store, suite: str | None) -> Run:
    for run in store.iter_primary_runs(suite):
        if any(result.judgement for result in store.list_results(run.id)):
            return run
    scope = f"no run of {suite}" if suite else "no run"
    raise UsageError(f"{scope} has been judged; use 'evals judge RUN' first")
