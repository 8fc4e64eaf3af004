"""HTML tables for display in Jupyter."""

from collections.abc import Iterable, Sequence
from html import escape

from .text import truncate_text

_MAX_CELL_LENGTH = 400


def _format_row(tag: str, cells: Sequence[str]) -> str:
    contents = (escape(truncate_text(cell, _MAX_CELL_LENGTH)) for cell in cells)
    return "<tr>" + "".join(f'<{tag} style="text-align:left">{content}</{tag}>' for content in contents) + "</tr>"


def format_html_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Format `header` and `rows` as a table. Each cell is escaped and truncated."""
    head = _format_row("th", header)
    body = "".join(_format_row("td", cells) for cells in rows)
    # The classes prevent MathJax from typesetting the text between two dollar amounts as a formula.
    return f'<table class="tex2jax_ignore mathjax_ignore"><thead>{head}</thead><tbody>{body}</tbody></table>'
