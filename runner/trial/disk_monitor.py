"""Detects a full disk, so that it neither wastes paid trials nor counts as a failure of the subject."""

import os
import re
import resource
import time
from collections.abc import Iterator
from pathlib import Path

from ...backend import format_path
from ...backend.system.disk import MIN_FREE_BYTES, DiskFullError, get_free_bytes, is_disk_full
from ...contract import Evidence
from ..transcripts import Transcript

_LOW_SPACE_BYTES = 2**30
"""With more free space than this, a "no space left" message in a trial's output refers to another disk."""
_CACHE_SECONDS = 0.05
"""How long a result above `_LOW_SPACE_BYTES` is cached, to avoid a `statvfs` call per trial."""
_DISK_FULL_PATTERN = re.compile("no space left on device|ENOSPC|disk is full", re.IGNORECASE)
_QUOTA_PATTERN = re.compile("Disk quota exceeded|EDQUOT|File size limit exceeded|File too large|EFBIG")


class DiskSpaceMonitor:
    """Checks the free space for the workspaces and the local store.

    A full workspace disk is remembered for the rest of the run, because the trial that filled it frees the space
    when it ends.

    Args:
        run_id: The run to name in the `--resume` hint.
        temp_directory: The directory that contains the workspaces.
        data_directory: The directory of the local store, if this process saves trials.
    """

    def __init__(self, run_id: str, temp_directory: str, data_directory: Path | None) -> None:
        self._run_id = run_id
        self._temp_directory = temp_directory
        self._data_directory = data_directory
        self._full_directory: str | None = None
        self._cache_expires_at = 0.0

    def check_free_space(self) -> DiskFullError | None:
        """Return the error that prevents new trials from starting, or None if there is enough space."""
        if not self._full_directory:
            if time.monotonic() < self._cache_expires_at:
                return None
            if is_disk_full(self._temp_directory):
                self._full_directory = os.path.dirname(self._temp_directory)
        if self._full_directory:
            return self._build_error(f"the workspace directory {self._full_directory}", "free disk space or set TMPDIR")
        if self._data_directory and is_disk_full(self._data_directory):
            return self._build_error(f"the local store {format_path(self._data_directory)}", "free disk space")
        directories = filter(None, (self._temp_directory, self._data_directory))
        if all(get_free_bytes(directory) > _LOW_SPACE_BYTES for directory in directories):
            self._cache_expires_at = time.monotonic() + _CACHE_SECONDS
        return None

    def _build_error(self, location: str, hint: str) -> DiskFullError:
        return DiskFullError(
            f"the disk of {location} is full, so no more trials were started; "
            f"{hint}, then run 'evals run --resume {self._run_id}'"
        )

    def record_disk_full_fault(
        self, transcript: Transcript, evidence: Evidence, working_directory: Path | None
    ) -> None:
        """Record a harness fault if a workspace disk filled up. Call this before the trial's files are removed.

        Args:
            transcript: The trial's transcript, which receives the fault.
            evidence: The trial's evidence, whose command output may report a full disk.
            working_directory: The task's fixed working directory, if it has one.
        """
        if not self._full_directory and _has_filled_up(self._temp_directory, transcript, evidence):
            self._full_directory = os.path.dirname(self._temp_directory)
        if not self._full_directory and working_directory and _has_filled_up(working_directory, transcript, evidence):
            self._full_directory = str(working_directory)
        if self._full_directory:
            transcript.fault = None  # Any other fault is a consequence of this one.
            transcript.record_fault("harness", f"the disk of {self._full_directory} filled up during the trial")
        elif _has_exceeded_quota(transcript, evidence):
            transcript.record_fault("harness", "a command exceeded the disk quota or `ulimit -f`")


def _has_exceeded_quota(transcript: Transcript, evidence: Evidence) -> bool:
    """A quota is not visible in the free space, so only the error of a failed local process shows it."""
    outputs = [f"{call.output} {call.stderr}" for call in transcript.tool_calls if call.command and call.is_error]
    processes = filter(None, [transcript.process, *(evidence.verifications or ())])
    outputs += (process.stderr for process in processes if process.exit_code)
    for output in outputs:
        if match := _QUOTA_PATTERN.search(output):
            is_quota = match[0] in ("Disk quota exceeded", "EDQUOT")
            if is_quota or resource.getrlimit(resource.RLIMIT_FSIZE)[0] != resource.RLIM_INFINITY:
                return True
    return False


def _has_filled_up(directory: str | Path, transcript: Transcript, evidence: Evidence) -> bool:
    free_bytes = get_free_bytes(directory)
    if free_bytes < MIN_FREE_BYTES:
        return True
    # Installers delete their partial files after ENOSPC, so the error message counts even if some space is free.
    return free_bytes < _LOW_SPACE_BYTES and any(
        _DISK_FULL_PATTERN.search(output) for output in _iter_outputs(transcript, evidence) if output
    )


def _iter_outputs(transcript: Transcript, evidence: Evidence) -> Iterator[str | None]:
    yield transcript.answer
    if transcript.fault:
        yield transcript.fault.message
    for call in transcript.tool_calls:
        yield call.output
    for process in filter(None, [transcript.process, *(evidence.verifications or ())]):
        yield process.stdout
        yield process.stderr
