"""Compares two stored runs or arms."""

from collections.abc import Sequence

from ...backend.system.paths import StrPath
from ...contract.analysis.comparison_result import Comparison
from ...contract.events import EventHandler, ignore_event
from ...report.data.comparison import RunComparison, compare_sides


def compare(
    a: str,
    b: str,
    *,
    subjects: Sequence[str] = (),
    with_edited: bool = False,
    root: StrPath | None = None,
    on_event: EventHandler = ignore_event,
) -> Comparison:
    """Test whether `b` is better or worse than `a`, like `evals compare`.

    Args:
        a: The reference, as "RUN" or "RUN:ARM". RUN is a run id, "latest", or "previous" for the run before the
            other side's. ARM is an agent or variant.
        b: The candidate, in the same form.
        subjects: Compare only the scenarios of subjects that match these names or globs.
        with_edited: Also pair scenarios that were edited between the two runs.
        root: The project directory.
        on_event: Receives progress events.

    Raises:
        UsageError: The runs belong to different suites, or are not comparable for another reason.
    """
    return compare_runs(a, b, subjects=subjects, with_edited=with_edited, root=root, on_event=on_event).comparison


def compare_runs(
    a: str,
    b: str,
    *,
    subjects: Sequence[str] = (),
    with_edited: bool = False,
    root: StrPath | None = None,
    on_event: EventHandler = ignore_event,
) -> RunComparison:
    """Like `compare`, with the same parameters, but also return the run, agents and trials of each side."""
    return compare_sides(a, b, subjects=subjects, with_edited=with_edited, root=root, on_event=on_event)
