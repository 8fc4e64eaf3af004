"""Prints the result of `evals report`."""

from collections.abc import Iterator

from ....backend.system.paths import format_path
from ...api import ReportResult
from ...terminal import print_json, print_stderr, print_stdout, print_text
lazy from ....report.formats.json import serialize_run
lazy from ....report.formats.terminal import render_plain_text


def print_report(result: ReportResult, *, as_json: bool) -> None:
    """Print the report in `result`, or its summary if it was written to a file, and where it was sent."""
    if as_json:
        print_json(result.to_document())
    elif result.text is None:
        print_stdout(render_plain_text(result.report) + "\n")
    elif result.format == "json":
        print_json(serialize_run(result.report.summary))
    else:
        print_stdout(result.text.removesuffix("\n"))
    for line in _iter_destination_lines(result):
        print_text(line, use_stderr=as_json or result.path is None)
    for error in result.undelivered:
        print_stderr(error)


def _iter_destination_lines(result: ReportResult) -> Iterator[str]:
    if result.path:
        yield f"Report: {format_path(result.path)}"
    for location in result.publication.locations:
        yield f"Published: {location}"
    if result.publication.latest_kept:
        yield f"The latest page was not replaced, since {result.publication.latest_kept}"
    if result.notified:
        yield f"Sent a digest to {', '.join(result.notified)}"
