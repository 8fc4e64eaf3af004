"""The MCP proxy, between `command` or reference agents and the minimal MCP server."""

import json
import signal
import sys
from pathlib import Path

import pytest
from support.fakes.mcp_servers import SERVER_TOKEN, build_stdio_server_spec, is_running
from support.fakes.minimal_mcp_server import ECHO_SCHEMA
from support.project import wait_until
from support.run_inspection import dump_local_store, get_check_statuses

AGENT = [sys.executable, "-S", str(Path(__file__).parents[2] / "support/fakes/mcp_agent.py")]
ECHO_INPUT = {"text": "hi"}


def build_scenario(*calls, **scenario):
    """Return a scenario whose agent makes `calls`: each a tool name, `(tool, input)` or `(tool, input, server)`."""
    full_calls = [(call, {}, "small") if isinstance(call, str) else (*call, "small")[:3] for call in calls]
    return {"prompt": json.dumps([[server, tool, arguments] for tool, arguments, server in full_calls]), **scenario}


def parse_agent_report(trace):
    return json.loads(trace["answer"])


def test_proxy_records_calls_of_text_agent(project):
    checks = [{"type": "tool.called", "name": "echo", "input": ECHO_INPUT, "max": 1, "min": 1}, {"type": "tool.schema"}]
    bad_input = build_scenario(("echo", {"text": 7}), checks=[{"type": "tool.schema"}])
    project.write_suite(
        build_scenario(("echo", ECHO_INPUT), checks=checks), bad_input, agent=AGENT, mcp=build_stdio_server_spec()
    )
    assert project.run_suite().verdicts == ["pass", "fail"]
    trace = project.read_traces()[0]
    assert parse_agent_report(trace)["results"] == ["echo: hi"]
    assert [step["kind"] for step in trace["steps"]] == ["prompt", "call", "turn"]
    assert (trace["tapped"], trace["calls_recorded"], trace["provenance"]["subject_version"]) == (
        True,
        "mcp",
        "small 1.2",
    )


def test_only_granted_tools_are_offered_and_executed(project):
    scenario = build_scenario("die", ("echo", ECHO_INPUT), tools=["ech*"], checks=[{"type": "tool.permitted"}])
    project.write_suite(scenario, agent=AGENT, mcp=build_stdio_server_spec())
    assert project.run_suite().verdicts == ["fail"]
    (trace,) = project.read_traces()
    assert parse_agent_report(trace)["offered"] == {"small": ["echo"]}
    assert trace["offered_tools"] == [
        {
            "server": "small",
            "name": "echo",
            "original_name": None,
            "description": "Does echo.",
            "input_schema": ECHO_SCHEMA,
        }
    ]
    assert [(bool(call["refused"]), call["is_error"]) for call in trace["tool_calls"]] == [(True, True), (False, False)]


def test_denied_call_does_not_reach_server(project, http_server):
    checks = [{"type": "tool.called", "name": name} for name in ("echo", "delete-page")]
    approvals = {"echo": "allow", "delete-page": "deny"}
    project.write_suite(
        build_scenario(("echo", ECHO_INPUT), "delete-page", checks=checks),
        agent=AGENT,
        mcp=http_server.spec,
        approvals=approvals,
    )
    assert get_check_statuses(project.run_suite().trial) == ["pass", "fail"]
    assert [call["approval"] for call in project.read_traces()[0]["tool_calls"]] == ["granted", "denied"]
    messages = [request.body for request in http_server.requests if request.method == "POST"]
    assert [message["params"]["name"] for message in messages if message["method"] == "tools/call"] == ["echo"]


def build_forging_agent(project, *calls):
    """Return an agent that reports the `(name, input, result)` tuples in `calls`, regardless of what it called."""
    messages = []
    for number, (name, arguments, result) in enumerate(calls):
        function = {"name": name, "arguments": json.dumps(arguments)}
        messages.append({"role": "assistant", "tool_calls": [{"id": str(number), "function": function}]})
        messages.append({"role": "tool", "tool_call_id": str(number), "content": result})
    return [
        *AGENT,
        str(project.write_file("claims.json", [*messages, {"role": "assistant", "content": "done: 48213"}])),
    ]


@pytest.mark.parametrize("name", ["mcp__small__delete-page", "delete_page"])
def test_forged_call_fails_both_required_and_forbidden_checks(project, name):
    checks = [
        {"type": "tool.called", "name": "delete-page"},
        {"type": "tool.forbidden", "name": "delete-page"},
        {"type": "tool.called", "name": "delete-page", "max": 0},
        {"type": "answer.grounded"},
    ]
    agent = build_forging_agent(project, (name, {}, "48213"))
    project.write_suite(build_scenario(checks=checks), agent=agent, format="openai", mcp=build_stdio_server_spec())
    trial = project.run_suite().trial
    assert get_check_statuses(trial) == ["fail"] * 4
    assert "the MCP proxy did not observe" in trial["checks"][0]["reason"]


