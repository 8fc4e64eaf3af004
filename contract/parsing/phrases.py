"""Search for a phrase in natural-language text, on word and number boundaries."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from .normalization import NormalizedText
from .numbers import CURRENCY, WrittenNumber, find_list_markers, has_currency
from .qualifiers import has_sign_in_words

UNSPACED_SCRIPTS = (
    "\u0e00-\u109f\u1780-\u17ff\u3005-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"  # Thai to Han.
)
HANGUL = "\uac00-\ud7af"
_UNSPACED_CHARACTER = re.compile(f"[{UNSPACED_SCRIPTS}]")
_HANGUL_CHARACTER = re.compile(f"[{HANGUL}]")
_MARKUP_CHARACTER = re.compile(r"[*_`\\~>]")
# Arabic and Hebrew attach conjunctions, prepositions and the article to the next word.
_PROCLITIC = re.compile(
    r"(?<!\w)(?:[\u0648\u0641]?[\u0628\u0643\u0644]?(?:\u0627?\u0644)?|[\u05d5\u05d4\u05d1\u05dc\u05de\u05e9\u05db]{1,2})\Z"
)
_NEGATIVE_PREFIX = re.compile(r"(?i:\b(?:non|un)-)\Z")
_NEGATIVE_SUFFIX = re.compile(r"'[tT]\b")
_NUMBER_PREFIX = re.compile(rf"(?:{CURRENCY}|\b[vVx]|\d[Tx]|_)\Z")
_UNIT_SUFFIX = re.compile(r"(?<![A-Za-z\d])\d++(?!(?:st|nd|rd|th)\b)(?=[^\W\d_]+\b|[Tx]\d)")
_TIME = re.compile(r"(?<![\d:])\d\d?(?::\d\d){1,2}(?!\d)")
# A unit distinguishes a fraction from a score, such as "4/5 stars".
_FRACTION = re.compile(
    r"\b\d/\d\d?(?= ?(?:cup|inch|mile|hour|pound|lb|oz|tsp|tbsp|teaspoon|tablespoon|kg|km)(?:e?s)?\b)"
)
_DIGITS = re.compile(r"\d+")
_VERSION = re.compile(r"\d+\.[123]0?")
_MAX_AFFIX_LENGTH = 24

type Span = tuple[int, int]


def _is_word_character(character: str) -> bool:
    category = unicodedata.category(character)
    return (category[0] in "LM" or category in ("Nd", "Pc")) and not _UNSPACED_CHARACTER.match(character)


def _is_word_boundary(text: str, index: int, *, is_start: bool) -> bool:
    """Return whether a match can start, or else end, at `index` in `text`."""
    if not 0 < index < len(text):
        return True
    before, after = text[index - 1], text[index]
    window_start = max(index - _MAX_AFFIX_LENGTH, 0)
    if not (_is_word_character(before) and _is_word_character(after)):
        if is_start:
            return not (after.isalpha() and _NEGATIVE_PREFIX.search(text, window_start, index))
        return not (before.isalpha() and _NEGATIVE_SUFFIX.match(text, index))
    if _HANGUL_CHARACTER.match(after) or _HANGUL_CHARACTER.match(before):
        # Korean attaches particles to the end of a word, so only the start of a word is a boundary.
        return not (is_start and _HANGUL_CHARACTER.match(after) and _HANGUL_CHARACTER.match(before))
    if after.isdecimal():
        return is_start and _NUMBER_PREFIX.search(text, window_start, index) is not None
    if before.isdecimal():
        quantities = _UNIT_SUFFIX.finditer(text, window_start, index + _MAX_AFFIX_LENGTH)
        return any(quantity.end() == index for quantity in quantities)
    return is_start and _PROCLITIC.search(text, window_start, index) is not None


def _splits_number(text: NormalizedText, start: int, end: int) -> bool:
    """Return whether the range from `start` to `end` omits some digits, the scale or the sign of a number."""
    numbers = text.numbers
    for index in (start, end):
        position = bisect_right(numbers, index, key=lambda number: number.start)
        if position and numbers[position - 1].start < index < numbers[position - 1].end:
            return True
    position = bisect_right(numbers, start, key=lambda number: number.end)
    first = numbers[position] if position < len(numbers) else None
    if first is None or first.minus_index is None or not first.minus_index < start <= first.start:
        return False
    return not has_sign_in_words(text.text, first.start, first.end)


def _is_same_number(expected: WrittenNumber, actual: WrittenNumber, text: str) -> bool:
    if expected.digits == actual.digits and not (expected.scale or actual.scale):
        return True
    if any(re.match(r"0\d", number.digits) for number in (expected, actual)):
        return False  # A postal code or an ID.
    if _VERSION.fullmatch(expected.digits) and _VERSION.fullmatch(actual.digits) and expected.digits != actual.digits:
        is_amount = has_currency(text, actual.start, actual.end) or text.startswith("%", actual.end)
        if not is_amount:
            return False  # Version 3.10 is not 3.1.
    return any(one.magnitude == other.magnitude for one in expected.readings[:1] for other in actual.readings)


def _iter_literal_matches(phrase: NormalizedText, text: NormalizedText) -> Iterator[Span]:
    start = text.key.find(phrase.key)
    while start >= 0:
        yield start, start + len(phrase.key)
        start = text.key.find(phrase.key, start + 1)


def _iter_numeric_matches(phrase: NormalizedText, text: NormalizedText) -> Iterator[Span]:
    """Yield the matches in which the numbers of `phrase` have the same values, in any format."""
    expected_numbers = phrase.numbers
    prefix = phrase.key[: expected_numbers[0].start]
    suffix = phrase.key[expected_numbers[-1].end :]

    def list_gaps(key: str, numbers: list[WrittenNumber]) -> list[str]:
        return [key[left.end : right.start] for left, right in pairwise(numbers)]

    expected_gaps = list_gaps(phrase.key, expected_numbers)
    for index in range(len(text.numbers) - len(expected_numbers) + 1):
        numbers = text.numbers[index : index + len(expected_numbers)]
        start, end = numbers[0].start, numbers[-1].end
        if (
            text.key.endswith(prefix, 0, start)
            and text.key.startswith(suffix, end)
            and all(_is_same_number(*pair, text.text) for pair in zip(expected_numbers, numbers, strict=True))
            and list_gaps(text.key, numbers) == expected_gaps
        ):
            yield start - len(prefix), end + len(suffix)


def _iter_incidental_numbers(text: NormalizedText) -> Iterator[Span]:
    """Yield the spans of the numbers that are not values of their own: list numbering, times and fractions."""
    yield from find_list_markers(text.text)
    for match in (*_TIME.finditer(text.text), *_FRACTION.finditer(text.text)):
        yield from (part.span() for part in _DIGITS.finditer(text.text, *match.span()))


def _iter_matches(phrase: NormalizedText, text: NormalizedText) -> Iterator[Span]:
    has_numbers = bool(phrase.numbers)
    candidates = set(_iter_literal_matches(phrase, text))
    if has_numbers:
        candidates.update(_iter_numeric_matches(phrase, text))
    if phrase.key.isdecimal() and candidates:
        candidates -= set(_iter_incidental_numbers(text))
    for start, end in sorted(candidates):
        if (
            _is_word_boundary(text.text, start, is_start=True)
            and _is_word_boundary(text.text, end, is_start=False)
            and not (has_numbers and _splits_number(text, start, end))
        ):
            yield start, end


@lru_cache(maxsize=1024)
def _normalize_phrase(phrase: str, ignore_case: bool) -> NormalizedText:
    return NormalizedText(phrase.strip(), ignore_case=ignore_case, remove_markup=False)


def _iter_text_forms(phrase: str, text: str, ignore_case: bool) -> Iterator[NormalizedText]:
    """Yield `text` without its markup, and also with it if `phrase` may contain markup, as `__init__.py` does."""
    yield NormalizedText(text, ignore_case=ignore_case)
    if "](" in text:
        yield NormalizedText(text, ignore_case=ignore_case, remove_links=True)
    if _MARKUP_CHARACTER.search(phrase):
        yield NormalizedText(text, ignore_case=ignore_case, remove_markup=False)


def find_phrase(phrase: str, text: str, *, ignore_case: bool) -> list[Span]:
    """Return the spans of the occurrences of `phrase` in `text`. Both are normalized first."""
    expected = _normalize_phrase(phrase, ignore_case)
    if not expected.key:
        return [match.span() for match in re.finditer(re.escape(phrase), text)]
    for form in _iter_text_forms(phrase, text, ignore_case):
        if spans := [form.to_original_span(*span) for span in _iter_matches(expected, form)]:
            return spans
    return []


def is_same_text(phrase: str, text: str, *, ignore_case: bool) -> bool:
    """Return whether all of `text` matches `phrase`, apart from leading and trailing whitespace."""
    expected = _normalize_phrase(phrase, ignore_case)
    for form in _iter_text_forms(phrase, text, ignore_case):
        if form.key.strip() == expected.key.strip():
            return True
        whole_span = (len(form.key) - len(form.key.lstrip()), len(form.key.rstrip()))
        if expected.numbers and whole_span in _iter_numeric_matches(expected, form):
            return True
    return False
