"""Signals: reasons to inspect part of a change. A signal is never proof of a defect."""

from collections.abc import Iterable
from typing import Any, Literal, Self

from ...contract import hash_json
from ...contract.base import Record
from ...contract.trace.evidence import SEVERITIES, Severity

__all__ = ["SEVERITIES", "Severity", "Side", "Signal", "get_severity_rank", "is_at_least", "sort_signals"]

type Side = Literal["old", "new"]


def get_severity_rank(severity: Severity) -> int:
    """Return the index of `severity` in `SEVERITIES`, where 0 is the lowest."""
    return SEVERITIES.index(severity)


def is_at_least(severity: Severity, threshold: Severity) -> bool:
    """Return whether `severity` is `threshold` or higher."""
    return get_severity_rank(severity) >= get_severity_rank(threshold)


class Signal(Record):
    """A flagged range of lines. `line` and `end_line` refer to `side`, and are 0 for a whole file."""

    id: str
    kind: str
    path: str
    line: int
    end_line: int
    side: Side
    symbol: str
    scope: Literal["line", "file"]
    severity: Severity
    summary: str
    evidence: str

    @classmethod
    def create(
        cls,
        kind: str,
        severity: Severity,
        path: str,
        summary: str,
        *,
        line: int = 0,
        end_line: int = 0,
        side: Side = "new",
        symbol: str = "",
        evidence: str = "",
    ) -> Self:
        """Create a signal whose `id` is a hash of its other fields, and therefore stable across runs.

        Args:
            kind: The name of the rule that raised the signal.
            severity: The signal's severity.
            path: The file, relative to the repository root.
            summary: A one-line description.
            line: The first flagged line, or 0 to flag the whole file.
            end_line: The last flagged line. Defaults to `line`.
            side: The side of the diff that the line numbers refer to.
            symbol: The enclosing function or export, if any.
            evidence: The text that matched the rule, if any.
        """
        fields: dict[str, Any] = {
            "kind": kind,
            "path": path,
            "line": line,
            "end_line": max(line, end_line),
            "side": side,
            "symbol": symbol,
            "scope": "line" if line else "file",
            "severity": severity,
            "summary": summary,
            "evidence": evidence,
        }
        return cls(id=f"sig-{hash_json(fields)[:16]}", **fields)


def sort_signals(signals: Iterable[Signal]) -> list[Signal]:
    """Deduplicate `signals` by ID, and sort them by descending severity, then by location."""
    unique_signals = {signal.id: signal for signal in signals}.values()
    return sorted(
        unique_signals,
        key=lambda signal: (-get_severity_rank(signal.severity), signal.path, signal.line, signal.kind, signal.id),
    )
