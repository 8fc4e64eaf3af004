"""The MCP proxy with servers and agents that send unusual or invalid messages."""

import json
import socket
import threading

import pytest
import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from support.fakes.http_service import HttpService
from support.fakes.mcp_servers import SERVER_TOKEN
from support.function_agent_project import send_mcp_request
from support.project import wait_until

from trace_evals.runner.proxy.mcp import stdio_transport


def test_tool_with_empty_schema_is_offered(function_agent_project):
    function_agent_project.write_suite({"tools": ["details"]})
    (trace,) = function_agent_project.run_agents([("details", {})]).traces
    assert (trace.offered_tools[0].input_schema, trace.tool_calls[0].is_error) == ({"type": "object"}, False)


def test_lone_surrogate_in_input_is_replaced(function_agent_project):
    function_agent_project.write_suite()
    run_result = function_agent_project.run_agents(
        lambda session: str(send_mcp_request(session, "tools/call", {"name": "say", "arguments": {"text": "\ud83d!"}}))
    )
    assert run_result.outputs == ["\ufffd!"]


@pytest.mark.parametrize(
    ("line", "output"),
    [
        ('{"jsonrpc":"2.0","id":"ID","result":{"content":[{"type":"text","text":"\\ud83d"}]}}', "\ufffd"),
        ('{"jsonrpc":"2.0","id":ID,"result":{"content":[],"structuredContent":{"x":NaN}}}', ""),
        ('{"jsonrpc":"2.0","id":ID,"result":{"content":"text"}}', "text"),
        ('{"jsonrpc":"2.0","id":ID,"result":{"cont', "The server's reply is not valid JSON."),
    ],
)
def test_invalid_response_affects_only_its_own_call(function_agent_project, line, output):
    function_agent_project.write_suite()
    first_output, second_output = function_agent_project.run_agents(
        [("raw", {"line": line}), ("say", {"text": "fine"})]
    ).outputs
    assert (first_output.partition(":")[0], second_output) == (output, "fine")


def test_oversized_response_line_is_mcp_fault(function_agent_project, monkeypatch):
    monkeypatch.setattr(stdio_transport, "MAX_STREAM_BYTES", 100_000)
    function_agent_project.write_suite()
    (trace,) = function_agent_project.run_agents([("raw", {"line": "x" * 1_000_000})]).traces
    assert trace.fault.kind == "mcp"


@pytest.fixture(params=["events", "json"])
def sdk_server(request):
    """A stateful server from the official SDK. Yields its URL, and the `text` of each call that it has received."""
    server = MCPServer("sdk")
    received_texts = []

    @server.tool()
    async def repeat_text(text: str, times: int, context: Context, send_progress: bool = False) -> str:
        received_texts.append(text)
        if send_progress and request.param == "events":
            await context.session.send_progress_notification(1, 0.5, related_request_id=context.request_id)
        return text * times

    app = server.streamable_http_app(json_response=request.param == "json")
    http_server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=http_server.run, args=([listener],))
        thread.start()
        wait_until(lambda: http_server.started)
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", received_texts
        http_server.should_exit = True
        thread.join()


def test_each_call_reaches_http_server_exactly_once(function_agent_project, sdk_server):
    url, received_texts = sdk_server
    function_agent_project.write_suite(mcp={"name": "sdk", "url": url})
    inputs = [
        {"text": "a", "times": 1},
        {"text": "b", "times": 2, "send_progress": True},
        {"text": "c", "times": 900_000},
    ]
    run_result = function_agent_project.run_agents([("repeat_text", arguments) for arguments in inputs * 2])
    assert (run_result.outputs, received_texts) == (["a", "bb", "c" * 900_000] * 2, list("abcabc"))


def test_tool_call_without_name_returns_invalid_params(function_agent_project):
    function_agent_project.write_suite()
    run_result = function_agent_project.run_agents(
        lambda session: json.dumps(send_mcp_request(session, "tools/call", {"arguments": {}}))
    )
    assert (json.loads(run_result.traces[0].answer)["error"]["code"], run_result.outputs) == (-32602, [])


