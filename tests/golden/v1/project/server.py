"""A stdio MCP server with one tool, which returns the status of an order."""

import json
import sys

TOOL = {"name": "get_order", "description": "Returns an order.", "inputSchema": {"type": "object"}}

for request in map(json.loads, sys.stdin):
    if request["method"] == "initialize":
        server_info = {"name": "shop", "version": "1"}
        result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": server_info}
    elif request["method"] == "tools/list":
        result = {"tools": [TOOL]}
    elif request["method"] == "tools/call":
        order = {"id": request["params"]["arguments"]["id"], "status": "delivered", "total": 1250}
        result = {"content": [{"type": "text", "text": json.dumps(order)}], "structuredContent": order}
    else:
        result = None
    if "id" in request:
        body = {"result": result} if result else {"error": {"code": -32601, "message": "unknown method"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **body}), flush=True)
