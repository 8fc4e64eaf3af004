"""End-to-end tests of the `evals` commands."""

import os
import pty

import pytest
from support.builders.claude_events import (
    INIT_EVENT,
    build_call_events,
    build_replay_command,
    build_result_event,
    to_json_lines,
)


def test_init_writes_valid_passing_suite_and_never_overwrites_it(project):
    assert project.run_cli("init").exit_code == 0
    assert project.run_cli("validate").stdout == "example: valid, 1 scenario\n"
    assert project.run_suite().verdicts == ["pass"]
    profile = project.write_file("profiles/example.yaml", "name: example # mine")
    assert project.run_cli("init").exit_code == 3
    assert profile.read_text() == "name: example # mine"


def test_run_json_has_documented_keys(project):
    stream = (
        INIT_EVENT,
        *build_call_events(1, "mcp__shop__find", {"q": "x"}, "nothing", is_error=True),
        build_result_event(),
    )
    project.write_suite(
        {},
        {"checks": [{"type": "tool.called", "name": "buy"}]},
        agent=build_replay_command(project, *stream),
        format="claude-code",
    )
    result = project.run_suite("--repeats", 2)
    assert result.json == project.run_cli("show", "latest", "--json").json
    assert result.json["counts"] == {"pass": 2, "fail": 2, "wrong-subject": 0, "inconclusive": 0}
    agent = result.json["agents"][0]
    assert (agent["agent"], agent["pass_rate"], agent["pass_hat_k"]) == ("mine", 0.5, [0.5, 0.5])
    assert agent["interval"] == pytest.approx([0.0945, 0.9055], abs=1e-4)
    failed_trial = result.json["trials"][3]
    assert (failed_trial["scenario"], failed_trial["trial"], failed_trial["fix_area"]) == ("s2", 2, "discoverability")
    assert {"id", "status", "reason"} <= failed_trial["checks"][0].keys()
    trace = project.read_traces()[0]
    assert (trace["answer"], trace["ending"], trace["usage"]["input_tokens"]) == ("done", "completed", 100)
    expected_call = {
        "id": "t1",
        "name": "find",
        "server": "shop",
        "input": {"q": "x"},
        "output": "nothing",
        "is_error": True,
    }
    assert expected_call.items() <= trace["tool_calls"][0].items()


def test_summary_shows_rates_reasons_fix_areas_tool_errors_and_cost(project):
    stream = (
        INIT_EVENT,
        *build_call_events(1, "mcp__shop__find"),
        *build_call_events(2, "mcp__shop__buy", output="out of stock", is_error=True),
        build_result_event(),
    )
    find_scenario = {"skill": "find", "checks": [{"type": "subject.used", "value": "browse"}]}
    profile = {"subjectKind": "mcp-tool", "wrongSubjectLabel": "wrong-tool"}
    project.write_suite(
        find_scenario, {"skill": "use"}, agent=build_replay_command(project, *stream), format="claude-code", **profile
    )
    stdout = project.run_cli("run").stdout
    for expected in (
        "WRONG-TOOL s1 (fix: discoverability)",
        'expected "browse" to be run',
        "Tool buy: 2 of 2 calls failed, such as: out of stock",
        "Passed     1/2 = 50% (95% interval 9% to 91%), 0 inconclusive",
        "Found      0/1",
        "Works      1/1",
        "tokens 200 in, 40 out; $0.0200",
    ):
        assert expected in stdout


def test_show_escapes_control_codes_and_ci_commands_in_agent_output(project):
    unsafe_text = "\x1b]0;title\x07\x1b[31m[bold]red[/bold]\n::error::forged ##[error]forged"
    project.write_suite(
        agent=build_replay_command(
            project, INIT_EVENT, *build_call_events(1, output=unsafe_text), build_result_event(unsafe_text)
        ),
        format="claude-code",
    )
    output = project.run_cli("run").stdout + project.run_cli("show", "latest", "--scenario", "s1").stdout
    assert "user     │ Do it." in output and "call     │ Bash true" in output and "[bold]red[/bold]" in output
    assert "\x1b" not in output and "\x07" not in output and "##[" not in output
    assert not any(line.lstrip().startswith("::") for line in output.splitlines())


