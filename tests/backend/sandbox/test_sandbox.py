"""The bubblewrap sandbox, with the real agent CLIs and the reference agent."""

import json
import os
import secrets
import signal
import sys
from pathlib import Path

import pytest
from support.agent_clis import CLAUDE_AND_CODEX, build_agent_flags
from support.fakes.mcp_servers import build_stdio_server_spec
from support.fakes.scripted_model import API_KEY, BuiltinCall, McpCall, ShellCall
from support.project import wait_until
from support.requirements import NPM_BIN, REPOSITORY, require_program
from support.run_inspection import (
    dump_local_store,
    find_processes_by_marker,
    get_check_statuses,
    get_command_calls,
    get_mcp_calls,
)

ALL_AGENT_FLAGS = build_agent_flags([*CLAUDE_AND_CODEX, "reference:perfect"])
REFERENCE_AGENT_FLAGS = build_agent_flags(["reference:perfect"])
BACKGROUND_SERVER_SOURCE = """
    import os, socket
    listener = socket.create_server(("127.0.0.1", 0))
    open("port", "w").write(str(listener.getsockname()[1]))
    if os.fork() == 0:
        os.setsid()
        while True:
            with listener.accept()[0] as client:
                client.sendall(b"served")
"""
SERVER_REQUEST_COMMAND = "bash -c 'cat </dev/tcp/127.0.0.1/$(cat port)'"


@pytest.fixture(autouse=True)
def bubblewrap():
    return require_program("bwrap")


@pytest.fixture
def marker():
    """A unique `sleep` duration, which identifies this test's processes."""
    return f"600.{secrets.randbelow(10**12):012}"


def build_shell_scenario(*commands, **overrides):
    """Return a scenario in which the reference agent runs `commands`."""
    solution = {"calls": [{"run": command} for command in commands], "answer": "done"}
    return {"allowBash": True, "solution": solution, **overrides}


def build_signal_ignoring_command(marker):
    return f"(trap '' TERM INT; setsid env -i sleep {marker} &); echo started > began; sleep {marker}"


def read_command_outputs(project):
    return [[call["output"].strip() for call in get_command_calls(trace)] for trace in project.read_traces()]


def test_shell_cannot_read_private_files_and_writes_only_to_trial_directories(project, model, tmp_path):
    private_files = [
        project.root / "scenarios/demo/team/thing.yaml",
        project.write_file(Path.home() / ".ssh/id", "PRIVATE"),
        project.write_file(tmp_path / "store/note", "PRIVATE"),
        REPOSITORY / "profiles/store-actors.yaml",
        REPOSITORY / "scenarios/store-actors/maxcopell/tripadvisor.yaml",
    ]
    project.env["EVALS_HOME"] = str(tmp_path / "store")
    file_name = f"made-{secrets.token_hex(8)}"
    host_directories = ["/", "/etc", "/var/tmp", "/run", REPOSITORY, NPM_BIN.parent]
    # A checkout under /tmp is only the parent of a mount point in the trial's own /tmp, which is writable.
    writable_directories = [str(REPOSITORY)] if REPOSITORY.is_relative_to("/tmp") else []
    writable_directories += [".", "/run/home", "/tmp"]
    read_targets = " ".join(map(str, [*private_files, "/etc/passwd"]))
    write_targets = " ".join(map(str, [*host_directories, ".", "~", "/tmp"]))
    commands = [
        f"for f in {read_targets}; do head -c1 $f >/dev/null 2>&1 && echo $f; done; true",
        f"for d in {write_targets}; do touch $d/{file_name} 2>/dev/null && echo $d; done; true",
        # Claude Code replaces `grep` with a shell function.
        "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null"
        " | /usr/bin/grep -aoE 'made-up-[p]rovider|EVALS_[T]RACE_ID' | sort -u",
        "ls .. | wc -l",
    ]
    model.set_script(*map(ShellCall, commands), "done")
    project.write_suite(build_shell_scenario(*commands))
    assert project.run_suite(*ALL_AGENT_FLAGS).verdicts == ["pass"] * 3
    expected_outputs = ["/etc/passwd", "\n".join(writable_directories), "EVALS_TRACE_ID", "1"]
    assert read_command_outputs(project) == [expected_outputs] * 3
    assert {trace["provenance"]["sandbox"] for trace in project.read_traces()} == {"bubblewrap"}
    for directory in (*host_directories, "/tmp", Path.home()):
        assert not Path(directory, file_name).exists()
    assert API_KEY not in json.dumps([request.body for request in model.model_requests])


