"""Truncate trace text while keeping the passages that a check or the judge cites."""

import json
import re
from collections.abc import Sequence

from .formatting import truncate_field
from .models import Excerpt

_CONTEXT_LENGTH = 200
_MAX_QUOTE_LENGTH = 2000
_QUOTE_TOKEN = re.compile(r"\\[nrt]|(\\u|\w+|[^\s\\])")
_TOKEN_SEPARATOR = r"(?:\s|\\[nrt]|\\(?!u))*+"


def build_excerpt(
    text: str, prefix_length: int, quotes: Sequence[str] = (), spans: Sequence[tuple[int, int]] = ()
) -> Excerpt:
    """Return the first `prefix_length` characters of `text`, and each of `quotes` and `spans` in it, with context."""
    if not (quotes or spans) and len(text) <= prefix_length:
        return [text]
    excerpt: Excerpt = []
    offset = 0
    head_length = prefix_length
    for start, end in sorted([*spans, *filter(None, (_find_quote(text, quote) for quote in quotes))]):
        if end <= offset:
            continue
        start = max(start, offset)
        excerpt += _omit_middle(text[offset:start], head_length, _CONTEXT_LENGTH)
        excerpt.append([truncate_field(text[start:end], max(_MAX_QUOTE_LENGTH, prefix_length))])
        offset = end
        head_length = max(_CONTEXT_LENGTH, prefix_length - end)
    return excerpt + _omit_middle(text[offset:], head_length, 0)


def _omit_middle(text: str, head_length: int, tail_length: int) -> Excerpt:
    omitted_count = len(text) - head_length - tail_length
    parts = [text[:head_length], omitted_count, text[head_length + omitted_count :]] if omitted_count > 0 else [text]
    return [part for part in parts if part]


def _find_quote(text: str, quote: str) -> tuple[int, int] | None:
    """Return the range of `quote` in `text`, ignoring whitespace and JSON escapes. "12" does not match in "120"."""
    tokens = [token for token in _QUOTE_TOKEN.findall(quote) if token]
    if not tokens:
        return None
    if not (quote[0].isdigit() or quote[-1].isdigit()) and (start := text.find(quote)) >= 0:
        return start, start + len(quote)
    pattern = _TOKEN_SEPARATOR.join("".join(map(_build_character_pattern, token)) for token in tokens)
    if tokens[0][0].isdigit():
        pattern = rf"(?<!\d){pattern}"
    if tokens[-1][-1].isdigit():
        pattern = rf"{pattern}(?!\d)"
    match = re.search(pattern, text)
    return match.span() if match else None


def _build_character_pattern(character: str) -> str:
    """Return a pattern that matches `character` or, if it is not ASCII, its JSON escape."""
    if character.isascii():
        return re.escape(character)
    return f"(?:{character}|(?i:{re.escape(json.dumps(character)[1:-1])}))"
