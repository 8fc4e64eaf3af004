"""The static rules for tool definitions."""

import pytest

from trace_evals.contract.inspection.rules import lint_definitions


def make_tool(properties=None, schema=None, **fields):
    input_schema = {"type": "object", "properties": properties or {}, **(schema or {})}
    return {"name": "search", "description": "Searches.", "inputSchema": input_schema, **fields}


def list_kinds(*tools):
    return [finding.kind for finding in lint_definitions({"shop": tools})]


def nest_properties(depth):
    return {"a": {"type": "object", "properties": nest_properties(depth - 1)}} if depth else {}


@pytest.mark.parametrize(
    ("tool", "kind"),
    [
        (make_tool(name="find orders"), "name-invalid"),
        (make_tool(name="orders.find"), "name-not-portable"),
        (make_tool(name="x" * 65), "name-not-portable"),
        (make_tool(name="2fa"), "name-start"),
        (make_tool(description=" "), "description-missing"),
        (make_tool(inputSchema=None), "schema-not-object"),
        (make_tool({"a": {"type": "str"}}), "schema-invalid"),
        (make_tool(schema={"properties": [], "required": 3, "$schema": 1}), "schema-invalid"),
        (make_tool(outputSchema={"required": True}), "output-schema-invalid"),
        (make_tool({"a": {}}, {"anyOf": [{"required": ["a"]}]}), "root-combinator"),
        (make_tool({"filter[name]": {}}), "parameter-name"),
        (make_tool({"a": {"$ref": "#/$defs/gone"}}), "reference-unresolved"),
        (make_tool({"a": {"$ref": "other.json#/a"}}), "reference-unresolved"),
        (make_tool(schema={"required": ["a"]}), "required-undefined"),
        (make_tool({"a": {"anyOf": [{"type": "array"}, {"type": "null"}]}}), "array-without-items"),
        (make_tool(nest_properties(11)), "schema-too-deep"),
        (make_tool({"a": {"enum": list(range(1001))}}), "enum-too-large"),
        (make_tool(annotations={"readOnlyHint": True, "destructiveHint": True}), "hints-conflict"),
        (make_tool({"a": {"type": "string", "x-mcp-header": "My Region"}}), "header-invalid"),
    ],
)
def test_violation_gives_exactly_one_finding(tool, kind):
    assert list_kinds(tool) == [kind]


@pytest.mark.parametrize(
    "tool",
    [
        make_tool({"anyOf": {"type": "string", "pattern": r"^\p{L}+$", "default": {"type": "array"}}}),
        make_tool({"a": {"$ref": "#/$defs/a~1b"}, "b": {"$ref": "#"}}, {"$defs": {"a/b": {}}}),
        make_tool(
            {"a": {"type": "array", "items": [{"type": "string"}]}},
            {"$schema": "http://json-schema.org/draft-07/schema#"},
        ),
        make_tool(nest_properties(10)),
    ],
)
def test_valid_tool_gives_no_finding(tool):
    assert list_kinds(tool) == []


def test_rules_about_the_whole_list():
    assert list_kinds(*[make_tool()] * 129) == ["too-many-tools", "name-duplicate"]
