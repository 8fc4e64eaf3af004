"""The backoff policy that every retry loop uses.

A policy only computes delays. The caller does the waiting, so that it can be interrupted or bounded by a deadline.
"""

import time
from dataclasses import dataclass
lazy from email.utils import parsedate_to_datetime

_TRANSIENT_CLIENT_ERROR_STATUSES = (408, 409, 425, 429)
# Keeps `multiplier ** retry_index` from overflowing in a loop that has no retry limit.
_MAX_EXPONENT = 32


@dataclass(frozen=True, slots=True)
class BackoffPolicy:
    """Exponential backoff with an upper bound.

    Attributes:
        initial_seconds: The delay before the first retry.
        multiplier: The factor by which the delay grows with each retry.
        max_seconds: The longest delay, unless the server requests a longer one.
    """

    initial_seconds: float
    multiplier: float
    max_seconds: float

    def compute_delay(self, retry_index: int, retry_after: float | None = None) -> float:
        """Return the number of seconds to wait before a retry.

        Args:
            retry_index: The number of retries made so far, so 0 for the first retry.
            retry_after: The minimum delay that the server requested, in seconds.
        """
        delay = min(self.initial_seconds * self.multiplier ** min(retry_index, _MAX_EXPONENT), self.max_seconds)
        return delay if retry_after is None else max(delay, retry_after)


def parse_retry_after(header: str | None) -> float | None:
    """Return the delay in seconds that a `Retry-After` header requests, or None if `header` is absent or invalid."""
    if not header:
        return None
    try:
        if header.strip()[:1].isdigit():
            return float(header)
        return parsedate_to_datetime(header).timestamp() - time.time()
    except TypeError, ValueError:
        return None


def is_transient_status(status: int) -> bool:
    """Return whether a request that failed with the HTTP `status` may succeed when it is retried."""
    return status >= 500 or status in _TRANSIENT_CLIENT_ERROR_STATUSES
