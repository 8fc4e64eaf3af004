"""Infer from model requests what a CLI does not print: its version, model, retries and missing MCP servers."""

import re
from typing import Any

lazy from starlette.requests import Request

from ....contract import OfferedTool, is_list, is_object
from ...proxy.mcp.reconcile import is_same_tool_name
from ...transcripts import TranscriptParser
from ...transcripts.values import parse_agent_json
lazy from ...proxy.model_relay import ModelRelay

_USER_AGENT_VERSION = re.compile(r"[\w-]+/(\d[\w.-]*)")
_MAX_DEFERRED_REQUESTS = 3
_MODEL_IN_PATH = re.compile(r"/models/([^:]+):")


class RelayMonitor:
    """Observes a CLI's model requests and updates its transcript.

    Args:
        relay: The relay to observe. Its response callback is replaced.
        parser: The CLI's parser.
        offered_tools: The tools that the MCP proxy offers.
        tool_prefix: The prefix that the CLI adds to `SERVER_TOOL`.
    """

    def __init__(
        self, relay: ModelRelay, parser: TranscriptParser, offered_tools: list[OfferedTool], tool_prefix: str = ""
    ) -> None:
        self._parser = parser
        self._offered_tools = offered_tools
        self._tool_prefix = tool_prefix
        self._tool_names_by_process: list[list[str]] = []
        self._expects_first_request = False
        self._deferred_count = 0
        relay.request_callbacks.append(self._handle_request)
        relay.on_response = self._handle_response

    def begin_process(self) -> None:
        """Inspect the next request, because each process reconnects to the MCP servers.

        Only the first request of a process is certain to come from the CLI and not from a command in its shell.
        """
        self._expects_first_request = True
        self._deferred_count = 0

    def should_defer_request(self, body: bytes) -> bool:
        """Return whether `body` is the first request of a process that is still connecting to its MCP servers."""
        if not self._expects_first_request or self._deferred_count == _MAX_DEFERRED_REQUESTS:
            return False
        payload = parse_agent_json(body)
        if not (is_object(payload) and self._find_missing_servers(_extract_tool_names(payload.get("tools")))):
            return False
        self._deferred_count += 1
        return True

    def _handle_request(self, request: Request, body: bytes) -> None:
        path: str = request.scope["path"]
        if not self._expects_first_request:
            return
        self._expects_first_request = False
        transcript = self._parser.transcript
        if version_match := _USER_AGENT_VERSION.match(request.headers.get("user-agent", "")):
            transcript.agent_version = version_match[1]
        payload = parse_agent_json(body)
        if is_object(payload):
            model_match = _MODEL_IN_PATH.search(path)
            transcript.model = model_match[1] if model_match else str(payload.get("model"))
            self._tool_names_by_process.append(_extract_tool_names(payload.get("tools")))

    def _handle_response(self, status_code: int) -> None:
        self._parser.is_retrying = status_code >= 400

    def record_missing_servers(self) -> None:
        """Record a fault if a process sent none of a server's tools to the model, so the trial did not test them."""
        for names in self._tool_names_by_process:
            for server in self._find_missing_servers(names):
                self._parser.transcript.record_fault("mcp", f"the agent ran without the MCP server '{server}'")

    def _find_missing_servers(self, tool_names: list[str]) -> list[str]:
        connected_servers = {
            tool.server
            for tool in self._offered_tools
            if any(is_same_tool_name(name, f"{self._tool_prefix}{tool.server}_{tool.name}") for name in tool_names)
        }
        return sorted({tool.server for tool in self._offered_tools} - connected_servers)


def _extract_tool_names(tools: Any) -> list[str]:
    """Return the names in a request's `tools`. Gemini's API nests them under `functionDeclarations`."""
    if not is_list(tools):
        return []
    names: list[str] = []
    for tool in tools:
        if is_object(tool):
            if "name" in tool:
                names.append(str(tool["name"]))
            names += _extract_tool_names(tool.get("functionDeclarations"))
    return names