@pytest.mark.parametrize(
    ("arguments", "expected_ids"),
    [
        (["--tag", "fast"], ["s1", "other"]),
        (["--owner", "crew"], ["other"]),
        (["--subject", "thing", "--tag", "fast"], ["s1"]),
        (["--scenario", "s*"], ["s1", "s2"]),
        (["--limit", 1], ["other"]),
        (["scenarios/demo/team/thing.yaml"], ["s1", "s2"]),
        (["scenarios/demo/crew"], ["other"]),
    ],
)
def test_filters_select_matching_scenarios_and_mark_run_as_partial(project, arguments, expected_ids):
    project.write_suite({"tags": ["fast"]}, {}, agent="echo done")
    scenario = {"id": "other", "prompt": "Go.", "checks": [{"type": "contains", "value": "done"}]}
    project.write_file(
        "scenarios/demo/crew/gadget.yml", {"subject": "gadget", "tags": ["fast"], "scenarios": [scenario]}
    )
    result = project.run_suite(*arguments)
    assert sorted(trial["scenario"] for trial in result.json["trials"]) == sorted(expected_ids)
    assert result.json["full"] is False


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "--suite", "dmeo"], "did you mean 'demo'"),
        (["run", "--tag", "none"], "matches nothing"),
        (["run", "--agent", "claude"], "did you mean 'claude-code'"),
        (["run", "--repeats", "0"], "at least 1"),
        (["run", "--repeats", "many"], "--repeats"),
        (["run", "--repeat", "2"], "--repeats"),
        (["run", "absent.yaml"], "no such file"),
        (["run", "--root", "absent"], "no such directory"),
        (["run", "--resume", "latest"], "no run"),
        (["run", "--rehearse"], "no 'solution'"),
        (["show", "nope"], "no run 'nope'"),
        (["import", "profiles/demo.yaml", "--format", "claude"], "did you mean 'claude-code'"),
        (["import", "absent.jsonl", "--format", "text"], "absent.jsonl"),
        (["import", "profiles", "--format", "text"], "profiles"),
        (["rnu"], "run"),
    ],
)
def test_invalid_usage_exits_3_with_message_and_json_error(project, arguments, message):
    project.write_suite(agent="echo done")
    result = project.run_cli(*arguments, "--json")
    assert result.exit_code == 3 and message in result.stderr and message in result.json["error"]


def test_preflight_lists_every_missing_requirement_and_starts_no_agent(project):
    server = {"name": "shop", "command": "no-such-server"}
    agents = [{"name": "a", "command": "touch {{root}}/ran"}, {"name": "b", "command": ["./agent.sh"]}]
    project.write_suite(
        {"expected": "x"}, mcp=server, requires=["no-such-tool"], env={"T": "${SHOP_TOKEN}"}, agents=agents
    )
    project.env = {"PATH": "/nowhere"}
    result = project.run_suite("--agent", "a", "--agent", "b", "--agent", "codex")
    assert result.exit_code == 3 and not (project.root / "ran").exists()
    for missing in (
        "SHOP_TOKEN",
        "no-such-server",
        "no-such-tool",
        "{{root}}/agent.sh",
        "@openai/codex",
        "OPENAI_API_KEY",
        "--no-judge",
    ):
        assert missing in result.stderr
    assert project.run_cli("doctor", "--suite", "demo").exit_code == 3


def test_live_run_of_shipped_suite_without_keys_suggests_rehearse(project):
    result = project.run_cli("run", "--suite", "store-actors")
    assert result.exit_code == 3
    assert "APIFY_TOKEN" in result.stderr and "ANTHROPIC_API_KEY" in result.stderr and "--rehearse" in result.stderr


def test_recheck_uses_new_checks_and_starts_no_agent(project):
    agent = "echo ran >> {{root}}/log; echo done"
    project.write_suite({}, {}, agent=agent)
    project.run_suite()
    project.write_suite(
        {"checks": [{"type": "contains", "value": "x"}]}, {"checks": [{"type": "verify", "run": "true"}]}, agent=agent
    )
    result = project.run_cli("recheck", "latest", "--json")
    assert (result.exit_code, result.verdicts, result.json["changed"]) == (1, ["fail", "inconclusive"], 2)
    assert project.run_cli("show", "--json").verdicts == result.verdicts
    assert (project.root / "log").read_text() == "ran\nran\n"


def test_import_grades_with_scenario_and_notes_missing_proxy(project):
    project.write_suite({"checks": [{"type": "tool.called", "name": "find"}]}, agent="true")
    path = project.write_file(
        "saved.jsonl", to_json_lines(INIT_EVENT, *build_call_events(1, "mcp__shop__find"), build_result_event())
    )
    result = project.run_cli("import", path, "--format", "claude-code", "--scenario", "s1", "--json")
    assert (result.exit_code, result.json["tapped"], result.json["tool_calls"][0]["name"]) == (0, False, "find")
    assert "reported by the agent" in result.json["notes"][0]
    assert project.run_cli("show", "--json").verdicts == ["pass"]


def test_list_reports_invalid_suite_and_finds_project_from_subdirectory(project):
    project.write_suite(agent="echo done")
    project.write_file("profiles/broken.yaml", "name: [")
    result = project.run_suite("--suite", "demo")
    project.root = project.root / "scenarios/demo"
    listing = project.run_cli("list").stdout
    assert (
        "broken: 1 error" in listing
        and "store-actors: 24 scenarios (shipped)" in listing
        and result.json["run"] in listing
    )


def test_progress_is_live_on_terminal_and_plain_on_pipe(project):
    project.write_suite(agent="echo done")
    project.env = {"TERM": "xterm", "CI": ""}
    assert "[1/1] pass s1" in project.run_cli("run").stderr
    master_fd, terminal_fd = pty.openpty()
    project.start_cli("run", stderr=terminal_fd).communicate(timeout=60)
    output = os.read(master_fd, 65536).decode()
    assert "\x1b[" in output and "1 pass" in output


@pytest.mark.parametrize(
    ("command", "exit_code"), [("no-such-agent --json", 3), ("cd . && echo done", 0), ("f () { echo done; }; f", 0)]
)
def test_shell_command_is_rejected_only_if_its_first_program_is_missing(project, command, exit_code):
    project.write_suite(agent=command)
    assert project.run_suite("--no-report").exit_code == exit_code
