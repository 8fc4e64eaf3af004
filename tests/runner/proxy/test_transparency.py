"""The SDK's client exchanges the same messages with real servers through the MCP proxy as it does directly."""

import json
import shlex
import socket
import sys
import threading
from contextlib import asynccontextmanager, contextmanager

import anyio
import pytest
import uvicorn
from mcp import Client, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from support.fakes import sdk_mcp_server
from support.project import wait_until
from support.requirements import NPM_BIN, require_program, skip_or_fail

EVERYTHING_SCRIPT = NPM_BIN.parent / "@modelcontextprotocol/server-everything/dist/index.js"
SDK_ARGV = [sys.executable, sdk_mcp_server.__file__]


@pytest.fixture
def everything_argv():
    if not EVERYTHING_SCRIPT.exists():
        skip_or_fail("the programs in tests/programs; run make test")
    return [require_program("node"), str(EVERYTHING_SCRIPT), "stdio"]


async def answer_elicitation(_context, _params):
    return types.ElicitResult(action="accept", content={"name": "Ada", "reason": "broken"})


async def answer_sampling(_context, _params):
    return types.CreateMessageResult(role="assistant", content=types.TextContent(type="text", text="tea"), model="m")


async def list_roots(_context):
    return types.ListRootsResult(roots=[types.Root(uri="file:///project")])


async def ignore_progress(*_):
    pass


async def use_everything_server(client):
    await client.call_tool("get-roots-list", {})
    await client.list_tools()
    await client.call_tool("get-tiny-image", {})
    await client.call_tool("get-structured-content", {"location": "Chicago"}, meta={"example.com/tag": 1})
    await client.call_tool(
        "trigger-long-running-operation", {"duration": 0.1, "steps": 2}, progress_callback=ignore_progress
    )
    await client.call_tool("trigger-elicitation-request", {})
    await client.call_tool("trigger-sampling-request", {"prompt": "A drink"})
    await client.list_prompts()
    await client.get_prompt("simple-prompt")
    await client.read_resource((await client.list_resources()).resources[0].uri)


@asynccontextmanager
async def log_incoming_messages(transport, messages):
    """Wrap `transport`, and append each message that it receives to `messages`."""
    writer, reader = anyio.create_memory_object_stream(100)

    async def copy_messages(source):
        async for item in source:
            messages.append(item.message.model_dump(mode="json", by_alias=True, exclude_unset=True))
            await writer.send(item)

    async with transport as (source, sink), anyio.create_task_group() as tasks:
        tasks.start_soon(copy_messages, source)
        yield reader, sink
        tasks.cancel_scope.cancel()


def run_client(transport, use_server, mode):
    """Run `use_server` with a client on `transport`, and return the messages that the client received."""
    messages = []
    callbacks = {
        "elicitation_callback": answer_elicitation,
        "sampling_callback": answer_sampling,
        "list_roots_callback": list_roots,
    }

    async def run_session():
        async with Client(log_incoming_messages(transport, messages), mode=mode, cache=None, **callbacks) as client:
            await use_server(client)

    anyio.run(run_session)
    return messages


def sort_messages(messages):
    """Sort `messages`, because a server's timers race with the client's requests."""
    return sorted(json.dumps(message, sort_keys=True) for message in messages)


def compare_logs(function_agent_project, argv, use_server, mode):
    """Assert that both sides receive the same messages with and without the proxy. Return the trace."""
    log_path = function_agent_project.project.root / "server-input.jsonl"
    arguments = ["-c", f"tee {shlex.quote(str(log_path))} | {shlex.join(argv)}"]
    direct_output = run_client(stdio_client(StdioServerParameters(command="sh", args=arguments)), use_server, mode)
    direct_input = sort_messages(map(json.loads, log_path.read_text().splitlines()))
    proxied_output = []

    def run_agent(session):
        proxied_output.extend(run_client(streamable_http_client(session.mcp_urls["real"]), use_server, mode))
        return "done"

    function_agent_project.write_suite(mcp={"name": "real", "command": "sh", "args": arguments})
    run_result = function_agent_project.run_agents(run_agent, retries=0)
    assert sort_messages(map(json.loads, log_path.read_text().splitlines())) == direct_input
    assert sort_messages(proxied_output) == sort_messages(direct_output)
    assert run_result.verdicts == ["pass"]
    return run_result.traces[0]


