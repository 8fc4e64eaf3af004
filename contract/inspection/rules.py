"""Static rules for tool definitions. Each follows from the MCP specification or from a limit of a model provider."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import unquote

# Unlike jsonschema_rs.meta, this library never fetches the URL in a server's `$schema`.
lazy from jsonschema import Draft202012Validator, SchemaError
lazy from jsonschema.validators import validator_for

from ..formatting.text import format_list
from ..json_values import is_list, is_object
from .models import ToolFinding
from .schemas import iter_schema_nodes

type Definition = Mapping[str, Any]

_MCP_NAME = re.compile(r"[A-Za-z0-9_.-]{1,128}")
_OPENAI_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_ANTHROPIC_PROPERTY_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_HTTP_TOKEN = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_MAX_OPENAI_TOOLS = 128
_MAX_STRICT_DEPTH = 10
_MAX_STRICT_ENUM_VALUES = 1000
_MAX_SCHEMA_ERROR_LENGTH = 200


class _Rule(NamedTuple):
    kind: str
    fix: str
    check_tool: Callable[[Definition], str | None]
    """Returns the message for a tool that violates the rule."""


def _check_mcp_name(tool: Definition) -> str | None:
    if _MCP_NAME.fullmatch(tool["name"]):
        return None
    return "the MCP specification limits a name to 1 to 128 ASCII letters, digits, '_', '-' and '.'"


def _check_openai_name(tool: Definition) -> str | None:
    if _OPENAI_NAME.fullmatch(tool["name"]) or _check_mcp_name(tool):
        return None
    return "OpenAI limits a name to 64 letters, digits, '_' and '-', so a client must rename this tool"


def _check_name_start(tool: Definition) -> str | None:
    if re.match(r"[\d.-]", tool["name"]):
        return "Gemini rejects a name that does not start with a letter or '_', unless the client adds a prefix"
    return None


def _check_description(tool: Definition) -> str | None:
    if str(tool.get("description") or "").strip():
        return None
    return "the tool has no description, so a model and a tool search have only its name"


def _check_root_type(tool: Definition) -> str | None:
    schema = tool.get("inputSchema")
    if is_object(schema) and schema.get("type") == "object":
        return None
    return 'the MCP specification requires an inputSchema with "type": "object"'


def _describe_schema_error(tool: Definition, key: str) -> str | None:
    schema = tool.get(key)
    if not is_object(schema):
        return None
    has_dialect = isinstance(schema.get("$schema"), str)
    validator = validator_for(schema, default=Draft202012Validator) if has_dialect else Draft202012Validator
    try:
        # Formats are not checked, because Python rejects some valid ECMAScript patterns.
        validator.check_schema(schema, format_checker=None)  # pyright: ignore[reportArgumentType, reportCallIssue]
    except SchemaError as error:
        return f"{key} is not a valid JSON Schema at {error.json_path}: {error.message[:_MAX_SCHEMA_ERROR_LENGTH]}"
    except RecursionError:
        return f"{key} is nested too deeply to validate"
    return None


def _check_root_combinators(tool: Definition) -> str | None:
    schema = tool.get("inputSchema")
    if is_object(schema) and (keywords := [keyword for keyword in ("anyOf", "oneOf", "allOf") if keyword in schema]):
        return f"Anthropic's API rejects {format_list(keywords)} at the root of inputSchema"
    return None


def _check_property_names(tool: Definition) -> str | None:
    root = next(iter_schema_nodes(tool.get("inputSchema")), None)
    if root and (names := [name for name in root.properties if not _ANTHROPIC_PROPERTY_NAME.fullmatch(name)]):
        return f"Anthropic limits a parameter name to 64 letters, digits, '_', '-' and '.': {format_list(names)}"
    return None


def _can_resolve_reference(schema: Any, reference: str) -> bool:
    if not reference.startswith("#/"):
        targets = {"#"}
        for node in iter_schema_nodes(schema):
            targets |= {str(node.schema.get("$id")), f"#{node.schema.get('$anchor')}"}
        return reference in targets or reference.partition("#")[0] in targets
    for segment in unquote(reference).split("/")[1:]:
        children = {str(index): item for index, item in enumerate(schema)} if is_list(schema) else schema
        key = segment.replace("~1", "/").replace("~0", "~")
        if not is_object(children) or key not in children:
            return False
        schema = children[key]
    return True


def _check_references(tool: Definition) -> str | None:
    schema = tool.get("inputSchema")
    references = dict.fromkeys(
        reference for node in iter_schema_nodes(schema) if isinstance(reference := node.schema.get("$ref"), str)
    )
    if unresolved := [reference for reference in references if not _can_resolve_reference(schema, reference)]:
        return f"a client cannot resolve a $ref that points outside inputSchema: {format_list(unresolved)}"
    return None


def _check_required_names(tool: Definition) -> str | None:
    names = [
        ".".join((*node.path, str(name)))
        for node in iter_schema_nodes(tool.get("inputSchema"))
        if not node.is_branch and is_list(required := node.schema.get("required"))
        if node.schema.keys().isdisjoint(("$ref", "allOf", "anyOf", "oneOf"))
        for name in required
        if str(name) not in node.properties
    ]
    return f"Gemini rejects a required parameter that is not in properties: {format_list(names)}" if names else None


def _check_array_items(tool: Definition) -> str | None:
    locations = [
        node.location
        for node in iter_schema_nodes(tool.get("inputSchema"))
        if node.schema.get("type") in ("array", ["array", "null"], ["null", "array"]) and "items" not in node.schema
    ]
    return f"OpenAI and Gemini reject an array schema without items: {format_list(locations)}" if locations else None


def _check_depth(tool: Definition) -> str | None:
    depth = max((len(node.path) for node in iter_schema_nodes(tool.get("inputSchema"))), default=0)
    if depth <= _MAX_STRICT_DEPTH:
        return None
    return f"inputSchema has {depth} levels, and OpenAI's strict mode allows {_MAX_STRICT_DEPTH}"


def _check_enum_size(tool: Definition) -> str | None:
    nodes = iter_schema_nodes(tool.get("inputSchema"))
    value_count = sum(len(values) for node in nodes if is_list(values := node.schema.get("enum")))
    if value_count <= _MAX_STRICT_ENUM_VALUES:
        return None
    return f"inputSchema has {value_count:,} enum values, and OpenAI's strict mode allows {_MAX_STRICT_ENUM_VALUES:,}"


def _check_hints(tool: Definition) -> str | None:
    hints = tool.get("annotations")
    if is_object(hints) and hints.get("readOnlyHint") is True and hints.get("destructiveHint") is True:
        return "the tool is both read-only and destructive, and MCP clients then ignore destructiveHint"
    return None


def _check_header_annotations(tool: Definition) -> str | None:
    seen_headers: set[str] = set()
    for node in iter_schema_nodes(tool.get("inputSchema")):
        if "x-mcp-header" not in node.schema:
            continue
        header = node.schema["x-mcp-header"]
        is_valid = isinstance(header, str) and _HTTP_TOKEN.fullmatch(header) and header.lower() not in seen_headers
        if not is_valid or node.schema.get("type") in ("object", "array", "number"):
            return f"the x-mcp-header of {node.location} is invalid, so an HTTP client must drop the tool"
        seen_headers.add(header.lower())
    return None


_RULES = (
    _Rule("name-invalid", "Rename the tool.", _check_mcp_name),
    _Rule("name-not-portable", "Use a short name of letters, digits and '_'.", _check_openai_name),
    _Rule("name-start", "Start the name with a letter.", _check_name_start),
    _Rule("description-missing", "Say what the tool does and when to use it.", _check_description),
    _Rule("schema-not-object", "Declare the parameters as the properties of an object.", _check_root_type),
    _Rule("schema-invalid", "Correct the keyword.", partial(_describe_schema_error, key="inputSchema")),
    _Rule("output-schema-invalid", "Correct the keyword.", partial(_describe_schema_error, key="outputSchema")),
    _Rule(
        "root-combinator", "Use optional properties, and state the rule in the description.", _check_root_combinators
    ),
    _Rule("parameter-name", "Rename the parameter.", _check_property_names),
    _Rule("reference-unresolved", "Put the referenced schema in $defs, or inline it.", _check_references),
    _Rule("required-undefined", "Define the parameter, or remove it from required.", _check_required_names),
    _Rule("array-without-items", "Add items with the type of the elements.", _check_array_items),
    _Rule("schema-too-deep", "Flatten the parameters.", _check_depth),
    _Rule("enum-too-large", "Accept a string, and offer a tool that looks up the values.", _check_enum_size),
    _Rule("hints-conflict", "Set one of readOnlyHint and destructiveHint to false.", _check_hints),
    _Rule("header-invalid", "Use a unique header name, on a string, integer or boolean.", _check_header_annotations),
)


def lint_definitions(definitions: Mapping[str, Sequence[Definition]]) -> Iterator[ToolFinding]:
    """Yield a finding for each rule that is violated by `definitions`, the `tools/list` entries of each server."""
    tool_count = sum(map(len, definitions.values()))
    if tool_count > _MAX_OPENAI_TOOLS:
        message = f"there are {tool_count:,} tools, and OpenAI accepts {_MAX_OPENAI_TOOLS} in a request"
        fix = "Merge related tools, or let users select a subset."
        yield ToolFinding(server=None, tool=None, agent=None, kind="too-many-tools", message=message, fix=fix)
    for server, tools in definitions.items():
        for name, count in Counter(tool["name"] for tool in tools).items():
            if count > 1:
                message = f"{count} tools have this name, which the MCP specification requires to be unique"
                fix = "Rename all but one."
                yield ToolFinding(server=server, tool=name, agent=None, kind="name-duplicate", message=message, fix=fix)
        for tool in tools:
            for kind, fix, check_tool in _RULES:
                if message := check_tool(tool):
                    yield ToolFinding(server=server, tool=tool["name"], agent=None, kind=kind, message=message, fix=fix)
