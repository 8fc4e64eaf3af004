"""A stdio MCP server with state, file tools and resources. It has no dependencies and handles calls concurrently."""

import itertools
import json
import os
import sys
import threading
import time
from pathlib import Path

README = "# Desk\n\nAsk for a ticket."
SEARCH_INPUT_SCHEMA = {"type": "object", "properties": {"q": {"type": "string", "description": "What to find"}}}
SEARCH_OUTPUT_SCHEMA = {"type": "object", "properties": {"rows": {"type": "array"}}, "required": ["rows"]}
TOOLS = {
    "search": {"description": "Finds rows.", "inputSchema": SEARCH_INPUT_SCHEMA, "outputSchema": SEARCH_OUTPUT_SCHEMA},
    "details": {"inputSchema": {}},
    **{name: {"inputSchema": {"type": "object"}} for name in ("open", "poll", "read", "write", "remove", "say", "raw")},
}
poll_counter = itertools.count()
stdout_lock = threading.Lock()


def call_tool(name, arguments):
    time.sleep(arguments.get("secs", 0))
    match name:
        case "search":
            return {"rows": [f"{arguments.get('q')} {number}" for number in (48213, 50117)]}
        case "details":
            return {"name": "desk", "readme": README}
        case "open":
            return f"ticket-{os.urandom(4).hex()}"
        case "poll":
            return "running" if next(poll_counter) < 2 else f"finished {arguments.get('ticket')}"
        case "read":
            return Path(arguments["path"]).read_text()
        case "write":
            Path(arguments["path"]).parent.mkdir(parents=True, exist_ok=True)
            Path(arguments["path"]).write_bytes(
                bytes.fromhex(arguments["hex"]) if "hex" in arguments else arguments["text"].encode()
            )
            return f"wrote {Path(arguments['path']).resolve()}"
        case "remove":
            return str(os.remove(arguments["path"]))
    return os.path.expandvars(arguments["text"])


def build_result(method, params):
    match method:
        case "initialize":
            initialize_result = {
                "capabilities": {"tools": {}, "resources": {}},
                "serverInfo": {"name": "desk", "version": "3"},
            }
            return initialize_result | {"protocolVersion": "2025-06-18", "instructions": "Be brief."}
        case "tools/list":
            return {"tools": [{"name": name, **tool} for name, tool in TOOLS.items()]}
        case "resources/list":
            return {"resources": [{"uri": "desk://rules", "name": "rules"}]}
        case "resources/read":
            return {"contents": [{"uri": params["uri"], "text": "No running."}]}
        case "tools/call" if params["name"] in TOOLS:
            try:
                value = call_tool(params["name"], params["arguments"])
            except OSError as error:
                return {"content": [{"type": "text", "text": error.strerror}], "isError": True}
            if isinstance(value, str):
                return {"content": [{"type": "text", "text": value}]}
            text = json.dumps(value, separators=(",", ":"))
            return {"content": [{"type": "text", "text": text}], "structuredContent": value}
    return None


def handle_request(message):
    params = message.get("params", {})
    if params.get("name") == "raw":
        line = params["arguments"]["line"].replace("ID", str(message["id"]))
    else:
        result = build_result(message["method"], params)
        response = {"result": result} if result else {"error": {"code": -32601, "message": "unknown", "data": [1]}}
        line = json.dumps({"jsonrpc": "2.0", "id": message["id"], **response})
    with stdout_lock:
        print(line, flush=True)


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            threading.Thread(target=handle_request, args=(request,), daemon=True).start()
