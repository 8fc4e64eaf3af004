"""A run's pass rates and top fixes as plain text."""

from ...contract.formatting import format_overflow
from ...contract.results.summary_text import build_agent_rows, format_agent_title, list_caveats
from ..data.report import Report
from .common import (
    MAX_FIXES,
    format_change,
    format_fix_counts,
    format_fix_title,
    list_fix_details,
    list_variant_details,
)


def render_plain_text(report: Report) -> str:
    """Return `report` as paragraphs for a terminal."""
    summary = report.summary
    run = summary.run
    paragraphs = [[f"Run {run.id} of {run.suite}", *(f"{caveat}." for caveat in list_caveats(summary))]]
    for agent in summary.agents:
        rows = [f"  {label:<10} {text}" for label, text in build_agent_rows(agent, run)]
        paragraphs.append([format_agent_title(agent, summary), *rows])
    if report.change:
        paragraphs.append([format_change(report.change)])
    for variant in report.variants:
        details = [f"  {label}: {text}" for label, text in list_variant_details(variant)]
        paragraphs.append([f"Variant {variant.name}", *details])
    for rank, group in enumerate(report.fix_first[:MAX_FIXES], 1):
        details = [f"  {label}: {text}" for label, text in list_fix_details(group)]
        paragraphs.append([f"Fix {rank}. {format_fix_title(group)}", f"  {format_fix_counts(group)}", *details])
    if len(report.fix_first) > MAX_FIXES:
        paragraphs.append([format_overflow(len(report.fix_first) - MAX_FIXES, " in the page")])
    return "\n\n".join("\n".join(lines) for lines in paragraphs)
