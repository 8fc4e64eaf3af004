"""Reads stored runs and their traces, and grades them again."""

import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from ...backend import Project, Redactor, Store, open_run, upload_run
from ...backend.redaction import find_secrets
from ...backend.system.paths import StrPath
from ...contract import ExitCode, RunSummary, Trace, TrialResult, UsageError, suggest_name
from ...contract.events import EventHandler, ignore_event
from .judge_planner import LazyJudgePlanner
lazy from ...runner.execution.grading import regrade_run, serialize_scenarios
lazy from ...runner.planning.suite_lookup import load_run_suite

# The series of every imported run, and the suite name of one that was imported without a scenario.
IMPORTED_NAME = "imported"


def show(run: str = "latest", *, root: StrPath | None = None, on_event: EventHandler = ignore_event) -> RunSummary:
    """Return a stored run's summary, like `evals show`.

    Args:
        run: A run id or "latest". A run that is only in Langfuse is pulled first.
        root: The project directory.
        on_event: Receives progress events.
    """
    with open_run(Project.find(root), run, on_event=on_event) as (store, stored_run):
        return store.load_summary(stored_run)


def select_trials(summary: RunSummary, *, scenarios: Sequence[str] = (), failed: bool = False) -> list[TrialResult]:
    """Return the trials of a run that match the filters of `evals show`.

    Args:
        summary: The run.
        scenarios: Scenario ids or globs. Defaults to all scenarios.
        failed: Return only trials that did not pass.

    Raises:
        UsageError: An entry of `scenarios` matches no scenario of the run.
    """
    run = summary.run
    patterns = [scenarios] if isinstance(scenarios, str) else scenarios
    selected: set[str] = set() if patterns else set(run.scenarios)
    for pattern in patterns:
        matches = [name for name in run.scenarios if name == pattern or fnmatchcase(name, pattern)]
        if not matches:
            raise UsageError(f"run {run.id} has no scenario '{pattern}'; {suggest_name(pattern, run.scenarios)}")
        selected.update(matches)
    return [
        trial
        for trial in summary.every_trial
        if trial.scenario in selected and not (failed and trial.verdict == "pass")
    ]


def traces(trials: Sequence[TrialResult], *, root: StrPath | None = None) -> Iterator[Trace]:
    """Yield the trace of each of `trials` from the project at `root`, after verifying its seal."""
    with Store(Project.find(root).data_directory, create=False) as store:
        for trial in trials:
            yield store.load_trace(trial).trace


class RecheckResult(NamedTuple):
    """The result of `recheck`.

    Attributes:
        summary: The run with its new verdicts.
        changed: The number of verdicts that changed.
        warnings: Messages about scenarios that were removed or whose task changed.
        delivered: False if some results are still queued for Langfuse.
    """

    summary: RunSummary
    changed: int
    warnings: list[str]
    delivered: bool

    @property
    def exit_code(self) -> ExitCode:
        """The exit code of `evals recheck`."""
        return self.summary.exit_code.with_delivery_status(delivered=self.delivered)


def recheck(
    run: str = "latest", *, root: StrPath | None = None, on_event: EventHandler = ignore_event
) -> RecheckResult:
    """Grade a run's stored traces with the suite's current checks, like `evals recheck`. Starts no agent.

    Args:
        run: A run id or "latest".
        root: The project directory.
        on_event: Receives progress events.
    """
    project = Project.find(root)
    with open_run(project, run, on_event=on_event) as (store, stored_run):
        if stored_run.imported and stored_run.suite == IMPORTED_NAME:
            raise UsageError(f"run {stored_run.id} has no checks; import it again with --suite and --scenario")
        suite = load_run_suite(project, stored_run)
        redactor = suite.extend_redactor(Redactor(find_secrets(os.environ)))
        judge_settings = redactor.redact_value(LazyJudgePlanner().load_settings(suite))
        stored_run.thresholds = suite.profile.thresholds
        stored_run.suite_hash = suite.hash
        if (scenario_judges := suite.scenario_judges) is not None:
            stored_run.judges = stored_run.resolve_judges(scenario_judges)
            stored_run.scenario_judges = scenario_judges
            stored_run.judge = judge_settings
        with store.lock_run(stored_run.id):
            regraded = regrade_run(store, stored_run, suite.tasks, redactor)
            store.save_run(stored_run, serialize_scenarios(suite.tasks, redactor))
            delivered = upload_run(store, stored_run.id, on_event)
    summary = RunSummary.from_results(stored_run, regraded.results)
    return RecheckResult(summary, regraded.changed_count, regraded.warnings, delivered)
