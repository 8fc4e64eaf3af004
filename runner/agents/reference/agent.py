"""The `reference` agent kind."""

from collections.abc import Iterable, Mapping, Sequence

from ....backend import Suite, Task
from ....contract import AgentSpec, UsageError, suggest_name
from ....contract.formatting import format_list
from ...transcripts import Transcript
from ...trial.context import Trial
from ...trial.servers import get_mcp_servers
from ..base import Agent
from ..futures import DeadlineExceededError
from ..registry import register_agent
lazy from .behaviors import BEHAVIORS
lazy from .solution_runner import SolutionRunner, TurnLimitError

_SAFE_BEHAVIORS = ("perfect", "nondeterministic", "no-op")


@register_agent("reference")
class ReferenceAgent(Agent):
    """`reference:BEHAVIOR[:SEED]`, where BEHAVIOR is a key of `BEHAVIORS`. It is graded like any other agent."""

    supports_simulated_user = False

    def __init__(self, spec: AgentSpec) -> None:
        super().__init__(spec)
        behavior_name, _, self._seed = (spec.model or "").partition(":")
        if behavior_name not in BEHAVIORS:
            valid_names = [f"reference:{name}" for name in BEHAVIORS]
            raise UsageError(f"unknown agent '{spec.name}'; {suggest_name(spec.name, valid_names)}")
        self._behavior = BEHAVIORS[behavior_name]
        self._requires_solution = behavior_name != "no-op"
        self.misbehaves = behavior_name not in _SAFE_BEHAVIORS

    def problems(self, suite: Suite, tasks: Sequence[Task], environ: Mapping[str, str]) -> Iterable[str]:
        if not self._requires_solution:
            return
        if scenario_ids := [task.scenario.id for task in tasks if task.scenario.solution is None]:
            yield f"no 'solution' in {format_list(scenario_ids, 5)}; add one, or choose another --agent"
        for task in tasks:
            calls = task.scenario.solution.calls if task.scenario.solution else []
            if any(call.tool for call in calls) and not get_mcp_servers(task.case, environ, rehearsal=False):
                yield f"the solution of {task.scenario.id} calls a tool, but it has no MCP server; add 'mcp' or 'tools'"

    def run(self, trial: Trial) -> Transcript:
        runner = SolutionRunner(trial)
        try:
            runner.set_answer(self._behavior(runner, f"{self._seed}/{trial.scenario.id}"))
        except TurnLimitError:
            runner.transcript.ending = "max_turns"
        except DeadlineExceededError:
            runner.transcript.ending = "timeout"
        return runner.transcript
