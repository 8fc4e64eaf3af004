"""Reads a function's parameters from its syntax tree, and infers the types of those without annotations."""

import re
from typing import NamedTuple

from tree_sitter import Node

from ...syntax.nodes import format_compact_code, get_children, get_field_text, get_node_text
from .type_specs import (
    ANY,
    BOOL,
    FLOAT,
    INT,
    INT_LIST,
    STR,
    STR_LIST,
    STR_TO_INT_DICT,
    DeclaredTypes,
    TypeSpec,
    UnfuzzableError,
    parse_type,
)

_STRING_METHODS = "strip|lower|upper|split|startswith|endswith|replace|encode|trim|toLowerCase|toUpperCase|startsWith"


class Parameter(NamedTuple):
    """A parameter for which values can be generated."""

    name: str
    type: TypeSpec
    is_optional: bool = False
    is_keyword: bool = False
    """Whether the argument must be passed by name."""
    is_inferred: bool = False
    """Whether `type` is a guess, because the annotation is missing or allows any value."""


def _infer_type(name: str, default: str, body: str) -> TypeSpec:
    """Infer the type of the parameter `name` from its `default` value, or else from its use in `body`."""
    if default.lower() in ("true", "false"):
        return BOOL
    if re.fullmatch(r"-?[\d.]+", default):
        return FLOAT if "." in default else INT
    word = rf"(?<![\w.$]){re.escape(name)}\b"
    if default[:1] in ("'", '"') or re.search(rf"{word}\.(?:{_STRING_METHODS})\(", body):
        return STR
    if re.search(rf"{word}\.(?:items|keys|values|get)\(", body):
        return STR_TO_INT_DICT
    if re.search(rf"\b(?:(?:in|of) |(?:len|sum|sorted)\(){word}|{word}(?:\[|\.(?:length|map|reduce|filter)\b)", body):
        return TypeSpec("union", (INT_LIST, INT_LIST, STR_LIST))
    if re.search(rf"{word} ?(?:[-*/%<>]|\+ ?\d)|(?:[-*/%<>]=? ?|range\(){word}(?![.(])", body):
        return INT
    return ANY


def _build_parameter(
    name: str, type_node: Node | None, default: Node | None, function: Node, declared_types: DeclaredTypes
) -> Parameter:
    annotation = format_compact_code(type_node).removeprefix(":")
    if function.type == "function_definition" and annotation.startswith('"'):  # A Python forward reference.
        annotation = annotation[1:-1]
    if annotation:
        spec = parse_type(annotation, declared_types)
    else:
        spec = _infer_type(name, get_node_text(default), get_field_text(function, "body"))
    return Parameter(name, spec, is_optional=default is not None, is_inferred=not annotation or spec == ANY)


def _parse_python_parameters(function: Node, declared_types: DeclaredTypes) -> list[Parameter]:
    parameters: list[Parameter] = []
    is_keyword = False
    for node in get_children(function, "parameters"):
        if get_node_text(node).startswith("*"):
            is_keyword = True
        elif node.type != "positional_separator":
            name = get_node_text((get_children(node) or [node])[0])
            default = node.child_by_field_name("value")
            try:
                parameter = _build_parameter(name, node.child_by_field_name("type"), default, function, declared_types)
            except UnfuzzableError:
                if default is None:
                    raise
                # The parameter keeps its default value, so later arguments cannot be positional.
                is_keyword = True
            else:
                parameters.append(parameter._replace(is_keyword=is_keyword))
    return parameters


def _parse_go_parameters(function: Node, declared_types: DeclaredTypes) -> list[Parameter]:
    if function.child_by_field_name("type_parameters"):
        raise UnfuzzableError("generic functions are not supported")
    # A method is called as `(*Type).Name`, with the receiver as its first argument.
    receiver_types = [get_field_text(node, "type").removeprefix("*") for node in get_children(function, "receiver")]
    parameters = [Parameter("", parse_type(receiver_type, declared_types)) for receiver_type in receiver_types]
    for node in get_children(function, "parameters"):
        annotation = get_field_text(node, "type")
        if node.type == "variadic_parameter_declaration":
            annotation = f"...{annotation}"
        name_count = max(len(node.children_by_field_name("name")), 1)
        parameters += [Parameter("", parse_type(annotation, declared_types))] * name_count
    return parameters


def _parse_javascript_parameters(function: Node, declared_types: DeclaredTypes) -> list[Parameter]:
    single_parameter = function.child_by_field_name("parameter")
    nodes = [single_parameter] if single_parameter else get_children(function, "parameters")
    parameters: list[Parameter] = []
    for node in nodes:
        pattern = node.child_by_field_name("pattern") or node.child_by_field_name("left") or node
        default = node.child_by_field_name("value") or node.child_by_field_name("right")
        type_node = node.child_by_field_name("type")
        if pattern.type == "rest_pattern" or (pattern.type != "identifier" and type_node is None):
            raise UnfuzzableError(f"no value can be generated for the parameter {get_node_text(pattern)}")
        parameter = _build_parameter(get_node_text(pattern), type_node, default, function, declared_types)
        if node.type == "optional_parameter":
            parameter = parameter._replace(is_optional=True)
        parameters.append(parameter)
    return parameters


def get_field_parameters(class_name: str, declared_types: DeclaredTypes) -> list[Parameter]:
    """Return the constructor parameters of the Python class `class_name`, which defines no `__init__`."""
    if class_name not in declared_types:
        return []
    spec = parse_type(class_name, declared_types)
    if spec.kind != "record":
        return []
    _, field_names = spec.value
    return [Parameter(name, item, is_keyword=True) for name, item in zip(field_names, spec.items, strict=True)]


def parse_parameters(function: Node, language: str, declared_types: DeclaredTypes) -> list[Parameter]:
    """Return the parameters of a function.

    Args:
        function: The function's syntax node.
        language: The language of its file.
        declared_types: The types that its file declares.

    Raises:
        UnfuzzableError: No value can be generated for a required parameter.
    """
    if language == "python":
        return _parse_python_parameters(function, declared_types)
    if language == "go":
        return _parse_go_parameters(function, declared_types)
    return _parse_javascript_parameters(function, declared_types)
