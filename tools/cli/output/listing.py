"""Formats the result of `evals list`."""

from collections.abc import Iterator

from ....contract import RunSummary
from ....contract.formatting import format_count, format_excerpt
from ....contract.results.summary_text import count_unfinished_trials
from ...api import ProjectListing, SuiteListing

_MAX_TITLE_LENGTH = 70


def format_listing(listing: ProjectListing, *, include_scenarios: bool) -> str:
    """Return a line for each suite and run in `listing`, and for each scenario if `include_scenarios` is true."""
    lines = ["Suites"]
    for suite in listing.suites:
        lines += _iter_suite_lines(suite, include_scenarios)
    lines.append("\nRuns" if listing.runs else "\nNo runs yet.")
    lines += map(_format_run_line, listing.runs)
    return "\n".join(lines)


def _iter_suite_lines(suite: SuiteListing, include_scenarios: bool) -> Iterator[str]:
    if suite.errors:
        yield f"  {suite.name}: {format_count(len(suite.errors), 'error')}; see 'evals validate --suite {suite.name}'"
        return
    origin = " (shipped)" if suite.is_shipped else ""
    yield f"  {suite.name}: {format_count(len(suite.tasks), 'scenario')}{origin}"
    if include_scenarios:
        for task in suite.tasks:
            scenario = task.scenario
            yield f"    {scenario.id}: {format_excerpt(scenario.title or scenario.prompt, _MAX_TITLE_LENGTH)}"


def _format_run_line(summary: RunSummary) -> str:
    run = summary.run
    suite = run.suite
    if run.rehearsal:
        suite += " (rehearsal)"
    if run.replayed:
        suite += " (replay)"
    counts = {**summary.counts, **count_unfinished_trials(summary)}
    totals = ", ".join(f"{count:,} {verdict}" for verdict, count in counts.items() if count)
    return f"  {run.id}  {suite}  {', '.join(run.agents)}  {totals}"
