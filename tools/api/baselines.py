"""Pins a run as a baseline file, and checks later runs against it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from ...backend import Project, Store, YamlFile, format_path, open_run, pull_suite
from ...backend.langfuse.settings import is_langfuse_configured
from ...backend.storage.runs import FOLLOW_UP_SUFFIX
from ...backend.suites.validation import ErrorCollector
from ...backend.system.paths import StrPath
from ...contract import ExitCode, Run, Selection, TrialResult, UsageError
from ...contract.analysis.baseline import Baseline
from ...contract.analysis.regressions import RegressionCandidate, RegressionReport, SuiteRegression, find_regressions
from ...contract.events import EventHandler, FollowUpStarted, FollowUpStopped, ignore_event
from ...contract.formatting import format_list
from ...runner.execution.run import RunOutcome
from ...runner.planning.plan import Plan, generate_run_id
from ...runner.transcripts import get_time_ms

BASELINE_SUFFIX = ".json"


class PinResult(NamedTuple):
    """A baseline, the file that it was written to, and warnings about what it does not guard."""

    path: Path
    baseline: Baseline
    warnings: list[str]


def pin_baseline(
    run: str = "latest",
    *,
    suite: str | None = None,
    out: StrPath | None = None,
    root: StrPath | None = None,
    on_event: EventHandler = ignore_event,
) -> PinResult:
    """Write a run's pass counts to a baseline file, like `evals baseline`.

    Args:
        run: A run id, or "latest" for the latest full run. A filtered run would leave other scenarios unguarded.
        suite: The suite whose latest full run is pinned.
        out: The file, which must end in ".json". Defaults to `baselines/<suite>.json` in the project.
        root: The project directory.
        on_event: Receives progress events.

    Raises:
        UsageError: The run is unfinished or has no passing trial, or the file cannot be written.
    """
    if out and Path(out).suffix != BASELINE_SUFFIX:
        raise UsageError(f"--out {out}: a baseline is recognized by its suffix; use a name that ends in .json")
    project = Project.find(root)
    run_id = _find_latest_full_run(project, suite, on_event) if run == "latest" else run
    with open_run(project, run_id, on_event=on_event) as (store, stored_run):
        summary = store.load_summary(stored_run)
    if suite not in (None, stored_run.suite):
        raise UsageError(
            f"run {stored_run.id} belongs to the suite {stored_run.suite}; drop --suite, or name a run of {suite}"
        )
    if summary.not_run:
        raise UsageError(f"run {stored_run.id} is unfinished; finish it with 'evals run --resume {stored_run.id}'")
    if not summary.counts["pass"]:
        raise UsageError(f"no trial of run {stored_run.id} passed, so nothing could regress from it; pin another run")

    baseline = Baseline.from_summary(summary)
    path = Path(out) if out else _get_default_path(project, stored_run.suite)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(baseline.model_dump_json(indent=2) + "\n", encoding="utf-8")
    except OSError as error:
        raise UsageError(
            f"{format_path(path)}: cannot be written ({error.strerror}); name another file with --out"
        ) from None
    return PinResult(path, baseline, list(_iter_pin_warnings(baseline, stored_run)))


def _get_default_path(project: Project, suite: str) -> Path:
    return project.root / "baselines" / f"{suite}{BASELINE_SUFFIX}"


def _find_latest_full_run(project: Project, suite: str | None, on_event: EventHandler) -> str:
    with Store(project.data_directory, create=is_langfuse_configured()) as store:
        pull_suite(store, suite, on_event)
        latest_run = store.get_run("latest", suite)
        for run in store.iter_runs(latest_run.suite):
            if run.is_full:
                return run.id
    raise UsageError(
        f"every run of {latest_run.suite} was filtered or imported; run the whole suite, or name a run by its id"
    )


def _iter_pin_warnings(baseline: Baseline, run: Run) -> Iterator[str]:
    failing_scenarios = [
        name for name, pinned in baseline.scenarios.items() if not all(arm.passes for arm in pinned.agents.values())
    ]
    if failing_scenarios:
        yield f"Not guarded, because no trial passed: {format_list(failing_scenarios)}"
    if not run.is_full:
        yield "This run was filtered, so the suite's other scenarios are not guarded"
    if run.rehearsal:
        yield "This run is a rehearsal, so only rehearsals can be checked against it"
    elif run.replayed:
        yield "This run is a replay, so only replays can be checked against it"
    elif run.repeats == 1:
        yield "One trial cannot show which scenarios are flaky; a run with --repeats 3 makes a more stable baseline"


def load_baseline(plan: Plan, file: StrPath | None = None) -> Baseline:
    """Load the baseline in `file`, which defaults to `baselines/<suite>.json`.

    Raises:
        UsageError: The file is missing or invalid, or the run of `plan` cannot be checked against it.
    """
    run = plan.run
    path = Path(file) if file else _get_default_path(plan.project, run.suite)
    if not path.exists():
        command = f"evals baseline --out {file}" if file else "evals baseline"
        raise UsageError(f"{format_path(path)}: no such baseline; pin a good run with '{command}'")
    source = YamlFile.read(path)
    collector = ErrorCollector.from_file(source)
    baseline = collector.validate_model(Baseline, source.data)
    if baseline is None or collector.errors:
        hint = f"{format_path(path)} is not a usable baseline; 'evals baseline' writes a new one"
        raise UsageError(*collector.errors, hint)

    if baseline.suite != run.suite:
        message = f"this pins the suite {baseline.suite}, not {run.suite}; name that suite's baseline"
        collector.add_error(["suite"], message)
    if baseline.rehearsal != run.rehearsal:
        collector.add_error(["rehearsal"], _describe_mode_mismatch(baseline.rehearsal, "a rehearsal", "--rehearse"))
    elif baseline.replayed != run.replayed:
        collector.add_error(["replayed"], _describe_mode_mismatch(baseline.replayed, "a replay", "--replay"))
    elif run.agents and not baseline.match_agents(run.unchanged_agents):
        message = f"this pins only {format_list(baseline.agents)}; run one of those agents, or pin again"
        collector.add_error(["scenarios"], message)
    if collector.errors:
        raise UsageError(*collector.errors)
    return baseline


def _describe_mode_mismatch(baseline_has_mode: bool, mode: str, flag: str) -> str:
    if baseline_has_mode:
        return f"this pins {mode}; add {flag}, or pin a live run"
    return f"this pins a live run; drop {flag}, or pin {mode}"


@dataclass(frozen=True, slots=True)
class BaselineOutcome:
    """The result of checking a run against a baseline.

    Attributes:
        baseline: The baseline.
        outcome: The run that was checked.
        regressions: What regressed, and what could not be checked.
        follow_ups: The runs that repeated possible regressions to confirm them.
    """

    baseline: Baseline
    outcome: RunOutcome
    regressions: RegressionReport
    follow_ups: list[RunOutcome]

    @property
    def exit_code(self) -> ExitCode:
        """A regression or a missed threshold fails the run. A failed scenario alone does not."""
        summary = self.outcome.summary
        exit_codes = {self.regressions.exit_code}
        if summary.not_run:
            exit_codes.add(ExitCode.UNMEASURED)
        agents_with_threshold = [agent for agent in summary.agents if agent.threshold is not None]
        if summary.run.thresholds and agents_with_threshold:
            exit_codes.add(replace(summary, agents=agents_with_threshold).exit_code)
        exit_code = next((code for code in (ExitCode.FAILED, ExitCode.UNMEASURED) if code in exit_codes), ExitCode.OK)
        is_delivered = all(outcome.delivered for outcome in (self.outcome, *self.follow_ups))
        return exit_code.with_delivery_status(delivered=is_delivered)

    @property
    def notes(self) -> list[str]:
        """Messages about what the check did not cover."""
        summary = self.outcome.summary
        pinned_by_agent = self.baseline.match_agents(summary.run.unchanged_agents)
        absent_agents = [agent for agent in self.baseline.agents if agent not in pinned_by_agent.values()]
        substitutions = [f"{agent} to {pinned}" for agent, pinned in pinned_by_agent.items() if agent != pinned]
        names_by_label = {
            "Did not pass, but have no pinned pass to fall from": self.regressions.unguarded,
            "Left out by the filters, so not checked": self.regressions.skipped,
            "Pinned but not run, so not checked": absent_agents,
            "Held to another agent's baseline": substitutions,
        }
        notes = [f"{label}: {format_list(names)}" for label, names in names_by_label.items() if names]
        if self.baseline.judged != summary.is_judged:
            notes.append("Only one of this run and the baseline had a judge, which alone can move a rate")
        return notes

    def to_document(self) -> dict[str, Any]:
        """Return the `baseline` object that `evals run --json` prints."""
        regressions = self.regressions
        regressed = [candidate.scenario for candidate in regressions.candidates if candidate.state == "regressed"]
        return {
            "run": self.baseline.run,
            "held": regressions.exit_code is ExitCode.OK,
            "checked": regressions.checked,
            "regressed": list(dict.fromkeys(regressed)),
            "vanished": regressions.vanished,
            "unguarded": regressions.unguarded,
            "skipped": regressions.skipped,
            "suspects": [
                {"scenario": candidate.scenario, "edited": candidate.edited, **_serialize_counts(candidate)}
                for candidate in regressions.candidates
            ],
            "slides": [_serialize_counts(regression) for regression in regressions.suite_regressions],
            "follow_up_runs": [follow_up.summary.run.id for follow_up in self.follow_ups],
            "notes": self.notes,
        }


def _serialize_counts(regression: RegressionCandidate | SuiteRegression) -> dict[str, Any]:
    return {
        "agent": regression.agent,
        "state": regression.state,
        "pinned": regression.pinned._asdict(),
        "seen": regression.observed._asdict(),
        "repeated": regression.repeated._asdict(),
    }


def check_baseline(
    baseline: Baseline,
    plan: Plan,
    outcome: RunOutcome,
    execute_follow_up: Callable[[Plan], RunOutcome],
    on_event: EventHandler,
) -> BaselineOutcome:
    """Check a run against `baseline`, and repeat possible regressions in follow-up runs to confirm them.

    Args:
        baseline: The baseline, from `load_baseline`.
        plan: The plan of the run.
        outcome: The outcome of the run.
        execute_follow_up: Executes the plan of a follow-up run.
        on_event: Receives progress events.

    Raises:
        KeyboardInterrupt: A follow-up run was interrupted. Its finished trials are saved.
    """
    follow_ups: list[RunOutcome] = []

    def repeat_scenarios(agent: str, scenarios: Sequence[str], repeats: int) -> Sequence[TrialResult]:
        is_budget_exhausted = any(run.stopped_at_usd is not None for run in (outcome, *follow_ups))
        if is_budget_exhausted or agent in outcome.stopped_agents or outcome.stopped_judges:
            return []
        follow_up_plan = _build_follow_up_plan(plan, agent, scenarios, repeats)
        on_event(FollowUpStarted(follow_up_plan.run.id, agent, scenarios, repeats))
        follow_up = execute_follow_up(follow_up_plan)
        follow_ups.append(follow_up)
        if follow_up.stopped_at_usd is not None:
            on_event(FollowUpStopped(follow_up_plan.run.id))
        if follow_up.interrupted:
            raise KeyboardInterrupt
        return follow_up.summary.trials

    suite_scenarios = {task.scenario.id for task in plan.suite.tasks}
    regressions = find_regressions(baseline, outcome.summary, suite_scenarios, repeat_scenarios)
    return BaselineOutcome(baseline, outcome, regressions, follow_ups)


def _build_follow_up_plan(plan: Plan, agent: str, scenarios: Sequence[str], repeats: int) -> Plan:
    """Derive the follow-up from `plan`, so that a file edited during the run cannot change what is repeated."""
    run_changes = {
        "id": generate_run_id(),
        "started_at": get_time_ms(),
        "fewer_repeats": None,
        # These scenarios were selected for failing, so they would bias the trend of the run's own series.
        "series": plan.run.series + FOLLOW_UP_SUFFIX,
        "agents": [agent],
        "scenarios": list(scenarios),
        "repeats": repeats,
        "selection": Selection(files=plan.run.selection.files, scenarios=tuple(scenarios)),
        "thresholds": None,
        "variants": None,
        "auto_repeats": None,
        "shard": None,
    }
    return replace(
        plan,
        run=plan.run.model_copy(update=run_changes),
        tasks=[task for task in plan.tasks if task.scenario.id in scenarios],
        agents=[arm for arm in plan.agents if arm.name == agent],
        earlier_results=[],
        # A follow-up reuses the run's trial numbers, so recording would overwrite the run's cassettes.
        preflight=plan.preflight if plan.run.replayed else plan.preflight._replace(cassettes=None),
    )
