"""The aggregates of a run, and the exit code that follows from them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import zip_longest
from typing import Self

from .agent_summary import AgentAccumulator, AgentSummary
from .run import Run
from .sequence_view import select_items
from .trial import VERDICTS, ToolTally, TrialResult, Verdict
lazy from .summary_html import render_summary_html


class ExitCode(IntEnum):
    """The exit codes of the command line."""

    OK = 0
    FAILED = 1
    USAGE = 3
    UNMEASURED = 4
    INTERRUPTED = 130

    def with_delivery_status(self, *, delivered: bool) -> ExitCode:
        """Return `UNMEASURED` instead of `OK` if the results were not `delivered` to a required destination."""
        return ExitCode.UNMEASURED if self is ExitCode.OK and not delivered else self


@dataclass(frozen=True, slots=True)
class RunSummary:
    """A run with its results and their aggregates."""

    run: Run
    trials: Sequence[TrialResult]
    """The last attempt of each trial that the rates count."""
    every_trial: Sequence[TrialResult]
    """`trials` and those that `--repeats auto` added. The latter depend on earlier results and would bias a rate."""
    retried: Sequence[TrialResult]
    """The attempts that were retried. They count only toward cost."""
    notable_results: Sequence[TrialResult]
    """The items of `every_trial` that did not pass, or that have a warning or a note."""
    agents: list[AgentSummary]
    counts: dict[Verdict, int]
    tools: dict[str, ToolTally]
    """The call counts by tool name, excluding variant arms."""
    is_judged: bool
    unseen_variants: list[str]
    """The variants that were not tested, because they changed no text that any agent received."""

    @classmethod
    def from_results(cls, run: Run, attempts: Iterable[TrialResult]) -> Self:
        """Summarize a run.

        Args:
            run: The run.
            attempts: The latest grading of each attempt, in any order. A sequence is read one item at a time and is
                not copied, so it can be backed by a file.
        """
        if not isinstance(attempts, Sequence):
            attempts = list(attempts)
        last_indexes, retried_indexes = _partition_attempts(run, attempts)
        accumulators = {agent: AgentAccumulator(run, agent) for agent in run.agents}
        counted_indexes: list[int] = []
        notable_indexes: list[int] = []
        seen_variants: set[str | None] = set()
        verdict_counts = dict.fromkeys(VERDICTS, 0)
        tool_totals = _ToolTotals()
        is_judged = False
        for index in last_indexes:
            result = attempts[index]
            accumulators[result.agent].add_trial(result)
            verdict_counts[result.verdict] += 1
            is_judged |= result.judgement is not None
            if result.verdict != "pass" or result.notes or result.warnings:
                notable_indexes.append(index)
            if result.variant_seen:
                seen_variants.add(result.variant)
            if run.is_counted_in_rates(result.trial):
                counted_indexes.append(index)
                if not result.variant:
                    tool_totals.add_tallies(result.tools)
        for index in retried_indexes:
            result = attempts[index]
            accumulators[result.agent].add_cost(result)
        return cls(
            run,
            trials=select_items(attempts, counted_indexes),
            every_trial=select_items(attempts, last_indexes),
            retried=select_items(attempts, retried_indexes),
            notable_results=select_items(attempts, notable_indexes),
            agents=[accumulator.build_summary() for accumulator in accumulators.values()],
            counts=verdict_counts,
            tools=tool_totals.to_tallies(),
            is_judged=is_judged,
            unseen_variants=[name for name in run.variant_names if name not in seen_variants],
        )

    def __repr__(self) -> str:
        counts = ", ".join(f"{count} {verdict}" for verdict, count in self.counts.items())
        return f"<{self.run.kind or 'Run'} {self.run.id} of {self.run.suite}: {counts}>"

    def _repr_html_(self) -> str:
        return render_summary_html(self)

    @property
    def not_run(self) -> int:
        """The number of planned trials that have no result."""
        return sum(agent.not_run for agent in self.agents)

    @property
    def running(self) -> int | None:
        """The number of trials in `not_run` that are running now. None unless the run is in progress."""
        counts = [agent.running for agent in self.agents if agent.running is not None]
        return sum(counts) if counts else None

    def with_running_trials(self, running_agents: Iterable[str]) -> Self:
        """Return a copy that is marked as in progress. `running_agents` has the agent of each running trial."""
        counts = Counter(running_agents)
        agents = [replace(agent, running=min(agent.not_run, counts[agent.agent])) for agent in self.agents]
        return replace(self, agents=agents)

    @property
    def unchanged_trials(self) -> list[TrialResult]:
        """`trials` without the variant arms, which do not measure the unmodified subject."""
        return [result for result in self.trials if not result.variant]

    @property
    def exit_code(self) -> ExitCode:
        if self._has_gating_failure():
            return ExitCode.FAILED
        if self._is_inconclusive() or self.not_run or self.unseen_variants:
            return ExitCode.UNMEASURED
        return ExitCode.OK

    def _has_gating_failure(self) -> bool:
        thresholds = self.run.thresholds
        if thresholds is None:
            return bool(self.counts["fail"] or self.counts["wrong-subject"])
        if thresholds.behavior == "informational":
            return False
        return any(
            agent.has_failure if agent.threshold is None else agent.is_below_threshold() for agent in self.agents
        )

    def _is_inconclusive(self) -> bool:
        """Return whether the inconclusive trials could have changed the outcome, or an agent has no decided trial."""
        if self.run.thresholds is None:
            return bool(self.counts["inconclusive"])
        for agent in self.agents:
            if self.run.scenarios and not agent.rate.decided:
                return True
            if agent.rate.inconclusive and (
                agent.threshold is None or agent.is_below_threshold(include_unmeasured=True)
            ):
                return True
        return False


def _partition_attempts(run: Run, attempts: Sequence[TrialResult]) -> tuple[list[int], list[int]]:
    """Return the indexes of the last attempts and of the retried attempts, ordered by scenario, agent and trial."""
    scenario_order = {scenario: index for index, scenario in enumerate(run.scenarios)}
    agent_order = {agent: index for index, agent in enumerate(run.agents)}
    keys = sorted(
        (scenario_order[result.scenario], agent_order[result.agent], result.trial, result.attempt, index)
        for index, result in enumerate(attempts)
    )
    last_indexes: list[int] = []
    retried_indexes: list[int] = []
    for key, next_key in zip_longest(keys, keys[1:], fillvalue=()):
        is_same_trial = key[:3] == next_key[:3]
        if is_same_trial:
            retried_indexes.extend(key[4:])
        else:
            last_indexes.extend(key[4:])
    return last_indexes, retried_indexes


class _ToolTotals:
    """Sums tool tallies by tool name. It uses counters because assigning to a pydantic field is much slower."""

    def __init__(self) -> None:
        self._calls: Counter[str] = Counter()
        self._errors: Counter[str] = Counter()
        self._injected_faults: Counter[str] = Counter()
        self._sample_errors: dict[str, str | None] = {}

    def add_tallies(self, tallies: dict[str, ToolTally]) -> None:
        for name, tally in tallies.items():
            self._calls[name] += tally.calls
            if tally.errors or tally.spoilt:
                self._errors[name] += tally.errors
                self._injected_faults[name] += tally.spoilt
                self._sample_errors[name] = self._sample_errors.get(name) or tally.sample_error

    def to_tallies(self) -> dict[str, ToolTally]:
        return {
            name: ToolTally(
                calls=call_count,
                errors=self._errors[name],
                sample_error=self._sample_errors.get(name),
                spoilt=self._injected_faults[name],
            )
            for name, call_count in self._calls.items()
        }
