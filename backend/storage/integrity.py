"""Verification of a run's traces against their seals, without parsing the traces."""

from itertools import batched

from ...contract import hash_bytes
from .store import Store

_TRACES_PER_QUERY = 16
_SELECT_CURRENT_POSITIONS = (
    "SELECT position, max(graded_at) FROM results WHERE run = ? GROUP BY trace ORDER BY position"
)
_SELECT_SEALS_AND_TRACES = """
    SELECT position, json_extract(CAST(results.body AS TEXT), '$.seal'), CAST(traces.body AS BLOB)
    FROM results LEFT JOIN traces ON traces.id = results.trace WHERE position IN ({})
"""


def verify_seals(store: Store, run_id: str) -> None:
    """Check that each trace of the run `run_id` in `store` is the one that was graded.

    Raises:
        UsageError: A trace is missing or was modified. The message names the first such trial.
    """
    positions = [
        position
        for part_id in store.get_part_ids(run_id)
        for position, _ in store.fetch_rows(_SELECT_CURRENT_POSITIONS, part_id)
    ]
    for batch in batched(positions, _TRACES_PER_QUERY, strict=False):
        sql = _SELECT_SEALS_AND_TRACES.format(",".join("?" for _ in batch))
        for position, seal, body in store.fetch_rows(sql, *batch):
            if hash_bytes(body or b"") != seal:
                # Loading the trace raises the error that names the trial.
                store.load_trace(store.get_result_at(position))
