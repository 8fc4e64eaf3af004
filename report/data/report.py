"""The report of one run, which the page, the text formats and the Slack digests all render."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ...backend.storage import Store
from ...backend.system.paths import format_path
from ...contract import Rate, Run, RunSummary, TrialResult, UsageError, parse_json, suggest_name
from ...contract.analysis.comparison_result import Comparison
from ...contract.analysis.grouping import compute_rate
from .fixes import FixGroup, count_picked_instead, group_by_subject, rank_fix_groups
from .health import JudgeHealth, ToolHealth, compute_judge_health, compute_tool_health
from .history import History, find_flaky_scenarios, load_history
from .previous import EarlierRuns
from .variants import VariantReport, build_variant_reports


@dataclass(frozen=True, slots=True)
class SubjectReport:
    """The results of one subject in a run."""

    subject: str | None
    owner: str | None
    rate: Rate
    """The pass rate over all arms except those of variants."""
    trials: list[TrialResult]
    picked_instead: list[tuple[str, int]]
    """The subjects that agents used in place of this one, each with its number of trials."""


class RunChange(NamedTuple):
    """A comparison of some scenarios with their results in `previous_run`."""

    previous_run: Run
    comparison: Comparison


@dataclass(frozen=True, slots=True)
class Report:
    """Everything that a report shows about one run."""

    summary: RunSummary
    fix_first: list[FixGroup]
    subjects: list[SubjectReport]
    """Sorted by number of failures, descending."""
    history: History
    previous: RunSummary | None
    """The previous results of this run's scenarios. None if there are none, or if this run is not live."""
    earlier_runs: EarlierRuns
    variants: list[VariantReport]
    flaky: set[str]
    """The ids of flaky scenarios."""
    tools: list[ToolHealth]
    judge: JudgeHealth | None
    change: RunChange | None = None
    """The change of the whole run. `add_changes` sets this and `owner_changes`."""
    owner_changes: dict[str | None, RunChange] = field(default_factory=dict[str | None, RunChange])
    has_trace_text: bool = True
    """False for the result of `remove_trace_text`. A renderer must then display nothing from the store's traces."""


@dataclass(frozen=True, slots=True)
class ScenarioText:
    """The parts of a scenario that a report may display. Its `notes` are private, so they are excluded."""

    title: str | None
    prompt: str | None
    expected: str | None
    tags: list[str]


def load_scenario_text(store: Store, scenario_hash: str | None) -> ScenarioText:
    """Return the text of the scenario with `scenario_hash`. All fields are empty if it is not in `store`."""
    spec = parse_json(store.get_scenario(scenario_hash) or b"{}")
    return ScenarioText(spec.get("title"), spec.get("prompt"), spec.get("expected"), spec.get("tags") or [])


def load_report(store: Store, suite: str | None, *, run: str | None = None, series: str | None = None) -> Report:
    """Build the report of a stored run.

    Args:
        store: The store that contains the run and its history.
        suite: The suite that the run must belong to. None means any suite.
        run: A run id. The default is the latest run.
        series: The series that the latest run is taken from. None means any series.

    Raises:
        UsageError: No run matches.
    """
    return build_report(store, store.load_summary(_resolve_run(store, suite, run or "latest", series)))


def build_report(store: Store, summary: RunSummary) -> Report:
    """Build the report of the run of `summary`, with its history in `store`."""
    history = load_history(store, summary)
    earlier_runs = EarlierRuns(store, summary.run)
    return Report(
        summary=summary,
        fix_first=rank_fix_groups(summary),
        subjects=_build_subject_reports(summary),
        history=history,
        previous=earlier_runs.find_previous(summary.run.scenarios),
        earlier_runs=earlier_runs,
        variants=build_variant_reports(store, summary),
        flaky=find_flaky_scenarios(summary, history),
        tools=compute_tool_health(summary.unchanged_trials),
        judge=compute_judge_health(store, summary),
    )


def _resolve_run(store: Store, suite: str | None, name: str, series: str | None) -> Run:
    if name != "latest" or series is None:
        run = store.get_run(name, suite)
        if suite not in (None, run.suite):
            raise UsageError(f"run {run.id} belongs to the suite {run.suite}, not {suite}; remove --suite")
        return run
    known_series: set[str] = set()
    for run in store.iter_runs(suite):
        if run.series == series:
            return run
        known_series.add(run.series)
    hint = suggest_name(series, sorted(known_series)) if known_series else "start one with 'evals run'"
    raise UsageError(f"there is no run in the series '{series}' in {format_path(store.data_directory)}; {hint}")


def _build_subject_reports(summary: RunSummary) -> list[SubjectReport]:
    reports: list[SubjectReport] = []
    for (owner, subject), trials in group_by_subject(summary.every_trial).items():
        counted = [trial for trial in trials if not trial.variant and summary.run.is_counted_in_rates(trial.trial)]
        reports.append(SubjectReport(subject, owner, compute_rate(counted), trials, count_picked_instead(counted)))

    def get_sort_key(report: SubjectReport) -> tuple[int, int, str]:
        failure_count = report.rate.decided - report.rate.passes
        return -failure_count, -report.rate.inconclusive, report.subject or ""

    return sorted(reports, key=get_sort_key)
