"""A judge's error rates against human labels, and two estimators that correct a pass rate for them.

All intervals are at the 95% level.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from math import sqrt
from typing import NamedTuple, Self

from .statistics.rates import Z_95, compute_wilson_interval


class Estimate(NamedTuple):
    """A point estimate with its confidence interval."""

    value: float
    low: float
    high: float

    def clip_to_range(self, minimum: float, maximum: float) -> Estimate:
        """Clip the estimate to [`minimum`, `maximum`], and widen the interval if it does not contain the value."""
        value, low, high = (min(maximum, max(minimum, number)) for number in self)
        return Estimate(value, min(low, value), max(high, value))


class Table(NamedTuple):
    """The confusion matrix of judge verdicts, with human labels as the ground truth."""

    both_pass: int
    false_fail: int
    """Items that the judge failed and the human label passed."""
    false_pass: int
    """Items that the judge passed and the human label failed."""
    both_fail: int

    @classmethod
    def from_pairs(cls, pairs: Iterable[tuple[bool, bool]]) -> Self:
        """Count `pairs` of (human label, judge verdict)."""
        counts = Counter(pairs)
        return cls(counts[True, True], counts[True, False], counts[False, True], counts[False, False])

    @property
    def size(self) -> int:
        return sum(self)

    @property
    def human_passes(self) -> int:
        return self.both_pass + self.false_fail

    @property
    def human_fails(self) -> int:
        return self.both_fail + self.false_pass

    @property
    def agreement(self) -> Estimate | None:
        """The proportion of items on which the judge matches the human label."""
        return _estimate_proportion(self.both_pass + self.both_fail, self.size)

    @property
    def sensitivity(self) -> Estimate | None:
        """The proportion of human passes that the judge also passed."""
        return _estimate_proportion(self.both_pass, self.human_passes)

    @property
    def specificity(self) -> Estimate | None:
        """The proportion of human failures that the judge also failed."""
        return _estimate_proportion(self.both_fail, self.human_fails)

    @property
    def kappa(self) -> Estimate | None:
        """Cohen's kappa. None if all labels and verdicts have the same value."""
        if self.size in (self.both_pass, self.both_fail):
            return None
        value, _ = _compute_kappa(self)
        # An empty cell can make the standard error 0 even for a tiny sample, so add a continuity correction.
        center, standard_error = _compute_kappa(self if all(self) else [cell + 0.5 for cell in self])
        margin = Z_95 * standard_error
        return Estimate(value, center - margin, center + margin).clip_to_range(-1, 1)

    @property
    def is_better_than_chance(self) -> bool:
        """Whether sensitivity + specificity is significantly greater than 1."""
        sensitivity, sensitivity_variance = _smooth_proportion(self.both_pass, self.human_passes)
        specificity, specificity_variance = _smooth_proportion(self.both_fail, self.human_fails)
        return specificity + sensitivity - 1 > Z_95 * sqrt(specificity_variance + sensitivity_variance)


def _estimate_proportion(successes: int, size: int) -> Estimate | None:
    if not size:
        return None
    proportion = successes / size
    return Estimate(proportion, *compute_wilson_interval(proportion, size))


def _smooth_proportion(successes: float, size: float, pseudocount: float = 1) -> tuple[float, float]:
    """Return a proportion and its variance, after adding `pseudocount` to both the successes and the failures."""
    smoothed_size = size + 2 * pseudocount
    proportion = (successes + pseudocount) / smoothed_size
    return proportion, proportion * (1 - proportion) / smoothed_size


