"""The tool names of Actors, and Apify's refusals to start one."""

import pytest

from trace_evals.contract import ToolCall
from trace_evals.runner.apify.mcp_runs import extract_mcp_runs, find_account_error
from trace_evals.runner.apify.server import build_default_server
from trace_evals.runner.apify.tool_names import build_tool_name

LONG_ACTOR = "example/" + "very-long-name-" * 4 + "end"


def build_call(name, **fields):
    return ToolCall(kind="call", id="1", name=name, input={}, witness="tap", **fields)


@pytest.mark.parametrize(
    ("tool_name", "actor"),
    [("jo-dot-doe--maps", "jo.doe/maps"), ("acme--a--b-dot-c", "acme/a--b-dot-c"), (build_tool_name(LONG_ACTOR), None)],
)
def test_run_is_attributed_to_actor_of_tool(tool_name, actor):
    (run,) = extract_mcp_runs([build_call(tool_name, structured={"runId": "r1"})])
    assert run.actor == actor


def test_default_server_loads_actors_of_escaped_and_truncated_names():
    server = build_default_server(["jo-dot-doe--maps", build_tool_name(LONG_ACTOR), "call-actor"], {}, LONG_ACTOR)
    assert server.url.endswith(f"&tools=jo.doe/maps,{LONG_ACTOR},call-actor")


def test_missing_permission_approval_is_account_error():
    message = "This Actor requires full access to your account. You must approve its permissions before running it."
    assert find_account_error([build_call("call-actor", output=message, is_error=True)]) == message
