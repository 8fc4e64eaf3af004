"""Run a process until it exits or must be stopped, without blocking on its pipes."""

import logging
import os
import select
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from ...contract.errors import EvalsError
from .linux import list_children, open_pidfd, set_pipe_capacity
from .reaper import TrialProcesses, kill_process_tree

logger = logging.getLogger(__name__)

GRACE_PERIOD_SECONDS = 2.0
_POLL_INTERVAL_SECONDS = 0.1
# The limit applies to all processes together. Polling hundreds of idle agents would otherwise occupy a CPU core.
_MAX_POLLS_PER_SECOND = 500
_CHUNK_BYTES = 2**16
# Enough reads to empty a full pipe. A background child that keeps writing could otherwise block the trial forever.
_MAX_DRAIN_READS = 17

type OutputSink = Callable[[bytes], None]

_running_pids: set[int] = set()


class RunInterruptedError(EvalsError):
    """The run is being stopped, so the current trial is discarded."""


@dataclass(slots=True)
class Launch:
    """The specification of a process to start."""

    argv: Sequence[str]
    cwd: str
    env: Mapping[str, str]
    stdin: bytes = b""
    stop_signal: int = signal.SIGTERM
    wrapper_depth: int = 0
    """The number of wrapper processes, such as a sandbox's, above the program. `stop_signal` is not sent to them."""
    delayed_stdin: Sequence[tuple[float, bytes]] = ()
    """Further input, as pairs of seconds since the start and data. Stdin stays open until the last is written."""
    stdout_pipe_bytes: int | None = None
    """A larger capacity for the stdout pipe, for a program that discards unwritten output when it exits."""


@dataclass(frozen=True, slots=True)
class ProcessResult:
    """How a process ended."""

    exit_code: int | None
    """None if the process was stopped. Termination by signal N is 128 + N, as in a shell."""
    stop_reason: str | None
    """Why the process was stopped: "timeout", or the value that `check_stop` returned."""


def run_process(
    launch: Launch,
    processes: TrialProcesses,
    *,
    deadline: float,
    stdout: OutputSink,
    stderr: OutputSink,
    check_stop: Callable[[], str | None] | None = None,
    interrupt: threading.Event | None = None,
) -> ProcessResult:
    """Run a process in a new session and stream its output.

    A process that must be stopped receives `launch.stop_signal`, and is killed after `GRACE_PERIOD_SECONDS`.

    Args:
        launch: The process to start.
        processes: The trial that the new session is assigned to.
        deadline: The `time.monotonic()` value at which the process is stopped.
        stdout: Receives each chunk of standard output.
        stderr: Receives each chunk of standard error.
        check_stop: Called after each chunk and at each poll interval. It returns a reason to stop, or None.
        interrupt: When this is set, the process is killed.

    Raises:
        RunInterruptedError: `interrupt` was set.
        OSError: The process could not be started.
    """
    stdin_read, stdin_write = os.pipe()
    stdout_read, stdout_write = os.pipe()
    if launch.stdout_pipe_bytes:
        set_pipe_capacity(stdout_read, launch.stdout_pipe_bytes)
    stderr_read, stderr_write = os.pipe()
    parent_descriptors = [stdin_write, stdout_read, stderr_read]
    try:
        process = _start_process(launch, stdin_read, stdout_write, stderr_write)
        processes.add_session(process.pid)
        try:
            sinks = {stdout_read: stdout, stderr_read: stderr}
            pipes = _PipeMultiplexer(process, launch, stdin_write, sinks, parent_descriptors)
            _running_pids.add(process.pid)
            stop_reason = None
            while not stop_reason and not pipes.poll_exit(min(deadline - time.monotonic(), _get_poll_interval(launch))):
                if interrupt and interrupt.is_set():
                    raise RunInterruptedError
                stop_reason = check_stop() if check_stop else None
                if not stop_reason:
                    stop_reason = "timeout" if time.monotonic() >= deadline else None
            if stop_reason:
                _stop_gracefully(process.pid, launch, pipes)
        finally:
            _running_pids.discard(process.pid)
            if process.returncode is None:
                kill_process_tree(process.pid)
                process.wait()
        pipes.drain_output()
        return_code = process.wait()
    finally:
        for descriptor in parent_descriptors:
            os.close(descriptor)
    logger.debug("process %d ended: return code %d, stop reason %s", process.pid, return_code, stop_reason)
    if stop_reason:
        return ProcessResult(None, stop_reason)
    return ProcessResult(return_code if return_code >= 0 else 128 - return_code, None)


