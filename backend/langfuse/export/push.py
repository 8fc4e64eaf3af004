"""Completion and verification of earlier uploads."""

from ....contract import Run
from ....contract.events import EventHandler, ScoreMismatchFound, UploadDisabled
from ...storage.store import Store
from ..client import LangfuseClient
from .context import ExportContext
from .exporter import RunExporter
from .score_sender import ScoreSender


def push_run(
    store: Store, client: LangfuseClient, run: Run, on_event: EventHandler, *, verify: bool = False
) -> bool | None:
    """Upload whatever Langfuse has not acknowledged of a run that has ended.

    Args:
        store: The store that contains `run`.
        client: The client for the Langfuse project. Its retry budget is cancelled if the upload fails.
        run: The run to upload.
        on_event: Receives progress events.
        verify: Whether to also read back acknowledged items, and resend those that the server lost.

    Returns:
        Whether the upload is complete, or None if there was nothing to send.
    """
    if run.upload == "never":
        on_event(UploadDisabled(run.id))
        return None
    context = ExportContext(store, client, run)
    outbox = context.outbox
    if verify:
        # The senders look up unconfirmed spans and comments before resending them, which verifies them.
        for kind in ("grading", "run", "comment"):
            outbox.mark_unconfirmed(f"{kind}:{item_id}" for item_id in outbox.list_ids(kind))
        if lost_count := ScoreSender(context).requeue_lost_scores():
            on_event(ScoreMismatchFound(run.id, lost_count))
    elif outbox.is_up_to_date():
        return None
    exporter = RunExporter(store, client, run)
    exporter.start_workers()
    exporter.finish_upload(on_event)
    return exporter.is_complete
