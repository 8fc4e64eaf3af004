"""The driver's side of a cluster run. Workers only run attempts: the driver schedules, grades and saves them."""

import logging
import secrets
import threading
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Generator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ....backend import Redactor, RemoteError, RunInterruptedError, Task
from ....backend.system.extras import build_missing_extra_error
from ....contract import Case, Evidence, Provenance, Run, SealedTrace, UsageError
from ....contract.events import EventHandler, WaitingForWorker
from ....contract.formatting import format_list
from ...agents import Agent
from ...attempt.isolation import IsolationPolicy
from ...attempt.pending_cleanup import PendingCleanup, has_cleanup, track_cleanup
from ...attempt.sealing import compute_trace_id, seal_transcript
from ...planning.preflight.checker import Preflight
from ...transcripts import Transcript
from .payload import FileIdentity, pack_payload
from .worker import (
    AttemptRequest,
    AttemptResponse,
    find_worker_errors,
    release_run,
    run_worker_attempt,
    run_worker_cleanup,
)

try:
    import distributed
except ImportError:
    raise build_missing_extra_error("cluster", "dask.distributed", "--cluster") from None

logger = logging.getLogger(__name__)

CONNECT_TIMEOUT_SECONDS = 10
NO_WORKER_TIMEOUT_SECONDS = 60
_WORKER_CHECK_INTERVAL_SECONDS = 2
_POLL_INTERVAL_SECONDS = 0.25
_MAX_LISTED_WORKERS = 3


class ClusterExecutor:
    """The `TrialExecutor` that submits each attempt to a dask.distributed cluster.

    Args:
        client: A connected `distributed.Client`.
        address: The scheduler's address, for messages.
        run: The run's record.
        data_directory: The directory of the local store, which records the pending cleanups.

    Attributes:
        thread_count: The total number of worker threads when the run started. It is 0 before `prepare_workers` ends.
    """

    def __init__(self, client: Any, address: str, run: Run, data_directory: Path) -> None:
        self.interrupt = threading.Event()
        self.thread_count = 0
        self._client = client
        self._address = address
        self._run = run
        self._data_directory = data_directory
        self._payload_key = f"evals-payload-{run.id}-{secrets.token_hex(4)}"
        self._payload_future: Any = None
        self._worker_check_lock = threading.Lock()
        self._workers_checked_at = time.monotonic()
        self._no_worker_since: float | None = None

    def prepare_workers(self, preflight: Preflight, on_event: EventHandler) -> None:
        """Wait for a worker, send the suite, and have each worker run `preflight` in its own environment.

        Args:
            preflight: The suite, tasks and agents to send.
            on_event: Notified if there is no worker yet.

        Raises:
            UsageError: A worker lacks a requirement. No trial has started.
        """
        thread_counts = self._wait_for_workers(on_event)
        self._send_payload(preflight)
        futures = {
            worker: self._submit_task(find_worker_errors, workers=[worker], allow_other_workers=True)
            for worker in thread_counts
        }
        workers_by_error: defaultdict[str, list[str]] = defaultdict(list)
        for worker, future in futures.items():
            for error in self._wait_for_result(future):
                workers_by_error[error].append(worker)
        if workers_by_error:
            raise UsageError(
                *(f"{_format_workers(workers, len(futures))}: {error}" for error, workers in workers_by_error.items())
            )
        self.thread_count = sum(thread_counts.values())
        logger.debug("cluster %s has %d workers with %d threads", self._address, len(futures), self.thread_count)

    def close(self) -> None:
        """Wait until the workers have stopped their trials and cleaned up, then disconnect."""
        if self._payload_future is not None and self._client.status == "running":
            with suppress(Exception):
                self._client.run(release_run, self._payload_key, on_error="ignore")
        with suppress(Exception):
            self._client.close(timeout=CONNECT_TIMEOUT_SECONDS)

    def run_attempt(self, task: Task, agent: Agent, trial_number: int, attempt_number: int) -> tuple[SealedTrace, Case]:
        """Run one attempt on a worker. Dask reruns the work of a lost worker, and only one result is returned."""
        trace_id = compute_trace_id(self._run.id, task.scenario.id, agent.name, trial_number, attempt_number)
        request = AttemptRequest(task.scenario.id, agent.name, trial_number, attempt_number)
        policy = IsolationPolicy.from_run(self._run)
        try:
            with ExitStack() as stack:
                if has_cleanup(task) and not policy.is_confined(agent):
                    pending = PendingCleanup(trace_id, policy.is_sandboxed(agent, task))
                    tracker = track_cleanup(self._data_directory, task, pending, partial(self._run_cleanup, task))
                    request = replace(request, cleanup=pending, cleanup_failures=stack.enter_context(tracker))
                sealed = self._run_on_worker(request, trace_id)
        except distributed.KilledWorker:
            sealed = self._build_lost_trace(trace_id, request)
        return sealed, task.resolve_case(trace_id)

    def _run_cleanup(self, task: Task, pending: PendingCleanup) -> list[str]:
        return self._wait_for_result(self._submit_task(run_worker_cleanup, task.scenario.id, pending))

    def _run_on_worker(self, request: AttemptRequest, trace_id: str) -> SealedTrace:
        while True:
            response: AttemptResponse = self._wait_for_result(self._submit_task(run_worker_attempt, request))
            if response.errors:
                raise self._build_error(f"has a new worker that is not ready: {'; '.join(response.errors)}")
            if response.body is not None:
                label = f"{request.scenario_id} (trial {request.trial_number}, {request.agent_name})"
                return SealedTrace.from_stored(response.body, response.seal, label)
            logger.debug("resubmitting attempt %s, whose worker was shutting down", trace_id)
            if self.interrupt.wait(_POLL_INTERVAL_SECONDS):
                raise RunInterruptedError

    def _wait_for_workers(self, on_event: EventHandler) -> dict[str, int]:
        """Return the thread count of each worker, by its address."""
        if not self._client.nthreads():
            on_event(WaitingForWorker(self._address))
        while not (thread_counts := self._client.nthreads()):
            self._require_workers()
            time.sleep(_POLL_INTERVAL_SECONDS)
        return thread_counts

    def _send_payload(self, preflight: Preflight) -> None:
        profile_identity = FileIdentity.from_path(str(preflight.suite.profile_file.path))
        try:
            is_project_shared = all(self._client.run(FileIdentity.matches_local_file, profile_identity).values())
        except (ImportError, AttributeError) as error:
            raise UsageError(f"a worker lacks this release of trace-evals ({error}); install it on each") from None
        payload = pack_payload(self._run, preflight, profile_identity, is_project_shared=is_project_shared)
        # A task, unlike scattered data, can be recomputed by the scheduler after the workers that held it are lost.
        with warnings.catch_warnings(action="ignore"):
            self._payload_future = self._client.submit(bytes, payload, key=self._payload_key)

    def _build_lost_trace(self, trace_id: str, request: AttemptRequest) -> SealedTrace:
        transcript = Transcript(ending="interrupted")
        transcript.record_fault("harness", "every worker that ran this trial died")
        return seal_transcript(
            transcript,
            Redactor([]),
            id=trace_id,
            run=self._run.id,
            scenario=request.scenario_id,
            agent=request.agent_name,
            trial=request.trial_number,
            attempt=request.attempt_number,
            rehearsal=self._run.rehearsal,
            evidence=Evidence(),
            provenance=Provenance(),
        )

    def _submit_task(self, function: Callable[..., Any], *arguments: Any, **submit_options: Any) -> Any:
        """Submit `function(payload_key, payload, *arguments)`, and return its future."""
        try:
            return self._client.submit(
                function, self._payload_key, self._payload_future, *arguments, pure=False, **submit_options
            )
        except Exception as error:
            raise self._build_error(f"was lost ({error})") from None

    def _wait_for_result(self, future: Any) -> Any:
        done = threading.Event()

        def set_done(_future: object) -> None:
            done.set()

        future.add_done_callback(set_done)
        while not (done.wait(_POLL_INTERVAL_SECONDS) or future.done()):
            if self.interrupt.is_set():
                future.cancel()
                raise RunInterruptedError
            self._require_workers()
        try:
            return future.result(timeout=NO_WORKER_TIMEOUT_SECONDS)
        except CancelledError, OSError:
            raise self._build_error("was lost") from None

    def _require_workers(self) -> None:
        """Raise `RemoteError` after `NO_WORKER_TIMEOUT_SECONDS` without a worker. Dask would wait indefinitely."""
        with self._worker_check_lock:
            if time.monotonic() - self._workers_checked_at < _WORKER_CHECK_INTERVAL_SECONDS or self.interrupt.is_set():
                return
            try:
                has_workers = bool(self._client.nthreads())
            except Exception:
                raise self._build_error("was lost") from None
            now = time.monotonic()
            self._workers_checked_at = now
            if has_workers:
                self._no_worker_since = None
            elif self._no_worker_since is None:
                self._no_worker_since = now
            elif now - self._no_worker_since > NO_WORKER_TIMEOUT_SECONDS:
                raise self._build_error(f"has had no worker for {NO_WORKER_TIMEOUT_SECONDS} s")

    def _build_error(self, description: str) -> RemoteError:
        message = f"the cluster at {self._address} {description}"
        has_run_started = self.thread_count > 0
        if has_run_started:
            message += f"; finished trials are saved, so continue with 'evals run --resume {self._run.id}'"
        return RemoteError(message)


