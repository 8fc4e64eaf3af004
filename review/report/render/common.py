"""Formatting shared by the Markdown outputs and the terminal.

Untrusted text must be rendered as a code span or a code block. The `render_*` functions produce Markdown blocks, which
`join_blocks` assembles into a document.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from ....contract.formatting import format_code_span, format_count, format_markdown_table, format_overflow
from ...models.signal import Signal
from ..model import ChangeReport

MAX_ROWS = 200
MAX_CELL_LENGTH = 600
_DISCLAIMER = "This is not an approval."


def format_headline(report: ChangeReport) -> str:
    """Return the conclusion of `report` in one or two sentences."""
    if report.exit_code == 1:
        return "A high or critical issue was reproduced."
    if report.failures:
        return "The review could not be completed."
    if report.review_reasons:
        return "This change requires human review."
    if not report.change.files:
        return "No file differs between the two commits. Uncommitted changes are not read."
    if report.plan_drift and report.plan_drift.decision == "no_human_review_required":
        return "The change conforms to a low-risk plan and its checks pass: the plan gate requires no human review."
    if report.reproduced_issues:
        return "Only issues of low or medium severity were reproduced."
    if report.mode == "lint":
        return f"No high signal was found. {_DISCLAIMER}"
    return f"No result requires human review. {_DISCLAIMER}"


def format_change_stats(report: ChangeReport) -> str:
    """Return the commit range of `report`, with its file and line counts."""
    change = report.change
    file_count = format_count(len(change.files), "file")
    return f"{change.base[:12]}..{change.head[:12]}: {file_count}, +{change.additions:,} -{change.deletions:,}"


def format_location(path: str, line: int = 0, end_line: int = 0, side: str = "new") -> str:
    """Format a location as `path:line-end_line`. A `line` of 0 is omitted, and lines of the old `side` are marked."""
    location = path
    if line:
        location += f":{line}"
    if end_line > line:
        location += f"-{end_line}"
    if line and side == "old":
        location += " (old)"
    return location


def format_cell(text: str) -> str:
    """Format untrusted `text` as a table cell. Blank text results in an empty cell."""
    return format_code_span(text, MAX_CELL_LENGTH) if text.strip() else ""


def _render_overflow(omitted_count: int) -> Iterator[str]:
    if omitted_count > 0:
        yield format_overflow(omitted_count, " in the JSON file.")


def render_bullets(texts: Sequence[str]) -> Iterator[str]:
    """Yield a bullet list of the first `MAX_ROWS` untrusted `texts`, or nothing if there are none."""
    if texts:
        yield "\n".join(f"- {format_code_span(text, MAX_CELL_LENGTH)}" for text in texts[:MAX_ROWS])
    yield from _render_overflow(len(texts) - MAX_ROWS)


def render_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    """Yield a table with `header` and the first `MAX_ROWS` of `rows`, or nothing if there are no rows."""
    remaining_rows = iter(rows)
    if visible_rows := list(islice(remaining_rows, MAX_ROWS)):
        yield format_markdown_table(header, visible_rows)
    yield from _render_overflow(sum(1 for _ in remaining_rows))


def render_section(heading: str, blocks: Iterable[str], fallback: str | None = None) -> list[str]:
    """Return `heading` followed by `blocks`, or by `fallback` if there are none. With neither, return no blocks."""
    if body := list(blocks):
        return [heading, *body]
    return [heading, fallback] if fallback else []


def render_signal_table(signals: Iterable[Signal]) -> Iterator[str]:
    """Yield a table of `signals`."""
    rows = (
        (
            signal.severity,
            format_code_span(signal.kind),
            format_cell(format_location(signal.path, signal.line, signal.end_line, signal.side)),
            format_cell(f"{signal.symbol}: {signal.summary}" if signal.symbol else signal.summary),
            format_cell(signal.evidence),
        )
        for signal in signals
    )
    return render_table(["Severity", "Signal", "Location", "Summary", "Evidence"], rows)


def join_blocks(blocks: Iterable[str]) -> str:
    """Join Markdown `blocks` into a document."""
    return "\n\n".join(blocks) + "\n"
