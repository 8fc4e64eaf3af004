"""The sequential test behind `--repeats auto`: whether a scenario's pass rate is above or below a threshold.

The confidence sequence is the beta-binomial mixture of Howard, Ramdas, McAuliffe and Sekhon (2021). It can be evaluated
after every trial and still excludes the true rate in at most 5% of runs. A fixed-sample interval evaluated in the same
way excludes it in over a third of runs.
"""

from collections.abc import Mapping
from functools import lru_cache
from math import lgamma, log
from typing import Literal, NamedTuple

from .rates import Tally

INITIAL_TRIAL_COUNT = 5
"""Every scenario runs this many trials regardless of their results, so rates over them have no stopping bias."""
DEFAULT_MAX_TRIALS = 40
DEFAULT_THRESHOLD = 80.0
_LOG_LIKELIHOOD_BOUND = log(20)  # log(1 / alpha)

type Side = Literal["above", "below"]
type StoppingState = Side | Literal["too-close", "unmeasured", "open"]


def _compute_log_beta(a: float, b: float) -> float:
    return lgamma(a) + lgamma(b) - lgamma(a + b)


def is_rate_excluded(rate: float, tally: Tally, tuned_for: int) -> bool:
    """Return whether a pass rate is outside the confidence sequence.

    Args:
        rate: The hypothesized pass rate, from 0 to 1.
        tally: The observed trials.
        tuned_for: The number of trials at which the bound is tightest.
    """
    passes = tally.passes
    failures = tally.decided - passes
    if rate == 0:
        return passes > 0
    if rate == 1:
        return failures > 0
    prior_weight = max(tuned_for / (2 * _LOG_LIKELIHOOD_BOUND + log(1 + 2 * _LOG_LIKELIHOOD_BOUND)) - 1, 0.001)
    prior_passes = prior_weight * rate
    prior_failures = prior_weight * (1 - rate)
    log_mixture = _compute_log_beta(passes + prior_passes, failures + prior_failures)
    log_mixture -= _compute_log_beta(prior_passes, prior_failures)
    return log_mixture - passes * log(rate) - failures * log(1 - rate) >= _LOG_LIKELIHOOD_BOUND


class StoppingStatus(NamedTuple):
    """The progress of the sequential test for one scenario and agent."""

    state: StoppingState
    tally: Tally
    """The trials that determined the state. As an estimate of the rate it is biased by the stopping rule."""
    required_trials: int
    """A lower bound on the final number of trials, including those that have run."""


class StoppingRule(NamedTuple):
    """The parameters of the sequential test."""

    threshold: float
    """The pass rate to test against, in percent."""
    max_trials: int

    def compute_status(self, outcomes: Mapping[int, bool | None]) -> StoppingStatus:
        """Apply the test to trials 1, 2, … up to the first missing one.

        Trials are read in number order, not completion order. Failures often take longer, so the first trials to
        finish are a biased sample.

        Args:
            outcomes: Whether each trial passed, by trial number. None means inconclusive.
        """
        passes = 0
        decided = 0
        trial_count = 0
        while trial_count + 1 in outcomes:
            trial_count += 1
            if (passed := outcomes[trial_count]) is not None:
                passes += passed
                decided += 1
            if trial_count >= INITIAL_TRIAL_COUNT and (state := _find_final_state(self, passes, decided, trial_count)):
                return StoppingStatus(state, Tally(passes, decided), trial_count)
        if trial_count < INITIAL_TRIAL_COUNT:
            required_trials = INITIAL_TRIAL_COUNT
        else:
            required_trials = trial_count + _count_min_additional_trials(self, passes, decided, trial_count)
        return StoppingStatus("open", Tally(passes, decided), required_trials)


def _find_significant_side(rule: StoppingRule, passes: int, decided: int) -> Side | None:
    if not is_rate_excluded(rule.threshold / 100, Tally(passes, decided), rule.max_trials):
        return None
    return "above" if passes * 100 > rule.threshold * decided else "below"


@lru_cache(maxsize=1 << 14)
def _find_final_state(rule: StoppingRule, passes: int, decided: int, trial_count: int) -> StoppingState | None:
    """Return the state in which the test stops after `trial_count` trials, or None if it continues."""
    if side := _find_significant_side(rule, passes, decided):
        return side
    if decided * 2 < trial_count:
        return "unmeasured"
    remaining = rule.max_trials - trial_count
    for final_passes in (passes + remaining, passes):
        if _find_significant_side(rule, final_passes, decided + remaining):
            return None
    return "too-close"


def _count_min_additional_trials(rule: StoppingRule, passes: int, decided: int, trial_count: int) -> int:
    """Return the fewest additional trials after which the test could stop. They can run in parallel without waste."""
    additional = 1
    while not any(
        _find_final_state(rule, passes + new_passes, decided + additional, trial_count + additional)
        for new_passes in range(additional + 1)
    ):
        additional += 1
    return additional
