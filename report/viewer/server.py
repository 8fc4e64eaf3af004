"""Runs the viewer on a loopback port, in a background thread."""

import socket
import threading
from collections.abc import Generator
from contextlib import contextmanager

import uvicorn

from ...backend import Store
from ...contract import Run, UsageError
from .app import ViewerApp

_LOOPBACK_ADDRESS = "127.0.0.1"


@contextmanager
def serve_store(store: Store, run: Run | None, port: int) -> Generator[str]:
    """Serve a store until the block ends, and yield the URL to open.

    Args:
        store: The local store.
        run: The run that the URL opens. Its page is built before the URL is yielded. None waits for the first run.
        port: The TCP port, or 0 for any free one.

    Raises:
        UsageError: The port cannot be used.
    """
    try:
        listener = socket.create_server((_LOOPBACK_ADDRESS, port))
    except (OSError, OverflowError) as error:
        raise UsageError(f"--port {port} cannot be used ({error}); choose another, or omit --port") from None
    with listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        port = listener.getsockname()[1]
        app = ViewerApp(store, port)
        if run:
            app.get_page(run.id).render_document()
        config = uvicorn.Config(
            app,
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=1,
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"http://{_LOOPBACK_ADDRESS}:{port}/{app.token}/{f'runs/{run.id}/' if run else ''}"
        finally:
            server.should_exit = True
            thread.join()
