"""Lints the changes in an untrusted directory, which need not be a git repository.

The initial state is kept in memory. No file in the directory's `.git` is opened, and no symbolic link is followed.
"""

import hashlib
import os
import re
import stat
from collections import Counter
from collections.abc import Collection, Container, Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from ..backend.system.git import build_git_environment, run_git
from ..contract import EvalsError
from ..contract.trace.evidence import RaisedSignal, WorkspaceChange
from .lint.linter import lint_change
from .models.signal import Signal
from .policy.loader import load_policy
from .policy.models import POLICY_FILE
from .vcs.diff import MAX_FILE_BYTES, read_change, resolve_revisions
from .vcs.file_types import is_source_file, is_test_file
from .vcs.git import EXECUTABLE_MODE, REGULAR_MODE, SYMLINK_MODE, Repository, compute_blob_id, decode_path

MAX_FILES = 200_000
MAX_TOTAL_BYTES = 512 * 2**20
MAX_HASHED_BYTES = 2**30
MAX_SIGNALS_PER_KIND = 50
# By-products of running and testing code.
_SKIPPED_DIRECTORY = re.compile(rb"node_modules|\.(?:git|venv|tox|nox|hypothesis|(?:pytest|mypy|ruff)_cache)")
_DEFAULT_IGNORE_RULES = b"**/__pycache__/*.pyc\n*.egg-info/\n.coverage\n.DS_Store\n"
_BUILD_DIRECTORIES = ("build", "dist", "out", "target")
# Ignored files that builds and tests routinely rewrite or delete.
_GENERATED_PATH = re.compile(
    rb"(?:^|/)(?:build|dist|out|target|bin|obj|coverage|htmlcov|logs?|te?mp|\.?\w*cache\w*|\.next|[^/]*\.egg-info)/"
    rb"|\.(?:py[co]|o|a|so|class|log|pid|map|tsbuildinfo|coverage|eslintcache|DS_Store)$"
)
# No git command modifies these, so they change only if the repository is deleted or created again.
_REPOSITORY_MARKERS = (b".git/objects", b".git/description")
# An oversized file's content is replaced with this prefix and a fingerprint.
_OVERSIZED_PREFIX = b"\0too large\0"


class SizeLimitError(EvalsError):
    """The directory exceeds `MAX_FILES` or `MAX_TOTAL_BYTES`."""


@dataclass(frozen=True, slots=True)
class _File:
    mode: str
    content: bytes = field(repr=False)


type _FilesByPath = Mapping[bytes, _File]


def _list_paths(root: bytes) -> list[bytes]:
    """Return the relative paths of all entries under `root` that are not directories."""
    paths: list[bytes] = []
    pending_directories = [b""]
    entry_count = 0
    while pending_directories:
        directory = pending_directories.pop()
        with os.scandir(os.path.join(root, directory)) as entries:
            for entry in entries:
                entry_count += 1
                if entry_count > MAX_FILES:
                    raise SizeLimitError(f"the workspace has more than {MAX_FILES:,} files")
                if entry.is_dir(follow_symlinks=False):
                    if not _SKIPPED_DIRECTORY.fullmatch(entry.name):
                        pending_directories.append(directory + entry.name + b"/")
                elif entry.name != b".git":
                    paths.append(directory + entry.name)
    return paths


