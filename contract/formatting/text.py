"""Escaping and truncation of untrusted text for display."""

import re
from collections.abc import Sequence

# Control characters, bidirectional overrides, and the other code points that XML does not allow.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def escape_unprintable(text: str) -> str:
    """Replace the unprintable characters of `text` with backslash escapes, and CRLF with LF."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


def truncate_text(text: str, max_length: int, *, suffix: str = "…") -> str:
    """Return the first `max_length` characters of `text`, followed by `suffix` if any were omitted."""
    return text if len(text) <= max_length else text[:max_length] + suffix


def truncate_middle(text: str, *, head_length: int, tail_length: int, marker: str) -> str:
    """Replace the middle of a long text with a marker.

    Args:
        text: The text. It is returned unchanged if it has at most `head_length + tail_length` characters.
        head_length: The number of leading characters to keep.
        tail_length: The number of trailing characters to keep. May be 0.
        marker: A format string, in which `{count}` is the number of omitted characters.
    """
    omitted_count = len(text) - head_length - tail_length
    if omitted_count <= 0:
        return text
    return text[:head_length] + marker.format(count=omitted_count) + text[head_length + omitted_count :]


def format_excerpt(text: str, max_length: int = 300) -> str:
    """Return the start of `text` as one escaped line, truncated to `max_length` characters."""
    # Only a prefix is processed, so the cost does not depend on the length of the text.
    prefix = text[: max_length * 2]
    line = " ".join(escape_unprintable(prefix).split())
    if len(prefix) < len(text):
        return line[:max_length] + "…"
    return truncate_text(line, max_length)


def format_list(names: Sequence[str], max_items: int = 10, *, separator: str = ", ") -> str:
    """Join the first `max_items` of `names` with `separator` and count the others, as in "a, b and 3 more"."""
    text = separator.join(names[:max_items])
    if len(names) > max_items:
        text += f" and {len(names) - max_items:,} more"
    return text


def format_overflow(count: int, hint: str = "") -> str:
    """Return the last line of a truncated listing.

    Args:
        count: The number of omitted entries.
        hint: Text appended verbatim, such as " in the report".
    """
    return f"… and {count:,} more{hint}"
