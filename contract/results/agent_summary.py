"""The aggregates of one agent in a run. They are computed incrementally, so results need not fit in memory."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from ..statistics.rates import MAX_K, Rate, RateCounter, estimate_pass_at_k, estimate_pass_hat_k
from ..statistics.stopping import StoppingStatus
from ..trace.models import InjectedKind, Usage
from .run import Run
from .trial import TrialResult

_USAGE_FIELDS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "cost_usd")


class _UsageAccumulator:
    def __init__(self) -> None:
        self._totals: dict[str, float] = {}
        self._is_cost_estimated = False

    def add_usage(self, usage: Usage) -> None:
        for name in _USAGE_FIELDS:
            if (amount := getattr(usage, name)) is not None:
                self._totals[name] = self._totals.get(name, 0) + amount
        self._is_cost_estimated |= usage.cost_estimated

    def to_usage(self) -> Usage:
        return Usage.model_validate(self._totals | {"cost_estimated": self._is_cost_estimated})


def sum_usage(usages: Iterable[Usage]) -> Usage:
    """Sum each field over the `usages` that report it. A field that none reports is None."""
    accumulator = _UsageAccumulator()
    for usage in usages:
        accumulator.add_usage(usage)
    return accumulator.to_usage()


def was_subject_found(result: TrialResult) -> bool | None:
    """Return whether the `subject.used` checks of `result` passed, or its verdict if it has no such check.

    Returns None if that is undecided.
    """
    statuses = {check.status for check in result.checks if check.type == "subject.used"}
    if not statuses:
        return result.passed
    if "fail" in statuses:
        return False
    return None if "error" in statuses else True


@dataclass(frozen=True, slots=True)
class Recovery:
    """The pass rate of the trials in which a fault was injected."""

    rate: Rate
    by_kind: dict[InjectedKind, Rate]
    not_met: int
    """The number of trials whose scenario has `faults` but in which none was triggered. The rates exclude them."""


@dataclass(frozen=True, slots=True)
class TriggerRate:
    """How often the skill `name` was loaded, in the trials that should load it or in those that should not."""

    name: str
    should_load: bool
    rate: Rate


@dataclass(frozen=True, slots=True)
class AgentSummary:
    """The rates and costs of one agent in a run."""

    agent: str
    rate: Rate
    found: Rate | None
    """The rate at which the agent used the subject in `find` scenarios."""
    works: Rate | None
    """The pass rate of `use` scenarios."""
    pass_at_k: list[float | None]
    pass_hat_k: list[float | None]
    not_run: int
    usage: Usage
    unpriced: int
    """The number of trials with an unknown model cost."""
    actor_cost_usd: float | None
    threshold: float | None
    """The required pass rate, in percent."""
    skills: dict[str, Rate]
    """The pass rate of each other scenario type that has a label."""
    flaky: list[str]
    """The scenarios with both a passed and a failed trial."""
    recovery: Recovery | None
    stopping_statuses: dict[str, StoppingStatus]
    """With `--repeats auto`: the status of each scenario's sequential test."""
    trigger_rates: list[TriggerRate]
    running: int | None = None
    """The number of trials in `not_run` that are running now. None unless the run is in progress."""

    @property
    def has_failure(self) -> bool:
        """Whether any trial failed, including those that `--repeats auto` added."""
        tallies = [*self.rate.tallies, *(status.tally for status in self.stopping_statuses.values())]
        return any(passes < decided for passes, decided in tallies)

    @property
    def threshold_status(self) -> Literal["met", "missed", "not shown"] | None:
        """The outcome against the threshold, if there is one. "not shown" means that undecided trials could miss it."""
        if self.threshold is None:
            return None
        if self.is_below_threshold():
            return "missed"
        if not self.rate.decided or self.is_below_threshold(include_unmeasured=True):
            return "not shown"
        return "met"

    def is_below_threshold(self, *, include_unmeasured: bool = False) -> bool:
        """Return whether the agent has a threshold and misses it.

        Args:
            include_unmeasured: Count inconclusive trials and trials that did not run as failures.
        """
        if self.threshold is None:
            return False
        # If the sequential tests of all scenarios agree, they are stronger evidence than the initial trials.
        states = {status.state for status in self.stopping_statuses.values()}
        if states in ({"above"}, {"below"}):
            return states == {"below"}
        trial_count = self.rate.decided
        if include_unmeasured:
            trial_count += self.rate.inconclusive + self.not_run
        return self.rate.passes * 100 < self.threshold * trial_count - 1e-9


