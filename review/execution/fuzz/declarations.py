"""Extracts the types that a file declares, in the notation that `type_specs.parse_type` reads."""

import re
from collections.abc import Iterable, Iterator

from tree_sitter import Node

from ...syntax.nodes import format_compact_code, get_children, get_field_text


def find_declared_types(root: Node) -> dict[str, str]:
    """Return the definition of each type that is declared at the top level of the syntax tree `root`, by name.

    A record is written as `{field: type, …}`, preceded by its name if it is a Python class. An enum is written as the
    union `Name.A|Name.B`.
    """
    return {name: definition for node in get_children(root) for name, definition in _read_declaration(node)}


def _format_field(node: Node, field_name: str) -> str:
    return format_compact_code(node.child_by_field_name(field_name))


def _format_record(fields: Iterable[str]) -> str:
    return "{" + ", ".join(fields) + "}"


def _format_members(body: Node | None) -> str:
    return _format_record(format_compact_code(member).removeprefix("readonly ") for member in get_children(body))


def _read_declaration(node: Node) -> Iterator[tuple[str, str]]:
    match node.type:
        case "export_statement" | "type_declaration" | "expression_statement":
            for child in get_children(node):
                yield from _read_declaration(child)
        case "assignment" | "type_alias_statement":
            yield _format_field(node, "left"), _format_field(node, "right")
        case "type_alias_declaration":
            value = node.child_by_field_name("value")
            is_object_type = value is not None and value.type == "object_type"
            yield get_field_text(node, "name"), _format_members(value) if is_object_type else format_compact_code(value)
        case "interface_declaration" if not any("extends" in child.type for child in get_children(node)):
            yield get_field_text(node, "name"), _format_members(node.child_by_field_name("body"))
        case "type_spec" | "type_alias":
            yield from _read_go_type(node)
        case "class_definition" | "decorated_definition":
            yield from _read_python_class(node)
        case _:
            pass


def _read_go_type(node: Node) -> Iterator[tuple[str, str]]:
    type_name = get_field_text(node, "name")
    type_node = node.child_by_field_name("type")
    if type_node is None or type_node.type != "struct_type":
        yield type_name, format_compact_code(type_node)
        return
    fields: list[str] = []
    for field in get_children(get_children(type_node)[0]):
        names = [format_compact_code(name) for name in field.children_by_field_name("name")]
        # The driver decodes inputs from JSON, which sets only exported fields and uses the names in their tags.
        if not names or not all(name[0].isupper() for name in names):
            return
        if json_tag := re.search(r'json:"([^",]+)', get_field_text(field, "tag")):
            names = [json_tag[1] for _ in names]
        fields += [f"{name}: {_format_field(field, 'type')}" for name in names]
    yield type_name, _format_record(fields)


def _read_python_class(outer_node: Node) -> Iterator[tuple[str, str]]:
    node = outer_node.child_by_field_name("definition") or outer_node
    if node.type != "class_definition":
        return
    class_name = get_field_text(node, "name")
    base_class = _format_field(node, "superclasses").strip("()").rpartition(".")[2]
    expressions = [child for statement in get_children(node, "body") for child in get_children(statement)[:1]]
    assignments = [expression for expression in expressions if expression.type == "assignment"]
    if base_class.endswith("Enum"):
        yield class_name, "|".join(f"{class_name}.{_format_field(member, 'left')}" for member in assignments)
    decorators = [format_compact_code(child) for child in get_children(outer_node) if child.type == "decorator"]
    is_dataclass = not base_class and any("dataclass" in decorator for decorator in decorators)
    if is_dataclass or base_class in ("NamedTuple", "TypedDict", "BaseModel"):
        fields: list[str] = []
        for assignment in assignments:
            annotation = _format_field(assignment, "type")
            if annotation and "ClassVar" not in annotation and "init=False" not in _format_field(assignment, "right"):
                fields.append(f"{_format_field(assignment, 'left')}: {annotation}")
        yield class_name, class_name + _format_record(fields)
