"""The upload of one run, in background threads."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

from ....contract import Run, UsageError
from ....contract.events import ComparisonLinkAvailable, EventHandler, UploadIncomplete
from ...storage.database import StoreError
from ...storage.store import Store
from ..client import LangfuseClient
from ..datasets import DatasetItem, build_item, compare_items, list_active_items, write_items
from ..errors import RemoteError
from .comments import list_pending_comments, send_comments
from .context import ExportContext
from .outbox import DATASET_ITEMS, DONE, build_grading_item
from .score_sender import ScoreSender
from .span_sender import SpanSender
lazy from ...suites.models import Task

logger = logging.getLogger(__name__)

_FLUSH_INTERVAL_SECONDS = 0.5
_DEADLINE_POLL_SECONDS = 1


class RunExporter:
    """Uploads a run's dataset items, spans and scores. Each has its own rate limit, and so its own worker thread.

    Attributes:
        is_complete: Whether the server acknowledged everything. Set by `finish_upload`.
    """

    def __init__(self, store: Store, client: LangfuseClient, run: Run, tasks: Sequence[Task] | None = None) -> None:
        """Create an exporter without connecting.

        Args:
            store: The store that contains `run`.
            client: The client for the Langfuse project.
            run: The run to upload.
            tasks: The run's tasks if it is in progress. Then existing dataset items are updated, not only added to.
        """
        self.is_complete = False
        self._store = store
        self._client = client
        self._run = run
        self._tasks = tasks
        self._context: ExportContext | None = None
        self._context_lock = threading.Lock()
        self._run_ended = threading.Event()
        self._errors: list[str] = []
        self._worker_finished: dict[str, threading.Event] = {}
        self._successful_workers: set[str] = set()

    def start_workers(self) -> None:
        """Start uploading. Failed requests are retried without a deadline until `finish_upload` is called."""
        self._client.retry_budget.clear_deadline()
        if self._tasks is None:
            self._run_ended.set()
        workers = {"items": self._send_items, "spans": self._send_spans, "scores": self._send_scores}
        for name, worker in workers.items():
            self._worker_finished[name] = threading.Event()
            threading.Thread(target=self._run_worker, args=(name, worker), daemon=True).start()

    def finish_upload(self, on_event: EventHandler, *, wait: bool = True) -> None:
        """Tell the workers that the run has ended, and set `is_complete`.

        Args:
            on_event: Receives what remains queued, and the link to the run in Langfuse.
            wait: Whether to wait for the workers for as long as they make progress.
        """
        retry_budget = self._client.retry_budget
        retry_budget.on_event = on_event
        retry_budget.start_deadline()
        self._run_ended.set()
        try:
            if wait:
                self._wait_for_workers()
        finally:
            context = self._context
            all_succeeded = self._successful_workers == self._worker_finished.keys()
            if context and all_succeeded and not context.rejections:
                self.is_complete = True
                context.outbox.mark_complete()
            else:
                retry_budget.cancel()
                cause = self._describe_failure()
                on_event(UploadIncomplete(self._run.id, self._count_pending(), cause))
        if context and (url := context.get_comparison_url()):
            on_event(ComparisonLinkAvailable(url))

    def _wait_for_workers(self) -> None:
        for finished in self._worker_finished.values():
            while not finished.is_set():
                remaining_seconds = self._client.retry_budget.remaining_seconds
                if remaining_seconds <= 0:
                    break
                finished.wait(min(remaining_seconds, _DEADLINE_POLL_SECONDS))

    def _run_worker(self, name: str, worker: Callable[[ExportContext], None]) -> None:
        try:
            with self._context_lock:
                if self._context is None:
                    self._context = ExportContext(self._store, self._client, self._run)
            worker(self._context)
            self._successful_workers.add(name)
        except (RemoteError, StoreError, UsageError) as error:
            self._errors.append(str(error))
        except Exception as error:  # After a response with an unexpected structure, the items stay queued.
            logger.debug("Sending %s of run %s failed", name, self._run.id, exc_info=True)
            self._errors.append(f"sending {name} failed with {error!r}")
        finally:
            self._worker_finished[name].set()

    def _send_items(self, context: ExportContext) -> None:
        if context.dataset is None:
            return
        context.resolve_dataset_id()
        is_in_progress = self._tasks is not None
        if self._run.from_dataset or (not is_in_progress and context.outbox.get_state(DATASET_ITEMS) == DONE):
            return
        changes = compare_items(self._build_items(context.dataset), list_active_items(self._client, context.dataset))
        if is_in_progress:
            write_items(self._client, changes.add + changes.update, "ACTIVE")
        else:
            # Uploading an old run must not undo a later sync.
            write_items(self._client, changes.add, None)
        context.outbox.set_states({DATASET_ITEMS: DONE})

    def _build_items(self, dataset: str) -> list[DatasetItem]:
        if self._tasks is None:
            results = self._store.list_results(self._run.id)
            scenarios = {result.scenario: (result.scenario_hash, result.subject, result.owner) for result in results}
        else:
            scenarios = {task.scenario.id: (task.case.hash, task.case.subject, task.case.owner) for task in self._tasks}
        return [
            build_item(dataset, scenario_id, self._store.get_scenario(scenario_hash) or b"{}", subject, owner)
            for scenario_id, (scenario_hash, subject, owner) in scenarios.items()
        ]

    def _send_spans(self, context: ExportContext) -> None:
        sender = SpanSender(context)
        if not self._run_ended.is_set():
            sender.send_run(closed=False)
        while not self._run_ended.wait(_FLUSH_INTERVAL_SECONDS):
            sender.send_gradings(final=False)
        sender.send_gradings(final=True)
        sender.send_run(closed=True)
        send_comments(context, sender.new_trace_ids)

    def _send_scores(self, context: ExportContext) -> None:
        sender = ScoreSender(context)
        while not self._run_ended.wait(_FLUSH_INTERVAL_SECONDS):
            sender.send_new_scores()
        sender.send_all_scores()

    def _describe_failure(self) -> str:
        retry_budget = self._client.retry_budget
        rejections = self._context.rejections if self._context else []
        causes = [*rejections, *self._errors, retry_budget.last_error]
        return next(filter(None, causes), f"no progress for {retry_budget.timeout_seconds:g} s")

    def _count_pending(self) -> dict[str, int]:
        """Return the number of queued objects of each kind, keyed by a singular noun."""
        context = self._context
        if context is None:
            return {"result": self._store.count_gradings(self._run.id)}
        outbox = context.outbox
        gradings = self._store.list_gradings(self._run.id)
        counts = {"result": sum(outbox.get_state(build_grading_item(grading)) != DONE for grading in gradings)}
        # The ids of a run's scores depend on the id of its dataset.
        if context.has_dataset_id or context.dataset is None:
            with suppress(RemoteError):
                scores = ScoreSender(context).list_expected_scores()
                counts["score"] = sum(outbox.get_state(score.item) != score.content_hash for score in scores)
        counts["comment"] = len(list_pending_comments(context))
        counts["dataset item"] = 0 if "items" in self._successful_workers else len(self._run.scenarios)
        return counts
