"""Extract tool definitions from a request to the Anthropic, OpenAI Responses or Gemini API."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ....contract import OfferedTool, is_list, is_object
from ....contract.inspection.losses import SentDefinition
from ...transcripts.values import parse_agent_json

_SCHEMA_KEYS = ("input_schema", "parameters", "parametersJsonSchema")
_DECLARATION_HEADING = "exec tool declaration:\n```ts\n"
_DECLARATION = re.compile(r"declare const tools: \{ ([\w$]+)\((.*?)\n```(?=\n|$)", re.DOTALL)
_HASH_SUFFIX = re.compile(r"_[0-9a-f]{6,}$")
_MAX_JSON_NESTING = 2


def iter_strings(value: Any) -> Iterator[str]:
    """Yield each string value in the JSON `value`."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            yield item
        elif is_object(item):
            pending += reversed(item.values())
        elif is_list(item):
            pending += reversed(item)


def _iter_objects(value: Any) -> Iterator[dict[str, Any]]:
    return (item for item in value if is_object(item)) if is_list(value) else iter(())


def iter_definitions(payload: dict[str, Any]) -> Iterator[SentDefinition]:
    """Yield the definitions that the model can read in the request `payload`, including search results."""
    referenced_names = {
        str(reference.get("tool_name"))
        for message in _iter_objects(payload.get("messages"))
        for block in _iter_objects(message.get("content"))
        for reference in _iter_objects(block.get("content"))
    }
    # The provider withholds a deferred definition until a search result refers to it.
    tools = _iter_objects(payload.get("tools"))
    yield from _parse_tools(
        tool for tool in tools if not tool.get("defer_loading") or str(tool.get("name")) in referenced_names
    )
    for item in _iter_objects(payload.get("input")):
        yield from _parse_tools(_iter_objects(item.get("tools")))
        for text in iter_strings(item.get("output")):
            yield from _parse_script_output(text)


def _parse_tools(tools: Iterable[dict[str, Any]], prefix: str = "") -> Iterator[SentDefinition]:
    for tool in tools:
        name = str(tool.get("name") or tool.get("type"))
        if "functionDeclarations" in tool:
            yield from _parse_tools(_iter_objects(tool["functionDeclarations"]))
        elif tool.get("type") == "namespace":
            yield from _parse_tools(_iter_objects(tool.get("tools")), f"{name}__")
        else:
            description = str(tool.get("description") or "")
            schema = next((tool[key] for key in _SCHEMA_KEYS if key in tool), None)
            yield SentDefinition(prefix + name, description, schema)
            yield from _parse_declarations(description)


def _parse_script_output(text: str, nesting: int = 0) -> Iterator[SentDefinition]:
    """Parse the output of a Codex script that printed entries of `ALL_TOOLS`, as text or as JSON."""
    if _DECLARATION_HEADING in text:
        yield from _parse_declarations(text)
    elif "exec tool declaration:" in text and nesting < _MAX_JSON_NESTING:
        # String literals are decoded one by one, because truncated output is not valid JSON.
        for literal in re.findall(r'"(?:[^"\\]|\\.)*+"', text):
            if isinstance(decoded := parse_agent_json(literal.encode()), str):
                yield from _parse_script_output(decoded, nesting + 1)


def _parse_declarations(text: str) -> Iterator[SentDefinition]:
    """Parse the TypeScript declarations in `text`. Each is preceded by its tool's description."""
    if _DECLARATION_HEADING not in text:
        return
    start = 0
    for match in _DECLARATION.finditer(text):
        name, declaration = match.groups()
        preceding_text = text[start : match.start()].removesuffix(_DECLARATION_HEADING)
        yield SentDefinition(name, preceding_text.rpartition(f"### `{name}`\n")[2].strip(), declaration=declaration)
        start = match.end()


def has_tool_search(definitions: Iterable[SentDefinition]) -> bool:
    """Return whether one of `definitions` lets the model look up other tools."""
    return any(
        definition.name in ("ToolSearch", "tool_search") or "ALL_TOOLS" in definition.description
        for definition in definitions
    )


def _normalize_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_").removeprefix("mcp_")


def _rank_match(tool: OfferedTool, sent: SentDefinition) -> int:
    """Return 0 if `sent` cannot be a definition of `tool`, and otherwise a number that grows with the certainty."""
    expected_name = _normalize_name(f"{tool.server}_{tool.name}")
    sent_name = _normalize_name(sent.name)
    has_description = sent.description.startswith((tool.description or "")[:200].strip())
    if sent_name == expected_name:
        return 3 + 2 * has_description + sent.name.endswith(tool.name)
    # Gemini CLI removes the middle of a long name. Codex appends a hash to a name that is long or ambiguous.
    head, ellipsis, tail = sent.name.partition("...")
    if ellipsis:
        is_match = expected_name.startswith(_normalize_name(head)) and expected_name.endswith(_normalize_name(tail))
    else:
        stem, hash_count = _HASH_SUFFIX.subn("", sent_name)
        is_match = bool(hash_count) and expected_name.startswith(stem)
    return is_match * (1 + has_description)


def match_definitions(tools: Sequence[OfferedTool], definitions: Iterable[SentDefinition]) -> dict[int, SentDefinition]:
    """Return the definition of each tool that has one among `definitions`, by its index in `tools`."""
    indexes_by_name: dict[str, list[int]] = {}
    for index, tool in enumerate(tools):
        indexes_by_name.setdefault(_normalize_name(f"{tool.server}_{tool.name}"), []).append(index)
    candidates = [
        (rank, index, sent)
        for sent in definitions
        for index in indexes_by_name.get(_normalize_name(sent.name)) or range(len(tools))
        if (rank := _rank_match(tools[index], sent))
    ]
    matches: dict[int, SentDefinition] = {}
    used_names: set[str] = set()
    for _, index, sent in sorted(candidates, key=lambda candidate: -candidate[0]):
        if index not in matches and sent.name not in used_names:
            matches[index] = sent
            used_names.add(sent.name)
    return matches
