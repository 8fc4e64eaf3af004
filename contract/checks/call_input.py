"""Matching of a tool call's input by its decoded values, independently of how JSON encodes them."""

from collections.abc import Iterator
from typing import Any

from ..json_values import as_list, as_text, is_list, is_number, is_object, parse_json
from ..parsing.regexes import search_regex
from .predicate import match_expected


def _decode_container(value: Any) -> Any:
    """Return the object or array that the string `value` encodes as JSON, or else `value`."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        document = parse_json(value)
        if is_object(document) or is_list(document):
            return document
    return value


def iter_decoded_strings(value: Any) -> Iterator[str]:
    """Yield each string in the JSON `value`, including those in embedded JSON, and each argv list as one line."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            yield item
            if (document := _decode_container(item)) is not item:
                pending.append(document)
        elif is_object(item):
            pending += item.values()
        elif is_list(item):
            if len(item) > 1 and all(isinstance(element, str) for element in item):
                yield " ".join(item)
            pending += item


def search_input(pattern: str, call_input: Any) -> bool:
    """Return whether the regex `pattern` matches a decoded string of `call_input`, or its compact JSON."""
    strings = list(iter_decoded_strings(call_input))
    matches_string = any(search_regex(pattern, text) for text in strings)
    # The backslashes of JSON escapes are not part of the input.
    matches_json = r"\\" not in pattern and search_regex(pattern, as_text(call_input)) is not None
    if "^(?!" in pattern and r"\\" not in pattern:
        # An exclusion must hold for the whole input, and the opening brace of the JSON must not satisfy it.
        return matches_json and (matches_string or not strings)
    return matches_string or matches_json


def match_banned_input(banned: Any, actual: Any) -> bool:
    """Return whether the input `actual` contains the `banned` value in any form that a server may accept.

    A number or boolean equals its text, an object or array equals its JSON text, and a list can have additional items
    in any order.
    """
    if match_expected(banned, actual, subset=True):
        return True
    actual = _decode_container(actual)
    if is_list(banned):
        return bool(banned) and all(match_banned_input(item, as_list(actual)) for item in banned)
    if is_list(actual):
        return any(match_banned_input(banned, item) for item in actual)
    if is_object(banned):
        return is_object(actual) and all(
            key in actual and match_banned_input(item, actual[key]) for key, item in banned.items()
        )
    text, scalar = (banned, actual) if isinstance(banned, str) else (actual, banned)
    is_typed_scalar = is_number(scalar) or isinstance(scalar, bool)
    return is_typed_scalar and isinstance(text, str) and match_expected(scalar, parse_json(text.lower()))
