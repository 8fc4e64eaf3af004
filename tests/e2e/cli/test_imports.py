"""A command imports only the modules that it uses."""

import subprocess
import sys
from importlib.util import find_spec

import pytest
from support.fork_server import PRELOADED_MODULES

SCRIPT = "import sys; from trace_evals.tools.cli import main; main(); print('MODULES', *sys.modules)"
SLOW_LIBRARIES = {"mcp", "httpx2", "jinja2", "rich", "apify_client", "pydantic_ai"}


def list_imported_modules(project, *arguments):
    argv = [sys.executable, "-c", SCRIPT, *arguments]
    stdout = subprocess.run(argv, cwd=project.root, capture_output=True, text=True, check=True).stdout
    modules = set(stdout.rpartition("MODULES")[2].split())
    assert "typer" in modules
    return modules


def test_help_imports_no_library_module(project):
    modules = list_imported_modules(project, "--help")
    assert modules.isdisjoint({"pydantic", "yaml", "orjson", "sqlite3", *SLOW_LIBRARIES})
    assert {name.split(".")[1] for name in modules if name.startswith("trace_evals.")} == {"tools"}
    assert not any(name.startswith(("trace_evals.tools.api.", "trace_evals.tools.cli.output")) for name in modules)


@pytest.mark.parametrize(("arguments", "module"), [(["run"], "run"), (["change", "lint"], "change")])
def test_command_help_imports_only_that_command(project, arguments, module):
    modules = list_imported_modules(project, *arguments, "--help")
    package = "trace_evals.tools.cli.commands."
    assert {name for name in modules if name.startswith(package)} == {package + module}
    # Typer itself imports pydantic once it has parsed the top-level options.
    assert modules.isdisjoint({"yaml", "sqlite3", "trace_evals.runner", *SLOW_LIBRARIES})


def test_run_without_report_or_judge_imports_neither(project):
    project.write_suite(agent="echo done")
    modules = list_imported_modules(project, "run", "--no-report")
    assert "trace_evals.runner.execution.run" in modules
    unused_modules = {"trace_evals.judge", "trace_evals.report.page", "trace_evals.report.data.report"}
    assert modules.isdisjoint({"trace_evals.tools.api.baselines", *unused_modules, *SLOW_LIBRARIES})


@pytest.mark.parametrize("name", PRELOADED_MODULES)
def test_module_preloaded_by_fork_server_exists(name):
    # The fork server ignores an ImportError, which would only make every test slower.
    assert find_spec(name)
