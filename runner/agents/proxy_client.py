"""A blocking client, with which in-process agents call tools through the MCP proxy, in memory."""

from dataclasses import dataclass
from typing import Any

from ..proxy.jsonrpc import Message, build_request, get_error_message, get_object, to_recordable
from ..proxy.protocol import CALL_TOOL, GET_TASK_RESULT
from ..transcripts import extract_text
from ..trial.context import Trial
from .futures import wait_for_result


@dataclass(frozen=True, slots=True)
class ToolResult:
    """The result of an MCP tool call."""

    text: str
    is_error: bool = False
    structured: Any = None
    """The result's `structuredContent`, if it has any."""


class ProxyClient:
    """Sends requests to the proxied servers of `trial`. It is thread-safe."""

    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self._call_log = trial.call_log

    def get_server_instructions(self) -> list[str]:
        """Return the `instructions` of each server that has any."""
        return list(self._call_log.server_instructions.values())

    def find_server(self, tool: str) -> str | None:
        """Return the first server that offers `tool`. Default to the first server, whose proxy will refuse the call."""
        for offered_tool in self._call_log.offered_tools:
            if tool in (offered_tool.name, offered_tool.original_name):
                return offered_tool.server
        return next(iter(self._trial.mcp_urls), None)

    def get_offered_name(self, server: str, tool: str) -> str:
        """Return the name under which `tool` of `server` is offered, which differs if a variant renamed it."""
        offered_tools = self._call_log.offered_tools
        return next((item.name for item in offered_tools if (item.server, item.original_name) == (server, tool)), tool)

    def call_tool(self, server: str, tool: str, arguments: dict[str, Any], deadline: float) -> ToolResult:
        """Call `tool` on `server` with `arguments`. A protocol error is returned as an error result.

        Raises:
            DeadlineExceededError: `deadline`, a `time.monotonic()` value, passed.
            RunInterruptedError: The run was interrupted.
        """
        params: Message = {"name": tool, "arguments": arguments}
        if self._requires_task(server, tool):
            params["task"] = {}
        response = self._send_request(server, build_request(CALL_TOOL, params), deadline)
        if task_id := get_object(response, "result", "task").get("taskId"):
            response = self._send_request(server, build_request(GET_TASK_RESULT, {"taskId": task_id}), deadline)
        if (error_message := get_error_message(response)) is not None:
            return ToolResult(error_message, is_error=True)
        result = to_recordable(response["result"])
        text = extract_text(result.get("content"))
        return ToolResult(text, bool(result.get("isError")), result.get("structuredContent"))

    def _requires_task(self, server: str, tool: str) -> bool:
        return any(
            definition["name"] == tool and get_object(definition, "execution").get("taskSupport") == "required"
            for definition in self._call_log.tool_definitions[server]
        )

    def _send_request(self, server: str, request: Message, deadline: float) -> Message:
        portal = self._trial.run_context.get_loopback_server().portal
        future = portal.start_task_soon(self._call_log.request_handlers[server], request)
        return wait_for_result(future, self._trial, deadline)
