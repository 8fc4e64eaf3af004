"""The number parser of all checks. It reads `1,299.50`, `1.299,50`, `1 299`, `12,34,567`, `2.4M` and `243万`."""

import re
from collections.abc import Iterator
from decimal import MAX_EMAX, MAX_PREC, Context, Decimal
from typing import NamedTuple

EXACT_ARITHMETIC = Context(prec=MAX_PREC, Emax=MAX_EMAX)
"""A decimal context in which addition and multiplication never round."""
CURRENCY = (
    r"(?:[$¢£¥฿\u20a0-\u20c0円元원]|(?<![A-Za-z])(?:USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|CAD|AUD|NZD|SGD|HKD|BRL|MXN|ZAR"
    r"|SEK|NOK|DKK|PLN|CZK|HUF|TRY|RUB|AED|KRW|IDR|Rs\.?|Rp|RM|R|kr|Kč|zł|(?i:dollars?|euros?|pounds?))(?![A-Za-z]))"
)

# Each replacement has the same length, so that offsets stay valid.
_SEPARATORS = str.maketrans(
    {"\u00a0": " ", "\u2009": " ", "\u202f": " ", "\u2019": "'", "\u066b": ".", "\u066c": "'", "\uff0e": "."}
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2212\uff0d", "-")
)
_SCALE_WORDS = {
    12: "trillions?|tn|billionen|billones",
    9: "billions?|bn|milliarden?|milliards?|miliard[oiy]?|miljard(?:en|er)?|mil millones|bilh(?:ão|ões)|mrd|mld|milyar"
    r"|млрд|миллиард\w*|مليار|tỷ",
    7: "crores?|करोड़",
    6: r"million(?:s|en|er)?|mill(?:ón|ones)|milh(?:ão|ões)|mili[oó]n\w*|miljo(?:en|ner)|milyon|mio|mln|juta|triệu"
    r"|млн|миллион\w*|مليون",
    5: "lakhs?|लाख",
    3: r"thousand|tausend|tsd|mil|mila|mille|tis|tys|ribu|тыс|тысяч\w*|ألف|हज़ार",
}
_SCALE_LETTERS = {"k": 3, "m": 6, "mm": 6, "mn": 6, "b": 9, "t": 12}
# These are also units of length, time, data, mass and temperature, so they are scales only next to a currency.
_AMBIGUOUS_LETTERS = ("m", "MM", "mn", " mn", "b", "T", " K")
_CJK_SCALES = {"百": 2, "백": 2, "千": 3, "천": 3, "万": 4, "萬": 4, "만": 4, "億": 8, "亿": 8, "억": 8, "兆": 12}
_NUMBER = re.compile(
    r"(?P<digits>(?<!\d[:/-])\d{1,3}(?: \d{3}(?!\d))+(?:[.,]\d+)?|\d+(?:[.,]\d+|'\d{3}(?!\d))*|(?<![\w.)\]])\.\d+)"
    r"(?:[eE](?P<exponent>[+-]?\d{1,3})(?![\w-])"
    r"|(?P<letter>MM| ?mn|[kKmMbBT]| [kKM](?![\w/-]))(?![A-Za-z\d])"
    rf"| ?(?P<cjk>[{''.join(_CJK_SCALES)}]{{1,2}})(?![克米瓦卡字赫])"
    rf"|[ -]?(?i:{'|'.join(f'(?P<e{power}>{words})' for power, words in _SCALE_WORDS.items())})(?![^\W\d]))?"
)
# The formats of a literal with separators, each with its decimal separator. An ambiguous literal matches two.
_FORMATS = [
    (r"\d*\.\d+", "."),
    (r"(?!0)(?:\d{1,3}(?:,\d{3})+|\d{1,2}(?:,\d\d)+,\d{3})(?:\.\d+)?", "."),
    (r"\d{1,3}(?:[ ']\d{3})+(?:\.\d+)?", "."),
    (r"(?!0)\d{1,3}(?:\.\d{3})+(?:,\d+)?", ","),
    (r"\d{1,3}(?:[ ']\d{3})+,\d+", ","),
    # A decimal is rarely padded to three digits, so 2,500 is never 2.5. 1042,1043 is two numbers.
    (r"(?![1-9]\d{0,2},\d\d0$|\d{3,},\d{4})\d+,\d+", ","),
]
_COMPILED_FORMATS = [(re.compile(pattern), separator) for pattern, separator in _FORMATS]
# A hyphen after a word or a number joins an identifier or a range.
_MINUS_BEFORE = re.compile(
    rf"(?<![A-Za-z\u00c0-\u052f\d%°)\]/.-])(?<!\d[^\s\x00-\x7f])(?<!\d\$)(?<!\d [$€£])-(?:{CURRENCY} ?)?\Z"
)
_CURRENCY_BEFORE = re.compile(rf"{CURRENCY} ?\Z")
_CURRENCY_AFTER = re.compile(rf" ?{CURRENCY}")
_AFFIX = re.compile(rf"\s*[+-]?(?:{CURRENCY} ?)?[+-]?|\.?(?: ?(?:{CURRENCY}|%))?\s*")
_LIST_MARKER = re.compile(r"^[^\w\n|]*(\d{1,3})[.)][*_]*\s+\S|^\|\s*(\d{1,3})\s*\|", re.MULTILINE)
_MAX_PREFIX_LENGTH = 8


