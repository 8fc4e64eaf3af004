"""Selection of the step that a failed check cites."""

from collections.abc import Sequence

from ..checks import Check, Context
from ..checks.call_filter import CallFilter
from ..checks.commands import Verify
from ..checks.workspace import WorkspaceFileCheck
from ..json_values import as_text
from .failure import ANSWER_STEP_ID, get_final_step_id, is_answer_check, select_calls_by_name


def find_failed_step(check: Check, examined_steps: Sequence[str], context: Context) -> str:
    """Return the ID of the step at which a check failed, or "answer".

    A check that fails because something never happened cites the closest call, or else the end of the trial.

    Args:
        check: The failed check, or the nested check that made it fail.
        examined_steps: The IDs of the steps in its finding.
        context: The trial.
    """
    if is_answer_check(check):
        return ANSWER_STEP_ID if context.trace.answer else get_final_step_id(context)
    if examined_steps:
        return examined_steps[-1]
    calls = context.trace.tool_calls
    if isinstance(check, CallFilter):
        calls = select_calls_by_name(check, calls)
    elif isinstance(check, WorkspaceFileCheck):
        calls = [call for call in calls if check.path in as_text(call.input)]
    elif not isinstance(check, Verify):
        calls = []
    return calls[-1].id if calls else get_final_step_id(context)
