"""Record and replay the changes that a local server makes to the workspace, because checks inspect those files."""

import base64
import os
import shutil
import stat
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ....backend.system.paths import MAX_FILE_BYTES
from .models import FileChanges, SavedFile
from .session import CassetteSession

_TIMESTAMP_RESOLUTION_NS = 10_000_000


class _FileState(NamedTuple):
    size_bytes: int
    ctime_ns: int
    mode: int


_DIRECTORY_STATE = _FileState(-1, 0, 0)


class WorkspaceWatcher:
    """Detects changes in the workspace of the trial that `session` records."""

    def __init__(self, session: CassetteSession) -> None:
        self._session = session
        self._workspace = session.trial.workdir
        self._snapshot: dict[str, _FileState] = {}
        self._remaining_bytes = MAX_FILE_BYTES

    def take_snapshot(self) -> None:
        """Record the state that `collect_changes` compares against."""
        self._snapshot = self._scan_workspace()
        # File timestamps are coarse, so a second write within one clock tick would not be detected.
        latest_ctime_ns = max((state.ctime_ns for state in self._snapshot.values()), default=0)
        if time.time_ns() - latest_ctime_ns < _TIMESTAMP_RESOLUTION_NS:
            time.sleep(_TIMESTAMP_RESOLUTION_NS / 1e9)

    def collect_changes(self) -> dict[str, Any]:
        """Return the changes since `take_snapshot`, in the serialized form of `FileChanges`.

        Raises:
            ValueError: The total size of the changed files exceeds the limit for a cassette.
        """
        current_states = self._scan_workspace()
        changes: dict[str, Any] = dict.fromkeys(self._snapshot.keys() - current_states.keys())
        for name, state in current_states.items():
            if self._snapshot.get(name) != state:
                changes[name] = self._serialize_file(name, state)
        return {self._session.to_template(name): changes[name] for name in sorted(changes)}

    def _scan_workspace(self) -> dict[str, _FileState]:
        """Return the state of each path. Symlinks are skipped, because the harness can read what the sandbox hides."""
        states: dict[str, _FileState] = {}
        for directory, subdirectories, files in os.walk(self._workspace):
            for entry in (*subdirectories, *files):
                path = f"{directory}/{entry}"
                name = path[len(self._workspace) + 1 :]
                with suppress(FileNotFoundError):
                    stat_result = os.lstat(path)
                    if stat.S_ISDIR(stat_result.st_mode):
                        states[name] = _DIRECTORY_STATE
                    elif stat.S_ISREG(stat_result.st_mode):
                        states[name] = _FileState(stat_result.st_size, stat_result.st_ctime_ns, stat_result.st_mode)
        return states

    def _serialize_file(self, name: str, state: _FileState) -> dict[str, Any]:
        if state is _DIRECTORY_STATE:
            return {}
        self._remaining_bytes -= state.size_bytes
        if self._remaining_bytes < 0:
            raise ValueError(f"the files that the server wrote exceed the limit of {MAX_FILE_BYTES >> 20} MB")
        content = _resolve_in_workspace(self._workspace, name).read_bytes()
        is_executable = bool(state.mode & stat.S_IXUSR)
        try:
            return {"executable": is_executable, "lines": self._session.to_template(content.decode()).split("\n")}
        except UnicodeDecodeError:
            redacted = self._session.trial.run_context.redactor.redact_text(content.decode("latin-1"))
            return {"executable": is_executable, "base64": base64.b64encode(redacted.encode("latin-1"))}


def apply_file_changes(session: CassetteSession, changes: FileChanges) -> None:
    """Apply `changes` to the workspace of the trial that `session` replays.

    Raises:
        OSError: A file cannot be written, or its path resolves outside the workspace.
    """
    for name, saved_file in sorted(changes.items()):
        path = _resolve_in_workspace(session.trial.workdir, session.render_template(name))
        content = _render_content(session, saved_file) if saved_file else None
        is_directory = saved_file is not None and content is None
        if path.is_symlink() or path.is_file():
            path.unlink()
        elif path.is_dir() and not is_directory:
            shutil.rmtree(path)
        if is_directory:
            path.mkdir(parents=True, exist_ok=True)
        elif saved_file and content is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            path.chmod(0o755 if saved_file.executable else 0o644)


def _render_content(session: CassetteSession, saved_file: SavedFile) -> bytes | None:
    """Return the bytes of `saved_file`, or None if it is a directory."""
    if saved_file.lines is None:
        return saved_file.base64
    return session.render_template("\n".join(saved_file.lines)).encode()


def _resolve_in_workspace(workspace: str, name: str) -> Path:
    path = Path(workspace, name)
    if not path.resolve().is_relative_to(workspace):
        raise OSError(f"{name} resolves to a path outside the workspace")
    return path