class Reading(NamedTuple):
    """One interpretation of a written number."""

    magnitude: Decimal
    """The absolute value."""
    precision: Decimal
    """The value of one unit in the last digit: 0.01 for `12.50`, and 100,000 for `2.4M`."""


class WrittenNumber(NamedTuple):
    """A number in a text. The range from `start` to `end` includes a scale such as "million", but not the sign."""

    start: int
    end: int
    digits: str
    """The digits and separators, as written."""
    readings: tuple[Reading, ...]
    """The most common interpretation is first. `1.299` has two, and a sequence such as `1.2.3` has none."""
    scale: int = 0
    """The power of ten that a suffix denotes."""
    minus_index: int | None = None
    """The offset of the minus sign, if the number is negative."""

    @property
    def values(self) -> list[Decimal]:
        """The signed value of each reading."""
        is_negative = self.minus_index is not None
        return [magnitude.copy_negate() if is_negative else magnitude for magnitude, _ in self.readings]

    @property
    def digit_count(self) -> int:
        """The number of digits, including those that a scale denotes."""
        if self.scale > 0 and self.readings:
            return self.readings[0].magnitude.adjusted() + 1
        return sum(map(str.isdecimal, self.digits))


def normalize_separators(text: str) -> str:
    """Replace the typographic spaces, dashes and separators in `text` with ASCII ones. Offsets are preserved."""
    return text if text.isascii() else text.translate(_SEPARATORS)


def has_currency(text: str, start: int, end: int) -> bool:
    """Return whether a currency symbol or code is adjacent to `text[start:end]`."""
    before = _CURRENCY_BEFORE.search(text, max(start - _MAX_PREFIX_LENGTH, 0), start)
    return bool(before or _CURRENCY_AFTER.match(text, end))


def _parse_readings(digits: str, scale: int) -> tuple[Reading, ...]:
    if digits.isdecimal():
        return (Reading(Decimal(f"{digits}E{scale}"), Decimal(f"1E{scale}")),)
    readings: list[Reading] = []
    for pattern, decimal_separator in _COMPILED_FORMATS:
        if pattern.fullmatch(digits):
            exponent = scale - len(digits.partition(decimal_separator)[2])
            readings.append(Reading(Decimal(f"{re.sub(r'\D', '', digits)}E{exponent}"), Decimal(f"1E{exponent}")))
    return tuple(readings)


def _parse_scale(match: re.Match[str]) -> int:
    text = match.string
    start = match.start()
    if match.lastgroup == "digits":
        return 0
    if match["cjk"]:
        return sum(_CJK_SCALES[character] for character in match["cjk"])
    if start and text[start - 1].isascii() and text[start - 1].isalpha() and not has_currency(text, start, start):
        return 0  # The digits are part of an identifier, such as a hash.
    if match["exponent"]:
        return int(match["exponent"])
    if letter := match["letter"]:
        is_byte_count = letter == "B" and match["digits"].isdecimal() and len(match["digits"]) > 3
        is_unit = is_byte_count or letter in _AMBIGUOUS_LETTERS
        if is_unit and not has_currency(text, *match.span()):
            return 0
        return _SCALE_LETTERS[letter.strip().lower()]
    return next(power for power in _SCALE_WORDS if match[f"e{power}"])


