"""`evals report`."""

from typing import Annotated

from typer import Option

from ... import api
from ...terminal import print_stderr
from ..options import AsJson, Root, RunName
lazy from ....contract import UsageError
lazy from ..output.report import print_report


def write_report(
    run: RunName = "latest",
    suite: Annotated[
        str | None, Option(metavar="NAME", description="The suite. Default: that of the newest run.")
    ] = None,
    series: Annotated[str | None, Option(metavar="NAME", description="Use the latest run of this series.")] = None,
    out: Annotated[
        str | None,
        Option(
            "--out", "-o", metavar="FILE", description="The output file, whose suffix sets the format, or - for stdout."
        ),
    ] = None,
    format: Annotated[
        str | None,
        Option(metavar="NAME", description="html, or markdown, json, junit or csv, which default to stdout."),
    ] = None,
    publish: Annotated[
        str | None,
        Option(metavar="URL", description="Also publish the page to a directory, s3://, gs:// or apify://STORE."),
    ] = None,
    traces: Annotated[
        bool | None,
        Option(
            "--traces/--no-traces", description="Include text from transcripts. Default: except in a published page."
        ),
    ] = None,
    slack: Annotated[
        bool, Option("--slack", description="Send each owner a digest, to SLACK_WEBHOOK_URL[_OWNER].")
    ] = False,
    owners: Annotated[
        list[str] | None, Option("--owner", metavar="NAME", description="Send only this owner's digest.")
    ] = None,
    link: Annotated[str | None, Option(metavar="URL", description="The page's URL, for the digests.")] = None,
    root: Root = None,
    as_json: AsJson = False,
) -> int:
    """Write a run's report, list what to fix first, and optionally publish it."""
    if as_json and format != "json" and api.is_written_to_stdout(format, out):
        raise UsageError("--json and the report cannot share stdout; name a file with --out")
    result = api.report(
        run,
        suite=suite,
        series=series,
        out=out,
        format=format,
        traces=traces,
        publish=publish,
        slack=slack,
        owners=owners or (),
        link=link,
        root=root,
        on_event=print_stderr,
    )
    print_report(result, as_json=as_json)
    return result.exit_code
