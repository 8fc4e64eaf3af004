"""A `command` agent that uses EVALS_MCP_CONFIG. Its prompt is a JSON list of `[server, tool, input]` calls.

It prints the offered tools, the results and its environment as JSON. If an argument names a file, it prints that file
instead.
"""

import json
import os
import sys
from pathlib import Path
from urllib.request import Request, urlopen

SERVERS = json.loads(Path(os.environ["EVALS_MCP_CONFIG"]).read_text())["mcpServers"]
HEADERS = {"content-type": "application/json", "accept": "application/json, text/event-stream"}


def send_request(server, method, params):
    message = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
    with urlopen(Request(SERVERS[server]["url"], message, HEADERS)) as response:
        return json.load(response)


def call_tool(server, tool, arguments):
    response = send_request(server, "tools/call", {"name": tool, "arguments": arguments})
    return response["error"] if "error" in response else response["result"]["content"][0]["text"][-200:]


offered = {name: [tool["name"] for tool in send_request(name, "tools/list", {})["result"]["tools"]] for name in SERVERS}
results = [call_tool(*call) for call in json.load(sys.stdin)]
report = {"offered": offered, "results": results, "environ": dict(os.environ), "status": "done"}
print(Path(sys.argv[1]).read_text() if sys.argv[1:] else json.dumps(report))
