"""A stdio MCP server that speaks only protocol version 2026-07-28. `initialize` gets the error code in argv[1]."""

import json
import sys

TOOLS = [
    {"name": "prices", "inputSchema": {"type": "object"}, "outputSchema": {"type": "array"}},
    {"name": "refund", "inputSchema": {"type": "object"}},
]
FORM = {"type": "object", "properties": {"reason": {"type": "string"}}}
QUESTION = {"method": "elicitation/create", "params": {"message": "Why?", "requestedSchema": FORM}}
CACHE_FIELDS = {"ttlMs": 0, "cacheScope": "private"}


def build_result(method, params):
    if method == "server/discover":
        return CACHE_FIELDS | {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
    if method == "tools/list":
        return CACHE_FIELDS | {"tools": TOOLS}
    if params.get("name") == "prices":
        return {"content": [{"type": "text", "text": "[1250]"}], "structuredContent": [1250]}
    if params.get("requestState") != "asked":
        return {"resultType": "input_required", "inputRequests": {"why": QUESTION}, "requestState": "asked"}
    answer = params["inputResponses"]["why"]
    return {"content": [{"type": "text", "text": answer.get("content", {}).get("reason", answer["action"])}]}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        params = request.get("params", {})
        if "io.modelcontextprotocol/protocolVersion" in params.get("_meta", {}):
            response = {"result": {"resultType": "complete"} | build_result(request["method"], params)}
        else:
            response = {"error": {"code": int(sys.argv[1]), "message": "the request has no protocol version"}}
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **response}), flush=True)
