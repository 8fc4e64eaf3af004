"""Judge calibration: each judge version's agreement with human labels, and pass rates corrected for its errors."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import hypot, sqrt
from typing import Literal, NamedTuple

from ..judge_error import Estimate, Table, ppi, rogan_gladen
from ..results.trial import TrialResult
from ..statistics.rates import Z_95, Rate
from .grouping import group_by

RANDOM_SOURCE = "random"
"""The source of a label whose trial was sampled at random."""
HARD_SOURCE = "hard"
"""The source of a label whose trial was selected because the judge was likely to be wrong."""
MIN_RANDOM_LABELS = 20
"""The number of random labels that PPI++ requires."""
MIN_AGENT_LABELS = 10
"""The number of both pass and fail labels with which an agent's correction uses only its own labels."""


class Label(NamedTuple):
    """A human verdict on a trial."""

    trace: str
    passed: bool
    source: str
    note: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class VerdictPair:
    """The judge's and the human verdict on one item: a trial, or a row of a label file that contains both."""

    item: str
    scenario: str
    agent: str = ""
    version: str
    judge: bool | None
    human: bool | None = None
    """The majority of the labels. None if there are none, or if they are tied."""
    sources: frozenset[str] = frozenset()
    passed: bool | None
    """The verdict that the pass rate counts."""
    decided_by_judge: bool = True
    """False if a check, a limit or a weighted score determined `passed`."""
    reason: str = ""
    note: str | None = None

    @property
    def is_hard_case(self) -> bool:
        """Whether the item was labelled only because the judge was likely to be wrong."""
        return HARD_SOURCE in self.sources and RANDOM_SOURCE not in self.sources


@dataclass(frozen=True, slots=True)
class Correction:
    """One agent's pass rate, before and after correction. If `corrected` is None, `notes` has the reason."""

    agent: str
    raw: Rate
    corrected: Estimate | None
    method: Literal["rogan-gladen", "ppi++"] | None
    notes: list[str]


@dataclass(frozen=True, slots=True)
class Calibration:
    """The agreement of one judge version with human labels."""

    version: str
    table: Table
    by_agent: dict[str, Table]
    disagreements: list[VerdictPair]
    unanswered: int
    """The number of labelled trials on which the judge gave no valid verdict."""
    disputed: int
    """The number of trials excluded because their labels are tied."""
    hard: int
    """The number of hard cases in `table`. They bias the measured agreement downward."""
    corrections: list[Correction]


def calibrate_results(
    results: Iterable[TrialResult], labels: Iterable[Label], trials: Iterable[TrialResult] = ()
) -> list[Calibration]:
    """Compare stored judgements with human labels.

    Args:
        results: Gradings from any runs, oldest first.
        labels: The human labels.
        trials: The trials of the run whose pass rates to correct.

    Returns:
        The calibrations of the newest judge version and of each older one that has a labelled trial, newest first.
    """
    labels_by_trace = group_by(labels, lambda label: label.trace)

    def build_pair(result: TrialResult) -> VerdictPair:
        return _build_verdict_pair(result, labels_by_trace.get(result.trace, []))

    judged = [result for result in results if result.judgement and result.judgement.version]
    # A recheck stores an old judgement again, so the order of gradings does not identify the newest judge.
    judged.sort(key=lambda result: (result.judgement and result.judgement.started_at) or 0)
    return calibrate_verdict_pairs(list(map(build_pair, judged)), list(map(build_pair, trials)))


def calibrate_verdict_pairs(pairs: Sequence[VerdictPair], run_pairs: Sequence[VerdictPair]) -> list[Calibration]:
    """Like `calibrate_results`, for verdicts that need not come from stored trials.

    Args:
        pairs: The judged items, oldest first.
        run_pairs: The items whose pass rates to correct.
    """
    arms = group_by(run_pairs, lambda pair: pair.agent).values()
    calibrations: list[Calibration] = []
    for version, newest_first in group_by(reversed(pairs), lambda pair: pair.version).items():
        latest = {pair.item: pair for pair in reversed(newest_first)}.values()
        labelled = [pair for pair in latest if pair.human is not None]
        if calibrations and not labelled:
            continue
        compared = [pair for pair in labelled if pair.judge is not None]
        compared_by_agent = group_by(compared, lambda pair: pair.agent)
        calibrations.append(
            Calibration(
                version=version,
                table=_build_table(compared),
                by_agent={agent: _build_table(agent_pairs) for agent, agent_pairs in compared_by_agent.items()},
                disagreements=[pair for pair in compared if pair.human != pair.judge],
                unanswered=len(labelled) - len(compared),
                disputed=sum(pair.human is None and bool(pair.sources) for pair in latest),
                hard=sum(pair.is_hard_case for pair in compared),
                corrections=[
                    _correct_rate(arm, version, compared) for arm in arms if version in _collect_judge_versions(arm)
                ],
            )
        )
    return calibrations


def _build_verdict_pair(result: TrialResult, labels: Sequence[Label]) -> VerdictPair:
    judgement = result.judgement
    judge_passed = judgement.passed if judgement else None
    pass_margin = sum(1 if label.passed else -1 for label in labels)
    return VerdictPair(
        item=result.trace,
        scenario=result.scenario,
        agent=result.agent,
        version=(judgement and judgement.version) or "",
        judge=judge_passed,
        human=pass_margin > 0 if pass_margin else None,
        sources=frozenset(label.source for label in labels),
        passed=result.passed,
        decided_by_judge=judge_passed is not None and not result.settled and result.pass_threshold is None,
        reason=judgement.reason if judgement else "",
        note=next((label.note for label in labels if label.note), None),
    )


