"""The dedicated event loop on which async function agents run."""

import asyncio
import threading
from collections.abc import Awaitable
from concurrent.futures import Future
from functools import cache
from typing import Any

from ...trial.context import Trial, TrialFault
from ..futures import DeadlineExceededError, wait_for_result

BLOCKED_LOOP_TIMEOUT_SECONDS = 2.0
_LOOP_LOCK = threading.Lock()


@cache
def _get_event_loop() -> asyncio.AbstractEventLoop:
    """Return the process-wide loop. An async client that trials share is bound to the first loop that uses it."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def run_awaitable(awaitable: Awaitable[Any], trial: Trial, deadline: float) -> Any:
    """Run `awaitable` on the shared loop, and return its result to the thread of `trial`.

    Raises:
        DeadlineExceededError: `deadline`, a `time.monotonic()` value, passed. The awaitable is cancelled.
        TrialFault: The loop was blocked at the deadline. Another trial may be the cause, so this is not a timeout.
    """

    async def capture_result() -> Future[Any]:
        # The exception is captured, because a SystemExit that propagates from a task stops the loop.
        future: Future[Any] = Future()
        try:
            future.set_result(await awaitable)
        except BaseException as error:
            future.set_exception(error)
        return future

    with _LOOP_LOCK:
        loop = _get_event_loop()
    try:
        return wait_for_result(asyncio.run_coroutine_threadsafe(capture_result(), loop), trial, deadline).result()
    except DeadlineExceededError:
        loop_responded = threading.Event()
        loop.call_soon_threadsafe(loop_responded.set)
        if loop_responded.wait(BLOCKED_LOOP_TIMEOUT_SECONDS):
            raise
    raise TrialFault("harness", "an async agent blocked the event loop; await the slow call, or use a plain function")
