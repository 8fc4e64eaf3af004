"""Markdown elements that display untrusted text literally."""

import re
from collections.abc import Iterable, Sequence

from .text import escape_unprintable, format_excerpt, truncate_text


def _build_fence(text: str, min_length: int) -> str:
    """Return at least `min_length` backticks, and more than any run of backticks in `text`."""
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    return "`" * max(min_length, longest_run + 1)


def format_code_span(text: str, max_length: int = 300) -> str:
    """Format `text` as a single-line code span, truncated to `max_length` characters.

    A code span is the only inline element in which GitHub ignores links, images, @mentions, #references and math.
    """
    line = format_excerpt(text, max_length) or "(empty)"
    fence = _build_fence(line, min_length=1)
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"


def format_code_block(text: str, max_length: int = 4000) -> str:
    """Format `text` as a fenced code block, truncated to `max_length` characters."""
    content = escape_unprintable(truncate_text(text, max_length)).strip("\n")
    fence = _build_fence(content, min_length=3)
    return f"{fence}text\n{content}\n{fence}"


def format_markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Format `header` and `rows` as a table. Cells are Markdown; only their pipe characters are escaped."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |" for cells in lines)
