"""Renders PLAN.md."""

from collections.abc import Iterator

from ....contract.formatting import format_code_block, format_code_span
from ...models.proposal import Proposal
from ...plan.model import PlanReport
from ...plan.rules import Assessment
from .common import format_cell, join_blocks, render_bullets, render_section, render_signal_table, render_table

_MAX_STEP_LENGTH = 4000


def format_plan_headline(assessment: Assessment) -> str:
    """Return the conclusion of `assessment` in one sentence."""
    if assessment.major:
        return "A major change: the plan requires human review."
    if assessment.unverified:
        return "Part of the plan could not be measured."
    return "No category is flagged."


def render_assessment(assessment: Assessment) -> Iterator[str]:
    """Yield the category and signal tables of `assessment`."""
    rows = ((category.name, "yes" if category.flagged else "no") for category in assessment.categories)
    yield from render_table(["Category", "Flagged"], rows)
    yield from render_signal_table(assessment.signals)


def _render_steps(proposal: Proposal) -> Iterator[str]:
    if proposal.steps:
        steps = enumerate(proposal.steps, 1)
        yield "\n".join(f"{number}. {format_code_span(step, _MAX_STEP_LENGTH)}" for number, step in steps)


def _render_files(proposal: Proposal) -> Iterator[str]:
    rows = (
        (file.change, format_cell(" to ".join(reversed(file.paths))), format_cell(file.reason))
        for file in proposal.files
    )
    return render_table(["Change", "File", "Reason"], rows)


def _render_symbols(proposal: Proposal) -> Iterator[str]:
    rows = ((symbol.change, format_code_span(symbol.name), format_cell(symbol.path)) for symbol in proposal.symbols)
    return render_table(["Change", "Symbol", "File"], rows)


def _render_dependencies(proposal: Proposal) -> Iterator[str]:
    rows = (
        (
            dependency.change,
            format_code_span(dependency.name),
            format_cell(dependency.version),
            format_cell(dependency.manifest),
        )
        for dependency in proposal.dependencies
    )
    return render_table(["Change", "Name", "Version", "Manifest"], rows)


def render_plan_markdown(report: PlanReport) -> str:
    """Render `report`, which must have a proposal and an assessment."""
    proposal = report.proposal
    assessment = report.assessment
    assert proposal and assessment
    model = format_code_span(report.planner.model)
    commit = format_code_span(report.base_commit[:12])
    return join_blocks(
        [
            "# Plan",
            f"**{format_plan_headline(assessment)}**",
            f"Proposed by {model} on {commit}, assessed by fixed rules.",
            *render_section("## Intent", [format_code_block(report.intent)]),
            *render_section("## Summary", [format_code_block(proposal.summary)]),
            *render_section("## Assessment", render_assessment(assessment)),
            *render_section("## Not measured", render_bullets(assessment.unverified)),
            *render_section("## Steps", _render_steps(proposal)),
            *render_section("## Files", _render_files(proposal)),
            *render_section("## Symbols", _render_symbols(proposal)),
            *render_section("## Dependencies", _render_dependencies(proposal)),
            *render_section("## Assumptions", render_bullets(proposal.assumptions)),
        ]
    )
