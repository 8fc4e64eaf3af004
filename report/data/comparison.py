"""Comparison of two stored runs, or of two arms."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from ...backend.langfuse import open_run
from ...backend.project import Project
from ...backend.storage import Store
from ...backend.system.paths import StrPath
from ...contract import Run, RunSummary, TrialResult, UsageError, suggest_name
from ...contract.analysis.comparison import compare_results
from ...contract.analysis.comparison_result import Comparison
from ...contract.analysis.skill_arms import compare_skill_arms
from ...contract.events import EventHandler, ignore_event
from ...contract.results.summary_text import list_run_notices
from .history import is_live
from .previous import load_previous_summary
from .tool_changes import ToolChange, find_tool_changes

_PREVIOUS = "previous"


class ComparisonSide(NamedTuple):
    """The trials of some agents in one run."""

    run: Run
    agents: list[str]
    trials: list[TrialResult]
    not_run: int
    """The number of planned trials that were not run."""

    @property
    def name(self) -> str:
        """The run id and the agents, for display."""
        return f"{self.run.id} ({', '.join(self.agents)})"


class RunComparison(NamedTuple):
    """A comparison of B against A, with its two sides."""

    a: ComparisonSide
    b: ComparisonSide
    comparison: Comparison
    tool_changes: Sequence[ToolChange] = ()


def compare_sides(
    a: str,
    b: str,
    *,
    subjects: Sequence[str],
    with_edited: bool,
    root: StrPath | None,
    on_event: EventHandler = ignore_event,
) -> RunComparison:
    """Compare B against A.

    Args:
        a: The baseline side, as `RUN` or `RUN:ARM`. The run `previous` is the one before the other side's.
        b: The other side, in the same form.
        subjects: Names or glob patterns of the subjects to compare. Empty means all subjects.
        with_edited: Whether to include scenarios that were edited between the two sides.
        root: The project's directory. If None, it is found from the working directory.
        on_event: Receives progress events.

    Raises:
        UsageError: A run, arm or subject does not exist, or the sides are not comparable.
    """
    project = Project.find(root)
    patterns = [subjects] if isinstance(subjects, str) else subjects
    if a.partition(":")[0] == _PREVIOUS:
        side_b, side_a = _load_sides(project, b, a, patterns, on_event)
    else:
        side_a, side_b = _load_sides(project, a, b, patterns, on_event)
    _check_comparable(side_a, side_b)
    scenario_ids = _select_scenarios(patterns, [*side_a.trials, *side_b.trials])
    trials_a = [trial for trial in side_a.trials if trial.scenario in scenario_ids]
    trials_b = [trial for trial in side_b.trials if trial.scenario in scenario_ids]
    with Store(project.data_directory, create=False) as store:
        comparison = compare_results(trials_a, trials_b, get_spec=store.get_scenario, with_edited=with_edited)
        tool_changes = _find_tool_changes(store, trials_a, trials_b)
    for label, side in (("A", side_a), ("B", side_b)):
        if side.not_run:
            comparison.notes.append(f"{label} is unfinished: {side.not_run:,} of its trials were not run")
    notices_b = list_run_notices(side_b.run)
    comparison.notes.extend(notice for notice in list_run_notices(side_a.run) if notice in notices_b)
    return RunComparison(side_a, side_b, comparison, tool_changes)


def _find_tool_changes(store: Store, a: list[TrialResult], b: list[TrialResult]) -> list[ToolChange]:
    """Compare only the agents that both sides have, if any, because a server may offer each client other tools."""
    shared_agents = {trial.agent for trial in a} & {trial.agent for trial in b}
    sides = (
        sorted((trial for trial in trials if trial.agent in shared_agents), key=lambda trial: trial.agent) or trials
        for trials in (a, b)
    )
    return find_tool_changes(store, *sides)


def compare_variants(summary: RunSummary) -> list[RunComparison]:
    """Compare each variant's arm in `summary` against the same agent without the variant."""
    comparisons: list[RunComparison] = []
    for name, arm in (summary.run.variants or {}).items():
        original = _select_side(summary, [arm.agent])
        variant = _select_side(summary, [name])
        comparisons.append(RunComparison(original, variant, compare_results(original.trials, variant.trials)))
    return comparisons


def compare_skills(summary: RunSummary) -> list[RunComparison]:
    """Compare each arm of `summary` that has agent skills against the same agent without them."""
    comparisons: list[RunComparison] = []
    for name, control_name in summary.run.skill_arms.items():
        control = _select_side(summary, [control_name])
        arm = _select_side(summary, [name])
        comparison = compare_skill_arms(control.trials, arm.trials, is_judged=summary.is_judged)
        comparisons.append(RunComparison(control, arm, comparison))
    return comparisons


