"""Read committed objects from a git repository.

Only plumbing commands are used, so no hook, filter, textconv or external diff program runs. The working tree is never
read.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile
from typing import Self

from ...backend.system.git import INCOMPLETE_CLONE_HINT, GitError, run_git, start_git

SYMLINK_MODE = "120000"
SUBMODULE_MODE = "160000"
EXECUTABLE_MODE = "100755"
REGULAR_MODE = "100644"
_SHA256_HEX_LENGTH = 64
_UNSAFE_PATH_COMPONENTS = frozenset((b"", b".", b"..", b".git"))


def decode_path(raw_path: bytes) -> str:
    """Decode `raw_path` to JSON-safe text. A byte that is not valid UTF-8 becomes an escape such as `\\xff`."""
    return raw_path.decode(errors="backslashreplace")


def compute_blob_id(content: bytes, *, reference_id: str = "") -> str:
    """Compute git's object id for `content`, with the hash algorithm that produced `reference_id` (default SHA-1)."""
    algorithm = "sha256" if len(reference_id) == _SHA256_HEX_LENGTH else "sha1"
    return hashlib.new(algorithm, b"blob %d\0%b" % (len(content), content)).hexdigest()


@dataclass(frozen=True, slots=True)
class TreeEntry:
    """A file in a commit. For a submodule, `blob_id` is the commit that it points to."""

    raw_path: bytes
    mode: str
    blob_id: str

    @property
    def is_file(self) -> bool:
        """Whether this is a regular file, as opposed to a symlink or a submodule."""
        return self.mode not in (SYMLINK_MODE, SUBMODULE_MODE)


