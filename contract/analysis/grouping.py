"""Grouping and counting of trial results."""

from collections.abc import Callable, Hashable, Iterable

from ..results.trial import TrialResult
from ..statistics.rates import Rate, Tally, sum_tallies


def group_by[Item, Key: Hashable](items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Group `items` by `key`, preserving their order. Unlike for `itertools.groupby`, they need not be sorted."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def group_by_scenario(results: Iterable[TrialResult]) -> dict[str, list[TrialResult]]:
    """Group `results` by scenario ID."""
    return group_by(results, lambda result: result.scenario)


def compute_rate(results: Iterable[TrialResult]) -> Rate:
    """Return the pass rate of `results`."""
    return Rate.of((result.scenario, result.passed) for result in results)


def tally_results(results: Iterable[TrialResult]) -> Tally:
    """Return the number of passed and of decided `results`."""
    return sum_tallies(compute_rate(results).tallies)
