"""Escaping, truncation and number formats for text that people and models read."""

lazy from .html import format_html_table
lazy from .markdown import format_code_block, format_code_span, format_markdown_table
lazy from .numbers import format_count, format_duration, format_p_value, format_percent, format_usd
lazy from .text import escape_unprintable, format_excerpt, format_list, format_overflow, truncate_middle, truncate_text

__all__ = [
    "escape_unprintable",
    "format_code_block",
    "format_code_span",
    "format_count",
    "format_duration",
    "format_excerpt",
    "format_html_table",
    "format_list",
    "format_markdown_table",
    "format_overflow",
    "format_p_value",
    "format_percent",
    "format_usd",
    "truncate_middle",
    "truncate_text",
]
