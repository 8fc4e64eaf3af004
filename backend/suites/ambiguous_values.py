"""Reject valid values that almost certainly do not mean what their author intended.

These rules apply only when a suite loads, because stored runs must open with any value that was once accepted.
"""

import re
from collections.abc import Iterator
from typing import Any

from ...contract import is_list, is_object
from ...contract.spec.profile import Thresholds
from .value_keys import DATA_KEYS, REGEX_KEYS
from .yaml_file import Location

_REGEX_VALUE_TYPES = ("regex", "answer.regex")
# Tabs and line breaks inside a pattern match themselves, so only a final line break is suspicious.
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1a\x1c-\x1f\x7f]")


def find_fraction_error(percent: float | None) -> str | None:
    """Return an error message if `percent`, a threshold from 0 to 100, looks like a fraction from 0 to 1."""
    if percent is None or not 0 < percent <= 1:
        return None
    return f"a threshold is a percentage, so {percent:g} means {percent:g}%; write {percent * 100:g} for {percent:.0%}"


def find_threshold_errors(thresholds: Thresholds | None) -> Iterator[tuple[Location, str]]:
    """Yield the location and message of each value in `thresholds` that looks like a fraction."""
    if thresholds is None:
        return
    if message := find_fraction_error(thresholds.default):
        yield ["thresholds", "default"], message
    for model, percent in thresholds.models.items():
        if message := find_fraction_error(percent):
            yield ["thresholds", "models", model], message


def find_regex_errors(data: Any, location: Location) -> Iterator[tuple[Location, str]]:
    """Yield the location and message of each regex with a control character in the checks `data` at `location`."""
    if is_list(data):
        for index, item in enumerate(data):
            yield from find_regex_errors(item, [*location, index])
    elif is_object(data):
        is_regex_rule = data.get("op") == "regex" or data.get("type") in _REGEX_VALUE_TYPES
        for key, value in data.items():
            if isinstance(value, str):
                is_regex = key in REGEX_KEYS or key == "name" or (key == "value" and is_regex_rule)
                if is_regex and not value.isprintable() and (message := _describe_control_character(value)):
                    yield [*location, key], message
            elif key not in DATA_KEYS and key != "value":
                yield from find_regex_errors(value, [*location, key])


def _describe_control_character(pattern: str) -> str | None:
    if match := _CONTROL_CHARACTER.search(pattern):
        return (
            f"the regex contains the control character U+{ord(match[0]):04X}, because YAML interprets escapes such as "
            "\\b in \"double quotes\"; put the regex in 'single quotes'"
        )
    if pattern.endswith("\n") and not pattern.startswith("(?x"):
        return "the regex ends with a line break, which YAML's > and | add; write >- or |-, or use 'single quotes'"
    return None
