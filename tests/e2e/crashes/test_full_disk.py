"""Commands on a small tmpfs, which a mount namespace keeps mounted for the duration of a test."""

import os
import subprocess
from pathlib import Path

import pytest
from support.crash_recovery import LOG_START_COMMAND, count_agent_starts
from support.project import EVALS_EXECUTABLE, CliResult
from support.requirements import require_program, skip_or_fail


class SmallDisk:
    """A 4 MB file system that is mounted at `mount_point` in the namespace of the process `namespace_pid`.

    Attributes:
        host_path: The same directory, as processes outside the namespace can access it.
    """

    def __init__(self, project, mount_point, namespace_pid):
        self.mount_point = mount_point
        self.host_path = Path(f"/proc/{namespace_pid}/root{mount_point}")
        self._project = project
        self._namespace_pid = namespace_pid

    def fill_space(self):
        with pytest.raises(OSError, match="No space"), open(self.host_path / "filler", "wb", buffering=0) as file:
            while True:
                file.write(bytes(4096))

    def free_space(self):
        (self.host_path / "filler").unlink()

    def run_cli(self, *arguments):
        root = self._project.root
        nsenter = ["nsenter", f"--target={self._namespace_pid}", "--user", "--mount", "--preserve-credentials"]
        argv = [*nsenter, f"--wd={root}", EVALS_EXECUTABLE, *map(str, arguments), f"--root={root}"]
        process = subprocess.run(argv, env=os.environ | self._project.env, capture_output=True, text=True, timeout=180)
        assert "Traceback" not in process.stderr, process.stderr
        return CliResult(process.returncode, process.stdout, process.stderr)

    def run_suite(self, *arguments):
        return self.run_cli("run", "--json", "--no-report", "--concurrency", 1, *arguments)


@pytest.fixture
def disk(project, tmp_path):
    mount_point = tmp_path / "small"
    mount_point.mkdir()
    require_program("nsenter")
    script = 'mount -t tmpfs -o size=4m tmpfs "$0" && echo mounted && exec cat'
    argv = [require_program("unshare"), "--map-root-user", "--mount", "sh", "-c", script, mount_point]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as namespace_process:
        if not namespace_process.stdout.readline():
            skip_or_fail("user namespaces")
        yield SmallDisk(project, mount_point, namespace_process.pid)


def build_third_trial_agent(command):
    """Return an agent command that runs `command` in the first attempt at trial 3."""
    return LOG_START_COMMAND + '[ "$EVALS_TRIAL" = 3 ] && mkdir {{root}}/once && { ' + command + "; }; echo done"


@pytest.mark.parametrize(("free_space", "expected_repeats"), [("0", {"s1/3": 2}), ("200K", {})])
def test_full_local_store_stops_run_until_space_is_freed(project, disk, free_space, expected_repeats):
    project.env["EVALS_HOME"] = str(disk.mount_point / "evals")
    filler = disk.mount_point / "filler"
    project.write_suite(agent=build_third_trial_agent(f"cat /dev/zero > {filler}; truncate -s -{free_space} {filler}"))
    stopped = disk.run_suite("--repeats", 6)
    assert (stopped.exit_code, count_agent_starts(project).total()) == (4, 3)
    assert "is full" in stopped.json["error"]
    assert "--resume" in stopped.json["error"]
    resumed = disk.run_suite("--resume", "latest")
    assert (resumed.exit_code, count_agent_starts(project).total()) == (4, 3), resumed.stderr
    assert "is full" in resumed.stderr

    disk.free_space()
    assert disk.run_suite("--resume", "latest").verdicts == ["pass"] * 6
    assert {name: count for name, count in count_agent_starts(project).items() if count > 1} == expected_repeats


def test_local_store_creation_on_full_disk_fails_and_can_be_retried(project, disk):
    project.env["EVALS_HOME"] = str(disk.mount_point / "evals")
    project.write_suite(agent=LOG_START_COMMAND + "echo done")
    disk.fill_space()
    result = disk.run_suite()
    assert (result.exit_code, count_agent_starts(project)) == (4, {})
    assert "disk is full" in result.stderr
    assert "move the file" not in result.stderr
    disk.free_space()
    assert disk.run_suite().verdicts == ["pass"]
    assert (disk.host_path / "evals/.gitignore").read_text() == "*\n"


@pytest.mark.parametrize("command", ["cat /dev/zero > big 2>/dev/null; exit 1", "cat /dev/zero > big; rm big; exit 1"])
def test_agent_failure_on_full_workspace_is_inconclusive(project, disk, command):
    project.env["TMPDIR"] = str(disk.mount_point)
    project.write_suite(agent=build_third_trial_agent(command))
    result = disk.run_suite("--repeats", 6)
    assert (result.exit_code, count_agent_starts(project).total()) == (4, 3)
    for text in (str(disk.mount_point), "is full", "TMPDIR", "--resume"):
        assert text in result.json["error"]
    stored = disk.run_cli("show", "--json")
    assert stored.verdicts == ["pass", "pass", "inconclusive"]
    assert "filled up" in stored.json["trials"][2]["reasons"][0]
    assert os.listdir(disk.host_path) == []
    assert disk.run_suite("--resume", "latest").verdicts == ["pass"] * 6
    assert count_agent_starts(project).total() == 7


def test_failed_report_write_keeps_previous_report_and_run(project, disk):
    project.write_suite(agent="echo done")
    (project.root / ".evals").mkdir()
    (project.root / ".evals/reports").symlink_to(disk.mount_point)
    (disk.host_path / "demo.html").write_text("the previous report")
    disk.fill_space()
    run_result = disk.run_cli("run")
    assert run_result.exit_code == 0
    assert "The run is saved, but its report is not" in run_result.stderr
    assert "No space left" in run_result.stderr
    report_result = disk.run_cli("report")
    assert report_result.exit_code == 4
    assert "No space left" in report_result.stderr
    assert sorted(os.listdir(disk.host_path)) == ["demo.html", "filler"]
    assert (disk.host_path / "demo.html").read_text() == "the previous report"


def test_unwritable_stdout_exits_with_code_4(project):
    project.write_suite(agent="echo done")
    with open("/dev/full", "w") as full_device:
        process = project.start_cli("run", "--json", "--no-report", stdout=full_device)
    _, stderr = process.communicate(timeout=120)
    assert process.returncode == 4, stderr
    assert "No space left" in stderr
    assert "Traceback" not in stderr
