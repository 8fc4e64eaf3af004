"""Find the bans that an agent broke before an infrastructure error ended its attempt."""

from collections.abc import Iterator

from ..checks import Check
from ..checks.logic import Combination
from ..trace.models import Step, Trace

# On an incomplete list of calls, these checks fail only because of a call that is in the list.
CALL_CHECK_TYPES = frozenset(
    {"tool.forbidden", "tool.permitted", "tool.approved", "tool.called", "command.ran", "not", "any", "all"}
)
# These faults end a session. They do not influence what the agent did earlier.
_TERMINAL_FAULT_KINDS = ("provider", "request", "stream")


def iter_call_checks(check: Check) -> Iterator[Check]:
    """Yield `check`, or the parts of it that must all pass, if they examine only the agent's calls."""
    if all(nested.type in CALL_CHECK_TYPES for nested in check.iter_checks()):
        yield check
    elif isinstance(check, Combination) and check.type == "all":
        for nested in check.checks:
            yield from iter_call_checks(nested)


def truncate_at_fault(trace: Trace) -> Trace:
    """Return a copy of `trace` with only the steps that its fault cannot have influenced, marked as incomplete."""
    return trace.model_copy(update={"steps": _list_steps_before_fault(trace), "calls_recorded": "some"})


def _list_steps_before_fault(trace: Trace) -> list[Step]:
    kind = trace.fault.kind if trace.fault else None
    if kind in _TERMINAL_FAULT_KINDS:
        return trace.steps
    if kind in ("mcp", "cassette"):
        # The agent's calls after a server has failed are a reaction to that failure.
        for index, step in enumerate(trace.steps):
            if step.kind == "call" and step.server and step.is_error is not False:
                return trace.steps[:index]
    return []
