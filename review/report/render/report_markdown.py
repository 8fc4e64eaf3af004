"""Renders CONFIDENCE_REPORT.md. The report has no confidence score, because nothing in a review could measure one."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from ....contract.formatting import format_code_block, format_code_span, format_list
from ...models.command_results import CommandResult
from ...models.hypothesis import Hypothesis
from ...models.stage_rules import escape_repeated_spaces, get_policy_checks, index_checks
from ...models.stages import ComparisonStage, SandboxInfo
from ..decision import get_effective_signals
from ..model import ChangeReport
from .common import (
    format_cell,
    format_change_stats,
    format_headline,
    format_location,
    join_blocks,
    render_bullets,
    render_section,
    render_signal_table,
    render_table,
)
from .plan_markdown import render_assessment

_POLICY_SOURCES = {
    "base": "`.probe.json` at the tip of the base",
    "config": "the `--config` file",
    "default": "the defaults, since the base has no `.probe.json`",
}
_OUTPUT_TAIL_LENGTH = 1500


def _format_location_cell(path: str, line: int) -> str:
    return format_cell(format_location(path, line))


def _format_output_tail(check: CommandResult) -> str:
    return format_code_block(check.output[-_OUTPUT_TAIL_LENGTH:])


def _format_names(names: Sequence[str]) -> str:
    return format_list([format_code_span(name) for name in names]) or "none"


def _render_change_summary(report: ChangeReport) -> Iterator[str]:
    change = report.change
    base = format_code_span(change.base_ref)
    if not change.exact:
        base = f"its merge base with {base}"
    yield (
        f"{format_code_span(change.head_ref)} against {base}, {format_code_span(format_change_stats(report))}. "
        f"Policy: {_POLICY_SOURCES[report.policy_source]}."
    )
    rows = (
        (
            format_cell(file.path if file.old_path == file.path else f"{file.old_path} to {file.path}"),
            file.status.replace("_", " "),
            "binary" if file.binary else f"+{file.additions:,} -{file.deletions:,}",
        )
        for file in change.files
    )
    yield from render_table(["File", "Change", "Lines"], rows)
    yield from _render_intent(report)


def _render_intent(report: ChangeReport) -> Iterator[str]:
    if report.intent:
        yield "Intent:"
        yield format_code_block(report.intent)
    rows = (
        (
            criterion.id,
            format_cell(criterion.text),
            ", ".join(item.status for item in report.evidence if item.criterion == criterion.id) or "none",
        )
        for criterion in report.intent_criteria
    )
    yield from render_table(["Criterion", "Text", "Tests"], rows)


def _render_sandbox(info: SandboxInfo) -> Iterator[str]:
    if info.sandbox:
        image = f", in the image {format_code_span(info.image)}" if info.image else ""
        network = "with network" if info.network else "without network"
        yield f"Sandbox: {format_code_span(info.sandbox)}{image}, {network}."
    yield from render_bullets(info.notes)


def _render_checks(report: ChangeReport) -> Iterator[str]:
    if report.execution:
        yield from _render_sandbox(report.execution)
    checks = get_policy_checks(report)
    rows = (
        (
            check.kind,
            check.status,
            format_cell(shlex.join(check.command)),
            format_cell(check.reason),
            "cached" if check.cached else f"{check.seconds:.1f} s",
        )
        for check in checks
    )
    yield from render_table(["Check", "Status", "Command", "Result", "Time"], rows)
    for check in checks:
        if check.status != "PASS" and check.output.strip():
            yield f"The end of the {check.kind} check's output:"
            yield _format_output_tail(check)
    yield from _render_stages(report)


def _render_stages(report: ChangeReport) -> Iterator[str]:
    rows = (
        (format_code_span(name), stage.status, format_cell(stage.reason)) for name, stage in report.get_stages().items()
    )
    yield from render_table(["Stage", "Status", "Reason"], rows)
    yield from render_section("### The base's tests", _render_compared_tests(report.base_tests))
    yield from render_section("### Impacted tests", _render_compared_tests(report.impacted_tests))
    yield from render_section("### Differential fuzzing", _render_fuzzed_functions(report))
    yield from render_section("### Mutation", _render_mutants(report))


def _render_compared_tests(stage: ComparisonStage | None) -> Iterator[str]:
    tests = sorted(stage.tests if stage else (), key=lambda test: test.status == "PASSES_ON_CANDIDATE")
    rows = (
        (test.status, format_cell(test.path), format_cell(test.name or ""), format_cell(test.reason)) for test in tests
    )
    return render_table(["Status", "File", "Test", "Reason"], rows)


def _render_fuzzed_functions(report: ChangeReport) -> Iterator[str]:
    rows = (
        (
            function.status,
            _format_location_cell(function.path, function.line),
            format_cell(function.name),
            format_cell(function.reason),
        )
        for function in (report.fuzz.functions if report.fuzz else ())
    )
    return render_table(["Status", "Location", "Function", "Reason"], rows)


def _render_mutants(report: ChangeReport) -> Iterator[str]:
    rows = (
        (
            mutant.status,
            _format_location_cell(mutant.path, mutant.line),
            format_cell(mutant.original),
            format_cell(mutant.replacement),
        )
        for mutant in (report.mutation.mutants if report.mutation else ())
    )
    return render_table(["Status", "Location", "Original", "Replacement"], rows)


def _render_investigation(report: ChangeReport) -> Iterator[str]:
    if not (reviewer := report.reviewer):
        return
    model = format_code_span(reviewer.model)
    yield f"Model: {model}. Responses: {reviewer.iterations}. Tool calls: {len(report.audit)}."
    if reviewer.summary.strip():
        yield "The model's summary, which does not affect the result:"
        yield format_code_block(reviewer.summary)
    hypothesis_rows = (
        (
            format_code_span(hypothesis.id),
            hypothesis.status,
            hypothesis.severity,
            _format_location_cell(hypothesis.path, hypothesis.line),
            format_cell(hypothesis.title),
            format_cell(hypothesis.reason),
        )
        for hypothesis in report.hypotheses
    )
    yield from render_table(["Hypothesis", "Status", "Severity", "Location", "Claim", "Reason"], hypothesis_rows)
    assessment_rows = (
        (
            format_code_span(assessment.signal_id),
            format_code_span(assessment.reading),
            "lowered" if assessment.signal_id in report.lowered_signals else "none",
            format_cell(assessment.rationale),
        )
        for assessment in report.signal_readings
    )
    yield from render_table(["Signal", "Model's assessment", "Effect", "Rationale"], assessment_rows)


def _render_hypotheses(hypotheses: Sequence[Hypothesis], report: ChangeReport) -> Iterator[str]:
    checks = index_checks(report)
    tests = {test.id: test for test in report.generated_tests}
    for hypothesis in hypotheses:
        location = _format_location_cell(hypothesis.path, hypothesis.line)
        yield f"### {format_code_span(hypothesis.title)}"
        yield f"Severity {hypothesis.severity}, in {location}. The model's rationale:"
        yield format_code_block(hypothesis.rationale)
        for item in report.evidence:
            if item.id in hypothesis.evidence_ids and item.status == hypothesis.status:
                test = tests[item.test_id]
                subject = f"The test of {format_code_span(item.criterion)}" if item.criterion else "The test"
                yield f"{subject} is saved as {format_code_span(test.source.path)}: {format_cell(item.reason)}."
                yield _format_output_tail(checks[test.candidate_check_id])


def _render_divergences(report: ChangeReport) -> Iterator[str]:
    rows = (
        (
            _format_location_cell(function.path, function.line),
            format_cell(escape_repeated_spaces(difference.input)),
            format_cell(escape_repeated_spaces(difference.base[0])),
            format_cell(escape_repeated_spaces(difference.candidate[0])),
        )
        for function in report.divergences
        for difference in function.differences
        if difference.is_reproducible
    )
    return render_table(["Location", "Call", "Base", "Candidate"], rows)


def _render_plan_conformance(report: ChangeReport) -> Iterator[str]:
    drift = report.plan_drift
    if not drift or not drift.assessment:
        return
    yield f"Status: **{drift.status}**. Decision: **`{drift.decision}`**."
    yield from render_bullets(drift.decision_reasons)
    rows = (
        (item.severity, format_code_span(item.kind), format_cell(item.path), format_cell(item.symbol), item.summary)
        for item in drift.items
    )
    yield from render_table(["Severity", "Drift", "File", "Symbol", "Summary"], rows)
    yield "The proposal, reassessed against this base and policy:"
    yield from render_assessment(drift.assessment)


def _render_review_targets(report: ChangeReport) -> Iterator[str]:
    rows = (
        (
            target.severity,
            format_cell(format_location(target.path, target.line, target.end_line, target.side)),
            format_cell("; ".join(target.reasons)),
        )
        for target in report.review_targets
    )
    yield from render_table(["Severity", "Location", "Reasons"], rows)
    yield from render_section("### Signals", render_signal_table(get_effective_signals(report)))
    yield from render_section("### Impact", _render_impact(report))


def _render_impact(report: ChangeReport) -> Iterator[str]:
    rows = (
        (
            format_cell(f"{format_location(function.path, function.line)} {function.symbol}"),
            _format_names([format_location(caller.path, caller.line) for caller in function.callers]),
            _format_names([test.name for test in function.tests]),
        )
        for function in (report.impact.functions if report.impact else ())
    )
    return render_table(["Changed function", "Unchanged callers", "Tests that reach it"], rows)


def _render_review_surface(report: ChangeReport) -> Iterator[str]:
    if surface := report.review_surface:
        severity_counts = Counter(signal.severity for signal in get_effective_signals(report))
        signals = ", ".join(f"{count:,} {severity}" for severity, count in severity_counts.items()) or "none"
        yield f"{surface.flagged_lines:,} of {surface.changed_lines:,} changed lines are flagged. Signals: {signals}."
        yield "A line that is not flagged has not been shown to be correct."


def _render_coverage(report: ChangeReport) -> Iterator[str]:
    rows = (
        (format_cell(file.path), f"{len(file.executed):,}", f"{len(file.not_executed):,}")
        for file in (report.coverage.files if report.coverage else ())
    )
    return render_table(["File", "Added lines executed", "Not executed"], rows)


def _render_evidence(report: ChangeReport) -> Iterator[str]:
    rows = (
        (
            format_code_span(item.id),
            format_code_span(item.kind),
            item.status,
            format_cell(item.path),
            format_cell(item.reason),
        )
        for item in report.evidence
    )
    return render_table(["ID", "Kind", "Status", "File", "Details"], rows)


def _render_artifacts(report: ChangeReport) -> Iterator[str]:
    rows = (
        (format_cell(artifact.path), f"{artifact.bytes:,}", format_code_span(artifact.sha256))
        for artifact in report.artifacts
    )
    return render_table(["File", "Bytes", "SHA-256"], rows)


def render_report_markdown(report: ChangeReport) -> str:
    """Render `report`. Its derived fields must be up to date."""
    tool_version = format_code_span(report.tool_version)
    return join_blocks(
        [
            f"# Change {report.mode}",
            f"**{format_headline(report)}** Exit code {report.exit_code}.",
            *render_bullets(list(dict.fromkeys([*report.failures, *report.review_reasons]))),
            *render_section("## Change summary", _render_change_summary(report)),
            *render_section("## Checks", _render_checks(report), "No check was run."),
            *render_section("## Investigation", _render_investigation(report), "No model was called."),
            *render_section("## Reproduced issues", _render_hypotheses(report.reproduced_issues, report), "None."),
            *render_section("## Failed intent tests", _render_hypotheses(report.intent_test_failures, report)),
            *render_section("## Divergences", _render_divergences(report), "None."),
            *render_section("## Plan conformance", _render_plan_conformance(report)),
            *render_section("## Unverified areas", render_bullets(report.unverified), "None was recorded."),
            *render_section("## Suggested review", _render_review_targets(report), "No signals."),
            *render_section("## Review surface", _render_review_surface(report)),
            *render_section("## Changed-line execution", _render_coverage(report), "Not measured."),
            *render_section("## Evidence", _render_evidence(report), "None."),
            *render_section("## Artifacts", _render_artifacts(report), "None."),
            f"Written by trace-evals {tool_version} at {format_code_span(report.generated_at)}.",
        ]
    )