def test_large_integer_is_exact_in_both_directions_and_in_replay(function_agent_project):
    number = 2**70 + 1
    line = f'{{"jsonrpc":"2.0","id":ID,"result":{{"structuredContent":{{"wei":{number}}},"vendorField":1}}}}'
    calls = [{"name": "poll", "arguments": {"ticket": number}}] * 3 + [{"name": "raw", "arguments": {"line": line}}]
    function_agent_project.write_suite()

    def run_agent(session):
        return json.dumps([send_mcp_request(session, "tools/call", params)["result"] for params in calls][2:])

    for options in ({"record": True}, {"replay": True}):
        (trace,) = function_agent_project.run_agents(run_agent, **options).traces
        assert json.loads(trace.answer) == [
            {"content": [{"type": "text", "text": f"finished {number}"}]},
            {"structuredContent": {"wei": number}, "vendorField": 1},
        ]
        assert trace.tool_calls[3].structured == {"wei": str(number)}


def test_stdio_server_gets_proxy_variables_and_shared_download_cache(function_agent_project, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", "/company.pem")
    function_agent_project.write_suite()
    calls = [("say", {"text": "$NO_PROXY $NODE_EXTRA_CA_CERTS $npm_config_cache $UV_CACHE_DIR"})]
    first_output, second_output = function_agent_project.run_agents(calls, repeats=2).outputs
    assert (first_output.split()[:2], "$" in first_output) == (["127.0.0.1", "/company.pem"], False)
    assert first_output == second_output


@pytest.mark.parametrize("status", [302, 403, 404, 408, 521, 530])
def test_refused_call_is_inconclusive_with_http_status(function_agent_project, http_server, monkeypatch, status):
    monkeypatch.setenv("SERVER_TOKEN", SERVER_TOKEN)
    http_server.outage_status = status
    function_agent_project.write_suite(mcp=http_server.spec)
    run_result = function_agent_project.run_agents([("echo", {"text": "hi"})], retries=0)
    assert (run_result.verdicts, f"HTTP {status}" in run_result.traces[0].fault.message) == (["inconclusive"], True)


def test_server_that_hangs_on_agents_handshake_is_inconclusive(function_agent_project):
    function_agent_project.write_suite({"timeoutSecs": 2})
    script = function_agent_project.server_script
    script.write_text(
        script.read_text().replace("    match method:", "    time.sleep(params.get('delay', 0))\n    match method:")
    )

    def run_agent(session):
        return str(send_mcp_request(session, "initialize", {"delay": 600}))

    (trace,) = function_agent_project.run_agents(run_agent, retries=0).traces
    assert trace.fault.message == "the MCP server 'desk' did not answer the agent's initialize"


def test_failed_handshake_reports_both_http_transports(function_agent_project):
    class NotFoundService(HttpService):
        def respond(self, request):
            return 405 if request.method == "POST" else 404, {}, b""

    with NotFoundService() as service:
        function_agent_project.write_suite(mcp={"name": "absent", "url": service.url})
        (trace,) = function_agent_project.run_agents([], retries=0).traces
    assert "HTTP 405 Method Not Allowed; as HTTP+SSE: HTTP 404 Not Found" in trace.fault.message


@pytest.mark.parametrize(("value", "verdict"), [(2**70 + 1, "pass"), (str(2**70 + 1), "fail"), (-(2**70), "fail")])
def test_large_integer_is_validated_as_it_was_sent(function_agent_project, value, verdict):
    schema = {"properties": {"ids": {"items": {"type": "integer", "minimum": 0}}}}
    server = {"name": "shop", "mock": {"find": {"inputSchema": schema, "result": "found"}}}
    function_agent_project.write_suite({"checks": [{"type": "tool.schema"}]}, mcp=server)
    params = {"name": "find", "arguments": {"ids": [1, value]}}
    run_result = function_agent_project.run_agents(lambda session: str(send_mcp_request(session, "tools/call", params)))
    assert (run_result.verdicts, run_result.outputs == ["found"]) == ([verdict], verdict == "pass")
