"""The limit on how long requests to one Langfuse server are retried without progress."""

import logging
import math
import threading
import time

from ...contract.events import EventHandler, RateLimited, ignore_event
from ..retry import BackoffPolicy
from .errors import RemoteError, TransientError

logger = logging.getLogger(__name__)

MAX_RETRY_AFTER_SECONDS = 120
_MIN_REPORTED_DELAY_SECONDS = 5
_MAX_WAIT_INTERVAL_SECONDS = 60
_BACKOFF = BackoffPolicy(initial_seconds=0.2, multiplier=2, max_seconds=3)


class RetryBudget:
    """A deadline that is extended by each sign of progress. All threads that use one client share it.

    Attributes:
        timeout_seconds: How long to keep retrying without progress.
        on_event: Receives an event when a rate limit causes a long wait.
        last_error: The message of the most recent failure.
    """

    def __init__(self, timeout_seconds: float, on_event: EventHandler = ignore_event) -> None:
        self.timeout_seconds = timeout_seconds
        self.on_event = on_event
        self.last_error: str | None = None
        self._deadline: float | None = time.monotonic() + timeout_seconds
        self._rate_limited_until = 0.0
        self._is_cancelled = False
        self._condition = threading.Condition()

    @property
    def remaining_seconds(self) -> float:
        """The time until the budget is exhausted. It is infinite while there is no deadline."""
        if self._is_cancelled:
            return 0
        if self._deadline is None:
            return math.inf
        return max(self._deadline, self._rate_limited_until + self.timeout_seconds) - time.monotonic()

    def clear_deadline(self) -> None:
        """Retry indefinitely until `start_deadline` is called, as is appropriate while trials are running."""
        self._deadline = None

    def start_deadline(self) -> None:
        """Set the deadline to `timeout_seconds` from now."""
        with self._condition:
            self._deadline = time.monotonic() + self.timeout_seconds
            self._condition.notify_all()

    def record_progress(self) -> None:
        """Extend the deadline, if there is one, to `timeout_seconds` from now."""
        if self._deadline is not None:
            self._deadline = time.monotonic() + self.timeout_seconds

    def cancel(self) -> None:
        """Exhaust the budget permanently, and wake every waiting thread."""
        with self._condition:
            self._is_cancelled = True
            self._condition.notify_all()

    def wait_before_retry(self, error: TransientError, retry_index: int, *, extend_for_rate_limit: bool) -> None:
        """Sleep for the backoff delay of a failed request.

        Args:
            error: The failure.
            retry_index: The number of times that the request has already been retried.
            extend_for_rate_limit: Whether a `Retry-After` on the request's first failure extends the deadline. The
                rate limit of a working server is not a stall.

        Raises:
            RemoteError: The budget is exhausted.
        """
        self.last_error = str(error)
        delay = _BACKOFF.compute_delay(retry_index, error.retry_after)
        logger.debug("Retry %d in %.1f s: %s", retry_index + 1, delay, error)
        is_first_rate_limit = error.retry_after is not None and retry_index == 0
        if extend_for_rate_limit and is_first_rate_limit and delay <= MAX_RETRY_AFTER_SECONDS:
            self._extend_for_rate_limit(delay)
        self.sleep_within_budget(delay)

    def _extend_for_rate_limit(self, delay: float) -> None:
        now = time.monotonic()
        if delay >= _MIN_REPORTED_DELAY_SECONDS and self._deadline is not None and self._rate_limited_until < now:
            self.on_event(RateLimited(delay))
        self._rate_limited_until = max(self._rate_limited_until, now + delay)

    def record_rejection(self, error: RemoteError) -> None:
        """Record the non-transient `error` before a batch is split and resent.

        Raises:
            RemoteError: The budget is exhausted.
        """
        self.last_error = str(error)
        self.sleep_within_budget(0)

    def sleep_within_budget(self, seconds: float) -> None:
        """Sleep for `seconds`.

        Raises:
            RemoteError: The budget is exhausted before the time has passed.
        """
        wake_time = time.monotonic() + seconds
        with self._condition:
            while True:
                budget_seconds = self.remaining_seconds
                if budget_seconds <= 0:
                    raise RemoteError(self.last_error or "Langfuse did not respond before the deadline")
                sleep_seconds = wake_time - time.monotonic()
                if sleep_seconds <= 0:
                    return
                self._condition.wait(min(budget_seconds, sleep_seconds, _MAX_WAIT_INTERVAL_SECONDS))
