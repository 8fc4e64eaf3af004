"""Access to the tables of runs and scenarios."""

from collections.abc import Iterable, Iterator

from ...contract import Run, UsageError, dump_canonical_json, suggest_name
from ..system.paths import format_path
from .database import Database
from .shards import join_shards

MAIN_SERIES = "main"
FOLLOW_UP_SUFFIX = "/follow-up"
INSERT_SCENARIO = "INSERT OR IGNORE INTO scenarios VALUES (?, ?)"

# A condition on `runs`. Without it, a shard that is part of a joined run would be counted twice.
_IS_NOT_JOINED = "id NOT IN (SELECT run FROM joined_shards)"
_NEWEST_FIRST = "ORDER BY started_at DESC, id DESC"
_UPSERT_RUN = """
    INSERT INTO runs VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (id) DO UPDATE
    SET updated_at = max(?4, updated_at + 1), body = ?5 WHERE body != ?5 AND (?6 OR ?4 > updated_at)
"""
# The fields that judging or rechecking sets after a run has ended.
_GRADING_FIELDS = ("judge", "judges", "scenario_judges", "fix_areas", "subject_kind", "thresholds", "suite_hash")


class RunTables(Database):
    """The part of `Store` that reads and writes runs and their scenarios."""

    def save_run(self, run: Run, scenarios: Iterable[tuple[str, bytes]] = (), *, updated_at: int | None = None) -> None:
        """Insert or update a run.

        Args:
            run: The run to save.
            scenarios: The hash and JSON of each of its scenarios.
            updated_at: The modification timestamp of a copy from another store. The copy replaces the stored run
                only if it is newer.
        """
        is_local_change = updated_at is None
        with self.begin_transaction() as connection:
            is_new_import = bool(updated_at) and not self.get_updated_at(run.id)
            timestamp = updated_at or self._generate_timestamp()
            body = dump_canonical_json(run.to_data())
            connection.execute(_UPSERT_RUN, (run.id, run.suite, run.started_at, timestamp, body, is_local_change))
            connection.executemany(INSERT_SCENARIO, scenarios)
            if run.shard:
                join_shards(connection, run.suite, [run.id] if is_new_import else [])
        # A joined run is never exported or uploaded, so its shards must carry these fields.
        for shard_id in run.joined or ():
            grading_fields = {name: getattr(run, name) for name in _GRADING_FIELDS}
            self.save_run(self.get_run(shard_id).model_copy(update=grading_fields))

    def get_run(self, name: str, suite: str | None = None) -> Run:
        """Return a stored run.

        Args:
            name: A run id, or `latest`.
            suite: The suite that `latest` refers to. None means any suite.

        Raises:
            UsageError: There is no such run.
        """
        if name == "latest" and (latest := next(self.iter_primary_runs(suite), None)):
            return latest
        if body := self._fetch_value("SELECT body FROM runs WHERE id = ?", name):
            return Run.model_validate_json(body)
        recent_ids = [run_id for (run_id,) in self.fetch_rows("SELECT id FROM runs ORDER BY started_at DESC LIMIT 10")]
        hint = suggest_name(name, recent_ids) if recent_ids and name != "latest" else "start one with 'evals run'"
        raise UsageError(f"there is no run '{name}' in {format_path(self.data_directory)}; {hint}")

    def get_next_start_time(self, now_ms: int) -> int:
        """Return `now_ms`, or a later time if needed for a new run to follow every stored run.

        Runs are ordered by start time. A clock can move back, and a merged run can come from a faster clock.
        """
        return max(now_ms, (self._fetch_value("SELECT max(started_at) FROM runs") or 0) + 1)

    def get_updated_at(self, run_id: str) -> int | None:
        """Return the modification timestamp of the run `run_id` in microseconds, or None if it is not stored."""
        return self._fetch_value("SELECT updated_at FROM runs WHERE id = ?", run_id)

    def get_part_ids(self, run_id: str) -> list[str]:
        """Return the ids under which the results of `run_id` are stored: those of its shards, or else its own."""
        rows = self.fetch_rows("SELECT run FROM joined_shards WHERE whole = ? ORDER BY run", run_id)
        return [shard_id for (shard_id,) in rows] or [run_id]

    def list_run_ids(self) -> set[str]:
        """Return the id of every stored run, including shards."""
        return {run_id for (run_id,) in self.fetch_rows("SELECT id FROM runs")}

    def iter_runs(self, suite: str | None = None) -> Iterator[Run]:
        """Iterate over the runs of `suite`, or of all suites, newest first. A joined run replaces its shards."""
        sql = f"SELECT id FROM runs WHERE (?1 IS NULL OR suite = ?1) AND {_IS_NOT_JOINED} {_NEWEST_FIRST}"
        return (self.get_run(run_id) for (run_id,) in self.fetch_rows(sql, suite))

    def iter_primary_runs(self, suite: str | None = None) -> Iterator[Run]:
        """Like `iter_runs(suite)`, but without the follow-up runs of baseline checks, which `latest` never means."""
        return (run for run in self.iter_runs(suite) if not run.series.endswith(FOLLOW_UP_SUFFIX))

    def iter_earlier_runs(self, run: Run, series: str) -> Iterator[Run]:
        """Iterate over the runs in `series` that precede `run` in its suite, newest first."""
        sql = (
            f"SELECT id FROM runs WHERE suite = ? AND {_IS_NOT_JOINED} AND (started_at, id) < (?, ?) "
            f"AND json_extract(CAST(body AS TEXT), '$.series') = ? {_NEWEST_FIRST}"
        )
        rows = self.fetch_rows(sql, run.suite, run.started_at, run.id, series)
        return (self.get_run(run_id) for (run_id,) in rows)

    def list_runs_until(self, last_run: Run, *, since_ms: int) -> list[Run]:
        """Return the suite's runs from the epoch time `since_ms` up to and including `last_run`, newest first."""
        sql = (
            f"SELECT body FROM runs WHERE suite = ? AND {_IS_NOT_JOINED} "
            f"AND started_at >= ? AND (started_at, id) <= (?, ?) {_NEWEST_FIRST}"
        )
        rows = self.fetch_rows(sql, last_run.suite, since_ms, last_run.started_at, last_run.id)
        return [Run.model_validate_json(body) for (body,) in rows]

    def expand_shards(self, runs: Iterable[Run]) -> Iterator[Run]:
        """Yield `runs` with each joined run replaced by its shards, which is the form that is exported and uploaded."""
        for run in runs:
            if run.joined:
                yield from map(self.get_run, run.joined)
            else:
                yield run

    def get_scenario(self, scenario_hash: str | None) -> bytes | None:
        """Return the JSON of the scenario with `scenario_hash` as it was graded, or None if it is not stored.

        Its scenario type and the profile's defaults are merged in.
        """
        return self._fetch_value("SELECT body FROM scenarios WHERE hash = ?", scenario_hash)
