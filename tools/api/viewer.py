"""Serves the local store to a browser."""

from collections.abc import Generator
from contextlib import contextmanager

from ...backend import Project, Store
from ...backend.system.paths import StrPath
from ...report.viewer.server import serve_store


@contextmanager
def open_viewer(
    run: str = "latest", *, suite: str | None = None, port: int = 0, root: StrPath | None = None
) -> Generator[str]:
    """Serve the local store on a loopback port until the block ends, like `evals view`, and yield the URL.

    Args:
        run: The run that the URL opens: a run id or "latest".
        suite: The suite whose latest run is used.
        port: The TCP port, or 0 for any free one.
        root: The project directory.

    Raises:
        UsageError: There is no such run, or the port cannot be used.
    """
    with Store(Project.find(root).data_directory) as store:
        is_waiting_for_first_run = run == "latest" and suite is None and not store.list_run_ids()
        with serve_store(store, None if is_waiting_for_first_run else store.get_run(run, suite), port) as url:
            yield url
