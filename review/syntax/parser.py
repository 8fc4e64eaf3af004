"""Parse source files with tree-sitter. No code in them is run."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import cache, cached_property

import tree_sitter
from tree_sitter import Node

from ..vcs.file_types import Language, get_language, get_suffix
from .dialect import Declarations, Definition, Dialect
from .languages.go import GO
from .languages.javascript import JAVASCRIPT, TSX, TYPESCRIPT
from .languages.python import PYTHON
from .languages.rust import RUST
from .nodes import get_end_line, get_line_range, get_node_text, get_start_line
from .outline import Function, Outline, Reference
from .ranges import ByteRange, blank_ranges, build_included_ranges

MAX_PARSED_BYTES = 2 * 2**20
MAX_QUERY_DEPTH = 500
"""Query time is quadratic in the tree depth. Strings and comments that are nested deeper are treated as code."""
MAX_COMMENT_LINES = 3000
"""The Python grammar takes time quadratic in the number of consecutive comment lines."""
_MAX_REPARSE_COUNT = 3

_DIALECTS = {"python": PYTHON, "javascript": JAVASCRIPT, "typescript": TYPESCRIPT, "tsx": TSX, "go": GO, "rust": RUST}
_CONSECUTIVE_COMMENTS = re.compile(rb"(?:#.*+\s*+)++")
# Matches the reversed text before a name: a dot or `::`, then an optional dotted path.
_REVERSED_QUALIFIER = re.compile(rb"\s*(?:\.\??|::)(?!\.)\s*((?:[\w$]+(?:\.|::))*[\w$]+)?")
_MAX_QUALIFIER_BYTES = 120


def get_dialect_name(path: str) -> str | None:
    """Return the name of the grammar for `path`, or None if there is none."""
    return "tsx" if get_suffix(path) == "tsx" else get_language(path)


def parse_source(path: str, content: str) -> ParsedSource | None:
    """Parse `content`, the text of the file `path`. Return None if its language is unsupported or it is too large."""
    language = get_language(path)
    data = content.encode()
    if language is None or len(data) > MAX_PARSED_BYTES:
        return None
    if language == "python" and _count_consecutive_comment_lines(data) > MAX_COMMENT_LINES:
        return None
    return ParsedSource(language, _DIALECTS[get_dialect_name(path) or language], data)


class ParsedSource:
    """The syntax tree of one file, with lazily computed views of it."""

    def __init__(self, language: Language, dialect: Dialect, data: bytes) -> None:
        self.language: Language = language
        self.data = data
        self.root = _parse_tree(dialect, data)
        self._dialect = dialect

    def run_query(self, query: str) -> dict[str, list[Node]]:
        """Run the tree-sitter `query` and return the matching nodes by capture name."""
        return _run_query(self._dialect, query, self.root)

    def get_function_node(self, function: Function, *, outer: bool = False) -> Node:
        """Return the node of `function`. With `outer`, include its decorators or the statement that assigns it."""
        definition = self._definitions_by_location[function.symbol, function.line]
        return definition.outer_node if outer else definition.node

    def has_error_on_lines(self, lines: Sequence[int]) -> bool:
        """Return whether a syntax error overlaps any of `lines`, which must be sorted."""
        errors = self.run_query("[(ERROR) (MISSING)] @error").get("error", ())
        return any(
            bisect_left(lines, get_start_line(node)) < bisect_right(lines, get_end_line(node)) for node in errors
        )

    @cached_property
    def non_code_ranges(self) -> dict[str, list[ByteRange]]:
        """The ranges of comments, docstrings and string contents, keyed by "comment", "doc" and "string"."""
        return _find_non_code_ranges(self._dialect, self.root)

    @cached_property
    def code_lines(self) -> list[str]:
        """The lines, with comments and string contents blanked."""
        return _blank_non_code(self.data, self.non_code_ranges).decode().split("\n")

    @cached_property
    def data_without_comments(self) -> bytes:
        """`data`, with comments and docstrings blanked."""
        return blank_ranges(self.data, [*self.non_code_ranges["comment"], *self.non_code_ranges["doc"]])

    @property
    def definitions(self) -> list[Definition]:
        """The syntax of each function, in the same order as `outline.functions`."""
        return self._declarations.definitions if self._declarations else []

    @cached_property
    def test_lines(self) -> set[int]:
        """The lines of inline tests, such as a Rust `#[cfg(test)]` module."""
        regions = self._declarations.test_regions if self._declarations else ()
        return {line for node in regions for line in get_line_range(node)}

    @cached_property
    def import_lines(self) -> set[int]:
        """The lines of import statements."""
        # The JavaScript query captures every `const a = b()`, because `b` may be `require`.
        statements = (
            node
            for node in self._reference_nodes.get("import", ())
            if node.type != "variable_declarator" or b"require(" in (node.text or b"")
        )
        return {line for node in statements for line in get_line_range(node)}

    @cached_property
    def outline(self) -> Outline:
        """The language-independent summary. Nesting that exceeds the recursion limit is an error on line 1."""
        declarations = self._declarations or Declarations()
        function_references, top_level_references = self._collect_references()
        functions = [
            Function(
                name=definition.name,
                owner=definition.owner,
                line=get_start_line(definition.outer_node),
                end_line=get_end_line(definition.outer_node),
                signature=definition.signature,
                is_test=definition.is_test,
                references=references,
            )
            for definition, references in zip(self.definitions, function_references, strict=True)
        ]
        error_line = self._find_error_line() if self._declarations else 1
        statements = sorted(self._reference_nodes.get("import", ()), key=lambda node: node.start_byte)
        try:
            imports = [item for node in statements for item in self._dialect.read_imports(node)]
        except RecursionError:
            imports = []
            error_line = 1
        return Outline(
            functions, declarations.exports, imports, top_level_references, error_line, declarations.default_export
        )

    @cached_property
    def _declarations(self) -> Declarations | None:
        """None if the nesting exceeds the recursion limit."""
        try:
            declarations = self._dialect.read_declarations(self.root)
        except RecursionError:
            return None
        declarations.definitions.sort(key=lambda definition: definition.outer_node.start_byte)
        return declarations

    @cached_property
    def _reference_nodes(self) -> dict[str, list[Node]]:
        return self.run_query(self._dialect.references_query)

    @cached_property
    def _definitions_by_location(self) -> dict[tuple[str, int], Definition]:
        pairs = zip(self.outline.functions, self.definitions, strict=True)
        return {(function.symbol, function.line): definition for function, definition in pairs}

    def _collect_references(self) -> tuple[list[list[Reference]], list[Reference]]:
        """Return the references inside each of `definitions`, and those outside all of them."""
        starts = [definition.outer_node.start_byte for definition in self.definitions]
        ends = [definition.outer_node.end_byte for definition in self.definitions]
        function_references: list[list[Reference]] = [[] for _ in starts]
        top_level_references: list[Reference] = []
        for node in sorted(self._reference_nodes.get("name", ()), key=lambda node: node.start_byte):
            offset = node.start_byte
            reference = Reference(get_node_text(node), self._read_qualifier(offset), get_start_line(node))
            index = bisect_right(starts, offset) - 1
            if index >= 0 and offset < ends[index]:
                function_references[index].append(reference)
            else:
                top_level_references.append(reference)
        return function_references, top_level_references

    def _read_qualifier(self, name_offset: int) -> str:
        """Return "a.b" for `a.b.name`, "" for a bare name, and "?" if the qualifier is not a dotted path."""
        preceding_text = self.data[max(name_offset - _MAX_QUALIFIER_BYTES, 0) : name_offset].rpartition(b"\n")[2]
        match = _REVERSED_QUALIFIER.match(preceding_text[::-1])
        return (match[1] or b"?")[::-1].decode().replace("::", ".") if match else ""

    def _find_error_line(self) -> int:
        if not self.root.has_error:
            return 0
        node = self.root
        while not node.is_error and (child := next((child for child in node.children if child.has_error), None)):
            node = child
        return get_start_line(node)


def _parse_tree(dialect: Dialect, data: bytes) -> Node:
    """Parse `data`. If that fails, parse it again, skipping any syntax that is newer than the grammar.

    Skipped bytes remain in the text of the nodes that contain them, and all positions are unchanged.
    """
    parser = tree_sitter.Parser(_load_grammar(dialect))
    root = parser.parse(data).root_node
    skipped_ranges: set[ByteRange] = set()
    # Error recovery can mistake code for a string, so one pass may not find all unsupported syntax.
    for _ in range(_MAX_REPARSE_COUNT):
        if not root.has_error:
            break
        # A match inside a string or comment could skip its delimiter, which would hide the code that follows.
        code = _blank_non_code(data, _find_non_code_ranges(dialect, root))
        new_ranges = set(dialect.find_unsupported_syntax(code)) - skipped_ranges
        if not new_ranges:
            break
        skipped_ranges |= new_ranges
        parser.included_ranges = build_included_ranges(data, skipped_ranges)
        root = parser.parse(data).root_node
    return root


@cache
def _load_grammar(dialect: Dialect) -> tree_sitter.Language:
    return tree_sitter.Language(dialect.grammar())


@cache
def _compile_query(dialect: Dialect, query: str) -> tree_sitter.Query:
    return tree_sitter.Query(_load_grammar(dialect), query)


def _run_query(dialect: Dialect, query: str, root: Node) -> dict[str, list[Node]]:
    cursor = tree_sitter.QueryCursor(_compile_query(dialect, query))
    cursor.set_max_start_depth(MAX_QUERY_DEPTH)
    return cursor.captures(root)


def _find_non_code_ranges(dialect: Dialect, root: Node) -> dict[str, list[ByteRange]]:
    captures = _run_query(dialect, dialect.non_code_query, root)
    return {kind: [node.byte_range for node in captures.get(kind, ())] for kind in ("comment", "doc", "string")}


def _blank_non_code(data: bytes, ranges_by_kind: dict[str, list[ByteRange]]) -> bytes:
    return blank_ranges(data, (byte_range for ranges in ranges_by_kind.values() for byte_range in ranges))


def _count_consecutive_comment_lines(data: bytes) -> int:
    return max((comments.count(b"\n") for comments in _CONSECUTIVE_COMMENTS.findall(data)), default=0)
