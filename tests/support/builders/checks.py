"""Checks and traces that the tests of the check types share."""

from trace_evals.contract import Grants, OfferedTool

from .traces import make_trace

OFFERED_TOOLS = [OfferedTool(server="srv", name="search", input_schema={"type": "object", "required": ["q"]})]
GRANTS = Grants(tools=["search", "delete"], approvals={"delete": True})
CONTAINS_DONE = {"type": "answer.contains", "value": "done"}
CALLED_SEARCH = {"type": "tool.called", "name": "search"}


def make_answer_trace(answer, *steps, truncated=False):
    """Return a trace with `answer` and `steps`. `truncated` applies to the answer."""
    return make_trace(*steps, answer=answer, answer_cut=truncated)


def make_actor_trace(*runs, **fields):
    """Return a trace with the Actor `runs` as its evidence."""
    return make_trace(actor_runs=list(runs), **fields)


def negate_check(check):
    """Wrap `check`, in its YAML form, in a `not` check."""
    return {"type": "not", "check": check}
