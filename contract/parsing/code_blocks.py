"""Extraction of JSON from a Markdown answer."""

import re
from typing import Any, NamedTuple

lazy from markdown_it import MarkdownIt

from ..json_values import MISSING, parse_json
from .normalization import ANSI_ESCAPE

# Models often put a fence on the same line as prose or JSON, which CommonMark does not allow.
_INLINE_FENCE = re.compile(r"(?<!`)(`{3,}+(?:json\w*)?)", re.IGNORECASE)


class JsonBlock(NamedTuple):
    """A part of a text that should be JSON."""

    document: Any
    """The parsed value, or `MISSING` if the part is not valid JSON."""
    span: tuple[int, int]


def _list_json_fences(markdown: str) -> list[str]:
    """Return the content of the fenced code blocks that are labelled as JSON, or else of those that contain JSON."""
    fences = [token for token in MarkdownIt("commonmark").disable("inline").parse(markdown) if token.type == "fence"]
    labelled = [fence.content for fence in fences if fence.info.strip().lower().startswith("json")]
    valid = [fence.content for fence in fences if parse_json(fence.content) is not MISSING]
    # A block that contains only a number is more likely to be the output of a command.
    return labelled or [content for content in valid if content.lstrip().startswith(("{", "["))] or valid


def find_json_blocks(text: str) -> list[JsonBlock]:
    """Return all of `text` if it is JSON, and otherwise its fenced JSON code blocks."""
    markdown = ANSI_ESCAPE.sub("", text).removeprefix("\ufeff")
    if (document := parse_json(markdown)) is not MISSING:
        return [JsonBlock(document, (0, len(text)))]
    contents = _list_json_fences(markdown)
    if all(parse_json(content) is MISSING for content in contents):
        contents = _list_json_fences(_INLINE_FENCE.sub(r"\n\1\n", markdown)) or contents
    blocks: list[JsonBlock] = []
    position = 0
    for content in contents:
        span = _locate_content(text, content, position)
        blocks.append(JsonBlock(parse_json(content), span or (0, len(text))))
        position = span[1] if span else position
    return blocks


def _locate_content(text: str, content: str, position: int) -> tuple[int, int] | None:
    """Return the span of `content` in `text` after `position`. The parser removed the indentation of its lines."""
    start = None
    for line in filter(None, map(str.strip, content.splitlines())):
        index = text.find(line, position)
        if index < 0:
            return None
        start = index if start is None else start
        position = index + len(line)
    return None if start is None else (start, position)
