"""Audits a suite: obtains passing traces for each scenario, and mutation-tests them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ...backend import Store, Task, format_path
from ...backend.system.paths import StrPath
from ...contract import (
    Check,
    Evidence,
    ExitCode,
    Run,
    Scenario,
    Trace,
    TrialResult,
    decide_verdict,
    dump_canonical_json,
    run_checks,
)
from ...contract.checks.budget import Budget
from ...contract.checks.call_filter import CountBounds
from ...contract.checks.logic import Not
from ...contract.checks.permissions import ToolForbidden, ToolPermitted
from ..planning.plan import Plan
from ..trial.collectors import get_collector_names
from ..trial.integrations import get_integration_collector_names
from .isolated_run import run_solutions
from .sample import PassingSample
from .scenario import Brittleness, SampleFindings, Survivor, audit_sample
from .solutions import IDLE_AGENT, SolutionRunResult

type AuditStatus = Literal["clean", "gaps", "passes-without-work", "fails-its-solution", "judge-only", "not-audited"]

_CORRECT_REFERENCE_BEHAVIORS = ("perfect", "nondeterministic")


@dataclass
class ScenarioAudit:
    """The findings for one scenario. The field names are keys of the audit's JSON output."""

    scenario: str
    file: str
    status: AuditStatus = "not-audited"
    sources: list[str] = field(default_factory=list[str])
    """The origin of each passing trace: a stored run's id, or `solution`."""
    tried: int = 0
    """The number of mutants that were graded."""
    survivors: list[Survivor] = field(default_factory=list[Survivor])
    brittle: list[Brittleness] = field(default_factory=list[Brittleness])
    reasons: list[str] = field(default_factory=list[str])
    """Why the solution failed, or why the scenario was not audited."""

    def add_findings(self, source: str, findings: SampleFindings) -> None:
        """Merge the `findings` for the trace from `source`. A mutation kind that already has a survivor is skipped."""
        known_kinds = {survivor.damage for survivor in self.survivors}
        self.survivors += [survivor for survivor in findings.survivors if survivor.damage not in known_kinds]
        self.brittle += [brittleness for brittleness in findings.brittle if brittleness not in self.brittle]
        self.sources.append(source)
        self.tried += findings.mutant_count

    def to_data(self) -> dict[str, Any]:
        """Return the JSON representation."""
        return vars(self) | {
            "survivors": [survivor._asdict() for survivor in self.survivors],
            "brittle": [brittleness._asdict() for brittleness in self.brittle],
        }


@dataclass(frozen=True)
class Audit:
    """The findings for a suite."""

    suite: str
    scenarios: list[ScenarioAudit]
    strict: bool = False
    """Whether any survivor or brittle check fails the audit."""

    @property
    def exit_code(self) -> ExitCode:
        """The exit code of `evals audit`."""
        statuses = {scenario.status for scenario in self.scenarios}
        has_gaps = any(scenario.survivors or scenario.brittle for scenario in self.scenarios)
        if statuses & {"passes-without-work", "fails-its-solution"} or (self.strict and has_gaps):
            return ExitCode.FAILED
        return ExitCode.UNMEASURED if "not-audited" in statuses else ExitCode.OK

    def to_data(self) -> dict[str, Any]:
        """Return the JSON representation."""
        return {"suite": self.suite, "scenarios": [scenario.to_data() for scenario in self.scenarios]}


def audit_plan(plan: Plan, *, cassettes: StrPath | None = None, strict: bool = False) -> Audit:
    """Mutate a passing trace of each scenario, and report the mutants that its checks accept. Nothing is stored.

    Args:
        plan: A dry-run plan without a judge. It selects the scenarios, the sandbox and the concurrency.
        cassettes: The directory of the cassettes to run the solutions against, in place of the default.
        strict: Whether any survivor or brittle check fails the audit.
    """
    tasks = [task for task in plan.tasks if not _is_judge_only(task.scenario)]
    with Store(plan.project.data_directory, create=False) as store:
        passing_traces, idle_traces = _load_stored_traces(store, plan.suite.name, tasks)

    solution_runs: dict[str, SolutionRunResult] = {}
    pending_ids = [task.scenario.id for task in tasks if task.scenario.id not in passing_traces or _needs_new_run(task)]
    # Suites in another tool's format run their commands in the caller's directory and environment, so they are not run.
    if pending_ids and not plan.suite.translation:
        solution_runs = run_solutions(plan, pending_ids, Path(cassettes).resolve() if cassettes else None)

    audits = {
        task.scenario.id: ScenarioAudit(task.scenario.id, format_path(task.file), "judge-only") for task in plan.tasks
    }
    for task in tasks:
        scenario_id = task.scenario.id
        solution_run = solution_runs.get(scenario_id, SolutionRunResult())
        idle_trace = solution_run.idle_trace or idle_traces.get(scenario_id)
        audits[scenario_id] = _audit_scenario(task, passing_traces.get(scenario_id), solution_run, idle_trace)
    return Audit(plan.suite.name, list(audits.values()), strict)


