"""Moves runs between local stores as archive files."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ...backend import Project, Store, format_path
from ...backend.storage.archive import ArchiveSummary, merge_archives, write_archive
from ...backend.storage.archive_overwrite import require_replaceable
from ...backend.system.atomic import write_atomically
from ...backend.system.disk import build_write_error
from ...backend.system.paths import StrPath
from ...contract import UsageError
from ...contract.events import EventHandler, ignore_event
lazy from ...report.data.run_selection import Since, select_runs

ARCHIVE_SUFFIX = ".evals.gz"


class ExportResult(NamedTuple):
    """The archive's path, which is None for stdout, and a summary of its contents."""

    path: Path | None
    summary: ArchiveSummary


def export(
    run: str | None = None,
    *,
    suite: str | None = None,
    everything: bool = False,
    since: Since | None = None,
    series: str | None = None,
    out: StrPath | None = None,
    root: StrPath | None = None,
    on_event: EventHandler = ignore_event,
) -> ExportResult:
    """Write runs and their traces to an archive that `merge` reads, like `evals export`.

    Args:
        run: A run id or "latest". Defaults to "latest" unless another parameter selects runs.
        suite: Without `run`, export every run of this suite.
        everything: Export every run of every suite.
        since: Export only runs since this age, such as "90d", or this date.
        series: Export only runs of this series.
        out: The archive file, or "-" for stdout. Defaults to `<run or suite>.evals.gz`. An existing file is
            replaced only if it is an archive whose contents are all in the local store.
        root: The project directory.
        on_event: Receives progress events.
    """
    selects_many = bool(everything or since or series)
    if run and selects_many:
        raise UsageError(f"'{run}' is one run, but --all, --since and --series select many; drop one or the other")
    if not (run or suite or selects_many):
        run = "latest"
    with select_runs(
        suite,
        run=run or None,
        since=since,
        series=series,
        rehearsals=True,
        follow_ups=True,
        root=root,
        on_event=on_event,
    ) as (store, runs):
        if not runs:
            directory = format_path(store.data_directory)
            raise UsageError(f"no run in {directory} matches, so there is nothing to export; see 'evals list'")
        if out == "-":
            return ExportResult(None, write_archive(store, runs, sys.stdout.buffer))
        default_stem = runs[0].id if run else suite or "history"
        path = Path(out or default_stem + ARCHIVE_SUFFIX)
        try:
            require_replaceable(store, path)
            with write_atomically(path) as file:
                return ExportResult(path, write_archive(store, runs, file))
        except OSError as error:
            raise build_write_error(path, error) from None


def merge(files: Sequence[StrPath], *, root: StrPath | None = None) -> ArchiveSummary:
    """Add the runs in the archives `files` to the local store of the project at `root`, like `evals merge`.

    Returns:
        A summary of what was new to the local store.
    """
    with Store(Project.find(root).data_directory) as store:
        return merge_archives(store, [Path(file) for file in files])


class ShardedRun(NamedTuple):
    """A run that is joined from shards: its id, its number of shards, and the indexes that are not merged yet."""

    run: str
    shards: int
    missing: list[int]


def find_sharded_runs(run_ids: Sequence[str], *, root: StrPath | None = None) -> list[ShardedRun]:
    """Return the joined runs in the project at `root` that include a shard with one of `run_ids`."""
    sharded_runs: list[ShardedRun] = []
    with Store(Project.find(root).data_directory) as store:
        for run in store.iter_runs():
            if set(run.storage_ids).isdisjoint(run_ids):
                continue
            shards = [part.shard for part in store.expand_shards([run]) if part.shard]
            if shards:
                shard_count = max(shard.count for shard in shards)
                missing = set(range(1, shard_count + 1)) - {shard.index for shard in shards}
                sharded_runs.append(ShardedRun(run.id, shard_count, sorted(missing)))
    return sharded_runs
