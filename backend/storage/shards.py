"""Joining of stored shards into one run.

A joined run has no results of its own. It is derived from the shards in a store, so it is rebuilt whenever a shard is
saved and is never exported or uploaded.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence

from ...contract import Run, dump_canonical_json, hash_json
from ...contract.results.run import Shard

# Outside a CI pipeline, shards that start further apart than this belong to different runs.
_MAX_START_GAP_MS = 12 * 3600 * 1000
_SELECT_RUNS_WITH_KEY = "SELECT body FROM runs WHERE suite = ? AND json_extract(CAST(body AS TEXT), ?) IS NOT NULL"


def are_sibling_shards(parts: Sequence[Run], run: Run, shard: Shard) -> bool:
    """Return whether all `parts` are other shards of the same filtered run.

    Args:
        parts: Stored runs.
        run: The filtered run that is about to start.
        shard: The shard of `run` that this process will execute.
    """
    return all(_is_sibling_shard(part, run, shard) for part in parts)


def _is_sibling_shard(part: Run, run: Run, shard: Shard) -> bool:
    if not (part.shard and part.selection.scenarios):
        return False
    if part.shard.count != shard.count or part.shard.pipeline != shard.pipeline:
        return False
    if shard.pipeline:
        return True
    return part.shard.index != shard.index and run.started_at - part.started_at <= _MAX_START_GAP_MS


def join_shards(connection: sqlite3.Connection, suite: str, imported_ids: Sequence[str]) -> None:
    """Rebuild the joined runs of a suite from its stored shards.

    Args:
        connection: A connection with an open write transaction.
        suite: The name of the suite.
        imported_ids: The ids of shards that have just been imported from another store.
    """
    shards = _load_runs_with_key(connection, suite, "$.shard")
    existing_runs = _load_runs_with_key(connection, suite, "$.joined")
    collected_ids = {*imported_ids, *(part_id for run in existing_runs for part_id in run.storage_ids)}
    joined_runs = {run.id: run for run in _build_joined_runs(shards, collected_ids)}
    existing_ids = {run.id for run in existing_runs}
    for stale_id in existing_ids - joined_runs.keys():
        connection.execute("DELETE FROM runs WHERE id = ?", (stale_id,))
        connection.execute("DELETE FROM joined_shards WHERE whole = ?", (stale_id,))
    for run in joined_runs.values():
        if run.id in existing_ids:
            continue
        row = (run.id, suite, run.started_at, run.started_at * 1000, dump_canonical_json(run.to_data()))
        connection.execute("INSERT INTO runs VALUES (?, ?, ?, ?, ?)", row)
        memberships = [(part_id, run.id) for part_id in run.storage_ids]
        connection.executemany("INSERT INTO joined_shards VALUES (?, ?)", memberships)


def _load_runs_with_key(connection: sqlite3.Connection, suite: str, json_path: str) -> list[Run]:
    rows = connection.execute(_SELECT_RUNS_WITH_KEY, (suite, json_path))
    return [Run.model_validate_json(body) for (body,) in rows]


def _group_shards(shards: Iterable[Run]) -> list[dict[int, Run]]:
    """Partition `shards` into the sets that form one run each. Each set is keyed by shard index."""
    sets_by_group: dict[str, list[dict[int, Run]]] = {}
    for run in sorted(shards, key=lambda run: (run.started_at, run.id)):
        shard = run.shard
        if shard is None:
            continue
        shard_sets = sets_by_group.setdefault(shard.group, [{}])
        is_late = any(run.started_at - other.started_at > _MAX_START_GAP_MS for other in shard_sets[-1].values())
        # Within one pipeline, a repeated index is a retried CI job, and it replaces the earlier shard.
        if not shard.pipeline and (is_late or shard.index in shard_sets[-1]):
            shard_sets.append({})
        shard_sets[-1][shard.index] = run
    return [shard_set for shard_sets in sets_by_group.values() for shard_set in shard_sets]


def _build_joined_runs(shards: Iterable[Run], collected_ids: set[str]) -> Iterator[Run]:
    """Yield a joined run for each set of `shards` that belong together.

    A single shard is not joined in the store where it ran. If it is in `collected_ids`, it came from another store and
    is joined even alone, so that the scenarios of the missing shards are reported as not run.
    """
    for shard_set in _group_shards(shards):
        shard_ids = [shard_set[index].id for index in sorted(shard_set)]
        if len(shard_ids) == 1 and shard_ids[0] not in collected_ids:
            continue
        newest = max(shard_set.values(), key=lambda run: run.started_at)
        changes = {
            "id": f"{newest.id.rpartition('-')[0]}-{hash_json(shard_ids)[:6]}",
            "started_at": newest.started_at + 1,
            "scenarios": newest.shard and newest.shard.all_scenarios,
            "shard": None,
            "joined": shard_ids,
        }
        yield newest.model_copy(update=changes)
