"""The git runner."""

import pytest
from support.requirements import require_program

from trace_evals.backend.system.git import GitError, run_git


def test_unexpected_exit_code_raises_with_stderr(tmp_path):
    require_program("git")
    run_git(tmp_path, "init", "--quiet")
    arguments = ("rev-parse", "--verify", "absent")
    with pytest.raises(GitError) as raised:
        run_git(tmp_path, *arguments)
    assert raised.value.stderr == "Needed a single revision"
    assert run_git(tmp_path, *arguments, allowed_exit_codes=[128]).returncode == 128


def test_repository_hooks_do_not_run(tmp_path):
    require_program("git")
    run_git(tmp_path, "init", "--quiet")
    hook = tmp_path / ".git/hooks/pre-commit"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\ntouch hook-ran\n")
    hook.chmod(0o755)
    run_git(tmp_path, "-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "--allow-empty", "-m", "first")
    assert not (tmp_path / "hook-ran").exists()


def test_missing_git_raises_an_install_hint(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(GitError, match="git is not on PATH; install it"):
        run_git(tmp_path, "status")