@dataclass(frozen=True)
class Repository:
    """Read-only access to the commits of a git repository."""

    root: Path
    """The top of the working tree, or the repository directory if it is bare."""
    _tree_cache: dict[str, dict[str, TreeEntry]] = field(
        default_factory=dict[str, dict[str, TreeEntry]], repr=False, compare=False
    )

    @classmethod
    def open(cls, path: str | os.PathLike[str] = ".") -> Self:
        """Open the repository that contains the directory `path`, or raise `GitError`."""
        directory = Path(path).resolve()
        if not directory.is_dir():
            raise GitError(f"{path}: no such directory; pass a git repository with --repo")
        try:
            relative_root = run_git(directory, "rev-parse", "--show-cdup").stdout.strip()
        except GitError as error:
            if "not a git repository" in error.stderr:
                raise GitError(f"{directory} is not in a git repository; pass one with --repo") from None
            raise
        return cls((directory / os.fsdecode(relative_root)).resolve())

    def run_git(self, *arguments: str, stdin: bytes = b"", allowed_exit_codes: Sequence[int] = (0,)) -> bytes:
        """Run git in this repository and return its stdout.

        Args:
            arguments: The subcommand and its arguments.
            stdin: The input of the process.
            allowed_exit_codes: Any other exit code raises `GitError`.
        """
        return run_git(self.root, *arguments, stdin=stdin, allowed_exit_codes=allowed_exit_codes).stdout

    def resolve_commit(self, revision: str) -> str:
        """Return the full id of the commit that `revision` refers to, or raise `GitError`."""
        if commit := self._find_commit(revision):
            return commit
        alternatives = [f"origin/{revision}"]
        if revision == "main":
            alternatives += ["master", "origin/master"]
        if alternative := next(filter(self._find_commit, alternatives), None):
            hint = f"did you mean '{alternative}'?"
        elif self._is_shallow():
            hint = "the clone is shallow, so fetch its history (fetch-depth: 0 on GitHub Actions)"
        else:
            hint = "pass an existing branch, tag or commit"
        raise GitError(f"there is no commit '{revision}' in {self.root}; {hint}")

    def find_merge_base(self, first: str, second: str) -> str:
        """Return the best common ancestor of the commits `first` and `second`, or raise `GitError`."""
        if merge_base := self.run_git("merge-base", first, second, allowed_exit_codes=(0, 1)).decode().strip():
            return merge_base
        hint = "the clone is shallow; run git fetch --unshallow" if self._is_shallow() else "pass another base"
        raise GitError(f"{first[:12]} and {second[:12]} have no common ancestor: {hint}, or compare them with --exact")

    def read_tree(self, commit: str) -> dict[str, TreeEntry]:
        """Return every entry of `commit` by path. The result is cached, so `commit` must be an id, not a branch."""
        if commit not in self._tree_cache:
            entries: dict[str, TreeEntry] = {}
            for row in self.run_git("ls-tree", "-r", "-z", "--full-tree", commit).split(b"\0")[:-1]:
                metadata, _, raw_path = row.partition(b"\t")
                mode, _, blob_id = metadata.decode().split()
                entries[decode_path(raw_path)] = TreeEntry(raw_path, mode, blob_id)
            self._tree_cache[commit] = entries
        return self._tree_cache[commit]

    def read_blob_sizes(self, blob_ids: Iterable[str]) -> dict[str, int]:
        """Return the size in bytes of each blob in `blob_ids`."""
        unique_ids = list(dict.fromkeys(blob_ids))
        if not unique_ids:
            return {}
        headers = self.run_git("cat-file", "--batch-check", stdin=_format_batch_input(unique_ids)).splitlines()
        return {blob_id: self._parse_blob_size(header) for blob_id, header in zip(unique_ids, headers, strict=True)}

    def stream_blobs(self, blob_ids: Sequence[str]) -> Iterator[bytes]:
        """Yield the content of each blob in `blob_ids`, using one git process and holding one blob in memory."""
        if not blob_ids:
            return
        with TemporaryFile() as input_file:
            input_file.write(_format_batch_input(blob_ids))
            input_file.seek(0)
            with start_git(self.root, "cat-file", "--batch", "--buffer", stdin=input_file) as process:
                assert process.stdout
                for _ in blob_ids:
                    yield process.stdout.read(self._parse_blob_size(process.stdout.readline()))
                    process.stdout.read(1)  # The newline that follows each object.

    def read_blobs(self, blob_ids: Iterable[str], *, max_bytes: int | None = None) -> dict[str, bytes]:
        """Return the content of each blob in `blob_ids`. Blobs larger than `max_bytes` are omitted and not read."""
        unique_ids = list(dict.fromkeys(blob_ids))
        if max_bytes is not None:
            unique_ids = [blob_id for blob_id, size in self.read_blob_sizes(unique_ids).items() if size <= max_bytes]
        return dict(zip(unique_ids, self.stream_blobs(unique_ids), strict=True))

    def read_file(self, commit: str, path: str) -> bytes | None:
        """Return the content of `path` in `commit`, or None if it is not a regular file. Symlinks are not followed."""
        entry = self.read_tree(commit).get(path)
        return self.read_blobs([entry.blob_id])[entry.blob_id] if entry and entry.is_file else None

    def export_commit(self, commit: str, output_directory: Path) -> None:
        """Write the files of `commit`, byte for byte, into the empty `output_directory`.

        A submodule becomes an empty directory.

        Raises:
            GitError: If a path would escape `output_directory` or enter `.git`.
        """
        root = os.fsencode(output_directory)
        os.makedirs(root, exist_ok=True)
        entries = list(self.read_tree(commit).values())
        symlink_paths = {entry.raw_path.lower() for entry in entries if entry.mode == SYMLINK_MODE}
        for entry in entries:
            if _is_unsafe_path(entry.raw_path.lower(), symlink_paths):
                path = decode_path(entry.raw_path)
                raise GitError(f"{commit[:12]} contains a path that git would not check out: {path}")
            target = os.path.join(root, entry.raw_path)
            os.makedirs(target if entry.mode == SUBMODULE_MODE else os.path.dirname(target), exist_ok=True)

        blob_entries = [entry for entry in entries if entry.mode != SUBMODULE_MODE]
        contents = self.stream_blobs([entry.blob_id for entry in blob_entries])
        for entry, content in zip(blob_entries, contents, strict=True):
            target = os.path.join(root, entry.raw_path)
            if entry.mode == SYMLINK_MODE:
                os.symlink(content, target)
                continue
            with open(target, "xb") as file:
                file.write(content)
                os.fchmod(file.fileno(), 0o755 if entry.mode == EXECUTABLE_MODE else 0o644)

    def _find_commit(self, revision: str) -> str | None:
        if not revision or revision.startswith(("-", "^")) or "\0" in revision:
            return None
        result = run_git(self.root, "rev-parse", "--verify", f"{revision}^{{commit}}", allowed_exit_codes=(0, 128))
        if result.returncode:
            return None
        if b"is ambiguous" in result.stderr:
            # Git would prefer the tag, so anyone who can push a tag could choose the base and its policy.
            raise GitError(f"revision '{revision}' is ambiguous; use refs/heads/{revision} or a commit id")
        return result.stdout.decode().strip()

    def _is_shallow(self) -> bool:
        return self.run_git("rev-parse", "--is-shallow-repository").strip() == b"true"

    def _parse_blob_size(self, header: bytes) -> int:
        """Parse a `cat-file` header, which ends in "missing" instead of a size if the object does not exist."""
        size = header.rpartition(b" ")[2].strip()
        if not size.isdigit():
            raise GitError(f"{self.root} is missing a blob: {INCOMPLETE_CLONE_HINT}")
        return int(size)


def _format_batch_input(blob_ids: Sequence[str]) -> bytes:
    return "\n".join([*blob_ids, ""]).encode()


def _is_unsafe_path(raw_path: bytes, symlink_paths: set[bytes]) -> bool:
    components = raw_path.split(b"/")
    traverses_symlink = any(b"/".join(components[:depth]) in symlink_paths for depth in range(1, len(components)))
    return traverses_symlink or not _UNSAFE_PATH_COMPONENTS.isdisjoint(components)
