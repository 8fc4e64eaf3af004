"""Entry points for uploading a run. They send nothing if the Langfuse keys are not set."""

from collections.abc import Generator, Sequence
from contextlib import contextmanager

from ....contract import Run
from ....contract.events import EventHandler, UploadKeysMissing, UploadStarted, ignore_event
from ...storage.store import Store
from ..connection import create_langfuse_client
from ..settings import LANGFUSE_KEY_VARIABLES, is_langfuse_configured
lazy from ...suites.models import Task
lazy from .exporter import RunExporter


@contextmanager
def stream_run(
    store: Store, run: Run, tasks: Sequence[Task] | None, on_event: EventHandler
) -> Generator[RunExporter | None]:
    """Upload a run's results as they are saved. On exit, wait for the rest unless the block raised, as on Ctrl-C.

    Args:
        store: The store in which the results are saved.
        run: The run to upload.
        tasks: The run's tasks if it is in progress, or None if it has ended.
        on_event: Receives progress events.

    Yields:
        The exporter, or None if the run is not uploaded.
    """
    if run.upload == "never" or not is_langfuse_configured():
        if run.upload == "always":
            on_event(UploadKeysMissing(LANGFUSE_KEY_VARIABLES))
        yield None
        return
    with create_langfuse_client(on_event) as client:
        on_event(UploadStarted(client.url))
        client.waits_for_any_limit = False
        exporter = RunExporter(store, client, run, tasks)
        exporter.start_workers()
        try:
            yield exporter
        except BaseException:
            exporter.finish_upload(on_event, wait=False)
            raise
        exporter.finish_upload(on_event)


def upload_run(store: Store, run_id: str, on_event: EventHandler = ignore_event) -> bool:
    """Upload whatever Langfuse has not acknowledged of the run `run_id` in `store`.

    Returns:
        False if part of the run remains queued, which is also reported to `on_event`.
    """
    is_satisfied = True
    for part in store.expand_shards([store.get_run(run_id)]):
        with stream_run(store, part, None, on_event) as exporter:
            pass
        is_satisfied &= is_upload_satisfied(part, exporter)
    return is_satisfied


def is_upload_satisfied(run: Run, exporter: RunExporter | None) -> bool:
    """Return whether the upload of `run` by the finished `exporter` counts as a success for the exit code.

    With `upload: always`, a failed upload is reported but does not change the exit code.
    """
    return exporter is None or exporter.is_complete or run.upload == "always"
