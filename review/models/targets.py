"""The line ranges that a human reviewer should inspect, and their share of the change.

These are computed from a `ChangeSummary` instead of the repository, so a stored report can recompute them.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ...contract.base import Record
from ..vcs.diff import Change, FileStatus, Line
from .signal import Severity, Side, Signal, get_severity_rank

type LineRange = tuple[int, int]
"""The first and last line, inclusive."""


class FileSummary(Record):
    """The stored summary of one changed file."""

    path: str
    old_path: str
    status: FileStatus
    binary: bool
    additions: int
    deletions: int
    added_ranges: list[LineRange]
    removed_ranges: list[LineRange]


class ChangeSummary(Record):
    """The stored summary of a change: its revisions and files, without their content."""

    base_ref: str
    head_ref: str
    base: str
    head: str
    base_tip: str
    exact: bool
    additions: int
    deletions: int
    files: list[FileSummary]


class ReviewTarget(Record):
    """A range of lines with one or more signals. `line` and `end_line` are 0 for a whole file."""

    path: str
    side: Side
    line: int
    end_line: int
    severity: Severity
    signal_ids: list[str]
    reasons: list[str]


class ReviewSurface(Record):
    """The number of changed lines, and how many of them are flagged."""

    changed_lines: int
    flagged_lines: int


def _to_line_ranges(line_groups: Iterable[Sequence[Line]]) -> list[LineRange]:
    return [(lines[0].number, lines[-1].number) for lines in line_groups if lines]


def summarize_change(change: Change) -> ChangeSummary:
    """Return the summary of `change` that a report stores."""
    files = [
        FileSummary(
            path=file.path,
            old_path=file.old_path,
            status=file.status,
            binary=file.binary,
            additions=len(file.added),
            deletions=len(file.removed),
            added_ranges=_to_line_ranges(hunk.added for hunk in file.hunks),
            removed_ranges=_to_line_ranges(hunk.removed for hunk in file.hunks),
        )
        for file in change.files
    ]
    revisions = change.revisions
    return ChangeSummary(
        base_ref=revisions.base_ref,
        head_ref=revisions.head_ref,
        base=revisions.base,
        head=revisions.head,
        base_tip=revisions.base_tip,
        exact=revisions.exact,
        additions=sum(file.additions for file in files),
        deletions=sum(file.deletions for file in files),
        files=files,
    )


def _merge_signals(signals: list[Signal]) -> ReviewTarget:
    by_severity = sorted(signals, key=lambda signal: -get_severity_rank(signal.severity))
    return ReviewTarget(
        path=signals[0].path,
        side=signals[0].side,
        line=signals[0].line,
        end_line=max(signal.end_line for signal in signals),
        severity=by_severity[0].severity,
        signal_ids=[signal.id for signal in by_severity],
        reasons=list(dict.fromkeys(signal.summary for signal in by_severity)),
    )


def build_review_targets(signals: Iterable[Signal]) -> list[ReviewTarget]:
    """Merge `signals` on adjacent or overlapping lines into targets, sorted by descending severity.

    A target has the highest severity of its signals.
    """
    groups: list[list[Signal]] = []
    group_key = None
    group_end_line = 0
    for signal in sorted(signals, key=lambda signal: (signal.path, signal.side, signal.line, signal.id)):
        key = (signal.path, signal.side, signal.scope)
        if key != group_key or signal.line > group_end_line + 1:
            groups.append([])
            group_key = key
            group_end_line = 0
        groups[-1].append(signal)
        group_end_line = max(group_end_line, signal.end_line)
    targets = map(_merge_signals, groups)
    return sorted(targets, key=lambda target: (-get_severity_rank(target.severity), target.path, target.line))


def compute_review_surface(signals: Iterable[Signal], summary: ChangeSummary) -> ReviewSurface:
    """Count the changed lines in `summary` that `signals` flag. A signal for a whole file flags no lines."""
    targets: defaultdict[tuple[str, str], list[ReviewTarget]] = defaultdict(list)
    for target in build_review_targets(signals):
        targets[target.path, target.side].append(target)
    flagged_line_count = sum(
        max(min(last_line, target.end_line) - max(first_line, target.line) + 1, 0)
        for file in summary.files
        for side, line_ranges in (("new", file.added_ranges), ("old", file.removed_ranges))
        for target in targets[file.path, side]
        for first_line, last_line in line_ranges
    )
    return ReviewSurface(changed_lines=summary.additions + summary.deletions, flagged_lines=flagged_line_count)
