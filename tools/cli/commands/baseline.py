"""`evals baseline`."""

from typing import Annotated

from typer import Argument, Option

from ... import api
from ...terminal import print_json, print_stderr, print_stdout
from ..options import AsJson, Root
lazy from ....backend.system.paths import format_path
lazy from ....contract.formatting import format_count


def pin_baseline(
    run: Annotated[str, Argument(metavar="RUN", description="A run id. Default: the latest full run.")] = "latest",
    suite: Annotated[str | None, Option(metavar="NAME", description="Use this suite's latest full run.")] = None,
    out: Annotated[
        str | None, Option(metavar="FILE", description="The baseline file. Default: baselines/<suite>.json.")
    ] = None,
    root: Root = None,
    as_json: AsJson = False,
) -> int:
    """Pin a run in a file, which 'evals run --baseline' checks later runs against."""
    path, baseline, warnings = api.pin_baseline(run, suite=suite, out=out, root=root, on_event=print_stderr)
    for warning in warnings:
        print_stderr(warning)
    if as_json:
        print_json(baseline.model_dump() | {"file": str(path), "warnings": warnings})
    else:
        scenarios = format_count(len(baseline.scenarios), "scenario")
        print_stdout(f"Pinned {scenarios} of run {baseline.run} in {format_path(path)}; commit it.")
    return 0
