"""The server for a profile's `mock` tools."""

from collections import Counter
from functools import partial
from typing import Any

import orjson

from ....contract import MISSING, is_object, lookup_path, map_strings
from ....contract.parsing.json_schema import find_schema_violation
from ....contract.parsing.placeholders import fill_value
from ....contract.spec.proxy import MockTool
from ..jsonrpc import INVALID_PARAMS, Message, build_error, to_recordable
from ..protocol import CALL_TOOL, build_result, build_text_result
from ..upstream import Requester, ServerInfo, Upstream


class MockServer(Upstream):
    """The server `name`, with `tools`. Each trial has its own, so each starts at the first of a tool's `results`."""

    def __init__(self, name: str, tools: dict[str, MockTool]) -> None:
        self._tools = tools
        self._call_counts: Counter[int] = Counter()
        self.server_info = ServerInfo(name=name, tools=[_build_tool_definition(*item) for item in tools.items()])

    async def send_request(self, request: Message, requester: Requester) -> Message:
        if request["method"] != CALL_TOOL:
            return await super().send_request(request, requester)
        params = to_recordable(request["params"], keep_large_integers=True)
        name = params["name"]
        if name not in self._tools:
            return build_error(request, INVALID_PARAMS, f"There is no tool {name}. Tools: {', '.join(self._tools)}.")
        return build_result(request, self._call_tool(name, params.get("arguments") or {}))

    def _call_tool(self, name: str, arguments: Any) -> Message:
        tool = self._tools[name]
        if violation := find_schema_violation(tool.input_schema, arguments):
            return build_text_result(f"Invalid arguments for {name} {violation}", is_error=True)

        arguments = to_recordable(arguments)
        response = next((case for case in tool.cases if case.match_input(arguments)), tool)
        templates = response.results or [response.error or response.result]
        template = templates[min(self._call_counts[id(response)], len(templates) - 1)]
        self._call_counts[id(response)] += 1
        value = map_strings(template, lambda text: fill_value(text, partial(_resolve_placeholder, arguments)))
        text = value if isinstance(value, str) else orjson.dumps(value).decode()
        result = build_text_result(text, is_error=response.error is not None)
        if is_object(value) and not response.error:
            result["structuredContent"] = value
        return result


def _build_tool_definition(name: str, tool: MockTool) -> Message:
    definition: Message = {"name": name, "inputSchema": {"type": "object"} | tool.input_schema}
    if tool.description:
        definition["description"] = tool.description
    return definition


def _resolve_placeholder(arguments: Any, path: str) -> Any:
    """Resolve `{{input.PATH}}` against `arguments`. A missing argument is None."""
    if not path.startswith("input."):
        return MISSING
    value = lookup_path(arguments, path.removeprefix("input."))
    return None if value is MISSING else value
