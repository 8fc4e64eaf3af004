"""Creating, locating and validating the local store, as seen through the CLI."""

import sqlite3
import subprocess
import time
from contextlib import closing

import pytest
from support.builders.saved_runs import save_run
from support.project import EVALS_EXECUTABLE
from support.requirements import require_program

from trace_evals.tools import api


def execute_sql(project, sql):
    with closing(sqlite3.connect(project.root / ".evals/evals.db", isolation_level=None)) as connection:
        return connection.execute(sql).fetchall()


def test_modified_trace_is_rejected_with_scenario_id(project):
    project.write_suite(agent="echo no")
    project.run_suite()
    execute_sql(project, "UPDATE traces SET body = replace(CAST(body AS TEXT), 'no', 'done')")
    for arguments in (["recheck"], ["show", "--traces"]):
        result = project.run_cli(*arguments)
        assert result.exit_code == 3
        assert "s1" in result.stderr
        assert "seal" in result.stderr


def test_database_with_newer_format_is_rejected_and_not_modified(project):
    project.write_suite(agent="echo done")
    project.run_suite()
    execute_sql(project, "PRAGMA user_version = 99")
    result = project.run_suite()
    assert result.exit_code == 3
    assert "newer trace-evals" in result.stderr
    assert execute_sql(project, "SELECT count(*) FROM runs") == [(1,)]


def test_non_database_file_is_rejected_and_not_modified(project):
    project.write_suite(agent="echo done")
    path = project.write_file(".evals/evals.db", "someone's notes " * 100)
    result = project.run_suite()
    assert result.exit_code == 3
    assert "evals.db" in result.stderr
    assert path.read_text().startswith("someone's notes")


def test_concurrent_runs_share_new_store(project):
    project.write_suite(agent="echo done")
    processes = [project.start_cli("run", "--repeats", 30) for _ in range(3)]
    for process in processes:
        process.communicate(timeout=120)
    assert [process.returncode for process in processes] == [0, 0, 0]
    assert [run["counts"]["pass"] for run in project.run_cli("list", "--json").json["runs"]] == [30, 30, 30]


@pytest.mark.parametrize("arguments", [["list"], ["show"], ["validate"], ["run", "--dry-run"], ["doctor"]])
def test_read_only_command_creates_no_data_directory(project, arguments):
    project.write_suite(agent="echo done")
    project.run_cli(*arguments)
    assert not (project.root / ".evals").exists()


def test_evals_home_sets_data_directory(project, tmp_path):
    project.env = {"EVALS_HOME": str(tmp_path / "data")}
    project.write_suite(agent="echo done")
    project.run_suite()
    assert (tmp_path / "data/evals.db").exists()
    assert not (project.root / ".evals").exists()


def test_new_run_is_latest_after_the_clock_moves_back(project):
    save_run(project, id="future", started_at=time.time_ns() // 1_000_000 + 7_200_000)
    project.write_suite(agent="echo no")
    run_id = api.run(root=project.root).summary.run.id
    assert api.show(root=project.root).run.id == run_id
    assert len(api.run(root=project.root, only_failed=True).summary.trials) == 1


@pytest.mark.parametrize(
    ("command", "expected_code"), [(["show"], 0), (["report", "--format", "csv"], 0), (["run"], 3)]
)
def test_read_only_store_can_be_read_but_not_written(project, command, expected_code):
    project.write_suite(agent="echo done")
    api.run(root=project.root)
    mount = [require_program("bwrap"), "--dev-bind", "/", "/", "--ro-bind", project.root, project.root]
    process = subprocess.run([*mount, EVALS_EXECUTABLE, *command], cwd=project.root, capture_output=True, text=True)
    assert process.returncode == expected_code, process.stderr
    assert ("is read-only" in process.stderr) == bool(expected_code)
