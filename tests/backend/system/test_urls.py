"""URL classification."""

import pytest

from trace_evals.backend.system.urls import is_loopback_url


@pytest.mark.parametrize("url", ["http://localhost:3000/a", "http://LOCALHOST", "http://127.0.0.2", "https://[::1]:1"])
def test_loopback_url_is_recognized(url):
    assert is_loopback_url(url)


@pytest.mark.parametrize(
    "url", ["http://localhost.example", "http://127.0.0.1.example", "http://localhost@a.example", "http://0.0.0.0", ""]
)
def test_other_url_is_not_loopback(url):
    assert not is_loopback_url(url)
