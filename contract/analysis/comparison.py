"""Statistical comparison of two runs or agents, paired by scenario."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from math import ceil
from typing import Any, Literal, NamedTuple

from ..formatting.text import format_list
from ..json_values import is_object, parse_json
from ..results.trial import TrialResult
from ..statistics import significance
from ..statistics.rates import sum_tallies
from ..statistics.significance import ALPHA, TallyPair
from .comparison_result import TOO_FEW, Change, Comparison, Direction
from .grouping import compute_rate, group_by, group_by_scenario, tally_results

type SpecLookup = Callable[[str | None], bytes | None]
"""Returns the stored JSON of the scenario with a hash, or None if it is unknown."""

MIN_SCENARIOS = 6
"""With fewer scenarios, the sign-flip test cannot reach significance at the 5% level."""
_DESCRIPTIVE_KEYS = ("title", "notes", "tags", "solution")


class ScenarioVersion(NamedTuple):
    """The hashes that identify a scenario as it was in one run."""

    scenario_hash: str | None
    task_hash: str | None


def compare_results(
    a: Sequence[TrialResult],
    b: Sequence[TrialResult],
    *,
    get_spec: SpecLookup = lambda _: None,
    with_edited: bool = False,
) -> Comparison:
    """Test whether the pass rate of side B differs from that of side A.

    Args:
        a: The trials of the first run or agent.
        b: The trials of the second. If the sides have agents in common, all other agents are excluded.
        get_spec: Used to distinguish an edit of a scenario from a change to only its title or the profile's servers.
            By default, any change of a scenario's hash is an edit.
        with_edited: Include the scenarios that were edited between the two sides.
    """
    notes: list[str] = []
    agents_a = {result.agent for result in a}
    agents_b = {result.agent for result in b}
    if common_agents := agents_a & agents_b:
        if unpaired_agents := agents_a ^ agents_b:
            notes.append(f"On one side only, so left out: {format_list(sorted(unpaired_agents))}")
        a = _select_agents(a, common_agents)
        b = _select_agents(b, common_agents)
    before = group_by_scenario(a)
    after = group_by_scenario(b)
    common_scenarios = [scenario for scenario in before if scenario in after]
    edited = {
        scenario
        for scenario in common_scenarios
        if is_scenario_edited(_get_version(before[scenario][-1]), _get_version(after[scenario][-1]), get_spec)
    }

    pairs: dict[str, TallyPair] = {}
    paired_a: list[TrialResult] = []
    paired_b: list[TrialResult] = []
    unmeasured: list[str] = []
    unchanged: list[str] = []
    for scenario in common_scenarios:
        if scenario in edited and not with_edited:
            continue
        results_a, results_b = _drop_unmeasured_agents(before[scenario], after[scenario])
        tally_a = tally_results(results_a)
        tally_b = tally_results(results_b)
        if not (tally_a.decided and tally_b.decided):
            unmeasured.append(scenario)
        elif _is_variant_ineffective(results_a, results_b):
            unchanged.append(scenario)
        else:
            pairs[scenario] = (tally_a, tally_b)
            paired_a += results_a
            paired_b += results_b

    subject_by_scenario = {scenario: after[scenario][-1].subject for scenario in pairs}
    scenario_changes, subject_changes = _compute_changes(pairs, subject_by_scenario)
    comparison = Comparison(
        verdict=TOO_FEW,
        a=compute_rate(paired_a),
        b=compute_rate(paired_b),
        test=_select_test(len(pairs)),
        scenarios=scenario_changes,
        subjects=subject_changes,
        added=[scenario for scenario in after if scenario not in before],
        removed=[scenario for scenario in before if scenario not in after],
        edited=sorted(edited),
        unmeasured=unmeasured,
        unchanged=sorted(unchanged),
        notes=[*notes, *_iter_confounder_warnings(paired_a, paired_b, edited)],
    )
    return _apply_overall_test(comparison, tuple(pairs.values())) if pairs else comparison


def _select_agents(results: Sequence[TrialResult], agents: set[str]) -> list[TrialResult]:
    return [result for result in results if result.agent in agents]


def _drop_unmeasured_agents(a: list[TrialResult], b: list[TrialResult]) -> tuple[list[TrialResult], list[TrialResult]]:
    """Drop agents with decided trials on only one side, so that an outage of a weak agent is not an improvement."""
    if {result.agent for result in a}.isdisjoint(result.agent for result in b):
        return a, b
    measured_agents = {result.agent for result in a if result.passed is not None}
    measured_agents &= {result.agent for result in b if result.passed is not None}
    return _select_agents(a, measured_agents), _select_agents(b, measured_agents)


def _is_variant_ineffective(a: list[TrialResult], b: list[TrialResult]) -> bool:
    """Return whether the sides have different variants, but no variant changed text that an agent received."""
    has_different_variants = {result.variant for result in a} != {result.variant for result in b}
    return has_different_variants and not any(result.variant_seen for result in (*a, *b))


def _get_version(result: TrialResult) -> ScenarioVersion:
    return ScenarioVersion(result.scenario_hash, result.task_hash)


def is_scenario_edited(a: ScenarioVersion, b: ScenarioVersion, get_spec: SpecLookup) -> bool:
    """Return whether the prompt or grading differs between `a` and `b`. `get_spec` is as in `compare_results`."""
    if a.scenario_hash == b.scenario_hash:
        return False
    spec_a = get_spec(a.scenario_hash)
    spec_b = get_spec(b.scenario_hash)
    if not (spec_a and spec_b):
        return True
    if spec_a == spec_b:
        # If the task is also the same, the hashes can differ only because a file of expected output changed.
        return a.task_hash == b.task_hash
    return _remove_descriptive_keys(spec_a) != _remove_descriptive_keys(spec_b)


def _remove_descriptive_keys(spec: bytes) -> Any:
    scenario = parse_json(spec)
    if not is_object(scenario):
        return spec
    return {key: value for key, value in scenario.items() if key not in _DESCRIPTIVE_KEYS}


def _iter_confounder_warnings(a: Sequence[TrialResult], b: Sequence[TrialResult], edited: set[str]) -> Iterator[str]:
    """Yield a warning for each other difference between `a` and `b` that could explain a change in the rate."""

    def collect_judge_versions(side: Sequence[TrialResult]) -> set[str | None]:
        return {result.judgement.version for result in side if result.judgement} - {None}

    def collect_task_hashes(side: Sequence[TrialResult]) -> set[tuple[str, str | None]]:
        return {(result.scenario, result.task_hash) for result in side if result.scenario not in edited}

    if collect_judge_versions(a) != collect_judge_versions(b):
        yield "The sides were not graded by the same judge, which alone can change the rate; judge both with one"
    if collect_task_hashes(a) != collect_task_hashes(b):
        yield "Fixtures, or the profile's servers or agents, differ between the sides; the result includes their effect"
    if {result.replayed for result in a} != {result.replayed for result in b}:
        yield "Only one side is a replay, so a difference does not show that the live subjects changed"
    inconclusive_a = sum(result.verdict == "inconclusive" for result in a)
    inconclusive_b = sum(result.verdict == "inconclusive" for result in b)
    if inconclusive_a or inconclusive_b:
        yield f"Inconclusive trials count for neither side: {inconclusive_a:,} in A, {inconclusive_b:,} in B"


def _classify_difference(difference: float, p_value: float) -> Direction:
    if p_value >= ALPHA or not difference:
        return TOO_FEW
    return "better" if difference > 0 else "worse"


class _Estimate(NamedTuple):
    """The outcome of the test on a group of scenarios. A whole comparison and each of its rows use the same test."""

    difference: float
    interval: tuple[float, float]
    p_value: float
    minimum_p_value: float


def _select_test(scenario_count: int) -> Literal["sign-flip", "fisher"]:
    # The choice of test depends only on the number of scenarios, never on their results.
    return "sign-flip" if scenario_count >= MIN_SCENARIOS else "fisher"


@lru_cache(maxsize=4096)
def _estimate_change(pairs: tuple[TallyPair, ...]) -> _Estimate:
    if _select_test(len(pairs)) == "sign-flip":
        differences = [significance.compute_rate_difference(pair) for pair in pairs]
        difference, low, high = significance.estimate_mean_change(differences)
        p_value = significance.run_sign_flip_test(differences)
        minimum_p_value = significance.compute_minimum_sign_flip_p_value(differences)
    else:
        difference, low, high = significance.estimate_pooled_change(pairs)
        p_value = significance.run_fisher_test(pairs)
        minimum_p_value = significance.compute_minimum_fisher_p_value(pairs)
    interval = significance.align_interval(difference, (low, high), p_value)
    return _Estimate(difference, interval, p_value, minimum_p_value)


def _test_family(pairs_by_name: dict[str, tuple[TallyPair, ...]]) -> dict[str, Change]:
    """Return the change of each group of scenarios in `pairs_by_name`, corrected for the number of groups."""
    estimates = [_estimate_change(pairs) for pairs in pairs_by_name.values()]
    p_values = significance.correct_discrete_p_values(
        [estimate.p_value for estimate in estimates], [estimate.minimum_p_value for estimate in estimates]
    )
    return {
        name: Change(
            name=name,
            a=sum_tallies(before for before, _ in pairs),
            b=sum_tallies(after for _, after in pairs),
            difference=estimate.difference,
            p=p_value,
            uncorrected_p=estimate.p_value,
            verdict=_classify_difference(estimate.difference, p_value),
        )
        for (name, pairs), estimate, p_value in zip(pairs_by_name.items(), estimates, p_values, strict=True)
    }


def _compute_changes(
    pairs: dict[str, TallyPair], subject_by_scenario: dict[str, str | None]
) -> tuple[list[Change], list[Change]]:
    """Return the change of each scenario and of each subject. Each of the two is a separate family of tests."""
    scenarios_by_subject = {
        subject: scenarios for subject, scenarios in group_by(pairs, subject_by_scenario.__getitem__).items() if subject
    }
    subject_changes = _test_family(
        {subject: tuple(map(pairs.__getitem__, scenarios)) for subject, scenarios in scenarios_by_subject.items()}
    )
    # A subject's only scenario has the same data as the subject, and so gets the same verdict.
    scenario_changes = {
        scenarios[0]: replace(subject_changes[subject], name=scenarios[0])
        for subject, scenarios in scenarios_by_subject.items()
        if len(scenarios) == 1
    }
    scenario_changes |= _test_family({name: (pair,) for name, pair in pairs.items() if name not in scenario_changes})
    return [scenario_changes[scenario] for scenario in pairs], list(subject_changes.values())


def _apply_overall_test(comparison: Comparison, pairs: tuple[TallyPair, ...]) -> Comparison:
    """Return `comparison` with the outcome of its `test` on `pairs`."""
    difference, interval, p_value, _ = _estimate_change(pairs)
    verdict = _classify_difference(difference, p_value)
    comparison = replace(comparison, verdict=verdict, difference=difference, interval=interval, p=p_value)
    if verdict != TOO_FEW:
        return comparison
    if comparison.test == "fisher":
        more_repeats = significance.estimate_additional_repeats(pairs)
        return replace(comparison, more_trials=more_repeats * len(pairs) if more_repeats else None)
    more_scenarios = significance.estimate_additional_scenarios(list(map(significance.compute_rate_difference, pairs)))
    more_trials = ceil(more_scenarios * comparison.b.decided / len(pairs)) if more_scenarios else None
    return replace(comparison, more_trials=more_trials, more_scenarios=more_scenarios)
