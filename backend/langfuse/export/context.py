"""The state that the senders of one run share."""

import threading

from ....contract import Run
from ...storage.store import Store
from ..client import LangfuseClient
from ..datasets import ensure_dataset
from ..names import build_comparison_url, build_dataset_name, build_experiment_name, compute_experiment_id
from .outbox import Outbox


class ExportContext:
    """One run and its destination. Creating a context connects the client.

    Attributes:
        store: The store that contains the run.
        client: The client for the destination project.
        run: The run to upload.
        outbox: What the server has acknowledged.
        dataset: The name of the run's dataset. An imported run has none.
        rejections: The error message for each item that the server permanently rejected.
    """

    def __init__(self, store: Store, client: LangfuseClient, run: Run) -> None:
        self.store = store
        self.client = client
        self.run = run
        self.outbox = Outbox(store, client, run.id)
        self.dataset = None if run.imported else build_dataset_name(run.suite, rehearsal=run.rehearsal)
        self.rejections: list[str] = []
        self._dataset_id: str | None = None
        self._dataset_lock = threading.Lock()

    @property
    def has_dataset_id(self) -> bool:
        """Whether `resolve_dataset_id` can return without a request."""
        return self._dataset_id is not None

    def resolve_dataset_id(self) -> str:
        """Return the id of the run's dataset. The first call looks it up, and creates it if necessary."""
        with self._dataset_lock:
            if not self._dataset_id:
                self._dataset_id = ensure_dataset(self.client, self.dataset or "")
            return self._dataset_id

    def resolve_experiment_id(self, agent: str) -> str:
        """Return the id of the experiment that contains the trials of `agent`."""
        project_id = self.client.connect().project_id
        return compute_experiment_id(project_id, self.resolve_dataset_id(), build_experiment_name(self.run, agent))

    def get_comparison_url(self) -> str | None:
        """Return the page that compares the run's experiments, or None if the dataset id is not known."""
        if not self.has_dataset_id:
            return None
        experiment_ids = [self.resolve_experiment_id(agent) for agent in self.run.agents]
        return build_comparison_url(self.client.url, self.client.connect().project_id, experiment_ids)
