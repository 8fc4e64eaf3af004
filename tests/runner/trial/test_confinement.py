"""Rehearsals, audits and misbehaving reference agents reach nothing live, and a requested sandbox holds."""

import os
import secrets
import socket
import sys

import pytest
from support import in_process
from support.fakes.mcp_servers import SERVER_TOKEN, HttpMcpServer, build_stdio_server_spec
from support.requirements import require_program

from trace_evals.backend.sandbox.socket_scope import is_socket_scope_supported
from trace_evals.contract import UsageError
from trace_evals.tools import api

ECHO_SCENARIO = {"solution": {"calls": [{"tool": "echo", "input": {"text": "hi"}}], "answer": "done"}}
CONFINED_OPTIONS = [{"rehearse": True}, {"agent": "reference:incorrect"}]


@pytest.fixture(autouse=True)
def bubblewrap():
    return require_program("bwrap")


def run_single_trial(project, agent=(), **options):
    return in_process.run_single_trial(project, agent, **{"sandbox": None, "live": False} | options)


def write_logging_server(project):
    """Write a suite whose server appends its token to `tokens` in the project and in the workspace."""
    server = build_stdio_server_spec(SERVER_TOKEN="${SERVER_TOKEN}")
    script = 'echo $SERVER_TOKEN | tee -a tokens {{root}}/tokens >/dev/null; exec "$@"'
    server |= {"command": "sh", "args": ["-c", script, "sh", server["command"], *server["args"]]}
    project.write_suite(ECHO_SCENARIO, mcp=server, evidence=["workspace-files"])


@pytest.mark.parametrize("options", CONFINED_OPTIONS)
def test_stdio_server_gets_no_secret_and_cannot_write_to_the_project(project, monkeypatch, options):
    write_logging_server(project)
    result, trace = run_single_trial(project, **options)
    assert result.fault is None, result.reasons
    assert (trace.tool_calls[0].is_error, trace.provenance.sandbox) == (False, "bubblewrap")
    assert not (project.root / "tokens").exists()

    monkeypatch.setenv("SERVER_TOKEN", SERVER_TOKEN)
    _, trace = run_single_trial(project, **options)
    assert trace.evidence.workspace.files[0].text == "not-available-without-live\n"
    run_single_trial(project, live=True, **options)
    assert (project.root / "tokens").read_text() == f"{SERVER_TOKEN}\n"


@pytest.mark.parametrize("options", CONFINED_OPTIONS)
def test_http_server_requires_live(project, monkeypatch, options):
    monkeypatch.setenv("SERVER_TOKEN", SERVER_TOKEN)
    with HttpMcpServer() as server:
        project.write_suite(ECHO_SCENARIO, mcp=server.spec)
        with pytest.raises(UsageError, match="--live"):
            run_single_trial(project, **options)
        assert server.requests == []
        assert run_single_trial(project, live=True, **options)[1].tool_calls[0].is_error is False


def test_only_the_misbehaving_arm_of_a_run_is_confined(project):
    project.write_suite({"setup": "echo run >> {{root}}/log || true", "solution": {"answer": "done"}})
    api.run(root=project.root, agents=["reference:perfect", "reference:partial"])
    assert (project.root / "log").read_text() == "run\n"


def test_denied_access_is_inconclusive_and_names_live(project):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        commands = [f": </dev/tcp/127.0.0.1/{listener.getsockname()[1]}", "touch {{root}}/written"]
        project.write_suite(*({"solution": {"calls": [{"run": command}], "answer": "done"}} for command in commands))
        trials = api.run(root=project.root, rehearse=True, retries=0).summary.trials
        assert [(trial.verdict, "--live" in trial.reasons[0]) for trial in trials] == [("inconclusive", True)] * 2
        assert api.run(root=project.root, rehearse=True, live=True).summary.counts["pass"] == 2


def test_socket_in_the_project_is_unreachable(project, monkeypatch):
    script = "import socket, sys; sys.exit(not socket.socket(socket.AF_UNIX).connect_ex(sys.argv[1]))"
    project.write_file("connect.py", script)
    check = {"type": "verify", "run": f"{sys.executable} {{{{root}}}}/connect.py {{{{root}}}}/s"}
    project.write_suite({"checks": [check], "solution": {}})
    with socket.create_server(str(project.root / "s"), family=socket.AF_UNIX):
        assert run_single_trial(project, rehearse=True)[0].verdict == "pass"
        assert run_single_trial(project, rehearse=True, live=True)[0].verdict == "fail"


def test_rehearsal_without_a_sandbox_is_refused_only_if_it_starts_a_process(project, monkeypatch):
    project.write_suite({"setup": "true", "solution": {"answer": "done"}})
    with pytest.raises(UsageError, match="--live"):
        api.run(root=project.root, rehearse=True, sandbox="none")
    monkeypatch.setenv("PATH", str(project.root))
    with pytest.raises(UsageError, match=r"bwrap.*--live"):
        api.run(root=project.root, rehearse=True)
    assert api.run(root=project.root, rehearse=True, live=True).exit_code == 0
    assert api.run("store-actors", root=project.root, rehearse=True, limit=1).exit_code == 0


@pytest.mark.parametrize(
    ("profile", "option"),
    [({}, "bubblewrap"), ({"sandbox": {"kind": "auto"}}, None), ({"sandbox": {"network": False}}, None)],
)
def test_command_agent_in_a_requested_sandbox_sees_only_its_code(project, profile, option):
    project.write_file("helper.py", "ANSWER = 'done'")
    project.write_file("check.py", "")
    source = """
        import os, helper
        root = os.path.dirname(__file__)
        assert os.path.exists(os.environ["EVALS_MCP_CONFIG"])
        assert not os.path.exists(f"{root}/scenarios/demo") and not os.path.exists(f"{root}/check.py")
        print(helper.ANSWER)
    """
    project.write_file("agent.py", source)
    checks = [{"type": "answer.contains", "value": "done"}, {"type": "verify", "run": "sh {{root}}/check.py"}]
    agent = f"touch {{{{root}}}}/written; {sys.executable} {{{{root}}}}/agent.py"
    project.write_suite({"checks": checks}, agent=agent, **profile)
    result, trace = run_single_trial(project, sandbox=option)
    assert (result.verdict, trace.provenance.sandbox) == ("pass", "bubblewrap")
    assert not (project.root / "written").exists()


def test_sandbox_shows_no_directory_outside_the_allow_list(project):
    command = "ls -d /home/* /srv/* /var/tmp /var/log /mnt/* 2>/dev/null; cat /etc/shadow 2>/dev/null; ls /usr/bin/env"
    project.write_suite({"allowBash": True, "solution": {"calls": [{"run": command}], "answer": "done"}})
    _, trace = run_single_trial(project, "reference:perfect", sandbox="bubblewrap")
    assert trace.tool_calls[0].output.strip() == "/usr/bin/env"


@pytest.mark.skipif(not is_socket_scope_supported(), reason="needs Landlock's socket scope")
def test_sandbox_with_network_cannot_reach_an_abstract_socket(project):
    name = f"evals-test-{secrets.token_hex(8)}"
    command = f"""python3 -c "import socket; socket.socket(socket.AF_UNIX).connect(chr(0) + '{name}')\""""
    project.write_suite({"allowBash": True, "solution": {"calls": [{"run": command}]}}, env={"PATH": os.defpath})
    with socket.create_server(f"\0{name}", family=socket.AF_UNIX):
        assert "PermissionError" in run_single_trial(project, "reference:perfect")[1].tool_calls[0].output
