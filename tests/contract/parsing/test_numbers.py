"""Seeded property tests of the number parser and the text normalization."""

import datetime
from decimal import ROUND_HALF_EVEN, ROUND_HALF_UP, Decimal

from hypothesis import given, settings
from hypothesis import strategies as st

from trace_evals.contract.parsing.claims import iter_claims
from trace_evals.contract.parsing.dates import Date
from trace_evals.contract.parsing.normalization import NormalizedText
from trace_evals.contract.parsing.number_index import NumberIndex
from trace_evals.contract.parsing.numbers import find_numbers, parse_number
from trace_evals.contract.parsing.phrases import find_phrase, is_same_text

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
amounts = st.integers(-(10**14), 10**14).map(lambda cents: Decimal(cents).scaleb(-2))
# Each is a group separator and a decimal separator.
locales = st.sampled_from(
    [("", "."), (",", "."), (".", ","), (" ", ","), ("\u202f", ","), ("'", "."), ("\u066c", "\u066b")]
)
sentences = st.sampled_from(["{}", "It is {}.", "Total: **{}** €", "合计{}元", "| a | {} |", "x\n{}\ny"])
FRAGMENTS = [
    *"0123456789,.' -+()%$\n*_`eEkMB万億٣²ß",
    " million",
    "2026-03-04",
    "March ",
    "\x1b[1m",
    "\u0301",
    "about ",
]
noisy_texts = st.lists(st.sampled_from(FRAGMENTS) | st.characters(codec="utf-8"), max_size=30).map("".join)


def format_amount(amount, locale):
    return f"{amount:,f}".translate({ord(","): locale[0], ord("."): locale[1]})


def is_grounded(answer, source):
    claims = list(iter_claims(answer, NumberIndex(source), NumberIndex(), None))
    assert claims
    return all(claim.is_supported for claim in claims)


@seeded
@given(amounts, locales, sentences)
def test_formatted_amount_is_parsed_as_one_number(amount, locale, sentence):
    text = format_amount(amount, locale)
    assert parse_number(text) == amount
    assert [number.values for number in find_numbers(sentence.format(text))] == [[amount]]


@seeded
@given(amounts, locales, locales, sentences)
def test_amount_matches_in_every_locale(amount, answer_locale, source_locale, sentence):
    answer = sentence.format(format_amount(amount, answer_locale))
    source = format_amount(amount, source_locale)
    assert is_grounded(answer, f"price: {source}")
    assert find_phrase(source, answer, ignore_case=True)


@seeded
@given(amounts.filter(bool), locales, sentences)
def test_changed_last_digit_or_sign_is_not_grounded(amount, locale, sentence):
    for wrong_amount in (amount + Decimal("0.01"), -amount):
        assert not is_grounded(sentence.format(format_amount(wrong_amount, locale)), str(amount))


@seeded
@given(st.integers(10**6, 10**9), st.integers(0, 2), st.sampled_from([ROUND_HALF_UP, ROUND_HALF_EVEN]))
def test_only_correct_rounding_is_grounded(count, decimal_count, rounding):
    unit = Decimal(1).scaleb(-decimal_count)
    rounded = Decimal(count).scaleb(-6).quantize(unit, rounding)
    assert is_grounded(f"{rounded} million", str(count))
    assert not is_grounded(f"{rounded + 2 * unit} million", str(count))


@seeded
@given(st.integers(1, 10**9), st.integers(1, 9), locales)
def test_number_never_matches_inside_longer_number(number, digit, locale):
    for longer in (f"{digit}{number}", f"{number}{digit}", f"{number}.{digit}"):
        assert not find_phrase(str(number), format_amount(Decimal(longer), locale), ignore_case=True)


@seeded
@given(noisy_texts, noisy_texts)
def test_spans_stay_inside_arbitrary_text(text, source):
    parse_number(text)
    normalized = NormalizedText(text, ignore_case=False)
    for claim in iter_claims(normalized.text, NumberIndex(source), NumberIndex(), None):
        start, end = normalized.to_original_span(claim.start, claim.end)
        assert 0 <= start < end <= len(text)


@seeded
@given(noisy_texts)
def test_text_equals_itself(text):
    assert is_same_text(text, text, ignore_case=True)
    normalized = NormalizedText(text, ignore_case=True)
    assert len(normalized.key) == len(normalized.text)


@seeded
@given(st.dates())
def test_timestamp_agrees_with_standard_library(date):
    assert Date(date.year, date.month, date.day).timestamp == (date - datetime.date(1970, 1, 1)).days * 86_400
