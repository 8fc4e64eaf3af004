"""Tests of the pytest plugin."""

import subprocess
import sys

import pytest
from support.pytest_runner import run_pytest

from trace_evals.tools import api

AGENT_COMMAND = "case $EVALS_SCENARIO-$EVALS_TRIAL in bad-* | flaky-2) echo no;; *) echo done;; esac"


@pytest.fixture
def suite(project):
    scenarios = [{"id": "good", "tags": ["quick"]}, {"id": "bad"}, {"id": "flaky"}, {"id": "broken", "setup": "false"}]
    project.write_suite(*scenarios, agent=AGENT_COMMAND)
    return project


def test_each_scenario_is_one_test_of_one_full_run(suite, monkeypatch, capsys):
    exit_code, outcomes = run_pytest(suite, monkeypatch, "--evals", "demo", "--evals-repeats", "2")
    assert exit_code == 1
    assert outcomes == {"demo::good": "passed", "demo::bad": "failed", "demo::flaky": "failed", "demo::broken": "error"}
    stdout = capsys.readouterr().out
    assert "fail: mine, trial 2: answer.contains" in stdout and "inconclusive: mine, trial 1: the setup" in stdout
    assert api.show(root=suite.root).run.is_full


@pytest.mark.parametrize(("keyword", "scenario", "exit_code"), [("quick", "good", 0), ("broken", "broken", 1)])
def test_only_selected_scenarios_run_and_inconclusive_exits_1(suite, monkeypatch, keyword, scenario, exit_code):
    assert run_pytest(suite, monkeypatch, "--evals", "demo", "-m", "evals", "-k", keyword)[0] == exit_code
    assert api.show(root=suite.root).run.scenarios == [scenario]


def test_last_failed_reruns_only_scenarios_that_did_not_pass(suite, monkeypatch):
    run_pytest(suite, monkeypatch, "--evals", "demo")
    assert set(run_pytest(suite, monkeypatch, "--evals", "demo", "--lf")[1]) == {"demo::bad", "demo::broken"}


@pytest.mark.parametrize("flag", ["--collect-only", "--setup-plan"])
def test_collect_only_and_setup_plan_run_no_trial(suite, monkeypatch, capsys, flag):
    assert run_pytest(suite, monkeypatch, "--evals", "demo", flag, "-q")[0] == 0
    assert "demo::good" in capsys.readouterr().out and not (suite.root / ".evals").exists()


def test_missing_key_is_error_of_each_test(suite, monkeypatch, capsys):
    _, outcomes = run_pytest(suite, monkeypatch, "--evals", "demo", "--evals-agent", "builtin")
    assert list(outcomes.values()) == ["error"] * 4 and "no key" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--evals", "dmeo"], "did you mean 'demo'"), (["--evals", "demo", "-p", "xdist.plugin", "-n", "2"], "-n 0")],
)
def test_invalid_options_exit_with_pytest_usage_error(suite, monkeypatch, capsys, arguments, message):
    assert run_pytest(suite, monkeypatch, *arguments)[0] == pytest.ExitCode.USAGE_ERROR
    assert message in capsys.readouterr().err


def test_plugin_without_evals_option_imports_no_library_and_adds_no_test(suite):
    test_source = """
        import sys

        def test_modules():
            modules = {name for name in sys.modules if name.startswith(("trace_evals.", "pydantic"))}
            plugin = "trace_evals.tools.pytest_plugin"
            assert modules == {"trace_evals.tools", plugin, f"{plugin}.hooks"}
    """
    suite.write_file("test_modules.py", test_source)
    argv = [sys.executable, "-m", "pytest", "-p", "no:hypothesispytest", "-p", "no:anyio", "-p", "no:xdist"]
    process = subprocess.run(argv, cwd=suite.root, capture_output=True, text=True)
    assert "1 passed in" in process.stdout and process.returncode == 0, process.stdout
