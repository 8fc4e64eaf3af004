"""The child process in which `evals audit` runs solutions: no network, no secrets, and no `fork` of the caller."""

import signal
import subprocess
import sys
import threading
import warnings

import pytest
from support.fakes.mcp_servers import SERVER_TOKEN, HttpMcpServer, build_stdio_server_spec
from support.in_process import set_environment
from support.project import wait_until

from trace_evals.contract import Check, Evidence, Finding, UsageError
from trace_evals.contract.checks.base import CHECK_TYPES
from trace_evals.runner.trial.collectors import COLLECTORS
from trace_evals.tools import api

ECHO_SCENARIO = {
    "checks": [
        {"type": "tool.called", "name": "echo", "input": {"text": "hi"}},
        {"type": "tool.result", "contains": "hi"},
    ],
    "solution": {"calls": [{"tool": "echo", "input": {"text": "hi"}}], "answer": "done"},
}
DISABLE_NETWORK_ISOLATION = """
    from trace_evals.backend.process import network_namespace

    network_namespace.isolate_network = lambda: False
"""


def audit_single_scenario(project, **options):
    (scenario_audit,) = api.audit(root=project.root, **options).scenarios
    return scenario_audit


def test_live_server_is_replaced_by_cassette_and_never_contacted(project, monkeypatch):
    set_environment(monkeypatch, {"SERVER_TOKEN": SERVER_TOKEN})
    cassette_directory = project.root / "recordings"
    with HttpMcpServer() as server:
        project.write_suite(ECHO_SCENARIO, mcp=server.spec)
        audit = audit_single_scenario(project, sandbox="none")
        assert (audit.status, server.requests) == ("not-audited", [])
        assert "live service" in audit.reasons[0]

        with monkeypatch.context() as recording:
            recording.setenv("EVALS_HOME", str(project.root / "other-store"))
            api.run(root=project.root, agents="reference:perfect", record=True, cassettes=cassette_directory)
        request_count = len(server.requests)
        audit = audit_single_scenario(project, cassettes=cassette_directory)
        assert (audit.status, audit.sources, len(server.requests)) == ("clean", ["solution"], request_count)


def test_stdio_server_with_secrets_is_started_only_with_live(project, monkeypatch):
    set_environment(monkeypatch, {"SERVER_TOKEN": SERVER_TOKEN})
    pid_file = project.root / "pids"
    project.write_suite(ECHO_SCENARIO, mcp=build_stdio_server_spec(PIDS=str(pid_file), SERVER_TOKEN="${SERVER_TOKEN}"))
    assert (audit_single_scenario(project).status, pid_file.exists()) == ("not-audited", False)
    assert (audit_single_scenario(project, live=True).status, pid_file.exists()) == ("clean", True)
    project.write_suite(ECHO_SCENARIO, mcp=build_stdio_server_spec())
    assert audit_single_scenario(project).status == "clean"


def test_command_that_needs_network_is_blocked_and_not_audited(project):
    with HttpMcpServer() as server:
        port = server.url.rpartition(":")[2]
        script = f"import http.client; http.client.HTTPConnection('127.0.0.1', {port}).request('GET', '/')"
        send_request = f'{sys.executable} -S -c "{script}" 2>/dev/null'
        checks = [{"type": "command.last", "exitCode": 0}]
        project.write_suite(
            {"checks": checks, "solution": {"calls": [{"run": send_request}]}},
            {"checks": checks, "solution": {"calls": [{"run": "true"}]}, "setup": send_request},
            {"checks": checks, "solution": {"calls": [{"run": "false"}]}},
        )
        audits = api.audit(root=project.root).scenarios
        assert server.requests == []
        assert subprocess.run(send_request, shell=True).returncode == 0
    assert [audit.status for audit in audits] == ["not-audited", "not-audited", "fails-its-solution"]
    assert all("needs the network" in audit.reasons[0] for audit in audits[:2])