def _select_side(summary: RunSummary, agents: list[str]) -> ComparisonSide:
    trials = [trial for trial in summary.trials if trial.agent in agents]
    not_run = sum(agent.not_run for agent in summary.agents if agent.agent in agents)
    return ComparisonSide(summary.run, agents, trials, not_run)


def _load_sides(
    project: Project, selector: str, other_selector: str, subject_patterns: Sequence[str], on_event: EventHandler
) -> tuple[ComparisonSide, ComparisonSide]:
    """Load two sides. In `other_selector`, `previous` is the run before that of `selector`."""
    if selector.partition(":")[0] == _PREVIOUS:
        raise UsageError("'previous' is the run before the other side's; name that run, as in: previous latest")
    side = _load_side(project, selector, on_event)
    run_name, separator, arm_name = other_selector.partition(":")
    if run_name == _PREVIOUS:
        with Store(project.data_directory, create=False) as store:
            run_name = _find_previous_run(store, side.run, _select_scenarios(subject_patterns, side.trials)).id
    return side, _load_side(project, f"{run_name}{separator}{arm_name}", on_event)


def _find_previous_run(store: Store, run: Run, scenario_ids: set[str]) -> Run:
    """Return the run that the report compares `run` with. A rehearsal or a replay follows one of its own kind."""
    if is_live(run):
        if summary := load_previous_summary(store, run, scenario_ids):
            return summary.run
    else:
        for other in store.iter_earlier_runs(run, run.series):
            is_same_kind = (other.rehearsal, other.replayed) == (run.rehearsal, run.replayed) and not is_live(other)
            if is_same_kind and not scenario_ids.isdisjoint(other.scenarios):
                return other
    raise UsageError(f"no earlier run has the scenarios and agents of run {run.id}; name two runs from 'evals list'")


def _load_side(project: Project, selector: str, on_event: EventHandler) -> ComparisonSide:
    # A run id contains no colon, but an arm such as codex:gpt-5 may.
    run_name, separator, arm_name = selector.partition(":")
    with open_run(project, run_name, on_event=on_event) as (store, run):
        summary = store.load_summary(run)
    return _select_side(summary, [_resolve_arm(run, arm_name)] if separator else run.unchanged_agents)


def _resolve_arm(run: Run, name: str) -> str:
    """Return the arm called `name`. A variant's name is accepted too, if only one agent ran with that variant."""
    if name in run.agents:
        return name
    variant_arms = [arm_name for arm_name, arm in (run.variants or {}).items() if arm.variant == name]
    if len(variant_arms) == 1:
        return variant_arms[0]
    raise UsageError(f"run {run.id} has no arm '{name}'; {suggest_name(name, variant_arms or run.agents)}")


def _check_comparable(a: ComparisonSide, b: ComparisonSide) -> None:
    if a.run.suite != b.run.suite:
        raise UsageError(f"these are runs of two suites, {a.run.suite} and {b.run.suite}; name two runs of one suite")
    if a.run.rehearsal != b.run.rehearsal:
        rehearsal = a.run if a.run.rehearsal else b.run
        raise UsageError(f"run {rehearsal.id} is a rehearsal and the other is live; name two runs of the same kind")
    has_shared_agent = not set(a.agents).isdisjoint(b.agents)
    if has_shared_agent:
        if a.run.id == b.run.id:
            raise UsageError(
                f"both sides contain the same trials of run {a.run.id}; name two runs, or two arms as RUN:ARM"
            )
        return
    for side in (a, b):
        if len(side.agents) > 1:
            choices = ", ".join(f"{side.run.id}:{agent}" for agent in side.agents)
            raise UsageError(
                f"run {side.run.id} has several arms, and the other side has none of them; name one: {choices}"
            )


def _select_scenarios(subject_patterns: Sequence[str], trials: Sequence[TrialResult]) -> set[str]:
    """Return the scenarios of `trials` whose subject matches a pattern, or all of them if there are no patterns."""
    if not subject_patterns:
        return {trial.scenario for trial in trials}
    known_subjects = {trial.subject for trial in trials if trial.subject}
    selected_subjects: set[str] = set()
    for pattern in subject_patterns:
        matches = {name for name in known_subjects if name == pattern or fnmatchcase(name, pattern)}
        if not matches:
            hint = suggest_name(pattern, known_subjects)
            raise UsageError(f"--subject {pattern} matches nothing in these runs; {hint}")
        selected_subjects |= matches
    return {trial.scenario for trial in trials if trial.subject in selected_subjects}
