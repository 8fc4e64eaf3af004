"""Helpers for reading and normalizing tree-sitter nodes."""

from collections.abc import Iterator

from tree_sitter import Node

_COMMENT_TYPES = frozenset(("comment", "line_comment", "block_comment"))
_ATOMIC_TYPES = frozenset(("string_content", "interpreted_string_literal_content"))
_QUOTE_TYPES = frozenset(("'", '"', "string_start", "string_end"))
_CLOSING_BRACKETS = frozenset((")", "]", "}", ">"))


def get_node_text(node: Node | None) -> str:
    """Return the source text of `node`, or "" if it is None."""
    return node.text.decode(errors="replace") if node and node.text else ""


def get_field_text(node: Node, field_name: str = "name") -> str:
    """Return the source text of the field `field_name` of `node`, or "" if it has no such field."""
    return get_node_text(node.child_by_field_name(field_name))


def get_children(node: Node | None, field_name: str | None = None) -> list[Node]:
    """Return the named children of `node`, or of its field `field_name`, excluding comments."""
    parent = node.child_by_field_name(field_name) if node and field_name else node
    return [child for child in parent.named_children if child.type not in _COMMENT_TYPES] if parent else []


def get_start_line(node: Node) -> int:
    """Return the 1-based line on which `node` starts."""
    return node.start_point[0] + 1


def get_end_line(node: Node) -> int:
    """Return the 1-based line on which `node` ends, ignoring a trailing newline."""
    row, column = node.end_point
    return row + 1 if column else max(row, get_start_line(node))


def get_line_range(node: Node) -> range:
    """Return the 1-based numbers of the lines that `node` covers."""
    return range(get_start_line(node), get_end_line(node) + 1)


def join_qualified_name(*names: str) -> str:
    """Join the non-empty `names` with dots."""
    return ".".join(filter(None, names))


def get_structure_tokens(node: Node) -> list[str]:
    """Return tokens for `node` that do not depend on comments, formatting, quote style or optional punctuation."""
    return [token for token in _iter_tokens(node, include_structure=True) if token.strip() not in (",", ";", "\\")]


def format_compact_code(*nodes: Node | None) -> str:
    """Format `nodes` as one line that does not depend on their original formatting."""
    tokens = (token for node in nodes if node for token in _iter_tokens(node, include_structure=False) if token)
    output: list[str] = []
    for token in tokens:
        if token in _CLOSING_BRACKETS and output[-2:] in ([",", " "], [";", " "]):
            del output[-2:]
        elif output and _is_word_character(output[-1][-1]) and _is_word_character(token[0]):
            output.append(" ")
        output.append(token)
        if token in (",", ";"):
            output.append(" ")
    return "".join(output).rstrip(",; ")


def _iter_tokens(root: Node, *, include_structure: bool) -> Iterator[str]:
    """Yield the tokens under `root`, without comments and docstrings, and with quotes normalized.

    With `include_structure`, each inner node also yields its type, and parentheses around expressions are dropped.
    """
    stack: list[Node | str] = [root]
    while stack:
        node = stack.pop()
        if isinstance(node, str):
            yield node
            continue
        node_type = node.type
        if node_type in _COMMENT_TYPES or _is_docstring(node):
            continue
        if node_type in _QUOTE_TYPES:
            yield get_node_text(node).rstrip("'\"") + '"'
        elif node_type in _ATOMIC_TYPES or not node.child_count:
            yield get_node_text(node)
        elif include_structure and node_type == "parenthesized_expression":
            stack += reversed(node.children[1:-1])
        else:
            if include_structure:
                stack.append(f"<{node_type}>")
            stack += reversed(node.children)


def _is_docstring(node: Node) -> bool:
    children = node.children if node.type == "expression_statement" else []
    is_string = len(children) == 1 and children[0].type == "string"
    return is_string and all(child.type != "interpolation" for child in children[0].children)


def _is_word_character(character: str) -> bool:
    return character.isalnum() or character == "_"
