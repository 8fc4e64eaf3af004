"""Helpers for tests that kill a command and inspect the processes, files and results that remain."""

import os
import signal
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from trace_evals.backend import Store

from .project import EVALS_EXECUTABLE, wait_until

LOG_START_COMMAND = 'echo "$EVALS_SCENARIO/$EVALS_TRIAL" >> {{root}}/log; '
"""A prefix for an agent's command that appends `SCENARIO/TRIAL` to the project's file `log`."""


def read_words(project, name):
    """Return the whitespace-separated words in the project's file `name`, or [] if it does not exist."""
    path = project.root / name
    return path.read_text().split() if path.exists() else []


def wait_for_words(project, name, count=1):
    """Wait until the project's file `name` has at least `count` words."""
    wait_until(lambda: len(read_words(project, name)) >= count, 120, poll_interval_seconds=0.002)


def count_agent_starts(project):
    """Count the starts of each trial's agent. Its command must begin with `LOG_START_COMMAND`."""
    return Counter(read_words(project, "log"))


def load_saved_results(project):
    """Return the current results of the newest run. Unlike a command, this does not clean up stale runs."""
    with Store(project.root / ".evals", create=False) as store:
        return next((store.list_results(run.id) for run in store.iter_runs()), [])


def format_trial_name(result):
    """Format the trial of `result` as `LOG_START_COMMAND` logs it."""
    return f"{result.scenario}/{result.trial}"


@contextmanager
def run_then_kill(project, *arguments):
    """Start `evals` with `arguments`, yield its `Popen`, and send it SIGKILL when the block ends."""
    process = project.start_cli(*arguments)
    try:
        yield process
    finally:
        process.kill()
        _, stderr = process.communicate()
        assert "Traceback" not in stderr, stderr
    # Between fork and exec, a child still holds its parent's locks.
    wait_until(lambda: not any(map(_is_before_exec, find_processes_in_directory(project.env["TMPDIR"]))))


def _is_before_exec(pid):
    with suppress(OSError):
        command_line = Path(f"/proc/{pid}/cmdline").read_bytes()
        return not command_line or EVALS_EXECUTABLE.encode() in command_line
    return False


def find_processes_in_directory(directory):
    """Return the ids of live processes whose working directory is, or was before its removal, under `directory`."""
    pids = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            if os.readlink(f"/proc/{name}/cwd").startswith(f"{directory}/"):
                pids.append(int(name))
    return pids


def assert_no_processes_or_files(directory):
    """Assert that `directory` is empty, and that no process has its working directory under it."""
    leftovers = (find_processes_in_directory(directory), os.listdir(directory))
    assert leftovers == ([], []), leftovers


@pytest.fixture
def private_tmpdir(project, tmp_path_factory):
    """A TMPDIR for `project` alone, which no other test's command cleans up. Teardown kills its processes."""
    directory = tmp_path_factory.mktemp("t")
    project.env["TMPDIR"] = str(directory)
    yield directory
    for pid in find_processes_in_directory(directory):
        with suppress(OSError):
            os.kill(pid, signal.SIGKILL)
