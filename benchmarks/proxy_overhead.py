"""Measures the latency that the MCP proxy adds to a call to a local server that takes 10 ms. The limit is 20%.

The script runs `evals run` with itself as both the agent and the server. The agent calls the server directly and
through the proxy with the same client, in alternating batches of 20 calls, so that transient load affects both equally.
The proxy always serves HTTP, so for a stdio server the added time includes the client's cost of using HTTP.
"""

import argparse
import asyncio
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from timing import EVALS_EXECUTABLE
lazy from mcp import Client, StdioServerParameters, stdio_client

SERVER_LATENCY_SECONDS = 0.010
MAX_OVERHEAD = 0.20
BATCH_SIZE = 20
SCRIPT_PATH = str(Path(__file__).resolve())
TOOL_ARGUMENTS = {"query": "a typical query", "limit": 10}
TOOL_OUTPUT = json.dumps([{"id": number, "title": "A typical row of a typical result"} for number in range(20)])
HEADERS = {"content-type": "application/json", "accept": "application/json, text/event-stream"}

type CallTool = Callable[[], Awaitable[str]]


def build_response(request: dict) -> bytes:
    """Return the server's JSON-RPC response to `request`."""
    results = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "bench", "version": "1"},
        },
        "tools/list": {"tools": [{"name": "search", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": TOOL_OUTPUT}]},
    }
    if request["method"] == "tools/call":
        time.sleep(SERVER_LATENCY_SECONDS)
    result = results.get(request["method"])
    body = {"result": result} if result else {"error": {"code": -32601, "message": "no such method"}}
    return json.dumps({"jsonrpc": "2.0", "id": request["id"], **body}).encode()


def serve_stdio() -> None:
    for line in sys.stdin:
        message = json.loads(line)
        if "id" in message:
            os.write(1, build_response(message) + b"\n")


class McpRequestHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        message = json.loads(self.rfile.read(int(self.headers["content-length"])))
        body = build_response(message) if "id" in message else b""
        self.send_response(200 if body else 202)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


def serve_http() -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), McpRequestHandler)
    print(f"http://127.0.0.1:{server.server_port}/mcp", flush=True)
    server.serve_forever()


async def open_minimal_client(url: str | None, stack: AsyncExitStack) -> CallTool:
    """Connect to `url`, or to a new stdio server if it is None, with a client whose own cost is negligible."""
    params = {"name": "search", "arguments": TOOL_ARGUMENTS}
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).encode()
    if url:
        connection = HTTPConnection(urlsplit(url).netloc)
    else:
        argv = [sys.executable, SCRIPT_PATH, "stdio"]
        server = stack.enter_context(subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE))

    async def call_tool() -> str:
        if url:
            connection.request("POST", urlsplit(url).path, request, HEADERS)
            response = connection.getresponse().read()
        else:
            os.write(server.stdin.fileno(), request + b"\n")
            response = server.stdout.readline()
        return json.loads(response)["result"]["content"][0]["text"]

    return call_tool


async def open_sdk_client(url: str | None, stack: AsyncExitStack) -> CallTool:
    """Connect to `url`, or to a new stdio server if it is None, with the MCP SDK's client."""
    server = url or stdio_client(StdioServerParameters(command=sys.executable, args=[SCRIPT_PATH, "stdio"]))
    client = await stack.enter_async_context(Client(server))

    async def call_tool() -> str:
        return (await client.call_tool("search", TOOL_ARGUMENTS)).content[0].text

    return call_tool


CLIENTS = {"minimal": open_minimal_client, "sdk": open_sdk_client}