def _format_workers(workers: list[str], total_count: int) -> str:
    return "every worker" if len(workers) == total_count else f"worker {format_list(workers, _MAX_LISTED_WORKERS)}"


def _connect_client(address: str) -> Any:
    try:
        return distributed.Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (ValueError, TypeError) as error:
        raise UsageError(f"--cluster {address}: {error}; write it as tcp://HOST:PORT") from None
    except OSError:
        raise RemoteError(
            f"no dask scheduler answered at {address} in {CONNECT_TIMEOUT_SECONDS} s; check the address"
        ) from None


@contextmanager
def open_cluster(address: str, run: Run, preflight: Preflight, on_event: EventHandler) -> Generator[ClusterExecutor]:
    """Connect to a cluster, prepare its workers, and yield the executor.

    Args:
        address: The address of the dask.distributed scheduler.
        run: The run's record.
        preflight: The suite, tasks and agents to send to the workers.
        on_event: Receives progress events.
    """
    with ExitStack() as stack:
        # Dask logs a lost scheduler with tracebacks. The executor reports it as a one-line error instead.
        for dask_logger in map(logging.getLogger, ("distributed", "distributed.client")):
            stack.callback(dask_logger.setLevel, dask_logger.level)
            dask_logger.setLevel(logging.CRITICAL)
        executor = ClusterExecutor(_connect_client(address), address, run, preflight.project.data_directory)
        stack.callback(executor.close)
        executor.prepare_workers(preflight, on_event)
        yield executor
