"""An index of the numbers, dates and phone numbers in tool results and prompts."""

import html
import json
import re
from bisect import bisect_left
from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import Any

from ..json_values import is_list, is_object
from .dates import Date, iter_dates
from .normalization import ANSI_ESCAPE
from .numbers import EXACT_ARITHMETIC, find_numbers, normalize_separators

# Digit groups that may form one identifier, such as a phone or card number.
DIGIT_GROUPS = re.compile(
    r"(?<![A-Za-z\d])(?<!\d[.,])"
    r"(?:\d{3}\.\d{3}\.\d{4}|0\d(?:\.\d\d){4}|[+(]{0,2}\d{1,9}(?:[ ()-]{1,3}\d{1,9}){1,7})(?!\d|[.,]\d)"
)
MIN_PHONE_DIGITS = 7
_MIN_NATIONAL_DIGITS = 9
_MAX_PHONE_DIGITS = 40  # Card and tracking numbers are grouped in the same way.
_JSON_ESCAPE = re.compile(r"\\[nrt]|\\u[0-9a-fA-F]{4}")
_KEY_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
# The power of ten that a word in a JSON key applies to its value.
_KEY_SCALES = {"cents": -2, "pence": -2, "minor": -2, "thousands": 3, "millions": 6, "billions": 9}
_MINOR_UNIT_SUFFIX = re.compile(r" ?(?:cents?\b|pence\b|¢)")
_SCALE_LETTER = re.compile(r"\b[KMB]\b")


def extract_phone_digits(text: str) -> str:
    """Return the digits of the phone number `text`, without a trunk prefix such as the 0 in `020` and `+44 (0)20`."""
    return "".join(str(int(digit)) for digit in re.findall(r"\d", text.replace("(0)", ""))).lstrip("0")


def mask_spans(text: str, spans: Sequence[tuple[int, int]]) -> str:
    """Replace each of the `spans` of `text` with line breaks. Offsets are preserved."""
    pieces: list[str] = []
    position = 0
    for start, end in sorted(spans):
        pieces += (text[position:start], "\n" * (end - max(start, position)))
        position = max(position, end)
    return "".join([*pieces, text[position:]])


@lru_cache(maxsize=1024)
def _find_key_scale(key: str) -> int:
    return next((_KEY_SCALES[word] for word in map(str.lower, _KEY_WORD.findall(key)) if word in _KEY_SCALES), 0)


