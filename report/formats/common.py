"""Values and wording that the text formats share."""

from datetime import UTC, datetime

from ...contract import Run
from ...contract.formatting import format_excerpt
from ...contract.results.diagnosis import CAUSE_LABELS
from ...contract.results.summary_text import format_rate
from ..data.fixes import FixGroup
from ..data.report import RunChange
from ..data.variants import VariantReport

MAX_FIXES = 10
_MAX_REASONS = 3
_MAX_TEXT_CHANGES = 5
_MAX_DETAIL_LENGTH = 400


def get_start_time(run: Run) -> datetime:
    """Return the start of `run` in UTC."""
    return datetime.fromtimestamp(run.started_at / 1000, UTC)


def format_fix_title(group: FixGroup) -> str:
    """Return the subject and cause of `group`, or the judge's fix area. The caller must escape the result."""
    label = group.fix_area if group.cause == "judged" else None
    return f"{group.subject or 'no subject'}: {label or CAUSE_LABELS[group.cause]}"


def format_fix_counts(group: FixGroup) -> str:
    """Return the failure count of `group` and its subject's pass rate. The result contains no untrusted text."""
    return f"{group.count:,} failed. The subject passed {format_rate(group.subject_rate)}"


def format_change(change: RunChange) -> str:
    """Return the verdict of `change` and the run that it refers to. The result contains no untrusted text."""
    return f"{change.comparison.headline}, since run {change.previous_run.id}"


def list_variant_details(variant: VariantReport) -> list[tuple[str, str]]:
    """Return the comparisons and changed texts of `variant` as (label, one-line text). The caller must escape both."""
    details = [(f"Against {compared.a.agents[0]}", compared.comparison.headline) for compared in variant.comparisons]
    for change in variant.changes[:_MAX_TEXT_CHANGES]:
        label = f"{change.tool} {change.field}"
        details += [(f"{label}, before", change.before or "(none)"), (f"{label}, after", change.after)]
    return [(format_excerpt(label), format_excerpt(text, _MAX_DETAIL_LENGTH)) for label, text in details]


def list_fix_details(group: FixGroup) -> list[tuple[str, str]]:
    """Return the details of `group` as (label, one-line text).

    Labels and texts come from agents, judges and suites, so the caller must escape them for its format.
    """
    evidence = group.evidence
    reasons = group.reasons[:_MAX_REASONS] if not evidence or group.cause == "wrong-result" else []
    details = [
        ("Problem", group.headline),
        *evidence,
        *((f"Reason ({count:,})", reason) for reason, count in reasons),
        ("Evidence", group.quotes[0].citation.quote if group.quotes else None),
        ("Suggestion", group.suggestion or (None if group.cause == "judged" else group.advice)),
        ("Fix area", group.fix_area),
        ("To be fixed by", group.fix_owner if group.is_actionable else "nobody"),
        ("Only with", ", ".join(group.agents) if group.is_agent_specific else None),
        ("Scenarios", ", ".join(group.scenarios)),
    ]
    return [
        (format_excerpt(label), format_excerpt(text, _MAX_DETAIL_LENGTH))
        for label, text in details
        if text and text.strip()
    ]
