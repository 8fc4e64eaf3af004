"""The next command removes the processes and files of a killed command, and nothing else."""

import os
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager

import pytest
from support.crash_recovery import (
    assert_no_processes_or_files,
    find_processes_in_directory,
    load_saved_results,
    private_tmpdir,
    read_words,
    run_then_kill,
    wait_for_words,
)
from support.fakes.container_engine import IMAGE, FakeEngine
from support.fakes.mcp_servers import build_stdio_server_spec, is_running
from support.fakes.scripted_judge import ScriptedJudge
from support.project import wait_until
from support.requirements import require_program

from trace_evals.backend.process.temp_directory import LockedTempDirectory, clean_up_stale_runs
from trace_evals.backend.sandbox.base import BRIDGE_SCRIPT
from trace_evals.tools import api

__all__ = ["private_tmpdir"]

RECORD_PID_COMMAND = "echo $! >> {{root}}/pids; "
WAIT_FOR_GO_COMMAND = "echo $$ >> {{root}}/ready; until [ -e {{root}}/go ]; do sleep 0.05; done; echo done"
SLEEPING_SCENARIO = {"allowBash": True, "solution": {"calls": [{"run": "touch ready; sleep 600"}], "answer": "done"}}


@pytest.fixture
def stale_directory(tmp_path, monkeypatch):
    """A `LockedTempDirectory` in `tmp_path` whose lock is released, as if its owner had been killed."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    directory = LockedTempDirectory().__enter__()
    os.close(directory._lock_descriptor)
    yield directory
    directory.session_log.close()


@contextmanager
def start_sleep_process(*, start_new_session=True, **popen_options):
    with subprocess.Popen(["sleep", "600"], start_new_session=start_new_session, **popen_options) as process:
        try:
            yield process
        finally:
            process.kill()


def test_next_command_kills_all_processes_of_a_killed_run(project, private_tmpdir):
    agent = (
        "mkdir -p kept/in; chmod 0 kept; "
        f"setsid sleep 600 & {RECORD_PID_COMMAND}"
        f"(setsid sleep 600 & {RECORD_PID_COMMAND}) & {RECORD_PID_COMMAND}"
        f"env -i setsid sleep 600 & {RECORD_PID_COMMAND}"
        f"exec env -i /bin/sh -c '{WAIT_FOR_GO_COMMAND}'"
    )
    setup = [f"sleep 600 & {RECORD_PID_COMMAND}", f"sleep 0.05; env -i sleep 600 & {RECORD_PID_COMMAND}"]
    server = build_stdio_server_spec("stubborn", PIDS=str(project.root / "pids"))
    project.write_suite({"setup": setup}, agent=agent, mcp=[server])
    with run_then_kill(project, "run", "--repeats", 2):
        wait_for_words(project, "ready", 2)
    orphan_pids = [pid for pid in read_words(project, "pids") + read_words(project, "ready") if is_running(pid)]
    assert len(orphan_pids) >= 16

    assert project.run_cli("validate").exit_code == 0
    assert not any(map(is_running, orphan_pids))
    assert_no_processes_or_files(private_tmpdir)
    assert not os.listdir(project.root / ".evals/scratch")


def test_cleanup_skips_a_live_run_and_finds_a_dead_run_in_another_tmpdir(project, private_tmpdir):
    project.write_suite(agent=WAIT_FOR_GO_COMMAND)
    with run_then_kill(project, "run", "--no-report") as live_run:
        wait_for_words(project, "ready")
        with run_then_kill(project, "run"):
            wait_for_words(project, "ready", 2)
        api.validate(root=project.root)
        assert list(map(is_running, read_words(project, "ready"))) == [True, False]
        assert len(os.listdir(private_tmpdir)) == 1
        project.write_file("go", "")
        assert live_run.wait(120) == 0
    assert_no_processes_or_files(private_tmpdir)


def test_cleanup_kills_a_background_setup_process_in_bubblewrap(project, private_tmpdir):
    require_program("bwrap")
    project.write_suite(SLEEPING_SCENARIO | {"setup": "sleep 600 &"})
    with run_then_kill(project, "run", "--agent", "reference:perfect", "--sandbox", "bubblewrap"):
        wait_until(lambda: list(private_tmpdir.glob("*/*/ready")), 120)
    assert find_processes_in_directory(private_tmpdir)
    api.validate(root=project.root)
    assert_no_processes_or_files(private_tmpdir)


def test_cleanup_removes_containers(project, private_tmpdir, tmp_path):
    engine = FakeEngine(tmp_path / "docker", "docker", require_program("bwrap"), BRIDGE_SCRIPT)
    project.env["PATH"] = engine.path
    project.write_suite(SLEEPING_SCENARIO | {"setup": "true"}, sandbox={"image": IMAGE})
    with run_then_kill(project, "run", "--agent", "reference:perfect", "--sandbox", "docker"):
        wait_until(lambda: list(private_tmpdir.glob("*/*/ready")), 120)
    assert len(engine.containers) == 2
    project.run_cli("validate")
    assert engine.containers == []
    assert_no_processes_or_files(private_tmpdir)


def test_cleanup_kills_a_claude_code_judge_process(project, private_tmpdir):
    project.write_suite({"expected": "It is done."}, agent="echo done")
    project.write_file("bin/claude", f"#!/bin/sh\necho $$ >> {project.root}/ready\nexec sleep 600\n").chmod(0o755)
    with ScriptedJudge() as provider:  # It answers the key check.
        project.env |= provider.env | {"PATH": f"{project.root}/bin:/usr/bin:/bin"}
        with run_then_kill(project, "run", "--judge", "claude-code"):
            wait_for_words(project, "ready")
    assert find_processes_in_directory(private_tmpdir)
    project.run_cli("validate")
    assert_no_processes_or_files(private_tmpdir)


def test_resume_runs_the_cleanup_of_a_killed_trial_before_rerunning_it(project, private_tmpdir):
    """Otherwise the state that the killed attempt left would make the rerun pass."""
    created_file = "{{root}}/service/{{trialId}}"
    scenario = {
        "vars": {},
        "env": {"CREATED_FILE": created_file},
        "cleanup": f"rm -f {created_file}; echo cleaned >> {{{{root}}}}/cleanups",
        "checks": [{"type": "verify", "run": f"test -e {created_file}"}],
    }
    project.write_file("service/readme", "")
    project.write_suite(scenario, agent='[ -e {{root}}/go ] || touch "$CREATED_FILE"; ' + WAIT_FOR_GO_COMMAND)
    with run_then_kill(project, "run"):
        wait_for_words(project, "ready")
    api.validate(root=project.root)
    assert len(os.listdir(project.root / "service")) == 2
    assert read_words(project, "cleanups") == []
    project.write_file("go", "")
    assert api.run(root=project.root, resume="latest").summary.counts["fail"] == 1
    assert os.listdir(project.root / "service") == ["readme"]
    assert len(read_words(project, "cleanups")) == 2


def test_resume_does_not_rerun_the_agent_of_a_trial_killed_during_cleanup(project, private_tmpdir):
    project.write_suite({"cleanup": WAIT_FOR_GO_COMMAND}, agent="echo started >> {{root}}/starts; echo done")
    with run_then_kill(project, "run"):
        wait_for_words(project, "ready")
    assert load_saved_results(project) == []
    api.validate(root=project.root)
    project.write_file("go", "")
    assert api.run(root=project.root, resume="latest").summary.counts["pass"] == 1
    assert read_words(project, "starts") == ["started"]
    assert len(read_words(project, "ready")) == 2
    assert not os.listdir(project.root / ".evals/unfinished")


def test_cleanup_ignores_a_reused_pid_and_an_unrelated_process_in_the_directory(stale_directory):
    with (
        start_sleep_process(cwd=stale_directory.path) as unrelated_process,
        start_sleep_process() as reused_pid_process,
        start_sleep_process() as orphan,
    ):
        stale_directory.session_log.record_session(orphan.pid)
        ten_minutes_ago = time.clock_gettime_ns(time.CLOCK_BOOTTIME) - 600 * 10**9
        with open(f"{stale_directory.path}/.sessions", "a") as log:
            print(reused_pid_process.pid, ten_minutes_ago, file=log)
        clean_up_stale_runs(None)
        assert unrelated_process.poll() is None
        assert reused_pid_process.poll() is None
        assert orphan.wait(10) == -signal.SIGKILL
        assert not os.path.exists(stale_directory.path)


def test_cleanup_ignores_session_ids_from_before_a_reboot(stale_directory):
    with start_sleep_process() as process:
        with open(f"{stale_directory.path}/.sessions", "w") as log:
            print(f"another boot\n1\n{process.pid} {2**62}", file=log)
        clean_up_stale_runs(None)
        assert process.poll() is None
        assert not os.path.exists(stale_directory.path)


def test_cleanup_kills_a_function_agents_child_but_not_the_users_session(stale_directory):
    with (
        start_sleep_process(env=os.environ | stale_directory.env, start_new_session=False) as orphan,
        start_sleep_process(start_new_session=False) as unrelated_process,
    ):
        clean_up_stale_runs(None)
        assert orphan.wait(10) == -signal.SIGKILL
        assert unrelated_process.poll() is None


@pytest.mark.parametrize("change", ["other owner", "not private", "symlink"])
def test_cleanup_skips_a_directory_that_is_not_private_to_the_user(stale_directory, tmp_path, change):
    if change == "other owner":
        if os.geteuid() != 0:
            pytest.skip("only root can change the owner of a directory")
        os.chown(stale_directory.path, 54321, -1)
    elif change == "not private":
        os.chmod(stale_directory.path, 0o755)
    else:
        os.rename(stale_directory.path, tmp_path / "work")
        os.symlink(tmp_path / "work", stale_directory.path)
    with start_sleep_process(env=os.environ | stale_directory.env) as process:
        clean_up_stale_runs(None)
        assert process.poll() is None
        assert os.listdir(stale_directory.path) == [".sessions"]
