"""Access to the tables of traces and results."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ...contract import SealedTrace, TrialResult, dump_canonical_json
from .runs import INSERT_SCENARIO, RunTables

_INSERT_TRACE = "INSERT OR IGNORE INTO traces VALUES (?, ?, ?, ?)"
_INSERT_RESULT = "INSERT OR IGNORE INTO results (run, trace, graded_at, body) VALUES (?, ?, ?, ?)"


class Grading(NamedTuple):
    """A row of the `results` table. Of a trace's gradings, the one with the greatest `graded_at` is current."""

    run: str
    trace: str
    graded_at: int
    body: bytes

    def parse_result(self) -> TrialResult:
        """Deserialize `body`."""
        return TrialResult.model_validate_json(self.body)


class Revision(NamedTuple):
    """A value that changes whenever a run gains a grading."""

    grading_count: int
    last_graded_at: int
    """The timestamp of the newest grading, or 0 if there is none."""


@dataclass(slots=True)
class _PendingAttempt:
    sealed: SealedTrace
    result_json: bytes
    position: int | None = None
    """The result's row id, set once it is committed."""


def describe_trial(result: TrialResult) -> str:
    """Return the name by which error messages refer to the trial of `result`."""
    return f"{result.scenario} (trial {result.trial}, {result.agent})"


class ResultTables(RunTables):
    """The part of `Store` that reads and writes traces and their gradings."""

    def __init__(self, data_directory: Path, *, create: bool = True) -> None:
        super().__init__(data_directory, create=create)
        self._pending_attempts: deque[_PendingAttempt] = deque()

    def save_attempt(self, sealed: SealedTrace, result: TrialResult) -> int:
        """Commit the trace `sealed` with its first `result`, and return the position for `get_result_at`.

        Attempts that arrive while another thread is committing share the next commit. Each caller blocks until its
        own attempt is committed.
        """
        attempt = _PendingAttempt(sealed, dump_canonical_json(result.to_data()))
        self._pending_attempts.append(attempt)
        with self._lock:
            if attempt.position is None:
                self._commit_pending_attempts()
        return attempt.position or 0

    def _commit_pending_attempts(self) -> None:
        batch = list(self._pending_attempts)
        positions: list[int | None] = []
        with self.begin_transaction() as connection:
            for attempt in batch:
                trace = attempt.sealed.trace
                connection.execute(_INSERT_TRACE, (trace.id, trace.run, attempt.sealed.seal, attempt.sealed.body))
                row = (trace.run, trace.id, self._generate_timestamp(), attempt.result_json)
                positions.append(connection.execute(_INSERT_RESULT, row).lastrowid)
        for position in positions:
            self._pending_attempts.popleft().position = position
        self._schedule_checkpoint(len(batch))

    def save_results(self, run_id: str, results: Iterable[TrialResult]) -> None:
        """Add `results` to the run `run_id` as new gradings. Earlier gradings of the same traces are kept."""
        with self.begin_transaction() as connection:
            part_ids = self.get_part_ids(run_id)
            self._last_timestamp = max(self._last_timestamp, self.get_revision(run_id).last_graded_at)
            for result in results:
                part_id = run_id
                if part_ids != [run_id]:
                    part_id = self.fetch_rows("SELECT run FROM traces WHERE id = ?", result.trace)[0][0]
                row = (part_id, result.trace, self._generate_timestamp(), dump_canonical_json(result.to_data()))
                connection.execute(_INSERT_RESULT, row)

    def import_grading(self, grading: Grading, sealed: SealedTrace | None, scenario: bytes | None) -> bool:
        """Add a grading from another store, and return whether it was new.

        Args:
            grading: The grading, with its original timestamp.
            sealed: Its trace, if the sender included it.
            scenario: The JSON of its scenario, if the sender included it.
        """
        result = grading.parse_result()
        with self.begin_transaction() as connection:
            if sealed:
                connection.execute(_INSERT_TRACE, (sealed.trace.id, grading.run, sealed.seal, sealed.body))
            if scenario and result.scenario_hash:
                connection.execute(INSERT_SCENARIO, (result.scenario_hash, scenario))
            return connection.execute(_INSERT_RESULT, grading).rowcount > 0

    def get_result_at(self, position: int) -> TrialResult:
        """Return the result at the `position` that `save_attempt` returned."""
        return TrialResult.model_validate_json(
            self._fetch_value("SELECT body FROM results WHERE position = ?", position)
        )

    def list_gradings(self, run_id: str, *, after: int = 0) -> list[Grading]:
        """Return every grading of the run `run_id` whose timestamp is greater than `after`, oldest first."""
        sql = (
            "SELECT run, trace, graded_at, body FROM results WHERE run = ? AND graded_at > ? ORDER BY graded_at, trace"
        )
        return [Grading(*row) for part_id in self.get_part_ids(run_id) for row in self.fetch_rows(sql, part_id, after)]

    def list_results(self, run_id: str) -> list[TrialResult]:
        """Return the current result of each attempt in the run `run_id`."""
        current_gradings = {grading.trace: grading for grading in self.list_gradings(run_id)}
        return [grading.parse_result() for grading in current_gradings.values()]

    def get_revision(self, run_id: str) -> Revision:
        """Return the number of gradings of the run `run_id`, and the timestamp of the newest."""
        sql = "SELECT count(*), coalesce(max(graded_at), 0) FROM results WHERE run = ?"
        rows = [self.fetch_rows(sql, part_id)[0] for part_id in self.get_part_ids(run_id)]
        return Revision(sum(count for count, _ in rows), max(graded_at for _, graded_at in rows))

    def count_gradings(self, part_id: str) -> int:
        """Return the number of gradings stored directly under `part_id`. A joined run has none."""
        return self._fetch_value("SELECT count(*) FROM results WHERE run = ?", part_id)

    def get_seal(self, trace_id: str) -> str | None:
        """Return the seal of the trace `trace_id`, or None if it is not stored."""
        return self._fetch_value("SELECT seal FROM traces WHERE id = ?", trace_id)

    def load_trace(self, result: TrialResult) -> SealedTrace:
        """Return the trace that `result` graded.

        Raises:
            UsageError: The trace is missing or does not match the seal in `result`.
        """
        body = self._fetch_value("SELECT CAST(body AS BLOB) FROM traces WHERE id = ?", result.trace)
        return SealedTrace.from_stored(body or b"", result.seal, describe_trial(result))
