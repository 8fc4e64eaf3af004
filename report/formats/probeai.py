"""Report files in ProbeAI's format, for existing scripts that read them."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import orjson

from ...backend.redaction import Redactor
from ...backend.system.atomic import write_atomically
from ...backend.system.paths import StrPath, format_path
from ...contract import Run, RunSummary, Scenario, TrialResult, UsageError
from ...contract.events import EventHandler, FileWritten
from ...contract.formatting import format_code_span, format_markdown_table
from .common import get_start_time

_DEFAULT_OUTPUT_DIRECTORY = "results"


class ProbeReportWriter:
    """Writes ProbeAI's JSON report, and optionally its Markdown report, after a run."""

    def __init__(
        self,
        run: Run,
        scenarios: Iterable[Scenario],
        redactor: Redactor,
        output_directory: StrPath | None,
        *,
        markdown: bool,
    ) -> None:
        """Validate the options. Create the writer before the run, so that an error costs no trials.

        Args:
            run: The planned run.
            scenarios: Its scenarios.
            redactor: Masks secrets in the reports.
            output_directory: The directory to write to. The default is `results`.
            markdown: Whether to also write the Markdown report.

        Raises:
            UsageError: The run is not from ProbeAI files, or the directory is not writable.
        """
        if run.format != "probeai":
            raise UsageError("-o and --md are for ProbeAI's files; remove them, and use 'evals report' after the run")
        self._scenarios = {scenario.id: scenario for scenario in scenarios}
        self._redactor = redactor
        self._output_directory = Path(output_directory or _DEFAULT_OUTPUT_DIRECTORY).absolute()
        self._include_markdown = markdown
        _check_writable(self._output_directory)

    def write_reports(self, summary: RunSummary, on_event: EventHandler) -> None:
        """Write the reports for `summary`, and report each file to `on_event`."""
        document = self._redactor.redact_value(_serialize_run(summary, self._scenarios))
        content_by_suffix = {"json": orjson.dumps(document, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)}
        if self._include_markdown:
            content_by_suffix["md"] = ("\n\n".join(_render_markdown_blocks(document)) + "\n").encode()
        for suffix, content in content_by_suffix.items():
            path = self._output_directory / f"probe-{re.sub('[:.]', '-', document['timestamp'])}.{suffix}"
            with write_atomically(path) as file:
                file.write(content)
            on_event(FileWritten(format_path(path)))


def _check_writable(directory: Path) -> None:
    """Raise UsageError unless `directory`, or else its nearest existing ancestor, is a writable directory."""
    nearest = next(path for path in (directory, *directory.parents) if os.path.lexists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise UsageError(f"{format_path(nearest)} is not a writable directory; name another with -o")


def _serialize_run(summary: RunSummary, scenarios: dict[str, Scenario]) -> dict[str, Any]:
    results = [
        _serialize_result(trial, scenarios[trial.scenario]) for trial in summary.trials if trial.scenario in scenarios
    ]
    passed_count = sum(result["passed"] for result in results)
    total_count = len(results) + summary.not_run
    return {
        "timestamp": get_start_time(summary.run).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        "run": summary.run.id,
        "totalScenarios": total_count,
        "passed": passed_count,
        "failed": total_count - passed_count,
        "results": results,
    }


def _serialize_result(result: TrialResult, scenario: Scenario) -> dict[str, Any]:
    """`score` is null if the trial has none, as when the judge was unavailable."""
    return {
        "id": result.scenario,
        "name": scenario.title,
        "score": None if result.score is None else int(result.score),
        "passed": result.verdict == "pass",
        "verdict": result.verdict,
        "reasons": result.reasons,
        "method": scenario.tags[0],
        "durationMs": round((result.duration_secs or 0) * 1000),
        "timedOut": result.ending == "timeout",
        "llmReasoning": result.judgement and result.judgement.reason,
        "ruleDetails": [
            {"rule": check.id.rpartition("#")[0], "passed": check.status == "pass", "detail": check.reason}
            for check in result.checks
            if "#" in check.id
        ],
    }


def _render_markdown_blocks(document: dict[str, Any]) -> Iterator[str]:
    results: list[dict[str, Any]] = document["results"]
    overview = f"{document['passed']} of {document['totalScenarios']} passed."
    if scores := [result["score"] for result in results if result["score"] is not None]:
        overview += f" Mean score: {sum(scores) / len(scores):.1f}, over the {len(scores)} that have one."
    rows = [
        [
            format_code_span(result["name"]),
            result["verdict"],
            "" if result["score"] is None else str(result["score"]),
            result["method"],
            str(result["durationMs"]),
        ]
        for result in results
    ]
    yield f"# Probe report of {document['timestamp']}"
    yield overview
    yield format_markdown_table(["Scenario", "Verdict", "Score", "Method", "Milliseconds"], rows)
    for result in results:
        yield f"## {format_code_span(result['name'])}"
        yield "\n".join(_render_result_lines(result))


def _render_result_lines(result: dict[str, Any]) -> Iterator[str]:
    if result["reasons"]:
        yield f"- {format_code_span(result['reasons'][0])}"
    if result["llmReasoning"]:
        yield f"- Judge: {format_code_span(result['llmReasoning'])}"
    for rule in result["ruleDetails"]:
        outcome = "Passed" if rule["passed"] else "Did not pass"
        yield f"- {outcome} {format_code_span(rule['rule'])}: {format_code_span(rule['detail'])}"
