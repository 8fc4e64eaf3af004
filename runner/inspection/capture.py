"""Run agent CLIs against a loopback model, and keep the traces of what they sent."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from starlette.responses import JSONResponse

from ...backend import Redactor, Suite, Task
from ...contract import AgentSpec, Case, Run, Scenario, Selection, Trace, UsageError
from ..agents import Agent
from ..agents.cli.base import CliAgent
from ..attempt.lifecycle import run_attempt
from ..transcripts import Transcript, get_time_ms
from ..trial.context import Trial
from ..trial.run_context import RunContext

_TIMEOUT_SECONDS = 120
_SCENARIO_ID = "inspect"
# No CLI retries a 400, so each exits after its first request and calls no tool.
_MODEL_RESPONSE = JSONResponse(
    {"type": "error", "error": {"type": "invalid_request_error", "code": 400, "message": "inspection complete"}}, 400
)


@dataclass(frozen=True, slots=True)
class AgentCapture:
    """The traces of one agent CLI."""

    trace: Trace
    """With the agent's own settings."""
    expanded_trace: Trace | None
    """With tool search off, if it is on in `trace`. It has the definitions that a search would return."""


class _DefinitionReader(Agent):
    """Keeps the definitions that the MCP proxy offers, and does nothing else."""

    def __init__(self) -> None:
        super().__init__(AgentSpec(name="definitions", kind="definitions"))
        self.definitions: dict[str, list[dict[str, Any]]] = {}

    def run(self, trial: Trial) -> Transcript:
        self.definitions = dict(trial.call_log.tool_definitions)
        return Transcript()


def capture_requests(
    suite: Suite, agents: Sequence[CliAgent], environ: Mapping[str, str], redactor: Redactor
) -> tuple[dict[str, list[dict[str, Any]]], list[AgentCapture]]:
    """Start each of `agents` with the MCP servers of `suite`.

    Args:
        suite: Provides the servers. No scenario, `setup` or `cleanup` command runs.
        agents: The agent CLIs, which must be installed.
        environ: The variables that the servers' settings refer to.
        redactor: Removes secrets from the result.

    Returns:
        The `tools/list` entries by server name, and a capture for each of `agents`.

    Raises:
        UsageError: The tools could not be listed.
    """
    task = _build_task(suite)
    run = Run(
        id=f"inspect-{get_time_ms()}",
        suite=suite.name,
        series=suite.name,
        started_at=get_time_ms(),
        agents=[agent.name for agent in agents],
        scenarios=[_SCENARIO_ID],
        repeats=1,
        selection=Selection(),
        skill_labels={},
        wrong_subject_label=suite.profile.wrong_subject_label,
    )
    with RunContext(run, suite, dict(environ), redactor, sandboxes=None) as context:
        reader = _DefinitionReader()
        if fault := run_attempt(context, task, reader, 1, 1)[0].trace.fault:
            raise UsageError(f"the tools could not be listed: {fault.message}")
        with context.get_loopback_server().mount_app(_MODEL_RESPONSE) as model_url, ThreadPoolExecutor() as pool:
            try:
                captures = list(pool.map(partial(_capture_agent, context, task, model_url), agents))
            finally:
                context.interrupt.set()
    return redactor.redact_value(reader.definitions), captures


def _build_task(suite: Suite) -> Task:
    """Return a task that grants every tool. It has the first scenario's fixtures and `env`, which a server may need."""
    profile = suite.profile.model_copy(update={"setup": [], "cleanup": [], "evidence": []})
    settings = {"id": _SCENARIO_ID, "prompt": "Reply with OK.", "expected": "OK", "timeoutSecs": _TIMEOUT_SECONDS}
    scenario = Scenario.model_validate(settings)
    if not profile.mcp:
        # The default server has only the tools that are named.
        scenario.tools = list(dict.fromkeys(tool for task in suite.tasks for tool in task.scenario.tools or ()))
    task = Task(Case(scenario, profile), suite.profile_file.path, b"{}", "", [], None, {}, None)
    if not suite.tasks:
        return task
    scenario.env = suite.tasks[0].scenario.env
    return replace(task, fixtures=suite.tasks[0].fixtures)


def _capture_agent(context: RunContext, task: Task, model_url: str, agent: CliAgent) -> AgentCapture:
    # An agent's own variables take precedence over the environment, so no real key or URL is used.
    model_env = dict.fromkeys(agent.key_variables, "inspection-key") | {agent.provider.url_variable: model_url}

    def run_agent(trial_number: int, *, tool_search: bool) -> Trace:
        arm = copy(agent)
        arm.spec = agent.spec.model_copy(update={"env": agent.spec.env | model_env, "tool_search": tool_search})
        return run_attempt(context, task, arm, trial_number, 1)[0].trace

    trace = run_agent(1, tool_search=agent.spec.tool_search)
    return AgentCapture(trace, run_agent(2, tool_search=False) if trace.tool_search else None)