class AgentAccumulator:
    """Accumulates the results of `agent` in `run` into an `AgentSummary`."""

    def __init__(self, run: Run, agent: str) -> None:
        self._run = run
        self._agent = agent
        self._pass_counter = RateCounter()
        self._recovery_counter = RateCounter()
        self._counters_by_skill: defaultdict[str, RateCounter] = defaultdict(RateCounter)
        self._counters_by_fault_kind: defaultdict[InjectedKind, RateCounter] = defaultdict(RateCounter)
        self._outcomes_by_scenario: defaultdict[str, dict[int, bool | None]] = defaultdict(dict)
        self._counters_by_trigger: defaultdict[tuple[str, bool], RateCounter] = defaultdict(RateCounter)
        self._counted_trial_count = 0
        self._unpriced_count = 0
        self._untriggered_fault_count = 0
        self._usage = _UsageAccumulator()
        self._actor_cost_usd: float | None = None

    def add_cost(self, result: TrialResult) -> None:
        """Add only the usage and cost of `result`, as for an attempt that was retried."""
        self._usage.add_usage(result.usage)
        if result.actor_cost_usd is not None:
            self._actor_cost_usd = (self._actor_cost_usd or 0) + result.actor_cost_usd

    def add_trial(self, result: TrialResult) -> None:
        """Add the outcome and cost of `result`, the last attempt of a trial."""
        scenario = result.scenario
        passed = result.passed
        self.add_cost(result)
        if result.usage.cost_usd is None:
            self._unpriced_count += 1
        if self._run.auto_repeats:
            self._outcomes_by_scenario[scenario][result.trial] = passed
        if not self._run.is_counted_in_rates(result.trial):
            return
        self._counted_trial_count += 1
        self._pass_counter.add_outcome(scenario, passed)
        for trigger in result.skill_triggers or ():
            self._counters_by_trigger[trigger.name, trigger.expected].add_outcome(scenario, trigger.loaded)
        if result.injected:
            self._recovery_counter.add_outcome(scenario, passed)
            for kind in set(result.injected):
                self._counters_by_fault_kind[kind].add_outcome(scenario, passed)
            # The rates by scenario type measure the subject, so they exclude trials with an injected fault.
            return
        if result.injected is not None and not result.fault:
            self._untriggered_fault_count += 1
        if result.skill:
            outcome = was_subject_found(result) if result.skill == "find" else passed
            self._counters_by_skill[result.skill].add_outcome(scenario, outcome)

    def build_summary(self) -> AgentSummary:
        """Return the summary of the results added so far."""
        run = self._run
        rate = self._pass_counter.to_rate()
        statuses = self._compute_stopping_statuses()
        skill_rates = {skill: counter.to_rate() for skill, counter in self._counters_by_skill.items()}
        found_rate = skill_rates.pop("find", None)
        works_rate = skill_rates.pop("use", None)
        k_values = range(1, min(run.repeats, MAX_K) + 1)
        missing_auto_repeat_count = sum(
            trial_number not in self._outcomes_by_scenario[scenario]
            for scenario, status in statuses.items()
            for trial_number in range(run.repeats + 1, status.required_trials + 1)
        )
        tallies = self._pass_counter.tallies | {scenario: status.tally for scenario, status in statuses.items()}
        return AgentSummary(
            agent=self._agent,
            rate=rate,
            found=found_rate,
            works=works_rate,
            pass_at_k=[estimate_pass_at_k(rate.tallies, k) for k in k_values],
            pass_hat_k=[estimate_pass_hat_k(rate.tallies, k) for k in k_values],
            not_run=run.trials_per_agent - self._counted_trial_count + missing_auto_repeat_count,
            usage=self._usage.to_usage(),
            unpriced=self._unpriced_count,
            actor_cost_usd=self._actor_cost_usd,
            threshold=run.get_threshold(self._agent),
            skills={skill: skill_rates[skill] for skill in run.skill_labels if skill in skill_rates},
            flaky=[scenario for scenario, (passes, decided) in tallies.items() if 0 < passes < decided],
            recovery=self._build_recovery(),
            stopping_statuses=statuses,
            trigger_rates=[
                TriggerRate(name, should_load, self._counters_by_trigger[name, should_load].to_rate())
                for name, should_load in sorted(self._counters_by_trigger, key=lambda key: (key[0], not key[1]))
            ],
        )

    def _build_recovery(self) -> Recovery | None:
        counters = self._counters_by_fault_kind
        if not counters and not self._untriggered_fault_count:
            return None
        return Recovery(
            rate=self._recovery_counter.to_rate(),
            by_kind={kind: counters[kind].to_rate() for kind in sorted(counters)},
            not_met=self._untriggered_fault_count,
        )

    def _compute_stopping_statuses(self) -> dict[str, StoppingStatus]:
        if self._run.auto_repeats is None:
            return {}
        rule = self._run.auto_repeats.get_stopping_rule(self._agent)
        return {scenario: rule.compute_status(self._outcomes_by_scenario[scenario]) for scenario in self._run.scenarios}
