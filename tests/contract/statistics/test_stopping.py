"""The sequential test behind `--repeats auto`."""

import random

import pytest

from trace_evals.contract.statistics.rates import Tally
from trace_evals.contract.statistics.stopping import INITIAL_TRIAL_COUNT, StoppingRule, is_rate_excluded

RULE = StoppingRule(threshold=80, max_trials=40)


def simulate_scenario(rate, rng):
    """Run the trials that `RULE` requires, each passing with probability `rate`. Return the status and outcomes."""
    outcomes = []
    while (status := RULE.compute_status(dict(enumerate(outcomes, 1)))).state == "open":
        outcomes += [rng.random() < rate for _ in range(status.required_trials - len(outcomes))]
    return status, outcomes


@pytest.mark.parametrize(
    ("tally", "tuned_for", "low", "high"),
    [
        (Tally(15, 50), 50, 0.129556, 0.511896),
        (Tally(5, 50), 50, 0.013021, 0.269264),
        (Tally(700, 1000), 100, 0.651629, 0.745949),
    ],
)
def test_bounds_match_published_confseq_values(tally, tuned_for, low, high):
    rates = (low - 2e-5, low + 2e-5, high - 2e-5, high + 2e-5)
    assert [is_rate_excluded(rate, tally, tuned_for) for rate in rates] == [True, False, False, True]


def test_rate_at_threshold_is_rarely_significant_and_runs_no_excess_trials():
    rng = random.Random(7)
    simulations = [simulate_scenario(0.8, rng) for _ in range(600)]
    assert sum(status.state != "too-close" for status, _ in simulations) < 0.05 * len(simulations)
    assert all(status.required_trials == len(outcomes) <= RULE.max_trials for status, outcomes in simulations)


def test_rate_of_initial_trials_is_unbiased_and_rate_of_all_trials_is_biased():
    rng = random.Random(7)
    initial_outcomes = []
    all_outcomes = []
    for rate in (0.1, 0.9) * 300:
        _, outcomes = simulate_scenario(rate, rng)
        initial_outcomes += outcomes[:INITIAL_TRIAL_COUNT]
        all_outcomes += outcomes
    assert sum(initial_outcomes) / len(initial_outcomes) == pytest.approx(0.5, abs=0.02)
    assert sum(all_outcomes) / len(all_outcomes) > 0.7


@pytest.mark.parametrize(
    ("threshold", "outcomes", "state"),
    [
        (100, [True] * 4 + [False], "below"),
        (100, [True] * 40, "too-close"),
        (0, [False] * 4 + [True], "above"),
        (80, [None] * 3 + [True] * 2, "unmeasured"),
        (80, [None] + [False] * 4, "open"),
    ],
)
def test_extreme_thresholds_and_inconclusive_trials_give_expected_state(threshold, outcomes, state):
    assert StoppingRule(threshold, 40).compute_status(dict(enumerate(outcomes, 1))).state == state
