"""Read the functions, tests and exports of a JavaScript or TypeScript file."""

import re
from typing import NamedTuple

from tree_sitter import Node

from ..dialect import Declarations, Definition
from ..nodes import format_compact_code, get_children, get_field_text, get_node_text, join_qualified_name

_FUNCTION_TYPES = frozenset(
    {"function_declaration", "generator_function_declaration", "function_expression", "generator_function"}
    | {"arrow_function", "method_definition"}
)
_CLASS_TYPES = frozenset(("class_declaration", "abstract_class_declaration", "class"))
_BLOCK_TYPES = ("statement_block", "if_statement", "else_clause", "for_in_statement", "ERROR")
_TEST_CALLEE = re.compile(
    r"[xf]?(?:(?P<suite>describe|suite|context|test\.describe)|it|test|specify)(?:\.(?P<modifier>\w+)|$)"
)
_TEST_MODIFIER = re.compile(r"only|skip|each|for|todo|concurrent|sequential|serial|parallel|failing|fails|fixme|\w+If")
# `./a`, `./a.ts` and `./a/index.js` name the same module.
_MODULE_SUFFIX = re.compile(r"(?:/index)?(?:\.[cm]?[jt]sx?)?$")
_COMMONJS_EXPORT = re.compile(r"(?:module\.)?exports(?:\.(\w+))?")


def read_declarations(root: Node) -> Declarations:
    """Read the declarations of the file whose syntax tree is `root`."""
    return _DeclarationReader().read_file(root)


def get_unquoted_text(node: Node | None) -> str:
    """Return the text of `node`, without the quotes if it is a string."""
    text = get_node_text(node)
    return text[1:-1] if node and node.type in ("string", "template_string") else text


class _Member(NamedTuple):
    """A symbol that becomes public when a top-level name is exported. `name` is "" for the top-level name itself."""

    name: str
    node: Node
    signature: str


class _ExportBinding(NamedTuple):
    public_name: str
    local_name: str
    node: Node


