"""The interface that each language implements."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from tree_sitter import Node

from .nodes import get_start_line, join_qualified_name
from .outline import Export, Import
from .ranges import ByteRange


@dataclass(frozen=True, slots=True)
class Definition:
    """A function's syntax. `outer_node` also includes its decorators, or the statement that assigns it to a name."""

    name: str
    owner: str
    node: Node
    outer_node: Node
    signature: str = ""
    is_test: bool = False


@dataclass(slots=True)
class Declarations:
    """The functions and exports that a dialect finds in one file."""

    definitions: list[Definition] = field(default_factory=list[Definition])
    exports: list[Export] = field(default_factory=list[Export])
    test_regions: list[Node] = field(default_factory=list[Node])
    """Test code in a file that is not a test file."""
    default_export: str = ""

    def add_export(self, owner: str, name: str, node: Node, signature: str = "") -> None:
        """Record that the member `name` of `owner` ("" at the top level), declared at `node`, is public."""
        self.exports.append(Export(join_qualified_name(owner, name), get_start_line(node), signature))


@dataclass(frozen=True, slots=True)
class Dialect:
    """A tree-sitter grammar, with the queries and readers for its syntax trees."""

    grammar: Callable[[], object]
    non_code_query: str
    """Captures `@comment`, `@doc` and `@string`."""
    references_query: str
    """Captures each import statement as `@import`, and the name of each callee as `@name`."""
    read_declarations: Callable[[Node], Declarations]
    """Reads the root node."""
    read_imports: Callable[[Node], Iterator[Import]]
    """Reads a node that was captured as `@import`."""
    find_unsupported_syntax: Callable[[bytes], Iterable[ByteRange]]
    """Finds valid syntax that the grammar does not support, in code whose comments and strings are blanked.

    The latest grammar releases lag behind their languages. Skipping these ranges, such as `lazy ` before `import`, must
    leave syntax that the grammar accepts.
    """
