"""Compute the changed files and lines between two commits."""

import codecs
import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple

from ...backend.system.git import build_git_environment, run_git
from ...contract import UsageError
from .file_types import get_language, is_source_file
from .git import SUBMODULE_MODE, Repository, TreeEntry, decode_path

FileStatus = Literal["added", "modified", "deleted", "renamed", "type_changed"]

MAX_FILE_BYTES = 8 * 2**20
_MAX_RENAME_CANDIDATES = 3000
_BINARY_DETECTION_LENGTH = 8000
_STATUS_BY_LETTER: dict[str, FileStatus] = {
    "A": "added",
    "M": "modified",
    "D": "deleted",
    "R": "renamed",
    "T": "type_changed",
}
_FILE_OR_HUNK_HEADER = re.compile(
    rb"^(?:diff --git a/old/(\d+) |@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@)", re.MULTILINE
)


class Line(NamedTuple):
    """A line of a file. `number` starts at 1."""

    number: int
    text: str


@dataclass(frozen=True, slots=True)
class Hunk:
    """Consecutive changed lines, without context. If a side has no lines, its start is the line before the change."""

    old_start: int
    new_start: int
    removed: list[Line]
    added: list[Line]


@dataclass(eq=False)
class ChangedFile:
    """A file that differs between two commits.

    `old_text` and `new_text` use LF line endings. Each is empty if that version is absent, binary or too large.
    """

    path: str
    old_path: str
    """Equal to `path` unless the file was renamed."""
    status: FileStatus
    old: TreeEntry | None
    new: TreeEntry | None
    binary: bool = False
    too_large: bool = False
    old_text: str = field(default="", repr=False)
    new_text: str = field(default="", repr=False)
    hunks: list[Hunk] = field(default_factory=list[Hunk], repr=False)

    @cached_property
    def added(self) -> list[Line]:
        """The added lines of all hunks."""
        return [line for hunk in self.hunks for line in hunk.added]

    @cached_property
    def removed(self) -> list[Line]:
        """The removed lines of all hunks."""
        return [line for hunk in self.hunks for line in hunk.removed]


@dataclass(frozen=True, slots=True)
class Revisions:
    """The commits of a change: `base` is compared with `head`, and the policy is read from `base_tip`.

    `base_ref` and `head_ref` are the revisions as the user wrote them.
    """

    base_ref: str
    head_ref: str
    exact: bool
    base_tip: str
    base: str
    head: str


@dataclass(frozen=True)
class Change:
    """The difference between two commits of a repository. `files` is sorted by path."""

    repository: Repository
    revisions: Revisions
    files: list[ChangedFile]


def resolve_revisions(
    repository: Repository,
    revision_range: str | None = None,
    *,
    base: str = "main",
    head: str = "HEAD",
    exact: bool = False,
) -> Revisions:
    """Resolve the revisions of a change to commit ids.

    Args:
        repository: The repository that contains the revisions.
        revision_range: `A..B` (exact) or `A...B` (from the merge base). It overrides the keyword arguments.
        base: The revision that the change is to be merged into.
        head: The revision that contains the change.
        exact: Whether to compare `head` with `base` itself instead of with their merge base.
    """
    if revision_range is not None:
        exact = "..." not in revision_range
        base, separator, head = revision_range.partition(".." if exact else "...")
        if not separator:
            raise UsageError(
                f"'{revision_range}' is not a range; write {revision_range}...HEAD, "
                f"or {revision_range}~..{revision_range} for that one commit"
            )
        base = base or "HEAD"
        head = head or "HEAD"
    base_tip = repository.resolve_commit(base)
    head_commit = repository.resolve_commit(head)
    base_commit = base_tip if exact else repository.find_merge_base(base_tip, head_commit)
    return Revisions(base, head, exact, base_tip, base_commit, head_commit)


def decode_text(path: str, content: bytes) -> str | None:
    """Decode the `content` of the file `path` and normalize its line endings. Return None if it is binary.

    `.gitattributes` is ignored, because the change under review can modify it.
    """
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = content.decode("utf-16", "replace")
    else:
        text = content.decode("utf-8-sig", "replace")
    prefix = text[:_BINARY_DETECTION_LENGTH]
    # Source code with a NUL in a comment still runs, so it is text. A `.ts` file can also be an MPEG video.
    if "\0" in prefix and (not is_source_file(path) or (path.endswith("ts") and "\ufffd" in prefix)):
        return None
    text = text.replace("\r\n", "\n")
    # In Python and JavaScript, a lone CR ends a line, and therefore a comment.
    return text.replace("\r", "\n") if get_language(path) in ("python", "javascript", "typescript") else text


