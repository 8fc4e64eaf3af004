"""The trials that a run is executing now, shared with other processes through a snapshot file.

The writer holds a file lock for as long as it runs, so the snapshot of a killed process is ignored.
"""

import fcntl
from collections.abc import Callable, Generator
from contextlib import contextmanager
from pathlib import Path

from ...contract import Step, dump_canonical_json, parse_json
from ...contract.base import Record
from ..system.atomic import write_atomically
from ..system.locks import acquire_lock


class RunningTrial(Record):
    """An unfinished attempt, with its latest steps. Their text is redacted and truncated."""

    scenario: str
    agent: str
    trial: int
    started_at: int
    steps: list[Step]


@contextmanager
def open_snapshot_writer(data_directory: Path, run_id: str) -> Generator[Callable[[list[RunningTrial]], None]]:
    """Mark the run `run_id` in `data_directory` as in progress, and yield a function that replaces its snapshot."""
    lock_path, snapshot_path = _get_paths(data_directory, run_id)

    def write_snapshot(trials: list[RunningTrial]) -> None:
        with write_atomically(snapshot_path) as file:
            file.write(dump_canonical_json([trial.to_data() for trial in trials]))

    lock_path.parent.mkdir(exist_ok=True)
    snapshot_path.unlink(missing_ok=True)
    with lock_path.open("w") as lock_file:
        acquire_lock(lock_file.fileno(), lock_path, wait=True)
        try:
            yield write_snapshot
        finally:
            snapshot_path.unlink(missing_ok=True)
            lock_path.unlink(missing_ok=True)


def load_running_trials(data_directory: Path, run_id: str) -> list[RunningTrial] | None:
    """Return the running trials of the run `run_id` in `data_directory`, or None if no process is executing it."""
    lock_path, snapshot_path = _get_paths(data_directory, run_id)
    try:
        with lock_path.open() as lock_file:
            fcntl.flock(lock_file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        try:
            return list(map(RunningTrial.model_validate, parse_json(snapshot_path.read_bytes())))
        except FileNotFoundError:
            return []
    except FileNotFoundError:
        pass
    return None


def _get_paths(data_directory: Path, run_id: str) -> tuple[Path, Path]:
    directory = data_directory / "locks"
    return directory / f"{run_id}.running", directory / f"{run_id}.running.json"
