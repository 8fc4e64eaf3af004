"""Memory and process limits for bubblewrap, which has no control group.

An rlimit is not suitable: it applies to each process separately, and it counts address space, of which Go and Node.js
reserve gigabytes.
"""

import time

from ..process.linux import list_children, read_proportional_kilobytes, read_resident_kilobytes
from ..process.reaper import TrialProcesses
from .base import MAX_PROCESSES

_POLL_INTERVAL_SECONDS = 0.09


class ResourceLimitMonitor:
    """A `check_stop` callback for `run_process`. It returns "processes" or "memory" when that limit is exceeded.

    Args:
        processes: The processes whose total usage is limited.
        memory_mb: The memory limit.
    """

    def __init__(self, processes: TrialProcesses, memory_mb: int) -> None:
        self._processes = processes
        self._limit_kilobytes = memory_mb * 1024
        self._next_poll_time = time.monotonic() + _POLL_INTERVAL_SECONDS

    def __call__(self) -> str | None:
        if time.monotonic() < self._next_poll_time:
            return None
        self._next_poll_time = time.monotonic() + _POLL_INTERVAL_SECONDS
        tree = list(self._processes.sessions)
        for pid in tree:
            tree += list_children(pid)
            if len(tree) > MAX_PROCESSES:
                return "processes"
        resident_kilobytes = {pid: read_resident_kilobytes(pid) for pid in tree}
        if sum(resident_kilobytes.values()) <= self._limit_kilobytes:
            return None
        # The proportional size is slower to read, but counts pages that forked processes share only once.
        total = sum(read_proportional_kilobytes(pid) or resident for pid, resident in resident_kilobytes.items())
        return "memory" if total > self._limit_kilobytes else None
