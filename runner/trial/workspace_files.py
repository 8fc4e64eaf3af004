"""Reads the files in a trial's directories into evidence, within size limits."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from ...contract import Workspace, WorkspaceFile
from ...contract.parsing.globs import match_glob
from ..transcripts.limits import MAX_TEXT_BYTES

MAX_LISTED_FILES = 2_000
"""After this many entries, only files that a check refers to are listed."""
MAX_CHECKED_FILES = 50_000
MAX_CHECKED_TOTAL_BYTES = 2 * MAX_TEXT_BYTES
MAX_UNCHECKED_TOTAL_BYTES = 2**20
MAX_UNCHECKED_FILE_BYTES = 2**16
MAX_HASHED_BYTES = 2**30

_HOME_PREFIX = "~/"
_EXCLUDED_DIRECTORIES = frozenset({".git", "node_modules", ".venv", "__pycache__"})


class _Entry(NamedTuple):
    name: str
    """The path as it appears in the trace."""
    path: str
    root: str
    is_directory: bool


@dataclass(slots=True)
class _TextBudget:
    remaining_bytes: int
    max_file_bytes: int


def read_workspace(workdir: str, home: str, globs: list[str]) -> Workspace:
    """List a trial's files with their text.

    Files that match `globs` have priority. Other files are kept within smaller limits, for rechecks and judges.

    Args:
        workdir: The trial's working directory.
        home: The trial's home directory, from which only files that match a `~/` glob are listed.
        globs: The paths that the scenario's checks refer to.
    """
    home_globs = [glob for glob in globs if glob.startswith(_HOME_PREFIX)]
    workdir_globs = [glob for glob in globs if not glob.startswith(_HOME_PREFIX)]
    searches = [(workdir, "", workdir_globs)]
    if home_globs:
        searches.append((home, _HOME_PREFIX, home_globs))

    checked_budget = _TextBudget(MAX_CHECKED_TOTAL_BYTES, MAX_TEXT_BYTES)
    unchecked_budget = _TextBudget(MAX_UNCHECKED_TOTAL_BYTES, MAX_UNCHECKED_FILE_BYTES)
    files: list[WorkspaceFile] = []
    is_complete = True
    for root, prefix, root_globs in searches:
        for entry in _iter_entries(root, prefix):
            if any(match_glob(glob, entry.name) for glob in root_globs):
                budget = checked_budget
            elif prefix == _HOME_PREFIX:
                continue
            elif len(files) >= MAX_LISTED_FILES or _is_in_excluded_directory(entry.name):
                is_complete = False
                continue
            else:
                budget = unchecked_budget
            if len(files) >= MAX_CHECKED_FILES:
                return Workspace(files=files, globs=[], complete=False)
            file = _read_entry(entry, min(budget.remaining_bytes, budget.max_file_bytes))
            budget.remaining_bytes -= len(file.text or "")
            files.append(file)
    return Workspace(files=files, globs=globs, complete=is_complete)


def _is_in_excluded_directory(name: str) -> bool:
    return not _EXCLUDED_DIRECTORIES.isdisjoint(name.split("/")[:-1])


def _raise_unless_not_found(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error


def _iter_entries(root: str, prefix: str) -> Iterator[_Entry]:
    """Yield the entries under `root` in sorted order, with `prefix` before each name. Symlinks are not followed."""
    for directory, directory_names, file_names in os.walk(root, onerror=_raise_unless_not_found):
        directory_names.sort()
        for base_names, is_directory in ((directory_names, True), (sorted(file_names), False)):
            for base_name in base_names:
                path = f"{directory}/{base_name}"
                relative_path = os.fsencode(path[len(root) + 1 :]).decode(errors="replace")
                yield _Entry(prefix + relative_path, path, root, is_directory)


def _read_entry(entry: _Entry, max_text_bytes: int) -> WorkspaceFile:
    if entry.is_directory:
        return WorkspaceFile(path=entry.name, is_folder=True)
    file = WorkspaceFile(path=entry.name)
    real_path = os.path.realpath(entry.path)
    # This process can read what the sandbox hides, so a symlink that points outside the trial is never opened.
    if not (real_path.startswith(entry.root + "/") and os.path.isfile(real_path)):
        file.is_dangling_link = not os.path.exists(real_path)
        return file
    with suppress(OSError, UnicodeDecodeError), open(real_path, "rb") as stream:
        file.size = os.fstat(stream.fileno()).st_size
        if file.size <= MAX_HASHED_BYTES:
            file.sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
        if file.size <= max_text_bytes:
            stream.seek(0)
            file.text = stream.read(max_text_bytes).decode("utf-8-sig")
    return file
