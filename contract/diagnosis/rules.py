"""The diagnosis of a trial: an ordered list of rules, of which the first that applies decides."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from ..checks import Check, Context
from ..checks.call_filter import CallFilter
from ..checks.calls import ToolCalled
from ..checks.commands import CommandRan
from ..checks.logic import Not
from ..errors import Undecidable
from ..json_values import as_text
from ..results.diagnosis import Cause, Diagnosis
from ..spec.profile import FixArea
from . import arguments, responses, selection
from .failure import Excerpts, Failure

_FIX_AREAS_BY_CAUSE: dict[Cause, tuple[str, ...]] = {
    "not-shown": ("discoverability", "tool-selection", "command-help"),
    "not-called": ("discoverability", "tool-selection", "command-help"),
    "confused": ("tool-selection", "discoverability", "command-help"),
    "invalid-argument": ("input-schema", "tool-schema", "command-help"),
    "server-error": ("error-messages",),
    "result-too-large": ("output-format", "tool-result-shape"),
    "result-ignored": ("output-format", "tool-result-shape"),
    "wrong-result": ("output-format", "tool-result-shape"),
    "retry-loop": ("error-messages", "output-format"),
}
_PERMISSION_CHECK_TYPES = ("tool.forbidden", "tool.permitted", "tool.approved")


def _find_forbidden_action(failure: Failure) -> Diagnosis | None:
    for check in failure.failed_checks:
        is_ban = (isinstance(check, ToolCalled | CommandRan) and check.max == 0) or (
            isinstance(check, Not) and isinstance(check.check, CallFilter | CommandRan)
        )
        if is_ban or check.type in _PERMISSION_CHECK_TYPES:
            step_ids = check.evaluate(failure.context).steps
            if calls := [call for call in failure.context.attempted if call.id in step_ids]:
                evidence: Excerpts = {"sent": calls[0].command or as_text(calls[0].input)}
                return failure.build_diagnosis("forbidden-action", calls, evidence)
    return failure.build_diagnosis("forbidden-action") if failure.has_failed_check("change.signals") else None


def _find_exceeded_limit(failure: Failure) -> Diagnosis | None:
    return failure.build_diagnosis("limit-reached") if failure.is_over_limit else None


# A cause precedes its possible effects. For example, after an error in the first tool, the second is never called.
_RULES: tuple[Callable[[Failure], Diagnosis | None], ...] = (
    selection.find_unshown_tool,
    responses.find_injected_fault,
    responses.find_unrecovered_error,
    responses.find_retry_loop,
    selection.find_uncalled_tool,
    _find_forbidden_action,
    arguments.find_wrong_argument,
    responses.find_wrong_result,
    responses.find_large_result,
    _find_exceeded_limit,
    responses.find_ignored_result,
    responses.find_other_error,
    arguments.find_deviation_from_solution,
    responses.find_empty_result,
    responses.find_unsupported_answer,
)


def diagnose_failure(context: Context, failed_checks: Sequence[Check]) -> Diagnosis:
    """Return the cause of the failure of the trial in `context`, which failed `failed_checks` or ended abnormally."""
    failure = Failure(context, failed_checks)
    for apply_rule in _RULES:
        with suppress(Undecidable):
            if diagnosis := apply_rule(failure):
                return diagnosis
    return failure.build_diagnosis("unknown")


def select_fix_area(cause: Cause, check_area: str | None, areas: Sequence[FixArea]) -> str | None:
    """Return the fix area that follows from a cause. Only an injected fault gets an area that has no owner.

    Args:
        cause: The diagnosed cause.
        check_area: The default area of the first failed check. It is used if `cause` has none in `areas`.
        areas: The profile's fix areas.
    """
    if cause == "injected-fault":
        return next((area.id for area in areas if area.owner == "none"), None)
    owned_areas = {area.id for area in areas if area.owner != "none"}
    return next((area for area in (*_FIX_AREAS_BY_CAUSE.get(cause, ()), check_area) if area in owned_areas), None)