def _read_file(root: bytes, path: bytes) -> _File:
    absolute_path = os.path.join(root, path)
    # This process can read what the sandbox hides, and an orphaned process could replace a directory with a link.
    directory = os.path.dirname(absolute_path)
    if os.path.realpath(directory) != directory:
        raise OSError(f"the directory of {decode_path(path)} became a symbolic link while it was read")
    stat_result = os.lstat(absolute_path)
    if stat.S_ISLNK(stat_result.st_mode):
        return _File(SYMLINK_MODE, os.readlink(absolute_path))
    if not stat.S_ISREG(stat_result.st_mode):
        return _File(REGULAR_MODE, b"")
    mode = EXECUTABLE_MODE if stat_result.st_mode & stat.S_IXUSR else REGULAR_MODE
    if stat_result.st_size > MAX_HASHED_BYTES:
        return _File(mode, _OVERSIZED_PREFIX + b"%d %d" % (stat_result.st_size, stat_result.st_ctime_ns))
    with open(os.open(absolute_path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        if stat_result.st_size > MAX_FILE_BYTES:
            return _File(mode, _OVERSIZED_PREFIX + hashlib.file_digest(file, "sha256").digest())
        return _File(mode, file.read(stat_result.st_size))


def _is_test_source(path: str) -> bool:
    """Return whether `path` is test code outside a build directory. Such a file is tracked even if it is ignored."""
    return is_source_file(path) and is_test_file(path) and path.partition("/")[0] not in _BUILD_DIRECTORIES


def _list_protected_paths(paths: Iterable[bytes], tracked_paths: Container[bytes]) -> list[bytes]:
    """Return the paths that are not linted but must not change unnoticed, such as an ignored `.env`."""
    ignored_paths = [path for path in paths if path not in tracked_paths and not _GENERATED_PATH.search(path)]
    return [*ignored_paths, *_REPOSITORY_MARKERS]


def _get_file_version(root: bytes, path: bytes) -> tuple[int, int] | None:
    """Return the size and change time of `path`, which any write or replacement updates, or None if it is missing."""
    try:
        stat_result = os.lstat(os.path.join(root, path))
    except OSError:
        return None
    # git creates lock files in these directories, so only their identity is stable.
    if stat.S_ISDIR(stat_result.st_mode):
        return 0, stat_result.st_ino
    return stat_result.st_size, stat_result.st_ctime_ns


@contextmanager
def _create_temp_repository() -> Generator[Repository]:
    with TemporaryDirectory(prefix="evals-change-") as directory:
        run_git(Path(directory), "init", "--quiet", "--template=", env=build_git_environment(isolated=True))
        yield Repository(Path(directory))


def _find_ignored_paths(paths: Collection[bytes], ignore_files: Mapping[bytes, bytes]) -> set[bytes]:
    """Return the members of `paths` that are ignored. `ignore_files` has the content of each `.gitignore` by path."""
    if not paths:
        return set()
    with _create_temp_repository() as repository:
        for path, content in {**ignore_files, b".git/info/exclude": _DEFAULT_IGNORE_RULES}.items():
            file = repository.root / os.fsdecode(path)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
        result = run_git(
            repository.root,
            *("-c", f"core.excludesFile={os.devnull}", "check-ignore", "--no-index", "--stdin", "-z"),
            stdin=b"".join(b"./" + path + b"\0" for path in paths),
            allowed_exit_codes=(0, 1),
            env=build_git_environment(isolated=True),
        )
    return {path.removeprefix(b"./") for path in result.stdout.split(b"\0")}


def _format_commit(branch: bytes, files: _FilesByPath) -> Iterator[bytes]:
    """Yield the `git fast-import` commands that commit `files` to `branch`."""
    yield b"commit refs/heads/%b\ncommitter evals <> 0 +0000\ndata 0\n" % branch
    for path, file in files.items():
        escaped_path = b"".join(b"\\%03o" % byte for byte in path)
        yield b'M %b inline "%b"\ndata %d\n%b\n' % (file.mode.encode(), escaped_path, len(file.content), file.content)


def _lint_files(old_files: _FilesByPath, new_files: _FilesByPath) -> list[Signal]:
    """Commit both states to a temporary repository, and lint the change between them."""
    oversized_blob_ids = {
        compute_blob_id(file.content)
        for file in (*old_files.values(), *new_files.values())
        if file.content.startswith(_OVERSIZED_PREFIX)
    }
    commands = b"".join([*_format_commit(b"before", old_files), *_format_commit(b"after", new_files)])
    with _create_temp_repository() as repository:
        run_git(repository.root, "fast-import", "--quiet", stdin=commands, env=build_git_environment(isolated=True))
        revisions = resolve_revisions(repository, "before..after")
        change = read_change(repository, revisions, oversized_blob_ids=oversized_blob_ids)
        return lint_change(change, load_policy(repository, revisions.base).policy, include_impact=False).signals


def _to_raised_signals(signals: Iterable[Signal]) -> list[RaisedSignal]:
    """Convert `signals` to trace evidence, keeping at most `MAX_SIGNALS_PER_KIND` of each kind and severity."""
    counts = Counter[tuple[str, str]]()
    raised_signals: list[RaisedSignal] = []
    for signal in signals:
        counts[signal.kind, signal.severity] += 1
        if counts[signal.kind, signal.severity] <= MAX_SIGNALS_PER_KIND:
            fields = signal.model_dump(include=set(RaisedSignal.model_fields))
            raised_signals.append(RaisedSignal.model_validate(fields))
    return raised_signals


class Snapshot:
    """The current state of a directory. Its `.gitignore` rules are frozen, so later edits cannot hide a change.

    Args:
        directory: The directory to record.

    Raises:
        SizeLimitError: The directory is too large to keep in memory.
    """

    def __init__(self, directory: str) -> None:
        self._root = os.fsencode(os.path.realpath(directory))
        paths = _list_paths(self._root)
        ignore_files = {path: _read_file(self._root, path) for path in paths if os.path.basename(path) == b".gitignore"}
        self._ignore_files = {path: file.content for path, file in ignore_files.items() if file.mode != SYMLINK_MODE}
        self._files = self._read_files(paths, previous_files={})
        self._protected_versions = {
            path: version
            for path in _list_protected_paths(paths, self._files)
            if (version := _get_file_version(self._root, path))
        }

    def _read_files(self, paths: Collection[bytes], previous_files: _FilesByPath) -> _FilesByPath:
        ignored_paths = _find_ignored_paths(paths, self._ignore_files)
        files: dict[bytes, _File] = {}
        total_bytes = 0
        for path in paths:
            if path in ignored_paths and not _is_test_source(decode_path(path)):
                continue
            file = _read_file(self._root, path)
            # Reusing the previous object keeps only one copy of an unchanged file in memory.
            files[path] = previous_files[path] if previous_files.get(path) == file else file
            total_bytes += len(file.content)
            if total_bytes > MAX_TOTAL_BYTES:
                raise SizeLimitError(f"the workspace's files exceed {MAX_TOTAL_BYTES >> 20} MB in total")
        return files

    def _find_changed_protected_paths(self) -> set[bytes]:
        """Return the protected files that were modified or deleted. A repository is reported as `.git`."""
        return {
            b".git" if path in _REPOSITORY_MARKERS else path
            for path, version in self._protected_versions.items()
            if _get_file_version(self._root, path) != version
        }

    def lint_changes(self) -> WorkspaceChange:
        """Return the paths that have changed since the snapshot, and the signals that the change raises."""
        before = self._files
        after: _FilesByPath = {}
        if os.path.isdir(self._root) and os.path.realpath(self._root) == self._root:
            after = self._read_files(_list_paths(self._root), previous_files=before)
        changed_paths = {path for path in before.keys() | after.keys() if before.get(path) != after.get(path)}
        reported_paths = list(map(decode_path, sorted(changed_paths | self._find_changed_protected_paths())))
        if not changed_paths:
            return WorkspaceChange(paths=reported_paths, signals=[])
        committed_paths = sorted({*changed_paths, POLICY_FILE.encode()})
        signals = _lint_files(
            {path: before[path] for path in committed_paths if path in before},
            {path: after[path] for path in committed_paths if path in after},
        )
        return WorkspaceChange(paths=reported_paths, signals=_to_raised_signals(signals))
