"""Traverse a JSON Schema without mistaking a parameter name or an example value for a keyword."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ..json_values import is_list, is_object

_DEFINITION_KEYWORDS = ("$defs", "definitions", "patternProperties")
_ITEM_KEYWORDS = ("items", "prefixItems", "additionalProperties")
_BRANCH_KEYWORDS = ("anyOf", "oneOf", "allOf", "not", "if", "then", "else")


class SchemaNode(NamedTuple):
    """A subschema, and the names of the parameters that lead to it."""

    path: tuple[str, ...]
    schema: dict[str, Any]
    is_branch: bool = False
    """Whether it constrains the same value as its parent, as a member of `anyOf` does."""

    @property
    def location(self) -> str:
        """`path` as text."""
        return ".".join(self.path) or "the root"

    @property
    def properties(self) -> dict[str, Any]:
        """The `properties` keyword, or an empty mapping if it is absent or malformed."""
        properties = self.schema.get("properties")
        return properties if is_object(properties) else {}


def iter_schema_nodes(schema: Any) -> Iterator[SchemaNode]:
    """Yield `schema` and its subschemas, breadth first. References are not followed."""
    nodes = [SchemaNode((), schema)] if is_object(schema) else []
    for node in nodes:
        yield node
        for keyword, value in node.schema.items():
            if keyword in ("properties", *_DEFINITION_KEYWORDS) and is_object(value):
                nodes += [SchemaNode((*node.path, name), child) for name, child in value.items() if is_object(child)]
            elif keyword in (*_ITEM_KEYWORDS, *_BRANCH_KEYWORDS):
                children = value if is_list(value) else [value]
                nodes += [
                    SchemaNode(node.path, child, keyword in _BRANCH_KEYWORDS) for child in children if is_object(child)
                ]
