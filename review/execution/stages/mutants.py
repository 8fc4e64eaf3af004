"""The mutation operators: small edits to added lines, each of which a test should detect."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from ...syntax.nodes import get_children, get_end_line, get_field_text, get_node_text, get_start_line
from ...syntax.parser import ParsedSource

_OPERATOR_REPLACEMENTS = {
    "==": "!=",
    "!=": "==",
    "===": "!==",
    "!==": "===",
    "<": "<=",
    "<=": "<",
    ">": ">=",
    ">=": ">",
    "is": "is not",
    "is not": "is",
    "in": "not in",
    "not in": "in",
    "and": "or",
    "or": "and",
    "&&": "||",
    "||": "&&",
    "+": "-",
    "-": "+",
    "*": "/",
    "/": "*",
    "//": "*",
    "%": "*",
    "+=": "-=",
    "-=": "+=",
    "*=": "/=",
    "/=": "*=",
    "++": "--",
    "--": "++",
}
_OPERATION_NODE_TYPES = frozenset(
    (
        *("binary_expression", "binary_operator", "boolean_operator", "comparison_operator", "update_expression"),
        *("augmented_assignment", "augmented_assignment_expression", "assignment_statement"),
        *("inc_statement", "dec_statement"),
    )
)
_BRANCH_NODE_TYPES = frozenset(("if_statement", "elif_clause", "ternary_expression"))
# Types are not executed, so no test could detect a mutation in them.
_TYPE_NODE_TYPES = frozenset(
    ("type", "type_annotation", "type_alias_declaration", "interface_declaration", "type_arguments")
)
# Main guards, type-checking blocks and logging calls, which tests are not expected to cover.
_EXEMPT_STATEMENT = re.compile(
    r"if (?:__name__ ==|(?:\w+\.)?TYPE_CHECKING)|(?:(?:self|this)\.)?_?(?:console|log|logger|logging|slog)\.\w+\(", re.I
)
_EXEMPT_PREFIX_BYTES = 60
_NEGATED_BOOLEANS = {"True": "False", "False": "True", "true": "false", "false": "true"}
_NEGATION_TEMPLATES = {"python": "not ({})", "go": "!({})", "javascript": "(!({}))", "typescript": "(!({}))"}
_NULL_LITERALS = {"python": "None", "javascript": "undefined", "typescript": "undefined!"}


class Edit(NamedTuple):
    """A replacement within one line. Columns are byte offsets."""

    line: int
    start_column: int
    end_column: int
    replacement: str


def _replace_node(node: Node, replacement: str) -> Iterator[Edit]:
    """Yield the edit that replaces `node`, unless it spans several lines or would not change."""
    start_row, start_column = node.start_point
    end_row, end_column = node.end_point
    if start_row == end_row and replacement != get_node_text(node):
        yield Edit(start_row + 1, start_column, end_column, replacement)


def _replace_operators(node: Node, language: str) -> Iterator[Edit]:
    has_string_operand = any("string" in operand.type for operand in get_children(node))
    for operator in node.children:
        if operator.is_named or operator.type not in _OPERATOR_REPLACEMENTS:
            continue
        is_string_operation = has_string_operand and operator.type[0] in "+%*/"
        # Only Python has `not in`.
        if not is_string_operation and (language == "python" or operator.type != "in"):
            yield from _replace_node(operator, _OPERATOR_REPLACEMENTS[operator.type])


def _is_negation(node: Node) -> bool:
    return node.type == "not_operator" or (node.type == "unary_expression" and get_field_text(node, "operator") == "!")


def _is_call_statement(node: Node) -> bool:
    return node.type == "expression_statement" and get_children(node)[0].type in ("call", "call_expression")


def _mutate_node(node: Node, language: str) -> Iterator[Edit]:
    if node.type in _OPERATION_NODE_TYPES:
        yield from _replace_operators(node, language)
    elif node.type in _BRANCH_NODE_TYPES and (condition := node.child_by_field_name("condition")):
        text = get_node_text(condition)
        # For a negated condition, removing the negation already produces an equivalent mutant.
        if not re.match(r"\(?(?:!|not )", text):
            yield from _replace_node(condition, _NEGATION_TEMPLATES[language].format(text))
    elif node.type in ("true", "false"):
        yield from _replace_node(node, _NEGATED_BOOLEANS[get_node_text(node)])
    elif node.type in ("integer", "int_literal", "number"):
        if re.fullmatch(r"0|[1-9]\d{0,14}", text := get_node_text(node)):
            yield from _replace_node(node, str(int(text) + 1))
    elif _is_negation(node):
        yield from _replace_node(node, get_node_text(get_children(node)[0]))
    elif language != "go":  # In Go, a removal can leave a name unused, which is a compile error.
        yield from _remove_effect(node, language)


def _remove_effect(node: Node, language: str) -> Iterator[Edit]:
    """Yield the edit that removes a return value, a raised exception or a call."""
    if node.type == "return_statement":
        values = get_children(node)
        if values and values[0].type not in ("none", "null", "undefined", "false"):
            yield from _replace_node(values[0], _NULL_LITERALS[language])
    elif node.type in ("raise_statement", "throw_statement") or _is_call_statement(node):
        yield from _replace_node(node, "pass" if language == "python" else "{}")


def _is_exempt(node: Node, source: ParsedSource) -> bool:
    if node.type in _TYPE_NODE_TYPES:
        return True
    if not node.type.endswith(("_statement", "call_expression")):
        return False
    prefix = source.data[node.start_byte : node.start_byte + _EXEMPT_PREFIX_BYTES].decode(errors="replace")
    return _EXEMPT_STATEMENT.match(prefix) is not None


def generate_edits(source: ParsedSource, added_lines: list[int]) -> dict[int, list[Edit]]:
    """Generate the possible mutations of the added lines.

    Args:
        source: A Python, Go, JavaScript or TypeScript file.
        added_lines: The line numbers to mutate, in ascending order.

    Returns:
        The edits by line number. On each line, operator replacements precede the coarser mutations.
    """
    ranked_edits: set[tuple[bool, Edit]] = set()
    pending_nodes = [source.root]
    while pending_nodes:
        node = pending_nodes.pop()
        index = bisect_left(added_lines, get_start_line(node))
        contains_added_line = index < len(added_lines) and added_lines[index] <= get_end_line(node)
        if not contains_added_line or _is_exempt(node, source):
            continue
        is_coarse = node.type not in _OPERATION_NODE_TYPES
        ranked_edits.update((is_coarse, edit) for edit in _mutate_node(node, source.language))
        pending_nodes += node.named_children
    edits_by_line: dict[int, list[Edit]] = {line: [] for line in added_lines}
    for _, edit in sorted(ranked_edits):
        if edit.line in edits_by_line:
            edits_by_line[edit.line].append(edit)
    return {line: edits for line, edits in edits_by_line.items() if edits}