def _find_minus(text: str, start: int) -> int | None:
    window_start = max(start - _MAX_PREFIX_LENGTH, 0)
    if "-" not in text[window_start:start]:
        return None
    match = _MINUS_BEFORE.search(text, window_start, start)
    return match.start() if match else None


def _is_list_element(text: str, start: int, end: int) -> bool:
    """Return whether the commas in `text[start:end]` separate the elements of a JSON array or a CSV row."""
    before = text[start - 1 : start]
    after = text[end : end + 2]
    return before == "," or (before == "[" and after.startswith("]") and after != "](")


def _iter_simple_numbers(text: str, start: int, end: int) -> Iterator[WrittenNumber]:
    for match in _NUMBER.finditer(text, start, end):
        digits = match["digits"]
        scale = _parse_scale(match)
        readings = _parse_readings(digits, scale)
        if "," in digits and (not readings or _is_list_element(text, *match.span())):
            position = match.start()
            for element in match[0].split(","):
                yield from _iter_simple_numbers(text, position, position + len(element))
                position += len(element) + 1
            continue
        number_end = match.end() if scale or (match["exponent"] and not int(match["exponent"])) else match.end("digits")
        yield WrittenNumber(match.start(), number_end, digits, readings, scale, _find_minus(text, match.start()))


def _join_cjk_terms(text: str, first: WrittenNumber, second: WrittenNumber) -> WrittenNumber | None:
    """Return the sum of two terms of one number, as in `1億2000万`, or None if they are separate numbers."""
    suffix = text[first.end - 1]
    gaps = ("", " ") if suffix in "만억" else ("",)
    if suffix not in _CJK_SCALES or text[first.end : second.start] not in gaps:
        return None
    if not (first.readings and second.readings):
        return None
    magnitude, precision = first.readings[0]
    # In 3千5百万, the last character scales both terms.
    if first.scale < _CJK_SCALES["万"] <= (outer_scale := _CJK_SCALES.get(text[second.end - 1], 0)):
        magnitude, precision = (value.scaleb(outer_scale, EXACT_ARITHMETIC) for value in (magnitude, precision))
    addend = second.readings[0]
    if addend.magnitude >= precision:
        return None
    total = Reading(EXACT_ARITHMETIC.add(magnitude, addend.magnitude), addend.precision)
    return first._replace(end=second.end, readings=(total,), scale=max(first.scale, second.scale))


def find_numbers(text: str) -> list[WrittenNumber]:
    """Return the numbers in `text`, including the digits inside identifiers."""
    text = normalize_separators(text)
    numbers: list[WrittenNumber] = []
    for number in _iter_simple_numbers(text, 0, len(text)):
        if numbers and numbers[-1].scale and (joined := _join_cjk_terms(text, numbers[-1], number)):
            numbers[-1] = joined
        else:
            numbers.append(number)
    return numbers


def find_list_markers(text: str) -> list[tuple[int, int]]:
    """Return the spans of the numbers that enumerate the items of a list or the rows of a table in `text`."""
    spans: list[tuple[int, int]] = []
    expected_numbers = {1}
    for match in _LIST_MARKER.finditer(text):
        group = match.lastindex or 1
        if (number := int(match[group])) in expected_numbers:
            expected_numbers.add(number + 1)
            spans.append(match.span(group))
    # A single row that starts with 1 is more likely to be data.
    return spans if len(spans) > 1 or not any(text[end] in " |" for _, end in spans) else []


def parse_number(text: str) -> Decimal | None:
    """Return the value of `text` if it is one number, optionally with a currency or a percent sign, or else None."""
    text = normalize_separators(text)
    numbers = find_numbers(text)
    if len(numbers) != 1 or not numbers[0].readings:
        return None
    number = numbers[0]
    is_byte_count = text[number.start : number.end] == f"{number.digits}B" and number.digits.isdecimal()
    if is_byte_count or not (_AFFIX.fullmatch(text, 0, number.start) and _AFFIX.fullmatch(text, number.end)):
        return None
    return number.values[0]


def to_decimal(number: float) -> Decimal:
    """Return the decimal that `number` is printed as, instead of its exact binary value."""
    return Decimal(repr(number))


def to_json_number(value: Decimal) -> float:
    """Return `value` as an integer if it is one of at most 64 bits, and otherwise as a float."""
    return int(value) if value.adjusted() < 18 and value == value.to_integral_value() else float(value)
