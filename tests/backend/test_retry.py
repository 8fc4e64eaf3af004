"""The shared backoff policy and its HTTP helpers."""

import time
from email.utils import formatdate

import pytest

from trace_evals.backend.retry import BackoffPolicy, is_transient_status, parse_retry_after

POLICY = BackoffPolicy(initial_seconds=0.5, multiplier=4, max_seconds=10)


def test_delay_grows_exponentially_up_to_max_seconds():
    assert [POLICY.compute_delay(retry_index) for retry_index in (0, 1, 2, 3, 10**6)] == [0.5, 2, 8, 10, 10]


@pytest.mark.parametrize(("retry_after", "expected"), [(None, 2), (-5, 2), (1, 2), (60, 60)])
def test_retry_after_can_only_lengthen_delay(retry_after, expected):
    assert POLICY.compute_delay(1, retry_after) == expected


@pytest.mark.parametrize(
    ("header", "expected"), [("3", 3), (" 1.5", 1.5), (None, None), ("", None), ("soon", None), ("3 s", None)]
)
def test_retry_after_header_is_parsed_as_seconds(header, expected):
    assert parse_retry_after(header) == expected


def test_retry_after_date_is_converted_to_delay():
    assert parse_retry_after(formatdate(time.time() + 100, usegmt=True)) == pytest.approx(100, abs=10)


def test_only_timeouts_conflicts_rate_limits_and_server_errors_are_transient():
    assert [status for status in range(200, 502) if is_transient_status(status)] == [408, 409, 425, 429, 500, 501]
