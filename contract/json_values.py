"""Serialization, hashing, lookup and comparison of JSON values."""

import hashlib
import re
from collections.abc import Callable
from typing import Any, TypeGuard

import orjson

MAX_QUOTE_LENGTH = 160
_PATH_SEGMENT = re.compile(r"\[(-?\d+)\]|([^.\[\]]+)")


class Missing:
    """The type of `MISSING`."""


MISSING = Missing()
"""The sentinel for a value that does not exist, as distinct from JSON null."""


class UnquotedScalar(str):
    """An unquoted YAML scalar that looks like a number or a boolean. The receiving field determines its type."""

    def to_value(self) -> Any:
        """Return the boolean, integer or float that the text denotes."""
        if self.lower() in ("true", "false"):
            return self.lower() == "true"
        return int(self) if self.lstrip("+-").isdigit() else float(self)


def is_object(value: object) -> TypeGuard[dict[str, Any]]:
    """Return whether `value` is a JSON object."""
    return isinstance(value, dict)


def is_list(value: object) -> TypeGuard[list[Any]]:
    """Return whether `value` is a JSON array."""
    return isinstance(value, list)


def is_number(value: object) -> TypeGuard[float]:
    """Return whether `value` is a JSON number. A boolean is not."""
    return isinstance(value, int | float) and not isinstance(value, bool)


def is_present(value: Any) -> bool:
    """Return whether `value` exists and is neither null nor an empty string, array or object."""
    return value is not MISSING and value is not None and value not in ("", [], {})


def as_list(value: Any) -> list[Any]:
    """Return `value` if it is a list, an empty list for None, and otherwise `[value]`."""
    if is_list(value):
        return value
    return [] if value is None else [value]


def as_text(value: Any) -> str:
    """Return `value` if it is a string, and otherwise its canonical JSON."""
    return value if isinstance(value, str) else dump_canonical_json(value).decode()


def dump_canonical_json(value: Any) -> bytes:
    """Serialize `value` as compact UTF-8 JSON with recursively sorted keys. NaN and infinities become null."""
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)


def parse_json(text: str | bytes) -> Any:
    """Parse `text`. Return `MISSING` if it is not valid JSON."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return MISSING


def hash_bytes(data: bytes) -> str:
    """Return the SHA-256 hex digest of `data`."""
    return hashlib.sha256(data).hexdigest()


def hash_json(value: Any) -> str:
    """Return the SHA-256 hex digest of the canonical JSON of `value`."""
    return hash_bytes(dump_canonical_json(value))


def quote_value(value: Any) -> str:
    """Format `value` for a message: its JSON truncated to `MAX_QUOTE_LENGTH`, or "nothing" for `MISSING`."""
    if value is MISSING:
        return "nothing"
    if isinstance(value, str):
        value = value[: MAX_QUOTE_LENGTH + 1]  # Avoid serializing all of a long string.
    text = dump_canonical_json(value).decode()
    return text if len(text) <= MAX_QUOTE_LENGTH else text[:MAX_QUOTE_LENGTH] + "…"


def map_strings(value: Any, transform: Callable[[str], Any]) -> Any:
    """Return a copy of the JSON `value` with `transform` applied to every string except object keys."""
    if isinstance(value, str):
        return transform(value)
    if is_object(value):
        return {key: map_strings(item, transform) for key, item in value.items()}
    if is_list(value):
        return [map_strings(item, transform) for item in value]
    return value


def lookup_path(value: Any, path: str) -> Any:
    """Return the element of `value` at `path`, or `MISSING`.

    Args:
        value: A JSON value.
        path: A path such as `a.b[0].c`. A top-level key that equals the whole path, as in flattened dataset items,
            takes precedence.
    """
    if is_object(value) and path in value:
        return value[path]
    for subscript, key in _PATH_SEGMENT.findall(path):
        if is_list(value) and (subscript or key.isdecimal()):
            index = int(subscript or key)
            value = value[index] if -len(value) <= index < len(value) else MISSING
        else:
            value = value.get(key, MISSING) if key and is_object(value) else MISSING
    return value


def is_json_match(expected: Any, actual: Any, *, subset: bool = False) -> bool:
    """Compare two values with JSON semantics, in which `true` does not equal 1.

    Args:
        expected: The expected value. An `UnquotedScalar` in it matches both its text and its typed value.
        actual: The value under test.
        subset: Allow additional keys in the objects of `actual`, at any depth.
    """
    if is_object(expected):
        return (
            is_object(actual)
            and (subset or len(actual) == len(expected))
            and all(key in actual and is_json_match(item, actual[key], subset=subset) for key, item in expected.items())
        )
    if is_list(expected):
        return (
            is_list(actual)
            and len(actual) == len(expected)
            and all(is_json_match(item, other, subset=subset) for item, other in zip(expected, actual, strict=True))
        )
    if isinstance(expected, UnquotedScalar) and not isinstance(actual, str):
        expected = expected.to_value()
    return isinstance(expected, bool) == isinstance(actual, bool) and expected == actual
