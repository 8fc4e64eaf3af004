"""The tools with which a model reads committed files. They never read the working tree or follow symbolic links."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from ...backend.redaction import Redactor
from ...contract.formatting import truncate_text
from ...contract.formatting.prompt_sections import PromptSection, SectionPriority
from ..impact.call_graph import CallGraph
from ..lint.secrets import redact_lines
from ..models.command_results import Revision
from ..models.hypothesis import Evidence
from ..vcs.diff import decode_text
from ..vcs.file_types import is_credential_file
from ..vcs.git import Repository, TreeEntry
from .tool_loop import Tool, ToolCallError

MAX_READ_LINES = 200
MAX_MATCHES = 60
MAX_LISTED_PATHS = 300
WITHHELD_MESSAGE = "it may contain credentials, so it is withheld"
_MAX_FILE_BYTES = 2 * 2**20
_MAX_LINE_LENGTH = 400


class ToolArguments(BaseModel):
    """The base class of tool arguments. A subclass's docstring is the tool description that the model sees."""

    model_config = ConfigDict(extra="forbid")


class _RevisionArguments(ToolArguments):
    revision: Literal["candidate", "base"] = "candidate"


class _ReadFileArguments(_RevisionArguments):
    """Read up to 200 lines of a file. The result's ID is evidence that you can cite."""

    path: str
    start_line: int = Field(default=1, ge=1)
    end_line: int | None = Field(default=None, ge=1)


class _ListFilesArguments(_RevisionArguments):
    """List the files under a directory."""

    directory: str = ""


class _SearchArguments(_ListFilesArguments):
    """Find the lines that contain a string, ignoring case. The string is not a regular expression."""

    text: str = Field(min_length=2, max_length=200)


class _FindReferencesArguments(_RevisionArguments):
    """Find where a function or method is called or used, in Python, TypeScript, JavaScript, Go and Rust."""

    name: str = Field(min_length=1, max_length=200)


def _build_listing(section_id: str, title: str, lines: Sequence[str], max_lines: int) -> PromptSection:
    if len(lines) > max_lines:
        title += f", only the first {max_lines}"
    elif not lines:
        title += ", none"
    return PromptSection(section_id, title, {"": "\n".join(lines[:max_lines])}, SectionPriority.STEP)


def build_file_listing(paths: Sequence[str]) -> PromptSection:
    """List `paths`. If there are more than `MAX_LISTED_PATHS`, the deepest ones are collapsed to their directories."""
    entries = list(paths)
    depth = max((path.count("/") for path in paths), default=0)
    while len(entries) > MAX_LISTED_PATHS and depth:
        prefix_pattern = rf"^((?:[^/]*/){{{depth}}}).*"
        collapsed_entries = list(dict.fromkeys(re.sub(prefix_pattern, r"\1", entry) for entry in entries))
        if len(collapsed_entries) == 1:
            break
        entries = collapsed_entries
        depth -= 1
    return _build_listing("files", "files", entries, MAX_LISTED_PATHS)


def add_evidence(evidence: list[Evidence], **fields: object) -> Evidence:
    """Append an item with `fields` and the next sequential ID to `evidence`, and return it."""
    item = Evidence.model_validate({"id": f"ev-{len(evidence) + 1}", **fields})
    evidence.append(item)
    return item


