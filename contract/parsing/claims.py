"""Extraction of the numeric claims in an answer, and their comparison with the numbers in a source."""

import re
from collections.abc import Iterator
from decimal import Decimal, localcontext
from typing import NamedTuple

from .dates import Date, WrittenDate, iter_dates
from .number_index import DIGIT_GROUPS, MIN_PHONE_DIGITS, NumberIndex, extract_phone_digits, mask_spans
from .numbers import (
    EXACT_ARITHMETIC,
    Reading,
    WrittenNumber,
    find_list_markers,
    find_numbers,
    has_currency,
    normalize_separators,
)
from .qualifiers import find_approximation, has_sign_in_words

_PHONE_FORMAT = re.compile(r"\+(?!\d{1,3}(?: \d{3}){1,2}$)|\(\d{2,4}\) ?\d|\d{3}[.-]\d{3}[.-]\d{4}$|0\d+(?:[ .]\d+){2}")
_PERCENT = re.compile(r" ?(?:[%\uff05]|per ?cent\b|Prozent\b)")
_HEX_PREFIX = re.compile(r"\b(?=\d*[a-f])[\da-f]{6,}\Z")
_LAST_DIGITS_PHRASE = re.compile(r"(?i:\b(?:card|account|number) end(?:ing|s)(?: in| with)?) \Z")
_MAX_IDENTIFIER_LENGTH = 64
_SECONDS_PER_DAY = 86_400
# Smaller integers are more likely to be counts than Unix times.
_MIN_TIMESTAMP = 1_000_000_000
_TIMESTAMP_YEARS = range(2002, 2100)


class Claim(NamedTuple):
    """A number, date or phone number in an answer."""

    start: int
    end: int
    digit_count: int
    is_supported: bool


def iter_claims(
    text: str, source: NumberIndex, exempt_numbers: NumberIndex, tolerance: Decimal | None
) -> Iterator[Claim]:
    """Yield the claims in an answer, in no particular order.

    Args:
        text: The answer.
        source: The numbers that can support a claim.
        exempt_numbers: The numbers that are not claims.
        tolerance: The allowed relative difference. If None, a number must be a correct rounding of a source value.
    """
    text = normalize_separators(text)
    consumed_spans = find_list_markers(text)
    for date in iter_dates(text):
        consumed_spans.append((date.start, date.end))
        if not _has_date(date, exempt_numbers):
            digit_count = sum(map(str.isdecimal, text[date.start : date.end]))
            yield Claim(date.start, date.end, digit_count, _has_date(date, source, exempt_numbers))
    for match in DIGIT_GROUPS.finditer(mask_spans(text, consumed_spans)):
        if span := _find_phone_span(match, source, exempt_numbers):
            consumed_spans.append(span)
            phone_number = text[slice(*span)]
            if not exempt_numbers.has_phone_number(phone_number):
                yield Claim(*span, len(extract_phone_digits(phone_number)), source.has_phone_number(phone_number))
    for number in find_numbers(mask_spans(text, consumed_spans)):
        if not _is_exempt(number, exempt_numbers):
            start = number.start if number.minus_index is None else number.minus_index
            yield Claim(start, number.end, number.digit_count, _is_supported(text, number, source, tolerance))


def _has_timestamp(index: NumberIndex, start: int, end: int) -> bool:
    """Return whether `index` has a Unix time, in seconds or milliseconds, from `start` until before `end`."""
    return start >= _MIN_TIMESTAMP and any(index.has_value_between(start * unit, end * unit - 1) for unit in (1, 1000))


def _has_date(written: WrittenDate, index: NumberIndex, exempt_numbers: NumberIndex | None = None) -> bool:
    """Return whether `index` has the date, as a whole, as a Unix time, or as a year and a day in another format."""
    for date in written.readings:
        if date in index.dates or _has_timestamp(index, date.timestamp, date.timestamp + _SECONDS_PER_DAY):
            return True
        if date.year * 10_000 + date.month * 100 + date.day in index.values:
            return True
        has_year = date.year in index.values or (
            exempt_numbers is not None and exempt_numbers.has_value(Decimal(date.year))
        )
        if not has_year or date.day not in index.values or any(other.year == date.year for other in index.dates):
            continue
        # The month is a number of its own, or a name next to the day.
        if date.month in index.values or re.search(
            rf"\b0?{date.day}\.? [^\W\d]|[^\W\d]\.? +0?{date.day}\b", index.text
        ):
            return True
    return False


def _find_phone_span(match: re.Match[str], source: NumberIndex, exempt_numbers: NumberIndex) -> tuple[int, int] | None:
    """Return the span of the phone number that starts the digit groups `match`, or None if they are other numbers."""
    groups = match[0]
    if len(extract_phone_digits(groups)) < MIN_PHONE_DIGITS:
        return None
    has_phone_format = _PHONE_FORMAT.match(groups)
    if not has_phone_format and _is_quantity(match):
        return None
    # Another number may follow the phone number.
    for length in [len(groups), *(space.start() for space in re.finditer(" ", groups))]:
        if source.has_phone_number(groups[:length]) or exempt_numbers.has_phone_number(groups[:length]):
            return match.start(), match.start() + length
    return match.span() if has_phone_format else None


def _is_quantity(match: re.Match[str]) -> bool:
    """Return whether the digit groups `match` are thousands. Three full groups can also be a phone number."""
    if not re.fullmatch(r"\d{1,3}(?: \d{3})+", match[0]):
        return False
    is_negative = match.string.endswith("-", 0, match.start())
    return is_negative or len(match[0]) != len("123 456 789") or has_currency(match.string, *match.span())


