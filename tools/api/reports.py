"""Writes a run's report, publishes it and sends Slack digests."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...backend import Project, Store, format_path, is_langfuse_configured, open_run, pull_suite
from ...backend.storage.integrity import verify_seals
from ...backend.system.atomic import write_atomically
from ...backend.system.disk import build_write_error
from ...backend.system.paths import StrPath
from ...contract import ExitCode, Run, UsageError, dump_canonical_json, suggest_name
from ...contract.events import EventHandler, JobSummaryFailed, ReportFailed, ReportWritten, ignore_event
from ...report.data.fixes import FixGroup
from ...report.data.report import Report, RunChange, load_report
from ...report.publish.publisher import Publication, publish_page
from ...report.publish.targets import open_target
lazy from ...report.data.changes import add_changes
lazy from ...report.data.redaction import remove_trace_text
lazy from ...report.formats.csv import render_csv
lazy from ...report.formats.json import serialize_run
lazy from ...report.formats.junit import render_junit
lazy from ...report.formats.markdown import render_markdown
lazy from ...report.page.render import render_page
lazy from ...report.publish.slack import Recipients

logger = logging.getLogger(__name__)

_STDOUT = "-"
_FORMAT_BY_SUFFIX = {
    ".html": "html",
    ".htm": "html",
    ".json": "json",
    ".md": "markdown",
    ".xml": "junit",
    ".csv": "csv",
}
_TEXT_RENDERERS: dict[str, Callable[[Report], str]] = {
    "json": lambda report: dump_canonical_json(serialize_run(report.summary)).decode() + "\n",
    "markdown": lambda report: render_markdown(report),
    "junit": lambda report: render_junit(report.summary),
    "csv": lambda report: render_csv(report.summary),
}


@dataclass(slots=True)
class ReportResult:
    """The result of `report`.

    Attributes:
        report: The report's data.
        format: The format that was rendered.
        path: The file that was written, if any.
        text: The rendered report, if it was not written to a file.
        publication: Where the page was published.
        notified: The owners who were sent a Slack digest.
        undelivered: An error message for each failed publication or digest.
    """

    report: Report
    format: str
    path: Path | None = None
    text: str | None = None
    publication: Publication = field(default_factory=Publication)
    notified: list[str] = field(default_factory=list[str])
    undelivered: list[str] = field(default_factory=list[str])

    @property
    def exit_code(self) -> ExitCode:
        """The exit code of `evals report`. That of the run is `report.summary.exit_code`."""
        return ExitCode.OK.with_delivery_status(delivered=not self.undelivered)

    def to_document(self) -> dict[str, Any]:
        """Return the document that `--json` prints."""
        return serialize_run(self.report.summary) | {
            "fix_first": [_serialize_fix_group(group) for group in self.report.fix_first],
            "change": self.report.change and _serialize_change(self.report.change),
            "variant_changes": {
                variant.name: [change._asdict() for change in variant.changes] for variant in self.report.variants
            },
            "path": self.path and str(self.path.absolute()),
            "published": self.publication.locations,
            "latest_kept": self.publication.latest_kept,
            "notified": self.notified,
            "undelivered": self.undelivered,
        }


def _serialize_change(change: RunChange) -> dict[str, Any]:
    comparison = change.comparison
    return {
        "previous_run": change.previous_run.id,
        "verdict": comparison.verdict,
        "difference": comparison.difference,
        "interval": comparison.interval,
        "p": comparison.p,
    }


def _serialize_fix_group(group: FixGroup) -> dict[str, Any]:
    return {
        "id": group.id,
        "subject": group.subject,
        "owner": group.owner,
        "fix_area": group.fix_area,
        "fix_owner": group.fix_owner,
        "cause": group.cause,
        "tool": group.tool,
        "parameter": group.parameter,
        "headline": group.headline,
        "advice": group.advice,
        "evidence": [{"label": label, "text": text} for label, text in group.evidence],
        "agents": group.agents,
        "failures": group.count,
        "scenarios": group.scenarios,
        "reasons": [{"reason": reason, "trials": count} for reason, count in group.reasons],
        "picked_instead": [{"subject": subject, "trials": count} for subject, count in group.picked_instead],
        "quotes": [{**quote.citation.model_dump(), "trace_id": quote.trial.trace} for quote in group.quotes],
        "suggestion": group.suggestion,
    }


def report(
    run: str = "latest",
    *,
    suite: str | None = None,
    series: str | None = None,
    out: StrPath | None = None,
    format: str | None = None,
    traces: bool | None = None,
    publish: str | None = None,
    slack: bool = False,
    owners: Sequence[str] = (),
    link: str | None = None,
    root: StrPath | None = None,
    on_event: EventHandler = ignore_event,
) -> ReportResult:
    """Render a run's report, and optionally publish it and send Slack digests, like `evals report`.

    Args:
        run: A run id or "latest".
        suite: The suite whose latest run is used. Defaults to the suite of the newest run.
        series: The series whose latest run is used.
        out: The output file, or "-" to return the report as `text`. By default HTML is written to the data directory
            and other formats are returned as `text`.
        format: "html", "markdown", "json", "junit" or "csv". Defaults to the suffix of `out`, or to "html".
        traces: If False, no format or digest contains text from a transcript. If None, only a published page omits it.
        publish: Also publish the page to this directory, or to an s3://, gs:// or apify:// URL.
        slack: Send each owner a Slack digest.
        owners: Send digests only to these owners.
        link: The page's URL, for the digests. Defaults to the published URL.
        root: The project directory.
        on_event: Receives progress events.
    """
    out = None if out is None else os.fspath(out)
    format = _resolve_format(format, out)
    if (owners or link) and not slack:
        raise UsageError("--owner and --link apply to the Slack digest; add --slack")
    if link and not link.startswith(("https://", "http://")):
        raise UsageError(f"--link {link}: give the page's full URL, starting with https://")
    target = None if publish is None else open_target(publish, os.environ)
    project = Project.find(root)
    with Store(project.data_directory, create=is_langfuse_configured()) as store:
        data = _pull_and_load_report(store, project, suite, run, series, on_event)
        if traces is False:
            data = remove_trace_text(data, store)
        data = add_changes(data, store, by_owner=slack)
        result = ReportResult(data, format)
        # Resolve the recipients first, so that a missing webhook is reported before anything is written.
        recipients = Recipients.from_report(data, os.environ, owners) if slack else None
        if format == "html":
            text = render_page(data, store, include_traces=traces is not False)
        else:
            text = _TEXT_RENDERERS[format](data)
        if is_written_to_stdout(format, out):
            result.text = text
        else:
            result.path = Path(out) if out else _get_page_path(store, data.summary.run)
            _write_text(result.path, text)
        if target:
            page = render_page(data, store, include_traces=bool(traces))
            result.publication = publish_page(page, data.summary, store, target)
            if result.publication.failure:
                result.undelivered.append(result.publication.failure)
    if recipients:
        link = link or next((url for url in result.publication.locations if url.startswith("http")), None)
        result.notified, failures = recipients.send_digests(data, link)
        result.undelivered += failures
    return result


def is_written_to_stdout(format: str | None, out: str | None) -> bool:
    """Return whether `report` with this `format` and `out` returns its output as `text` instead of writing a file."""
    return out == _STDOUT or (out is None and _resolve_format(format, out) != "html")


def write_run_report(
    project: Project, run: Run, on_event: EventHandler, environ: Mapping[str, str] = os.environ
) -> Path | None:
    """Write the suite's HTML report and the CI job summary at the end of a run.

    The run is already saved, so a failure is emitted as an event and never raised.

    Args:
        project: The project.
        run: The run that ended.
        on_event: Receives `ReportWritten`, `ReportFailed` and `JobSummaryFailed`.
        environ: The environment, which may set `GITHUB_STEP_SUMMARY`.

    Returns:
        The page's path, or None if it was not written.
    """
    try:
        with Store(project.data_directory, create=False) as store:
            data = load_report(store, run.suite, run=run.id)
            if job_summary_path := environ.get("GITHUB_STEP_SUMMARY"):
                _append_job_summary(Path(job_summary_path), add_changes(data, store), on_event)
            path = _get_page_path(store, run)
            _write_text(path, render_page(data, store, include_traces=True))
    except Exception as error:
        logger.debug("writing the report of run %s failed", run.id, exc_info=True)
        on_event(ReportFailed(run.id, str(error)))
        return None
    on_event(ReportWritten(format_path(path)))
    return path


def _resolve_format(format: str | None, out: str | None) -> str:
    if format:
        known_formats = ["html", *_TEXT_RENDERERS]
        # A suffix, such as "md", is accepted as a format name.
        name = _FORMAT_BY_SUFFIX.get(f".{format.lower()}", format.lower())
        if name not in known_formats:
            raise UsageError(f"there is no format '{format}'; {suggest_name(format, known_formats)}")
        return name
    if out is None or out == _STDOUT:
        return "html"
    if name := _FORMAT_BY_SUFFIX.get(Path(out).suffix.lower()):
        return name
    suffixes = ", ".join(_FORMAT_BY_SUFFIX)
    raise UsageError(f"--out {out}: its suffix is not a known format; use one of {suffixes}, or add --format")


def _pull_and_load_report(
    store: Store, project: Project, suite: str | None, run: str, series: str | None, on_event: EventHandler
) -> Report:
    if run != "latest":
        # `open_run` also verifies the seals.
        with open_run(project, run, suite=suite, on_event=on_event) as (_, stored_run):
            pull_suite(store, stored_run.suite, on_event)
        return load_report(store, suite, run=run, series=series)

    pull_suite(store, suite, on_event)
    if suite and next(store.iter_runs(suite), None) is None:
        suites_with_runs = {stored_run.suite for stored_run in store.iter_runs()}
        if suites_with_runs:
            is_defined = suite in project.list_suites()
            hint = "start one with 'evals run'" if is_defined else suggest_name(suite, suites_with_runs)
            raise UsageError(f"the suite '{suite}' has no run; {hint}")
    data = load_report(store, suite, run=run, series=series)
    verify_seals(store, data.summary.run.id)
    return data


def _get_page_path(store: Store, run: Run) -> Path:
    # A suite name from an archive or from Langfuse is untrusted and may contain a slash.
    return store.data_directory / "reports" / f"{run.suite.replace('/', '-')}.html"


def _write_text(path: Path, text: str) -> None:
    try:
        with write_atomically(path) as file:
            file.write(text.encode())
    except OSError as error:
        raise build_write_error(path, error) from None


def _append_job_summary(path: Path, report: Report, on_event: EventHandler) -> None:
    try:
        with path.open("a", encoding="utf-8") as file:
            file.write(f"\n{render_markdown(report)}\n")
    except OSError as error:
        on_event(JobSummaryFailed(format_path(path), str(error.strerror)))
