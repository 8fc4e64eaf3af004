"""Starts the MCP servers of one trial, and serves a forwarder for each."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Generator
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager, contextmanager, nullcontext
from functools import partial

from ....backend import RunInterruptedError
from ....contract import McpServer
from ....contract.spec.proxy import Variant
from ...trial.confinement import LIVE_HINT
from ...trial.context import Trial, TrialFault
from ...trial.server_launch import open_server_launch
from ...trial.servers import get_fake_server, is_fake_server
from ...trial.tool_patterns import require_matching_tools
from ..cassettes.session import CassetteSession
from ..jsonrpc import Message
from ..upstream import ServerInfo, ServerUnavailableError, Upstream
from .faults import FaultInjector
from .forwarder import Forwarder
from .live_server import list_http_transports, open_live_server
from .mock_server import MockServer
from .stdio_transport import StderrTail, open_stdio_transport
from .transport import MessageReceiver, Transport, TransportFactory
from .variants import VariantTransformer
lazy from .memory_transport import open_memory_transport

logger = logging.getLogger(__name__)

STARTUP_TIMEOUT_SECONDS = 60
_MIN_STARTUP_TIMEOUT_SECONDS = 10
_INTERRUPT_POLL_INTERVAL_SECONDS = 0.1
_DOWNLOADING_PROGRAMS = ("npx", "uvx", "npm", "uv")


@asynccontextmanager
async def _open_launched_transport(
    trial: Trial, server: McpServer, stderr: StderrTail, receiver: MessageReceiver
) -> AsyncGenerator[Transport]:
    with open_server_launch(trial, server) as launch:
        async with open_stdio_transport(launch, stderr, receiver) as transport:
            yield transport


def _list_transports(trial: Trial, server: McpServer, stderr: StderrTail) -> list[TransportFactory]:
    if is_fake_server(server):
        return [partial(open_memory_transport, get_fake_server(trial.run_context, server.name))]
    if server.url:
        return list_http_transports(
            server, trial.expand_env({"url": server.url})["url"], trial.expand_env(server.headers)
        )
    return [partial(_open_launched_transport, trial, server, stderr)]


def _open_upstream(
    trial: Trial, server: McpServer, forwarder: Forwarder, expects_handshake: bool
) -> AbstractAsyncContextManager[Upstream]:
    if server.mock:
        return nullcontext(MockServer(server.name, server.mock))

    def open_server() -> AbstractAsyncContextManager[Upstream]:
        transports = _list_transports(trial, server, forwarder.stderr)
        return open_live_server(
            transports,
            forwarder.handle_server_message,
            forwarder.client.capabilities,
            expects_handshake=expects_handshake,
        )

    cassette_session = trial.call_log.cassette_session
    if isinstance(cassette_session, CassetteSession):
        return cassette_session.wrap_upstream(server.name, open_server, is_local=bool(server.command))
    return open_server()


async def _wait_for_download(trial: Trial, server: McpServer, startup: asyncio.Event) -> None:
    """Wait until the run's first `startup` of `server` has ended, so that only that one downloads its package."""
    if (server.command or "").rpartition("/")[2] in _DOWNLOADING_PROGRAMS:
        key = ("server download", server.name, server.command, *server.args)
        first_startup = trial.run_context.get_or_create(key, lambda: startup)
        if first_startup is not startup:
            await first_startup.wait()


@asynccontextmanager
async def _run_forwarder(
    trial: Trial, server: McpServer, forwarder: Forwarder, expects_handshake: bool
) -> AsyncGenerator[ServerInfo]:
    """Connect `forwarder` to `server`, and yield the server's unmodified info."""
    timeout_seconds = min(STARTUP_TIMEOUT_SECONDS, max(trial.scenario.timeout_secs, _MIN_STARTUP_TIMEOUT_SECONDS))
    startup = asyncio.Event()
    await _wait_for_download(trial, server, startup)

    async def expire_on_interrupt(timeout: asyncio.Timeout) -> None:
        while not trial.run_context.interrupt.is_set():
            await asyncio.sleep(_INTERRUPT_POLL_INTERVAL_SECONDS)
        if not timeout.expired():
            timeout.reschedule(0)

    try:
        async with asyncio.timeout(timeout_seconds) as timeout:
            watchdog = asyncio.create_task(expire_on_interrupt(timeout))
            try:
                async with _open_upstream(trial, server, forwarder, expects_handshake) as upstream:
                    watchdog.cancel()
                    timeout.reschedule(None)
                    startup.set()
                    forwarder.attach_upstream(upstream)
                    try:
                        yield upstream.server_info
                    finally:
                        await forwarder.endpoint.close_streams()
            finally:
                watchdog.cancel()
                startup.set()
    except TimeoutError:
        raise ServerUnavailableError(f"no response within {timeout_seconds:g} s") from None
    finally:
        if stderr := forwarder.stderr.get_text():
            trial.call_log.server_stderr[server.name] = stderr


