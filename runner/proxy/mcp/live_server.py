"""A live server, which all the clients of a trial share.

The harness connects first, to list the tools before an agent is paid for. The first agent that starts a session of its
own gets a new connection, so the server receives that agent's handshake and nothing else. Later sessions, such as the
next turn of a conversation, continue on it, so the server keeps its state.
"""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

from ....contract import McpServer, is_list, is_object
from ..jsonrpc import (
    METHOD_NOT_FOUND,
    Message,
    build_error,
    build_request,
    get_error_message,
    get_object,
    to_recordable,
)
from ..protocol import (
    CALL_TOOL,
    CLIENT_INFO,
    DISCOVER,
    INITIALIZE,
    INITIALIZED,
    LEGACY_VERSION,
    LIST_TOOLS,
    SERVER_INFO_KEY,
    is_modern,
    to_modern_request,
)
from ..upstream import Requester, ServerInfo, ServerUnavailableError, Upstream, build_info_response
from .connection import Connection, ServerMessageHandler
from .transport import TransportFactory
lazy from .http_transport import open_http_transport
lazy from .sse_transport import open_sse_transport

_MAX_TOOL_PAGES = 100
_MIN_DISCOVERY_TIMEOUT_SECONDS = 3
_HARNESS = Requester()
_LEGACY_ONLY_METHODS = (INITIALIZE, "ping", "logging/setLevel")


class _LiveServer(Upstream):
    def __init__(self, handle_server_message: ServerMessageHandler, capabilities: Message) -> None:
        self._handle_server_message = handle_server_message
        self._capabilities = capabilities
        self._connection = Connection(handle_server_message)
        self._handshake_lock = asyncio.Lock()
        self._initialize_response: Message | None = None
        """The response that opened the connection's legacy session, if it has one."""
        self._is_initialized = False
        self._is_modern_only = False
        self._is_replaceable = True
        """Whether a new connection would lose nothing, because no agent has a session and no tool was called."""
        self._is_clean = False
        """Whether the connection has carried nothing, or only an agent's failed `server/discover`."""
        self.is_translating = False

    async def start_server(self, transports: Sequence[TransportFactory]) -> None:
        """Connect with the first of `transports` that works, and read `server_info`."""
        start_time = asyncio.get_running_loop().time()
        description = await self._negotiate_protocol(transports)
        startup_seconds = asyncio.get_running_loop().time() - start_time
        self._discovery_timeout_seconds = _MIN_DISCOVERY_TIMEOUT_SECONDS + 3 * startup_seconds
        has_tools = "tools" in get_object(description, "capabilities")
        self.server_info = _build_server_info(description, await self._list_tools() if has_tools else [])

    async def prepare_handshake(self) -> None:
        """Open the agent's connection now, so that a stdio server starts while the agent does."""
        if not self._is_modern_only:
            await self._reconnect()
            self._is_clean = True

    async def _negotiate_protocol(self, transports: Sequence[TransportFactory]) -> Message:
        """Return the result of the handshake. The legacy one is tried first: some older servers hang without it."""
        errors: list[str] = []
        for self._open_transport in transports:
            prefix = "as HTTP+SSE: " if errors else ""
            try:
                await self._reconnect()
                response = await self._initialize_as_harness()
            except ServerUnavailableError as error:
                errors.append(f"{prefix}{error}")
                break
            if (error := get_error_message(response)) is None:
                return response["result"]
            errors.append(f"{prefix}{error}")
            with suppress(ServerUnavailableError):
                response = await self._connection.send_request(self._to_modern(build_request(DISCOVER, {})), _HARNESS)
                if get_error_message(response) is None:
                    self._is_modern_only = self.is_translating = True
                    return response["result"]
            if not error.startswith("HTTP "):
                break  # The server sent a JSON-RPC error, so the transport is the right one.
        raise ServerUnavailableError("; ".join(errors))

    async def _reconnect(self) -> None:
        await self._connection.close_transport()
        self._connection = Connection(self._handle_server_message)
        self._initialize_response = None
        self._is_initialized = self.is_translating = False
        await self._connection.open_transport(self._open_transport)

    async def _initialize_as_harness(self) -> Message:
        params = {"protocolVersion": LEGACY_VERSION, "capabilities": self._capabilities, "clientInfo": CLIENT_INFO}
        response = await self._send_initialize(build_request(INITIALIZE, params), _HARNESS)
        await self.send_message({"jsonrpc": "2.0", "method": INITIALIZED}, "")
        return response

    async def _send_initialize(self, request: Message, requester: Requester) -> Message:
        self._is_clean = False
        response = await self._connection.send_request(request, requester)
        if get_error_message(response) is None:
            self._initialize_response = response
        return response

    async def _list_tools(self) -> list[Any]:
        tools: list[Any] = []
        params: Message = {}
        for _ in range(_MAX_TOOL_PAGES):
            response = await self.send_request(build_request(LIST_TOOLS, params), _HARNESS)
            page = get_object(response, "result")
            if not is_list(page.get("tools")):
                raise ServerUnavailableError(f"{LIST_TOOLS} failed: {get_error_message(response) or 'no tools array'}")
            tools += page["tools"]
            if not page.get("nextCursor"):
                break
            params = {"cursor": page["nextCursor"]}
        return tools

    def _to_modern(self, request: Message) -> Message:
        return to_modern_request(request, self._capabilities)

    async def send_request(self, request: Message, requester: Requester) -> Message:
        method = request["method"]
        async with self._handshake_lock:
            if not self._is_modern_only and (response := await self._prepare_session(request, requester)):
                return response
        if method == CALL_TOOL:
            self._is_replaceable = False
        if self.is_translating and not is_modern(request):
            if method in _LEGACY_ONLY_METHODS:
                return build_info_response(request, self.server_info)
            request = self._to_modern(request)
        return await self._connection.send_request(request, requester)

    async def _prepare_session(self, request: Message, requester: Requester) -> Message | None:
        """Open the session that `request` needs. Return the response if `request` is itself a handshake."""
        if request["method"] == INITIALIZE:
            if self._is_replaceable and not self._is_clean:
                await self._reconnect()
            if self._initialize_response:
                return self._initialize_response | {"id": request["id"]}
            self._is_replaceable = False
            return None if self.is_translating else await self._send_initialize(request, requester)
        if not is_modern(request):
            if not (self._initialize_response or self.is_translating):
                if not self._is_clean:
                    await self._reconnect()
                await self._initialize_as_harness()
            return None
        if self.is_translating:
            return None
        if self._is_replaceable and not self._is_clean:
            await self._reconnect()
        if request["method"] == DISCOVER:
            return await self._discover_versions(request, requester)
        self._is_clean = False
        self.is_translating = self._initialize_response is None
        return None

    async def _discover_versions(self, request: Message, requester: Requester) -> Message:
        """Forward `server/discover`. If a legacy server hangs or exits on it, the agent falls back to `initialize`."""
        if not self._initialize_response:
            self._is_clean = False
            with suppress(TimeoutError, ServerUnavailableError):
                async with asyncio.timeout(self._discovery_timeout_seconds):
                    response = await self._connection.send_request(request, requester)
                self.is_translating = get_error_message(response) is None
                self._is_clean = not self.is_translating
                return response
        return build_error(request, METHOD_NOT_FOUND, "Method not found")

    async def send_message(self, message: Message, session: str) -> None:
        if message.get("method") == INITIALIZED:
            if self._is_initialized or not self._initialize_response:
                return
            self._is_initialized = True
        await self._connection.send_message(message, session)

    async def stop_server(self) -> None:
        await self._connection.close_transport()