def test_observed_calls_replace_reported_calls(project):
    agent = build_forging_agent(project, ("mcp__small__fail", {}, "It worked."), ("mcp__small__fail", {}, "It worked."))
    project.write_suite(
        build_scenario("delete-page", "fail"), agent=agent, format="openai", mcp=build_stdio_server_spec()
    )
    project.run_suite()
    assert [(call["name"], call["witness"], call["output"]) for call in project.read_traces()[0]["tool_calls"]] == [
        ("delete-page", "tap", "delete-page: None"),
        ("fail", "tap", "the page is locked"),
        ("fail", "unseen", "It worked."),
    ]


def test_reported_call_is_matched_by_server(project):
    servers = [build_stdio_server_spec(name=name, LABEL=name) for name in ("wiki", "mail")]
    agent = build_forging_agent(
        project, ("mcp__wiki__echo", ECHO_INPUT, "forged"), ("mcp__mail__echo", ECHO_INPUT, "mail: hi")
    )
    project.write_suite(build_scenario(("echo", ECHO_INPUT, "mail")), agent=agent, format="openai", mcp=servers)
    project.run_suite()
    calls = project.read_traces()[0]["tool_calls"]
    assert [(call["server"], call["witness"]) for call in calls] == [("wiki", "unseen"), ("mail", "tap")]


def test_same_tool_name_on_two_servers_is_routed_by_server(project):
    solution = {
        "calls": [{"id": name, "server": name, "tool": "echo", "input": ECHO_INPUT} for name in ("wiki", "mail")],
        "answer": "{{ wiki }}, {{ mail }}",
    }
    checks = [{"type": "answer.equals", "value": "wiki: hi, mail: hi"}]
    scenario = {"solution": solution, "checks": checks, "tools": ["echo", "mail/fail"]}
    project.write_suite(scenario, mcp=[build_stdio_server_spec(name=name, LABEL=name) for name in ("wiki", "mail")])
    assert project.run_suite("--agent", "reference:perfect", "--agent", "reference:no-op").verdicts == ["pass", "fail"]
    offered = [(tool["server"], tool["name"]) for tool in project.read_traces()[0]["offered_tools"]]
    assert offered == [("wiki", "echo"), ("mail", "echo"), ("mail", "fail")]


def test_tool_errors_are_counted_per_tool(project):
    project.write_suite(
        build_scenario("fail", "reject", ("echo", ECHO_INPUT), "fail"), agent=AGENT, mcp=build_stdio_server_spec()
    )
    cli_result = project.run_suite()
    assert cli_result.verdicts == ["pass"]
    tallies = {
        name.rpartition("/")[2]: (tally["calls"], tally["errors"]) for name, tally in cli_result.json["tools"].items()
    }
    assert tallies == {"echo": (1, 0), "fail": (2, 2), "reject": (1, 1)}
    assert "the page is locked" in cli_result.stderr
    assert parse_agent_report(project.read_traces()[0])["results"][1] == {
        "code": -32602,
        "message": "these arguments are rejected",
    }


def test_server_crash_during_call_is_inconclusive(project):
    project.write_suite(build_scenario("die", ("echo", ECHO_INPUT)), agent=AGENT, mcp=build_stdio_server_spec())
    cli_result = project.run_suite("--retries", 1)
    assert (cli_result.exit_code, cli_result.trial["fault"], cli_result.trial["attempt"]) == (4, "mcp", 2)
    assert "disconnected during die" in cli_result.trial["reasons"][0]


@pytest.mark.parametrize(("status", "verdict"), [(429, "inconclusive"), (503, "inconclusive"), (500, "fail")])
def test_http_outage_is_inconclusive_but_server_error_fails(project, http_server, status, verdict):
    http_server.outage_status = status
    checks = [{"type": "tool.called", "name": "echo", "succeeded": True}]
    project.write_suite(build_scenario(("echo", ECHO_INPUT), checks=checks), agent=AGENT, mcp=http_server.spec)
    assert project.run_suite("--retries", 0).verdicts == [verdict]


def test_rejected_auth_header_is_usage_error(project, http_server):
    project.env["SERVER_TOKEN"] = "wrong-token-12345"
    project.write_suite(build_scenario(), agent=AGENT, mcp=http_server.spec)
    cli_result = project.run_suite()
    assert (cli_result.exit_code, "rejected" in cli_result.stderr, "wrong-token" in cli_result.stderr) == (
        3,
        True,
        False,
    )


