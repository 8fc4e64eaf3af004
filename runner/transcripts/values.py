"""Convert untrusted JSON values from an agent to the field types of a transcript."""

import re
import time
from datetime import datetime
from typing import Any

import orjson

from ...contract import as_text, is_list, is_object, parse_json

_MAX_TIMESTAMP_MS = 2**43  # In the year 2248, which pandas and OpenTelemetry can both represent.
# Matches a surrogate pair, a lone surrogate (group 1), or any other escape sequence.
_JSON_ESCAPE = re.compile(r"\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\.", re.IGNORECASE)


def get_time_ms() -> int:
    """Return the current Unix time in milliseconds."""
    return time.time_ns() // 1_000_000


def parse_timestamp_ms(timestamp: Any) -> int | None:
    """Convert the ISO 8601 string `timestamp` to Unix milliseconds. Return None if it is missing or invalid."""
    if not timestamp:
        return None
    try:
        return as_timestamp_ms(round(datetime.fromisoformat(timestamp).timestamp() * 1000))
    except TypeError, ValueError, OverflowError:
        return None


def as_timestamp_ms(value: Any) -> int | None:
    """Return `value` if it is a valid Unix time in milliseconds, otherwise None."""
    return value if type(value) is int and 0 <= value < _MAX_TIMESTAMP_MS else None


def as_optional_string(value: Any) -> str | None:
    """Return `value` if it is a string, otherwise None."""
    return value if isinstance(value, str) else None


def parse_agent_json(data: bytes) -> Any:
    """Parse `data` as JSON, replacing lone surrogates and invalid UTF-8. Return `MISSING` if it is not JSON.

    A JavaScript agent that truncates text inside an emoji prints a lone surrogate, which strict parsers reject.
    """
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        text = data.decode("utf-8-sig", "replace")
        return parse_json(_JSON_ESCAPE.sub(lambda escape: r"\ufffd" if escape[1] else escape[0], text))


def extract_text(content: Any) -> str:
    """Convert `content`, a string or a list of content blocks, to text."""
    if isinstance(content, str):
        return content
    if content is None:
        return ""
    if not is_list(content):
        return as_text(content)
    return "\n".join([_format_block(block) for block in content])


def _format_block(block: Any) -> str:
    """Return the text of a content block, or a placeholder such as `[image]` if it has none."""
    if not is_object(block) or "type" not in block:
        return as_text(block)
    payload = block["resource"] if is_object(block.get("resource")) else block
    if "text" in payload:
        return as_text(payload["text"])
    name = payload.get("uri") or payload.get("tool_name")
    return f"[{block['type']} {name}]" if name else f"[{block['type']}]"
