"""Renders PR_COMMENT.md."""

from collections import Counter
from urllib.parse import quote as percent_encode

from ....contract.formatting import format_code_span, format_overflow
from ...models.stage_rules import get_policy_checks
from ..findings import Finding, collect_findings
from ..model import ChangeReport
from .common import MAX_CELL_LENGTH, format_change_stats, format_headline, format_location, join_blocks

MAX_COMMENT_BYTES = 60_000
COMMENT_MARKER = "<!-- trace-evals change -->"
"""Lets a CI job find the existing comment to update."""
_OVERFLOW_LINE_BYTES = 100


def _format_finding(finding: Finding) -> str:
    label = finding.rule.replace("_", " ").capitalize()
    if finding.severity:
        label += f" ({finding.severity})"
    location = format_code_span(format_location(finding.path, finding.line))
    evidence = format_code_span(finding.evidence, MAX_CELL_LENGTH)
    return f"- **{label}** in {location}: {format_code_span(finding.title)}\n  - {evidence}"


def _format_findings(report: ChangeReport, max_bytes: int) -> str:
    entries = [_format_finding(finding) for finding in collect_findings(report)]
    remaining_bytes = max_bytes - _OVERFLOW_LINE_BYTES
    for index, entry in enumerate(entries):
        remaining_bytes -= len(entry.encode()) + 1
        if remaining_bytes < 0:
            overflow = format_overflow(len(entries) - index, " in the full report.")
            return "\n".join([*entries[:index], f"- {overflow}"])
    return "\n".join(entries) or "No findings."


def _format_summary(report: ChangeReport) -> str:
    status_counts = Counter(check.status for check in get_policy_checks(report))
    statuses = ", ".join(f"{count} {status}" for status, count in status_counts.items())
    sentences = [f"Checks: {statuses or 'none ran'}."]
    if report.review_reasons:
        sentences.append(f"Reasons for human review: {len(report.review_reasons):,}, listed in the full report.")
    if report.unverified:
        sentences.append(f"Unverified: {len(report.unverified):,}.")
    if drift := report.plan_drift:
        sentences.append(f"Plan: {drift.status}, `{drift.decision}`.")
    return " ".join(sentences)


def render_pr_comment(report: ChangeReport, report_url: str | None) -> str:
    """Render a pull request comment of at most `MAX_COMMENT_BYTES`.

    Args:
        report: The report. Its derived fields must be up to date.
        report_url: A link to the full report, if there is one.
    """
    header = [
        COMMENT_MARKER,
        f"## Change {report.mode}",
        f"**{format_headline(report)}**",
        format_code_span(format_change_stats(report)),
        _format_summary(report),
    ]
    footer = ["Only findings that were demonstrated by running the code are listed."]
    if report_url:
        footer.append(f"[Full report]({percent_encode(report_url, safe=':/?#@!$&*+,;=%')})")
    available_bytes = MAX_COMMENT_BYTES - len(join_blocks([*header, *footer]).encode())
    return join_blocks([*header, _format_findings(report, available_bytes), *footer])
