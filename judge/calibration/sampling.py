"""Choose the order in which trials are offered for labelling."""

import random
from collections.abc import Collection, Sequence
from itertools import chain, zip_longest

from ...contract import TrialResult
from ...contract.analysis.grouping import group_by
from ...contract.results.scores import has_judge_disagreement


def select_trials_to_label(
    trials: Sequence[TrialResult], labelled: Collection[str], *, random_order: bool, rng: random.Random
) -> list[TrialResult]:
    """Return the trials that have a judge's verdict and no label, most informative first.

    Args:
        trials: The candidates.
        labelled: The trace ids that already have a label.
        random_order: Return a uniformly random order instead.
        rng: The source of randomness.
    """
    candidates = [trial for trial in trials if trial.trace not in labelled and _get_judge_verdict(trial) is not None]
    rng.shuffle(candidates)
    if random_order:
        return candidates
    candidates.sort(key=lambda trial: (trial.settled, -_estimate_uncertainty(trial)))
    # A repeat is less informative than a new scenario, so the scenarios are interleaved round-robin.
    trials_by_scenario = group_by(candidates, lambda trial: trial.scenario)
    interleaved = filter(None, chain.from_iterable(zip_longest(*trials_by_scenario.values())))
    # Both error rates need labels, so passes and fails are paired. Each pair is shuffled to hide the judge's verdict.
    pairs = zip_longest(*group_by(interleaved, _get_judge_verdict).values())
    return [trial for pair in pairs for trial in rng.sample(pair, len(pair)) if trial]


def _get_judge_verdict(trial: TrialResult) -> bool | None:
    return trial.judgement.passed if trial.judgement else None


def _estimate_uncertainty(trial: TrialResult) -> float:
    """Return a score that increases with the likelihood that the judge is wrong."""
    judgement = trial.judgement
    votes = (judgement.votes or ()) if judgement else ()
    is_split_vote = len({vote.passed for vote in votes} - {None}) > 1
    confidence = 0.5 if judgement is None or judgement.confidence is None else judgement.confidence
    return int(is_split_vote) + int(bool(has_judge_disagreement(trial))) + 1 - confidence
