"""Truncation, number formats and Markdown escaping."""

import pytest

from trace_evals.contract.formatting import (
    format_code_block,
    format_code_span,
    format_count,
    format_duration,
    format_excerpt,
    format_list,
    format_overflow,
    format_percent,
    format_usd,
    truncate_middle,
    truncate_text,
)


def test_truncate_text_appends_suffix_only_if_text_is_too_long():
    assert truncate_text("abc", 3) == "abc"
    assert truncate_text("abcd", 3) == "abc…"
    assert truncate_text("abcd", 3, suffix=" [more]") == "abc [more]"


@pytest.mark.parametrize(
    ("head_length", "tail_length", "expected"),
    [(2, 1, "ab[3]f"), (2, 0, "ab[4]"), (0, 2, "[4]ef"), (3, 3, "abcdef")],
)
def test_truncate_middle_keeps_both_ends_and_counts_omitted_characters(head_length, tail_length, expected):
    assert truncate_middle("abcdef", head_length=head_length, tail_length=tail_length, marker="[{count}]") == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [("a\r\n  b", "a b"), ("\x1b[0m", "\\x1b[0m"), ("a" * 11, "a" * 10 + "…"), ("a" + " " * 30 + "b", "a…")],
)
def test_excerpt_is_one_escaped_line_that_marks_truncation(text, expected):
    assert format_excerpt(text, 10) == expected


def test_long_list_reports_number_of_omitted_items():
    assert format_list(["a", "b"], 2) == "a, b"
    assert format_list(["a", "b", "c"], 2, separator="; ") == "a; b and 1 more"
    assert format_overflow(1200, " in the report") == "… and 1,200 more in the report"


def test_count_uses_singular_only_for_one():
    assert [format_count(count, "trial") for count in (0, 1, 1200)] == ["0 trials", "1 trial", "1,200 trials"]
    assert format_count(2, "retry", "retries") == "2 retries"


def test_percent_is_not_rounded_to_zero_or_one_hundred():
    assert [format_percent(value) for value in (0, 0.001, 0.5, 0.999, 1)] == ["0%", "0.10%", "50%", "99.90%", "100%"]


def test_compact_cost_keeps_four_decimals_only_below_one_dollar():
    assert format_usd(1234.5) == "$1,234.5000"
    assert [format_usd(amount, compact=True) for amount in (0, 0.0045, 1234.5)] == ["$0.00", "$0.0045", "$1,234.50"]


def test_duration_unit_grows_with_value():
    assert [format_duration(seconds) for seconds in (119, 120, 7200)] == ["119.0 s", "2.0 min", "2.0 h"]


def test_code_fence_is_longer_than_backtick_runs_in_text():
    assert format_code_span("a `` b") == "``` a `` b ```"
    assert format_code_block("```\nx") == "````text\n```\nx\n````"