def _compute_kappa(cells: Sequence[float]) -> tuple[float, float]:
    """Return Cohen's kappa and its standard error (Fleiss, Cohen and Everitt, 1969) for `cells` in `Table` order."""
    size = sum(cells)
    both_pass, false_fail, false_pass, both_fail = (cell / size for cell in cells)
    human_rate = both_pass + false_fail
    judge_rate = both_pass + false_pass
    chance_agreement = human_rate * judge_rate + (1 - human_rate) * (1 - judge_rate)
    kappa = (both_pass + both_fail - chance_agreement) / (1 - chance_agreement)
    complement = 1 - kappa
    diagonal_term = (
        both_pass * (1 - (human_rate + judge_rate) * complement) ** 2
        + both_fail * (1 - (2 - human_rate - judge_rate) * complement) ** 2
    )
    off_diagonal_term = complement**2 * (
        false_fail * (judge_rate + 1 - human_rate) ** 2 + false_pass * (human_rate + 1 - judge_rate) ** 2
    )
    variance = (diagonal_term + off_diagonal_term - (kappa - chance_agreement * complement) ** 2) / size
    return round(kappa, 12), sqrt(max(0, variance)) / (1 - chance_agreement)


def rogan_gladen(judged_rate: float, size: int, table: Table) -> Estimate | None:
    """Estimate the human pass rate from the judge's, with the Rogan-Gladen correction.

    The interval follows UW-Madison-Lee-Lab/LLM-judge-reporting.

    Args:
        judged_rate: The proportion of items that the judge passed.
        size: The number of independent items behind `judged_rate`.
        table: The judge's confusion matrix. Its error rates are assumed to hold for those items.

    Returns:
        The corrected rate, or None if the judge is not significantly better than chance.
    """
    if not (table.is_better_than_chance and table.sensitivity and table.specificity):
        return None
    value = (judged_rate + table.specificity.value - 1) / (table.sensitivity.value + table.specificity.value - 1)
    rate, rate_variance = _smooth_proportion(judged_rate * size, size, Z_95**2 / 2)
    sensitivity, sensitivity_variance = _smooth_proportion(table.both_pass, table.human_passes)
    specificity, specificity_variance = _smooth_proportion(table.both_fail, table.human_fails)
    youden_index = specificity + sensitivity - 1
    theta = (rate + specificity - 1) / youden_index
    center = theta + 2 * Z_95**2 * (theta * sensitivity_variance - (1 - theta) * specificity_variance)
    variance = rate_variance + (1 - theta) ** 2 * specificity_variance + theta**2 * sensitivity_variance
    margin = Z_95 * sqrt(variance) / youden_index
    return Estimate(value, center - margin, center + margin).clip_to_range(0, 1)


def compute_ppi_weight(table: Table, unlabelled: Sequence[bool]) -> float:
    """Return the weight, from 0 to 1, that PPI++ gives to the judge. `table` and `unlabelled` are as in `ppi`."""
    if not unlabelled:
        return 0
    judge_passes = table.both_pass + table.false_pass
    item_count = table.size + len(unlabelled)
    covariance = table.both_pass / table.size - table.human_passes * judge_passes / table.size**2
    pooled_rate = (judge_passes + sum(unlabelled)) / item_count
    variance = pooled_rate * (1 - pooled_rate) * item_count / (item_count - 1)
    if not variance:
        return 0
    return min(1, max(0, covariance / ((1 + table.size / len(unlabelled)) * variance)))


def ppi(table: Table, unlabelled: Sequence[bool]) -> Estimate:
    """Estimate the human pass rate with prediction-powered inference (PPI++, as in aangelopoulos/ppi_py).

    Args:
        table: The confusion matrix of a random sample of the items.
        unlabelled: The judge's verdicts on the remaining items.
    """
    weight = compute_ppi_weight(table, unlabelled)
    unlabelled_count = len(unlabelled) or 1
    rate = sum(unlabelled) / unlabelled_count
    # A cell's residual is `human label - weight * judge verdict`.
    residuals = list(zip(table, (1 - weight, 1, -weight, 0), strict=True))
    bias = sum(count * residual for count, residual in residuals) / table.size
    bias_variance = sum(count * (residual - bias) ** 2 for count, residual in residuals) / table.size**2
    value = weight * rate + bias
    margin = Z_95 * sqrt(weight**2 * rate * (1 - rate) / unlabelled_count + bias_variance)
    return Estimate(value, value - margin, value + margin).clip_to_range(0, 1)
