"""Hypothesis tests and intervals for a difference in pass rates. Tests are two-sided and intervals are 95%."""

from collections.abc import Sequence
from fractions import Fraction
from math import ceil, erfc, exp, hypot, lcm, lgamma, sqrt
lazy from statistics import NormalDist

from .rates import Z_95, Tally, compute_wilson_interval

ALPHA = 0.05
_MIN_TAIL_PROBABILITY = 1e-300
_Z_POWER_80 = 0.841621
_MAX_CONVOLUTION_STEPS = 500_000

type TallyPair = tuple[Tally, Tally]
"""One scenario's tallies before and after a change. Each has at least one decided trial."""
type _Distribution = dict[int, float]
"""A probability mass function."""


def compute_rate_difference(pair: TallyPair) -> Fraction:
    """Return the second pass rate of `pair` minus the first."""
    before, after = pair
    return Fraction(*after) - Fraction(*before)


def _convolve_distributions(distributions: Sequence[_Distribution]) -> _Distribution | None:
    """Return the distribution of a sum of independent variables, or None if it exceeds `_MAX_CONVOLUTION_STEPS`.

    At that size the normal approximation is accurate.
    """
    total = {0: 1.0}
    step_count = 0
    for distribution in distributions:
        step_count += len(total) * len(distribution)
        if step_count > _MAX_CONVOLUTION_STEPS:
            return None
        convolved: _Distribution = {}
        for value, probability in distribution.items():
            for partial_sum, partial_probability in total.items():
                new_sum = partial_sum + value
                convolved[new_sum] = convolved.get(new_sum, 0) + partial_probability * probability
        total = convolved
    return total


def _compute_variance(distribution: _Distribution) -> float:
    mean = sum(value * probability for value, probability in distribution.items())
    return sum((value - mean) ** 2 * probability for value, probability in distribution.items())


def _compute_normal_p_value(distance: float, variance: float) -> float:
    return erfc(max(0, distance) / sqrt(2 * variance))


def run_sign_flip_test(differences: Sequence[Fraction]) -> float:
    """Return the p-value of a paired permutation test on the per-scenario `differences`.

    It is the proportion of sign assignments whose sum is at least as far from 0 as the observed sum. With one trial
    per side, this is McNemar's exact test.
    """
    scale = lcm(*(difference.denominator for difference in differences))
    scaled_differences = [int(difference * scale) for difference in differences if difference]
    observed = abs(sum(scaled_differences))
    if null_distribution := _convolve_distributions([{value: 0.5, -value: 0.5} for value in scaled_differences]):
        return min(1, sum(probability for total, probability in null_distribution.items() if abs(total) >= observed))
    continuity_correction = min(map(abs, scaled_differences))
    variance = sum((value / scale) ** 2 for value in scaled_differences)
    return _compute_normal_p_value((observed - continuity_correction) / scale, variance)


