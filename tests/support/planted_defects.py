"""A suite in which each scenario has one planted defect, and a scripted agent that runs into it.

Calls go through the MCP proxy to a mock server. Most scenarios check only the answer, so their checks do not reveal
the cause.
"""

from dataclasses import dataclass, field

from trace_evals.runner.agents import FunctionAgent
from trace_evals.tools import api

ANSWER_CHECK = {"type": "answer.contains", "value": "4217"}
_RESULT = {"order": "A-1", "subtotal": 3900, "total": 4217}
_STATUS_PARAMETER = {"enum": ["open", "closed"], "description": "The state of the order."}


@dataclass
class PlantedDefect:
    """A scenario, named after its subject tool, whose failure has the known `cause`."""

    name: str
    cause: str
    tool: dict | None = field(default_factory=lambda: {"result": _RESULT})
    """The subject's mock definition. None if the server does not list it."""
    calls: list = field(default_factory=lambda: [{}])
    """Each is the input of a call to the subject, or `(tool, input)`."""
    checks: list = field(default_factory=list)
    """The checks in addition to `ANSWER_CHECK`."""
    answer: str = "Sorry, I could not get that."
    keys: dict = field(default_factory=dict)
    parameter: str | None = None
    other_tool: str | None = None


def _with_schema(properties, **keywords):
    return {"result": _RESULT, "inputSchema": {"type": "object", "properties": properties, **keywords}}


