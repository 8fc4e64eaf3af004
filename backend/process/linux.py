"""Linux process interfaces: /proc, prctl and pidfd.

On other platforms each function returns an empty result or does nothing, unless its docstring says otherwise.
"""

import fcntl
import os
import re
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
lazy import ctypes

_PR_SET_DUMPABLE = 4
_PR_SET_CHILD_SUBREAPER = 36
_RESIDENT_MEMORY_PATTERN = re.compile(rb"^Rss(?:Anon|Shmem):\s+(\d+)", re.MULTILINE)
_PROPORTIONAL_MEMORY_PATTERN = re.compile(rb"^Pss_(?:Anon|Shmem):\s+(\d+)", re.MULTILINE)


class ProcessStat(NamedTuple):
    """Fields of /proc/PID/stat."""

    parent_pid: int
    session_id: int
    start_ticks: int
    """The start time, in clock ticks since boot."""


def _read_proc_file(relative_path: str) -> bytes:
    """Return the content of a file under /proc, or no bytes if it cannot be read."""
    try:
        with open(f"/proc/{relative_path}", "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return b""


def list_children(pid: int) -> list[int]:
    """Return the ids of the children of all threads of the process `pid`."""
    try:
        thread_ids = os.listdir(f"/proc/{pid}/task")
    except OSError:
        return []
    return [
        int(child) for thread_id in thread_ids for child in _read_proc_file(f"{pid}/task/{thread_id}/children").split()
    ]


def read_process_stat(pid: int) -> ProcessStat | None:
    """Return the status of the process `pid`, or None if it does not exist or is a zombie."""
    fields = _read_proc_file(f"{pid}/stat").rpartition(b") ")[2].split()
    if not fields or fields[0] == b"Z":
        return None
    return ProcessStat(parent_pid=int(fields[1]), session_id=int(fields[3]), start_ticks=int(fields[19]))


def read_process_environment(pid: int) -> list[bytes]:
    """Return the `NAME=value` entries that the process `pid` was started with."""
    return _read_proc_file(f"{pid}/environ").split(b"\0")


def read_working_directory(pid: int) -> Path | None:
    """Return the working directory of the process `pid`, or None if it is unknown."""
    try:
        return Path(os.readlink(f"/proc/{pid}/cwd"))
    except OSError:
        return None


def list_unix_socket_paths() -> set[Path]:
    """Return the absolute paths that Unix sockets are bound to, in the network of this process or of its parent."""
    tables = _read_proc_file("self/net/unix") + _read_proc_file(f"{os.getppid()}/net/unix")
    return {Path(os.fsdecode(path)) for path in set(re.findall(rb"(?m)\d (/.*)$", tables))}


def list_user_processes() -> dict[int, ProcessStat]:
    """Return the status of each running process of the current user, by process id."""
    processes: dict[int, ProcessStat] = {}
    with suppress(OSError):
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            # The owner of /proc/PID changes for a non-dumpable process, so the real user id is read instead.
            user_ids = _read_proc_file(f"{pid}/status").partition(b"\nUid:")[2].split()
            if user_ids and int(user_ids[0]) == os.getuid() and (stat := read_process_stat(pid)):
                processes[pid] = stat
    return processes


def read_resident_kilobytes(pid: int) -> int:
    """Return the resident anonymous and shared memory of the process `pid`, or 0 if it is unknown."""
    return sum(map(int, _RESIDENT_MEMORY_PATTERN.findall(_read_proc_file(f"{pid}/status"))))


def read_proportional_kilobytes(pid: int) -> int:
    """Like `read_resident_kilobytes`, but slower, and pages that `pid` shares are divided among their processes."""
    return sum(map(int, _PROPORTIONAL_MEMORY_PATTERN.findall(_read_proc_file(f"{pid}/smaps_rollup"))))


def read_pid_scope() -> bytes:
    """Return an identifier of the current boot and the pid and time namespaces.

    Process ids and start times are comparable only within one such scope.
    """
    parts = [_read_proc_file("sys/kernel/random/boot_id").strip()]
    for namespace in ("pid", "time"):
        with suppress(OSError):
            parts.append(os.readlink(f"/proc/self/ns/{namespace}".encode()))
    return b" ".join(parts)


def get_boot_time_nanoseconds() -> int:
    """Return the time since boot, on the clock that `ProcessStat.start_ticks` uses."""
    if sys.platform != "linux":
        return 0
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME)


def read_network_counters() -> list[tuple[str, int]]:
    """Return the IP, ICMP, TCP and UDP counters of this network namespace. Raises `OSError` on other platforms."""
    lines = Path("/proc/self/net/snmp").read_text().splitlines()
    return [
        (name, int(value))
        for names, values in zip(lines[::2], lines[1::2], strict=True)
        for name, value in zip(names.split()[1:], values.split()[1:], strict=True)
    ]


def write_identity_maps(user_id: int, group_id: int) -> None:
    """Map `user_id` and `group_id` to themselves in a new user namespace. Raises `OSError` on failure."""
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user_id} {user_id} 1")
    Path("/proc/self/gid_map").write_text(f"{group_id} {group_id} 1")


def open_pidfd(pid: int) -> int | None:
    """Return a descriptor that becomes readable when the process `pid` exits, or None if that is unsupported."""
    try:
        return os.pidfd_open(pid)
    except AttributeError, OSError:
        return None


def set_child_subreaper(enabled: bool) -> None:
    """If `enabled`, make orphaned descendants children of this process instead of init."""
    _call_prctl(_PR_SET_CHILD_SUBREAPER, int(enabled))


def disable_process_dumps() -> None:
    """Prevent other processes of the same user from reading this process's memory and environment."""
    _call_prctl(_PR_SET_DUMPABLE, 0)


def _call_prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, value, 0, 0, 0)


class MainThreadChildren:
    """Lists the children of the main thread, which adopts a subreaper's orphans.

    The list is read after every trial, so its file stays open until `close`.
    """

    def __init__(self) -> None:
        self._descriptor: int | None = None
        with suppress(OSError):
            self._descriptor = os.open(f"/proc/{os.getpid()}/task/{os.getpid()}/children", os.O_RDONLY)

    @property
    def is_available(self) -> bool:
        """Whether the kernel provides the list and it is still open."""
        return self._descriptor is not None

    def list_pids(self) -> list[int]:
        """Return the current ids of the children."""
        content = b""
        while self._descriptor is not None and (chunk := os.pread(self._descriptor, 4096, len(content))):
            content += chunk
        return [int(pid) for pid in content.split()]

    def close(self) -> None:
        """Close the file. Later listings are empty."""
        descriptor = self._descriptor
        self._descriptor = None
        if descriptor is not None:
            os.close(descriptor)


def set_pipe_capacity(descriptor: int, capacity_bytes: int) -> None:
    """Resize the pipe `descriptor` to `capacity_bytes`, unless the system does not support or allow it."""
    with suppress(AttributeError, OSError):
        fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, capacity_bytes)
