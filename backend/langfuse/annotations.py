"""Import of human annotations from Langfuse as labels."""

from ...contract.analysis.agreement import Label
from ..storage.labels import save_labels
from ..storage.store import Store
from .connection import create_langfuse_client
from .settings import is_langfuse_configured

LANGFUSE_SOURCE = "langfuse"


def pull_labels(store: Store) -> None:
    """Replace the Langfuse labels in `store` with the current annotations, so that a deleted one no longer counts.

    Does nothing if the Langfuse keys are not set.
    """
    if not is_langfuse_configured():
        return
    with create_langfuse_client() as client:
        annotations = client.fetch_annotations()
    # Each annotation is a separate source, because several people may annotate one trial.
    labels = [
        Label(trace_id, passed, f"{LANGFUSE_SOURCE}:{index}", note)
        for index, (trace_id, passed, note) in enumerate(annotations)
    ]
    save_labels(store, labels, replace_source_prefix=LANGFUSE_SOURCE)