def _start_process(launch: Launch, stdin: int, stdout: int, stderr: int) -> subprocess.Popen[bytes]:
    """Start the process, and close the child's ends of its pipes in this process."""
    try:
        process = subprocess.Popen(
            launch.argv,
            executable=_find_executable(launch.argv[0], launch.env.get("PATH", "")),
            cwd=launch.cwd,
            env=launch.env,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
    finally:
        for descriptor in (stdin, stdout, stderr):
            os.close(descriptor)
    # The arguments are not logged, because shell quoting can split a secret so that redaction misses it.
    logger.debug("process %d started: %s in %s", process.pid, launch.argv[0], launch.cwd)
    return process


def _get_poll_interval(launch: Launch) -> float:
    if launch.delayed_stdin:
        return _POLL_INTERVAL_SECONDS
    return max(_POLL_INTERVAL_SECONDS, len(_running_pids) / _MAX_POLLS_PER_SECOND)


@lru_cache(maxsize=256)
def _find_executable(program: str, search_path: str) -> str | None:
    """Cache the PATH search across trials. Return None if the result could depend on the working directory."""
    if "/" in program or not all(os.path.isabs(directory) for directory in search_path.split(":")):
        return None
    return shutil.which(program, path=search_path)


def _stop_gracefully(pid: int, launch: Launch, pipes: _PipeMultiplexer) -> None:
    """Send the stop signal, and keep reading output until the process exits or the grace period ends."""
    with suppress(OSError, IndexError):
        if launch.wrapper_depth:
            for _ in range(launch.wrapper_depth):
                pid = list_children(pid)[0]
            os.kill(pid, launch.stop_signal)
        else:
            os.killpg(pid, launch.stop_signal)
    deadline = time.monotonic() + GRACE_PERIOD_SECONDS
    while time.monotonic() < deadline and not pipes.poll_exit(_POLL_INTERVAL_SECONDS):
        pass


class _PipeMultiplexer:
    """Writes a process's input and reads its output.

    It waits for the process to exit, not for its pipes to close, because background children may keep them open.
    `open_descriptors` is the list of descriptors that the caller must close; it is updated in place.
    """

    def __init__(
        self,
        process: subprocess.Popen[bytes],
        launch: Launch,
        stdin: int,
        sinks: dict[int, OutputSink],
        open_descriptors: list[int],
    ) -> None:
        self._process = process
        self._stdin = stdin
        self._sinks = sinks
        self._open_descriptors = open_descriptors
        self._pending_input = memoryview(launch.stdin)
        now = time.monotonic()
        # In reverse order, so that the next input is popped from the end.
        self._delayed_input = [(now + delay_seconds, data) for delay_seconds, data in reversed(launch.delayed_stdin)]
        self._poller = select.poll()
        for descriptor in sinks:
            self._poller.register(descriptor, select.POLLIN)
        self._poller.register(stdin, select.POLLOUT)
        if len(launch.stdin) > select.PIPE_BUF or self._delayed_input:
            os.set_blocking(stdin, False)
        self._write_input()
        # Without a pidfd, the exit is detected at the next poll interval.
        self._pidfd = open_pidfd(process.pid)
        if self._pidfd is not None:
            open_descriptors.append(self._pidfd)
            self._poller.register(self._pidfd, select.POLLIN)

    def poll_exit(self, timeout_seconds: float) -> bool:
        """Transfer data, waiting up to `timeout_seconds` for some, and return whether the process has exited."""
        if self._pidfd is None:
            self._transfer_data(timeout_seconds if self._sinks else min(timeout_seconds, 0.001))
        elif self._pidfd not in self._transfer_data(timeout_seconds):
            return False
        return self._process.poll() is not None

    def drain_output(self) -> None:
        """Read the output that remains in the pipes after the process has exited."""
        for _ in range(_MAX_DRAIN_READS):
            if not self._sinks or set(self._transfer_data(0)) <= {self._pidfd}:
                return

    def _transfer_data(self, timeout_seconds: float) -> list[int]:
        """Service each descriptor that becomes ready within `timeout_seconds`, and return those descriptors."""
        while self._delayed_input and self._delayed_input[-1][0] <= time.monotonic():
            _, data = self._delayed_input.pop()
            self._pending_input = memoryview(bytes(self._pending_input) + data)
            self._poller.register(self._stdin, select.POLLOUT)
        # A negative timeout would block indefinitely.
        ready = self._poller.poll(max(timeout_seconds, 0) * 1000)
        for descriptor, events in ready:
            if descriptor in self._sinks:
                self._read_output(descriptor, events)
            elif descriptor != self._pidfd:
                self._write_input()
        return [descriptor for descriptor, _ in ready]

    def _read_output(self, descriptor: int, events: int) -> None:
        chunk = os.read(descriptor, _CHUNK_BYTES) if events & select.POLLIN else b""
        if chunk:
            self._sinks[descriptor](chunk)
        if not chunk or (events & select.POLLHUP and len(chunk) < _CHUNK_BYTES):
            self._poller.unregister(descriptor)
            del self._sinks[descriptor]

    def _write_input(self) -> None:
        try:
            written_bytes = os.write(self._stdin, self._pending_input[:_CHUNK_BYTES])
        except BlockingIOError:
            return
        except BrokenPipeError:
            written_bytes = len(self._pending_input)
        self._pending_input = self._pending_input[written_bytes:]
        if self._pending_input:
            return
        self._poller.unregister(self._stdin)
        if not self._delayed_input:
            self._open_descriptors.remove(self._stdin)
            os.close(self._stdin)
