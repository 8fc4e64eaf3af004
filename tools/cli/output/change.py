"""Prints the results of `evals change`. Paths and model output are untrusted, so each is kept on one line."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ....backend.system.paths import format_path
from ....contract.formatting import format_count, format_excerpt, format_overflow
from ....review.models.command_results import CommandResult
from ....review.models.stage_rules import get_policy_checks
from ....review.report.findings import collect_findings
from ....review.report.model import ChangeReport
from ....review.report.render.common import format_change_stats, format_headline, format_location
from ...terminal import format_line, print_json, print_stderr, print_stdout
lazy from ....review.plan.model import PlanReport
lazy from ....review.report.render.plan_markdown import format_plan_headline

_MAX_ROWS = 15
_MAX_DETAIL_LENGTH = 200


def print_change_report(report: ChangeReport, files: Sequence[Path], *, as_json: bool) -> None:
    """Print `report`, which was written to `files`, as JSON or as a summary."""
    if as_json:
        print_json(report.to_document())
    else:
        print_stdout("\n".join(_iter_change_report_lines(report, files)))


def print_plan_report(report: PlanReport, files: Sequence[Path], *, as_json: bool) -> None:
    """Print `report` as JSON or as a summary. If `files` is empty, no plan was accepted: the cause goes to stderr."""
    if as_json:
        print_json(report.to_document())
    text = "\n".join(_iter_plan_report_lines(report, files))
    if not files:
        print_stderr(text)
    elif not as_json:
        print_stdout(text)


def _iter_change_report_lines(report: ChangeReport, files: Sequence[Path]) -> Iterator[str]:
    yield f"{format_change_stats(report)}, {format_count(len(report.linter), 'signal')}"
    yield from _iter_section_lines("Look at", _iter_target_rows(report))
    yield from _iter_section_lines("Checks", _iter_check_rows(report))
    yield from _iter_section_lines("Shown by running the code", _iter_finding_rows(report))
    yield from _iter_section_lines("Could not be done", map(format_line, report.failures))
    yield from _iter_section_lines("Reasons for human review", map(format_line, report.review_reasons))
    yield ""
    if drift := report.plan_drift:
        gate_note = " (only `review` can open the gate)" if report.mode == "lint" else ""
        yield f"Plan: {drift.status}, {drift.decision}{gate_note}"
    yield format_headline(report)
    yield _format_written_files(files)


def _iter_plan_report_lines(report: PlanReport, files: Sequence[Path]) -> Iterator[str]:
    if not (report.proposal and report.assessment):
        yield f"No plan was accepted: {report.planner.failure}"
        return
    file_rows = [_format_row(file.change, file.path, file.reason) for file in report.proposal.files]
    signal_rows = [
        _format_row(signal.severity, f"{signal.path} {signal.symbol}", signal.summary)
        for signal in report.assessment.signals
    ]
    yield format_line(report.proposal.summary)
    yield from _iter_section_lines("Files", file_rows)
    yield from _iter_section_lines("Signals", signal_rows)
    yield from _iter_section_lines("Reasons for human review", map(format_line, report.review_reasons))
    yield ""
    yield format_plan_headline(report.assessment)
    yield _format_written_files(files)


def _iter_section_lines(title: str, rows: Iterable[str]) -> Iterator[str]:
    rows = list(rows)
    if rows:
        yield ""
        yield title
    for row in rows[:_MAX_ROWS]:
        yield f"  {row}"
    if len(rows) > _MAX_ROWS:
        yield f"  {format_overflow(len(rows) - _MAX_ROWS, ' in the report')}"


def _iter_target_rows(report: ChangeReport) -> Iterator[str]:
    for target in report.review_targets:
        location = format_location(target.path, target.line, target.end_line, target.side)
        yield _format_row(target.severity, location, "; ".join(target.reasons))


def _iter_check_rows(report: ChangeReport) -> Iterator[str]:
    for check in get_policy_checks(report):
        yield _format_check_row(check.status, check.kind, _describe_command_result(check))
    for name, stage in report.get_stages().items():
        yield _format_check_row(stage.status, f"{name} stage", stage.reason)
    if report.execution:
        yield from map(format_line, report.execution.notes)


def _iter_finding_rows(report: ChangeReport) -> Iterator[str]:
    for finding in collect_findings(report):
        location = format_location(finding.path, finding.line)
        yield _format_row(finding.severity or finding.level, location, f"{finding.title}: {finding.evidence}")


def _format_row(label: str, location: str, detail: str) -> str:
    return f"{label:<9} {format_line(location)}  {format_excerpt(detail, _MAX_DETAIL_LENGTH)}"


def _format_check_row(status: str, name: str, reason: str) -> str:
    return f"{status:<13} {name:<20} {format_excerpt(reason, _MAX_DETAIL_LENGTH)}".rstrip()


def _describe_command_result(result: CommandResult) -> str:
    failed_tests = [test.name for test in result.tests if test.outcome in ("failed", "error")]
    if failed_tests:
        return f"{result.reason}: {', '.join(failed_tests)}"
    if result.status in ("FAIL", "ERROR"):
        return result.reason + result.error_suffix
    return result.reason


def _format_written_files(files: Sequence[Path]) -> str:
    return f"Wrote {', '.join(map(format_path, files))}"