def _build_server_info(description: Message, tools: list[Any]) -> ServerInfo:
    """Summarize `description`, the result of either handshake, and the entries `tools` of the tool list."""
    description = to_recordable(description)
    implementation = get_object(description, "serverInfo") or get_object(description, "_meta", SERVER_INFO_KEY)
    capabilities = get_object(description, "capabilities")
    instructions = description.get("instructions")
    replayable: Message = {name: {} for name in ("prompts", "completions") if name in capabilities}
    return ServerInfo(
        name=str(implementation.get("name", "")),
        version=str(implementation.get("version", "")),
        instructions=instructions if isinstance(instructions, str) else None,
        resources="resources" in capabilities,
        capabilities=replayable | ({"tasks": capabilities["tasks"]} if "tasks" in capabilities else {}),
        tools=[
            tool | {"inputSchema": get_object(tool, "inputSchema")}
            for tool in tools
            if is_object(tool) and isinstance(tool.get("name"), str)
        ],
    )


def list_http_transports(server: McpServer, url: str, headers: dict[str, str]) -> list[TransportFactory]:
    """Return the transports to try for `server`, whose `url` and `headers` have been expanded."""
    sse_transport = partial(open_sse_transport, url, headers)
    return [sse_transport] if server.transport == "sse" else [partial(open_http_transport, url, headers), sse_transport]


@asynccontextmanager
async def open_live_server(
    transports: Sequence[TransportFactory],
    handle_server_message: ServerMessageHandler,
    capabilities: Message,
    *,
    expects_handshake: bool = False,
) -> AsyncGenerator[Upstream]:
    """Connect to a server, and read its tools.

    Args:
        transports: The transports to try, in order.
        handle_server_message: Handles the server's requests and notifications.
        capabilities: The client capabilities that the harness declares in its own handshake.
        expects_handshake: Whether the agent is known to start a session of its own.

    Raises:
        ServerUnavailableError: The server did not complete a handshake, or did not list its tools.
    """
    server = _LiveServer(handle_server_message, capabilities)
    try:
        await server.start_server(transports)
        if expects_handshake:
            await server.prepare_handshake()
        yield server
    finally:
        await server.stop_server()
