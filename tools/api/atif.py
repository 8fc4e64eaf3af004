"""Exports a run's trials as ATIF trajectories, one file per trial."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from ...backend.system.paths import StrPath
from ...contract import TrialResult, UsageError
from ...contract.events import EventHandler, ignore_event
from ...runner.transcripts.atif.writer import to_atif
from .stored_runs import show, traces

_MAX_LABEL_LENGTH = 150


class AtifExportResult(NamedTuple):
    """The output directory, and the files that were written in it."""

    directory: Path
    files: list[Path]


def export_atif(
    run: str = "latest",
    *,
    out: StrPath | None = None,
    root: StrPath | None = None,
    on_event: EventHandler = ignore_event,
) -> AtifExportResult:
    """Write each trial of a run as an ATIF file, like `evals export --format atif`.

    Args:
        run: A run id or "latest".
        out: The output directory. Defaults to `<run id>-atif`.
        root: The project directory.
        on_event: Receives progress events.
    """
    summary = show(run, root=root, on_event=on_event)
    trials = summary.every_trial
    directory = Path(out or f"{summary.run.id}-atif")
    files = [directory / _build_file_name(trial) for trial in trials]
    try:
        directory.mkdir(parents=True, exist_ok=True)
        for file, trial, trace in zip(files, trials, traces(trials, root=root), strict=True):
            file.write_text(json.dumps(to_atif(trace, trial), ensure_ascii=False, indent=1) + "\n", "utf-8")
    except OSError as error:
        raise UsageError(f"{directory}: cannot be written ({error.strerror}); give --out a directory") from None
    return AtifExportResult(directory, files)


def _build_file_name(trial: TrialResult) -> str:
    """Include the trace id, which distinguishes names that differ only in characters that were replaced."""
    label = re.sub(r"[^A-Za-z0-9_+-]+", "-", f"{trial.scenario}_{trial.agent}")[:_MAX_LABEL_LENGTH]
    return f"{label}_{trial.trial}_{trial.trace[:8]}.json"