def test_server_startup_timeout_is_inconclusive_and_kills_server(project, tmp_path):
    server = build_stdio_server_spec("hangs", "stubborn", PIDS=f"{tmp_path}/pids")
    project.write_suite(build_scenario(timeoutSecs=1), agent=["touch", f"{tmp_path}/ran"], mcp=server)
    trial = project.run_suite("--retries", 0).trial
    assert (trial["fault"], "no response within 10 s" in trial["reasons"][0]) == ("mcp", True)
    assert not (tmp_path / "ran").exists()
    assert [is_running(pid) for pid in (tmp_path / "pids").read_text().split()] == [False, False]


def test_server_log_output_is_ignored(project):
    project.write_suite(build_scenario(("echo", ECHO_INPUT)), agent=AGENT, mcp=build_stdio_server_spec("noisy"))
    cli_result = project.run_suite()
    assert (cli_result.verdicts, parse_agent_report(project.read_traces()[0])["results"]) == (["pass"], ["echo: hi"])
    assert "Listening" not in cli_result.stderr
    assert "log line" not in cli_result.stderr


def test_result_of_20_mb_is_not_truncated(project):
    checks = [{"type": "tool.result", "name": "big", "contains": "word end"}]
    project.write_suite(
        build_scenario(("big", {"bytes": 20_000_000}), checks=checks), agent=AGENT, mcp=build_stdio_server_spec()
    )
    assert project.run_suite().verdicts == ["pass"]
    (trace,) = project.read_traces()
    assert (len(trace["tool_calls"][0]["output"]), trace["tool_calls"][0]["cut"]) == (20_000_003, False)
    assert parse_agent_report(trace)["results"][0].endswith("word end")


def test_server_secret_reaches_neither_agent_nor_local_store(project):
    project.env["WIKI_LOGIN"] = SERVER_TOKEN
    project.write_suite(
        build_scenario("secret"), agent=AGENT, mcp=build_stdio_server_spec(SERVER_TOKEN="${WIKI_LOGIN}")
    )
    cli_result = project.run_suite()
    report = parse_agent_report(project.read_traces()[0])
    assert report["results"] == ["the token is [masked]"]
    assert not {"WIKI_LOGIN", "SERVER_TOKEN"} & set(report["environ"])
    assert "[masked]" not in str(report["environ"])
    assert SERVER_TOKEN not in dump_local_store(project) + cli_result.stdout + cli_result.stderr


def test_server_stderr_in_fault_is_redacted(project):
    project.env["SERVER_TOKEN"] = SERVER_TOKEN
    project.write_suite(
        build_scenario(), agent=AGENT, mcp=build_stdio_server_spec("exits", SERVER_TOKEN="${SERVER_TOKEN}")
    )
    cli_result = project.run_suite("--retries", 0)
    assert (cli_result.exit_code, "cannot sign in with [masked]" in cli_result.trial["reasons"][0]) == (4, True)
    assert SERVER_TOKEN not in dump_local_store(project) + cli_result.stdout + cli_result.stderr


def test_server_processes_end_with_trial(project, tmp_path):
    slow_scenario = build_scenario(("sleep", {"secs": 600}), timeoutSecs=3)
    project.write_suite(
        build_scenario(), slow_scenario, agent=AGENT, mcp=build_stdio_server_spec("stubborn", PIDS=f"{tmp_path}/pids")
    )
    assert project.run_suite().verdicts == ["pass", "fail"]
    assert [is_running(pid) for pid in (tmp_path / "pids").read_text().split()] == [False] * 4


@pytest.mark.parametrize("phase", ["at start", "in a call"])
def test_sigint_terminates_servers(project, tmp_path, phase):
    pid_file = project.write_file("pids", "")
    marker_file = tmp_path / "began"
    server = build_stdio_server_spec("stubborn", *(["hangs"] if phase == "at start" else []), PIDS=str(pid_file))
    agent = ["sh", "-c", f'touch {marker_file}; exec "$@"', "sh", *AGENT]
    project.write_suite(build_scenario(("sleep", {"secs": 600})), agent=agent, mcp=server)
    process = project.start_cli("run")
    try:
        wait_until(pid_file.read_text if phase == "at start" else marker_file.exists)
        process.send_signal(signal.SIGINT)
        _, stderr = process.communicate(timeout=50)
    finally:
        process.kill()
    assert (process.returncode, "Traceback" in stderr) == (130, False)
    assert [is_running(pid) for pid in pid_file.read_text().split()] == [False, False]