def read_parent_cpu_seconds() -> float:
    """Return the CPU time of the `evals` process, which hosts the proxy."""
    tasks = Path(f"/proc/{os.getppid()}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


async def time_batch(call_tool: CallTool) -> list[float]:
    """Return the duration in seconds of each of `BATCH_SIZE` calls to `call_tool`."""
    durations = []
    for _ in range(BATCH_SIZE):
        start_time = time.perf_counter()
        assert await call_tool() == TOOL_OUTPUT
        durations.append(time.perf_counter() - start_time)
    return durations


async def run_agent() -> None:
    """Read the settings from the prompt, and print the measurements as the answer."""
    settings = json.load(sys.stdin)
    proxy_url = json.loads(Path(os.environ["EVALS_MCP_CONFIG"]).read_text())["mcpServers"]["bench"]["url"]
    open_client = CLIENTS[settings["client"]]
    async with AsyncExitStack() as stack:
        call_directly = await open_client(settings["url"], stack)
        call_through_proxy = await open_client(proxy_url, stack)
        # Warm up.
        await time_batch(call_directly)
        await time_batch(call_through_proxy)

        initial_cpu_seconds = read_parent_cpu_seconds()
        direct_durations = []
        proxied_durations = []
        for _ in range(math.ceil(settings["calls"] / BATCH_SIZE)):
            direct_durations += await time_batch(call_directly)
            proxied_durations += await time_batch(call_through_proxy)
        cpu_seconds = (read_parent_cpu_seconds() - initial_cpu_seconds) / len(proxied_durations)
    results = (statistics.median(direct_durations), statistics.median(proxied_durations), cpu_seconds)
    print(json.dumps({"ms": [1000 * seconds for seconds in results]}))


def measure_overhead(client: str, url: str | None, call_count: int) -> list[float]:
    """Return the median direct call, the median proxied call and the proxy's CPU time per call, in milliseconds.

    Args:
        client: A key of `CLIENTS`.
        url: The HTTP server, or None for a stdio server.
        call_count: The number of calls on each route.
    """
    server = {"url": url} if url else {"command": sys.executable, "args": [SCRIPT_PATH, "stdio"]}
    profile = {
        "name": "proxy",
        "mcp": {"name": "bench", **server},
        "agents": [{"name": "a", "command": [sys.executable, SCRIPT_PATH, "agent"]}],
    }
    prompt = json.dumps({"client": client, "url": url, "calls": call_count})
    scenario = {"id": "calls", "prompt": prompt, "checks": [{"type": "tool.called", "min": call_count}]}
    files = {"profiles/proxy.yaml": profile, "scenarios/proxy/a/b.yaml": {"scenarios": [scenario]}}
    with tempfile.TemporaryDirectory() as root:
        for name, content in files.items():
            Path(root, name).parent.mkdir(parents=True)
            Path(root, name).write_text(json.dumps(content))
        process = subprocess.run([EVALS_EXECUTABLE, "run", "--no-report"], cwd=root, capture_output=True, text=True)
        if process.returncode:
            raise SystemExit(process.stdout + process.stderr)
        run_json = subprocess.check_output([EVALS_EXECUTABLE, "show", "latest", "--json", "--traces"], cwd=root)
    return json.loads(json.loads(run_json)["trials"][0]["trace"]["answer"])["ms"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=500)
    call_count = parser.parse_args().calls
    overheads = []
    print("| Server | Client | Direct | Through the proxy | Added | Proxy CPU time |\n|---|---|---|---|---|---|")
    with subprocess.Popen([sys.executable, SCRIPT_PATH, "http"], stdout=subprocess.PIPE, text=True) as server:
        try:
            for transport, url in (("stdio", None), ("HTTP", server.stdout.readline().strip())):
                for client in CLIENTS:
                    direct_ms, proxied_ms, cpu_ms = measure_overhead(client, url, call_count)
                    overhead = proxied_ms / direct_ms - 1
                    overheads.append(overhead)
                    cells = f"{direct_ms:.2f} ms | {proxied_ms:.2f} ms | {overhead:.0%} | {cpu_ms:.2f} ms"
                    print(f"| {transport} | {client} | {cells} |")
        finally:
            server.terminate()
    sys.exit(max(overheads) > MAX_OVERHEAD)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["stdio"]:
            serve_stdio()
        case ["http"]:
            serve_http()
        case ["agent"]:
            asyncio.run(run_agent())
        case _:
            main()
