"""A parsed YAML file that can report the line and column of any value in it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self, cast

import yaml
from yaml import CBaseLoader

from ...contract import UsageError
from ..system.paths import format_path, read_limited_bytes
from .yaml_comments import find_truncated_scalars
from .yaml_parser import MAX_DEPTH, YamlStructureError, parse_yaml

type Location = Sequence[str | int]
"""The keys and list indexes that lead from the root of a document to a value."""


@dataclass
class YamlFile:
    """The content and parsed value of a YAML file."""

    path: Path
    source: bytes
    data: Any = None
    errors: list[str] = field(default_factory=list[str])
    """The errors that did not stop parsing, such as a duplicate key."""

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read and parse the file at `path`. Raises `UsageError` if it is unreadable or malformed."""
        file = cls(path, read_limited_bytes(path))
        try:
            file.data = parse_yaml(file.source, file._add_error)
        except YamlStructureError as error:
            raise UsageError(*file.errors, file.format_error_at_mark(error.mark, str(error))) from None
        except yaml.MarkedYAMLError as error:
            raise UsageError(*file.errors, _format_syntax_error(file, error)) from None
        except yaml.YAMLError as error:
            line = file.source.count(b"\n", 0, getattr(error, "position", 0)) + 1
            reason = getattr(error, "reason", error)
            message = f"{format_path(path)}:{line}:1: not UTF-8 text ({reason}); save the file as UTF-8"
            raise UsageError(message) from None
        for mark, message in find_truncated_scalars(file.source):
            file._add_error(mark, message)
        return file

    def format_position(self, location: Location) -> str:
        """Return `file:line:column` for the deepest part of `location` that exists."""
        mark, _ = self._find_node(location)
        return self._format_mark(mark)

    def format_error(self, location: Location, message: str) -> str:
        """Prefix `message` with the position of `location`."""
        return f"{self.format_position(location)}: {message}"

    def format_error_at_mark(self, mark: Any, message: str) -> str:
        """Prefix `message` with the position of the PyYAML `mark`."""
        return f"{self._format_mark(mark)}: {message}"

    def is_flow_style(self, location: Location) -> bool:
        """Return whether the collection at `location` is written in braces or brackets."""
        _, node = self._find_node(location)
        return bool(getattr(node, "flow_style", False))

    def _add_error(self, mark: Any, message: str) -> None:
        self.errors.append(self.format_error_at_mark(mark, message))

    def _format_mark(self, mark: Any) -> str:
        position = f"{mark.line + 1}:{mark.column + 1}" if mark else "1:1"
        return f"{format_path(self.path)}:{position}"

    @cached_property
    def _root_node(self) -> Any:
        """The node tree, which has positions. It is composed only when an error needs one."""
        with suppress(yaml.YAMLError):  # The composer rejects a redefined anchor, which is valid YAML.
            return next(cast(Any, yaml).compose_all(self.source, CBaseLoader), None)

    def _find_node(self, location: Location) -> tuple[Any, Any]:
        """Return the mark to report and the node for `location`. Parts that do not exist are skipped."""
        node = self._root_node
        mark = node.start_mark if node else None
        for part in location:
            if isinstance(node, yaml.SequenceNode) and isinstance(part, int) and part < len(node.value):
                node = node.value[part]
                mark = node.start_mark
            elif entry := _find_entry(node, part):
                key_node, node = entry
                mark = key_node.start_mark
        return mark, node


def _find_entry(node: Any, key: str | int) -> tuple[Any, Any] | None:
    """Return the key node and value node of `key` in the mapping `node` or in a mapping that it merges."""
    if not isinstance(node, yaml.MappingNode):
        return None
    merge_sources: list[Any] = []
    for key_node, value_node in node.value:
        if key_node.value == key:
            return key_node, value_node
        if key_node.value == "<<":
            merge_sources += value_node.value if isinstance(value_node, yaml.SequenceNode) else [value_node]
    return next((entry for source in merge_sources if (entry := _find_entry(source, key))), None)


def _format_syntax_error(file: YamlFile, error: yaml.MarkedYAMLError) -> str:
    problem = error.problem or ""
    context = error.context or ""
    mark = error.context_mark if "quoted scalar" in context or "simple key" in context else error.problem_mark
    # The line of the error and the line before it.
    lines = [*file.source.splitlines(), b""][max(mark.line - 1, 0) : mark.line + 1] if mark else []
    line = lines[-1] if lines else b""
    if "tab" in problem or line.lstrip(b" ").startswith(b"\t"):
        hint = "indent with spaces, not tabs"
    elif line.startswith(b"```"):
        hint = "remove the Markdown fence"
    elif "\N{NO-BREAK SPACE}".encode() in b"".join(lines):
        hint = "replace the no-break space on this line or the one above with an ordinary space"
    elif "nesting" in problem:
        hint = f"it is nested deeper than the limit of {MAX_DEPTH} levels, so flatten it"
    elif "escape" in problem or "hexdecimal" in problem:  # The misspelling is libyaml's.
        hint = "in \"double quotes\" a backslash starts an escape, so put regexes in 'single quotes'"
    elif "quoted scalar" in context:
        hint = "close the quote that opens here"
    else:
        hint = "check the indentation, and quote text that contains any of : # , { } [ ] or starts with @ * & % `"
    cause = f"{problem} {context}".strip()
    return file.format_error_at_mark(mark, f"not valid YAML ({cause}); {hint}")
