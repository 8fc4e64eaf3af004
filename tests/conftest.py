"""Fixtures and process setup that make the tests independent of the machine and of how pytest was started."""

import os
import signal

import pytest
from hypothesis import settings
from support.project import INHERITED_VARIABLES, Project

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


def pytest_configure():
    """Restore the signals that tests send.

    A shell ignores SIGINT in a background job, and `nohup` ignores SIGHUP. Child processes inherit an ignored or
    blocked signal, whereas a signal with a handler is reset to its default action by `exec`.
    """
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    for signal_number in (signal.SIGHUP, signal.SIGTERM):
        if signal.getsignal(signal_number) is signal.SIG_IGN:
            signal.signal(signal_number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT, signal.SIGHUP, signal.SIGTERM})


@pytest.fixture(autouse=True)
def isolated_environment(monkeypatch, tmp_path):
    """Hide the machine's API keys, proxy settings and home directory from every test."""
    for name in list(os.environ):
        if name not in INHERITED_VARIABLES and not name.startswith(("PYTEST_", "EVALS_TEST_")):
            monkeypatch.delenv(name)
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))


@pytest.fixture
def project(tmp_path):
    """An empty temporary project."""
    return Project(tmp_path / "project")
