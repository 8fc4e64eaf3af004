"""The state that all trials of one run share."""

import os
import threading
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from pathlib import Path
from typing import Any, NamedTuple, Self

from ...backend import Reaper, Redactor, Suite
from ...backend.process.temp_directory import LockedTempDirectory, clean_up_stale_runs
from ...contract import Run, Step
from .cassette_store import CassetteStore
from .directory_pool import DirectoryPool
from .disk_monitor import DiskSpaceMonitor
from .sandboxes import SandboxProvider
lazy from .loopback_server import LoopbackServer, open_loopback_server

_DEFAULT_ENV = {"PATH": os.defpath, "LANG": "C.UTF-8"}
_INHERITED_VARIABLES = ("PATH", "LANG", "LC_ALL", "TZ")
_IDLE_POLL_INTERVAL_SECONDS = 0.05


class TrialProgress(NamedTuple):
    """A running attempt. `list_steps` returns its steps so far, and may be called from any thread."""

    scenario: str
    agent: str
    trial: int
    started_at: int
    list_steps: Callable[[], list[Step]]


class RunContext:
    """Owns a run's temporary directory, process reaper and lazily created resources. Use it as a context manager.

    Args:
        run: The run's record.
        suite: The suite that is run.
        environ: The caller's environment variables.
        redactor: Removes secrets from everything that is stored.
        sandboxes: Provides the sandboxes, if any trial needs one.
        cassettes: The cassettes to record or replay, if any.
        data_directory: The directory of the local store. None on a cluster worker, which saves nothing.

    Attributes:
        interrupt: Set to stop the running trials.
        running_trials: The running attempts, by trace id.
    """

    def __init__(
        self,
        run: Run,
        suite: Suite,
        environ: dict[str, str],
        redactor: Redactor,
        sandboxes: SandboxProvider | None,
        cassettes: CassetteStore | None = None,
        data_directory: Path | None = None,
    ) -> None:
        self.run = run
        self.suite = suite
        self.environ = environ
        self.redactor = redactor
        self.sandboxes = sandboxes
        self.cassettes = cassettes
        self.data_directory = data_directory
        self.base_env = _DEFAULT_ENV | {name: environ[name] for name in _INHERITED_VARIABLES if name in environ}
        self.interrupt = threading.Event()
        self.running_trials: dict[str, TrialProgress] = {}
        self.directory_pool = DirectoryPool()
        self._exit_stack = ExitStack()
        self._resources: dict[Hashable, Any] = {}
        self._resource_locks: dict[Hashable, threading.Lock] = {}

    def __enter__(self) -> Self:
        clean_up_stale_runs(self.data_directory)
        temp_directory = self._exit_stack.enter_context(LockedTempDirectory(self.data_directory))
        self.temp_directory = temp_directory.path
        self.owner_env = temp_directory.env
        self.base_env |= self.owner_env
        self.disk_monitor = DiskSpaceMonitor(self.run.id, self.temp_directory, self.data_directory)
        self.reaper = self._exit_stack.enter_context(Reaper(temp_directory.session_log.record_session))
        return self

    def __exit__(self, *_: object) -> None:
        self._exit_stack.close()

    def require_free_space(self) -> None:
        """Raise `DiskFullError` if a disk is full.

        The error would interrupt the running trials, whose cost is already incurred, so this waits for them first.
        """
        if error := self.disk_monitor.check_free_space():
            while not (self.reaper.is_idle or self.interrupt.wait(_IDLE_POLL_INTERVAL_SECONDS)):
                pass
            raise error

    def get_resource[T](self, key: Hashable, open_resource: Callable[[], AbstractContextManager[T]]) -> T:
        """Return the resource cached under `key`. `open_resource` opens it on first use, and it closes with the run."""
        if key not in self._resources:
            with self._resource_locks.setdefault(key, threading.Lock()):
                if key not in self._resources:
                    self._resources[key] = self._exit_stack.enter_context(open_resource())
        return self._resources[key]

    def get_or_create[T](self, key: Hashable, create_value: Callable[[], T]) -> T:
        """Return the value cached under `key`. `create_value` computes it on first use, once per run."""
        return self.get_resource(key, lambda: nullcontext(create_value()))

    def get_loopback_server(self) -> LoopbackServer:
        """Return the run's loopback HTTP server, starting it on first use."""
        needs_unix_socket = self.sandboxes is not None and self.sandboxes.uses_private_networks
        socket_path = f"{self.temp_directory}/gateway.sock" if needs_unix_socket else None
        return self.get_resource("loopback server", lambda: open_loopback_server(socket_path))
