"""Wait for a future from a trial's thread, until the trial's deadline or an interrupt."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait

from ...backend import RunInterruptedError
from ...contract import EvalsError
from ..trial.context import Trial

_POLL_INTERVAL_SECONDS = 0.05


class DeadlineExceededError(EvalsError):
    """The trial's deadline passed. Unlike `TimeoutError`, the awaited function cannot raise it by coincidence."""


def wait_for_result[T](future: Future[T], trial: Trial, deadline: float) -> T:
    """Return the result of `future`, or cancel it and raise.

    Args:
        future: The future to wait for.
        trial: The trial whose run may be interrupted.
        deadline: A `time.monotonic()` value.

    Raises:
        RunInterruptedError: The run was interrupted.
        DeadlineExceededError: `deadline` passed.
    """
    interrupt = trial.run_context.interrupt
    while not (future.done() or wait([future], _POLL_INTERVAL_SECONDS).done):
        if interrupt.is_set() or time.monotonic() >= deadline:
            future.cancel()
            raise RunInterruptedError if interrupt.is_set() else DeadlineExceededError
    return future.result()


def run_in_thread[T](function: Callable[[], T]) -> Future[T]:
    """Call `function` in a new daemon thread. Unlike a pool thread, it cannot block interpreter exit if abandoned."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def resolve_future() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=resolve_future, daemon=True).start()
    return future
