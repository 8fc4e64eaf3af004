"""Records attempts whose `cleanup` has not run, so that it runs before the scenario's next attempt in any run."""

import os
from collections.abc import Callable, Generator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from ...backend import RunInterruptedError, Task
from ...backend.system.locks import acquire_lock
from ...contract import hash_json
from .cleanup_journal import JOURNAL_DIRECTORY_NAME

type CleanupFailures = dict[str, list[str]]
"""The error messages of the pending cleanups that ran, by trace id."""


class PendingCleanup(NamedTuple):
    """An attempt whose `cleanup` must run."""

    trace_id: str
    sandboxed: bool


def has_cleanup(task: Task) -> bool:
    """Return whether `task` or its profile has `cleanup` commands."""
    return bool(task.scenario.cleanup or task.case.profile.cleanup)


@contextmanager
def track_cleanup(
    data_directory: Path, task: Task, attempt: PendingCleanup, run_cleanup: Callable[[PendingCleanup], list[str]]
) -> Generator[CleanupFailures]:
    """Run the pending cleanups of a scenario, and keep a locked marker file for an attempt until the block exits.

    The marker remains if the process dies, or if the block raises anything but `RunInterruptedError`.

    Args:
        data_directory: The directory of the local store.
        task: The task to attempt.
        attempt: The attempt that runs, with its cleanup, in the block.
        run_cleanup: Runs the cleanup of an earlier attempt, and returns its error messages.
    """
    directory = data_directory / JOURNAL_DIRECTORY_NAME
    directory.mkdir(exist_ok=True)
    prefix = hash_json([task.case.profile.name, task.scenario.id])[:16]
    marker = directory / f"{prefix}.{attempt.trace_id}.{'sandbox' if attempt.sandboxed else 'host'}"
    failures: CleanupFailures = {}
    with ExitStack() as stack:
        # Concurrent attempts wait here until the pending cleanups have ended.
        with _lock_path(directory, wait=True):
            for path in sorted(directory.glob(f"{prefix}.*")):
                with _lock_path(path, wait=False) as is_abandoned:
                    if is_abandoned:
                        _, trace_id, location = path.name.split(".")
                        failures[trace_id] = run_cleanup(PendingCleanup(trace_id, location == "sandbox"))
                        path.unlink()
            marker.touch()
            stack.enter_context(_lock_path(marker, wait=True))
        try:
            yield failures
        except RunInterruptedError:
            marker.unlink(missing_ok=True)
            raise
        marker.unlink(missing_ok=True)


@contextmanager
def _lock_path(path: Path, *, wait: bool) -> Generator[bool]:
    """Yield whether the lock was acquired. It is not if `path` no longer exists."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        yield False
        return
    try:
        yield acquire_lock(descriptor, path, wait=wait)
    finally:
        os.close(descriptor)
