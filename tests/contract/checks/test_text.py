"""Checks on answers, user-written regexes and very long text."""

import time

import pytest
from support.builders.checks import make_answer_trace
from support.builders.traces import evaluate_check, make_call, make_shell_call, make_trace


@pytest.mark.parametrize(("answer", "status"), [("", "pass"), (None, "fail")])
def test_missing_answer_does_not_equal_empty_string(answer, status):
    assert evaluate_check({"type": "answer.equals", "value": ""}, make_answer_trace(answer)).status == status


@pytest.mark.parametrize(
    ("answer", "tool_output", "status"),
    [
        ("no figures, except 12", "", "pass"),
        ("39.6M fans", '{"fans":39634123}', "pass"),
        ("41M fans", '{"fans":39634123}', "fail"),
        ("12 345 reviews", "12345", "pass"),
        ("+420 222 333 444", "420222333444", "pass"),
        ("+420 222 333 445", "420222333444", "fail"),
        ("415.555.1234", "(415) 555-1234", "pass"),
        ("5678", "[1234,5678]", "pass"),
        ("5678", "a\\n5678", "pass"),
        ("7777 results", "you asked for 7777", "fail"),
        ("in 1999", "", "pass"),
    ],
)
def test_grounded_check_matches_numbers_across_formats(answer, tool_output, status):
    trace = make_answer_trace(answer, make_call("get", {"limit": 7777}, tool_output))
    assert evaluate_check({"type": "answer.grounded"}, trace, prompt="Since 1999.").status == status


@pytest.mark.parametrize(
    ("pattern", "matching_text"),
    [(r"(?i)(?<w>ab)\k<w>", "ABab"), (r"a(?=b)", "ab"), (r"a[^]b", "a\nb"), (r"\u{1F600}", "😀"), ("a{e}", "a{e}")],
)
def test_regex_accepts_javascript_syntax(pattern, matching_text):
    check = {"type": "answer.regex", "value": pattern, "caseSensitive": True}
    assert evaluate_check(check, make_answer_trace(matching_text)).status == "pass"
    assert evaluate_check(check, make_answer_trace("az")).status == "fail"


def test_regex_timeout_skips_remaining_results():
    trace = make_trace(*(make_call("get", output="a" * 60 + "!") for _ in range(5)))
    start_time = time.process_time()
    result = evaluate_check({"type": "tool.result", "regex": "^(a|a|aa)+$"}, trace)
    assert time.process_time() - start_time < 1.5
    assert result.status == "error"
    assert "timed out" in result.reason


@pytest.mark.parametrize(
    ("check", "trace"),
    [
        (
            {"type": "subject.used", "value": "git log"},
            make_trace(make_shell_call("python -c '" + "x" * 2_000_000 + "'")),
        ),
        ({"type": "tool.result", "op": "gte", "value": 1}, make_trace(make_call("get", output="1" * 200_000 + "x"))),
    ],
    ids=["command", "number"],
)
def test_long_text_takes_linear_time(check, trace):
    start_time = time.process_time()
    assert evaluate_check(check, trace).status == "fail"
    assert time.process_time() - start_time < 3


def test_grounding_time_grows_linearly_with_number_count():
    def measure_cpu_seconds(scale):
        trace = make_answer_trace("98765 " * 900 * scale, make_call("get", output="1 " * 5_000 * scale))
        start_time = time.thread_time()
        assert evaluate_check({"type": "answer.grounded"}, trace).status == "fail"
        return time.thread_time() - start_time

    # Ten times the input would take a hundred times as long if each claim were compared with each source number.
    assert measure_cpu_seconds(10) < 40 * measure_cpu_seconds(1)
