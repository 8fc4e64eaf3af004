"""The baseline file: the pinned tallies of a run, against which later runs are tested for regressions."""

from collections.abc import Sequence
from typing import Self

from pydantic import Field, model_validator

from ..base import Count, Spec
from ..results.summary import RunSummary
from ..results.trial import TrialResult
from ..statistics.rates import Tally
from .grouping import group_by, group_by_scenario, tally_results


class PinnedTally(Spec):
    """The trial counts of one agent on one scenario."""

    passes: Count
    decided: Count

    @model_validator(mode="after")
    def _validate_counts(self) -> Self:
        if self.passes > self.decided:
            raise ValueError(f"'passes' is more than 'decided' ({self.passes} > {self.decided}); correct the counts")
        return self


class PinnedScenario(Spec):
    """A scenario's hash, and its tallies by agent."""

    hash: str | None = None
    agents: dict[str, PinnedTally]

    @classmethod
    def from_results(cls, results: Sequence[TrialResult]) -> Self:
        """Pin `results`, which all belong to one scenario."""
        results_by_agent = group_by(results, lambda result: result.agent)
        agents = {
            agent: PinnedTally(**tally_results(results_by_agent[agent])._asdict()) for agent in sorted(results_by_agent)
        }
        return cls(hash=results[0].scenario_hash, agents=agents)

    @property
    def has_pass(self) -> bool:
        """Whether any agent passed at least one trial."""
        return any(tally.passes for tally in self.agents.values())


class Baseline(Spec):
    """The contents of a baseline file."""

    version: int = Field(ge=1, le=1)
    suite: str
    run: str
    rehearsal: bool
    replayed: bool = False
    judged: bool
    scenarios: dict[str, PinnedScenario] = Field(min_length=1)

    @classmethod
    def from_summary(cls, summary: RunSummary) -> Self:
        """Pin the trials in `summary`, excluding variant arms."""
        run = summary.run
        results_by_scenario = group_by_scenario(summary.unchanged_trials)
        return cls(
            version=1,
            suite=run.suite,
            run=run.id,
            rehearsal=run.rehearsal,
            replayed=run.replayed,
            judged=any(result.judgement for result in summary.trials),
            scenarios={
                scenario: PinnedScenario.from_results(results_by_scenario[scenario])
                for scenario in sorted(results_by_scenario)
            },
        )

    @property
    def agents(self) -> list[str]:
        return sorted({agent for scenario in self.scenarios.values() for agent in scenario.agents})

    def get_tallies(self, agent: str) -> dict[str, Tally]:
        """Return the tallies of `agent` by scenario ID, omitting scenarios without a decided trial."""
        tallies: dict[str, Tally] = {}
        for scenario_id, scenario in self.scenarios.items():
            pinned = scenario.agents.get(agent)
            if pinned and pinned.decided:
                tallies[scenario_id] = Tally(pinned.passes, pinned.decided)
        return tallies

    def match_agents(self, agents: Sequence[str]) -> dict[str, str]:
        """Map a run's `agents` to the pinned agents with the same names.

        If both sides have exactly one agent, they match regardless of name, as after a model upgrade.
        """
        pinned_agents = self.agents
        if len(agents) == len(pinned_agents) == 1:
            return {agents[0]: pinned_agents[0]}
        return {agent: agent for agent in agents if agent in pinned_agents}
