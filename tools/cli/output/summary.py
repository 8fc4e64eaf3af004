"""Formats a run's summary: failures, warnings, pass rates, and judge and variant results."""

from collections import Counter
from collections.abc import Iterable, Iterator

from ....contract import AgentSummary, RunSummary, TrialResult
from ....contract.formatting import format_count, format_overflow
from ....contract.results.diagnosis_text import format_headline, get_diagnosis, list_evidence
from ....contract.results.summary_text import (
    build_agent_rows,
    format_agent_title,
    format_trial_name,
    format_usage,
    format_verdict,
    list_run_notices,
)
from ....report.data.judge_summary import JudgeTally
from ...terminal import format_line
lazy from ....report.data.comparison import compare_skills, compare_variants
lazy from .comparison import format_comparison

MAX_LISTED_ROWS = 50
# The limit for each of tool errors, warnings and notes.
_MAX_NOTICES = 10


def format_summary(summary: RunSummary, limit: int | None = MAX_LISTED_ROWS) -> str:
    """Return `summary` as text, with at most `limit` distinct failures, or with all of them if `limit` is None."""
    blocks = [
        _iter_failure_lines(summary, limit),
        _iter_notice_lines(summary),
        *(_iter_agent_lines(agent, summary) for agent in summary.agents),
        _iter_judge_lines(summary),
        *_iter_comparison_blocks(summary),
    ]
    footer = f"Run {summary.run.id} of {summary.run.suite}"
    if notices := list_run_notices(summary.run):
        footer = ". ".join([footer, *notices]) + "."
    return "\n\n".join([*filter(None, ("\n".join(block) for block in blocks)), footer])


def _iter_failure_lines(summary: RunSummary, limit: int | None) -> Iterator[str]:
    """Yield the trials that did not pass. Identical failures are listed once, with their count."""
    # Keyed by hash, so that the reasons of a large run are not all held in memory.
    counts: Counter[int] = Counter()
    first_results: dict[int, TrialResult] = {}
    for result in summary.notable_results:
        if result.verdict != "pass":
            key = hash((result.scenario, result.agent, result.verdict, str(result.injected), *result.reasons))
            counts[key] += 1
            if limit is None or len(first_results) < limit:
                first_results.setdefault(key, result)

    explained_causes: set[object] = set()
    for key, result in first_results.items():
        heading = f"{format_verdict(result, summary.run).upper()} {format_trial_name(result, summary.run)}"
        if counts[key] > 1:
            heading += f" and {counts[key] - 1} more alike"
        if result.injected:
            heading += f" (after an injected {', '.join(result.injected)})"
        elif result.fix_area:
            heading += f" (fix: {result.fix_area})"
        yield heading
        if (diagnosis := get_diagnosis(result)) and diagnosis.cause != "judged":
            yield f"  {format_line(format_headline(diagnosis))}"
            if diagnosis.key not in explained_causes:
                explained_causes.add(diagnosis.key)
                yield from (f"    {format_line(f'{label}: {text}')}" for label, text in list_evidence([diagnosis]))
        for reason in result.reasons:
            yield f"  - {format_line(reason)}"
        if result.verdict != "inconclusive" and result.judgement and result.judgement.suggestion:
            yield f"  Suggestion: {format_line(result.judgement.suggestion)}"
    if limit and len(counts) > limit:
        yield format_overflow(len(counts) - limit, f"; 'evals show {summary.run.id}' lists them all")


def _iter_notice_lines(summary: RunSummary) -> Iterator[str]:
    """Yield tool errors, failed non-gating checks, notes and the number of retries."""
    for name, tally in sorted(summary.tools.items(), key=lambda item: -item[1].errors)[:_MAX_NOTICES]:
        if tally.errors:
            calls = format_count(tally.calls, "call")
            sample = format_line(tally.sample_error or "")
            yield f"Tool {format_line(name)}: {tally.errors:,} of {calls} failed, such as: {sample}"

    warning_count = 0
    notes: dict[str, None] = {}
    for result in summary.notable_results:
        if len(notes) < _MAX_NOTICES:
            notes |= dict.fromkeys(result.notes or ())
        for check in result.warnings:
            warning_count += 1
            if warning_count <= _MAX_NOTICES:
                yield f"Warning in {format_trial_name(result, summary.run)}: {check.id}: {format_line(check.reason)}"
    if warning_count > _MAX_NOTICES:
        yield f"… and {format_count(warning_count - _MAX_NOTICES, 'more warning')}"
    for note in list(notes)[:_MAX_NOTICES]:
        yield f"Note: {format_line(note)}"
    if summary.retried:
        yield f"Retried {format_count(len(summary.retried), 'attempt')} after an infrastructure error"


def _iter_agent_lines(agent: AgentSummary, summary: RunSummary) -> Iterator[str]:
    yield format_agent_title(agent, summary)
    for label, text in build_agent_rows(agent, summary.run):
        yield _format_row(label, text)


def _iter_judge_lines(summary: RunSummary) -> Iterator[str]:
    tally = JudgeTally.from_summary(summary)
    if tally is None:
        return
    title = f"Judge {format_line(', '.join(tally.models))}"
    if len(tally.versions) > 1:
        title += f" ({len(tally.versions)} versions of it)"
    counts = f"{tally.judged:,} of {format_count(tally.total, 'trial')}, {tally.unavailable:,} unavailable"
    if tally.undecided:
        counts += f", {tally.undecided:,} tied or unsure"
    if tally.pending:
        counts += f", {tally.pending:,} not judged yet"
    yield title
    yield _format_row("Judged", counts)
    yield _format_row("Used", format_usage(tally.usage))


def _iter_comparison_blocks(summary: RunSummary) -> Iterator[Iterable[str]]:
    if summary.run.variants:
        for compared in compare_variants(summary):
            yield f"Variant {compared.b.agents[0]} (B) against {compared.a.agents[0]} (A)", format_comparison(compared)
    if summary.run.skill_arms:
        for compared in compare_skills(summary):
            yield f"Skills {compared.b.agents[0]} (B) against {compared.a.agents[0]} (A)", format_comparison(compared)


def _format_row(label: str, text: str) -> str:
    return f"  {label:<10} {text}"
