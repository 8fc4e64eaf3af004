"""Forwards JSON-RPC messages between a trial's agent and one server, in both directions.

A message is changed only for a grant, an approval, a fault, a variant or a scripted answer, or to translate between
protocol versions when the two sides have none in common.
"""

import logging
from functools import partial
from typing import Any

from ....contract import OfferedTool, is_list, is_object
from ...trial.context import Trial, TrialFault
from ..jsonrpc import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    METHOD_NOT_FOUND,
    Message,
    build_error,
    get_object,
    is_request,
    is_response,
    to_recordable,
    update_params,
)
from ..protocol import (
    CALL_TOOL,
    DISCOVER,
    ELICIT,
    INITIALIZE,
    LIST_TOOLS,
    LISTEN,
    build_result,
    is_input_required,
    is_modern,
    to_legacy_response,
)
from ..upstream import Requester, ServerUnavailableError, Upstream
from .client_requests import ClientRequestHandler
from .faults import FaultInjector
from .server import McpEndpoint
from .stdio_transport import StderrTail
from .tool_calls import ToolCallHandler
from .variants import VariantTransformer

logger = logging.getLogger(__name__)

_MAX_INPUT_ROUNDS = 20
_ESSENTIAL_METHODS = (INITIALIZE, LIST_TOOLS, CALL_TOOL, "resources/read", "prompts/get")


