"""`--cluster`, on a real dask scheduler and worker processes."""

import os
import signal
import socket
from contextlib import closing

import pytest
from support.dask_cluster import DaskCluster
from support.project import wait_until
from support.requirements import require_program
from support.run_inspection import dump_local_store, find_processes_by_marker

from trace_evals.backend import RemoteError
from trace_evals.runner.execution.cluster import executor
from trace_evals.tools import api

WORKER_TOKEN = "made-up-worker-key-51c0aa"
PLUGIN_SOURCE = """
from trace_evals.contract import Check, Finding, register_check

@register_check("answer.short")
class ShortAnswer(Check):
    def evaluate(self, context):
        return Finding(len(context.trace.answer.strip()) < 5, "counted")
"""


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    """A cluster with two workers, which tests must not kill."""
    with closing(DaskCluster(tmp_path_factory.mktemp("shared") / "cluster")) as cluster:
        cluster.start_workers({"SHOP_TOKEN": WORKER_TOKEN, "ON_ONE_WORKER": "set-once"}, {"SHOP_TOKEN": WORKER_TOKEN})
        yield cluster


@pytest.fixture
def empty_cluster(tmp_path):
    """A scheduler without workers, for one test."""
    with closing(DaskCluster(tmp_path / "cluster")) as cluster:
        yield cluster


def list_outcomes(summary):
    return [
        (result.scenario, result.trial, result.verdict, result.task_hash, [check.status for check in result.checks])
        for result in summary.trials
    ]


@pytest.mark.parametrize("suite", ["store-actors", "cli-tasks"])
def test_cluster_results_equal_local_results(project, shared_cluster, suite):
    options = {"root": project.root, "rehearse": True, "agents": ["reference:perfect", "reference:no-op"], "limit": 4}
    cluster_summary = api.run(suite, cluster=shared_cluster.address, **options).summary
    assert list_outcomes(cluster_summary) == list_outcomes(api.run(suite, **options).summary)
    assert cluster_summary.counts["pass"] == 4
    assert shared_cluster.list_temp_directories() == []


def test_secrets_are_read_on_the_worker_and_redacted(project, shared_cluster):
    project.write_suite(agent="case $TOKEN in *worker*) echo done $TOKEN;; esac", env={"TOKEN": "${SHOP_TOKEN}"})
    project.env["SHOP_TOKEN"] = "the-drivers-own-value"
    result = project.run_suite("--cluster", shared_cluster.address, "--repeats", 4)
    assert (result.exit_code, result.verdicts) == (0, ["pass"] * 4)
    assert WORKER_TOKEN not in dump_local_store(project) + result.stdout + result.stderr


def test_worker_preflight_errors_are_reported_before_any_trial(project, shared_cluster, tmp_path):
    project.write_suite(agent=f"touch {tmp_path}/ran", env={"A": "${ON_ONE_WORKER}", "B": "${ON_DRIVER}"})
    project.env["ON_DRIVER"] = "only-on-the-driver"
    result = project.run_suite("--cluster", shared_cluster.address)
    assert result.exit_code == 3
    assert not (tmp_path / "ran").exists()
    assert "every worker: ON_DRIVER is not set" in result.stderr
    assert any(line.startswith("worker tcp://") and "ON_ONE_WORKER" in line for line in result.stderr.splitlines())
    assert project.run_cli("list", "--json").json["runs"] == []


def test_remote_worker_receives_project_files_except_hidden_ones(project, empty_cluster):
    require_program("bwrap")
    empty_cluster.start_workers({}, hidden_directory=project.root)
    project.write_file("words/done.txt", "done")
    project.write_file(".env", "KEY=1")
    project.write_file("checks.py", PLUGIN_SOURCE)
    project.write_file("lib/read.sh", 'cat words/done.txt; [ -e "$1/.env" ] && echo "KEYS"; true')
    checks = [{"type": "answer.contains", "value": "done"}, {"type": "answer.short"}]
    project.write_suite(
        {"fixtures": "words", "checks": checks}, agent="sh {{root}}/lib/read.sh {{root}}", plugins="checks.py"
    )
    assert project.run_suite("--cluster", empty_cluster.address).verdicts == ["pass"]