def read_change(repository: Repository, revisions: Revisions, *, oversized_blob_ids: Container[str] = ()) -> Change:
    """Read the changed files between two commits, with their text and hunks.

    Args:
        repository: The repository that contains the commits.
        revisions: The commits to compare.
        oversized_blob_ids: Placeholder blobs for files that were too large to store. They are marked `too_large`.
    """
    files = _list_changed_files(repository, revisions)
    entries = [entry for file in files for entry in (file.old, file.new) if entry]
    texts = _read_texts(repository, entries, oversized_blob_ids)
    for file in files:
        if any(entry and entry not in texts for entry in (file.old, file.new)):
            file.too_large = True
            continue
        old_text = texts[file.old] if file.old else ""
        new_text = texts[file.new] if file.new else ""
        file.binary = old_text is None or new_text is None
        file.old_text = old_text or ""
        file.new_text = new_text or ""
    _add_hunks([file for file in files if file.old_text != file.new_text])
    return Change(repository, revisions, files)


def _list_changed_files(repository: Repository, revisions: Revisions) -> list[ChangedFile]:
    options = ("-r", "-z", "--raw", "--no-abbrev", "-M", f"-l{_MAX_RENAME_CANDIDATES}", "--ignore-submodules=none")
    output = repository.run_git("diff-tree", *options, revisions.base, revisions.head, "--")
    fields = iter(output.split(b"\0")[:-1])
    files: list[ChangedFile] = []
    for metadata in fields:
        old_mode, new_mode, old_blob_id, new_blob_id, status_code = metadata[1:].decode().split()
        status = _STATUS_BY_LETTER[status_code[0]]
        old_path = next(fields)
        new_path = next(fields) if status == "renamed" else old_path
        old = None if status == "added" else TreeEntry(old_path, old_mode, old_blob_id)
        new = None if status == "deleted" else TreeEntry(new_path, new_mode, new_blob_id)
        files.append(ChangedFile(decode_path(new_path), decode_path(old_path), status, old, new))
    return sorted(files, key=lambda file: file.path)


def _read_texts(
    repository: Repository, entries: Sequence[TreeEntry], oversized_blob_ids: Container[str]
) -> dict[TreeEntry, str | None]:
    """Return the text of each entry, or None if it is binary. Entries that are too large are omitted."""
    texts: dict[TreeEntry, str | None] = {
        entry: f"Subproject commit {entry.blob_id}\n" for entry in entries if entry.mode == SUBMODULE_MODE
    }
    blob_entries = [entry for entry in entries if entry.mode != SUBMODULE_MODE]
    sizes = repository.read_blob_sizes(entry.blob_id for entry in blob_entries)
    readable_entries = [
        entry
        for entry in blob_entries
        if sizes[entry.blob_id] <= MAX_FILE_BYTES and entry.blob_id not in oversized_blob_ids
    ]
    contents = repository.stream_blobs([entry.blob_id for entry in readable_entries])
    for entry, content in zip(readable_entries, contents, strict=True):
        texts[entry] = decode_text(decode_path(entry.raw_path), content)
    return texts


def _add_hunks(files: Sequence[ChangedFile]) -> None:
    """Compute the hunks of each file in `files`, with one git process."""
    if not files:
        return
    old_lines = [_split_lines(file.old_text) for file in files]
    new_lines = [_split_lines(file.new_text) for file in files]
    file_index = 0
    for header in _FILE_OR_HUNK_HEADER.finditer(_run_diff(old_lines, new_lines)):
        if header[1]:
            file_index = int(header[1])
            continue
        old_start, old_count, new_start, new_count = map(int, header.groups(b"1")[1:])
        removed = _slice_lines(old_lines[file_index], old_start, old_count)
        added = _slice_lines(new_lines[file_index], new_start, new_count)
        files[file_index].hunks.append(Hunk(old_start, new_start, removed, added))


def _run_diff(old_files: Sequence[list[str]], new_files: Sequence[list[str]]) -> bytes:
    """Diff numbered copies of the files outside the repository, so that no attribute, setting or name affects it."""
    with TemporaryDirectory(prefix="evals-diff-") as directory:
        for side, files in (("old", old_files), ("new", new_files)):
            Path(directory, side).mkdir()
            for index, lines in enumerate(files):
                Path(directory, side, str(index)).write_bytes("\n".join([*lines, ""]).encode())
        options = ("--no-index", "--text", "--no-ext-diff", "--no-textconv", "--no-renames", "--no-color", "-U0")
        # A nonexistent --git-dir stops git from discovering a repository above the temporary directory.
        arguments = (f"--git-dir={directory}/none", "diff", *options, "old", "new")
        environment = build_git_environment(isolated=True)
        return run_git(Path(directory), *arguments, allowed_exit_codes=(0, 1), env=environment).stdout


def _split_lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _slice_lines(lines: Sequence[str], start: int, count: int) -> list[Line]:
    return [Line(number, lines[number - 1]) for number in range(start, start + count)]
