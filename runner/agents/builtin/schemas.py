"""Adapts an MCP tool's input schema to what model providers accept. A valid schema is not changed."""

from typing import Any

from ....contract import as_text, is_list, is_object
from ....contract.json_values import as_list

_COMBINATORS = {"allOf": "all", "anyOf": "at least one", "oneOf": "exactly one"}
_REJECTED_ROOT_KEYWORDS = (*_COMBINATORS, "enum", "const", "not", "$ref")
_SCHEMA_MAP_KEYWORDS = ("properties", "patternProperties", "$defs", "definitions")
_SUBSCHEMA_KEYWORDS = (*_COMBINATORS, "items", "prefixItems", "additionalProperties")


def adapt_schema(schema: dict[str, Any]) -> tuple[dict[str, Any], str]:
    """Return `schema` in a form that providers accept, and a text that states the constraints that this removed.

    Anthropic and OpenAI reject a combinator at the root, and OpenAI and Gemini reject an array without `items`.
    """
    root = _resolve_reference(schema, schema)
    adapted = {key: value for key, value in root.items() if key not in _REJECTED_ROOT_KEYWORDS} | {"type": "object"}
    constraints: list[str] = []
    for keyword, quantifier in _COMBINATORS.items():
        branches = [_resolve_reference(branch, schema) for branch in as_list(root.get(keyword)) if is_object(branch)]
        for branch in branches:
            adapted = _merge_branch(adapted, branch, is_required=keyword == "allOf")
        if branches:
            constraints.append(f"The input must match {quantifier} of these schemas: {as_text(branches)}")
    if others := {key: root[key] for key in ("enum", "const", "not") if key in root}:
        constraints.append(f"The input must match this schema: {as_text(others)}")
    return _add_missing_items(adapted), "\n".join(constraints)


def _resolve_reference(schema: dict[str, Any], root: dict[str, Any]) -> dict[str, Any]:
    """Return `schema`, merged with the target of its `$ref` if that is a definition in `root`."""
    reference = schema.get("$ref")
    if not (isinstance(reference, str) and reference.startswith("#/")):
        return schema
    target: Any = root
    for key in reference.split("/")[1:]:
        target = target.get(key) if is_object(target) else None
    return target | {key: value for key, value in schema.items() if key != "$ref"} if is_object(target) else schema


def _merge_branch(schema: dict[str, Any], branch: dict[str, Any], *, is_required: bool) -> dict[str, Any]:
    """Add the properties of `branch` to `schema`. One that is already there becomes a union of both definitions."""
    properties: dict[str, Any] = dict(schema["properties"]) if is_object(schema.get("properties")) else {}
    branch_properties = branch.get("properties")
    for name, definition in branch_properties.items() if is_object(branch_properties) else ():
        previous = properties.setdefault(name, definition)
        if previous != definition:
            properties[name] = {"allOf" if is_required else "anyOf": [previous, definition]}
    merged = schema | {"properties": properties}
    if is_required and branch.get("required"):
        names = [*as_list(schema.get("required")), *as_list(branch["required"])]
        merged["required"] = list(dict.fromkeys(name for name in names if isinstance(name, str)))
    return merged


def _add_missing_items(schema: Any) -> Any:
    if is_list(schema):
        return [_add_missing_items(item) for item in schema]
    if not is_object(schema):
        return schema
    adapted = dict(schema)
    for key, value in schema.items():
        if key in _SCHEMA_MAP_KEYWORDS and is_object(value):
            adapted[key] = {name: _add_missing_items(item) for name, item in value.items()}
        elif key in _SUBSCHEMA_KEYWORDS:
            adapted[key] = _add_missing_items(value)
    if "array" in as_list(schema.get("type")):
        adapted.setdefault("items", {})
    return adapted