def _build_table(pairs: Iterable[VerdictPair]) -> Table:
    return Table.from_pairs(
        (pair.human, pair.judge) for pair in pairs if pair.human is not None and pair.judge is not None
    )


def _collect_judge_versions(arm: Sequence[VerdictPair]) -> set[str]:
    return {pair.version for pair in arm if pair.decided_by_judge}


def _count_independent_items(pairs: Sequence[VerdictPair]) -> int:
    """Return the sample size of `pairs`, by the same rule as `Rate.interval`."""
    scenario_count = len({pair.scenario for pair in pairs})
    return scenario_count if scenario_count > 1 else len(pairs)


def _correct_rate(arm: Sequence[VerdictPair], version: str, compared: Sequence[VerdictPair]) -> Correction:
    """Correct one agent's pass rate, with PPI++ if it has enough random labels and otherwise with Rogan-Gladen.

    Args:
        arm: The agent's items in the run.
        version: The judge version.
        compared: The items of all agents and runs that have both a human label and a verdict from that version.
    """
    agent = arm[0].agent
    raw_rate = Rate.of((pair.scenario, pair.passed) for pair in arm)
    if _collect_judge_versions(arm) != {version}:
        reason = "several versions of the judge graded these trials; judge the run again with one"
        return Correction(agent, raw_rate, None, None, [reason])

    judged = [pair for pair in arm if pair.decided_by_judge]
    sample = [pair for pair in judged if RANDOM_SOURCE in pair.sources and pair.human is not None]
    if len(sample) >= MIN_RANDOM_LABELS and _build_table(sample).is_better_than_chance:
        estimate = _estimate_from_random_sample(judged, sample)
        return Correction(agent, raw_rate, _extend_to_all_trials(estimate, arm), "ppi++", [])

    # The judge's input includes failed checks, so its accuracy on trials that checks decided would be inflated.
    labelled = [pair for pair in compared if pair.decided_by_judge]
    agent_labelled = [pair for pair in labelled if pair.agent == agent]
    agent_table = _build_table(agent_labelled)
    if min(agent_table.human_passes, agent_table.human_fails) >= MIN_AGENT_LABELS:
        labelled = agent_labelled
    table = _build_table(labelled)
    judged_rate = sum(bool(pair.judge) for pair in judged) / len(judged)
    estimate = rogan_gladen(judged_rate, _count_independent_items(judged), table)
    if estimate is None:
        reason = (
            "the judge is not clearly better than chance on the labelled trials that it decided "
            f"({table.human_passes} labelled pass, {table.human_fails} labelled fail); add labels or improve the judge"
        )
        return Correction(agent, raw_rate, None, None, [reason])
    notes: list[str] = []
    if any(pair.agent != agent for pair in labelled):
        notes.append("this uses the labels of other agents, for which the judge's error rates may differ")
    if any(pair.is_hard_case for pair in labelled):
        notes.append("this uses labels selected as hard cases, so it may overcorrect; use 'evals label --random'")
    return Correction(agent, raw_rate, _extend_to_all_trials(estimate, arm), "rogan-gladen", notes)


def _estimate_from_random_sample(judged: Sequence[VerdictPair], sample: Sequence[VerdictPair]) -> Estimate:
    """Estimate the human pass rate of `judged` with PPI++, from its labelled random `sample`."""
    sampled_items = {pair.item for pair in sample}
    unlabelled = [bool(pair.judge) for pair in judged if pair.item not in sampled_items]
    value, low, high = ppi(_build_table(sample), unlabelled)
    # Widen the interval for two assumptions of PPI++: that repeats are independent, and that a sample without judge
    # errors implies an error rate of 0.
    repeat_variance = value * (1 - value) * (1 / _count_independent_items(judged) - 1 / len(judged))
    unobserved_error_margin = Z_95**2 / (_count_independent_items(sample) + Z_95**2)
    extra_margin = hypot(Z_95 * sqrt(repeat_variance), unobserved_error_margin)
    lower_margin = hypot(value - low, extra_margin)
    upper_margin = hypot(high - value, extra_margin)
    return Estimate(value, value - lower_margin, value + upper_margin).clip_to_range(0, 1)


def _extend_to_all_trials(judged: Estimate, arm: Sequence[VerdictPair]) -> Estimate:
    """Combine `judged`, the corrected rate of the trials that the judge decided, with the other verdicts in `arm`."""
    decided = [pair for pair in arm if pair.passed is not None]
    judged_proportion = sum(pair.decided_by_judge for pair in decided) / len(decided)
    other_passes = sum(bool(pair.passed) for pair in decided if not pair.decided_by_judge)
    value = judged_proportion * judged.value + other_passes / len(decided)
    # By the law of total variance, this is the part that the interval of `judged` does not include.
    extra_variance = max(0, value * (1 - value) - judged_proportion * judged.value * (1 - judged.value))
    extra_margin = Z_95 * sqrt(extra_variance / _count_independent_items(decided))
    lower_margin = hypot(judged_proportion * (judged.value - judged.low), extra_margin)
    upper_margin = hypot(judged_proportion * (judged.high - judged.value), extra_margin)
    return Estimate(value, value - lower_margin, value + upper_margin).clip_to_range(0, 1)
