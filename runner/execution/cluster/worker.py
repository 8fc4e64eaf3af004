"""The worker's side of a cluster run. The first task opens the run, and it closes when its driver ends or is lost."""

import asyncio
import atexit
import logging
import threading
from collections.abc import Generator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

lazy from distributed import get_worker  # pyright: ignore[reportUnknownVariableType]

from ....backend import RunInterruptedError
from ....backend.process.temp_directory import LockedTempDirectory
from ....contract import UsageError
from ...attempt.lifecycle import run_attempt, run_pending_cleanup
from ...attempt.pending_cleanup import CleanupFailures, PendingCleanup
from ..executors import create_run_context
from .payload import unpack_payload

logger = logging.getLogger(__name__)

_DRIVER_POLL_INTERVAL_SECONDS = 1
_SCHEDULER_TIMEOUT_SECONDS = 30


@dataclass(frozen=True, slots=True)
class AttemptRequest:
    """Identifies the attempt that a worker should run."""

    scenario_id: str
    agent_name: str
    trial_number: int
    attempt_number: int
    cleanup: PendingCleanup | None = None
    """Set if the attempt has a `cleanup` that must also run if its worker is lost."""
    cleanup_failures: CleanupFailures | None = None


@dataclass(frozen=True, slots=True)
class AttemptResponse:
    """A sealed trace, or the worker's preflight errors. It has neither if the worker was shutting down."""

    body: bytes | None = None
    seal: str = ""
    errors: tuple[str, ...] = ()


class _WorkerRunState:
    """One open run on this worker. The constructor raises `UsageError` if the preflight fails."""

    def __init__(self, payload: bytes) -> None:
        with ExitStack() as stack:
            run, preflight = unpack_payload(payload, stack.enter_context(LockedTempDirectory()).path)
            redactor = preflight.build_redactor()
            if errors := preflight.find_errors():
                raise UsageError(*map(redactor.redact_text, errors))
            self.run_context = stack.enter_context(create_run_context(run, preflight, redactor, None))
            self._exit_stack = stack.pop_all()
        self._tasks = {task.scenario.id: task for task in preflight.tasks}
        self._agents = {agent.name: agent for agent in preflight.agents}
        self._running_count = 0
        self._condition = threading.Condition()
        atexit.register(self.close)

    def run_attempt(self, request: AttemptRequest) -> AttemptResponse:
        task = self._tasks[request.scenario_id]
        agent = self._agents[request.agent_name]
        failures = dict(request.cleanup_failures or {})
        try:
            with ExitStack() as stack:
                stack.enter_context(self._count_task())
                if request.cleanup and stack.enter_context(_mark_attempt_started(request.cleanup.trace_id)):
                    failures[request.cleanup.trace_id] = run_pending_cleanup(self.run_context, task, request.cleanup)
                sealed, _ = run_attempt(
                    self.run_context, task, agent, request.trial_number, request.attempt_number, failures
                )
        except RunInterruptedError:
            return AttemptResponse()
        return AttemptResponse(sealed.body, sealed.seal)

    def run_cleanup(self, scenario_id: str, pending: PendingCleanup) -> list[str]:
        with self._count_task():
            return run_pending_cleanup(self.run_context, self._tasks[scenario_id], pending)

    @contextmanager
    def _count_task(self) -> Generator[None]:
        """Delay `close` until the block exits. Raise `RunInterruptedError` if the run is already closing."""
        with self._condition:
            if self.run_context.interrupt.is_set():
                raise RunInterruptedError
            self._running_count += 1
        try:
            yield
        finally:
            with self._condition:
                self._running_count -= 1
                self._condition.notify_all()

    def close(self) -> None:
        with self._condition:
            self.run_context.interrupt.set()
            self._condition.wait_for(lambda: self._running_count == 0)
            self._exit_stack.close()
        atexit.unregister(self.close)


_run_states: dict[str, _WorkerRunState | None] = {}
"""By payload key. The value is None after the driver has released the run."""
_run_states_lock = threading.Lock()


