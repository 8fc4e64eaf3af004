"""What the built-in agent shows its model of an MCP tool's schema and result."""

import pytest

from trace_evals.runner.agents.builtin.schemas import adapt_schema
from trace_evals.runner.agents.builtin.tools import format_tool_result
from trace_evals.runner.agents.proxy_client import ToolResult

TEXT = {"type": "string"}


def test_valid_schema_is_unchanged():
    schema = {"type": "object", "properties": {"anyOf": {"anyOf": [TEXT, {"type": "null"}]}}, "required": ["anyOf"]}
    assert adapt_schema(schema) == (schema, "")


def test_root_combinators_are_folded_into_properties_and_description():
    definitions = {"File": {"properties": {"path": TEXT, "kind": {"const": "file"}}, "required": ["path"]}}
    branches = [{"$ref": "#/$defs/File"}, {"properties": {"kind": {"const": "url"}, "tags": {"type": "array"}}}]
    common = {"properties": {"id": TEXT}, "required": ["id"]}
    schema, constraints = adapt_schema({"$defs": definitions, "oneOf": branches, "allOf": [common]})
    assert (set(schema), schema["required"]) == ({"$defs", "type", "properties", "required"}, ["id"])
    assert schema["properties"] == {
        "id": TEXT,
        "path": TEXT,
        "kind": {"anyOf": [{"const": "file"}, {"const": "url"}]},
        "tags": {"type": "array", "items": {}},
    }
    assert 'exactly one of these schemas: [{"properties"' in constraints


@pytest.mark.parametrize(
    ("text", "structured", "expected"),
    [
        ("Found it.", {"code": 4821}, 'Found it.\n{"code":4821}'),
        ("", {"code": 4821}, '{"code":4821}'),
        ('{\n "code": 4821\n}', {"code": 4821}, '{\n "code": 4821\n}'),
        ('{"code":4821}\nFound it.', {"code": 4821}, '{"code":4821}\nFound it.'),
        ("tea", {"result": "tea"}, "tea"),
    ],
)
def test_structured_content_is_shown_once(text, structured, expected):
    assert format_tool_result(ToolResult(text, structured=structured)) == expected
