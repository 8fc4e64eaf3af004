"""Terminal hints about judging that did not finish."""

from collections.abc import Iterator, Mapping

from ....contract import RunSummary
from ....report.data.judge_summary import JudgeTally
from ...terminal import format_line


def iter_judge_hints(summary: RunSummary, stopped_judges: Mapping[str, str]) -> Iterator[str]:
    """Yield a line for each judge that was stopped, and the command that judges the remaining trials.

    Args:
        summary: The summary of the judged run.
        stopped_judges: The last provider error of each judge model that was stopped.
    """
    for model, error in stopped_judges.items():
        message = format_line(error)
        yield f"Stopped asking the judge {model}, because its provider kept failing: {message}"
    tally = JudgeTally.from_summary(summary)
    if tally and (tally.unavailable or tally.pending):
        yield f"To judge the remaining trials: evals judge {summary.run.id}"
