"""Formats the baseline check of `evals run --baseline`."""

from collections.abc import Iterator

from ....contract import ExitCode, sum_usage
from ....contract.analysis.regressions import RegressionCandidate, SuiteRegression
from ....contract.formatting import format_count
from ....contract.results.summary_text import format_usage
from ...api import BaselineOutcome
from ...terminal import format_line

# In the order in which the states are listed.
_STATE_LABELS = {
    "regressed": "REGRESSED",
    "unmeasured": "NOT MEASURED",
    "unconfirmed": "Not confirmed",
    "cleared": "Cleared",
}


def format_baseline_outcome(outcome: BaselineOutcome) -> str:
    """Return the regressions in `outcome`, the cost of its follow-up runs, its notes and its conclusion."""
    regressions = outcome.regressions
    has_many_agents = len(outcome.outcome.summary.run.agents) > 1
    lines = [f"VANISHED {name}: pinned as passing, but no longer in the suite" for name in regressions.vanished]
    for state in _STATE_LABELS:
        for candidate in regressions.candidates:
            if candidate.state == state:
                lines += _iter_candidate_lines(candidate, include_agent=has_many_agents)
    for regression in regressions.suite_regressions:
        label = _STATE_LABELS[regression.state]
        lines.append(f"{label} across the suite [{regression.agent}]: {_format_counts(regression)}")
    if outcome.follow_ups:
        attempts = [result for run in outcome.follow_ups for result in (*run.summary.trials, *run.summary.retried)]
        usage = format_usage(sum_usage(result.usage for result in attempts))
        lines.append(f"Follow-ups, excluded from this run's rates: {format_count(len(attempts), 'trial')}; {usage}")
    lines += outcome.notes

    if regressions.exit_code is ExitCode.OK:
        conclusion = f"held: no confirmed regression in {format_count(regressions.checked, 'scenario')}"
    elif regressions.exit_code is ExitCode.FAILED:
        conclusion = "was not met. If that is intended, pin again with 'evals baseline'"
    else:
        conclusion = "could not be checked in full"
    lines.append(f"The baseline (run {outcome.baseline.run}) {conclusion}.")
    return "\n".join(lines)


def _iter_candidate_lines(candidate: RegressionCandidate, *, include_agent: bool) -> Iterator[str]:
    agent = f" [{candidate.agent}]" if include_agent else ""
    edited = " (edited since)" if candidate.edited else ""
    yield f"{_STATE_LABELS[candidate.state]} {candidate.scenario}{agent}: {_format_counts(candidate)}{edited}"
    reasons = [reason for result in candidate.follow_ups for reason in result.reasons]
    if reasons and candidate.state in ("regressed", "unmeasured"):
        yield f"  - {format_line(reasons[-1])}"


def _format_counts(regression: RegressionCandidate | SuiteRegression) -> str:
    text = f"pinned {regression.pinned.passes}/{regression.pinned.decided}"
    text += f", now {regression.observed.passes}/{regression.observed.decided}"
    if regression.repeated.decided:
        text += f", then {regression.repeated.passes}/{regression.repeated.decided} when repeated"
    return text
