"""Runs in the sandbox as `sitecustomize`, and writes each unittest or pytest result as a JSON line.

Loading as `sitecustomize` records the results however a command starts the test runner. This script runs on the
reviewed project's interpreter, so it may use only the standard library of Python 3.8.
"""

from __future__ import annotations

import json
import os
import sys
import traceback
import unittest
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from typing import Any, TextIO

_RESULTS_VARIABLE = "EVALS_RESULTS"
_MAX_MESSAGE_LENGTH = 1000
_UNITTEST_FIXTURE_FRAMES = {"_callSetUp", "_callTearDown", "_callCleanup"}
# The outcome that each `unittest.TestResult` method reports. None means that it depends on the exception.
_UNITTEST_OUTCOMES = {
    "startTest": "started",
    "addSuccess": "passed",
    "addUnexpectedSuccess": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
    "addFailure": None,
    "addError": None,
    "addSubTest": None,
}
# Bound at import time, because a test may patch `json.dumps`.
_encode_json = json.JSONEncoder().encode
_original_unittest_run: Any = unittest.TextTestRunner.run


class _ResultWriter:
    """Appends results to the file `$EVALS_RESULTS`.

    The variable is unset while the file is open, so that a test runner which a test starts records nothing.
    """

    def __init__(self) -> None:
        self._file: TextIO = open(os.environ.pop(_RESULTS_VARIABLE), "a", buffering=1)  # noqa: SIM115

    def write_result(self, name: str, outcome: str, message: str = "") -> None:
        row = {"name": name, "outcome": outcome, "message": message[:_MAX_MESSAGE_LENGTH]}
        self._file.write(_encode_json(row) + "\n")

    def close(self) -> None:
        os.environ[_RESULTS_VARIABLE] = self._file.name
        self._file.close()


def _is_recording_enabled() -> bool:
    return bool(os.environ.get(_RESULTS_VARIABLE))


def _write_unittest_exception(writer: _ResultWriter, test: Any, exc_info: Any) -> None:
    exception_class, exception, exception_traceback = exc_info
    message = "".join(traceback.format_exception_only(exception_class, exception)).strip()
    # unittest reports an import or class setup error with a placeholder in place of the test.
    is_placeholder = not isinstance(test, unittest.TestCase) or type(test).__module__ == "unittest.loader"
    if is_placeholder:
        writer.write_result(test.id(), "error", message.rpartition("\n")[2])
        return
    frame_names = {frame.f_code.co_name for frame, _ in traceback.walk_tb(exception_traceback)}
    writer.write_result(test.id(), "error" if frame_names & _UNITTEST_FIXTURE_FRAMES else "failed", message)


def _patch_result_method(writer: _ResultWriter, result: Any, method_name: str, outcome: str | None) -> None:
    original_method = getattr(result, method_name)

    def record_result(test: Any, *details: Any) -> None:
        original_method(test, *details)
        if outcome:
            # A skipped subtest has its own ID, but is recorded under its parent's.
            writer.write_result(getattr(test, "test_case", test).id(), outcome)
        elif details[-1] is not None:
            _write_unittest_exception(writer, test, details[-1])

    setattr(result, method_name, record_result)


def _run_unittest_suite(runner: Any, suite: Any) -> Any:
    """Run `suite` and record its results. This replaces `unittest.TextTestRunner.run`."""
    if not _is_recording_enabled():
        return _original_unittest_run(runner, suite)
    writer = _ResultWriter()
    original_make_result = runner._makeResult

    def make_result() -> Any:
        result = original_make_result()
        for method_name, outcome in _UNITTEST_OUTCOMES.items():
            _patch_result_method(writer, result, method_name, outcome)
        return result

    runner._makeResult = make_result
    try:
        return _original_unittest_run(runner, suite)
    finally:
        del runner._makeResult
        writer.close()


def _get_pytest_message(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    return crash.message if crash else report.longreprtext.rpartition("\n")[2]


class _PytestPlugin:
    def __init__(self) -> None:
        self._writer = _ResultWriter()

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._writer.write_result(nodeid, "started")

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            outcome = "failed" if report.when == "call" else "error"
            self._writer.write_result(report.nodeid, outcome, _get_pytest_message(report))
        elif report.skipped:
            self._writer.write_result(report.nodeid, "skipped")
        elif report.passed and report.when == "call":
            self._writer.write_result(report.nodeid, "passed")

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            outcome = "error" if report.failed else "skipped"
            self._writer.write_result(report.nodeid, outcome, _get_pytest_message(report))

    def pytest_unconfigure(self) -> None:
        self._writer.close()


def pytest_configure(config: Any) -> None:
    """Register the recording plug-in with `config`. pytest finds this hook through a generated entry point."""
    if _is_recording_enabled():
        config.pluginmanager.register(_PytestPlugin())


def _run_shadowed_sitecustomize() -> None:
    """Run the project's or the system's own `sitecustomize`, which this module hides."""
    other_directories = [directory for directory in sys.path if directory != os.path.dirname(__file__)]
    spec = PathFinder.find_spec("sitecustomize", other_directories)
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


if __name__ == "sitecustomize":
    setattr(unittest.TextTestRunner, "run", _run_unittest_suite)  # noqa: B010
    _run_shadowed_sitecustomize()
