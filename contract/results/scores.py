"""The results of a run as named scores, for Langfuse and the `scores` data frame."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from .agent_summary import AgentSummary, was_subject_found
from .summary import RunSummary
from .trial import TrialResult

# `check.all` and `check.infra` are built-in scores, so the score of a check with one of these IDs gets a suffix.
_RESERVED_CHECK_IDS = ("all", "infra")


class Score(NamedTuple):
    """A named value for a trial or an agent. An undecided value has no score; it is never reported as 0."""

    name: str
    value: float | str
    comment: str
    agent: str
    trial: TrialResult | None
    """None for a score that aggregates all of the agent's trials."""


def did_checks_pass(result: TrialResult) -> bool | None:
    """Return whether all gating checks of `result` passed. None if there are none, or only errors prevent a pass."""
    statuses = {check.status for check in result.checks if check.gating}
    if "fail" in statuses:
        return False
    return True if statuses == {"pass"} else None


def has_judge_disagreement(result: TrialResult) -> bool | None:
    """Return whether the judge and the checks disagree on `result`. None if either is undecided."""
    judge_passed = result.judgement.passed if result.judgement else None
    checks_passed = did_checks_pass(result)
    if judge_passed is None or checks_passed is None:
        return None
    return judge_passed != checks_passed


def _iter_trial_values(result: TrialResult) -> Iterator[tuple[str, bool | str | None, str]]:
    """Yield the name, value and comment of each score of `result`, including undecided values."""
    judgement = result.judgement
    default_reason = judgement.reason if judgement else "checks only"
    yield "judge.verdict", result.verdict, "\n".join(result.reasons) or default_reason
    yield "judge.overall", result.passed, ""
    yield "judge.fixArea", result.fix_area, (judgement and judgement.suggestion) or ""
    yield "judge.disagreement", has_judge_disagreement(result), ""
    if judgement and judgement.dimensions:
        for dimension, passed in judgement.dimensions.items():
            claims = [citation.claim for citation in judgement.citations or () if citation.dimension == dimension]
            yield f"rubric.{dimension}", passed, "\n".join(claims)
    for check in result.checks:
        suffix = " (own)" if check.id in _RESERVED_CHECK_IDS else ""
        passed = None if check.status == "error" else check.status == "pass"
        yield f"check.{check.id}{suffix}", passed, check.reason
    yield "check.all", did_checks_pass(result), ""
    yield "check.infra", result.fault is None, result.fault or ""
    if result.injected:
        yield "eval.recovered", result.passed, ", ".join(result.injected)
    elif result.skill == "find":
        yield "eval.found", was_subject_found(result), ""
    elif result.skill == "use":
        yield "eval.works", result.passed, ""


def build_trial_scores(result: TrialResult) -> list[Score]:
    """Return the scores of the trial `result`."""
    return [
        Score(name, value if isinstance(value, str) else float(value), comment, result.agent, result)
        for name, value, comment in _iter_trial_values(result)
        if value is not None
    ]


def _iter_repeat_scores(summary: RunSummary) -> Iterator[Score]:
    """Yield the scores over the repeats of each scenario and agent. They are attached to the first trial."""
    groups: defaultdict[tuple[str, str], list[TrialResult]] = defaultdict(list)
    for result in summary.trials:
        groups[result.scenario, result.agent].append(result)
    for results in groups.values():
        outcomes = [result.passed for result in results if result.passed is not None]
        if not outcomes:
            continue
        first = results[0]
        passes = sum(outcomes)
        decided = len(outcomes)
        comment = f"{passes} of {decided} repeats passed, {len(results) - decided} inconclusive"
        yield Score("eval.passAtN", float(passes > 0), comment, first.agent, first)
        yield Score("eval.consistency", max(passes, decided - passes) / decided, comment, first.agent, first)


def _iter_agent_scores(agent: AgentSummary, summary: RunSummary) -> Iterator[Score]:
    for name, rate in (("pass_rate", agent.rate), ("found_rate", agent.found), ("works_rate", agent.works)):
        if rate and rate.value is not None and rate.interval:
            low, high = rate.interval
            interval = f"95% interval {low:.2f} to {high:.2f}"
            comment = f"{rate.passes}/{rate.decided}, {interval}, {rate.inconclusive} inconclusive"
            yield Score(name, rate.value, comment, agent.agent, None)
    results = [result for result in summary.trials if result.agent == agent.agent]
    for name, outcomes in (
        ("inconclusive_rate", [result.verdict == "inconclusive" for result in results]),
        ("checks_pass_rate", map(did_checks_pass, results)),
        ("judge_disagreement_rate", map(has_judge_disagreement, results)),
    ):
        if decided := [outcome for outcome in outcomes if outcome is not None]:
            yield Score(name, sum(decided) / len(decided), f"{sum(decided)}/{len(decided)}", agent.agent, None)
    if agent.actor_cost_usd is not None:
        yield Score("actor_runs_cost_usd", agent.actor_cost_usd, "", agent.agent, None)


def build_run_scores(summary: RunSummary) -> list[Score]:
    """Return all scores of the run in `summary`.

    Scores over repeats require more than one repeat. Scores per agent require a finished run of the whole suite.
    """
    scores = [score for result in summary.trials for score in build_trial_scores(result)]
    if summary.run.repeats > 1:
        scores += _iter_repeat_scores(summary)
    if summary.run.is_full and not summary.not_run:
        for agent in summary.agents:
            scores += _iter_agent_scores(agent, summary)
    return scores
