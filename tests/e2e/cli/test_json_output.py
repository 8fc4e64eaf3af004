"""With `--json`, stdout holds exactly one JSON document, whatever else writes to it."""

import inspect
import json
import signal

import pytest
from support.project import Project, wait_until

from trace_evals.tools.cli.app import load_commands

JSON_COMMANDS = [
    name for name, command in load_commands().items() if "as_json" in inspect.signature(command).parameters
]
NOISY_PLUGIN = """
import atexit, os, subprocess
from trace_evals.contract import Check, Finding, register_check

print("noise at import")
os.write(1, b"noise on the descriptor\\n")
subprocess.run(["echo", "noise from a child"])
atexit.register(print, "noise at exit")

@register_check("noisy")
class Noisy(Check):
    def evaluate(self, context):
        print("noise in a check")
        return Finding(False, "this check always fails")
"""
REQUIRED_ARGUMENTS = {
    "compare": ["latest", "latest"],
    "import": ["answer.txt", "--format", "text"],
    "init": ["other"],
    "merge": ["absent.gz"],
}


@pytest.fixture(scope="module")
def noisy_project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("noisy") / "project")
    project.write_file("plugin.py", NOISY_PLUGIN)
    project.write_file("answer.txt", "done")
    project.write_suite(
        {"title": "A title that causes a warning " * 3, "checks": [{"type": "noisy"}]},
        agent="echo done",
        plugins="plugin.py",
    )
    return project


def test_json_commands_include_top_level_and_nested_commands():
    assert {"run", "audit", "import", "list", "change lint", "change review"} <= set(JSON_COMMANDS)


@pytest.mark.parametrize("command", [command for command in JSON_COMMANDS if command != "view"])
def test_stdout_is_one_json_document_on_success_warning_and_failure(noisy_project, command):
    if not (noisy_project.root / ".evals").exists():
        assert "noise in a check" in noisy_project.run_suite().stderr
    result = noisy_project.run_cli(*command.split(), *REQUIRED_ARGUMENTS.get(command, ()), "--json")
    assert isinstance(result.json, dict) and "noise" not in result.stdout
    assert ("error" in result.json) == (result.exit_code == 3) or result.exit_code == 4 or command == "doctor"


def test_view_prints_one_json_document_before_it_is_interrupted(noisy_project):
    noisy_project.run_suite()
    process = noisy_project.start_cli("view", "--no-browser", "--json")
    try:
        document = json.loads(process.stdout.readline())
        process.send_signal(signal.SIGINT)
        remaining_stdout, _ = process.communicate(timeout=60)
    finally:
        process.kill()
    assert document["url"].startswith("http://127.0.0.1:")
    assert (process.returncode, remaining_stdout) == (0, "")


@pytest.mark.parametrize("arguments", [["run", "--no-such-option"], ["change", "nothing"], ["nothing"], []])
def test_parse_error_prints_json_document(noisy_project, arguments):
    result = noisy_project.run_cli(*arguments, "--json")
    assert (result.exit_code, result.json["exit_code"]) == (3, 3)


def test_interrupted_audit_prints_json_and_runs_cleanup(project):
    hooks = {"setup": "touch {{root}}/started; sleep 600", "cleanup": "touch {{root}}/cleaned"}
    project.write_suite({"solution": {"answer": "done"}, **hooks})
    process = project.start_cli("audit", "--json", "--live")
    try:
        wait_until((project.root / "started").exists)
        process.send_signal(signal.SIGINT)
        stdout, _ = process.communicate(timeout=60)
    finally:
        process.kill()
    assert (process.returncode, json.loads(stdout)["exit_code"], (project.root / "cleaned").exists()) == (
        130,
        130,
        True,
    )
