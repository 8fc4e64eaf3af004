"""The HTML representation of a run summary in Jupyter."""

from html import escape
from typing import TYPE_CHECKING

from ..formatting.html import format_html_table
from ..formatting.text import format_overflow
from .summary_text import build_agent_rows, format_agent_title, format_trial_name, format_verdict, list_caveats

if TYPE_CHECKING:
    from .summary import RunSummary

MAX_LISTED = 20


def render_summary_html(summary: RunSummary) -> str:
    """Render the figures of each agent in `summary`, and the first `MAX_LISTED` trials that did not pass."""
    run = summary.run
    parts = [f"<p><b>{escape(run.suite)}</b>, run <code>{escape(run.id)}</code></p>"]
    parts += (f"<p><b>{escape(caveat)}.</b></p>" for caveat in list_caveats(summary))
    for agent in summary.agents:
        parts.append(format_html_table(["Agent", format_agent_title(agent, summary)], build_agent_rows(agent, run)))
    not_passed = [result for result in summary.notable_results if result.verdict != "pass"]
    if not_passed:
        rows = (
            (
                format_verdict(result, run),
                format_trial_name(result, run),
                result.fix_area or "",
                "; ".join(result.reasons),
            )
            for result in not_passed[:MAX_LISTED]
        )
        parts.append(format_html_table(["Verdict", "Trial", "Fix area", "Reason"], rows))
    if len(not_passed) > MAX_LISTED:
        overflow = format_overflow(len(not_passed) - MAX_LISTED, "; <code>trials(run=…)</code> has them all.")
        parts.append(f"<p>{overflow}</p>")
    return f"<div>{''.join(parts)}</div>"