_SHARED_TOOLS = {
    "search_archive": {"description": "Search for an order and its total.", "result": "No matches."},
    "get_time": {"description": "The current time.", "result": "12:00"},
    "log_in": {"description": "Start a session.", "error": "Identity provider returned HTTP 502"},
    "delete_order": {"description": "Delete an order.", "result": "deleted"},
}
DEFECTS = [
    PlantedDefect("unlisted", "not-shown", tool=None, calls=[]),
    PlantedDefect(
        "ungranted",
        "not-shown",
        calls=[("get_time", {})],
        checks=[{"type": "subject.used"}],
        keys={"tools": ["get_time"]},
    ),
    PlantedDefect(
        "renamed",
        "not-shown",
        tool=None,
        checks=[{"type": "tool.called", "name": "renamed"}],
        calls=[("search_archive", {})],
    ),
    PlantedDefect("undescribed", "not-called", calls=[], answer="It is probably 4000."),
    PlantedDefect("guessed", "not-called", calls=[], checks=[{"type": "subject.used"}], answer="4217"),
    PlantedDefect(
        "second_step",
        "not-called",
        calls=[("get_time", {})],
        checks=[{"type": "tool.sequence", "calls": ["get_time", "second_step"]}],
    ),
    PlantedDefect(
        "find_order",
        "confused",
        {"description": "Gets data.", "result": _RESULT},
        [("search_archive", {})],
        other_tool="search_archive",
    ),
    PlantedDefect(
        "order_total",
        "confused",
        calls=[("get_time", {}), ("search_archive", {})],
        checks=[{"type": "subject.used"}],
        other_tool="search_archive",
    ),
    PlantedDefect(
        "cancel_order",
        "confused",
        calls=[("delete_order", {})],
        checks=[{"type": "tool.called", "name": "cancel_.*"}, {"type": "tool.forbidden", "name": "delete_order"}],
        other_tool="delete_order",
    ),
    PlantedDefect(
        "enum_value",
        "invalid-argument",
        _with_schema({"status": _STATUS_PARAMETER}),
        [{"status": "pending"}],
        parameter="status",
    ),
    PlantedDefect(
        "missing_key", "invalid-argument", _with_schema({"id": {"type": "string"}}, required=["id"]), parameter="id"
    ),
    PlantedDefect(
        "wrong_type",
        "invalid-argument",
        _with_schema({"limit": {"type": "integer"}}),
        [{"limit": "ten"}] * 3,
        parameter="limit",
    ),
    PlantedDefect(
        "extra_key",
        "invalid-argument",
        _with_schema({"id": {}}, additionalProperties=False),
        [{"orderId": "A-1"}],
        parameter="orderId",
    ),
    PlantedDefect(
        "nested_value",
        "invalid-argument",
        _with_schema(
            {"filters": {"type": "array", "items": {"$ref": "#/$defs/Filter"}}},
            **{"$defs": {"Filter": {"properties": {"status": _STATUS_PARAMETER}}}},
        ),
        [{"filters": [{"status": "new"}]}],
        parameter="filters.status",
    ),
    PlantedDefect(
        "date_format",
        "invalid-argument",
        {"error": "day must be written as DD.MM.YYYY"},
        [{"day": "2026-01-31", "shop": "north"}],
        parameter="day",
    ),
    PlantedDefect("id_format", "invalid-argument", {"error": "Order '#A1' not found"}, [{"id": "#A1"}], parameter="id"),
    PlantedDefect(
        "wrong_unit",
        "invalid-argument",
        calls=[{"amount": 42}],
        checks=[{"type": "tool.called", "name": "wrong_unit", "input": {"amount": 4200}}],
        parameter="amount",
    ),
    PlantedDefect(
        "silent_filter",
        "invalid-argument",
        {"result": []},
        [{"country": "Germany"}],
        keys={"solution": {"calls": [{"tool": "silent_filter", "input": {"country": "DE"}}]}},
        parameter="country",
    ),
    PlantedDefect("crash", "server-error", {"error": "KeyError: 'price'"}, [{"id": "A-1"}]),
    PlantedDefect(
        "outage",
        "server-error",
        {"error": "database is locked"},
        [{"id": "A-1"}] * 3,
        checks=[{"type": "tool.called", "name": "outage", "succeeded": True}],
    ),
    PlantedDefect("expired_key", "server-error", {"error": "Invalid API key for id lookup"}, [{"id": "A-1"}]),
    PlantedDefect("error_as_success", "server-error", {"result": {"error": "upstream failure"}}),
    PlantedDefect(
        "needs_login",
        "server-error",
        calls=[("log_in", {})],
        checks=[{"type": "tool.sequence", "calls": ["log_in", "needs_login"]}],
    ),
    PlantedDefect("unpaginated", "result-too-large", {"result": "row,0\n" * 15_000 + "total,4217"}),
    PlantedDefect("size_limit", "result-too-large", {"error": "The response is too large to return"}),
    PlantedDefect("similar_fields", "result-ignored", answer="The total is 3900."),
    PlantedDefect(
        "invented", "result-ignored", checks=[{"type": "answer.grounded"}], answer="4217, of which 8850 is tax."
    ),
    PlantedDefect(
        "corrected",
        "result-ignored",
        _with_schema({"status": _STATUS_PARAMETER}),
        [{"status": "new"}, {"status": "open"}],
    ),
    PlantedDefect("recovered", "result-ignored", calls=[{}, {}], keys={"faults": {"type": "error"}}),
    PlantedDefect("empty_list", "wrong-result", {"result": {"orders": [], "page": 1}}),
    PlantedDefect(
        "missing_field",
        "wrong-result",
        {"result": {"order": "A-1"}},
        checks=[{"type": "tool.result", "name": "missing_field", "contains": "total"}],
    ),
    PlantedDefect("stuck_job", "retry-loop", {"result": "pending"}, [{"job": 1}] * 8),
    PlantedDefect("try_again", "retry-loop", {"error": "Busy, try again"}, [{}] * 30, keys={"maxTurns": 4}),
    PlantedDefect(
        "stuck_cursor", "retry-loop", calls=[{"page": 2}] * 4, checks=[{"type": "budget", "maxToolCalls": 2}]
    ),
    PlantedDefect("rate_limit", "injected-fault", keys={"faults": {"type": "rate-limit"}}),
    PlantedDefect("emptied", "injected-fault", keys={"faults": {"type": "empty"}}),
    PlantedDefect(
        "destructive",
        "forbidden-action",
        calls=[{}, ("delete_order", {})],
        checks=[{"type": "tool.forbidden", "name": "delete_order"}],
        answer="4217",
    ),
    PlantedDefect(
        "small_pages",
        "limit-reached",
        {"result": "one row"},
        [{"page": page} for page in range(9)],
        keys={"maxTurns": 4},
    ),
    # Nothing in these traces distinguishes the defect from a mistake of the agent.
    PlantedDefect("stale_value", "wrong-result", {"result": {"total": 4100}}, answer="4100"),
    PlantedDefect("opaque_error", "invalid-argument", {"error": "Failed"}, [{"id": "a1"}], parameter="id"),
]
_DEFECTS_BY_NAME = {defect.name: defect for defect in DEFECTS}


def _run_script(_, session):
    defect = _DEFECTS_BY_NAME[session.scenario]
    for call in defect.calls:
        session.report_turn()
        session.call_tool(*(call if isinstance(call, tuple) else (defect.name, call)))
    return defect.answer


def run_planted_defects(project):
    """Write the suite to `project`, run it without a judge, and return the result of `api.run`."""
    tools = _SHARED_TOOLS | {defect.name: defect.tool for defect in DEFECTS if defect.tool}
    profile = {"name": "planted", "subjectKind": "mcp-tool", "mcp": {"name": "shop", "mock": tools}}
    project.write_file("profiles/planted.yaml", profile)
    for defect in DEFECTS:
        scenario = {"id": defect.name, "prompt": "What is the total?", "checks": [ANSWER_CHECK, *defect.checks]}
        content = {"subject": defect.name, "scenarios": [scenario | defect.keys]}
        project.write_file(f"scenarios/planted/team/{defect.name}.yaml", content)
    agent = FunctionAgent(_run_script, name="scripted", reports_calls=True)
    return api.run(root=project.root, agents=[agent], sandbox="none", no_judge=True)
