"""The MCP proxy between clients and servers of different protocol versions."""

import sys

import anyio
import pytest
from mcp import Client, types
from support.fakes import modern_mcp_server


def build_modern_server_spec(error_code=-32022):
    return {"name": "shop", "command": sys.executable, "args": ["-S", modern_mcp_server.__file__, str(error_code)]}


def build_sdk_agent(*calls, **client_options):
    """Return an agent that makes `calls` with the SDK's client, in a new session for each."""

    async def call_tool(url, name, arguments):
        async with Client(url, **client_options) as client:
            result = await client.call_tool(name, arguments)
            return f"{client.protocol_version} {result.structured_content or result.content[0].text}"

    return lambda session: " | ".join(anyio.run(call_tool, *session.mcp_urls.values(), *call) for call in calls)


@pytest.mark.parametrize("error_code", [-32022, -32600])
def test_modern_only_server_serves_both_kinds_of_client(function_agent_project, error_code):
    function_agent_project.write_suite(mcp=build_modern_server_spec(error_code))
    agents = [build_sdk_agent(("prices", {}), mode=mode) for mode in ("legacy", "auto")]
    traces = function_agent_project.run_agents(*agents).traces
    assert [trace.answer for trace in traces] == ["2025-11-25 {'result': [1250]}", "2026-07-28 [1250]"]
    assert [trace.tool_calls[0].structured for trace in traces] == [[1250], [1250]]


@pytest.mark.parametrize(
    ("action", "verdict", "output"), [("accept", "pass", "mine"), ("cancel", "inconclusive", "cancel")]
)
def test_input_required_rounds_are_one_call(function_agent_project, action, verdict, output):
    async def answer_elicitation(_context, _params):
        return types.ElicitResult(action=action, content={"reason": "mine"} if action == "accept" else None)

    function_agent_project.write_suite(
        {}, {"elicitations": {"content": {"reason": "scripted"}}}, mcp=build_modern_server_spec()
    )
    agent = build_sdk_agent(("refund", {}), elicitation_callback=answer_elicitation)
    run_result = function_agent_project.run_agents(agent, retries=0)
    assert (run_result.verdicts, run_result.outputs) == ([verdict, "pass"], [output, "scripted"])


def test_legacy_server_keeps_state_across_sessions_and_is_replayed_to_modern_client(function_agent_project):
    function_agent_project.write_suite()
    agent = build_sdk_agent(*[("poll", {"ticket": 1})] * 3, validate_tool_results=False)
    expected_outputs = ["running", "running", "finished 1"]
    recorded = function_agent_project.run_agents(agent, record=True)
    assert (recorded.outputs, recorded.traces[0].answer[:10]) == (expected_outputs, "2025-06-18")
    function_agent_project.remove_server()
    replayed = function_agent_project.run_agents(agent, replay=True)
    assert (replayed.outputs, replayed.traces[0].answer[:10]) == (expected_outputs, "2026-07-28")


def test_server_that_exits_on_discovery_is_restarted_for_legacy_handshake(function_agent_project):
    function_agent_project.write_suite()
    script = function_agent_project.server_script
    script.write_text(
        script.read_text().replace(
            'case "tools/list":', 'case "server/discover": os._exit(1)\n        case "tools/list":'
        )
    )
    run_result = function_agent_project.run_agents(
        build_sdk_agent(("say", {"text": "hi"}), validate_tool_results=False), retries=0
    )
    assert (run_result.verdicts, run_result.outputs) == (["pass"], ["hi"])