class _DeclarationReader:
    """Collects declarations and exports separately, because a name can be exported before it is declared."""

    def __init__(self) -> None:
        self._declarations = Declarations()
        self._members_by_name: dict[str, list[_Member]] = {}
        self._bindings: list[_ExportBinding] = []

    def read_file(self, root: Node) -> Declarations:
        self._read_block(root, "")
        for binding in self._bindings:
            for member in self._members_by_name.get(binding.local_name, [_Member("", binding.node, "")]):
                self._declarations.add_export(binding.public_name, member.name, member.node, member.signature)
        return self._declarations

    def _add_symbol(self, symbol: str, node: Node, signature: str = "") -> None:
        top_level_name, _, member_name = symbol.partition(".")
        self._members_by_name.setdefault(top_level_name, []).append(_Member(member_name, node, signature))

    def _add_binding(self, public_name: str, local_name: str, node: Node) -> None:
        self._bindings.append(_ExportBinding(public_name, local_name, node))
        if public_name == "default":
            self._declarations.default_export = local_name

    def _read_block(self, block: Node | None, suite_title: str) -> None:
        for node in get_children(block):
            if node.type == "export_statement":
                self._read_export_statement(node)
            elif node.type == "expression_statement" and get_children(node):
                self._read_expression(get_children(node)[0], suite_title)
            elif node.type in _BLOCK_TYPES:
                self._read_block(node, suite_title)
            else:
                self._read_declaration(node, node)

    def _read_export_statement(self, statement: Node) -> None:
        if declaration := statement.child_by_field_name("declaration"):
            is_default = any(child.type == "default" for child in statement.children)
            for name in self._read_declaration(declaration, statement):
                self._add_binding("default" if is_default else name, name, statement)
        elif value := statement.child_by_field_name("value"):
            self._read_exported_value("default", value, statement)
        elif clause := _find_child(statement, "export_clause"):
            for specifier in get_children(clause):
                name = get_field_text(specifier)
                self._add_binding(get_field_text(specifier, "alias") or name, name, specifier)
        elif source := statement.child_by_field_name("source"):
            namespace = _find_child(statement, "namespace_export")
            alias = get_node_text(get_children(namespace)[0]) if namespace else ""
            module = _MODULE_SUFFIX.sub("", get_unquoted_text(source))
            self._add_binding(alias or f"* from {module}", "", statement)

    def _read_exported_value(self, public_name: str, value: Node, outer_node: Node) -> None:
        if value.type in ("identifier", "shorthand_property_identifier"):
            local_name = get_node_text(value)
        else:
            local_name = public_name
            if public_name == "default":
                local_name = get_field_text(value) or public_name
            self._read_value(local_name, "", value, outer_node)
        self._add_binding(public_name, local_name, outer_node)

    def _read_declaration(self, node: Node, outer_node: Node) -> list[str]:
        """Read the declaration `node` and return the names that it declares."""
        if node.type in ("lexical_declaration", "variable_declaration", "ambient_declaration"):
            children = get_children(node)
            names: list[str] = []
            for child in children:
                names += self._read_declaration(child, outer_node if len(children) == 1 else child)
            return names

        name = get_field_text(node)
        if node.type == "variable_declarator":
            self._read_value(name, "", node.child_by_field_name("value") or node, outer_node, _format_signature(node))
        elif node.type in ("interface_declaration", "enum_declaration", "type_alias_declaration"):
            self._read_type_declaration(name, node)
        elif node.type in ("internal_module", "module"):
            self._add_symbol(name, node)
            self._read_block(node.child_by_field_name("body"), "")
        elif name:
            self._read_value(name, "", node, outer_node)
        return [name] if name else []

    def _read_type_declaration(self, name: str, node: Node) -> None:
        body = node.child_by_field_name("body") or node.child_by_field_name("value")
        if body is None or body.type not in ("interface_body", "enum_body", "object_type"):
            self._add_symbol(name, node, format_compact_code(body))
            return
        self._add_symbol(name, node)
        for member in get_children(body):
            signature = format_compact_code(member)
            self._add_symbol(join_qualified_name(name, get_field_text(member) or signature), member, signature)

    def _read_value(self, name: str, owner: str, value: Node, outer_node: Node, declared_type: str = "") -> None:
        """Read `value`, which is bound to `name` at the top level or as a member of `owner`."""
        symbol = join_qualified_name(owner, name)
        modifiers = map(get_node_text, outer_node.children[:3])
        is_private = bool(owner) and (name.startswith(("#", "_")) or "private" in modifiers)
        if not is_private:
            self._add_symbol(symbol, outer_node, declared_type or _format_signature(value))
        if function := _unwrap_function(value):
            definition = Definition(name, owner, function, outer_node, _format_signature(function))
            self._declarations.definitions.append(definition)
        elif value.type in _CLASS_TYPES or value.type == "object":
            self._read_members(symbol, value)

    def _read_members(self, owner: str, container: Node) -> None:
        """Read all members of a class, or the function-valued properties of an object literal."""
        is_object = container.type == "object"
        for member in get_children(container, None if is_object else "body"):
            key_nodes = map(member.child_by_field_name, ("name", "key", "property"))
            name = get_unquoted_text(next(filter(None, key_nodes), None))
            value = member.child_by_field_name("value") or member
            if name and (not is_object or value.type in _FUNCTION_TYPES):
                self._read_value(name, owner, value, member, _format_signature(member) if value != member else "")

    def _read_expression(self, node: Node, suite_title: str) -> None:
        if node.type == "assignment_expression" and (value := node.child_by_field_name("right")):
            self._read_assignment(get_field_text(node, "left"), value, node)
        elif node.type == "call_expression":
            self._read_call(node, suite_title)
        elif node.type == "await_expression" and get_children(node):
            self._read_expression(get_children(node)[0], suite_title)
        else:
            self._read_declaration(node, node)

    def _read_assignment(self, target: str, value: Node, assignment: Node) -> None:
        """Read a CommonJS export, or a function that is assigned to a property or a prototype."""
        export = _COMMONJS_EXPORT.fullmatch(target)
        if export and not export[1] and value.type == "object":
            for member in get_children(value):
                name = get_field_text(member, "key") or get_field_text(member) or get_node_text(member)
                self._read_exported_value(name, member.child_by_field_name("value") or member, member)
        elif export:
            self._read_exported_value(export[1] or "default", value, assignment)
        elif value.type in _FUNCTION_TYPES:
            owner, _, name = target.replace(".prototype.", ".").rpartition(".")
            self._read_value(name, owner, value, assignment)

    def _read_call(self, call: Node, suite_title: str) -> None:
        """Record `call` if it defines a test. Otherwise read its callback, or the function that it invokes."""
        arguments = get_children(call, "arguments")
        callee = call.child_by_field_name("function")
        callback = next((node for node in reversed(arguments) if node.type in _FUNCTION_TYPES), None)
        if callee and callee.type == "parenthesized_expression":
            callback = next(filter(_unwrap_function, get_children(callee)), None)
        while callee and callee.type == "call_expression":  # `test.each(table)(title, callback)`
            callee = callee.child_by_field_name("function")

        match = _TEST_CALLEE.match(get_node_text(callee)) if arguments else None
        if match and match["suite"]:
            suite_title = f"{suite_title} {get_unquoted_text(arguments[0])}".strip()
        elif match and (not match["modifier"] or _TEST_MODIFIER.fullmatch(match["modifier"])):
            title = get_unquoted_text(arguments[0])
            self._declarations.definitions.append(Definition(title, suite_title, callback or call, call, is_test=True))
            return
        if callback:
            self._read_block(callback.child_by_field_name("body"), suite_title)


def _find_child(node: Node, child_type: str) -> Node | None:
    return next((child for child in get_children(node) if child.type == child_type), None)


def _unwrap_function(value: Node) -> Node | None:
    """Return `value` if it is a function, or the function that it wraps, as in `memo(() => …)`."""
    candidates = get_children(value, "arguments") if value.type == "call_expression" else [value]
    return next((node for node in candidates if node.type in _FUNCTION_TYPES), None)


def _format_signature(node: Node) -> str:
    """Format the signature of a function, or the declared type of any other node."""
    parameter_list = node.child_by_field_name("parameters")
    if node.type not in _FUNCTION_TYPES and not parameter_list:
        return format_compact_code(node.child_by_field_name("type"))
    prefix = "async " if any(child.type == "async" for child in node.children) else ""
    type_parameters = format_compact_code(node.child_by_field_name("type_parameters"))
    parameters = format_compact_code(parameter_list) or f"({get_field_text(node, 'parameter')})"
    return_type = format_compact_code(node.child_by_field_name("return_type"))
    return f"{prefix}{type_parameters}{parameters}{return_type}"
