"""Pass rates over repeated trials. The sampling unit is the scenario, because its repeats are correlated."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import comb, sqrt
from typing import NamedTuple

Z_95 = 1.959964
MAX_K = 100


class Tally(NamedTuple):
    """The number of passed trials and of decided (not inconclusive) trials, usually of one scenario."""

    passes: int
    decided: int


def sum_tallies(tallies: Iterable[Tally]) -> Tally:
    """Return the element-wise sum of `tallies`."""
    passes = 0
    decided = 0
    for tally in tallies:
        passes += tally.passes
        decided += tally.decided
    return Tally(passes, decided)


def compute_wilson_interval(rate: float, size: int) -> tuple[float, float]:
    """Return the 95% Wilson score interval for the proportion `rate` in a sample of `size` items."""
    adjustment = Z_95**2 / size
    center = rate + adjustment / 2
    margin = Z_95 * sqrt(rate * (1 - rate) / size + adjustment / (4 * size))
    low = 0.0 if rate == 0 else (center - margin) / (1 + adjustment)
    high = 1.0 if rate == 1 else (center + margin) / (1 + adjustment)
    return low, high


def estimate_pass_hat_k(tallies: Sequence[Tally], k: int) -> float | None:
    """Estimate pass^k (tau-bench): the probability that all of `k` repeats pass, averaged over the `tallies`.

    Returns None if `tallies` is empty or a scenario has fewer than `k` decided trials.
    """
    if not tallies or any(tally.decided < k for tally in tallies):
        return None
    return sum(comb(passes, k) / comb(decided, k) for passes, decided in tallies) / len(tallies)


def estimate_pass_at_k(tallies: Sequence[Tally], k: int) -> float | None:
    """Estimate pass@k (HumanEval): the probability that any of `k` repeats passes, averaged over the `tallies`.

    Returns None if `tallies` is empty or a scenario has fewer than `k` decided trials.
    """
    failure_tallies = [Tally(decided - passes, decided) for passes, decided in tallies]
    all_fail_probability = estimate_pass_hat_k(failure_tallies, k)
    return None if all_fail_probability is None else 1 - all_fail_probability


@dataclass(frozen=True, slots=True)
class Rate:
    """A pass rate with its denominator, confidence interval and number of inconclusive trials."""

    tallies: list[Tally]
    """One for each scenario that has a decided trial."""
    inconclusive: int

    @classmethod
    def of(cls, outcomes: Iterable[tuple[str, bool | None]]) -> Rate:
        """Compute the rate of `outcomes`, which are (scenario, passed) pairs with None for an inconclusive trial."""
        counter = RateCounter()
        for scenario, passed in outcomes:
            counter.add_outcome(scenario, passed)
        return counter.to_rate()

    @property
    def passes(self) -> int:
        return sum(tally.passes for tally in self.tallies)

    @property
    def decided(self) -> int:
        return sum(tally.decided for tally in self.tallies)

    @property
    def value(self) -> float | None:
        """The proportion of decided trials that passed. None if no trial was decided."""
        return self.passes / self.decided if self.tallies else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """The 95% Wilson interval, with the number of scenarios as the sample size.

        For a single scenario the sample size is its number of trials, and the interval applies to that scenario only.
        """
        if self.value is None:
            return None
        sample_size = len(self.tallies) if len(self.tallies) > 1 else self.decided
        return compute_wilson_interval(self.value, sample_size)


class RateCounter:
    """Accumulates trial outcomes into a `Rate`."""

    def __init__(self) -> None:
        self.tallies: dict[str, Tally] = {}
        self._inconclusive_count = 0

    def add_outcome(self, scenario: str, passed: bool | None) -> None:
        """Count one trial of `scenario`. `passed` is None if the trial is inconclusive."""
        if passed is None:
            self._inconclusive_count += 1
        else:
            passes, decided = self.tallies.get(scenario, (0, 0))
            self.tallies[scenario] = Tally(passes + passed, decided + 1)

    def to_rate(self) -> Rate:
        """Return the rate of the outcomes added so far."""
        return Rate(list(self.tallies.values()), self._inconclusive_count)
