"""Reading of stored runs, after updating them from Langfuse if its keys are set."""

from collections.abc import Generator
from contextlib import contextmanager

from ...contract import Run, UsageError
from ...contract.events import EventHandler, RemoteUnavailable, ignore_event
from ..project import Project
from ..storage.integrity import verify_seals
from ..storage.store import Store
from .connection import CONNECT_TIMEOUT_SECONDS, create_langfuse_client
from .errors import RemoteError
from .settings import is_langfuse_configured
lazy from .pull import find_latest_run, pull_all_runs, pull_run


@contextmanager
def open_run(
    project: Project, name: str, *, suite: str | None = None, on_event: EventHandler = ignore_event
) -> Generator[tuple[Store, Run]]:
    """Yield the project's store and one of its runs, after pulling missing results and verifying the seals.

    Args:
        project: The project whose store to open.
        name: A run id, or `latest`.
        suite: The suite that `latest` refers to. None means any suite.
        on_event: Receives progress events.

    Raises:
        UsageError: There is no such run, or one of its traces was modified.
        RemoteError: The run is not in the local store, and Langfuse is unavailable.
    """
    has_remote = is_langfuse_configured()
    with Store(project.data_directory, create=has_remote) as store:
        if has_remote:
            run_id = name
            if name == "latest":
                run_id = next((run.id for run in store.iter_primary_runs(suite)), name)
            if store.get_updated_at(run_id):
                for part_id in store.get_part_ids(run_id):
                    _refresh_run(store, part_id, on_event)
            else:
                _fetch_run(store, name, suite, on_event)
        run = store.get_run(name, suite)
        verify_seals(store, run.id)
        yield store, run


def pull_suite(store: Store, suite: str | None, on_event: EventHandler = ignore_event) -> None:
    """Pull the results that are missing from a store. Does nothing if the Langfuse keys are not set.

    Args:
        store: The store to update.
        suite: The suite whose runs to pull. None means all suites.
        on_event: Receives progress events.

    Raises:
        RemoteError: Langfuse is unavailable, and the store has no run of the suite to continue with.
    """
    if not is_langfuse_configured():
        return
    try:
        with create_langfuse_client(on_event) as client:
            client.connect(timeout=CONNECT_TIMEOUT_SECONDS)
            for result in pull_all_runs(store, client, suite):
                if result.added or result.missing:
                    on_event(result.to_event(client.url))
    except RemoteError as error:
        if next(store.iter_runs(suite), None) is None:
            raise
        on_event(RemoteUnavailable(str(error)))


def _fetch_run(store: Store, name: str, suite: str | None, on_event: EventHandler) -> None:
    """Pull a run that is not in the store."""
    with create_langfuse_client(on_event) as client:
        run_id = find_latest_run(client, suite) if name == "latest" else name
        result = pull_run(store, client, run_id) if run_id else None
    if result is None:
        raise UsageError(
            f"there is no run '{name}' in the local store or at {client.url}; "
            "'evals pull' and 'evals list' show the existing runs"
        )
    on_event(result.to_event(client.url))
    if name == "latest":
        run = store.get_run(result.run)
        # `latest` means the joined run, not the shard that ended last.
        if run.shard:
            pull_suite(store, run.suite, on_event)


def _refresh_run(store: Store, run_id: str, on_event: EventHandler) -> None:
    """Pull the new gradings of a run that is in the store. An unavailable server is not an error."""
    try:
        with create_langfuse_client(on_event) as client:
            client.connect(timeout=CONNECT_TIMEOUT_SECONDS)
            result = pull_run(store, client, run_id, wait_for_ingestion=False)
    except RemoteError as error:
        on_event(RemoteUnavailable(str(error)))
        return
    if result and (result.added or result.missing):
        on_event(result.to_event(client.url))
