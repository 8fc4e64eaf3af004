"""Pass rates and their intervals, compared with published values."""

import pytest
from pytest import approx

from trace_evals.contract import Rate, Tally, compute_wilson_interval, estimate_pass_at_k, estimate_pass_hat_k

# tau-bench airline with gpt-4o: the number of its 50 tasks that passed 0, 1, 2, 3 and 4 of their 4 trials.
TAU_BENCH_TASK_COUNTS = (14, 12, 10, 4, 10)
TAU_BENCH_TALLIES = [Tally(passes, 4) for passes, count in enumerate(TAU_BENCH_TASK_COUNTS) for _ in range(count)]


def test_pass_hat_k_matches_published_values():
    estimates = [estimate_pass_hat_k(TAU_BENCH_TALLIES, k) for k in (1, 2, 3, 4)]
    assert estimates == approx([0.420, 0.273, 0.220, 0.200], abs=5e-4)


def test_pass_at_k_matches_reference_values():
    estimates = [estimate_pass_at_k(TAU_BENCH_TALLIES, k) for k in (1, 2, 3, 4)]
    assert estimates == approx([0.420, 0.5667, 0.660, 0.720], abs=5e-5)


@pytest.mark.parametrize("estimator", [estimate_pass_at_k, estimate_pass_hat_k])
def test_estimate_is_none_with_fewer_than_k_trials(estimator):
    assert estimator([*TAU_BENCH_TALLIES, Tally(1, 1)], 2) is None
    assert estimator([], 1) is None


@pytest.mark.parametrize(
    ("passes", "size", "interval"),
    [(81, 263, (0.2553, 0.3662)), (0, 20, (0, 0.1611)), (1, 29, (0.0061, 0.1718)), (3, 3, (0.4385, 1))],
)
def test_wilson_interval_matches_reference_values(passes, size, interval):
    assert compute_wilson_interval(passes / size, size) == approx(interval, abs=5e-5)


def test_interval_uses_scenario_count_as_sample_size():
    rate = Rate.of(
        (f"s{index}", trial < tally.passes) for index, tally in enumerate(TAU_BENCH_TALLIES) for trial in range(4)
    )
    assert (rate.value, *rate.interval) == approx((0.42, 0.2938, 0.5577), abs=5e-5)


def test_rate_is_none_without_decided_trial():
    rate = Rate.of([("s", None)])
    assert (rate.value, rate.interval, rate.inconclusive) == (None, None, 1)