def _compute_log_binomial(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


def _build_hypergeometric_distribution(pair: TallyPair) -> _Distribution:
    """Return the null distribution of the number of passes on the second side of `pair`, given the margins."""
    before, after = pair
    passes = before.passes + after.passes
    log_total = _compute_log_binomial(before.decided + after.decided, passes)
    distribution: _Distribution = {}
    for count in range(max(0, passes - before.decided), min(after.decided, passes) + 1):
        log_count = _compute_log_binomial(after.decided, count) + _compute_log_binomial(before.decided, passes - count)
        distribution[count] = exp(log_count - log_total)
    return distribution


def _compute_stratum_weight(pair: TallyPair) -> Fraction:
    """Return the Mantel-Haenszel weight of `pair`."""
    before, after = pair
    return Fraction(before.decided * after.decided, before.decided + after.decided)


def _compute_excess_passes(pairs: Sequence[TallyPair]) -> tuple[float, float]:
    """Return the observed minus expected passes on the second side, and their variance under the null hypothesis."""
    weights = [_compute_stratum_weight(pair) for pair in pairs]
    pooled_rates = [(before.passes + after.passes) / (before.decided + after.decided) for before, after in pairs]
    excess = sum(weight * compute_rate_difference(pair) for weight, pair in zip(weights, pairs, strict=True))
    variance = sum(weight * rate * (1 - rate) for weight, rate in zip(weights, pooled_rates, strict=True))
    return float(excess), variance


def run_fisher_test(pairs: Sequence[TallyPair]) -> float:
    """Return the p-value of Fisher's exact test on `pairs`.

    Each scenario is a stratum, so that running more trials of an easy scenario is not evidence of a change.
    """
    distributions = [_build_hypergeometric_distribution(pair) for pair in pairs]
    if null_distribution := _convolve_distributions(distributions):
        # The tolerance includes outcomes that are equally likely except for rounding error.
        cutoff = null_distribution[sum(after.passes for _, after in pairs)] * (1 + 1e-7)
        p_value = sum(probability for probability in null_distribution.values() if probability <= cutoff)
        return min(1, round(p_value, 12))
    excess, _ = _compute_excess_passes(pairs)
    variance = sum(_compute_variance(distribution) for distribution in distributions)
    return _compute_normal_p_value(abs(excess) - 0.5, variance) if variance else 1


def apply_holm_correction(p_values: Sequence[float]) -> list[float]:
    """Adjust `p_values` with the Holm-Bonferroni method, which controls the family-wise error rate."""
    adjusted = [1.0] * len(p_values)
    running_max = 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        running_max = max(running_max, min(1.0, p_values[index] * (len(p_values) - rank)))
        adjusted[index] = running_max
    return adjusted


def compute_minimum_sign_flip_p_value(differences: Sequence[Fraction]) -> float:
    """Return the smallest p-value that `run_sign_flip_test` can give for any signs of `differences`."""
    return min(1, 2 * 0.5 ** sum(map(bool, differences)))


def compute_minimum_fisher_p_value(pairs: Sequence[TallyPair]) -> float:
    """Return the smallest p-value that `run_fisher_test` can give for any tables with the margins of `pairs`."""

    def move_passes_to_second(first: Tally, second: Tally) -> TallyPair:
        moved_count = min(first.passes, second.decided - second.passes)
        return Tally(first.passes - moved_count, first.decided), Tally(second.passes + moved_count, second.decided)

    return min(
        run_fisher_test([move_passes_to_second(before, after) for before, after in pairs]),
        run_fisher_test([move_passes_to_second(after, before) for before, after in pairs]),
    )


def correct_discrete_p_values(p_values: Sequence[float], minimum_p_values: Sequence[float]) -> list[float]:
    """Apply Holm's correction to the `p_values` of one family, of which each has its lower bound in `minimum_p_values`.

    A test whose bound is not below `ALPHA` cannot give a false positive, so it does not count (Tarone, 1990).
    """
    indexes = [index for index, minimum in enumerate(minimum_p_values) if minimum < ALPHA]
    adjusted = dict(zip(indexes, apply_holm_correction([p_values[index] for index in indexes]), strict=True))
    return [adjusted.get(index, p_value) for index, p_value in enumerate(p_values)]


def align_interval(difference: float, interval: tuple[float, float], p_value: float) -> tuple[float, float]:
    """Return an interval for `difference` that excludes 0 exactly if the exact `p_value` is below `ALPHA`.

    If the approximate `interval` disagrees with the test, its bound on the side of 0 is replaced by the test-based
    bound (Miettinen, 1976), whose standard error is the one that `p_value` implies.
    """
    low, high = interval
    if not difference or (low <= 0 <= high) == (p_value >= ALPHA):
        return interval
    z_score = -NormalDist().inv_cdf(max(p_value / 2, _MIN_TAIL_PROBABILITY))
    margin = abs(difference) * -NormalDist().inv_cdf(ALPHA / 2) / z_score if z_score > 0 else 2
    return (max(-1, difference - margin), high) if difference > 0 else (low, min(1, difference + margin))


def _compute_t_quantile(degrees_of_freedom: int) -> float:
    """Return the 97.5% quantile of Student's t distribution (Abramowitz and Stegun, 26.7.5).

    The error of the series is below 0.001 for 5 or more `degrees_of_freedom`.
    """
    z = Z_95
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return z + sum(term / degrees_of_freedom**power for power, term in enumerate(terms, 1))


def estimate_mean_change(differences: Sequence[Fraction]) -> tuple[float, float, float]:
    """Return the mean of `differences` and the bounds of its t interval.

    The interval includes two pseudo-observations, +1 and -1, which maintain coverage when most differences are 0.
    """
    padded = [*map(float, differences), 1.0, -1.0]
    size = len(padded)
    center = sum(padded) / size
    standard_error = sqrt(sum((difference - center) ** 2 for difference in padded) / (size - 1) / size)
    margin = _compute_t_quantile(size - 1) * standard_error
    mean = float(sum(differences) / len(differences))
    return mean, max(-1.0, center - margin), min(1.0, center + margin)


def estimate_pooled_change(pairs: Sequence[TallyPair]) -> tuple[float, float, float]:
    """Return the change in pass rate on exactly the scenarios in `pairs`, and the bounds of its Newcombe interval.

    Scenarios have the same weights as in `run_fisher_test`.
    """
    total_weight = sum(map(_compute_stratum_weight, pairs))
    before = float(sum(_compute_stratum_weight(pair) * Fraction(*pair[0]) for pair in pairs) / total_weight)
    after = float(sum(_compute_stratum_weight(pair) * Fraction(*pair[1]) for pair in pairs) / total_weight)
    before_low, before_high = compute_wilson_interval(before, sum(pair[0].decided for pair in pairs))
    after_low, after_high = compute_wilson_interval(after, sum(pair[1].decided for pair in pairs))
    change = after - before
    lower_margin = hypot(after - after_low, before_high - before)
    upper_margin = hypot(after_high - after, before - before_low)
    return change, change - lower_margin, change + upper_margin


def _estimate_additional_samples(size: int, effect: float, variance: float) -> int | None:
    """Return how much to add to the sample `size` to detect `effect` with 80% power, or None if `effect` is 0."""
    if not effect:
        return None
    return max(1, ceil(size * (Z_95 + _Z_POWER_80) ** 2 * variance / effect**2) - size)


def estimate_additional_scenarios(differences: Sequence[Fraction]) -> int | None:
    """Return the additional scenarios needed to detect the mean of `differences` with 80% power; None if it is 0."""
    variance = float(sum(difference**2 for difference in differences))
    return _estimate_additional_samples(len(differences), float(sum(differences)), variance)


def estimate_additional_repeats(pairs: Sequence[TallyPair]) -> int | None:
    """Return the additional repeats per scenario and side needed to detect the change in `pairs` with 80% power.

    Returns None if there is no change.
    """
    effective_repeats = ceil(sum(2 * _compute_stratum_weight(pair) for pair in pairs) / len(pairs))
    excess, variance = _compute_excess_passes(pairs)
    return _estimate_additional_samples(effective_repeats, excess, variance)
