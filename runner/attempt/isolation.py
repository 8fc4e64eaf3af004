"""Decides which trials run in the sandbox, and which are confined."""

from typing import NamedTuple, Self

from ...backend import Task
from ...contract import Run
from ..agents import Agent
from ..trial.collectors import get_collector_names
from ..trial.integrations import get_integration_collector_names

_READ_ONLY_COLLECTORS = ("tool-calls", "workspace-files", "workspace-change")


class IsolationPolicy(NamedTuple):
    """The settings of a run that determine the isolation of its trials."""

    sandbox_kind: str
    is_sandbox_explicit: bool
    rehearsal: bool
    live: bool

    @classmethod
    def from_run(cls, run: Run) -> Self:
        """Return the policy that `run` records."""
        return cls(run.sandbox or "auto", run.sandbox_explicit, run.rehearsal, run.live)

    def is_confined(self, agent: Agent) -> bool:
        """Return whether the servers and commands in the trials of `agent` must not reach anything live."""
        return not self.live and (self.rehearsal or agent.misbehaves)

    def is_sandboxed(self, agent: Agent, task: Task) -> bool:
        """Return whether the processes of `agent` itself run in the sandbox for `task`."""
        if self.sandbox_kind == "none":
            return False
        if agent.is_sandboxed:
            return task.scenario.allow_bash
        return self.is_sandbox_explicit and agent.supports_sandbox


def runs_commands(task: Task, *, runs_solution: bool) -> bool:
    """Return whether `task` has shell commands. Those of its solution count if `runs_solution`."""
    profile = task.case.profile
    scenario = task.scenario
    if profile.setup or profile.cleanup or scenario.setup or scenario.cleanup:
        return True
    if runs_solution and scenario.solution and any(call.run for call in scenario.solution.calls):
        return True
    return bool(get_collector_names(task.case) - {*_READ_ONLY_COLLECTORS, *get_integration_collector_names()})
