"""Loading of plug-ins that define checks."""

import pytest
from support.builders.traces import make_trace
from support.suites import get_load_errors, load_demo_suite

from trace_evals.backend.suites.plugins import ENTRY_POINT_GROUP, load_installed_plugins
from trace_evals.contract import CHECK_TYPES, run_checks

PROFILE = {"name": "demo", "plugins": "checks.py"}
PLUGIN_SOURCE = """\
from trace_evals.contract import Check, Finding, register_check

@register_check("answer.short")
class Short(Check):
    max_words: int

    def evaluate(self, context):
        words = len(context.trace.answer.split())
        return Finding(words <= self.max_words, f"got {words} words")
"""
PLUGIN_CHECK = {"type": "answer.short", "maxWords": 2}


@pytest.fixture(autouse=True)
def restored_check_registry():
    original_types = dict(CHECK_TYPES)
    yield
    CHECK_TYPES.clear()
    CHECK_TYPES.update(original_types)
    load_installed_plugins.cache_clear()


def build_scenario_file(*checks):
    return {"scenarios": [{"id": "a", "prompt": "Go", "checks": list(checks)}]}


@pytest.mark.parametrize(
    ("answer", "expected_statuses"),
    [("a b", ["pass", "fail"]), ("a b c", ["fail", "pass"]), (None, ["error", "error"])],
)
def test_plugin_check_gives_pass_fail_or_error(project, answer, expected_statuses):
    project.write_file("checks.py", PLUGIN_SOURCE)
    scenario_file = build_scenario_file(PLUGIN_CHECK, {"type": "not", "check": PLUGIN_CHECK})
    (task,) = load_demo_suite(project, scenario_file, PROFILE).tasks
    assert [result.status for result in run_checks(make_trace(answer=answer), task.case)] == expected_statuses


def test_plugin_check_options_are_validated(project):
    project.write_file("checks.py", PLUGIN_SOURCE)
    (error,) = get_load_errors(project, build_scenario_file({**PLUGIN_CHECK, "maxWord": 1}), PROFILE)
    assert "did you mean 'maxWords'" in error


@pytest.mark.parametrize(
    ("source", "position", "expected_error"),
    [
        ("\nimport not_there\n", "checks.py:2:", "ModuleNotFoundError"),
        ("\n\ndef (\n", "checks.py:3:", "SyntaxError"),
        ("raise SystemExit(0)\n", "checks.py:1:", "SystemExit"),
        (PLUGIN_SOURCE.replace("answer.short", "budget"), "checks.py:3:", "built-in"),
        (PLUGIN_SOURCE + "    def model_post_init(self, context):\n        1 / 0\n", "s.yaml:", "ZeroDivisionError"),
    ],
)
def test_failing_plugin_gives_one_error(project, source, position, expected_error):
    project.write_file("checks.py", source)
    (error,) = get_load_errors(project, build_scenario_file(PLUGIN_CHECK), PROFILE)
    assert error.startswith(position)
    assert expected_error in error


def test_entry_point_plugin_loads_without_a_profile_entry(project, monkeypatch):
    project.write_file("site/short_checks.py", PLUGIN_SOURCE)
    project.write_file("site/short-1.dist-info/METADATA", "Name: short\nVersion: 1\n")
    project.write_file("site/short-1.dist-info/entry_points.txt", f"[{ENTRY_POINT_GROUP}]\nshort = short_checks\n")
    monkeypatch.syspath_prepend(project.root / "site")
    load_installed_plugins.cache_clear()
    (task,) = load_demo_suite(project, build_scenario_file(PLUGIN_CHECK)).tasks
    assert run_checks(make_trace(answer="a"), task.case)[0].reason == "got 1 words"
