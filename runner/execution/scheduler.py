"""Runs jobs concurrently, retries infrastructure errors, and saves each attempt when it ends."""

import logging
import resource
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from ...backend import RunInterruptedError
from ...backend.retry import BackoffPolicy
from ...contract import Case, SealedTrace, TrialResult
from ..planning.job import Job
from .executors import TrialExecutor
from .job_queue import JobQueue
from .result_handler import TrialHandler

logger = logging.getLogger(__name__)

MAX_CONSECUTIVE_PROVIDER_FAILURES = 3
_PROVIDER_BACKOFF = BackoffPolicy(initial_seconds=0.25, multiplier=4, max_seconds=30)
_FILE_DESCRIPTORS_PER_TRIAL = 16
_BASE_FILE_DESCRIPTORS = 256

type AttemptSaver = Callable[[SealedTrace, Case], TrialResult]


class Scheduler:
    """Takes jobs from a queue and runs them on worker threads.

    Args:
        executor: Runs the attempts.
        queue: Provides the jobs, and holds the cost budget.
        save_attempt: Grades and stores one attempt.
        on_trial: Receives the last attempt of each trial, one call at a time. It must arrange for
            `queue.record_verdict` to be called.
        max_retries: The number of additional attempts after an infrastructure error.
    """

    def __init__(
        self,
        executor: TrialExecutor,
        queue: JobQueue,
        save_attempt: AttemptSaver,
        on_trial: TrialHandler,
        max_retries: int,
    ) -> None:
        self._executor = executor
        self._queue = queue
        self._save_attempt = save_attempt
        self._on_trial = on_trial
        self._max_retries = max_retries
        self._report_lock = threading.Lock()
        self._provider_failure_counts: Counter[str] = Counter()
        self._worker_errors: list[BaseException] = []

    def run_jobs(self, concurrency: int, should_stop: Callable[[], bool]) -> None:
        """Run the queue's jobs. On Ctrl-C, stop the running trials and then raise `KeyboardInterrupt`.

        Args:
            concurrency: The maximum number of trials that run at the same time.
            should_stop: Polled before each trial. No trial starts after it returns True.
        """
        interrupt = self._executor.interrupt
        thread_count = self._queue.get_thread_count(concurrency)
        _raise_file_descriptor_limit(_BASE_FILE_DESCRIPTORS + thread_count * _FILE_DESCRIPTORS_PER_TRIAL)

        def is_cancelled() -> bool:
            return interrupt.is_set() or should_stop()

        threads: list[threading.Thread] = []
        try:
            for _ in range(thread_count):
                thread = threading.Thread(target=self._run_worker, args=(is_cancelled,), daemon=True)
                thread.start()
                threads.append(thread)
            for thread in threads:
                thread.join()
        finally:
            interrupt.set()
            for thread in threads:
                thread.join()
        if self._worker_errors:
            raise self._worker_errors[0]

    def _run_worker(self, is_cancelled: Callable[[], bool]) -> None:
        try:
            while job := self._queue.get_job(is_cancelled):
                self._report_result(job, self._run_with_retries(job))
                self._queue.mark_finished(job)
        except RunInterruptedError:
            pass
        except BaseException as error:
            self._worker_errors.append(error)
            self._executor.interrupt.set()

    def _run_with_retries(self, job: Job) -> TrialResult:
        retry_count = 0
        while True:
            attempt_number = job.previous_attempt_count + retry_count + 1
            result = self._save_attempt(*self._executor.run_attempt(job.task, job.agent, job.trial, attempt_number))
            if self._queue.budget:
                self._queue.budget.record_attempt(result)
            if retry_count == self._max_retries or not self._is_retryable(result):
                return result
            delay_seconds = _PROVIDER_BACKOFF.compute_delay(retry_count) if result.fault == "provider" else 0
            logger.debug("retrying %s in %g s after a %s fault", result.scenario, delay_seconds, result.fault)
            if self._executor.interrupt.wait(delay_seconds):
                return result
            retry_count += 1

    def _is_retryable(self, result: TrialResult) -> bool:
        # These faults are deterministic: the same call would be missing, or the same request rejected, again.
        if result.fault in (None, "cassette", "request") or result.agent in self._queue.stopped_agents:
            return False
        return not (self._queue.budget and self._queue.budget.is_exhausted)

    def _report_result(self, job: Job, result: TrialResult) -> None:
        agent_name = job.agent.name
        with self._report_lock:
            if result.fault == "provider":
                self._provider_failure_counts[agent_name] += 1
            else:
                self._provider_failure_counts[agent_name] = 0
            if self._provider_failure_counts[agent_name] >= MAX_CONSECUTIVE_PROVIDER_FAILURES:
                self._queue.stop_agent(agent_name, f"its provider kept failing: {result.reasons[0]}")
            self._on_trial(result)


def _raise_file_descriptor_limit(required: int) -> None:
    """Raise the soft limit to `required` as far as the hard limit allows. A negative limit means unlimited."""
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft_limit < required:
        new_limit = required if hard_limit < 0 else min(required, hard_limit)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (new_limit, hard_limit))
