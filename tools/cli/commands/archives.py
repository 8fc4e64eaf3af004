"""`evals export` and `evals merge`."""

import sys
from typing import Annotated
lazy from dataclasses import asdict

from typer import Argument, Option

from ... import api
from ...terminal import print_json, print_stderr, print_stdout, print_text
from ..options import AsJson, Root
lazy from ....contract import UsageError, suggest_name
lazy from ....contract.formatting import format_count

_FORMATS = ("archive", "atif")


def export_runs(
    run: Annotated[str | None, Argument(metavar="[RUN]", description="A run id, or latest (the default).")] = None,
    suite: Annotated[str | None, Option(metavar="NAME", description="Without RUN: every run of this suite.")] = None,
    everything: Annotated[bool, Option("--all", description="Every run of every suite.")] = False,
    since: Annotated[str | None, Option(metavar="WHEN", description="Only runs since an age (90d) or a date.")] = None,
    series: Annotated[str | None, Option(metavar="NAME", description="Only runs of this series.")] = None,
    out: Annotated[
        str | None,
        Option(
            "--out",
            "-o",
            metavar="FILE",
            description="The output file, or - for stdout. Default: <run or suite>.evals.gz.",
        ),
    ] = None,
    format: Annotated[
        str,
        Option(metavar="NAME", description="archive, or atif: one file per trial of one run, in the directory --out."),
    ] = "archive",
    root: Root = None,
    as_json: AsJson = False,
) -> int:
    """Write runs and their traces to an archive that merge reads, or as ATIF trajectories."""
    if format not in _FORMATS:
        raise UsageError(f"unknown format '{format}'; {suggest_name(format, _FORMATS)}")
    if format == "atif":
        if suite or everything or since or series or out == "-":
            raise UsageError("--format atif writes one run to a directory; give only RUN and --out DIRECTORY")
        _print_atif_export(api.export_atif(run or "latest", out=out, root=root, on_event=print_stderr), as_json)
        return 0

    if out == "-" and (as_json or sys.stdout.isatty()):
        raise UsageError("--out - writes a binary file to stdout; redirect it and drop --json, or name a file")
    path, summary = api.export(
        run, suite=suite, everything=everything, since=since, series=series, out=out, root=root, on_event=print_stderr
    )
    if as_json:
        print_json({"path": path and str(path.absolute()), **asdict(summary)})
    else:
        counts = f"{format_count(len(summary.runs), 'run')} with {format_count(summary.gradings, 'grading')}"
        print_text(f"Exported {counts} to {path or 'stdout'}", use_stderr=path is None)
    return 0


def _print_atif_export(result: api.AtifExportResult, as_json: bool) -> None:
    if as_json:
        print_json({"path": str(result.directory.absolute()), "files": [str(file.absolute()) for file in result.files]})
    else:
        print_stdout(f"Exported {format_count(len(result.files), 'trial')} to {result.directory}")


def merge_runs(
    files: Annotated[list[str], Argument(metavar="FILE...", description="Archives that export wrote.")],
    root: Root = None,
    as_json: AsJson = False,
) -> int:
    """Add exported runs to the local store, and join shards into one run."""
    added = api.merge(files, root=root)
    sharded_runs = api.find_sharded_runs(added.runs, root=root)
    if as_json:
        print_json(asdict(added) | {"sharded": [sharded_run._asdict() for sharded_run in sharded_runs]})
    elif added.runs:
        counts = f"{format_count(added.gradings, 'new grading')}, {format_count(added.labels, 'new label')}"
        print_stdout(f"Merged {format_count(len(added.runs), 'run')}: {counts}")
    else:
        print_stdout("Nothing new: the local store already has these runs")
    for run_id, shard_count, missing in sharded_runs:
        message = f"Run {run_id} holds {shard_count - len(missing)} of {shard_count} shards"
        if missing:
            message += f", but {', '.join(f'{index}/{shard_count}' for index in missing)} not merged yet"
        print_stderr(message)
    return 0
