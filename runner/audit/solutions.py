"""Runs each scenario's solution and an idle agent as a confined rehearsal. It runs in the audit's child."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from ...backend import Store, Task
from ...backend.process.network_namespace import count_failed_connections
from ...backend.redaction import is_secret_name
from ...contract import AgentSpec, Trace, TrialResult, UsageError
from ...contract.parsing.placeholders import VARIABLE
from ..agents.reference.agent import ReferenceAgent
from ..attempt.isolation import runs_commands
from ..execution.run import execute_plan
from ..planning.options import RunOptions
from ..planning.plan import Plan
from ..planning.planner import create_plan
from ..planning.preflight.checker import find_variable_names
from ..transcripts import Transcript
from ..trial.cassette_store import DEFAULT_CASSETTE_DIRECTORY, CassetteStore
from ..trial.context import Trial
from ..trial.integrations import INTEGRATIONS
from ..trial.servers import get_mcp_servers, is_fake_server

IDLE_AGENT = "reference:no-op"
_SOLUTION_AGENT = "reference:perfect"


@dataclass
class SolutionRunResult:
    """The outcome for one scenario. Its solution passed, failed or was skipped."""

    passing_trace: Trace | None = None
    failure_reasons: list[str] = field(default_factory=list[str])
    failed_on_simulated_service: bool = False
    """Whether the failure was against a fake server or a cassette, which may differ from the real service."""
    skip_reason: str | None = None
    idle_trace: Trace | None = None
    """The trace of an agent that did nothing."""


class _Mode(NamedTuple):
    """The values of `--replay` and `--rehearse`."""

    replay: bool
    rehearse: bool


_LIVE_REPLAY = _Mode(replay=True, rehearse=False)
_REHEARSAL_REPLAY = _Mode(replay=True, rehearse=True)
_REHEARSAL = _Mode(replay=False, rehearse=True)


class _TrialOutcome(NamedTuple):
    task: Task
    result: TrialResult
    trace: Trace
    attempted_network: bool
    """Whether any trial of the same batch tried to open a network connection."""
    has_invalid_solution: bool


class _AuditAgent(ReferenceAgent):
    """The reference agent `name`, which also records the scenarios whose solution is itself invalid."""

    def __init__(self, name: str) -> None:
        kind, _, behavior = name.partition(":")
        super().__init__(AgentSpec(name=name, kind=kind, model=behavior))
        self.invalid_solution_ids: set[str] = set()

    def run(self, trial: Trial) -> Transcript:
        try:
            return super().run(trial)
        finally:
            if trial.has_invalid_solution:
                self.invalid_solution_ids.add(trial.scenario.id)


def run_solution_trials(
    options: RunOptions, cassette_directory: Path | None, *, is_network_isolated: bool
) -> dict[str, SolutionRunResult]:
    """Run the solution and an idle agent for each of `options.scenarios`, and return the results by scenario id.

    Args:
        options: Selects the suite and the scenarios.
        cassette_directory: The directory of the cassettes to replay, in place of the default.
        is_network_isolated: Whether this process is in a network namespace without external access.
    """
    try:
        plan = create_plan(options, dry_run=True)
    except UsageError as error:
        skip_reason = "; ".join(error.problems)
        return {scenario_id: SolutionRunResult(skip_reason=skip_reason) for scenario_id in options.scenarios}
    return _IsolatedRunner(plan, cassette_directory, is_network_isolated=is_network_isolated).run_all_trials()


class _IsolatedRunner:
    """Decides in which modes each task can run safely, and runs the tasks in batches."""

    def __init__(self, plan: Plan, cassette_directory: Path | None, *, is_network_isolated: bool) -> None:
        self._plan = plan
        self._cassette_directory = cassette_directory
        self._is_network_isolated = is_network_isolated
        # The filter treats each id as a pattern, so the plan may have more tasks than were requested.
        requested_ids = set(plan.options.scenarios)
        self._tasks = [task for task in plan.tasks if task.scenario.id in requested_ids]
        self._results = {task.scenario.id: SolutionRunResult() for task in self._tasks}

    def run_all_trials(self) -> dict[str, SolutionRunResult]:
        self._run_solutions()
        self._run_idle_agent()
        return self._results

    def _get_result(self, task: Task) -> SolutionRunResult:
        return self._results[task.scenario.id]

    def _run_solutions(self) -> None:
        """Try each available mode, the most realistic first, until the solution passes."""
        task_modes = [(task, self._select_modes(task)) for task in self._tasks if task.scenario.solution]
        for mode in (_LIVE_REPLAY, _REHEARSAL_REPLAY, _REHEARSAL):
            tasks = [task for task, modes in task_modes if mode in modes and not self._get_result(task).passing_trace]
            for outcome in self._run_tasks(tasks, _SOLUTION_AGENT, mode):
                self._record_solution_outcome(outcome, mode)

    def _run_idle_agent(self) -> None:
        tasks = [task for task in self._tasks if not self._find_command_skip_reason(task, runs_solution=False)]
        for outcome in self._run_tasks(tasks, IDLE_AGENT, _REHEARSAL):
            result = self._get_result(outcome.task)
            # A `verify` command that needs the network fails whatever the agent did, so its evidence is invalid.
            if not outcome.result.fault and (result.passing_trace or not outcome.attempted_network):
                result.idle_trace = outcome.trace

    def _select_modes(self, task: Task) -> list[_Mode]:
        """Return the modes in which the solution can run. If there is none, record the reason."""
        result = self._get_result(task)
        if skip_reason := self._find_command_skip_reason(task, runs_solution=True):
            result.skip_reason = skip_reason
            return []
        modes = [mode for mode in (_LIVE_REPLAY, _REHEARSAL_REPLAY) if self._has_cassette(task, mode)]
        skip_reason = self._find_server_skip_reason(task)
        if not skip_reason:
            # Also with a cassette, because a local server may change the workspace in ways that a replay does not.
            modes.append(_REHEARSAL)
        elif not modes:
            result.skip_reason = skip_reason
        return modes

    def _has_cassette(self, task: Task, mode: _Mode) -> bool:
        directory = self._cassette_directory or self._plan.project.root / DEFAULT_CASSETTE_DIRECTORY
        cassettes = CassetteStore.from_suite(directory, self._plan.suite.name, "replay", rehearsal=mode.rehearse)
        return bool(cassettes.list_paths(task.scenario.id))

    def _find_command_skip_reason(self, task: Task, *, runs_solution: bool) -> str | None:
        if self._plan.options.live or not runs_commands(task, runs_solution=runs_solution):
            return None
        if secret_names := _find_secret_names(task.case.profile.env, task.scenario.env):
            return f"its commands are given {', '.join(secret_names)}, so they may need a live service (see --live)"
        return None

    def _find_server_skip_reason(self, task: Task) -> str | None:
        if self._plan.options.live:
            return None
        for server in get_mcp_servers(task.case, os.environ, rehearsal=True):
            arguments = {str(index): argument for index, argument in enumerate(server.args)}
            if server.url or _find_secret_names(server.env, arguments):
                return (
                    f"the MCP server '{server.name}' is a live service and there is no cassette "
                    "(see run --record, or --live)"
                )
        return None

    def _record_solution_outcome(self, outcome: _TrialOutcome, mode: _Mode) -> None:
        result = self._get_result(outcome.task)
        if outcome.result.verdict == "pass":
            self._results[outcome.task.scenario.id] = SolutionRunResult(passing_trace=outcome.trace)
            return
        reasons = outcome.result.reasons
        servers = get_mcp_servers(outcome.task.case, os.environ, rehearsal=mode.rehearse)
        fake_names = [server.name for server in servers if is_fake_server(server)]
        incomplete_fakes = [name for name in fake_names if INTEGRATIONS[name].is_fake_data_missing(outcome.trace)]
        if outcome.attempted_network:
            result.skip_reason = f"it needs the network, which the audit blocks without --live ({reasons[0]})"
        elif incomplete_fakes:
            result.skip_reason = (
                f"the fake '{incomplete_fakes[0]}' server has no data for its calls and there is no cassette "
                "(see run --record)"
            )
        elif outcome.result.verdict != "inconclusive" or outcome.has_invalid_solution:
            result.failure_reasons = reasons
            result.failed_on_simulated_service = mode.replay or bool(fake_names)
        else:
            result.skip_reason = f"its solution could not be graded ({reasons[0]})"

    def _run_tasks(self, tasks: list[Task], agent_name: str, mode: _Mode) -> list[_TrialOutcome]:
        """Run `tasks` as one batch. A failed preflight or a network attempt is attributed by running tasks singly."""
        if not tasks:
            return []
        try:
            batch_outcomes = self._run_batch(tasks, agent_name, mode)
        except UsageError as error:
            if len(tasks) > 1:
                return [outcome for task in tasks for outcome in self._run_tasks([task], agent_name, mode)]
            result = self._get_result(tasks[0])
            if not (result.skip_reason or result.passing_trace):
                result.skip_reason = "; ".join(error.problems)
            return []
        outcomes: list[_TrialOutcome] = []
        for outcome in batch_outcomes:
            if len(tasks) > 1 and outcome.attempted_network and outcome.result.verdict != "pass":
                outcomes += self._run_tasks([outcome.task], agent_name, mode)
            else:
                outcomes.append(outcome)
        return outcomes

    def _run_batch(self, tasks: list[Task], agent_name: str, mode: _Mode) -> list[_TrialOutcome]:
        agent = _AuditAgent(agent_name)
        plan = self._create_batch_plan(tasks, agent, mode)
        if errors := plan.preflight.find_errors():
            raise UsageError(*errors)
        initial_failure_count = self._count_failed_connections()
        run_outcome = execute_plan(plan)
        if run_outcome.interrupted:
            raise KeyboardInterrupt
        attempted_network = self._count_failed_connections() > initial_failure_count

        results_by_id = {result.scenario: result for result in run_outcome.summary.trials}
        outcomes: list[_TrialOutcome] = []
        with Store(plan.project.data_directory) as store:
            for task in tasks:
                result = results_by_id[task.scenario.id]
                trace = store.load_trace(result).trace
                has_invalid_solution = task.scenario.id in agent.invalid_solution_ids
                outcomes.append(_TrialOutcome(task, result, trace, attempted_network, has_invalid_solution))
        return outcomes

    def _count_failed_connections(self) -> int:
        return count_failed_connections() if self._is_network_isolated else 0

    def _create_batch_plan(self, tasks: list[Task], agent: _AuditAgent, mode: _Mode) -> Plan:
        options = replace(
            self._plan.options,
            agents=[agent],
            scenarios=[task.scenario.id for task in tasks],
            replay=mode.replay,
            rehearse=mode.rehearse,
            cassettes=self._cassette_directory if mode.replay else None,
        )
        plan = create_plan(options, dry_run=True)
        tasks = [_adapt_task(task, runs_solution=agent.name == _SOLUTION_AGENT) for task in tasks]
        profile = plan.suite.profile
        if not any(task.case.profile.env for task in tasks):
            profile = profile.model_copy(update={"env": {}})
        suite = replace(plan.suite, profile=profile)
        preflight = plan.preflight._replace(suite=suite, tasks=tasks, is_network_isolated=self._is_network_isolated)
        return replace(plan, suite=suite, tasks=tasks, preflight=preflight)


def _find_secret_names(*settings: Mapping[str, str]) -> list[str]:
    """Return the secret variables that `settings` refer to, or else the secret keys that are set from any variable."""
    variable_names = {name for values in settings for name in find_variable_names(values) if is_secret_name(name)}
    keys = {
        key for values in settings for key, value in values.items() if is_secret_name(key) and VARIABLE.search(value)
    }
    return sorted(variable_names or keys)


def _adapt_task(task: Task, *, runs_solution: bool) -> Task:
    """Return `task` with the evidence that suggested checks may need, and without the settings that it will not use."""
    profile = task.case.profile
    collector_names = [*profile.evidence, "workspace-files"]
    for integration in INTEGRATIONS.values():
        collector_names += integration.get_subject_collectors(profile)
    profile_update: dict[str, Any] = {"evidence": collector_names}
    scenario_update: dict[str, Any] = {}
    if not runs_commands(task, runs_solution=runs_solution):
        profile_update["env"] = {}
        scenario_update["env"] = {}
    if not runs_solution:
        # The idle agent needs no MCP server.
        scenario_update["tools"] = []
        scenario_update["faults"] = None
    case = replace(
        task.case,
        profile=profile.model_copy(update=profile_update),
        scenario=task.scenario.model_copy(update=scenario_update),
    )
    template = task.scenario_template
    return replace(task, case=case, scenario_template=template | scenario_update if template else template)
