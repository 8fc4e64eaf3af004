"""Decide whether an export may replace an existing file without losing data."""

import gzip
import zlib
from pathlib import Path

from pydantic import ValidationError

from ...contract import UsageError, parse_json
from ...contract.formatting import format_count
from ..system.paths import format_path
from .archive_format import read_records
from .bundle import unpack_bundle
from .labels import LabelRow, export_labels
from .store import Store


def require_replaceable(store: Store, path: Path) -> None:
    """Raise `UsageError` unless `path` is missing, empty, or an archive whose contents are all in `store`."""
    if not (path.is_file() and path.stat().st_size):
        return
    name = format_path(path)
    try:
        run_ids = _find_runs_with_missing_data(store, path)
    except UsageError, ValidationError, gzip.BadGzipFile, EOFError, zlib.error, LookupError, TypeError:
        raise UsageError(
            f"{name} exists and is not an archive that this release can read, so it was not replaced; "
            "delete it, or give --out another path"
        ) from None
    if run_ids:
        raise UsageError(
            f"{name} has data of {format_count(len(run_ids), 'run')} that the local store lacks, such as {run_ids[0]}, "
            f"so it was not replaced; run 'evals merge {name}' first, or give --out another path"
        )


def _find_runs_with_missing_data(store: Store, path: Path) -> list[str]:
    """Return the ids of the runs in the archive `path` that `store` lacks, or of which it lacks a grading or label."""
    missing_ids: dict[str, None] = {}
    run_id = ""
    stored_gradings: set[tuple[str, int]] = set()
    stored_label_times: dict[tuple[str, str], int] = {}
    for kind, payload in read_records(path):
        if kind == b"run":
            run_id = str(parse_json(payload)["run"]["id"])
            stored_gradings = {(grading.trace, grading.graded_at) for grading in store.list_gradings(run_id)}
            labels = map(LabelRow.model_validate, export_labels(store, run_id))
            stored_label_times = {(label.trace, label.source): label.labelled_at for label in labels}
            is_stored = store.get_updated_at(run_id) is not None
        elif kind == b"label":
            label = LabelRow.model_validate_json(payload)
            is_stored = stored_label_times.get((label.trace, label.source), -1) >= label.labelled_at
        else:
            grading, _, _ = unpack_bundle(payload)
            is_stored = (grading.trace, grading.graded_at) in stored_gradings
        if not is_stored:
            missing_ids[run_id] = None
    return list(missing_ids)
