"""Runs pytest on a temporary project, in this process, with only the trace-evals plugin."""

import pytest


class OutcomeRecorder(dict):
    """A pytest plugin that maps each node id to "passed", "failed", "skipped" or "error"."""

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or not report.passed:
            self[report.nodeid] = "error" if report.when == "setup" and report.failed else report.outcome


def run_pytest(project, monkeypatch, *arguments):
    """Run pytest with `arguments` in `project`, and return its exit code and the outcome of each test."""
    monkeypatch.chdir(project.root)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)
    outcomes = OutcomeRecorder()
    options = ["-p", "trace_evals.tools.pytest_plugin", "--assert=plain", "--capture=sys", "--import-mode=importlib"]
    return pytest.main([*options, "--strict-markers", *arguments], plugins=[outcomes]), outcomes
