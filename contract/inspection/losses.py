"""Compare a tool definition with the form in which an agent CLI sent it to its model."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..formatting.text import format_list
from ..json_values import dump_canonical_json
from ..trace.discovery import ToolLoss
from ..trace.models import OfferedTool
from .schemas import SchemaNode, iter_schema_nodes

_CHARACTERS_PER_TOKEN = 4
# A shorter common prefix could be a coincidence.
_MIN_PREFIX_LENGTH = 20
# Removing or rewriting these keywords loses no constraint. Parameters and descriptions are compared separately.
_IGNORED_KEYWORDS = frozenset(
    ["$schema", "$id", "$comment", "$ref", "$defs", "definitions", "title", "description", "properties", "type"]
)
# A TypeScript declaration expresses these keywords with its syntax, and not by name.
_STRUCTURAL_KEYWORDS = frozenset(
    ["required", "enum", "const", "items", "prefixItems", "anyOf", "oneOf", "allOf", "additionalProperties"]
)
_TYPESCRIPT_KEY = re.compile(r'(?:"([^"\n]*)"|([\w$]+))\??: ')
_PUNCTUATION = re.compile(r"\W", re.ASCII)
_COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)


class SentDefinition(NamedTuple):
    """A tool definition in a model request."""

    name: str
    description: str
    schema: Any = None
    declaration: str | None = None
    """Instead of `schema`: the TypeScript declaration that Codex gives to a model that calls tools from scripts."""

    def estimate_tokens(self) -> int:
        """Estimate the size in tokens. An exact count would require the provider's tokenizer."""
        parameters = self.declaration or dump_canonical_json(self.schema).decode()
        return -(-len(self.name + self.description + parameters) // _CHARACTERS_PER_TOKEN)


def normalize_whitespace(text: str) -> str:
    """Replace each run of whitespace in `text` with one space, because clients indent and rewrap text."""
    return " ".join(text.split())


def describe_truncation(original: str, sent_text: str) -> str | None:
    """Return a phrase that says how much of `original` is in `sent_text`, or None if all of it is."""
    text = normalize_whitespace(original)
    sent_text = normalize_whitespace(sent_text)
    if text in sent_text:
        return None
    length = bisect_left(range(1, len(text) + 1), True, key=lambda length: text[:length] not in sent_text)
    if length < _MIN_PREFIX_LENGTH:
        return f"none of the {len(text):,} characters"
    return f"only the first {length:,} of the {len(text):,} characters"


def iter_tool_losses(tool: OfferedTool, sent: SentDefinition) -> Iterator[ToolLoss]:
    """Yield each loss between the offered `tool` and `sent`. A prefix on the name is not a loss."""
    if not sent.name.endswith(tool.name):
        yield ToolLoss(kind="renamed", message=_describe_renaming(tool.name, sent.name))
    if amount := describe_truncation(tool.description or "", sent.description):
        yield ToolLoss(kind="description-truncated", message=f"the model sees {amount} of the description")

    nodes = list(iter_schema_nodes(tool.input_schema))
    sent_nodes = list(iter_schema_nodes(sent.schema))
    if sent.declaration is None:
        sent_parameters = {name for node in sent_nodes for name in node.properties}
        sent_descriptions = " ".join(str(node.schema.get("description", "")) for node in sent_nodes)
    else:
        sent_parameters = {quoted or bare for quoted, bare in _TYPESCRIPT_KEY.findall(sent.declaration)}
        sent_descriptions = re.sub(r"(?m)^\s*//", " ", sent.declaration)

    parameters = dict.fromkeys(name for node in nodes for name in node.properties)
    if names := [name for name in parameters if name not in sent_parameters]:
        yield ToolLoss(kind="parameters-removed", message=f"the model does not see the parameters {format_list(names)}")
    if keywords := _list_removed_keywords(nodes, sent_nodes, sent.declaration):
        yield ToolLoss(kind="keywords-removed", message=f"the model does not see the keywords {', '.join(keywords)}")
    sent_descriptions = normalize_whitespace(sent_descriptions)
    locations = dict.fromkeys(
        node.location
        for node in nodes
        if node.path and normalize_whitespace(str(node.schema.get("description", ""))) not in sent_descriptions
    )
    if locations:
        message = f"the model does not see the full descriptions of {format_list(list(locations))}"
        yield ToolLoss(kind="parameter-descriptions-removed", message=message)


def _describe_renaming(name: str, sent_name: str) -> str:
    """Name the replaced characters if that is the only change, so that tools with the same change share a message."""
    if sent_name.endswith(_PUNCTUATION.sub("_", name)):
        characters = " and ".join(map(repr, dict.fromkeys(_PUNCTUATION.findall(name))))
        return f"the model sees '_' in place of {characters} in the name"
    return f"the model sees the name {sent_name}"


def _list_removed_keywords(nodes: list[SchemaNode], sent_nodes: list[SchemaNode], declaration: str | None) -> list[str]:
    """Return the keywords of `nodes` that occur nowhere in `sent_nodes`, or else in `declaration`."""
    keywords = {keyword for node in nodes for keyword, value in node.schema.items() if value != []} - _IGNORED_KEYWORDS
    if declaration is not None:
        annotations = set(re.findall(r"[\w$-]+(?=:)", " ".join(_COMMENT.findall(declaration))))
        return sorted(keywords - _STRUCTURAL_KEYWORDS - annotations)
    sent_keywords = {keyword for node in sent_nodes for keyword in node.schema}
    if "enum" in sent_keywords:
        sent_keywords.add("const")
    return sorted(keywords - sent_keywords)
