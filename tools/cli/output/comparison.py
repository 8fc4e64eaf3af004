"""Terminal rendering of a comparison between two runs or arms."""

from collections.abc import Iterator, Sequence

from ....contract.analysis.comparison_result import CHANGE_COLUMNS, TOO_FEW, Change, format_change_cells
from ....contract.formatting import format_list, format_overflow
from ....contract.results.summary_text import format_rate
from ....report.data.comparison import RunComparison
from ....report.data.tool_changes import ToolChange
from .columns import align_columns

_MAX_LISTED_CHANGES = 50


def format_comparison(run_comparison: RunComparison) -> str:
    """Return the verdict of `run_comparison`, the rates of both sides, and the subjects and scenarios that changed."""
    side_a, side_b, comparison, tool_changes = run_comparison
    remarks = list(comparison.remarks)
    paired_ids = {change.name for change in comparison.scenarios}
    if set(comparison.edited) - paired_ids - set(comparison.unmeasured):
        remarks.append(
            f"If only checks were edited, 'evals recheck {side_a.run.id}' pairs them; otherwise see --with-edited"
        )
    paragraphs = [
        [comparison.headline],
        align_columns([("A", side_a.name, format_rate(comparison.a)), ("B", side_b.name, format_rate(comparison.b))]),
        _format_changes("Subject", [change for change in comparison.subjects if change.difference]),
        _format_changes("Scenario", comparison.flipped),
        _format_tool_changes(tool_changes),
        remarks,
    ]
    return "\n\n".join(filter(None, ("\n".join(lines) for lines in paragraphs)))


def _format_tool_changes(changes: Sequence[ToolChange]) -> Iterator[str]:
    rows = [
        (f"{change.server}/{change.tool}", format_list(change.fields) if change.fields else change.kind)
        for change in changes[:_MAX_LISTED_CHANGES]
    ]
    if rows:
        yield from align_columns([("Tool", "Changed from A to B"), *rows])
    if len(changes) > _MAX_LISTED_CHANGES:
        yield format_overflow(len(changes) - _MAX_LISTED_CHANGES, "; --json lists them all")


def _format_changes(heading: str, changes: Sequence[Change]) -> Iterator[str]:
    ranked = sorted(changes, key=lambda change: (change.verdict == TOO_FEW, change.difference))
    if ranked:
        yield from align_columns([(heading, *CHANGE_COLUMNS), *map(format_change_cells, ranked[:_MAX_LISTED_CHANGES])])
    if len(ranked) > _MAX_LISTED_CHANGES:
        yield format_overflow(len(ranked) - _MAX_LISTED_CHANGES, "; --json lists them all")