@contextmanager
def _start_forwarder(
    trial: Trial, server: McpServer, forwarder: Forwarder, expects_handshake: bool
) -> Generator[ServerInfo]:
    """Run `_run_forwarder` on the loopback server's event loop, and convert its startup errors to faults."""
    loopback_server = trial.run_context.get_loopback_server()
    context = loopback_server.wrap_async_context(_run_forwarder(trial, server, forwarder, expects_handshake))
    try:
        server_info = context.__enter__()
    except ServerUnavailableError as error:
        if trial.run_context.interrupt.is_set():
            raise RunInterruptedError from None
        message = f"the MCP server '{server.name}' did not start: {error}{forwarder.stderr.format_suffix()}"
        raise TrialFault("mcp", f"{message}; {LIVE_HINT}" if trial.is_confined else message) from None
    try:
        yield server_info
    finally:
        context.__exit__(None, None, None)


@contextmanager
def open_mcp_proxy(
    trial: Trial,
    servers: list[McpServer],
    variant: tuple[str, Variant] | None = None,
    *,
    expects_handshake: bool = False,
) -> Generator[dict[str, str]]:
    """Start a trial's MCP servers, and serve a proxy for each until the block exits.

    Args:
        trial: The trial whose call log records the traffic.
        servers: The servers to start or connect to.
        variant: The name and definition of the variant to apply, if any.
        expects_handshake: Whether the agent is known to start an MCP session of its own, as an agent CLI does.

    Yields:
        The proxy's URL for each server name.

    Raises:
        TrialFault: A server did not start, or a fault, variant, approval or ban does not match the servers' tools.
            This happens before the agent starts, so it costs nothing.
    """
    loopback_server = trial.run_context.get_loopback_server()
    injector = FaultInjector(trial)
    transformer = VariantTransformer(trial, *variant) if variant else None
    forwarders = [Forwarder(trial, server.name, injector, transformer) for server in servers]
    with ExitStack() as exit_stack:
        urls: dict[str, str] = {}
        tools: list[tuple[str, Message]] = []
        for server, forwarder in zip(servers, forwarders, strict=True):
            server_info = exit_stack.enter_context(_start_forwarder(trial, server, forwarder, expects_handshake))
            logger.debug(
                "trial %s connected to MCP server %s (%d tools)", trial.id, server.name, len(server_info.tools)
            )
            tools += ((server.name, tool) for tool in server_info.tools)
            urls[server.name] = exit_stack.enter_context(loopback_server.mount_app(forwarder.endpoint)) + "/mcp"
            trial.call_log.request_handlers[server.name] = forwarder.handle_request
        tool_names = [(server_name, tool["name"]) for server_name, tool in tools]
        injector.require_tools(tool_names)
        require_matching_tools(trial, tool_names)
        _validate_variants(trial, variant, tools)
        try:
            yield urls
        finally:
            for forwarder in forwarders:
                forwarder.check_pending_requests()
            trial.call_log.is_closed = True


def _validate_variants(trial: Trial, variant: tuple[str, Variant] | None, tools: list[tuple[str, Message]]) -> None:
    """Validate every variant that uses this arm's servers. An arm is wasted cost if there is none to compare with."""
    variants = {name: trial.case.profile.variants[name] for name in trial.run_context.run.variant_names}
    own_servers = variants[variant[0]].mcp if variant and variant[0] in variants else []
    for name, other_variant in variants.items():
        if other_variant.mcp == own_servers:
            VariantTransformer(trial, name, other_variant).validate_tools(tools)