def test_trials_of_lost_worker_are_rerun_and_stored_once(project, empty_cluster, tmp_path):
    # It starts as the only worker, because the scheduler might otherwise send every trial to the other one.
    (slow_worker,) = empty_cluster.start_workers({"DELAY": "600"})
    agent = f"echo $EVALS_TRIAL >> {tmp_path}/started-$DELAY; sleep $DELAY.0417; echo done"
    project.write_suite(agent=agent, env={"DELAY": "${DELAY}"})
    process = project.start_cli("run", "--json", "--cluster", empty_cluster.address, "--repeats", 8)
    wait_until((tmp_path / "started-600").exists, 120)
    empty_cluster.start_workers({"DELAY": "0"})
    slow_worker.kill()
    process.communicate(timeout=120)

    stored = project.run_cli("show", "latest", "--json").json
    assert (process.returncode, stored["retried"]) == (0, [])
    assert [(trial["trial"], trial["verdict"]) for trial in stored["trials"]] == [
        (number, "pass") for number in range(1, 9)
    ]
    assert sorted((tmp_path / "started-0").read_text().split()) == list("12345678")
    assert project.run_suite("--cluster", empty_cluster.address).exit_code == 0
    assert find_processes_by_marker("600.0417") == []
    assert empty_cluster.list_temp_directories() == []


@pytest.mark.parametrize(("stop_signal", "exit_code"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)])
def test_workers_stop_trials_when_driver_is_terminated(project, shared_cluster, tmp_path, stop_signal, exit_code):
    started_file = tmp_path / "started"
    marker = f"600.{os.getpid()}{stop_signal}"
    project.write_suite(agent=f"[ -e {started_file} ] || {{ touch {started_file}; sleep {marker}; }}; echo done")
    process = project.start_cli("run", "--cluster", shared_cluster.address)
    wait_until(started_file.exists, 120)
    process.send_signal(stop_signal)
    process.communicate(timeout=60)
    assert process.returncode == exit_code
    wait_until(lambda: not find_processes_by_marker(marker) and not shared_cluster.list_temp_directories(), 60)
    assert project.run_suite("--resume", "latest", "--cluster", shared_cluster.address).verdicts == ["pass"]


def test_lost_scheduler_ends_run_and_keeps_finished_trials(project, empty_cluster, tmp_path):
    empty_cluster.start_workers({})
    started_file = tmp_path / "started"
    agent = f"[ $EVALS_TRIAL = 1 -o -e {started_file} ] || {{ touch {started_file}; sleep 50; }}; echo done"
    project.write_suite(agent=agent)
    process = project.start_cli("run", "--cluster", empty_cluster.address, "--repeats", 2, "--concurrency", 1)
    wait_until(started_file.exists, 120)
    empty_cluster.scheduler.kill()
    _, stderr = process.communicate(timeout=120)
    assert process.returncode == 4
    assert "was lost" in stderr
    assert "--resume" in stderr
    assert "Traceback" not in stderr
    assert project.run_suite("--resume", "latest").verdicts == ["pass", "pass"]


def test_unreachable_scheduler_raises_remote_error(project, monkeypatch):
    monkeypatch.setattr(executor, "CONNECT_TIMEOUT_SECONDS", 1)
    project.write_suite(agent="echo done")
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        with pytest.raises(RemoteError, match="no dask scheduler answered"):
            api.run(root=project.root, cluster=f"tcp://127.0.0.1:{unused_socket.getsockname()[1]}")


def test_cluster_without_workers_raises_remote_error(project, empty_cluster, monkeypatch):
    monkeypatch.setattr(executor, "CONNECT_TIMEOUT_SECONDS", 30)
    monkeypatch.setattr(executor, "NO_WORKER_TIMEOUT_SECONDS", 0)
    project.write_suite(agent="echo done")
    with pytest.raises(RemoteError, match="has had no worker"):
        api.run(root=project.root, cluster=empty_cluster.address)