class Forwarder:
    """The proxy of the server `server_name` in `trial`. It applies `injector` and `transformer`.

    Attributes:
        endpoint: The ASGI app to which agents connect.
        client: Answers the server's requests that the agent does not.
        stderr: The standard error of a stdio server.
    """

    def __init__(
        self, trial: Trial, server_name: str, injector: FaultInjector, transformer: VariantTransformer | None
    ) -> None:
        self._trial = trial
        self._call_log = trial.call_log
        self._server_name = server_name
        self._injector = injector
        self._transformer = transformer
        self._forwarded_elicitations: dict[str, Message] = {}
        self._is_awaiting_handshake = False
        self._tool_indexes: dict[str, tuple[int, int]] = {}
        """The index of each offered tool in the call log's `offered_tools` and `tool_definitions`."""
        self.endpoint = McpEndpoint(self.handle_request, self._handle_agent_message)
        self.client = ClientRequestHandler(trial, server_name)
        self.stderr = StderrTail()

    def attach_upstream(self, upstream: Upstream) -> None:
        """Start forwarding to `upstream`, and add what it offers to the call log."""
        self._upstream = upstream
        self._calls = ToolCallHandler(self._trial, self._server_name, upstream, self._injector, self._transformer)
        server_info = upstream.server_info
        self._call_log.tool_definitions[self._server_name] = []
        self._offer_tools(server_info.tools)
        self._offer_instructions(server_info.instructions)
        self._call_log.has_resources |= server_info.resources
        if server_info.version:
            self._call_log.server_versions.append(f"{server_info.name} {server_info.version}")

    async def handle_request(self, request: Message, requester: Requester | None = None) -> Message:
        """Return the response to an agent's `request`. `requester` is None for an in-process agent."""
        is_handshake = request["method"] == INITIALIZE
        self._is_awaiting_handshake |= is_handshake
        try:
            response = await self._forward_request(request, requester)
        except TrialFault as fault:
            self._call_log.record_fault(str(fault), fault.kind)
            return build_error(request, INTERNAL_ERROR, "Internal error")
        except Exception as error:  # Otherwise the call would stay unfinished, and count against the agent.
            logger.debug("the MCP proxy raised an exception", exc_info=True)
            self._call_log.record_fault(f"the MCP proxy raised {type(error).__name__}: {error}", "harness")
            return build_error(request, INTERNAL_ERROR, "Internal error")
        self._is_awaiting_handshake &= not is_handshake
        return response

    async def _forward_request(self, request: Message, requester: Requester | None) -> Message:
        method = request["method"]
        send_request = partial(self._send_request, requester=requester or Requester())
        if method != CALL_TOOL:
            response = await send_request(request)
        elif isinstance(get_object(request, "params").get("name"), str):
            response = await self._calls.handle_call(request, send_request)
        else:  # It is not forwarded, because a lenient server might run a tool that no grant was checked for.
            response = build_error(request, INVALID_PARAMS, f"{CALL_TOOL} needs a string 'name'")
        if method.startswith("tasks/"):
            response = self._calls.handle_task_response(request, response)
        elif method in (INITIALIZE, DISCOVER, LIST_TOOLS):
            response = self._transform_description(method, response)
        if requester and self._upstream.is_translating and not is_modern(request):
            return to_legacy_response(response)
        return response

    async def _send_request(self, request: Message, requester: Requester) -> Message:
        """Forward `request`, and repeat it with the answers for as long as the harness has what the server asks for."""
        request = self.client.declare_capabilities(request)
        for key, answer in get_object(request, "params", "inputResponses").items():
            self._check_answer(key, answer)
        try:
            response = await self._upstream.send_request(request, requester)
            for _ in range(_MAX_INPUT_ROUNDS):
                if not (is_input_required(response) and (params := self._build_input(request, response["result"]))):
                    break
                response = await self._upstream.send_request(update_params(request, **params), requester)
        except ServerUnavailableError as error:
            self._record_outage(request, str(error))
            return build_error(request, INTERNAL_ERROR, f"The server is unavailable: {error}")
        self.client.check_response(response, has_own_client=bool(requester.session) or is_modern(request))
        return response

    def _record_outage(self, request: Message, reason: str) -> None:
        method = request["method"]
        # Some servers answer an optional method that they do not have with HTTP 404.
        if method == LISTEN or (method not in _ESSENTIAL_METHODS and reason.startswith("HTTP 404")):
            return
        action = to_recordable(request["params"]["name"] if method == CALL_TOOL else method)
        event = "responded" if reason.startswith("HTTP ") else "disconnected"
        self._call_log.record_fault(
            f"the MCP server '{self._server_name}' {event} during {action}: {reason}{self.stderr.format_suffix()}"
        )

    def _build_input(self, request: Message, result: Message) -> Message | None:
        """Return the parameters that answer the `input_required` `result`, or None if the agent must answer it."""
        questions = {key: item for key, item in get_object(result, "inputRequests").items() if is_object(item)}
        answers = {key: self.client.find_scripted_answer(question) for key, question in questions.items()}
        if is_modern(request) and not (answers and all(answers.values())):
            self._forwarded_elicitations |= {
                key: item for key, item in questions.items() if item.get("method") == ELICIT
            }
            return None
        params: Message = {
            "inputResponses": {
                key: answer or self.client.answer_without_agent(questions[key]) for key, answer in answers.items()
            }
        }
        if None in params["inputResponses"].values():
            return None
        return params | {"requestState": result["requestState"]} if "requestState" in result else params

    def _check_answer(self, key: str, answer: Any) -> None:
        if elicitation := self._forwarded_elicitations.pop(key, None):
            self.client.check_agent_answer(elicitation, answer)

    async def _handle_agent_message(self, message: Message, session: str) -> None:
        if is_response(message):
            self._check_answer(str(message.get("id")), message.get("result"))
        elif message.get("method") == CALL_TOOL:
            return  # A lenient server would run this call, which has no id, without a check of its grant.
        await self._upstream.send_message(message, session)

    def handle_server_message(self, message: Message, requester: Requester | None) -> Message | None:
        """Pass the server's request or notification `message` to `requester`, or return the harness's response."""
        deliver = requester.deliver if requester else None
        if deliver is None and self.endpoint.has_session and (requester is None or requester.session):
            deliver = self.endpoint.broadcast_message
        if is_request(message):
            result = self.client.find_scripted_answer(message)
            if result is None and deliver is None:
                result = self.client.answer_without_agent(message)
                if result is None:
                    return build_error(message, METHOD_NOT_FOUND, "Method not found")
            if result is not None:
                return build_result(message, result)
            if message["method"] == ELICIT:
                self._forwarded_elicitations[str(message["id"])] = message
        if deliver:
            deliver(message)
        return None

    def check_pending_requests(self) -> None:
        """Record a fault if the agent ended before the server's handshake, or without answering an elicitation."""
        if self._is_awaiting_handshake:
            self._call_log.record_fault(f"the MCP server '{self._server_name}' did not answer the agent's {INITIALIZE}")
        for key in list(self._forwarded_elicitations):
            self._check_answer(key, None)

    def _transform_description(self, method: str, response: Message) -> Message:
        """Return `response`, to a handshake or a tool listing, with the grants and the variant applied."""
        result = get_object(response, "result")
        key = "tools" if method == LIST_TOOLS else "instructions"
        original = result.get(key)
        if not result or (method == LIST_TOOLS and not is_list(original)):
            return response
        offered = self._offer_tools(result[key]) if method == LIST_TOOLS else self._offer_instructions(original)
        return response if offered is original else response | {"result": result | {key: offered}}

    def _offer_instructions(self, instructions: Any) -> Any:
        if self._transformer:
            instructions = self._transformer.transform_instructions(self._server_name, instructions)
        if instructions and isinstance(instructions, str):
            self._call_log.server_instructions[self._server_name] = to_recordable(instructions)
        return instructions

    def _offer_tools(self, tools: list[Any]) -> list[Any]:
        """Return the entries of `tools` as the agent receives them, or `tools` itself if none is changed."""
        offered_tools: list[Any] = []
        for tool in tools:
            if not (is_object(tool) and isinstance(tool.get("name"), str)):
                offered_tools.append(tool)
            elif offered_tool := self._offer_tool(tool):
                offered_tools.append(offered_tool)
        return tools if list(map(id, offered_tools)) == list(map(id, tools)) else offered_tools

    def _offer_tool(self, tool: Message) -> Message | None:
        name = to_recordable(tool["name"])
        self._call_log.known_tool_names.add(name)
        if not self._trial.grants.is_tool_granted(name, self._server_name):
            return None
        offered_tool = self._transformer.transform_tool(self._server_name, tool) if self._transformer else tool
        if offered_tool is None:
            return None
        # A client validates results against `outputSchema`, and would replace a corrupted one with its own error.
        if self._injector.may_corrupt_result(self._server_name, name):
            offered_tool = {key: value for key, value in offered_tool.items() if key != "outputSchema"}
        self._record_tool(name, to_recordable(offered_tool))
        return offered_tool

    def _record_tool(self, original_name: str, definition: Message) -> None:
        """Add `definition` to the call log, or replace an earlier definition of the same tool."""
        description = definition.get("description")
        tool = OfferedTool(
            server=self._server_name,
            name=definition["name"],
            original_name=None if definition["name"] == original_name else original_name,
            description=description if isinstance(description, str) else None,
            input_schema={"type": "object"} | get_object(definition, "inputSchema"),
        )
        offered_tools = self._call_log.offered_tools
        definitions = self._call_log.tool_definitions[self._server_name]
        if indexes := self._tool_indexes.get(tool.name):
            offered_tools[indexes[0]] = tool
            definitions[indexes[1]] = definition
        else:
            self._tool_indexes[tool.name] = len(offered_tools), len(definitions)
            offered_tools.append(tool)
            definitions.append(definition)
