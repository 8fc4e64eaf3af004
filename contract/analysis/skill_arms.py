"""Compare an agent that has skills with the same agent without them."""

from collections.abc import Sequence

from ..results.trial import TrialResult, Verdict
from .comparison import compare_results
from .comparison_result import Comparison


def compare_skill_arms(control: Sequence[TrialResult], arm: Sequence[TrialResult], *, is_judged: bool) -> Comparison:
    """Compare the task outcomes of `arm`, which has skills, with those of `control`.

    Checks on skill loading are excluded: `control` cannot load a skill, so they would make any skill look better.

    Args:
        control: The trials without skills.
        arm: The trials with skills.
        is_judged: Whether the run has a judge, without whose judgement a trial is undecided.
    """
    comparison = compare_results(
        [_exclude_skill_checks(result, is_judged) for result in control],
        [_exclude_skill_checks(result, is_judged) for result in arm],
    )
    if any(check.tests_skill_loading for result in arm for check in result.checks):
        comparison.notes.append("The skill.loaded checks are excluded, because A has no skill to load")
    return comparison


def _exclude_skill_checks(result: TrialResult, is_judged: bool) -> TrialResult:
    """Return `result` with the verdict that its other checks and its judgement give."""
    other_checks = [check for check in result.checks if not check.tests_skill_loading]
    if len(other_checks) == len(result.checks) or result.fault or result.ending != "completed":
        return result
    statuses = {check.status for check in other_checks if check.gating}
    verdict: Verdict = "inconclusive"
    if "fail" in statuses:
        verdict = "fail"
    elif "error" in statuses or result.pass_threshold is not None:
        verdict = "inconclusive"
    elif result.judgement:
        if result.judgement.passed is not None:
            verdict = "pass" if result.judgement.passed else "fail"
    elif statuses and not is_judged:
        verdict = "pass"
    return result.model_copy(update={"verdict": verdict})