def test_everything_server_exchanges_same_messages(function_agent_project, everything_argv):
    async def wait_for_roots_request(client):
        await anyio.sleep(0.6)  # The server asks for the roots 350 ms after the handshake.
        await use_everything_server(client)

    trace = compare_logs(function_agent_project, everything_argv, wait_for_roots_request, "auto")
    assert [call.is_error for call in trace.tool_calls] == [False] * 6
    assert [image.mime_type for image in trace.tool_calls[1].images] == ["image/png"]
    assert "trigger-sampling-request" in [tool.name for tool in trace.offered_tools]
    assert "STDIO" in trace.server_stderr["real"]


@pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])
def test_sdk_server_exchanges_same_messages(function_agent_project, mode):
    async def use_server(client):
        await client.list_tools()
        await client.call_tool("count", {"limit": 2}, progress_callback=ignore_progress)
        await client.get_prompt("greet", {"name": "Ada"})
        await client.read_resource("shop://terms")
        if mode == "legacy":
            await client.call_tool("refund", {})

    trace = compare_logs(function_agent_project, SDK_ARGV, use_server, mode)
    assert trace.tool_calls[0].structured == {"result": [0, 1]}


def test_task_is_recorded_as_one_call_and_replayed(function_agent_project, everything_argv):
    function_agent_project.write_suite(mcp={"name": "real", "command": everything_argv[0], "args": everything_argv[1:]})
    calls = [("simulate-research-query", {"topic": "tea"})]
    (output,) = function_agent_project.run_agents(calls, record=True).outputs
    assert "Research Report: tea" in output
    assert function_agent_project.run_agents(calls, replay=True).outputs == [output]


@contextmanager
def serve_app(app):
    """Serve the ASGI `app` on loopback, and yield its base URL."""
    http_server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=http_server.run, args=([listener],))
        thread.start()
        try:
            wait_until(lambda: http_server.started)
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            http_server.should_exit = True
            thread.join()


@pytest.mark.parametrize(("path", "mode"), [("/mcp", "legacy"), ("/mcp", "auto"), ("/sse", "legacy")])
def test_progress_elicitation_and_cancellation_pass_over_http(function_agent_project, path, mode):
    server = sdk_mcp_server.create_server()
    messages = []

    async def use_server(client):
        await client.call_tool("count", {"limit": 2}, progress_callback=ignore_progress)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(client.call_tool, "wait", {})
            await anyio.to_thread.run_sync(wait_until, lambda: server.started)
            tasks.cancel_scope.cancel()
        await anyio.to_thread.run_sync(wait_until, lambda: server.cancelled)
        if mode == "legacy":
            await client.call_tool("refund", {})

    def run_agent(session):
        messages.extend(run_client(streamable_http_client(session.mcp_urls["shop"]), use_server, mode))
        return "done"

    with serve_app(server.sse_app() if path == "/sse" else server.streamable_http_app()) as url:
        function_agent_project.write_suite(mcp={"name": "shop", "url": url + path})
        run_result = function_agent_project.run_agents(run_agent, retries=0)
    expected_outputs = ["0\n1", None, "broken 5"][: 3 if mode == "legacy" else 2]
    assert (run_result.verdicts, run_result.outputs, run_result.traces[0].answer) == (
        ["pass"],
        expected_outputs,
        "done",
    )
    assert [message.get("method") for message in messages].count("notifications/progress") == 2


def test_elicitation_gets_scripted_answer_or_is_inconclusive(function_agent_project):
    answers = [{"message": "order 8", "action": "decline"}, {"message": r"order \d", "content": {"reason": "late"}}]
    scenarios = [
        {"elicitations": answers},
        {"elicitations": {"action": "decline"}},
        {"elicitations": {"content": {"reason": ["late"]}}},
        {"elicitations": answers[0]},
        {},
    ]
    with serve_app(sdk_mcp_server.create_server().streamable_http_app()) as url:
        function_agent_project.write_suite(*scenarios, mcp={"name": "shop", "url": f"{url}/mcp"})
        run_result = function_agent_project.run_agents([("refund", {})], retries=0)
    assert run_result.verdicts == ["pass", "pass", "inconclusive", "inconclusive", "inconclusive"]
    assert run_result.outputs[:2] == ["late 5", "decline"]
    assert "does not fit the form" in run_result.traces[2].fault.message
    assert 'asked the user "Refund order 7?"' in run_result.traces[4].fault.message
