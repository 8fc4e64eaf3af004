"""Fixtures for running `evals change` in the test's own process."""

import sys

import pytest
from support.fakes.chat_model import ChatModel
from support.fakes.scripted_model import API_KEY
from support.project import CliResult
from support.requirements import require_program

from trace_evals.tools.cli.app import run_command


@pytest.fixture
def fake_model(monkeypatch):
    """A scripted model on loopback, configured as the reviewer and planner."""
    with ChatModel() as model:
        monkeypatch.setenv("PROBE_REVIEWER_ENDPOINT", f"{model.url}/v1")
        monkeypatch.setenv("PROBE_REVIEWER_MODEL", "scripted")
        monkeypatch.setenv("PROBE_API_KEY", API_KEY)
        yield model


@pytest.fixture
def bubblewrap():
    """Marks a test that runs commands in a sandbox."""
    require_program("bwrap")


@pytest.fixture
def run_change(monkeypatch, capfd):
    """A function that runs `evals change ARGUMENTS…` in a repository, and returns its `CliResult`."""

    def run_in_repository(repo, *arguments):
        monkeypatch.chdir(repo.root)
        capfd.readouterr()
        exit_code = run_command(["change", *map(str, arguments)])
        sys.stdout.flush()
        result = CliResult(exit_code, *capfd.readouterr())
        assert "Traceback" not in result.stderr, result.stderr
        return result

    return run_in_repository
