"""The isolation, limits, toolchains and dependencies of sandboxed commands."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support.builders.repositories import RepositoryBuilder
from support.builders.review_executor import build_policy, create_executor, run_stages
from support.fakes.container_engine import IMAGE, FakeEngine, get_option_values, parse_mounts
from support.requirements import require_program

from trace_evals.backend.sandbox.base import BRIDGE_SCRIPT
from trace_evals.contract import UsageError
from trace_evals.review.execution.executor import GeneratedTestRejectedError
from trace_evals.review.models.stage_rules import describe_concerns, describe_failures


@pytest.fixture
def repo(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    base_files = {"app.py": "x = 1\n", "deps/list.txt": "one\n"}
    return RepositoryBuilder.from_change(tmp_path / "repo", base_files, {"app.py": "x = 2\n"})


def to_shell_command(script):
    return ["sh", "-c", script]


def run_test_command(repo, command, sandbox=None, **options):
    policy = build_policy(commands={"test": command}, sandbox=sandbox or {})
    return run_stages(repo, policy, **options).checks[0]


def write_script(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def create_virtualenv(repo):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repo.root / ".venv"], check=True)


def test_command_runs_unprivileged_and_sees_only_committed_files(repo, monkeypatch):
    monkeypatch.setenv("SHIP_TOKEN", "made-up-token")
    (Path.home() / "note").write_text("private")
    repo.write_files({".env": "private", "app.py": "uncommitted"})
    script = f"cat app.py .env .git/HEAD {Path.home()}/note 2>/dev/null; id -u; grep CapEff /proc/self/status; env"
    output = run_test_command(repo, to_shell_command(script)).output
    file_content, user_id, capabilities, *_ = output.splitlines()
    assert file_content == "x = 2"
    assert int(user_id) != 0
    assert capabilities == "CapEff:\t" + "0" * 16
    assert "made-up-token" not in output


def test_source_is_read_only_and_writes_do_not_persist_between_commands(repo):
    commands = {
        "test": to_shell_command("! echo 3 >app.py && touch made ~/made /tmp/made"),
        "typecheck": to_shell_command("chmod u+w app.py && echo 3 >app.py"),
        "build": to_shell_command("! ls made && ! ls ~/made && ! ls /tmp/made && grep 2 app.py && echo built >app.py"),
    }
    checks = run_stages(repo, build_policy(commands=commands)).checks
    assert [(check.status, check.rewrote) for check in checks] == [("PASS", []), ("FAIL", ["app.py"]), ("PASS", [])]
    assert repo.run_git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("policy_network", "options", "expected_status"),
    [
        (True, {}, "FAIL"),
        (False, {"allow_network": True}, "FAIL"),
        (True, {"allow_network": True, "no_network": True}, "FAIL"),
        (True, {"allow_network": True}, "PASS"),
    ],
)
def test_network_requires_both_policy_and_flag(repo, policy_network, options, expected_status):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = ["bash", "-c", f": </dev/tcp/127.0.0.1/{listener.getsockname()[1]}"]
        assert run_test_command(repo, command, {"network": policy_network}, **options).status == expected_status


def test_command_exceeding_timeout_is_killed(repo):
    assert run_test_command(repo, "sleep 600", {"timeout_seconds": 1}).status == "TIMEOUT"


def test_memory_limit_applies_to_all_processes_together(repo):
    allocate_80_mb = f"{sys.executable} -I -S -c 'import time; x = b\"x\" * 80_000_000; time.sleep(600)'"
    script = f"{allocate_80_mb} & {allocate_80_mb}"
    check = run_test_command(repo, [sys.executable, "-ISc", f"import os; os.system({script!r})"], {"memory_mb": 128})
    assert check.status == "OVER_LIMIT"
    assert check.stopped == "memory"


def test_long_output_is_truncated_but_keeps_its_tail(repo):
    check = run_test_command(repo, "seq 1000000", {"max_output_bytes": 1024})
    assert check.status == "PASS"
    assert check.artifacts[0].bytes < 6000
    assert check.output.split()[-1] == "1000000"


def test_commands_stopped_by_budget_or_deadline_are_not_run(repo):
    policy = build_policy(commands={"test": "sleep 600", "build": "true"}, sandbox={"max_runtime_seconds": 1})
    record = run_stages(repo, policy)
    assert [check.status for check in record.checks] == ["NOT_RUN", "NOT_RUN"]
    assert len(list(describe_concerns(record))) == 2
    assert "deadline" in run_test_command(repo, "true", deadline=time.monotonic()).reason


def test_parallel_commands_run_concurrently(repo):
    policy = build_policy(commands={"test": "sleep 600", "build": "true"}, sandbox={"max_runtime_seconds": 8})
    assert [check.status for check in run_stages(repo, policy, parallel=2).checks] == ["NOT_RUN", "PASS"]


def test_output_is_redacted_and_symlinked_report_is_not_read(repo, tmp_path):
    (tmp_path / "hosts.info").write_text("SF:app.py\nDA:1,1\n")
    command = to_shell_command(f"echo made-up-$0-key; ln -s {tmp_path}/hosts.info {{coverage_out}}")
    with create_executor(repo, build_policy(commands={"coverage": command}), ["made-up-sh-key"]) as executor:
        executor.run_stages(None)
    assert executor.record.coverage.status == "NOT_RUN"
    (log,) = executor.artifact_files.values()
    assert b"made-up" not in log


def test_missing_program_is_operational_failure(repo):
    record = run_stages(repo, build_policy(commands={"test": "no-such-runner"}))
    assert "program is missing" in next(describe_failures(record))


def test_missing_sandbox_is_operational_failure_and_nothing_runs(repo, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    for name in ("git", "touch"):
        (tmp_path / "bin" / name).symlink_to(require_program(name))
    with create_executor(repo, build_policy(commands={"test": f"touch {tmp_path}/ran"}, mutation={})) as executor:
        monkeypatch.setenv("PATH", str(tmp_path / "bin"))
        executor.run_stages(None)
        with pytest.raises(GeneratedTestRejectedError, match="no sandbox"):
            executor.run_generated_test("test_a.py", "def test_a(): pass")
    assert "bubblewrap (bwrap) is not installed" in next(describe_failures(executor.record))
    assert executor.record.checks == []
    assert executor.record.mutation.status == "NOT_RUN"
    assert not (tmp_path / "ran").exists()


def test_toolchains_in_home_and_working_tree_are_mounted_read_only(repo, monkeypatch):
    home = Path.home()
    write_script(home / ".manager/shims/lint", f'exec {home}/.manager/versions/1/lint "$@"')
    write_script(home / ".manager/versions/1/lint", "echo linted")
    write_script(home / ".cargo/bin/cargo", 'cat "$RUSTUP_HOME/name" ~/.cargo/registry/name; cat ~/.cargo/token 2>&-')
    for name in (".rustup/name", ".cargo/registry/name", ".cargo/token"):
        write_script(home / name, name)
    create_virtualenv(repo)
    (next(repo.root.glob(".venv/lib/*/site-packages")) / "editable.pth").write_text(f"{repo.root}\n")
    repo.write_files({"app.py": "x = 'uncommitted'"})
    monkeypatch.setenv("PATH", f"{repo.root}/.venv/bin:{home}/.manager/shims:{home}/.cargo/bin:/usr/bin:/bin")
    script = "lint; cargo | grep -v '#'; touch .venv/x 2>&- && echo wrote; cd /; python -c 'import app; print(app.x)'"
    record = run_stages(repo, build_policy(commands={"test": to_shell_command(script)}, sandbox={"image": "python:3"}))
    assert record.checks[0].output.split() == ["linted", ".rustup/name", ".cargo/registry/name", "2"]
    toolchain_note, dependencies_note = record.execution.notes
    assert "used instead of python:3" in toolchain_note
    assert ".venv" in dependencies_note


def test_inactive_virtualenv_is_mounted_but_symlinked_dependency_is_not(repo):
    create_virtualenv(repo)
    write_script(Path.home() / "private/note", "")
    repo.write_files({"node_modules": Path.home() / "private"})
    command = to_shell_command(".venv/bin/python app.py && ! ls node_modules/note")
    assert run_test_command(repo, command).status == "PASS"


def test_committed_symlinks_give_no_access_to_host_files(repo, tmp_path):
    write_script(tmp_path / "outside/note", "private")
    repo.commit_files({"tests/test_a.py": "import unittest\n", "note": tmp_path / "outside/note"})
    repo.run_git("branch", "--force", "main")
    repo.run_git("rm", "-rq", "tests")
    repo.commit_files({"tests": tmp_path / "outside"})
    checks = run_stages(repo, build_policy(commands={"test": "cat note tests/note"}), base_tests=True).checks[:2]
    assert [check.kind for check in checks] == ["test", "base_test"]
    assert not any("private" in check.output for check in checks)
    assert os.listdir(tmp_path / "outside") == ["note"]


def test_dependencies_are_prepared_from_base_and_cached_by_inputs(repo):
    script = "! ls app.py && mkdir deps/got ~/lib && echo $FROM | cat - deps/list.txt | tee deps/got/a ~/lib/b"
    policy = build_policy(
        commands={"test": to_shell_command("cat deps/got/a ~/lib/b && ! touch deps/got/c 2>&-")},
        prepare={"command": to_shell_command(script), "inputs": ["deps/*.txt"], "env": {"FROM": "mirror"}},
    )

    def assert_dependencies(expected_content, *, is_cached):
        prepare_check, test_check = run_stages(repo, policy).checks
        assert prepare_check.cached == is_cached
        assert test_check.status == "PASS"
        assert test_check.output.split() == ["mirror", expected_content] * 2

    assert_dependencies("one", is_cached=False)
    repo.commit_files({"deps/list.txt": "two\n"})
    assert_dependencies("one", is_cached=True)
    repo.run_git("branch", "--force", "main")
    repo.commit_files({"app.py": "x = 3\n"})
    assert_dependencies("two", is_cached=False)


@pytest.mark.parametrize(
    ("settings", "expected_message"),
    [
        ({"command": "false"}, "exit code 1"),
        ({"command": "false", "network": True}, "--allow-prepare-network"),
        ({"command": "truncate -s 2M big", "max_added_mb": 1}, "max_added_mb"),
        ({"command": "true", "inputs": ["absent.txt"]}, "matches no file"),
    ],
)
def test_failed_preparation_skips_later_commands_and_is_not_cached(repo, settings, expected_message):
    record = run_stages(repo, build_policy(commands={"test": "true"}, prepare={"inputs": ["deps/*"], **settings}))
    assert expected_message in next(describe_failures(record))
    assert "test" not in [check.kind for check in record.checks]
    assert list(Path.home().glob(".cache/trace-evals/prepared/*")) == []


def test_cache_directory_with_committed_files_is_rejected(repo):
    with pytest.raises(UsageError, match="contains files of the change"):
        run_stages(repo, build_policy(), cache_dir=repo.root / "deps")


@pytest.mark.parametrize("kind", ["docker", "podman"])
def test_container_engine_receives_image_and_limits_and_never_pulls(repo, tmp_path, monkeypatch, kind):
    engine = FakeEngine(tmp_path / kind, kind, require_program("bwrap"), BRIDGE_SCRIPT)
    (Path(engine.path) / "git").symlink_to(require_program("git"))
    policy = build_policy(commands={"test": "cat app.py"}, sandbox={"image": IMAGE, "memory_mb": 256, "cpus": 1})
    missing_image_policy = build_policy(commands={"test": "true"}, sandbox={"image": "absent"})
    with (
        create_executor(repo, policy) as executor,
        create_executor(repo, missing_image_policy) as missing_image_executor,
    ):
        monkeypatch.setenv("PATH", engine.path)
        executor.run_stages(None)
        missing_image_executor.run_stages(None)
    (check,) = executor.record.checks
    assert check.status == "PASS"
    assert check.output == "x = 2\n"
    assert executor.record.execution.image == IMAGE
    assert engine.containers == []
    run_arguments = engine.runs[-1]
    assert {"--pull=never", "--network=none", "--cap-drop=ALL", "--memory=256m", "--cpus=1"} <= set(run_arguments)
    assert get_option_values(run_arguments, "--workdir") == [os.path.realpath(repo.root)]
    assert not any(Path(mount["source"]).is_relative_to(tmp_path) for mount in parse_mounts(run_arguments))
    assert f"{kind} has no image 'absent'" in next(describe_failures(missing_image_executor.record))