class NumberIndex:
    """The numbers in some texts, under every plausible interpretation.

    Attributes:
        values: The signed quantities.
        labels: The numbers that cannot be rounded: the components of dates and versions.
        sequences: The versions and addresses, such as `3.15.1`, and their prefixes, such as `3.15`.
        dates: The complete dates.
        phone_numbers: The digits of everything that could be a phone number.
        text: The string content of the sources.
    """

    def __init__(self, *sources: str) -> None:
        """Index `sources`. One that is JSON is decoded, so that its numbers are unambiguous."""
        self.values: set[Decimal] = set()
        self.labels: set[Decimal] = set()
        self.sequences: set[str] = set()
        self.dates: set[Date] = set()
        self.phone_numbers: set[str] = set()
        strings: list[str] = []
        for source in sources:
            try:
                self._add_document(json.loads(source, parse_float=Decimal, parse_int=Decimal), strings)
            except ValueError, RecursionError, ArithmeticError:
                strings.append(source)
        text = html.unescape(ANSI_ESCAPE.sub("", "\n".join(dict.fromkeys(strings))))
        self.text = normalize_separators(_JSON_ESCAPE.sub("\n", text))
        self._add_text(self.text)

    def add_index(self, other: NumberIndex, *, exclude: Sequence[NumberIndex] = ()) -> None:
        """Add the entries of `other` that are in none of the `exclude` indexes. Call it before any lookup."""
        self.values |= other.values.difference(*(index.values for index in exclude))
        self.labels |= other.labels.difference(*(index.labels for index in exclude))
        self.sequences |= other.sequences.difference(*(index.sequences for index in exclude))
        self.dates |= other.dates.difference(*(index.dates for index in exclude))
        self.phone_numbers |= other.phone_numbers.difference(*(index.phone_numbers for index in exclude))
        self.text += f"\n{other.text}"

    @cached_property
    def scale_letters(self) -> set[str]:
        """The letters that are words of their own, such as the B of the seat `{"row": 14, "seat": "B"}`."""
        return set(_SCALE_LETTER.findall(self.text))

    def has_value(self, value: Decimal) -> bool:
        """Return whether a quantity or a label equals `value`."""
        return value in self.values or value in self.labels

    def has_value_between(self, minimum: Decimal | int, maximum: Decimal | int) -> bool:
        """Return whether a quantity is in the inclusive range from `minimum` to `maximum`."""
        index = bisect_left(self._sorted_values, minimum)
        return index < len(self._sorted_values) and self._sorted_values[index] <= maximum

    def has_phone_number(self, text: str) -> bool:
        """Return whether the phone number `text` is indexed. Either side may omit the country code."""
        digits = extract_phone_digits(text)
        if len(digits) >= MIN_PHONE_DIGITS and digits in self.phone_numbers:
            return True
        candidates = self._phone_numbers_by_suffix.get(digits[-_MIN_NATIONAL_DIGITS:], ())
        return any(digits.endswith(other) or other.endswith(digits) for other in candidates)

    @cached_property
    def _sorted_values(self) -> list[Decimal]:
        return sorted(self.values)

    @cached_property
    def _phone_numbers_by_suffix(self) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {}
        for digits in self.phone_numbers:
            groups.setdefault(digits[-_MIN_NATIONAL_DIGITS:], []).append(digits)
        return groups

    def _add_document(self, value: Any, strings: list[str], *, scale: int = 0) -> None:
        if isinstance(value, Decimal):
            self._add_value(value, scale=scale)
        elif isinstance(value, str):
            strings.append(value)
        elif is_list(value):
            for item in value:
                self._add_document(item, strings, scale=scale)
        elif is_object(value):
            if all(isinstance(value.get(key), Decimal) for key in Date._fields):
                strings.append("-".join(str(value[key]) for key in Date._fields))
            for key, item in value.items():
                strings.append(key)
                # Payment APIs give an integer `amount` in the minor unit of its `currency`.
                is_payment = "amount" in key and "currency" in value
                self._add_document(item, strings, scale=-2 if is_payment else _find_key_scale(key))

    def _add_value(self, value: Decimal, *, scale: int = 0) -> None:
        self.values.add(value)
        if scale > 0 or (scale and value == value.to_integral_value()):
            self.values.add(value.scaleb(scale, EXACT_ARITHMETIC))
        if MIN_PHONE_DIGITS <= value.adjusted() + 1 <= _MAX_PHONE_DIGITS and value > 0:
            self.phone_numbers.add(str(value))

    def _add_text(self, text: str) -> None:
        dates = list(iter_dates(text))
        for date in dates:
            self.dates.update(date.readings)
            self.labels.update(map(Decimal, date.readings[0]))
        text = mask_spans(text, [(date.start, date.end) for date in dates])
        self.phone_numbers.update(map(extract_phone_digits, set(DIGIT_GROUPS.findall(text))))
        for number in find_numbers(text):
            for value in number.values:
                self._add_value(value, scale=-2 if _MINOR_UNIT_SUFFIX.match(text, number.end) else 0)
            if not number.readings:
                self.labels.update(map(Decimal, re.findall(r"\d+", number.digits)))
                parts = number.digits.split(".")
                self.sequences.update([number.digits, ".".join(parts[:2]), ".".join(parts[:3])])
            elif not number.digits.isdecimal() or number.scale:
                # The groups may be separate columns, and the scale may be a unit.
                parts = re.split("[, ]", number.digits)
                self.labels.update(Decimal(part) for part in parts if re.fullmatch(r"\d+(?:\.\d+)?", part))