def find_worker_errors(payload_key: str, payload: bytes) -> list[str]:
    """Open the run in `payload` under `payload_key`, and return this worker's preflight errors."""
    try:
        _get_run_state(payload_key, payload)
    except UsageError as error:
        return list(error.problems)
    return []


def run_worker_attempt(payload_key: str, payload: bytes, request: AttemptRequest) -> AttemptResponse:
    """Run the attempt `request`, first opening the run in `payload` under `payload_key` if it is not open."""
    try:
        state = _get_run_state(payload_key, payload)
    except UsageError as error:
        return AttemptResponse(errors=tuple(error.problems))
    return state.run_attempt(request) if state else AttemptResponse()


def run_worker_cleanup(payload_key: str, payload: bytes, scenario_id: str, pending: PendingCleanup) -> list[str]:
    """Run the `pending` cleanup of `scenario_id`, for the run in `payload` under `payload_key`. Return its errors."""
    try:
        if state := _get_run_state(payload_key, payload):
            return state.run_cleanup(scenario_id, pending)
    except UsageError, RunInterruptedError:
        logger.debug("this worker cannot run the cleanup of attempt %s", pending.trace_id, exc_info=True)
    return ["cleanup failed: its worker was not ready"]


@contextmanager
def _mark_attempt_started(trace_id: str) -> Generator[bool]:
    """Keep a flag on the scheduler while the block runs. Yield whether a lost worker had left it set.

    Dask repeats the task of a lost worker without notifying the driver.
    """
    worker: Any = get_worker()
    keys = ["trace-evals", trace_id]

    def call_scheduler(method: str, **arguments: Any) -> Any:
        async def send_request() -> Any:
            return await getattr(worker.scheduler, method)(keys=keys, **arguments)

        future = asyncio.run_coroutine_threadsafe(send_request(), worker.loop.asyncio_loop)
        return future.result(_SCHEDULER_TIMEOUT_SECONDS)

    try:
        was_started = call_scheduler("get_metadata", default=False)
        call_scheduler("set_metadata", value=True)
    except OSError, RuntimeError:  # The scheduler or this worker is shutting down.
        raise RunInterruptedError from None
    try:
        yield bool(was_started)
    finally:
        # A worker that is shutting down has no connection to wait for. The cleanup is then repeated.
        if worker.status.name == "running":
            with suppress(OSError, RuntimeError):
                call_scheduler("set_metadata", value=False)


async def release_run(payload_key: str) -> None:
    """Stop the trials of the run under `payload_key`, remove its files, and refuse its later attempts."""

    def close_run() -> None:
        with _run_states_lock:
            state = _run_states.get(payload_key)
            _run_states[payload_key] = None
        if state:
            state.close()

    await asyncio.to_thread(close_run)


def _get_run_state(payload_key: str, payload: bytes) -> _WorkerRunState | None:
    with _run_states_lock:
        if payload_key not in _run_states:
            state = _WorkerRunState(payload)
            _run_states[payload_key] = state
            threading.Thread(target=_monitor_driver, args=(get_worker(), payload_key, state), daemon=True).start()
        return _run_states[payload_key]


def _monitor_driver(worker: Any, payload_key: str, state: _WorkerRunState) -> None:
    """Close the run if its driver disconnects, as after `kill -9`."""
    while not state.run_context.interrupt.wait(_DRIVER_POLL_INTERVAL_SECONDS):
        if _is_driver_connected(worker, payload_key):
            continue
        logger.debug("closing %s, whose driver has disconnected", payload_key)
        with _run_states_lock:
            if _run_states[payload_key] is state:
                del _run_states[payload_key]
        state.close()


def _is_driver_connected(worker: Any, payload_key: str) -> bool:
    """The scheduler forgets the payload task when the driver's connection drops."""

    async def has_payload_task() -> bool:
        statuses = await worker.scheduler.get_task_status(keys=[payload_key])
        return statuses[payload_key] is not None

    try:
        future = asyncio.run_coroutine_threadsafe(has_payload_task(), worker.loop.asyncio_loop)
        return future.result(_SCHEDULER_TIMEOUT_SECONDS)
    except Exception:  # The scheduler or this worker is shutting down.
        return False
