"""Kill the processes of a command that was itself killed. This needs /proc, so it finds none except on Linux.

Process ids are reused, so an id alone is not evidence. A process of the current user belongs to the dead command if it
- has the command's id in `OWNER_VARIABLE`, or
- is in a session that the command logged, and started before the log entry was written, or
- is a child of such a process, or shares a session with one.
"""

import logging
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

from .linux import (
    ProcessStat,
    get_boot_time_nanoseconds,
    list_user_processes,
    read_pid_scope,
    read_process_environment,
    read_process_stat,
)

logger = logging.getLogger(__name__)

OWNER_VARIABLE = "EVALS_SCRATCH_ID"
_EXIT_TIMEOUT_SECONDS = 5
_POLL_INTERVAL_SECONDS = 0.005
_RESCAN_DELAY_SECONDS = 0.05


class SessionLog:
    """An append-only file of a command's session ids, which identifies processes that cleared their environment.

    Write errors are ignored, so that a command can run on a full disk.

    Args:
        path: The log file.
    """

    def __init__(self, path: str) -> None:
        self._descriptor: int | None = None
        if sys.platform == "linux":
            with suppress(OSError):
                self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
                os.write(self._descriptor, b"%s\n%d\n" % (read_pid_scope(), os.getsid(0)))

    def record_session(self, session_id: int) -> None:
        """Record that `session_id` belongs to this command at the current time."""
        if self._descriptor is not None:
            with suppress(OSError):
                os.write(self._descriptor, b"%d %d\n" % (session_id, get_boot_time_nanoseconds()))

    def close(self) -> None:
        """Close the file. Later sessions are not recorded."""
        descriptor = self._descriptor
        self._descriptor = None
        if descriptor is not None:
            os.close(descriptor)


def _read_session_log(path: str) -> tuple[int | None, dict[int, int]]:
    """Return the command's own session id, and for each logged session the tick of its latest entry."""
    with suppress(OSError, ValueError):
        pid_scope, command_session, *entries, _incomplete_line = Path(path).read_bytes().split(b"\n")
        if pid_scope == read_pid_scope():
            nanoseconds_per_tick = 10**9 // os.sysconf("SC_CLK_TCK")
            ticks_by_session = {
                int(session_id): int(nanoseconds) // nanoseconds_per_tick
                for session_id, nanoseconds in map(bytes.split, entries)
            }
            return int(command_session), ticks_by_session
    return None, {}


def _send_signal(signal_number: int, pid: int, expected: ProcessStat) -> None:
    """Send a signal to `pid`, unless another process has reused the id."""
    with suppress(OSError):
        current = read_process_stat(pid)
        if current and current.start_ticks == expected.start_ticks:
            os.kill(pid, signal_number)


def kill_orphaned_processes(owner_id: str, log_path: str) -> None:
    """Kill the processes of a dead command, and wait for them to exit.

    All are stopped before any is killed, so that none can start another process or lose the parent that identifies it.

    Args:
        owner_id: The command's value of `OWNER_VARIABLE`.
        log_path: The command's `SessionLog`.
    """
    owner_entry = f"{OWNER_VARIABLE}={owner_id}".encode()
    command_session, ticks_by_session = _read_session_log(log_path)
    # The children of a function agent share the session of the user's shell.
    protected_sessions = {command_session, os.getsid(0), 0}
    orphan_sessions: set[int] = set()
    stopped: dict[int, ProcessStat] = {}

    def is_orphan(pid: int, stat: ProcessStat) -> bool:
        return (
            stat.parent_pid in stopped
            or stat.session_id in orphan_sessions
            or stat.start_ticks <= ticks_by_session.get(stat.session_id, -1)
            or owner_entry in read_process_environment(pid)
        )

    def stop_new_orphans() -> bool:
        orphans = {
            pid: stat
            for pid, stat in list_user_processes().items()
            if pid != os.getpid() and pid not in stopped and is_orphan(pid, stat)
        }
        stopped.update(orphans)
        for pid, stat in orphans.items():
            _send_signal(signal.SIGSTOP, pid, stat)
            if command_session is not None and stat.session_id not in protected_sessions:
                orphan_sessions.add(stat.session_id)
        return bool(orphans)

    try:
        # A process has no readable environment during exec, so the scan is repeated after a delay.
        for delay_seconds in (0, _RESCAN_DELAY_SECONDS):
            time.sleep(delay_seconds)
            while stop_new_orphans():
                pass
    finally:
        for pid, stat in stopped.items():
            _send_signal(signal.SIGKILL, pid, stat)
    logger.debug("killed %d orphaned processes of %s", len(stopped), owner_id)
    deadline = time.monotonic() + _EXIT_TIMEOUT_SECONDS
    while any(map(read_process_stat, stopped)) and time.monotonic() < deadline:
        time.sleep(_POLL_INTERVAL_SECONDS)
