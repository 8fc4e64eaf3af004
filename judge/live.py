"""Judge the trials of a run as they finish."""

import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from ..backend.storage.store import Store
from ..contract import Run, TrialResult
from ..contract.events import EarlierTrialsQueued, EventHandler
from .pending import can_be_judged, with_pending_judgement
from .setup import JudgeScope
from .work_queue import JudgeQueue, ResultCallback


class _ScopeQueue(NamedTuple):
    scope: JudgeScope
    queue: JudgeQueue


class LiveJudging:
    """The runner's result handler for a run that has judges.

    Args:
        scopes: The run's judges.
        store: The local store.
        run: The run.
        on_trial: Receives each submitted result after it is judged. Calls do not overlap.
    """

    def __init__(self, scopes: Sequence[JudgeScope], store: Store, run: Run, on_trial: ResultCallback) -> None:
        self._store = store
        self._run = run
        self._on_trial = on_trial
        self._lock = threading.Lock()
        self._entries = [_ScopeQueue(scope, JudgeQueue(scope.config, store, run.id, scope.environ)) for scope in scopes]

    @property
    def stopped_judges(self) -> dict[str, str]:
        """The last error of each model that is no longer called because its provider failed repeatedly."""
        return {model: error for entry in self._entries for model, error in entry.queue.stopped_models.items()}

    def has_failed(self) -> bool:
        """Return whether a queue ended with an exception, in which case the run must stop."""
        return any(entry.queue.has_failed for entry in self._entries)

    def mark_pending(self, result: TrialResult) -> TrialResult:
        """Return `result` as it must be saved before it is judged."""
        return with_pending_judgement(result, self._run.id) if self._run.should_judge(result.scenario) else result

    @contextmanager
    def start_workers(self) -> Generator[None]:
        """Start the queues, and wait on exit until every submitted trial is judged."""
        with ExitStack() as stack:
            for entry in self._entries:
                stack.enter_context(entry.queue)
            yield

    def process_stored_results(self, on_event: EventHandler, should_stop: Callable[[], bool]) -> None:
        """Judge the unjudged trials of a resumed run until `should_stop` returns True, and report to `on_event`."""
        with self.start_workers():
            for scope, queue in self._entries:
                pending = scope.find_pending(self._store, self._run)
                self._store.save_results(self._run.id, pending.restored)
                if pending.waiting:
                    on_event(EarlierTrialsQueued(len(pending.waiting)))
                for result in pending.waiting:
                    queue.submit_result(result, self._report_result, should_skip=should_stop)

    def submit_result(self, result: TrialResult) -> None:
        """Queue `result` for its judge, or pass it on immediately if it needs none."""
        queue = next((entry.queue for entry in self._entries if result.scenario in entry.scope.scenarios), None)
        if queue and can_be_judged(result):
            queue.submit_result(result, self._report_result)
        else:
            self._report_result(result)

    def _report_result(self, result: TrialResult) -> None:
        with self._lock:
            self._on_trial(result)
