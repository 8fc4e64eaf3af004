"""Export and merge of complete runs, for moving history between local stores that share no Langfuse server."""

import gzip
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from pydantic import ValidationError

from ...contract import Run, UsageError, dump_canonical_json
from ...contract.base import Record
from ..system.paths import format_path
from .archive_format import CORRUPT_ARCHIVE_MESSAGE, ArchiveRecord, read_records, write_records
from .bundle import pack_bundle, unpack_bundle
from .labels import LabelRow, export_labels, import_label
from .store import Store


class _TimestampedRun(Record):
    """The payload of a `run` record."""

    run: Run
    updated_at: int


@dataclass(slots=True)
class ArchiveSummary:
    """The run ids and the numbers of gradings and labels that an export contains, or that a merge changed."""

    runs: list[str] = field(default_factory=list[str])
    gradings: int = 0
    labels: int = 0


def write_archive(store: Store, runs: Iterable[Run], file: BinaryIO, *, after: int = 0) -> ArchiveSummary:
    """Write an export file, with one trace in memory at a time. The same runs always produce the same bytes.

    Args:
        store: The store that contains `runs`.
        runs: The runs to export.
        file: The binary file to write to.
        after: Gradings whose timestamp is not greater than this are omitted.
    """
    summary = ArchiveSummary()
    write_records(file, _generate_records(store, runs, after, summary))
    return summary


def _generate_records(
    store: Store, runs: Iterable[Run], after: int, summary: ArchiveSummary
) -> Iterator[ArchiveRecord]:
    """Yield the records of `runs`, and count them in `summary`."""
    for run in store.expand_shards(runs):
        summary.runs.append(run.id)
        timestamped_run = {"run": run.to_data(), "updated_at": store.get_updated_at(run.id)}
        yield ArchiveRecord(b"run", dump_canonical_json(timestamped_run))
        exported_traces: set[str] = set()
        for grading in store.list_gradings(run.id, after=after):
            summary.gradings += 1
            bundle = pack_bundle(store, grading, with_trace=grading.trace not in exported_traces)
            yield ArchiveRecord(b"grading", bundle)
            exported_traces.add(grading.trace)
        for label in export_labels(store, run.id):
            summary.labels += 1
            yield ArchiveRecord(b"label", dump_canonical_json(label))


def merge_archives(store: Store, paths: Sequence[Path]) -> ArchiveSummary:
    """Add the contents of the export files at `paths` to `store`, and return what was new.

    Raises:
        UsageError: A file is invalid or conflicts with the store. Nothing is merged from any of the files.
    """
    validator = _ArchiveValidator(store)
    errors = [f"{format_path(path)}: {error}" for path in paths if (error := validator.find_error(path))]
    if errors:
        raise UsageError(*errors, "Nothing was merged.")
    changes = ArchiveSummary()
    for path in paths:
        _merge_archive(store, path, changes)
    return changes


def _merge_archive(store: Store, path: Path, changes: ArchiveSummary) -> None:
    run_id = ""
    for kind, payload in read_records(path):
        if kind == b"run":
            timestamped = _TimestampedRun.model_validate_json(payload)
            run_id = timestamped.run.id
            previous_updated_at = store.get_updated_at(run_id)
            store.save_run(timestamped.run, updated_at=timestamped.updated_at)
            is_new = store.get_updated_at(run_id) != previous_updated_at
        elif kind == b"label":
            is_new = import_label(store, LabelRow.model_validate_json(payload))
            changes.labels += is_new
        else:
            is_new = store.import_grading(*unpack_bundle(payload))
            changes.gradings += is_new
        if is_new and run_id not in changes.runs:
            changes.runs.append(run_id)


class _ArchiveValidator:
    """Reads export files to their end, and checks them against the store and each other. It writes nothing."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._seal_by_trace: dict[str, str] = {}
        self._newest_by_run: dict[str, _TimestampedRun] = {}
        self._graded_pairs_by_run: dict[str, set[tuple[str, str]]] = {}

    def find_error(self, path: Path) -> str | None:
        """Return the reason why the file at `path` cannot be merged, or None if it can."""
        if not path.is_file():
            return "it is not a file" if path.exists() else "there is no such file"
        try:
            self._validate_file(path)
        except UsageError as error:
            return str(error)
        except gzip.BadGzipFile, EOFError, zlib.error:
            return CORRUPT_ARCHIVE_MESSAGE
        except ValidationError:
            return "the file is corrupt, or was written by a newer trace-evals"
        except OSError as error:
            return f"the file cannot be read ({error.strerror})"
        return None

    def _validate_file(self, path: Path) -> None:
        run_ids: list[str] = []
        for kind, payload in read_records(path):
            if kind == b"run":
                timestamped = _TimestampedRun.model_validate_json(payload)
                self._record_run(timestamped)
                run_ids.append(timestamped.run.id)
            elif kind == b"label":
                LabelRow.model_validate_json(payload)
            else:
                self._record_grading(payload, run_ids[-1] if run_ids else None)
        for run_id in run_ids:
            run = self._newest_by_run[run_id].run
            scenarios = set(run.scenarios)
            for scenario, agent in self._graded_pairs_by_run[run_id]:
                if scenario not in scenarios or agent not in run.agents:
                    raise _build_divergence_error(run_id)

    def _record_run(self, timestamped: _TimestampedRun) -> None:
        run_id = timestamped.run.id
        if run_id not in self._newest_by_run:
            if stored_updated_at := self._store.get_updated_at(run_id):
                stored_run = self._store.get_run(run_id)
                self._newest_by_run[run_id] = _TimestampedRun(run=stored_run, updated_at=stored_updated_at)
            else:
                self._newest_by_run[run_id] = timestamped
            results = self._store.list_results(run_id)
            self._graded_pairs_by_run[run_id] = {(result.scenario, result.agent) for result in results}
        if timestamped.updated_at > self._newest_by_run[run_id].updated_at:
            self._newest_by_run[run_id] = timestamped

    def _record_grading(self, payload: bytes, run_id: str | None) -> None:
        grading, sealed, _ = unpack_bundle(payload)
        if grading.run != run_id or not (sealed or grading.trace in self._seal_by_trace):
            raise UsageError(CORRUPT_ARCHIVE_MESSAGE)
        result = grading.parse_result()
        expected_seal = self._seal_by_trace.setdefault(
            grading.trace, self._store.get_seal(grading.trace) or result.seal
        )
        if result.seal != expected_seal:
            raise _build_divergence_error(grading.run)
        self._graded_pairs_by_run[grading.run].add((result.scenario, result.agent))


def _build_divergence_error(run_id: str) -> UsageError:
    return UsageError(f"run {run_id} was resumed in two local stores, and the copies differ; merge only one of them")
