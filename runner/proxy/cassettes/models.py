"""The cassette file format: one trial's MCP traffic as JSON that people can review and edit."""

from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, Self, get_args

import orjson
from pydantic import AfterValidator, Base64Bytes, ValidationError, model_validator

from ....backend import YamlFile, format_path
from ....backend.suites.validation import ErrorCollector
from ....backend.system.paths import MAX_FILE_BYTES, read_limited_bytes
from ....contract import UsageError, is_list, is_object, parse_json
from ....contract.base import Spec
from ....contract.errors import find_similar_name
from ..jsonrpc import dump_exact_json, parse_exact_json
from ..protocol import CALL_TOOL
from ..upstream import ServerInfo

RecordedMethod = Literal[
    "resources/read",
    "resources/list",
    "resources/templates/list",
    "prompts/get",
    "prompts/list",
    "completion/complete",
    "tasks/get",
    "tasks/result",
    "tasks/list",
    "tasks/cancel",
]
RECORDED_METHODS = (CALL_TOOL, *get_args(RecordedMethod))
_CONTENTLESS_KEYS = ("structuredContent", "isError", "task", "taskId")


def _validate_workspace_path(path: str) -> str:
    parts = PurePosixPath(path).parts
    if not parts or parts[0].startswith("/") or ".." in parts or "\0" in path:
        raise ValueError(f"'{path}' is not a path inside the workspace; remove the leading / or the ..")
    return path


class SavedFile(Spec):
    """A text file if it has `lines`, a binary file if it has `base64`, and otherwise a directory."""

    lines: list[str] | None = None
    base64: Base64Bytes | None = None
    executable: bool = False


FileChanges = dict[Annotated[str, AfterValidator(_validate_workspace_path)], SavedFile | None]
"""The new content of each changed path in the workspace. None means that the path was deleted."""


class RecordedError(Spec):
    """A JSON-RPC error response."""

    code: int
    message: str
    data: Any = None


class Exchange(Spec):
    """One tool call or other request, with its response and its effect on the workspace."""

    server: str
    tool: str | None = None
    method: RecordedMethod | None = None
    input: dict[str, Any] = {}
    parallel: bool = False
    """Whether it was concurrent with the previous exchange."""
    result: dict[str, Any] | None = None
    error: RecordedError | None = None
    unanswered: bool = False
    """Whether the trial ended before the server responded."""
    files: FileChanges = {}

    @model_validator(mode="after")
    def _validate_fields(self) -> Self:
        if (self.tool is None) == (self.method is None):
            raise ValueError("a call needs exactly one of 'tool' and 'method'")
        if sum([self.result is not None, self.error is not None, self.unanswered]) != 1:
            raise ValueError("a call needs exactly one of 'result', 'error' and 'unanswered': true")
        if self.tool and self.result and _requires_content(self.result):
            blocks = self.result.get("content")
            if not (is_list(blocks) and all(map(_is_valid_block, blocks))):
                raise ValueError("'content' must list blocks with a 'type', and for text a 'text', 'lines' or 'json'")
        return self


def _requires_content(result: dict[str, Any]) -> bool:
    """Return whether a tool's `result` must have `content`: it has that key or a misspelling, or no alternative."""
    if "content" in result or result.keys().isdisjoint(_CONTENTLESS_KEYS):
        return True
    return find_similar_name("content", result.keys() - _CONTENTLESS_KEYS) is not None


def _is_valid_block(block: Any) -> bool:
    if not (is_object(block) and isinstance(block.get("type"), str)):
        return False
    if block["type"] != "text" or "json" in block:
        return True
    lines = block.get("lines", [block.get("text")])
    return is_list(lines) and all(isinstance(line, str) for line in lines)


class Cassette(Spec):
    """The recording of one trial."""

    version: Literal[1]
    scenario: str
    agent: str
    passed: bool
    """Whether the recorded trial passed its checks."""
    surroundings: str | None = None
    """The `CassetteSession.setup_hash` of the recorded trial."""
    calls: list[Exchange]
    files: FileChanges = {}
    """The workspace changes that the servers made during startup."""
    evidence: dict[str, Any] = {}
    """The values that collectors fetched from live services."""
    servers: dict[str, ServerInfo]

    def to_bytes(self) -> bytes:
        """Serialize the cassette. Raises `ValueError` if it is too large for `read_cassette`."""
        data = self.model_dump(mode="json", exclude_defaults=True)
        content = f"{dump_exact_json(data, indent=True)}\n".encode()
        if len(content) > MAX_FILE_BYTES:
            raise ValueError(f"it is larger than the limit of {MAX_FILE_BYTES >> 20} MB")
        return content


def read_cassette(path: Path) -> Cassette:
    """Read and validate the cassette at `path`. Raises `UsageError`, with the location of each error."""
    content = read_limited_bytes(path)
    try:
        text = content.decode("utf-8-sig")
        orjson.loads(text)  # It is the stricter parser, but rounds large integers.
        return Cassette.model_validate(parse_exact_json(text))
    except UnicodeDecodeError:
        raise UsageError(f"{format_path(path)}: not UTF-8 text; save the cassette as UTF-8") from None
    except orjson.JSONDecodeError as error:
        location = f"{format_path(path)}:{error.lineno}:{error.colno}"
        raise UsageError(f"{location}: not valid JSON ({error.msg}); fix the cassette, or --record it again") from None
    except ValidationError:
        # JSON is a subset of YAML, and the YAML parser can report the line and column of each error.
        collector = ErrorCollector.from_file(YamlFile(path, content))
        collector.validate_model(Cassette, parse_json(content.decode("utf-8-sig")))
        raise UsageError(*collector.errors) from None