def _is_exempt(number: WrittenNumber, exempt_numbers: NumberIndex) -> bool:
    if not number.readings:
        return number.digits in exempt_numbers.sequences
    return any(
        exempt_numbers.has_value(value) or exempt_numbers.has_value(value.copy_negate()) for value in number.values
    )


def _is_supported(text: str, number: WrittenNumber, source: NumberIndex, tolerance: Decimal | None) -> bool:
    if any(map(source.has_value, number.values)):
        return True
    return is_near_source(text, number, source, tolerance) or _is_supported_as_label(text, number, source)


def is_near_source(text: str, number: WrittenNumber, source: NumberIndex, tolerance: Decimal | None) -> bool:
    """Return whether a quantity in `source` agrees with `number` in `text`. `tolerance` is as in `iter_claims`."""
    is_negative = number.minus_index is not None
    # Financial statements put a negative amount in parentheses.
    is_parenthesized = "(" in text[max(number.start - 2, 0) : number.start] and text.startswith(")", number.end)
    factors = [Decimal(1), Decimal("0.01")] if _PERCENT.match(text, number.end) else [Decimal(1)]
    with localcontext(EXACT_ARITHMETIC):
        for reading in number.readings:
            if reading.magnitude < number.readings[0].magnitude and not number.scale:
                continue  # 1,299 is too rarely a decimal to report 1.2985.
            if tolerance is None:
                minimum, maximum = _compute_rounding_range(text, number, reading)
            else:
                minimum, maximum = _compute_tolerance_range(reading.magnitude, tolerance)
            for factor in factors:
                has_positive = source.has_value_between(minimum * factor, maximum * factor)
                has_negative = source.has_value_between(-maximum * factor, -minimum * factor)
                if has_negative if is_negative else has_positive:
                    return True
                # Only the opposite sign can still match. The search for a word such as "loss" is slow, so it is last.
                if (has_positive or has_negative) and (
                    is_parenthesized or has_sign_in_words(text, number.start, number.end)
                ):
                    return True
    return False


def _compute_tolerance_range(magnitude: Decimal, tolerance: Decimal) -> tuple[Decimal, Decimal]:
    """Return the range of source values from which `magnitude` differs by at most the fraction `tolerance`."""
    with localcontext(prec=len(magnitude.as_tuple().digits) + 20):
        return magnitude / (1 + tolerance), magnitude / (1 - tolerance) if tolerance < 1 else Decimal("Infinity")


def _compute_rounding_range(text: str, number: WrittenNumber, reading: Reading) -> tuple[Decimal, Decimal]:
    """Return the range of source values that `reading` correctly reports."""
    magnitude, precision = reading
    approximation = find_approximation(text, number.start, number.end)
    if precision >= 1 and magnitude:
        last_nonzero_digit = Decimal(1).scaleb(int(magnitude.normalize().as_tuple().exponent))
        if approximation:
            precision = max(precision, last_nonzero_digit)
        elif precision == 1 and re.search(r"\D000$", number.digits):
            # 2,400,000 is evidently rounded, but 1,000 does not report 1,299.
            precision = min(last_nonzero_digit, Decimal(1).scaleb(magnitude.adjusted() - 1))
    if approximation == "over":
        return magnitude, magnitude + precision
    if approximation == "under":
        return magnitude - precision, magnitude
    half_unit = precision * Decimal("0.5")
    return magnitude - half_unit, magnitude + half_unit


def _is_supported_as_label(text: str, number: WrittenNumber, source: NumberIndex) -> bool:
    """Return whether `source` supports an interpretation of `number` other than as one quantity."""
    digits = number.digits
    if digits in source.sequences and not number.scale and not has_currency(text, number.start, number.end):
        return True
    # "4 120" and "101,102,103" can be several numbers.
    if (" " in digits or digits.count(",") > 1) and not number.scale:
        return all(any(map(source.has_value, part.values)) for part in find_numbers(re.sub("[ ,]", "\n", digits)))
    if not digits.isdecimal() or has_currency(text, number.start, number.end):
        return False
    if number.scale and re.search(rf"\b{re.escape(text[number.start : number.end])}iB?\b", source.text):
        return True  # A binary size, such as 512M for 512Mi.
    if _LAST_DIGITS_PHRASE.search(text, max(number.start - _MAX_IDENTIFIER_LENGTH, 0), number.start):
        return any(identifier.endswith(digits) for identifier in source.phone_numbers)
    if number.scale:
        return (
            text[number.start + len(digits) : number.end] in source.scale_letters and Decimal(digits) in source.values
        )
    if len(digits) == 4 and (year := int(digits)) in _TIMESTAMP_YEARS:
        return _has_timestamp(source, Date(year, 1, 1).timestamp, Date(year + 1, 1, 1).timestamp)
    if number.minus_index is None:
        is_phone_number = digits.startswith("0") or text.endswith("+", 0, number.start)
        if source.has_phone_number(digits) if is_phone_number else digits in source.phone_numbers:
            return True
    return _is_abbreviated_identifier(text, number, source)


def _is_abbreviated_identifier(text: str, number: WrittenNumber, source: NumberIndex) -> bool:
    """Return whether `number` ends a prefix of a hexadecimal hash in `source`."""
    prefix = _HEX_PREFIX.search(text, max(number.start - _MAX_IDENTIFIER_LENGTH, 0), number.end)
    return prefix is not None and re.search(rf"\b{prefix[0]}[\da-f]{{4}}", source.text) is not None
