"""Find and kill the processes that a trial leaves running, including those that started a new session.

On Linux this process is a subreaper, so every orphan becomes a child of its main thread. On other platforms only
process groups can be killed.
"""

import logging
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

from .linux import (
    MainThreadChildren,
    list_children,
    read_process_environment,
    read_working_directory,
    set_child_subreaper,
)

logger = logging.getLogger(__name__)

TRACE_ID_VARIABLE = "EVALS_TRACE_ID"
SETUP_VARIABLE = "EVALS_SETUP"
"""It is 1 in the processes of `setup` commands."""
_active_reapers: list[Reaper] = []


def kill_process_tree(pid: int) -> list[int]:
    """Kill the process `pid` and its descendants, and return their ids.

    Each process is stopped before its children are listed, so that it cannot start more.
    """
    tree = [pid]
    for member in tree:
        with suppress(OSError):
            os.kill(member, signal.SIGSTOP)
        tree += list_children(member)
    for member in tree:
        with suppress(OSError):
            os.kill(member, signal.SIGKILL)
    return tree


@dataclass(eq=False, slots=True)
class TrialProcesses:
    """The processes of one trial: those in one of its `sessions`, and those with its `id` in `TRACE_ID_VARIABLE`."""

    id: str
    record_session: Callable[[int], None]
    """Persists a session id, so that a later command can clean up if this process is killed."""
    sessions: list[int] = field(default_factory=list[int])
    setup_session_count: int = 0
    """The number of leading `sessions` that started before the agent."""
    setup_pids: frozenset[int] = frozenset()
    """The orphans, of any trial, that existed before the agent started."""

    def add_session(self, session_id: int) -> None:
        """Assign the session `session_id` to this trial."""
        self.sessions.append(session_id)
        self.record_session(session_id)

    def has_process(self, session_id: int, environment: list[bytes]) -> bool:
        """Return whether a process with this `session_id` and `environment` belongs to the trial."""
        return session_id in self.sessions or f"{TRACE_ID_VARIABLE}={self.id}".encode() in environment

    def kill_process_groups(self, start_index: int = 0) -> None:
        """Kill the process group of each session leader, from `start_index` in `sessions`."""
        for session_id in self.sessions[start_index:]:
            with suppress(OSError):
                os.killpg(session_id, signal.SIGKILL)


class Reaper:
    """A context manager that tracks running trials and kills their orphaned processes.

    Args:
        record_session: Called with the id of each session that a trial starts.
    """

    def __init__(self, record_session: Callable[[int], None] = lambda _: None) -> None:
        self._record_session = record_session
        self._children = MainThreadChildren()
        self._lock = threading.Lock()
        self._running_trials: set[TrialProcesses] = set()
        self._possible_owners: dict[int, set[TrialProcesses]] = {}
        self._ignored_pids = set(self._children.list_pids())
        # The main thread starts no process while it waits for trials, so each of its new children is an orphan.
        self._is_on_main_thread = threading.current_thread() is threading.main_thread()

    def __enter__(self) -> Self:
        _active_reapers.append(self)
        set_child_subreaper(True)
        return self

    def __exit__(self, *_: object) -> None:
        for trial in list(self._running_trials):
            trial.kill_process_groups()
            self.end_trial(trial)
        _active_reapers.remove(self)
        set_child_subreaper(bool(_active_reapers))
        self._children.close()

    @property
    def is_idle(self) -> bool:
        """Whether no trial is running."""
        return not self._running_trials

    def begin_trial(self, trace_id: str) -> TrialProcesses:
        """Start tracking the processes of the trial `trace_id`."""
        trial = TrialProcesses(trace_id, self._record_session)
        self._running_trials.add(trial)
        return trial

    def end_setup(self, trial: TrialProcesses) -> None:
        """Exempt the processes that `trial` has started so far from `kill_agent_processes`."""
        trial.setup_session_count = len(trial.sessions)
        if trial.sessions:
            trial.setup_pids = frozenset(self._children.list_pids())

    def kill_agent_processes(self, trial: TrialProcesses, workdir: str) -> None:
        """Kill the orphans that `trial` started after `end_setup`, and wait until they have ended.

        Args:
            trial: The trial whose agent has exited.
            workdir: The trial's workspace. It identifies an orphan that has neither its session nor its variables.
        """
        if not self._children.is_available:
            trial.kill_process_groups(trial.setup_session_count)
        if self._ignored_pids.issuperset(self._children.list_pids()):
            return
        with self._lock:
            while orphans := [pid for pid in self._children.list_pids() if self._is_agent_process(pid, trial, workdir)]:
                logger.debug("killing processes %s of the agent of trial %s", orphans, trial.id)
                for pid in orphans:
                    self._possible_owners.pop(pid, None)
                    self._kill_and_reap(pid)

    def _is_agent_process(self, pid: int, trial: TrialProcesses, workdir: str) -> bool:
        if pid in self._ignored_pids or pid in trial.setup_pids:
            return False
        owners = self._possible_owners.get(pid) or self._find_possible_owners(pid)
        if not owners or trial not in owners:
            return False
        if len(owners) > 1:
            directory = read_working_directory(pid)
            if not (directory and directory.is_relative_to(workdir)):
                return False
        if f"{SETUP_VARIABLE}=1".encode() in read_process_environment(pid):
            return False
        with suppress(OSError):
            return os.getsid(pid) not in trial.sessions[: trial.setup_session_count]
        return False

    def end_trial(self, trial: TrialProcesses) -> bool:
        """Kill the orphans of `trial` and stop tracking it.

        An orphan whose owner is unknown is killed when the last trial that could have started it ends.

        Returns:
            True if it is certain that no orphan existed.
        """
        if not self._children.is_available:
            trial.kill_process_groups()
        if self._ignored_pids.issuperset(self._children.list_pids()) and not self._possible_owners:
            self._running_trials.discard(trial)
            return self._children.is_available
        with self._lock:
            while orphans := [pid for pid in self._children.list_pids() if self._should_kill(pid, trial)]:
                logger.debug("killing orphaned processes %s of trial %s", orphans, trial.id)
                for pid in orphans:
                    self._possible_owners.pop(pid, None)
                    self._kill_and_reap(pid)
            self._running_trials.discard(trial)
        return False

    def _kill_and_reap(self, pid: int) -> None:
        try:
            os.kill(pid, 0)
        except OSError:  # It runs as another user, so it cannot be killed and waitpid would block forever.
            self._ignored_pids.add(pid)
            return
        for member in kill_process_tree(pid):
            with suppress(OSError):
                os.kill(member, 0)
                os.waitpid(member, 0)

    def _should_kill(self, pid: int, ending_trial: TrialProcesses) -> bool:
        if pid in self._ignored_pids:
            return False
        if pid not in self._possible_owners:
            owners = self._find_possible_owners(pid)
            if owners is None:
                return False
            self._possible_owners[pid] = owners
        running_owners = self._possible_owners[pid] & set(self._running_trials)
        return running_owners <= {ending_trial}

    def _find_possible_owners(self, pid: int) -> set[TrialProcesses] | None:
        """Return the trials that may have started `pid`, or None if it may not belong to any trial."""
        try:
            session_id = os.getsid(pid)
        except OSError:
            return None
        environment = read_process_environment(pid)
        running_trials = set(self._running_trials)
        if owners := {trial for trial in running_trials if trial.has_process(session_id, environment)}:
            return owners
        if session_id != os.getsid(0) and self._is_on_main_thread and len(_active_reapers) == 1:
            return running_trials
        return None
