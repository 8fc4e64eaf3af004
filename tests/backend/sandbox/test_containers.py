"""The commands that are sent to Docker and Podman, verified with a fake client. No test uses a real engine."""

import json
import os
import signal
from pathlib import Path

import pytest
from support.fakes.container_engine import IMAGE, FakeEngine, get_option_values, parse_mounts
from support.fakes.mcp_servers import build_stdio_server_spec
from support.fakes.scripted_model import API_KEY, McpCall, ShellCall
from support.project import wait_until
from support.requirements import NPM_BIN, require_program
from support.run_inspection import get_command_calls, get_mcp_calls

from trace_evals.backend.sandbox.base import BRIDGE_SCRIPT
from trace_evals.backend.sandbox.container import DEFAULT_IMAGE

REFERENCE_AGENT_FLAGS = ("--agent", "reference:perfect", "--no-report", "--retries", 0)


@pytest.fixture
def install_engine(project, tmp_path):
    """A function that installs a fake engine of the named kind as the only program on the project's PATH."""

    def install_engine(kind):
        engine = FakeEngine(tmp_path / kind, kind, require_program("bwrap"), BRIDGE_SCRIPT)
        project.env["PATH"] = engine.path
        return engine

    return install_engine


def write_shell_suite(project, *commands, sandbox=None, profile=None, **scenario):
    """Write a suite that uses the fake image, in which the reference agent runs `commands`."""
    solution = {"calls": [{"run": command} for command in commands], "answer": "done"}
    settings = {"image": IMAGE, **(sandbox or {})}
    project.write_suite({"allowBash": True, "solution": solution, **scenario}, sandbox=settings, **(profile or {}))


def get_command_outputs(trace):
    return [call["output"].strip() for call in get_command_calls(trace)]


@pytest.mark.parametrize("kind", ["docker", "podman"])
def test_container_mounts_trial_and_programs_but_no_private_files(project, install_engine, tmp_path, kind):
    engine = install_engine(kind)
    program = project.write_file(Path.home() / "tool/ship.sh", '#!/bin/sh\necho "$0 $SHIP_TOKEN"\n')
    program.chmod(0o755)
    (Path.home() / "bin").mkdir()
    (Path.home() / "bin/shipctl").symlink_to(program)
    notes = [project.write_file(tmp_path / name / "note", name) for name in ("home", "project", "else,where")]
    project.env |= {"PATH": f"{engine.path}:{Path.home()}/bin", "SHIP_TOKEN": "made-up 'ship'\ntoken $HOME"}
    write_shell_suite(
        project,
        "shipctl | tail -c 12 | tr a-z A-Z; cat from-setup; echo $HOME",
        f"cat {' '.join(map(str, notes))} 2>/dev/null",
        setup="echo ready >from-setup",
        checks=[{"type": "verify", "run": "exit 7", "exitCode": 7}],
        sandbox={"mounts": [str(tmp_path)]},
        profile={"requires": ["shipctl"], "env": {"SHIP_TOKEN": "${SHIP_TOKEN}"}},
    )
    assert project.run_suite(*REFERENCE_AGENT_FLAGS).verdicts == ["pass"]
    (trace,) = project.read_traces()
    assert get_command_outputs(trace) == ["TOKEN $HOME\nready\n/run/home", "else,where"]
    assert trace["provenance"]["sandbox"] == kind
    assert engine.containers == []
    assert "made-up 'ship'" not in json.dumps(engine.calls)
    expected_user = "0:0" if kind == "podman" else f"{os.getuid()}:{os.getgid()}"
    for arguments in engine.runs:
        assert {"--rm", "--read-only", "--cap-drop=ALL", "--pull=never"} <= set(arguments)
        assert get_option_values(arguments, "--user") == [expected_user]
    mounts = parse_mounts(engine.runs[-1])
    (workdir,) = get_option_values(engine.runs[-1], "--workdir")
    writable_targets = {mount["target"] for mount in mounts if "source" in mount and "readonly" not in mount}
    assert writable_targets == {"/tmp", "/run/home", "/run/agent-home", "/run/evals/started", workdir}
    assert {"notmpcopyup" in mount for mount in mounts if mount["type"] == "tmpfs"} == {kind == "podman"}


