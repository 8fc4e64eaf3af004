"""The Python dialect: functions, tests, imports and public names."""

import re
from collections.abc import Iterator

import tree_sitter_python
from tree_sitter import Node

from ..dialect import Declarations, Definition, Dialect
from ..nodes import format_compact_code, get_children, get_field_text, get_node_text, join_qualified_name
from ..outline import Import
from ..ranges import BRACKETED, ByteRange, find_group_ranges

_COMPOUND_STATEMENT_TYPES = frozenset(
    {"block", "if_statement", "elif_clause", "else_clause", "try_statement", "except_clause", "finally_clause"}
    | {"with_statement", "ERROR"}
)
_PUBLIC_DUNDER_METHODS = ("__init__", "__call__")
# A module's `__getattr__` provides public names that are declared nowhere else.
_MODULE_GETATTR = "__getattr__"
_VARIANT_DECORATORS = ("overload", ".setter", ".deleter")
_UNSUPPORTED_SYNTAX = (
    # `lazy import a` (3.15)
    r"(?m)(?:^|[;:])[ \t]*+(lazy[ \t]++)(?:import|from)\b",
    # `{**a for a in b}` (3.15)
    rf"[(\[{{]\s*+(\*\*?+)(?=(?:{BRACKETED}|(?!\bfor\b)[^()\[\]{{}},])*+\bfor\b)",
    # `return a, *(b or c)`
    r"(?:[,=]|\breturn|\byield)\s*+(\*)[(\[]",
    # `case +1:` (3.15)
    r"(?m)^[ \t]*+case[ \t]++(\+)\d",
)
_TYPE_PARAMETER_LIST = rf"\b(?:def|class|type)[ \t]++\w++[ \t]*+(?=\[)({BRACKETED})"
_TYPE_PARAMETER_DEFAULT = rf"{BRACKETED}|(=(?:{BRACKETED}|[^()\[\]{{}},])*+)"


def _read_declarations(root: Node) -> Declarations:
    declarations = Declarations()
    _read_block(root, declarations, "", is_public=True, can_contain_tests=True)
    all_entries = _read_dunder_all(root)
    if all_entries is not None:
        public_names = {*all_entries, _MODULE_GETATTR}
        declarations.exports = [
            export for export in declarations.exports if export.symbol.partition(".")[0] in public_names
        ]
        defined_symbols = {export.symbol for export in declarations.exports}
        for name, node in all_entries.items():
            if name not in defined_symbols:
                declarations.add_export("", name, node)
    return declarations


def _read_block(
    block: Node | None, declarations: Declarations, owner: str, *, is_public: bool, can_contain_tests: bool
) -> None:
    """Add the declarations in `block`, the body of the module or of the class `owner`."""
    for statement in _iter_statements(block):
        node = statement.child_by_field_name("definition") or statement
        name = get_field_text(node)
        if node.type == "function_definition":
            signature = _format_signature(node)
            decorators = " ".join(map(get_node_text, statement.children[:-1])) if statement != node else ""
            is_test = can_contain_tests and name.startswith("test") and "fixture" not in decorators
            declarations.definitions.append(Definition(name, owner, node, statement, signature, is_test))
            is_variant = any(decorator in decorators for decorator in _VARIANT_DECORATORS)
            has_public_name = _is_public_name(name) or name in (_PUBLIC_DUNDER_METHODS if owner else [_MODULE_GETATTR])
            if is_public and has_public_name and not is_variant:
                declarations.add_export(owner, name, node, "" if "property" in decorators else signature)
        elif node.type == "class_definition":
            is_public_class = is_public and _is_public_name(name)
            if is_public_class:
                declarations.add_export(owner, name, node)
            _read_block(
                node.child_by_field_name("body"),
                declarations,
                join_qualified_name(owner, name),
                is_public=is_public_class,
                can_contain_tests=name.startswith("Test") or bool(get_children(node, "superclasses")),
            )
        elif is_public and (assigned_name := _get_exported_assignment_name(node, is_in_class=bool(owner))):
            declarations.add_export(owner, assigned_name, node)


