"""The view of a changed file that lint rules use: each version's code, separated from its comments and strings."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property

from ..models.signal import Severity, Side, Signal
from ..syntax.changes import parse_changed_file
from ..syntax.outline import Function
from ..syntax.parser import ParsedSource
from ..syntax.ranges import ByteRange, blank_ranges
from ..vcs.diff import ChangedFile
from ..vcs.file_types import get_suffix, is_source_file, is_test_file
from .secrets import format_redacted_line

type LinePredicate = Callable[[FileVersion, int], bool]

MAX_STATEMENT_LINES = 40
_IMPORT_STATEMENT = re.compile(r"\s*+(?:import|using|use|package|require|#include)\b")
_OR_STRING = rb"""|"(?P<double>(?:\\.|[^"\\\n])*+)"?|'(?P<single>(?:\\.|[^'\\\n])*+)'?"""
_BLOCK_COMMENT = rb"/\*(?s:.*?)(?:\*/|\Z)"
_TOKEN_PATTERN_BY_SUFFIX = {
    **dict.fromkeys(("sh", "bash", "zsh", "rb", "pl", "ex", "exs", "py", ""), rb"(?P<comment>(?<!\S)#.*)" + _OR_STRING),
    "sql": rb"(?P<comment>--.*|" + _BLOCK_COMMENT + b")" + _OR_STRING,
}
_C_STYLE_TOKEN_PATTERN = rb"(?P<comment>//.*|" + _BLOCK_COMMENT + b")" + _OR_STRING


class FileVersion:
    """The old or the new version of a changed file.

    Each list of lines starts with an empty string, so that it can be indexed by 1-based line number.

    Attributes:
        side: Which version this is.
        path: The path in this version.
        source: The syntax tree, or None if the file was not parsed.
        changed_lines: The numbers of the removed lines in the old version, or of the added lines in the new one.
        is_code: Whether the file is source code, by its extension or its shebang.
    """

    def __init__(
        self, side: Side, path: str, content: str, source: ParsedSource | None, changed_lines: list[int]
    ) -> None:
        self.side: Side = side
        self.path = path
        self.source = source
        self.changed_lines = changed_lines
        self.is_code = is_source_file(path) or (not get_suffix(path) and content.startswith("#!"))
        self._content = content
        self._is_test_file = is_test_file(path)

    @cached_property
    def raw_lines(self) -> list[str]:
        """The unmodified lines."""
        return ["", *self._content.split("\n")]

    @cached_property
    def code_lines(self) -> list[str]:
        """The lines, with comments, docstrings and string contents blanked."""
        return self._blank_lines("comment", "doc", "string")

    @cached_property
    def uncommented_lines(self) -> list[str]:
        """The lines, with comments and docstrings blanked."""
        return self._blank_lines("comment", "doc")

    @cached_property
    def comments(self) -> dict[int, str]:
        """For each line that has a comment, the text from the start of the comment."""
        pairs = zip(self.raw_lines, self._blank_lines("comment"), strict=True)
        return {
            line: raw[find_first_difference(raw, blanked) :]
            for line, (raw, blanked) in enumerate(pairs)
            if raw != blanked
        }

    @property
    def functions(self) -> list[Function]:
        """The functions of the file. The list is empty if the file was not parsed."""
        return self.source.outline.functions if self.source else []

    def get_enclosing_function(self, line: int) -> Function | None:
        """Return the function that contains `line`, if any."""
        return self._functions_by_line.get(line)

    def get_enclosing_symbol(self, line: int) -> str:
        """Return the symbol of the function that contains `line`, or "" at the top level."""
        function = self.get_enclosing_function(line)
        return function.symbol if function else ""

    def is_import_line(self, line: int) -> bool:
        """Return whether `line` is part of an import statement."""
        if self.source:
            return line in self.source.import_lines
        return bool(_IMPORT_STATEMENT.match(self.code_lines[line]))

    def is_test_line(self, line: int) -> bool:
        """Return whether `line` is in a test file or in an inline test."""
        return self._is_test_file or (self.source is not None and line in self.source.test_lines)

    def filter_changed_lines(self, predicate: LinePredicate, *, include_tests: bool = False) -> list[int]:
        """Return the changed lines of source code that satisfy `predicate`; test code only with `include_tests`."""
        lines = self.changed_lines if self.is_code else ()
        return [line for line in lines if (include_tests or not self.is_test_line(line)) and predicate(self, line)]

    def get_statement(self, line: int, *, include_strings: bool = True) -> str:
        """Return the statement that starts on `line`, as one line. String contents need `include_strings`."""
        lines = self.uncommented_lines if include_strings else self.code_lines
        return " ".join(lines[line : self._find_statement_end(line) + 1]).strip()

    def get_normalized_statement(self, line: int) -> str:
        """Return the statement that starts on `line`, in a form that does not depend on its formatting."""
        return normalize_code(self.get_statement(line))

    @cached_property
    def _non_code_ranges(self) -> dict[str, list[ByteRange]]:
        if self.source:
            return self.source.non_code_ranges
        return _estimate_non_code_ranges(self.path, self._content.encode() if self.is_code else b"")

    @cached_property
    def _functions_by_line(self) -> dict[int, Function]:
        return {line: function for function in self.functions for line in range(function.line, function.end_line + 1)}

    def _blank_lines(self, *kinds: str) -> list[str]:
        ranges = (byte_range for kind in kinds for byte_range in self._non_code_ranges[kind])
        data = blank_ranges(self._content.encode(), ranges)
        return ["", *data.decode().split("\n")]

    def _find_statement_end(self, start_line: int) -> int:
        """Return the first line from `start_line` on which all brackets are closed and no chained call follows."""
        lines = self.code_lines
        limit = min(start_line + MAX_STATEMENT_LINES, len(lines))
        depth = 0
        for line in range(start_line, limit):
            depth += sum(map(lines[line].count, "([{")) - sum(map(lines[line].count, ")]}"))
            is_chained = line + 1 < len(lines) and lines[line + 1].lstrip().startswith(".")
            if depth <= 0 and not is_chained:
                return line
        return limit - 1


