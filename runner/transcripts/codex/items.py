"""Codex's tool items. Stdout and the session files use slightly different names for the same items."""

from typing import Any

from ....backend.llm.pricing import build_usage
from ....contract import Role, ToolCall, Usage, as_text, is_list, is_object
from ..calls import APPROVAL_DENIED_REASON, unwrap_shell_command
from ..values import extract_text

_RESOURCE_LIST_TOOLS = ("list_mcp_resources", "list_mcp_resource_templates")
_RESOURCE_TOOLS = (*_RESOURCE_LIST_TOOLS, "read_mcp_resource")
_TOOL_ROLES: dict[str, Role] = {
    **dict.fromkeys(("exec_command", "write_stdin", "shell_command", "shell", "local_shell"), "shell"),
    **dict.fromkeys(("apply_patch", "view_image"), "file"),
    **dict.fromkeys(("spawn_agent", "send_message", "followup_task"), "delegate"),
    **dict.fromkeys(("exec", "wait", "wait_agent", "list_agents", "tool_search", "update_plan"), "internal"),
    **dict.fromkeys(("sleep", "list_agent_models", "interrupt_agent", *_RESOURCE_LIST_TOOLS), "internal"),
    **dict.fromkeys(("request_user_input", "request_user_input_async", "send_message_to_user_async"), "internal"),
}
_CANCELLED_PREFIXES = ("MCP tool call cancelled", "user cancelled MCP tool call")
_MAX_COMMAND_OUTPUT_LENGTH = 2**20  # Codex's own limit.


def build_call_fields(name: str, tool_input: Any, server: str | None = None) -> dict[str, Any]:
    """Return the `ToolCall` fields for a call of the tool `name` with `tool_input`. `server` is its MCP server."""
    role = None if server else _TOOL_ROLES.get(name)
    command = None
    if role == "shell" and is_object(tool_input):
        command = tool_input.get("cmd", tool_input.get("command"))
        command = unwrap_shell_command(command) if is_list(command) else command
    return {"name": name, "server": server, "role": role, "input": tool_input, "command": command and as_text(command)}


def parse_item_call(item: dict[str, Any]) -> dict[str, Any] | None:
    """Return the `ToolCall` fields for `item`, or None if it is not a tool call."""
    match item["type"].replace("_", "").lower():
        case "commandexecution":
            return build_call_fields("exec_command", {"cmd": unwrap_shell_command(item["command"])})
        case "filechange":
            return build_call_fields("apply_patch", {"changes": item.get("changes")})
        case "mcptoolcall":
            server = None if item["tool"] in _RESOURCE_TOOLS else item["server"]
            return build_call_fields(item["tool"], item.get("arguments"), server)
        case "collabtoolcall" | "collabagenttoolcall":
            name = "wait_agent" if item["tool"] == "wait" else item["tool"]
            return build_call_fields(name, {"prompt": item.get("prompt")})
        case "websearch":
            return build_call_fields("web_search", {"query": item.get("query")})
        case _:
            return None


def apply_item_result(call: ToolCall, item: dict[str, Any]) -> None:
    """Complete `call` from its `item`. A call that is in progress or was killed stays unfinished."""
    status = item.get("status", "completed")
    exit_code = item.get("exit_code")
    if status == "in_progress" or exit_code == -1:
        return
    call.is_error = status != "completed" or bool(exit_code)
    if call.role == "shell":
        output = as_text(item.get("aggregated_output") or "")
        call.exit_code = exit_code if type(exit_code) is int else None
        call.cut = len(output) >= _MAX_COMMAND_OUTPUT_LENGTH or " chars truncated…" in output
    elif result := item.get("result"):
        output = extract_text(result.get("content"))
        call.structured = result.get("structured_content", result.get("structuredContent"))
        call.meta = result["_meta"] if is_object(result.get("_meta")) else None
    else:
        error: dict[str, Any] = item.get("error") or {}
        output = as_text(error.get("message") or item.get("stdout") or item.get("stderr") or "")
    call.output = output
    was_cancelled = call.server and not item.get("result") and output.startswith(_CANCELLED_PREFIXES)
    was_not_started = call.role == "shell" and call.is_error and exit_code is None
    if status == "declined" or was_cancelled or was_not_started:
        call.refused = f"{APPROVAL_DENIED_REASON}: {output}" if output else APPROVAL_DENIED_REASON


def parse_usage(usage: dict[str, Any]) -> Usage:
    """Convert Codex's `usage` object."""
    return build_usage(
        input_tokens=usage.get("input_tokens"),
        output_tokens=usage.get("output_tokens"),
        cache_read_tokens=usage.get("cached_input_tokens"),
        cache_write_tokens=usage.get("cache_write_input_tokens"),
    )
