"""A run as Markdown, short enough for a pull request comment or a CI job summary."""

import re
from collections import Counter
from collections.abc import Iterator

from ...contract import RunSummary
from ...contract.formatting import format_code_span, format_markdown_table, format_overflow
from ...contract.results.summary_text import build_agent_rows, format_agent_title, format_rate, list_caveats
from ..data.report import Report
from .common import (
    MAX_FIXES,
    format_change,
    format_fix_counts,
    format_fix_title,
    get_start_time,
    list_fix_details,
    list_variant_details,
)

_MAX_SUBJECTS = 40
_MAX_TABLE_ROWS = 10


def render_markdown(report: Report) -> str:
    """Return `report` as Markdown. All untrusted text is inside code spans."""
    summary = report.summary
    run = summary.run
    start_time = f"{get_start_time(run):%Y-%m-%d %H:%M} UTC"
    blocks = [
        f"## {run.kind or 'Evals'} of {format_code_span(run.suite)}",
        f"Run {format_code_span(run.id)} in the series {format_code_span(run.series)}, {start_time}.",
        *(f"> **{caveat}.**" for caveat in list_caveats(summary)),
        *_render_agents(report),
        *_render_comparisons(report),
        *_render_fixes(report),
        *_render_inconclusive_reasons(summary),
        *_render_subjects(report),
        *_render_tool_errors(summary),
    ]
    return "\n\n".join(blocks) + "\n"


def _render_agents(report: Report) -> Iterator[str]:
    summary = report.summary
    previous = report.previous if summary.run.is_full and report.previous and report.previous.run.is_full else None
    previous_rates = {agent.agent: agent.rate for agent in previous.agents} if previous else {}
    for agent in summary.agents:
        # GitHub renders text between dollar signs as math.
        rows = [
            (_escape_label(label), text.replace("$", "\\$")) for label, text in build_agent_rows(agent, summary.run)
        ]
        if previous and agent.agent in previous_rates:
            previous_rate = format_rate(previous_rates[agent.agent])
            rows.insert(1, ("Passed before", f"{previous_rate}, in {format_code_span(previous.run.id)}"))
        yield format_markdown_table(["Agent", format_code_span(format_agent_title(agent, summary))], rows)


def _render_comparisons(report: Report) -> Iterator[str]:
    if report.change:
        yield f"{format_change(report.change)}."
    for variant in report.variants:
        yield f"### Variant {format_code_span(variant.name)}"
        details = list_variant_details(variant)
        yield "\n".join(f"- {format_code_span(label)}: {format_code_span(text)}" for label, text in details)


def _render_fixes(report: Report) -> Iterator[str]:
    if not report.fix_first:
        return
    yield "### Fix first"
    for rank, group in enumerate(report.fix_first[:MAX_FIXES], 1):
        heading = f"{rank}. **{format_code_span(format_fix_title(group))}** {format_fix_counts(group)}."
        details = [f"    - {_escape_label(label)}: {format_code_span(text)}" for label, text in list_fix_details(group)]
        yield "\n".join([heading, *details])
    yield from _render_overflow(len(report.fix_first), MAX_FIXES)


def _render_inconclusive_reasons(summary: RunSummary) -> Iterator[str]:
    reasons = Counter("; ".join(trial.reasons) for trial in summary.notable_results if trial.verdict == "inconclusive")
    if not reasons:
        return
    rows = [(f"{count:,}", format_code_span(reason)) for reason, count in reasons.most_common(_MAX_TABLE_ROWS)]
    yield "### Could not be measured"
    yield format_markdown_table(["Trials", "Reason"], rows)
    yield from _render_overflow(len(reasons), _MAX_TABLE_ROWS)


def _render_subjects(report: Report) -> Iterator[str]:
    if len(report.subjects) <= 1:
        return
    rows = [
        (
            format_code_span(entry.subject or "no subject"),
            format_code_span(entry.owner) if entry.owner else "",
            format_rate(entry.rate),
        )
        for entry in report.subjects[:_MAX_SUBJECTS]
    ]
    yield "### Subjects"
    yield format_markdown_table(["Subject", "Owner", "Passed, over all agents"], rows)
    yield from _render_overflow(len(report.subjects), _MAX_SUBJECTS)


def _render_tool_errors(summary: RunSummary) -> Iterator[str]:
    failing_tools = [(name, tally) for name, tally in summary.tools.items() if tally.errors]
    if not failing_tools:
        return
    failing_tools.sort(key=lambda entry: -entry[1].errors)
    rows = [
        (format_code_span(name), f"{tally.errors:,} of {tally.calls:,}", format_code_span(tally.sample_error or ""))
        for name, tally in failing_tools[:_MAX_TABLE_ROWS]
    ]
    yield "### Tool errors"
    yield format_markdown_table(["Tool", "Failed calls", "Example error"], rows)
    yield from _render_overflow(len(failing_tools), _MAX_TABLE_ROWS)


def _render_overflow(total_count: int, max_count: int) -> Iterator[str]:
    if total_count > max_count:
        yield format_overflow(total_count - max_count, " in the full report.")


def _escape_label(label: str) -> str:
    return label if re.fullmatch(r"[A-Za-z ]+(\([\d,]+\))?", label) else format_code_span(label)
