"""The verdict of a trial: an ordered list of rules, of which the first that applies decides."""

from collections.abc import Sequence
from typing import NamedTuple

from ..results.judgement import Judgement
from ..results.trial import CheckResult, TrialResult, Verdict
from ..spec.scenario import Scenario
from ..trace.models import Trace
from .bans import CALL_CHECK_TYPES

_EXHAUSTED_RESOURCE_BY_ENDING = {"max_turns": "turns", "timeout": "time", "max_budget": "budget"}
_INCONCLUSIVE_REASON_BY_ENDING = {
    "api_error": "the model's provider failed",
    "startup_error": "the agent did not start",
    "interrupted": "the agent was interrupted",
}
_MAX_STDERR_LENGTH = 200


class Decision(NamedTuple):
    """A verdict with its reasons."""

    verdict: Verdict
    reasons: list[str]
    first_failed_check: CheckResult | None = None
    """The check that determines the fix area."""
    score: float | None = None


def round_half_up(score: float) -> int:
    """Round the non-negative `score` to an integer. Unlike with `round`, halves round up."""
    return int(round(score, 6) + 0.5)


def compute_weighted_score(
    checks: Sequence[CheckResult], judge_score: float | None, judge_weight: float, round_scores: bool = False
) -> float | None:
    """Return a trial's score from 0 to 100, or None if it has neither weighted checks nor a judge's score.

    Args:
        checks: The check results. Those without a weight are ignored.
        judge_score: The judge's score from 0 to 100, if the trial was judged.
        judge_weight: The weight of `judge_score` relative to the checks, from 0 to 1.
        round_scores: Round the two components and the result to integers.
    """
    round_score = round_half_up if round_scores else float
    total_weight = sum(check.weight or 0 for check in checks)
    if not total_weight:
        return judge_score and round_score(judge_score)
    passed_weight = sum(check.weight or 0 for check in checks if check.status == "pass")
    score = round_score(100 * passed_weight / total_weight)
    if judge_score is not None:
        score = round_score(score * (1 - judge_weight) + round_score(judge_score) * judge_weight)
    return round(score, 6)


def _get_judge_score(judgement: Judgement | None) -> float | None:
    if judgement is None:
        return None
    if judgement.score is not None:
        return judgement.score
    return 100 if judgement.passed else 0


def _format_reasons(checks: Sequence[CheckResult]) -> list[str]:
    return [f"{check.id}: {check.reason}" for check in checks]


def _describe_abnormal_ending(trace: Trace, scenario: Scenario) -> str | None:
    """Return the reason that the agent's ending fails the trial: a limit, or an exit code that no check tests."""
    if trace.ending in _EXHAUSTED_RESOURCE_BY_ENDING:
        return f"the agent ran out of {_EXHAUSTED_RESOURCE_BY_ENDING[trace.ending]}"
    process = trace.process
    if not (trace.exit_code_counts and process and process.exit_code):
        return None
    if scenario.pass_threshold is not None and trace.ending != "crashed":
        return None
    if any(check.has_exit_code_rule() for check in scenario.list_all_checks()):
        return None
    reason = f"the agent exited with code {process.exit_code}"
    last_line = process.stderr.strip().rpartition("\n")[2][:_MAX_STDERR_LENGTH]
    return f"{reason}: {last_line}" if last_line else reason


def _list_failed_gating_checks(checks: Sequence[CheckResult]) -> list[CheckResult]:
    """Return the failed gating checks, with those that detected a wrong subject first."""
    failed = [check for check in checks if check.gating and check.status == "fail"]
    return sorted(failed, key=lambda check: not check.used_instead)


def find_first_failed_check(checks: Sequence[CheckResult]) -> CheckResult | None:
    """Return the first failed gating check in `checks`. One that detected a wrong subject takes precedence."""
    return next(iter(_list_failed_gating_checks(checks)), None)


def decide_verdict(
    trace: Trace, scenario: Scenario, checks: Sequence[CheckResult], judgement: Judgement | None = None
) -> Decision:
    """Apply all verdict rules to a trial.

    Args:
        trace: The trial's trace.
        scenario: Its scenario.
        checks: The results of the scenario's checks on `trace`.
        judgement: The judge's output, or None if no judge was asked.
    """
    return decide_without_judge(trace, scenario, checks) or decide_with_judge(checks, judgement, scenario)


def decide_without_judge(trace: Trace, scenario: Scenario, checks: Sequence[CheckResult]) -> Decision | None:
    """Apply the rules that a judge cannot override. Return None if none applies. See `decide_verdict` for arguments."""
    if trace.fault:
        # After a fault, `run_checks` keeps the status `fail` only for the bans that the agent had already broken.
        if broken_bans := [check for check in _list_failed_gating_checks(checks) if check.type in CALL_CHECK_TYPES]:
            return Decision("fail", _format_reasons(broken_bans), broken_bans[0])
        return Decision("inconclusive", [trace.fault.message])
    if trace.ending in _INCONCLUSIVE_REASON_BY_ENDING:
        return Decision("inconclusive", [_INCONCLUSIVE_REASON_BY_ENDING[trace.ending]])

    failed = _list_failed_gating_checks(checks)
    first_failed = failed[0] if failed else None
    reasons = _format_reasons(failed)
    if first_failed and first_failed.used_instead:
        return Decision("wrong-subject", reasons, first_failed)

    if ending_reason := _describe_abnormal_ending(trace, scenario):
        reasons.insert(0, ending_reason)
    if reasons:
        return Decision("fail", reasons, first_failed)

    if errors := [check for check in checks if check.status == "error" and (check.gating or check.weight)]:
        return Decision("inconclusive", _format_reasons(errors))
    return None


def decide_with_judge(
    checks: Sequence[CheckResult], judgement: Judgement | None, scoring: Scenario | TrialResult
) -> Decision:
    """Apply the remaining rules to a trial that `decide_without_judge` did not decide.

    Args:
        checks: The check results.
        judgement: The judge's output, or None if no judge was asked.
        scoring: Provides `pass_threshold`, `judge_weight` and `round_scores`.
    """
    if judgement and judgement.passed is None:
        return Decision("inconclusive", [judgement.reason or "the judge gave no valid verdict"])

    if (pass_threshold := scoring.pass_threshold) is not None:
        score = compute_weighted_score(checks, _get_judge_score(judgement), scoring.judge_weight, scoring.round_scores)
        if score is None:
            return Decision("inconclusive", ["nothing was scored: no check has a weight and no judge was asked"])
        if score >= pass_threshold:
            return Decision("pass", [], score=score)
        failed = [check for check in checks if check.weight and check.status == "fail"]
        reason = f"the score of {score:.4g} is below the threshold of {pass_threshold:g}"
        return Decision("fail", [reason, *_format_reasons(failed)], failed[0] if failed else None, score)

    if judgement:
        return Decision("pass", []) if judgement.passed else Decision("fail", [judgement.reason])
    if any(check.gating for check in checks):
        return Decision("pass", [])
    return Decision("inconclusive", ["nothing was measured: no check gates this scenario and no judge was asked"])