def _audit_scenario(
    task: Task, stored_trace: Trace | None, solution_run: SolutionRunResult, idle_trace: Trace | None
) -> ScenarioAudit:
    traces_by_source: dict[str, Trace] = {}
    if stored_trace:
        traces_by_source[stored_trace.run] = stored_trace
    if solution_run.passing_trace:
        traces_by_source["solution"] = solution_run.passing_trace
    if not traces_by_source and idle_trace and _is_passing(idle_trace, task):
        traces_by_source[IDLE_AGENT] = idle_trace

    audit = ScenarioAudit(task.scenario.id, format_path(task.file))
    undecided_kinds: list[str] = []
    for source, trace in traces_by_source.items():
        sample = PassingSample(trace, task.resolve_case(trace.id), _get_idle_evidence(task, idle_trace, trace.id))
        findings = audit_sample(sample)
        audit.add_findings(source, findings)
        undecided_kinds += findings.undecided_kinds

    # A stored pass outweighs a failure against a fake or a cassette.
    if solution_run.failure_reasons and not (solution_run.failed_on_simulated_service and stored_trace):
        audit.status = "fails-its-solution"
        audit.reasons = solution_run.failure_reasons
    elif any(survivor.without_work for survivor in audit.survivors):
        audit.status = "passes-without-work"
    elif not traces_by_source:
        skip_reason = solution_run.skip_reason if task.scenario.solution else None
        audit.reasons = [f"no passing trace is stored, and {skip_reason or "it has no 'solution' to run"}"]
    elif undecided_kinds:
        audit.reasons = [
            f"{', '.join(dict.fromkeys(undecided_kinds))}: the checks' results for a trial without any work are "
            f"unknown; store one with 'evals run --agent {IDLE_AGENT} --no-judge'"
        ]
    else:
        audit.status = "gaps" if audit.survivors or audit.brittle else "clean"
    return audit


def _is_judge_only(scenario: Scenario) -> bool:
    """Restrictions cannot detect missing work. With only those and `expected`, the scenario relies on its judge."""
    effective_checks = [check for check in scenario.checks if check.gating or check.weight]
    return all(map(_is_restriction, effective_checks)) if scenario.expected else not effective_checks


def _is_restriction(check: Check) -> bool:
    if isinstance(check, CountBounds):
        return check.min_count == 0
    if isinstance(check, ToolPermitted):
        return check.min == 0
    return isinstance(check, Budget | ToolForbidden | Not)


def _checks_side_effects(task: Task) -> bool:
    return bool(get_collector_names(task.case) - {"tool-calls", *get_integration_collector_names()})


def _needs_new_run(task: Task) -> bool:
    """Whether a solution trace or an idle trace would add to a stored passing trace."""
    return task.scenario.solution is not None or _checks_side_effects(task)


def _is_passing(trace: Trace, task: Task) -> bool:
    case = task.resolve_case(trace.id)
    return decide_verdict(trace, case.scenario, run_checks(trace, case)).verdict == "pass"


def _is_usable_sample(trace: Trace, task: Task) -> bool:
    """If the solution needs no call, an agent's calls are unnecessary, and no check has to detect their mutation."""
    solution = task.scenario.solution
    has_unnecessary_calls = solution and not solution.calls and trace.tool_calls
    return not has_unnecessary_calls and _is_passing(trace, task)


def _is_legitimate_pass(result: TrialResult) -> bool:
    agent_kind, _, behavior = result.agent.partition(":")
    return result.verdict == "pass" and (agent_kind != "reference" or behavior.startswith(_CORRECT_REFERENCE_BEHAVIORS))


def _load_stored_traces(store: Store, suite: str, tasks: Sequence[Task]) -> tuple[dict[str, Trace], dict[str, Trace]]:
    """Return the latest trace that passed and still passes, and the latest idle trace, each by scenario id."""
    tasks_by_id = {task.scenario.id: task for task in tasks}
    passing_traces: dict[str, Trace] = {}
    idle_traces: dict[str, Trace] = {}

    def is_relevant_run(run: Run) -> bool:
        has_idle_agent = IDLE_AGENT in run.agents
        return any(
            scenario_id in tasks_by_id and (has_idle_agent or scenario_id not in passing_traces)
            for scenario_id in run.scenarios
        )

    for run in filter(is_relevant_run, store.iter_runs(suite)):
        for result in reversed(store.list_results(run.id)):
            task = tasks_by_id.get(result.scenario)
            if task is None or result.task_hash not in (None, task.task_hash) or result.fault:
                continue
            if result.agent == IDLE_AGENT and result.scenario not in idle_traces:
                idle_traces[result.scenario] = store.load_trace(result).trace
            if result.scenario not in passing_traces and _is_legitimate_pass(result):
                trace = store.load_trace(result).trace
                if _is_usable_sample(trace, task):
                    passing_traces[result.scenario] = trace
    return passing_traces, idle_traces


def _get_idle_evidence(task: Task, idle_trace: Trace | None, trace_id: str) -> Evidence | None:
    """Return the idle trial's evidence with its id replaced by `trace_id`, because commands and paths contain it."""
    if idle_trace is None:
        return None if _checks_side_effects(task) else Evidence()
    evidence_json = dump_canonical_json(idle_trace.evidence.to_data()).decode()
    return Evidence.model_validate_json(evidence_json.replace(idle_trace.id, trace_id))
