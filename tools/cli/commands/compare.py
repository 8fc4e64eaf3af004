"""`evals compare`."""

from typing import Annotated

from typer import Argument, Option

from ... import api
from ...terminal import print_json, print_stderr, print_stdout
from ..options import AsJson, Root, Subjects
lazy from ....contract import ExitCode
lazy from ....report.formats.json import serialize_comparison
lazy from ..output.comparison import format_comparison


def compare_runs(
    a: Annotated[
        str,
        Argument(
            metavar="RUN[:ARM]", description="The reference: a run id, latest or previous, and optionally an agent."
        ),
    ],
    b: Annotated[str, Argument(metavar="RUN[:ARM]", description="The candidate, in the same form.")] = "latest",
    subjects: Subjects = None,
    with_edited: Annotated[
        bool, Option("--with-edited", description="Also pair scenarios that were edited between the runs.")
    ] = False,
    root: Root = None,
    as_json: AsJson = False,
) -> int:
    """Test whether the second run or arm is better or worse than the first."""
    result = api.compare_runs(a, b, subjects=subjects or (), with_edited=with_edited, root=root, on_event=print_stderr)
    if as_json:
        print_json(serialize_comparison(result))
    else:
        print_stdout(format_comparison(result))
    return ExitCode.OK if result.comparison.scenarios else ExitCode.UNMEASURED
