"""MCP's method names, and the differences between its two families of protocol versions.

A legacy version (up to 2025-11-25) starts a session with `initialize`. In a modern version (from 2026-07-28), each
request carries the version and the client's capabilities in `_meta`.
"""

from typing import Any

from ...contract import is_list, is_object
from .jsonrpc import Message, get_object, update_params

INITIALIZE = "initialize"
INITIALIZED = "notifications/initialized"
CANCELLED = "notifications/cancelled"
DISCOVER = "server/discover"
LISTEN = "subscriptions/listen"
LIST_TOOLS = "tools/list"
CALL_TOOL = "tools/call"
GET_TASK_RESULT = "tasks/result"
ELICIT = "elicitation/create"
LIST_METHODS_BY_CAPABILITY = {
    "resources": ("resources/list", "resources/templates/list"),
    "prompts": ("prompts/list",),
}

LEGACY_VERSION = "2025-11-25"
MODERN_VERSION = "2026-07-28"
CLIENT_INFO = {"name": "trace-evals", "version": "1"}

_META_PREFIX = "io.modelcontextprotocol/"
VERSION_KEY = f"{_META_PREFIX}protocolVersion"
CAPABILITIES_KEY = f"{_META_PREFIX}clientCapabilities"
SERVER_INFO_KEY = f"{_META_PREFIX}serverInfo"
SUBSCRIPTION_KEY = f"{_META_PREFIX}subscriptionId"
_MODERN_RESULT_FIELDS = ("resultType", "ttlMs", "cacheScope")


def is_modern(message: Message) -> bool:
    """Return whether `message` is a request or notification of a modern protocol version."""
    return VERSION_KEY in get_object(message, "params", "_meta")


def is_input_required(response: Message) -> bool:
    """Return whether `response` asks the client to repeat its request with more input."""
    return get_object(response, "result").get("resultType") == "input_required"


def build_result(request: Message, result: Message) -> Message:
    """Return the response to `request` that has `result`, and the fields that the request's version requires."""
    if is_modern(request):
        is_cacheable = request["method"] in (DISCOVER, "resources/read") or request["method"].endswith("/list")
        result = {"resultType": "complete"} | ({"ttlMs": 0, "cacheScope": "private"} if is_cacheable else {}) | result
    return {"jsonrpc": "2.0", "id": request["id"], "result": result}


def build_text_result(text: str, *, is_error: bool = False) -> Message:
    """Return a tool result that has one block with `text`, and `is_error` as its error flag."""
    return {"content": [{"type": "text", "text": text}], "isError": is_error}


def is_text_block(block: Any) -> bool:
    """Return whether `block`, an item of a result's `content`, is a valid text block."""
    return is_object(block) and block.get("type") == "text" and isinstance(block.get("text"), str)


def to_modern_request(request: Message, capabilities: Message) -> Message:
    """Return the legacy `request` as a modern one, from a client that has `capabilities`."""
    envelope = {VERSION_KEY: MODERN_VERSION, CAPABILITIES_KEY: capabilities, f"{_META_PREFIX}clientInfo": CLIENT_INFO}
    return update_params(request, _meta=get_object(request, "params", "_meta") | envelope)


def remove_version_fields(result: Message) -> Message:
    """Return `result` without the fields that depend on the protocol version."""
    meta = {key: value for key, value in get_object(result, "_meta").items() if not key.startswith(_META_PREFIX)}
    fields = {key: value for key, value in result.items() if key not in (*_MODERN_RESULT_FIELDS, "_meta")}
    if result.get("resultType", "complete") != "complete":
        fields["resultType"] = result["resultType"]
    return fields | {"_meta": meta} if meta else fields


def to_legacy_response(response: Message) -> Message:
    """Adapt `response` for a legacy client, which requires structured content and output schemas to be objects."""
    result = get_object(response, "result")
    structured = result.get("structuredContent")
    if not (structured is None or is_object(structured)):
        return response | {"result": result | {"structuredContent": {"result": structured}}}
    if is_list(tools := result.get("tools")):
        return response | {"result": result | {"tools": [_remove_non_object_schema(tool) for tool in tools]}}
    return response


def _remove_non_object_schema(tool: Any) -> Any:
    if is_object(tool) and get_object(tool, "outputSchema").get("type") != "object":
        return {key: value for key, value in tool.items() if key != "outputSchema"}
    return tool
