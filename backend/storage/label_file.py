"""Parsing of a file of human labels. Each row refers to a stored trial, or contains the judge's verdict itself."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from ...contract import UsageError, as_text, quote_value
from ...contract.analysis.agreement import Label, VerdictPair
from ...contract.formatting import format_overflow
from ..system.tabular_files import Row, format_line_error, read_rows

_ID_COLUMNS = ("trace_id", "trial_id", "trace", "id", "trial")
_MAX_REPORTED_ERRORS = 20
_PASS_VALUES = ("1", "pass", "passed", "true", "yes", "y", "wahr", "vrai", "verdadero", "✓")
_FAIL_VALUES = ("0", "fail", "failed", "false", "no", "n", "falsch", "faux", "falso", "✗", "wrong-subject")
_UNLABELLED_VALUES = ("", "-", "?", "n/a", "#n/a", "na", "nan", "null", "none", "skip", "inconclusive")
_VERDICT_BY_VALUE: dict[str, bool | None] = {
    **dict.fromkeys(_PASS_VALUES, True),
    **dict.fromkeys(_FAIL_VALUES, False),
    **dict.fromkeys(_UNLABELLED_VALUES, None),
}


class _Entry(NamedTuple):
    """One row, with normalized column names and parsed verdicts."""

    line: int
    cells: dict[str, str]
    human: bool | None
    judge: bool | None

    @property
    def trace_id(self) -> str:
        return next((self.cells[name].lower() for name in _ID_COLUMNS if name in self.cells), "")

    @property
    def note(self) -> str | None:
        return self.cells.get("note") or self.cells.get("notes") or None


@dataclass(frozen=True, slots=True)
class LabelFile:
    """The parsed rows of a label file."""

    path: Path
    entries: list[_Entry]

    @classmethod
    def from_path(cls, path: Path) -> Self:
        """Parse the file at `path`.

        Raises:
            UsageError: A verdict is invalid, no row has a label, or no column identifies what was labelled.
        """
        errors: list[str] = []
        entries = [_parse_entry(path, row, errors) for row in read_rows(path, "human")]
        _raise_errors(errors)
        if all(entry.human is None for entry in entries):
            message = "no row has a label; put pass or fail in the column 'human'"
            raise UsageError(format_line_error(path, entries[0].line, message))
        if not any(entry.trace_id or "judge" in entry.cells for entry in entries):
            message = (
                "no column identifies what was labelled; "
                "add a 'trace_id' column, as in 'evals show --json', or a 'judge' column with the judge's verdicts"
            )
            raise UsageError(format_line_error(path, entries[0].line, message))
        return cls(path, entries)

    @property
    def has_no_trace_ids(self) -> bool:
        """Whether no row refers to a trial."""
        return not any(entry.trace_id for entry in self.entries)

    def is_standalone(self, trace_ids: Collection[str]) -> bool:
        """Return whether the file contains the judge's verdicts and refers to none of the stored `trace_ids`."""
        has_judge_column = any("judge" in entry.cells for entry in self.entries)
        return has_judge_column and not any(entry.trace_id in trace_ids for entry in self.entries)

    def to_labels(self, trace_ids: Collection[str], source: str) -> list[Label]:
        """Return a label for each row that has a human verdict.

        Args:
            trace_ids: The ids of the stored trials.
            source: The source to record in each label.

        Raises:
            UsageError: A labelled row refers to an unknown trial. Dropping it silently would change the statistics.
        """
        labels: list[Label] = []
        errors: list[str] = []
        for entry in self.entries:
            if entry.human is None:
                continue
            if entry.trace_id in trace_ids:
                labels.append(Label(entry.trace_id, entry.human, source, entry.note))
            else:
                message = (
                    f"there is no trial {quote_value(entry.trace_id)} in the local store; use its trace_id from "
                    "'evals show --json', and fetch runs from other machines with 'evals pull' or 'evals merge'"
                )
                errors.append(format_line_error(self.path, entry.line, message))
        _raise_errors(errors)
        return labels

    def to_opinions(self, source: str) -> list[VerdictPair]:
        """Return the judge's and the human's verdict in each row of a standalone file, attributed to `source`."""
        return [
            VerdictPair(
                item=f"line {entry.line}",
                scenario=entry.cells.get("scenario") or f"line {entry.line}",
                agent=entry.cells.get("agent", ""),
                version=entry.cells.get("judge_version") or "unnamed",
                judge=entry.judge,
                human=entry.human,
                sources=frozenset(() if entry.human is None else [source]),
                passed=entry.judge,
                decided_by_judge=entry.judge is not None,
                note=entry.note,
            )
            for entry in self.entries
            if entry.human is not None or entry.cells.get("judge")
        ]


def _parse_entry(path: Path, row: Row, errors: list[str]) -> _Entry:
    """Parse `row`, and append a message to `errors` for each invalid verdict."""
    cells = {_normalize_column_name(name): _format_cell(value) for name, value in row.cells.items()}
    if len(cells) < len(row.cells):
        raise UsageError(format_line_error(path, row.line, "two columns differ only in case or spacing; rename one"))

    def parse_verdict(column: str) -> bool | None:
        # A spreadsheet saves a numeric column as 1.00 or 1,00.
        value = re.sub(r"(?<=^[01])[.,]0{1,2}$", "", cells.get(column, "").lower())
        if value not in _VERDICT_BY_VALUE:
            hint = "write pass or fail (or 1 or 0), or leave it empty"
            message = f"'{column}' cannot be {quote_value(cells[column])}; {hint}"
            errors.append(format_line_error(path, row.line, message))
        return _VERDICT_BY_VALUE.get(value)

    return _Entry(row.line, cells, human=parse_verdict("human"), judge=parse_verdict("judge"))


def _normalize_column_name(name: str) -> str:
    """Convert `name` to snake case, so that `Trace ID` and `traceId` both become `trace_id`."""
    return re.sub(r"[\s_-]+|(?<=[a-z])(?=[A-Z])", "_", name.strip()).lower()


def _format_cell(value: Any) -> str:
    return "" if value is None else as_text(value).strip()


def _raise_errors(errors: list[str]) -> None:
    omitted_count = len(errors) - _MAX_REPORTED_ERRORS
    if omitted_count > 0:
        raise UsageError(*errors[:_MAX_REPORTED_ERRORS], format_overflow(omitted_count, " like these"))
    if errors:
        raise UsageError(*errors)