def _get_exported_assignment_name(statement: Node, *, is_in_class: bool) -> str:
    """Return the public constant, annotated class field or type alias that `statement` defines, or ""."""
    if statement.type == "type_alias_statement":
        name = get_field_text(statement, "left").partition("[")[0]
        return name if _is_public_name(name) else ""
    if statement.type != "expression_statement" or statement.children[0].type != "assignment":
        return ""
    assignment = statement.children[0]
    name = get_field_text(assignment, "left")
    is_field = is_in_class and assignment.child_by_field_name("type") is not None
    return name if name.isidentifier() and _is_public_name(name) and (name[0].isupper() or is_field) else ""


def _read_dunder_all(root: Node) -> dict[str, Node] | None:
    """Return the entries of `__all__` by name, or None unless it is a list or tuple of string literals."""
    entries: dict[str, Node] | None = None
    for statement in _iter_statements(root):
        assignment = statement.children[0] if statement.type == "expression_statement" else None
        if assignment and get_field_text(assignment, "left") == "__all__":
            value = assignment.child_by_field_name("right")
            items = get_children(value)
            if not value or value.type not in ("list", "tuple") or any(item.type != "string" for item in items):
                return None
            entries = (entries or {}) | {get_node_text(item).strip("'\""): item for item in items}
    return entries


def _iter_statements(block: Node | None) -> Iterator[Node]:
    """Yield the statements of `block`, including those nested in `if`, `try` and `with`."""
    for node in get_children(block):
        if node.type in _COMPOUND_STATEMENT_TYPES:
            yield from _iter_statements(node)
        else:
            yield node


def _format_signature(function: Node) -> str:
    """Format the parameters without their annotations, which do not affect callers."""
    parameters: list[str] = []
    for parameter in get_children(function, "parameters"):
        name_node = parameter.named_children[0] if parameter.type.startswith(("typed_", "default_")) else parameter
        name = get_node_text(name_node)
        default = parameter.child_by_field_name("value")
        parameters.append(f"{name}={format_compact_code(default)}" if default else name)
    prefix = "async " if function.children[0].type == "async" else ""
    return f"{prefix}({', '.join(parameters)})"


def _is_public_name(name: str) -> bool:
    return not name.startswith("_")


def _read_imports(statement: Node) -> Iterator[Import]:
    module = get_field_text(statement, "module_name")
    if statement.named_children and statement.named_children[-1].type == "wildcard_import":
        yield Import("*", module, "*")
    for item in statement.children_by_field_name("name"):
        name = get_field_text(item) or get_node_text(item)
        local_name = get_field_text(item, "alias") or name
        yield Import(local_name, module, name) if module else Import(local_name, name, "")


def _find_unsupported_syntax(code: bytes) -> Iterator[ByteRange]:
    yield from find_group_ranges(_UNSUPPORTED_SYNTAX, code)
    # `class A[T = int]` (3.13)
    default_pattern = re.compile(_TYPE_PARAMETER_DEFAULT.encode())
    for start, end in find_group_ranges([_TYPE_PARAMETER_LIST], code):
        yield from (match.span(1) for match in default_pattern.finditer(code, start + 1, end - 1) if match[1])


_CALLEE = "[(identifier) @name (attribute attribute: (identifier) @name)]"
PYTHON = Dialect(
    grammar=tree_sitter_python.language,
    non_code_query="""
        (comment) @comment (string_content) @string
        (expression_statement . (string (string_start) . (string_content) . (string_end)) @doc .)
    """,
    # The parameters of a test are references to its fixtures.
    references_query=f"""
        (call function: {_CALLEE}) (decorator {_CALLEE}) (argument_list {_CALLEE})
        (keyword_argument value: {_CALLEE}) (pair value: (identifier) @name) (list (identifier) @name)
        (function_definition
            name: (_) @_test parameters: (parameters [(identifier) @name (typed_parameter . (identifier) @name)])
            (#match? @_test "^test"))
        [(import_statement) (import_from_statement)] @import
    """,
    read_declarations=_read_declarations,
    read_imports=_read_imports,
    find_unsupported_syntax=_find_unsupported_syntax,
)
