"""The interface between the MCP proxy and whatever answers its requests: a live server, a mock or a cassette."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import AfterValidator

from ...contract import EvalsError, is_object
from ...contract.base import Spec
from .jsonrpc import METHOD_NOT_FOUND, Message, build_error, get_object
from .protocol import DISCOVER, INITIALIZE, LEGACY_VERSION, LIST_TOOLS, MODERN_VERSION, SERVER_INFO_KEY, build_result


class ServerUnavailableError(EvalsError):
    """An MCP server could not be started or reached, or refused access. The message has no subject."""


def _validate_tool(tool: dict[str, Any]) -> dict[str, Any]:
    if not (isinstance(tool.get("name"), str) and is_object(tool.get("inputSchema"))):
        raise ValueError("a tool needs a 'name' and an 'inputSchema'; add them")
    return tool


class ServerInfo(Spec):
    """What a server reports before the agent starts. Cassettes store it in this form."""

    name: str = ""
    version: str = ""
    instructions: str | None = None
    resources: bool = False
    """Whether the server has the resources capability."""
    capabilities: dict[str, Any] = {}
    """The other capabilities that a cassette can replay: prompts, completions and tasks."""
    listings: dict[str, dict[str, Any]] = {}
    """The initial result of each list method, for replay to an agent that calls one that was not recorded."""
    tools: list[Annotated[dict[str, Any], AfterValidator(_validate_tool)]]

    def build_capabilities(self) -> Message:
        """Return the `capabilities` of a server that sends no notifications."""
        capabilities: Message = {"tools": {}, "resources": {}} if self.resources else {"tools": {}}
        return capabilities | self.capabilities


@dataclass(frozen=True, slots=True)
class Requester:
    """The client that sent a request."""

    session: str = ""
    """The id of its session. It is empty for an in-process agent, and for a client that has no session."""
    deliver: Callable[[Message], None] | None = None
    """Sends it a request or notification from the server, before the response. None if it cannot receive one."""


class Upstream:
    """One server. This base class answers the requests that `server_info` determines."""

    server_info: ServerInfo
    is_translating = True
    """Whether a legacy client may receive results that only a modern protocol version allows."""

    async def send_request(self, request: Message, requester: Requester) -> Message:
        """Return the response to `request`, which `requester` sent.

        Raises:
            ServerUnavailableError: The server cannot respond.
        """
        return build_info_response(request, self.server_info)

    async def send_message(self, message: Message, session: str) -> None:
        """Send `message`, a notification or a response from the client that has the id `session`."""

    def is_replayed(self, request: Message) -> bool:
        """Return whether a cassette would answer `request`."""
        return False


type UpstreamFactory = Callable[[], AbstractAsyncContextManager[Upstream]]


def build_info_response(request: Message, server_info: ServerInfo) -> Message:
    """Answer the handshake, ping or tool listing `request` from `server_info`. Any other method is not found."""
    method = request["method"]
    implementation = {"name": server_info.name, "version": server_info.version}
    description: Message = {"capabilities": server_info.build_capabilities()}
    if server_info.instructions is not None:
        description["instructions"] = server_info.instructions
    if method == INITIALIZE:
        version = min(str(get_object(request, "params").get("protocolVersion")), LEGACY_VERSION)
        return build_result(request, description | {"protocolVersion": version, "serverInfo": implementation})
    if method == DISCOVER:
        fields = {"supportedVersions": [MODERN_VERSION], "_meta": {SERVER_INFO_KEY: implementation}}
        return build_result(request, description | fields)
    if method == LIST_TOOLS:
        return build_result(request, {"tools": server_info.tools})
    if method in ("ping", "logging/setLevel"):
        return build_result(request, {})
    return build_error(request, METHOD_NOT_FOUND, "Method not found")