class RepositoryReadTools:
    """The `read_file`, `list_files`, `search` and `find_references` tools.

    Args:
        repository: The repository to read.
        commits: The commit ID of each revision.
        evidence: The list to which `read_file` appends the lines that it returns.
        redactor: Applied to file content.
    """

    def __init__(
        self, repository: Repository, commits: Mapping[Revision, str], evidence: list[Evidence], redactor: Redactor
    ) -> None:
        self._repository = repository
        self._commits = commits
        self._evidence = evidence
        self._redactor = redactor
        self._call_graphs: dict[str, CallGraph] = {}
        self.tools = [
            Tool("read_file", _ReadFileArguments, self._read_file),
            Tool("list_files", _ListFilesArguments, self._list_files),
            Tool("search", _SearchArguments, self._search_text),
            Tool("find_references", _FindReferencesArguments, self._find_references),
        ]

    def _read_tree(self, revision: Revision) -> dict[str, TreeEntry]:
        return self._repository.read_tree(self._commits[revision])

    def _decode_lines(self, path: str, content: bytes) -> list[str] | None:
        """Return the redacted lines of `content`, or None if it is binary."""
        text = decode_text(path, content)
        return None if text is None else redact_lines(path, text, self._redactor)

    def _read_file(self, arguments: _ReadFileArguments) -> PromptSection:
        path = arguments.path.removeprefix("./")
        entry = self._read_tree(arguments.revision).get(path)
        if entry is None or not entry.is_file:
            raise ToolCallError(
                f"the {arguments.revision} has no regular file at 'path'; paths are relative to the repository root"
            )
        if is_credential_file(path):
            raise ToolCallError(WITHHELD_MESSAGE)
        content = self._repository.read_blobs([entry.blob_id], max_bytes=_MAX_FILE_BYTES).get(entry.blob_id)
        lines = None if content is None else self._decode_lines(path, content)
        if lines is None:
            raise ToolCallError("the file is binary, or larger than 2 MB")
        first_line = arguments.start_line
        last_line = min(len(lines), first_line + MAX_READ_LINES - 1, arguments.end_line or len(lines))
        if last_line < first_line:
            raise ToolCallError(f"the line range is empty; the file's line count is {len(lines)}")
        selected_lines = [truncate_text(line, _MAX_LINE_LENGTH) for line in lines[first_line - 1 : last_line]]
        item = add_evidence(
            self._evidence,
            kind="source",
            path=path,
            line=first_line,
            end_line=last_line,
            revision=arguments.revision,
            text="\n".join(selected_lines),
        )
        title = f"lines {first_line} to {last_line} of {len(lines)}"
        text = "\n".join(f"{number}\t{line}" for number, line in enumerate(selected_lines, first_line))
        return PromptSection(item.id, title, {"": text}, SectionPriority.STEP)

    def _select_paths(self, arguments: _ListFilesArguments) -> list[str]:
        directory = arguments.directory.strip("/").removeprefix("./")
        paths = self._read_tree(arguments.revision)
        return [path for path in paths if directory in ("", ".", path) or path.startswith(f"{directory}/")]

    def _list_files(self, arguments: _ListFilesArguments) -> PromptSection:
        return build_file_listing(self._select_paths(arguments))

    def _iter_matches(self, arguments: _SearchArguments) -> Iterator[str]:
        tree = self._read_tree(arguments.revision)
        query = arguments.text.lower()
        paths = [path for path in self._select_paths(arguments) if tree[path].is_file and not is_credential_file(path)]
        if not paths:
            return
        sizes = self._repository.read_blob_sizes(tree[path].blob_id for path in paths)
        paths = [path for path in paths if sizes[tree[path].blob_id] <= _MAX_FILE_BYTES]
        contents = self._repository.stream_blobs([tree[path].blob_id for path in paths])
        for path, content in zip(paths, contents, strict=True):
            if query not in content.decode(errors="replace").lower():
                continue
            for number, line in enumerate(self._decode_lines(path, content) or (), 1):
                if query in line.lower():
                    yield f"{path}:{number}: {truncate_text(line.strip(), _MAX_LINE_LENGTH)}"

    def _search_text(self, arguments: _SearchArguments) -> PromptSection:
        matches = list(islice(self._iter_matches(arguments), MAX_MATCHES + 1))
        return _build_listing("matches", "matching lines", matches, MAX_MATCHES)

    def _find_references(self, arguments: _FindReferencesArguments) -> PromptSection:
        commit = self._commits[arguments.revision]
        if commit not in self._call_graphs:
            self._call_graphs[commit] = CallGraph.from_commit(self._repository, commit)
        bare_name = re.split(r"[.:]", arguments.name)[-1]
        lines: list[str] = []
        for site in self._call_graphs[commit].find_references(bare_name):
            location = f"{site.path}:{site.line}"
            lines.append(f"{location} in {site.function.symbol}" if site.function else location)
        return _build_listing("references", "uses of that name", lines, MAX_MATCHES)