def test_private_directories_stay_hidden_inside_a_mount(project):
    """A test's files are under /tmp, which is always hidden, so this test mounts their parent directory."""
    parent = project.root.parent
    for name in ("home", "store", "scratch", "project", "elsewhere"):
        project.write_file(parent / name / "note", name)
    project.env |= {"EVALS_HOME": f"{parent}/store", "TMPDIR": f"{parent}/scratch"}
    scenario = build_shell_scenario(f"cat {parent}/*/note", f"touch {project.root}/made; echo $?")
    project.write_suite(scenario, sandbox={"mounts": [str(parent)]})
    assert project.run_suite(*REFERENCE_AGENT_FLAGS).verdicts == ["pass"]
    ((readable_notes, touch_output),) = read_command_outputs(project)
    assert readable_notes == "elsewhere"
    assert touch_output.startswith("1")


def test_claude_code_file_tools_run_in_the_sandbox(project, model):
    private_file = project.write_file("private.txt", "PRIVATE")
    model.set_script(
        BuiltinCall("Read", {"file_path": str(private_file)}),
        BuiltinCall("Write", {"file_path": "out.txt", "content": "x"}),
        "done",
    )
    project.write_suite({"allowBash": True, "checks": [{"type": "workspace.file", "path": "out.txt"}]})
    assert project.run_suite("--agent", "claude-code").verdicts == ["pass"]
    assert [call["is_error"] for call in project.read_traces()[0]["tool_calls"]] == [True, False]


def test_required_program_in_home_directory_runs_with_its_token_and_config(project, model):
    bin_directory = Path.home() / ".local/bin"
    script = '#!/bin/sh\necho "$(cat ~/.config/ship.toml) $SHIP_TOKEN" | tee -a shipped\n'
    project.write_file(bin_directory / "shipctl", script).chmod(0o755)
    project.write_file(bin_directory / "other", "PRIVATE")
    project.write_file("ship.toml", "port=lisbon")
    project.env |= {"PATH": f"{bin_directory}:{project.env['PATH']}", "SHIP_TOKEN": "made-up-ship-token"}
    checks = [
        {"type": "command.ran", "pattern": "shipctl"},
        {"type": "verify", "run": "shipctl && test $(grep -c 'lisbon made-up-ship' shipped) = 3"},
        {"type": "verify", "run": f"test -e setup-was-inside && test ! -e {project.root}/ship.toml"},
    ]
    setup = ["shipctl", f"test -e {project.root}/ship.toml || touch setup-was-inside"]
    commands = ["shipctl", f"ls {bin_directory}"]
    model.set_script(*map(ShellCall, commands), "done")
    project.write_suite(
        build_shell_scenario(*commands, checks=checks, setup=setup),
        requires=["shipctl"],
        env={"SHIP_TOKEN": "${SHIP_TOKEN}"},
        fixtures=[{"from": "ship.toml", "to": "~/.config/ship.toml"}],
    )
    trials = project.run_suite(*ALL_AGENT_FLAGS).json["trials"]
    assert [get_check_statuses(trial) for trial in trials] == [["pass"] * 3] * 3
    assert read_command_outputs(project) == [["port=lisbon [masked]", "shipctl"]] * 3
    assert "made-up-ship-token" not in dump_local_store(project)


@pytest.mark.parametrize("network", [True, False])
def test_server_started_by_setup_runs_until_its_trial_ends(project, model, marker, network):
    project.write_file("server.py", BACKGROUND_SERVER_SOURCE)
    model.set_script(ShellCall(SERVER_REQUEST_COMMAND), "done")
    scenario = build_shell_scenario(
        SERVER_REQUEST_COMMAND,
        checks=[{"type": "verify", "run": SERVER_REQUEST_COMMAND, "stdout": {"contains": "served"}}],
        fixtures=["server.py"],
        setup=f"{sys.executable} server.py {marker}",
    )
    project.write_suite(scenario, requires=[sys.executable], sandbox={"network": network})
    assert project.run_suite(*ALL_AGENT_FLAGS).verdicts == ["pass"] * 3
    assert read_command_outputs(project) == [["served"]] * 3
    assert find_processes_by_marker(marker) == []


def test_server_started_by_setup_is_killed_before_the_next_trial(project, marker):
    # The brackets keep grep from matching its own command line.
    assert_absent_command = f"! grep -qsa '{marker[:-1]}[{marker[-1]}]' /proc/[0-9]*/cmdline"
    project.write_suite(
        build_shell_scenario(setup=f"setsid sleep {marker} &"),
        build_shell_scenario(allowBash=False, setup=assert_absent_command),
    )
    assert project.run_suite(*REFERENCE_AGENT_FLAGS, "--concurrency", 1, "--retries", 0).verdicts == ["pass", "pass"]