def test_host_agent_without_network_reaches_only_the_model_relay_and_mcp_proxy(project, model, install_engine):
    engine = install_engine("docker")
    project.env["PATH"] += f":{NPM_BIN}"
    port = model.url.rpartition(":")[2]
    command = f"bash -c ': </dev/tcp/127.0.0.1/{port}' 2>/dev/null && echo reachable || echo unreachable"
    model.set_script(ShellCall(command), McpCall("small", "echo", {"text": "hi"}), "done")
    write_shell_suite(project, sandbox={"network": False}, profile={"mcp": build_stdio_server_spec()})
    assert project.run_suite("--agent", "claude-code", "--no-report").verdicts == ["pass"]
    (trace,) = project.read_traces()
    assert get_command_outputs(trace) == ["unreachable"]
    assert [call["output"] for call in get_mcp_calls(trace)] == ["echo: hi"]
    assert all(get_option_values(arguments, "--network") != ["host"] for arguments in engine.runs)
    assert engine.containers == []
    assert API_KEY not in json.dumps(engine.calls)


def test_timed_out_container_is_removed_before_verify_runs(project, install_engine):
    engine = install_engine("podman")
    checks = [{"type": "verify", "run": "true", "timeoutSecs": 60}]
    write_shell_suite(project, "sleep 600", timeoutSecs=4, checks=checks)
    assert project.run_suite(*REFERENCE_AGENT_FLAGS).verdicts == ["fail"]
    agent_run, verify_run = engine.runs[-2:]
    calls = [call["arguments"] for call in engine.calls]
    previous_call = calls[calls.index(verify_run) - 1]
    assert previous_call[:2] == ["rm", "--force"]
    assert previous_call[-1:] == get_option_values(agent_run, "--name")
    assert engine.containers == []


def test_sigint_removes_all_containers(project, install_engine):
    engine = install_engine("docker")
    write_shell_suite(project, "sleep 600", setup="sleep 600 &", sandbox={"network": False})
    process = project.start_cli("run", *REFERENCE_AGENT_FLAGS)
    try:
        wait_until(lambda: len(engine.containers) == 3, 60)
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=50)
    finally:
        process.kill()
    assert process.returncode == 130
    assert engine.containers == []


def test_container_that_does_not_start_makes_the_trial_inconclusive(project, install_engine):
    engine = install_engine("docker")
    engine.enable_mode("full")
    engine.enable_mode("rootless")
    write_shell_suite(project, "touch made", checks=[{"type": "workspace.file", "path": "made"}])
    trial = project.run_suite(*REFERENCE_AGENT_FLAGS).trial
    assert trial["verdict"] == "inconclusive"
    assert "docker did not start" in trial["reasons"][0]
    assert get_option_values(engine.runs[-1], "--user") == ["0:0"]


@pytest.mark.parametrize(
    ("sandbox", "requires", "flags", "expected_error"),
    [
        ({"image": None}, [], [], f"run `podman pull {DEFAULT_IMAGE}`"),
        ({"image": "--privileged"}, [], [], "is not an image name"),
        ({}, ["cat", "shipctl"], [], f"the program 'shipctl' is not in the image {IMAGE}"),
        ({}, [], ["--sandbox", "docker"], "the daemon is not running"),
    ],
)
def test_auto_skips_a_stopped_engine_and_reports_errors_of_the_next(
    project, install_engine, sandbox, requires, flags, expected_error
):
    docker = install_engine("docker")
    podman = install_engine("podman")
    docker.enable_mode("down")
    project.env["PATH"] = f"{docker.path}:{podman.path}"
    write_shell_suite(project, "true", sandbox=sandbox, profile={"requires": requires})
    result = project.run_suite(*REFERENCE_AGENT_FLAGS, *flags)
    assert result.exit_code == 3
    assert expected_error in result.stderr
    assert "'cat'" not in result.stderr
    assert {call["arguments"][0] for call in docker.calls} == {"info"}
