"""The Go dialect: functions, tests, imports and exported names."""

import re
from collections.abc import Iterator
from functools import partial

import tree_sitter_go
from tree_sitter import Node

from ..dialect import Declarations, Definition, Dialect
from ..nodes import format_compact_code, get_children, get_field_text, get_node_text
from ..outline import Import
from ..ranges import BRACKETED, find_group_ranges

_TEST_NAME = re.compile(r"(?:Test|Fuzz|Example)(?![a-z]|Main$)")
_CONTAINER_TYPES = ("type_declaration", "const_declaration", "var_declaration", "var_spec_list", "ERROR")
_UNSUPPORTED_SYNTAX = (
    # `new(42)` (1.26) is parsed as `(42)`. A type literal, as in `new([]int)`, is not an expression and keeps `new`.
    r"(?<![\w.])(?<!func )(new)\((?![\s*]*+(?:\[|<-|(?:map|chan|struct|func|interface)\b))",
    # `new([]int{1})` (1.26)
    r"(?<![\w.])(new)\((?:\[|map\[)[^(){}]*+(?<!interface)(?<!struct)\{",
    # `func (r R) Method[T any]()` (1.27)
    rf"(?m)^func[ \t]*+{BRACKETED}[ \t]*+\w++(?=\[)({BRACKETED})",
)


def _read_declarations(root: Node) -> Declarations:
    declarations = Declarations()
    _read_children(root, declarations)
    return declarations


def _read_children(parent: Node, declarations: Declarations) -> None:
    for node in get_children(parent):
        if node.type in ("function_declaration", "method_declaration"):
            name = get_field_text(node)
            signature = _format_signature(node)
            receivers = get_children(node, "receiver")
            owner = "".join(_get_base_type_name(receiver.child_by_field_name("type")) for receiver in receivers)
            is_test = bool(_TEST_NAME.match(name))
            declarations.definitions.append(Definition(name, owner, node, node, signature, is_test))
            _add_if_exported(declarations, owner, name, node, signature)
        elif node.type in ("type_spec", "type_alias"):
            _read_type_spec(node, declarations)
        elif node.type in ("const_spec", "var_spec"):
            declared_type = format_compact_code(node.child_by_field_name("type"))
            for name_node in node.children_by_field_name("name"):
                _add_if_exported(declarations, "", get_node_text(name_node), node, declared_type)
        elif node.type in _CONTAINER_TYPES:
            _read_children(node, declarations)


def _read_type_spec(spec: Node, declarations: Declarations) -> None:
    name = get_field_text(spec)
    type_node = spec.child_by_field_name("type")
    if not type_node or type_node.type != "struct_type":
        _add_if_exported(declarations, "", name, spec, _format_type(type_node))
        return
    _add_if_exported(declarations, "", name, spec, "struct")
    for field_list in get_children(type_node):
        for field in get_children(field_list):
            field_type = field.child_by_field_name("type")
            field_names = [get_node_text(node) for node in field.children_by_field_name("name")]
            # An embedded field is named after its type.
            for field_name in field_names or [_get_base_type_name(field_type)]:
                _add_if_exported(declarations, name, field_name, field, format_compact_code(field_type))


def _add_if_exported(declarations: Declarations, owner: str, name: str, node: Node, signature: str) -> None:
    if name[:1].isupper() and (not owner or owner[0].isupper()):
        declarations.add_export(owner, name, node, signature)


def _format_type(type_node: Node | None) -> str:
    """Format a type. An interface lists all its methods, because adding one breaks its implementations."""
    members = get_children(type_node) if type_node and type_node.type == "interface_type" else []
    if not members:
        return format_compact_code(type_node)
    signatures = [
        get_field_text(member) + _format_signature(member) if get_field_text(member) else format_compact_code(member)
        for member in members
    ]
    return f"interface{{{'; '.join(sorted(signatures))}}}"


def _format_signature(function: Node) -> str:
    parameters = _format_parameter_types(function.child_by_field_name("parameters"))
    result = _format_parameter_types(function.child_by_field_name("result"))
    return f"{_format_type_parameters(function)}({parameters}) {result}".strip()


def _format_type_parameters(function: Node) -> str:
    name = function.child_by_field_name("name")
    parameters = function.child_by_field_name("parameters")
    if function.type != "method_declaration" or not (name and parameters):
        return format_compact_code(function.child_by_field_name("type_parameters"))
    # The parser skips a method's type parameters, so they have no node.
    text = (function.text or b"")[name.end_byte - function.start_byte : parameters.start_byte - function.start_byte]
    return " ".join(text.decode(errors="replace").split()) if text.startswith(b"[") else ""


def _format_parameter_types(node: Node | None) -> str:
    """Format a parameter list or result without its names, which do not affect callers."""
    if node is None or node.type != "parameter_list":
        return format_compact_code(node)
    types: list[str] = []
    for parameter in get_children(node):
        prefix = "..." if parameter.type.startswith("variadic") else ""
        name_count = max(len(parameter.children_by_field_name("name")), 1)
        types += [prefix + format_compact_code(parameter.child_by_field_name("type"))] * name_count
    return ", ".join(types)


def _get_base_type_name(node: Node | None) -> str:
    """Return "T" for `*pkg.T[K]`."""
    return get_node_text(node).lstrip("*").partition("[")[0].rpartition(".")[2]


def _read_imports(spec: Node) -> Iterator[Import]:
    module = get_field_text(spec, "path").strip('"`')
    alias = get_field_text(spec)
    package = re.sub(r"/v\d+$", "", module).rpartition("/")[2]
    yield Import("*", module, "*") if alias == "." else Import(alias or package, module, "")


_CALLEE = "[(identifier) @name (selector_expression field: (_) @name)]"
GO = Dialect(
    grammar=tree_sitter_go.language,
    non_code_query="(comment) @comment [(interpreted_string_literal_content) (raw_string_literal_content)] @string",
    references_query=f"""
        (call_expression function: {_CALLEE}) (argument_list {_CALLEE}) (literal_element (identifier) @name)
        (type_conversion_expression type: (generic_type type: (type_identifier) @name))
        (import_spec) @import
    """,
    read_declarations=_read_declarations,
    read_imports=_read_imports,
    find_unsupported_syntax=partial(find_group_ranges, _UNSUPPORTED_SYNTAX),
)