def test_commands_need_a_sandbox_or_live_without_network_isolation(project, monkeypatch):
    startup_module = project.write_file("startup/sitecustomize.py", DISABLE_NETWORK_ISOLATION)
    monkeypatch.setenv("PYTHONPATH", str(startup_module.parent))
    scenario = {"checks": [{"type": "verify", "run": "test -f a"}], "solution": {"calls": [{"run": "touch a"}]}}
    project.write_suite(scenario, scenario | {"allowBash": True})
    assert [audit.status for audit in api.audit(root=project.root).scenarios] == ["clean", "clean"]
    audit = audit_single_scenario(project, scenarios="s1", sandbox="none")
    assert (audit.status, "--live" in audit.reasons[0]) == ("not-audited", True)
    assert audit_single_scenario(project, scenarios="s1", sandbox="none", live=True).status == "clean"


def test_verify_with_secret_is_not_run_and_requires_stored_idle_trial(project, monkeypatch):
    set_environment(monkeypatch, {"SHIP_TOKEN": SERVER_TOKEN})
    checks = [{"type": "verify", "run": "echo run >>{{root}}/verified; test -f shipped"}]
    project.write_suite({"checks": checks}, agent="touch shipped", env={"SHIP_TOKEN": "${SHIP_TOKEN}"})
    api.run(root=project.root)
    audit = audit_single_scenario(project)
    assert audit.status == "not-audited"
    assert "reference:no-op" in audit.reasons[0]
    api.run(root=project.root, agents="reference:no-op")
    assert (audit_single_scenario(project).status, (project.root / "verified").read_text()) == ("clean", "run\nrun\n")


def test_actor_unknown_to_fake_server_is_not_audited(project):
    calls = [{"tool": "call-actor", "input": {"actor": "acme/own", "input": {}}}]
    scenario = {"tools": ["call-actor"], "checks": [{"type": "subject.used"}], "solution": {"calls": calls}}
    project.write_suite(scenario, subject="acme/own", subjectKind="actor")
    audit = audit_single_scenario(project)
    assert audit.status == "not-audited"
    assert "the fake 'apify' server has no data" in audit.reasons[0]


def test_multithreaded_caller_can_use_locally_defined_check_and_collector(project, monkeypatch):
    class MarkerCheck(Check):
        def evaluate(self, context):
            return Finding(context.trace.evidence.extra["has_marker"], "tested the marker file")

    def collect_marker(trial, transcript):
        return Evidence(extra={"has_marker": trial.shell("test -f marker").exit_code == 0})

    monkeypatch.setitem(CHECK_TYPES, "marker.exists", MarkerCheck)
    monkeypatch.setitem(COLLECTORS, "marker", collect_marker)
    scenario = {"checks": [{"type": "marker.exists"}], "solution": {"calls": [{"run": "touch marker"}]}}
    project.write_suite(scenario, evidence=["marker"])
    stop_thread = threading.Event()
    threading.Thread(target=stop_thread.wait).start()
    try:
        with warnings.catch_warnings(record=True, action="always") as caught_warnings:
            audit = audit_single_scenario(project)
    finally:
        stop_thread.set()
    assert (audit.status, audit.sources) == ("clean", ["solution"])
    assert not any("fork" in str(warning.message) for warning in caught_warnings)


def test_unpicklable_collector_raises_usage_error(project, monkeypatch):
    lock = threading.Lock()
    monkeypatch.setitem(COLLECTORS, "lock", lambda trial, transcript: Evidence(extra={"locked": lock.locked()}))
    project.write_suite({"solution": {"answer": "done"}}, evidence=["lock"])
    with pytest.raises(UsageError, match="the profile's 'plugins'"):
        api.audit(root=project.root)


def test_interrupt_stops_child_process_after_its_cleanup(project, tmp_path_factory):
    temp_directory = tmp_path_factory.mktemp("tmp")
    project.env["TMPDIR"] = str(temp_directory)
    scenario = {"setup": "touch {{root}}/started; sleep 60", "cleanup": "touch {{root}}/cleaned"}
    project.write_suite(scenario | {"solution": {"answer": "done"}})
    process = project.start_cli("audit", "--live")
    wait_until((project.root / "started").exists, 120)
    process.send_signal(signal.SIGINT)
    _, stderr = process.communicate(timeout=30)
    assert process.returncode == 130
    assert "Traceback" not in stderr
    assert (project.root / "cleaned").exists()
    assert list(temp_directory.iterdir()) == []