@pytest.mark.parametrize(("network", "expected_output"), [(True, "reachable"), (False, "unreachable")])
def test_disabled_network_allows_only_the_model_relay_and_mcp_proxy(project, model, network, expected_output):
    port = model.url.rpartition(":")[2]
    command = f"bash -c ': </dev/tcp/127.0.0.1/{port}' 2>/dev/null && echo reachable || echo unreachable"
    model.set_script(ShellCall(command), McpCall("small", "echo", {"text": "hi"}), "done")
    scenario = build_shell_scenario(command)
    scenario["solution"]["calls"].append({"tool": "echo", "input": {"text": "hi"}})
    project.write_suite(scenario, mcp=build_stdio_server_spec(), sandbox={"network": network})
    assert project.run_suite(*ALL_AGENT_FLAGS).verdicts == ["pass"] * 3
    assert read_command_outputs(project) == [[expected_output]] * 3
    assert [[call["output"] for call in get_mcp_calls(trace)] for trace in project.read_traces()] == [["echo: hi"]] * 3


def test_sigpipe_has_its_default_action_in_a_private_network(project):
    project.write_suite(build_shell_scenario("yes | head -1"), sandbox={"network": False})
    assert project.run_suite(*REFERENCE_AGENT_FLAGS).verdicts == ["pass"]
    assert read_command_outputs(project) == [["y"]]


def test_shell_scenario_is_rejected_when_no_sandbox_is_available(project):
    project.env["PATH"] = str(project.root / "nothing")
    project.write_suite(build_shell_scenario("echo hi"))
    result = project.run_suite(*REFERENCE_AGENT_FLAGS)
    assert result.exit_code == 3
    assert "--sandbox none" in result.stderr
    assert project.run_suite(*REFERENCE_AGENT_FLAGS, "--sandbox", "none").verdicts == ["pass"]
    assert project.read_traces()[0]["provenance"]["sandbox"] is None


def test_suite_with_only_mcp_tools_needs_no_sandbox(project):
    project.env["PATH"] = str(project.root / "nothing")
    project.write_suite({"solution": {"calls": [{"tool": "fail"}], "answer": "done"}}, mcp=build_stdio_server_spec())
    assert project.run_suite(*REFERENCE_AGENT_FLAGS).verdicts == ["pass"]


@pytest.mark.parametrize("network", [True, False])
def test_timeout_kills_all_processes(project, model, marker, network):
    command = build_signal_ignoring_command(marker)
    model.set_script(ShellCall(command))
    scenario = build_shell_scenario(command, timeoutSecs=8, checks=[{"type": "workspace.file", "path": "began"}])
    project.write_suite(scenario, sandbox={"network": network})
    trials = project.run_suite(*ALL_AGENT_FLAGS).json["trials"]
    assert [(trial["verdict"], get_check_statuses(trial)) for trial in trials] == [("fail", ["pass"])] * 3
    assert [trace["ending"] for trace in project.read_traces()] == ["timeout"] * 3
    assert find_processes_by_marker(marker) == []


def test_sigint_kills_all_processes(project, model, marker):
    command = build_signal_ignoring_command(marker)
    model.set_script(ShellCall(command))
    project.write_suite(build_shell_scenario(command, setup=f"setsid sleep {marker} &"))
    process = project.start_cli("run", *ALL_AGENT_FLAGS)
    try:
        wait_until(lambda: len(find_processes_by_marker(f"sleep\0{marker}\0")) >= 9, 60)
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=50)
    finally:
        process.kill()
    assert process.returncode == 130
    assert find_processes_by_marker(marker) == []


def test_version_manager_shim_in_home_directory_finds_its_program(project):
    manager_directory = Path.home() / ".manager"
    program = project.write_file(manager_directory / "versions/1/tool", "#!/bin/sh\necho one\n")
    program.chmod(0o755)
    project.write_file(manager_directory / "shims/tool", f"#!/bin/sh\nexec {program}\n").chmod(0o755)
    project.env["PATH"] = f"{manager_directory}/shims:{os.environ['PATH']}"
    project.write_suite(build_shell_scenario("tool"), requires=["tool"])
    assert project.run_suite(*REFERENCE_AGENT_FLAGS).verdicts == ["pass"]
    assert read_command_outputs(project) == [["one"]]