class FileView:
    """Both versions of the changed `file`."""

    def __init__(self, file: ChangedFile) -> None:
        self.file = file
        self.path = file.path
        old_source, new_source = parse_changed_file(file)
        self.old = FileVersion("old", file.old_path, file.old_text, old_source, [line.number for line in file.removed])
        self.new = FileVersion("new", file.path, file.new_text, new_source, [line.number for line in file.added])
        # If a rename turns a text file or a test into production code, treat every line as added.
        was_moved_out_of_tests = is_test_file(file.old_path) and not is_test_file(file.path)
        if self.new.is_code and (not self.old.is_code or was_moved_out_of_tests):
            self.old.changed_lines = []
            self.new.changed_lines = list(range(1, len(self.new.raw_lines)))

    def create_signal(
        self,
        kind: str,
        severity: Severity,
        summary: str,
        version: FileVersion,
        line: int,
        end_line: int = 0,
        symbol: str = "",
    ) -> Signal:
        """Create a signal for this file, with secrets redacted.

        Args:
            kind: The kind of the signal.
            severity: Its severity.
            summary: A one-line description.
            version: The version that the line numbers refer to.
            line: The first line, which becomes the evidence.
            end_line: The last line. It defaults to `line`.
            symbol: The symbol concerned. It defaults to the function that contains `line`.
        """
        return Signal.create(
            kind,
            severity,
            self.path,
            format_redacted_line(summary),
            line=line,
            end_line=end_line,
            side=version.side,
            symbol=format_redacted_line(symbol or version.get_enclosing_symbol(line)),
            evidence=format_redacted_line(version.raw_lines[line], self.path),
        )

    def create_grouped_signal(
        self, kind: str, severity: Severity, summary: str, version: FileVersion, lines: Sequence[int]
    ) -> Signal:
        """Like `create_signal`, for the first of `lines`. The number of other lines is appended to `summary`."""
        if len(lines) > 1:
            summary += f" (and {len(lines) - 1} more in this file)"
        return self.create_signal(kind, severity, summary, version, lines[0])


def normalize_code(code: str) -> str:
    """Remove whitespace, parentheses, semicolons and trailing commas from `code`, and normalize its quotes."""
    return re.sub(r",(?=[)\]}]|$)|[;()]", "", "".join(code.split())).replace("'", '"')


def find_first_difference(first: str, second: str) -> int:
    """Return the first index at which `first` and `second` differ, or 0 if one is a prefix of the other."""
    pairs = zip(first, second, strict=False)
    return next((index for index, (left, right) in enumerate(pairs) if left != right), 0)


def subtract_matching[T](items: Sequence[T], other_keys: Counter[str], get_key: Callable[[T], str]) -> list[T]:
    """Return `items` in order, minus one item for each occurrence of its key, `get_key(item)`, in `other_keys`."""
    remaining_keys = other_keys.copy()
    unmatched_items: list[T] = []
    for item in items:
        key = get_key(item)
        if remaining_keys[key] > 0:
            remaining_keys[key] -= 1
        else:
            unmatched_items.append(item)
    return unmatched_items


def find_unmatched_lines(
    version: FileVersion, lines: Sequence[int], other_version: FileVersion, other_lines: Sequence[int]
) -> list[int]:
    """Return the `lines` of `version` whose statement is not among the `other_lines` of `other_version`.

    This excludes statements that were only moved or reformatted.
    """
    other_statements = Counter(map(other_version.get_normalized_statement, other_lines))
    return subtract_matching(lines, other_statements, version.get_normalized_statement)


def _estimate_non_code_ranges(path: str, data: bytes) -> dict[str, list[ByteRange]]:
    """Find comments and strings with a regular expression, for languages that have no grammar."""
    ranges: dict[str, list[ByteRange]] = {"comment": [], "doc": [], "string": []}
    for token in re.finditer(_TOKEN_PATTERN_BY_SUFFIX.get(get_suffix(path), _C_STYLE_TOKEN_PATTERN), data):
        kind = "comment" if token.lastgroup == "comment" else "string"
        ranges[kind].append(token.span(token.lastgroup or 0))
    return ranges
