"""The check that an answer repeats values from tool results."""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

from pydantic import Field

from ..errors import Undecidable
from ..formatting.numbers import format_count
from ..json_values import MISSING, as_text, is_list, is_number, is_object, parse_json, quote_value
from ..parsing.claims import is_near_source
from ..parsing.normalization import NormalizedText
from ..parsing.number_index import NumberIndex, mask_spans
from ..parsing.numbers import WrittenNumber, find_list_markers, find_numbers, parse_number, to_decimal, to_json_number
from ..parsing.phrases import HANGUL, UNSPACED_SCRIPTS
from ..trace.models import ToolCall
from .answer import require_complete_answer
from .base import Check, Context, Finding, get_call_ids, register_check
from .call_filter import CallFilter
from .grounded import get_source_calls, has_incomplete_result, join_prompts

_MIN_NUMBER = 10
_MAX_NUMBER_LENGTH = 15
_MIN_TEXT_LENGTH = 4
_MAX_WORD_COUNT = 12
_MAX_TEXT_LENGTH = 2000
# A character of these scripts is compared as one word, because they do not delimit all words with spaces.
_SYLLABLE = re.compile(f"[{UNSPACED_SCRIPTS}{HANGUL}]")
_SYLLABLES_PER_WORD = 3
_IDEOGRAPH = re.compile(f"[\u3400-\u9fff{HANGUL}]")
_WORD = re.compile(rf"{_SYLLABLE.pattern}|(?:[^\W_{UNSPACED_SCRIPTS}{HANGUL}]|[\u0900-\u0963])+")
_URL_PREFIX = re.compile(r"https?://(?:www\.)?|www\.")
# Values in prose have no delimiters, so only identifier-like tokens are extracted, such as notes.csv and LS-7342-KM.
_IDENTIFIER = re.compile(r"\b(?:\w++(?:(?:[./@-]|(?<=\d)[,:](?=\d))\w++)++|[^\W\d]*+\d\w*)")


def _split_words(text: str) -> tuple[str, ...]:
    key = text.lower() if text.isascii() and "\x1b" not in text else NormalizedText(text, ignore_case=True).key
    return tuple(_WORD.findall(_URL_PREFIX.sub("", key)))


class _TextIndex:
    """Finds values in `text`, ignoring case, punctuation and the format of numbers."""

    def __init__(self, text: str) -> None:
        self._text = NormalizedText(mask_spans(text, find_list_markers(text)), ignore_case=False).text
        self._numbers_by_magnitude: dict[Decimal, list[WrittenNumber]] = {}
        self._scaled_numbers: list[WrittenNumber] = []
        for number in find_numbers(self._text):
            for magnitude, _ in number.readings:
                self._numbers_by_magnitude.setdefault(magnitude, []).append(number)
            # One digit, as in "2 million", would match by chance.
            if number.scale > 0 and number.readings and len(number.digits) > 1:
                self._scaled_numbers.append(number)
        self._words = _split_words(text)
        self._ngrams_by_length: dict[int, set[tuple[str, ...]]] = {}

    def __contains__(self, value: str | float) -> bool:
        if not isinstance(value, str):
            return self._has_number(value)
        words = _split_words(value)
        length = len(words)
        if length not in self._ngrams_by_length:
            starts = range(len(self._words) - length + 1)
            self._ngrams_by_length[length] = {self._words[start : start + length] for start in starts}
        return words in self._ngrams_by_length[length]

    def _has_number(self, number: float) -> bool:
        value = to_decimal(number)
        candidates = self._numbers_by_magnitude.get(abs(value), []) + [
            scaled for scaled in self._scaled_numbers if abs(scaled.values[0] - value) <= scaled.readings[0].precision
        ]
        return any(
            value in candidate.values or is_near_source(self._text, candidate, NumberIndex(str(value)), None)
            for candidate in candidates
        )


def _is_distinctive(text: str) -> bool:
    """Return whether `text` is long enough not to match by chance, and short enough to be repeated."""
    if len(text) > _MAX_TEXT_LENGTH:
        return False
    words = _split_words(text)
    letters = "".join(words)
    syllable_count = len(_SYLLABLE.findall(letters))
    word_count = len(words) - syllable_count + syllable_count / _SYLLABLES_PER_WORD
    return len(letters) + len(_IDEOGRAPH.findall(letters)) >= _MIN_TEXT_LENGTH and word_count <= _MAX_WORD_COUNT


def _iter_citable_values(data: Any) -> Iterator[str | float]:
    """Yield the numbers and strings in the JSON `data` that are distinctive enough to count as a citation."""
    if is_object(data):
        for key in sorted(data):
            yield from _iter_citable_values(data[key])
    elif is_list(data):
        for item in data:
            yield from _iter_citable_values(item)
    elif is_number(data) and abs(data) >= _MIN_NUMBER:
        yield data
    elif isinstance(data, str):
        # Spaces are inserted because an identifier in Chinese or Japanese prose has no delimiters.
        identifiers = _IDENTIFIER.findall(data if data.isascii() else _SYLLABLE.sub(" ", data))
        for text in dict.fromkeys([data.strip(), *data.splitlines(), *identifiers]):
            if len(text) <= _MAX_NUMBER_LENGTH and (number := parse_number(text)) is not None:
                yield from _iter_citable_values(to_json_number(number))
            elif _is_distinctive(text):
                yield text


def iter_returned_values(calls: Iterable[ToolCall]) -> Iterator[str | float]:
    """Yield the citable values in the results of the `calls` that did not fail."""
    for call in calls:
        if not call.is_error:
            text = call.combined_output or ""
            document = parse_json(text)
            yield from _iter_citable_values([call.structured, text if document is MISSING else document])


def find_cited_values(context: Context, calls: list[ToolCall]) -> list[str | float]:
    """Return the distinct values that `calls` returned and that the answer in `context` repeats.

    Values that also appear in a user message or in the input of one of `calls` are excluded.
    """
    answer = _TextIndex(context.trace.answer or "")
    input_texts = [join_prompts(context), *(as_text(call.input) for call in calls)]
    inputs = _TextIndex("\n".join(input_texts))
    input_numbers = NumberIndex(*input_texts)
    cited = [value for value in dict.fromkeys(iter_returned_values(calls)) if value in answer and value not in inputs]
    values_by_words = {
        _split_words(as_text(value)): value
        for value in cited
        if isinstance(value, str) or not input_numbers.has_value(to_decimal(value))
    }
    return list(values_by_words.values())


@register_check("answer.cites")
class AnswerCites(Check, CallFilter):
    """The answer repeats values that matching calls returned and that are in neither their input nor the prompt.

    A value is a number of 10 or more, an identifier such as `notes.csv`, or a JSON string or line of up to 12 words.
    """

    min: int = Field(default=1, ge=1, description="The minimum number of distinct values.")

    def evaluate(self, context: Context) -> Finding:
        calls = self.select_calls(get_source_calls(context))
        cited = find_cited_values(context, calls)
        if len(cited) >= self.min:
            reason = f"the answer repeats {format_count(len(cited), 'value')} from tool results: {quote_value(cited)}"
            return Finding(True, reason, get_call_ids(calls))
        answer = require_complete_answer(context)
        self.require_complete_calls(context)
        if any(map(has_incomplete_result, calls)):
            raise Undecidable("the answer may cite a tool result that was truncated or not recorded")
        expected = f"at least {format_count(self.min, 'value')} from calls {self.describe_filter()}"
        reason = f"expected the answer to repeat {expected}, got {len(cited)} in {quote_value(answer)}"
        return Finding(False, reason, get_call_ids(calls), answer_spans=[(0, len(answer))])
