"""The run's loopback HTTP server, which hosts the MCP proxies and model relays under unguessable paths."""

import logging
import secrets
import socket
from collections.abc import AsyncGenerator, Generator
from contextlib import AbstractAsyncContextManager, AbstractContextManager, asynccontextmanager, contextmanager

import anyio
import uvicorn
from anyio.from_thread import BlockingPortal, start_blocking_portal
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

logger = logging.getLogger(__name__)

_SILENCED_LOGGERS = ("mcp", "client", "uvicorn")


class LoopbackServer:
    """An ASGI application that routes each request by the first segment of its path.

    Args:
        portal: Runs coroutines on the server's event loop.
        port: The TCP port on 127.0.0.1.
        socket_path: The path of the additional Unix socket, if any.
    """

    def __init__(self, portal: BlockingPortal, port: int, socket_path: str | None) -> None:
        self.portal = portal
        self.port = port
        self.socket_path = socket_path
        self._apps_by_token: dict[str, ASGIApp] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        token, _, subpath = scope["path"].lstrip("/").partition("/")
        app = self._apps_by_token.get(token) or PlainTextResponse("no trial is served at this path", 404)
        await app({**scope, "path": f"/{subpath}"}, receive, send)

    @contextmanager
    def mount_app(self, app: ASGIApp) -> Generator[str]:
        """Serve `app` until the block ends, and yield its unique base URL."""
        token = secrets.token_hex(16)
        self._apps_by_token[token] = app
        try:
            yield f"http://127.0.0.1:{self.port}/{token}"
        finally:
            del self._apps_by_token[token]

    def wrap_async_context[T](self, manager: AbstractAsyncContextManager[T]) -> AbstractContextManager[T]:
        """Return a synchronous context manager that runs `manager` on the server's event loop."""
        return self.portal.wrap_async_context_manager(manager)


@contextmanager
def open_loopback_server(socket_path: str | None) -> Generator[LoopbackServer]:
    """Run the server in a background thread until the block ends.

    Args:
        socket_path: An additional Unix socket to listen on, for sandboxes without network access.
    """
    # Failures are recorded in traces. These loggers would also print them, unredacted, over the progress display.
    for name in _SILENCED_LOGGERS:
        logging.getLogger(name).addHandler(logging.NullHandler())
    tcp_listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    tcp_listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    listeners = [tcp_listener]
    if socket_path:
        listeners.append(socket.create_server(socket_path, family=socket.AF_UNIX))
    with start_blocking_portal() as portal:
        server = LoopbackServer(portal, tcp_listener.getsockname()[1], socket_path)
        logger.debug("loopback server listening on port %d", server.port)
        with server.wrap_async_context(_serve_app(server, listeners)):
            yield server
        cancel_remaining_tasks = True
        portal.call(portal.stop, cancel_remaining_tasks)


@asynccontextmanager
async def _serve_app(app: LoopbackServer, listeners: list[socket.socket]) -> AsyncGenerator[None]:
    config = uvicorn.Config(
        app,
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
        timeout_keep_alive=3600,
        timeout_graceful_shutdown=1,
    )
    server = uvicorn.Server(config)
    async with anyio.create_task_group() as task_group:
        task_group.start_soon(server.serve, listeners)
        try:
            yield
        finally:
            server.should_exit = True
