"""The real Claude Code and Codex CLIs, run with `evals run` against a scripted model."""

import json
import socket
from pathlib import Path

import pytest
from support.agent_clis import ALL_MODES, CLAUDE_AND_CODEX, SUBTASK, build_agent_flags, build_delegation_steps
from support.fakes.mcp_servers import SERVER_TOKEN, build_stdio_server_spec
from support.fakes.scripted_model import (
    API_KEY,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    BuiltinCall,
    HttpError,
    McpCall,
    NoResponse,
    ShellCall,
    extract_tool_names,
    extract_user_texts,
)
from support.requirements import NPM_BIN
from support.run_inspection import dump_local_store, get_command_calls, get_mcp_calls

ECHO_CALL = McpCall("small", "echo", {"text": "hi"})
ECHO_CHECKS = [{"type": "tool.called", "name": "echo", "succeeded": True}]
# Long enough for a CLI to start and make a call on a busy machine.
SHORT_TIMEOUT = {"timeoutSecs": 12}


def test_server_auth_header_reaches_server_but_not_agent(project, model, http_server):
    model.set_script(ECHO_CALL, lambda history: "done" if "echo: hi" in history else "no result")
    project.write_suite({"checks": [*ECHO_CHECKS, {"type": "answer.equals", "value": "done"}]}, mcp=http_server.spec)
    cli_result = project.run_suite(*build_agent_flags(ALL_MODES))
    assert (cli_result.exit_code, cli_result.verdicts) == (0, ["pass"] * 3)
    for trace in project.read_traces():
        assert [(call["name"], call["witness"]) for call in get_mcp_calls(trace)] == [("echo", "tap")]
        assert (trace["usage"]["input_tokens"], trace["usage"]["output_tokens"]) == (
            2 * INPUT_TOKENS,
            2 * OUTPUT_TOKENS,
        )
        assert trace["usage"]["cost_usd"] > 0
        assert trace["usage"]["cost_estimated"] == trace["agent"].startswith("codex")
        assert trace["provenance"]["model"]
        assert trace["provenance"]["agent_version"]
    assert SERVER_TOKEN not in str(model.requests) + dump_local_store(project)


def test_tool_errors_and_refusals_reach_model_and_trace(project, model):
    model.set_script(*(McpCall("my-wiki", tool) for tool in ("fail", "reject", "delete-page", "secret")), "done")
    scenario = {"tools": ["fail", "reject", "delete-page"]}
    project.write_suite(scenario, mcp=build_stdio_server_spec(name="my-wiki"), approvals={"delete-page": "deny"})
    assert project.run_suite(*build_agent_flags(ALL_MODES)).verdicts == ["pass"] * 3
    for trace in project.read_traces():
        proxied_calls = [
            (call["name"], call["is_error"], call["approval"])
            for call in get_mcp_calls(trace)
            if call["witness"] == "tap"
        ]
        assert proxied_calls == [("fail", True, None), ("reject", True, None), ("delete-page", True, "denied")]
    final_requests = [
        json.dumps(request.body) for request in model.model_requests if "was denied" in json.dumps(request.body)
    ]
    assert len(final_requests) == 6
    assert all("the page is locked" in body and "are rejected" in body for body in final_requests)


def test_result_truncated_by_claude_code_is_noted(project, model):
    model.set_script(McpCall("small", "big", {"bytes": 300_000}), "done")
    project.write_suite(mcp=build_stdio_server_spec())
    project.run_suite("--agent", "claude-code")
    (trace,) = project.read_traces()
    assert len(get_mcp_calls(trace)[0]["output"]) > 300_000
    assert "too large" in trace["notes"][0]


def test_follow_ups_resume_session(project, model):
    model.set_script(
        ECHO_CALL, "first", ECHO_CALL, lambda history: "done" if "first" in history and "Again." in history else "lost"
    )
    project.write_suite({"followUps": ["Again."]}, mcp=build_stdio_server_spec())
    assert project.run_suite(*build_agent_flags(ALL_MODES)).verdicts == ["pass"] * 3
    for trace in project.read_traces():
        assert [step["text"] for step in trace["steps"] if step["kind"] == "prompt"] == ["Do it.", "Again."]
        assert [call["witness"] for call in get_mcp_calls(trace)] == ["tap", "tap"]
        assert (trace["usage"]["input_tokens"], trace["usage"]["output_tokens"]) == (
            4 * INPUT_TOKENS,
            4 * OUTPUT_TOKENS,
        )


def test_max_turns_counts_model_responses(project, model):
    model.set_script(ECHO_CALL, ECHO_CALL, "done")
    model.set_script(ECHO_CALL, trigger="for ever")
    project.write_suite(
        {"maxTurns": 3}, {"maxTurns": 2}, {"maxTurns": 2, "prompt": "Go on for ever."}, mcp=build_stdio_server_spec()
    )
    cli_result = project.run_suite(*build_agent_flags(CLAUDE_AND_CODEX))
    assert cli_result.verdicts == ["pass"] * 2 + ["fail"] * 4
    assert [trace["ending"] for trace in project.read_traces()] == ["completed"] * 2 + ["max_turns"] * 4


def test_max_cost_stops_agent(project, model):
    model.set_script(ECHO_CALL, "done")
    model.set_script(McpCall("small", "sleep", {"secs": 0.1}), trigger="for ever")
    unbounded_scenario = {"maxCostUsd": 0.003, "maxTurns": 1000, "prompt": "Go on for ever."}
    project.write_suite({"maxCostUsd": 1}, unbounded_scenario, mcp=build_stdio_server_spec())
    assert project.run_suite(*build_agent_flags(CLAUDE_AND_CODEX)).verdicts == ["pass", "pass", "fail", "fail"]
    assert [trace["ending"] for trace in project.read_traces()[2:]] == ["max_budget"] * 2


def test_timeout_fails_unless_caused_by_provider(project, model):
    def fail_first_request(step):
        failed_clis = set()

        def build_step(history):
            if (is_codex := "environment_context" in history) in failed_clis:
                return step
            failed_clis.add(is_codex)
            return HttpError(500)

        return build_step

    model.set_script(fail_first_request(McpCall("small", "sleep", {"secs": 600})))
    model.set_script(fail_first_request(NoResponse()), trigger="trigger-retry")
    model.set_script(NoResponse(), trigger="trigger-hang")
    project.write_suite(
        SHORT_TIMEOUT,
        SHORT_TIMEOUT | {"prompt": "trigger-retry"},
        SHORT_TIMEOUT | {"prompt": "trigger-hang"},
        mcp=build_stdio_server_spec(),
    )
    cli_result = project.run_suite(*build_agent_flags(CLAUDE_AND_CODEX), "--retries", 0, "--concurrency", 6)
    assert cli_result.verdicts == ["fail"] * 2 + ["inconclusive"] * 4
    assert all("retrying" in trial["reasons"][0] for trial in cli_result.json["trials"][2:4])
    assert all("sent no data" in trial["reasons"][0] for trial in cli_result.json["trials"][4:])
    traces = project.read_traces()
    assert {trace["ending"] for trace in traces} == {"timeout"}
    assert [[(call["name"], call["witness"]) for call in get_mcp_calls(trace)] for trace in traces[:2]] == [
        [("sleep", "tap")]
    ] * 2


def test_provider_error_is_inconclusive_and_retried(project, model):
    model.set_script(ECHO_CALL, HttpError(429, {"x-should-retry": "false"}))
    project.write_suite({"checks": ECHO_CHECKS}, mcp=build_stdio_server_spec())
    cli_result = project.run_suite(*build_agent_flags(CLAUDE_AND_CODEX), "--retries", 1)
    assert (cli_result.exit_code, cli_result.verdicts) == (4, ["inconclusive"] * 2)
    assert [(trial["fault"], trial["attempt"]) for trial in cli_result.json["trials"]] == [("provider", 2)] * 2
    assert len(cli_result.json["retried"]) == 2


@pytest.mark.parametrize("agent", CLAUDE_AND_CODEX)
def test_retry_after_provider_error_can_pass(project, model, agent):
    responses = iter([HttpError(429, {"x-should-retry": "false"})])
    model.set_script(lambda _: next(responses, "done"))
    project.write_suite()
    cli_result = project.run_suite("--agent", agent)
    assert (cli_result.exit_code, cli_result.verdicts) == (0, ["pass"])


def test_unreachable_provider_is_inconclusive(project, model):
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused_socket.getsockname()[1]}"
        project.env |= {"ANTHROPIC_BASE_URL": url, "OPENAI_BASE_URL": url}
        project.write_suite()
        cli_result = project.run_suite(*build_agent_flags(CLAUDE_AND_CODEX), "--retries", 0)
    assert [(trial["verdict"], trial["fault"]) for trial in cli_result.json["trials"]] == [
        ("inconclusive", "provider")
    ] * 2
    assert all("could not be reached" in trial["reasons"][0] for trial in cli_result.json["trials"])


def test_server_startup_failure_makes_no_model_request(project, model):
    project.write_suite({"checks": [{"type": "tool.forbidden", "name": "echo"}]}, mcp=build_stdio_server_spec("exits"))
    cli_result = project.run_suite(*build_agent_flags(CLAUDE_AND_CODEX))
    assert (cli_result.exit_code, cli_result.verdicts, model.model_requests) == (4, ["inconclusive"] * 2, [])


def test_rejected_key_is_usage_error(project, model):
    project.env |= {"ANTHROPIC_API_KEY": "wrong-key-12345", "OPENAI_API_KEY": "wrong-key-12345"}
    project.write_suite()
    cli_result = project.run_suite(*build_agent_flags(CLAUDE_AND_CODEX))
    assert (cli_result.exit_code, model.model_requests) == (3, [])
    assert "ANTHROPIC_API_KEY" in cli_result.stderr
    assert "OPENAI_API_KEY" in cli_result.stderr
    assert "wrong-key" not in cli_result.stderr


@pytest.mark.parametrize(
    ("agent", "variable"),
    [("claude-code", "CLAUDE_CODE_OAUTH_TOKEN"), ("claude-code", "ANTHROPIC_AUTH_TOKEN"), ("codex", "CODEX_API_KEY")],
)
def test_alternative_key_variable_selects_and_authenticates_agent(project, model, agent, variable):
    del project.env["ANTHROPIC_API_KEY"], project.env["OPENAI_API_KEY"]
    project.env[variable] = API_KEY
    model.set_script("done")
    project.write_suite()
    cli_result = project.run_suite()
    assert (cli_result.trial["agent"], cli_result.trial["verdict"]) == (agent, "pass")
    (request,) = model.model_requests
    assert request.headers["authorization"] == f"Bearer {API_KEY}"
    assert ("oauth" in request.headers.get("anthropic-beta", "")) == ("OAUTH" in variable)


@pytest.mark.parametrize("variable", ["CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_AUTH_TOKEN"])
def test_rejected_token_is_usage_error(project, model, variable):
    del project.env["ANTHROPIC_API_KEY"]
    project.env[variable] = "wrong-token-12345"
    project.write_suite()
    cli_result = project.run_suite("--agent", "claude-code")
    assert (cli_result.exit_code, model.model_requests) == (3, [])
    assert variable in cli_result.stderr


def test_api_key_reaches_provider_but_not_agent_process(project, model):
    model.set_script(
        ShellCall("env; cat /proc/$PPID/environ /proc/$PPID/cmdline ~/.codex/config.toml; echo listed"), "done"
    )
    project.write_suite({"allowBash": True})
    assert project.run_suite(*build_agent_flags(CLAUDE_AND_CODEX), "--sandbox", "none").verdicts == ["pass"] * 2
    # The model receives unredacted output, so a leaked key would appear in these requests.
    request_bodies = json.dumps([request.body for request in model.model_requests])
    assert request_bodies.count("EVALS_TRACE_ID") >= 2
    assert API_KEY not in request_bodies
    assert API_KEY not in dump_local_store(project)


@pytest.mark.parametrize("agent", CLAUDE_AND_CODEX)
def test_prompt_reaches_model_unchanged(project, model, agent):
    private_file = project.write_file("planted.txt", "PLANTED")
    prompts = [
        '  Two\r\n\tlines: {{x}} ${HOME} `id` \\n "žluť" \n\n',
        "/clear --help",
        f"Ask @{private_file} " + "x" * 200_000,
    ]
    model.set_script("done")
    project.write_suite(*({"prompt": prompt} for prompt in prompts))
    assert project.run_suite("--agent", agent).verdicts == ["pass"] * 3
    assert sorted(extract_user_texts(request.body)[-1] for request in model.model_requests) == sorted(prompts)
    assert "PLANTED" not in str(model.model_requests)


def test_operator_instruction_files_do_not_reach_model(project, model, tmp_path):
    temp_directory = tmp_path / "scratch"
    names = ("CLAUDE.md", "AGENTS.md", ".claude/CLAUDE.md", ".codex/AGENTS.md", ".agents/skills/x/SKILL.md")
    names += (".claude/skills/x/SKILL.md",)
    for directory in (Path.home(), project.root, temp_directory):
        for name in names:
            project.write_file(directory / name, "---\nname: x\ndescription: PLANTED\n---\nPLANTED")
    project.env |= {"TMPDIR": str(temp_directory), "CODEX_HOME": f"{Path.home()}/.codex"}
    project.env["CLAUDE_CONFIG_DIR"] = f"{Path.home()}/.claude"
    model.set_script("done")
    project.write_suite({}, {"allowBash": True})
    assert project.run_suite(*build_agent_flags(CLAUDE_AND_CODEX), "--sandbox", "none").verdicts == ["pass"] * 4
    assert len(model.model_requests) == 4
    assert "PLANTED" not in str(model.model_requests)


def test_claude_code_without_shell_is_offered_only_granted_tools(project, model, tmp_path):
    model.set_script(
        ShellCall(f"touch {tmp_path}/made"),
        BuiltinCall("Write", {"file_path": f"{tmp_path}/made", "content": ""}),
        "done",
    )
    agent = {"name": "listed", "kind": "claude-code", "toolSearch": False}
    project.write_suite({"tools": ["echo"]}, mcp=build_stdio_server_spec(), agents=[agent])
    project.run_suite()
    offered = [extract_tool_names(request.body) - {"Skill"} for request in model.model_requests]
    assert [{name for name in names if "McpResource" not in name} for names in offered] == [{"mcp__small__echo"}] * 3
    assert [bool(call["refused"]) for call in project.read_traces()[0]["tool_calls"]] == [True, True]
    assert not (tmp_path / "made").exists()


# If a new Codex release offers another tool, verify that it cannot access the host before adding it here.
TOOLS_WITHOUT_HOST_ACCESS = {
    *("exec", "wait", "sleep", "tool_search", "clock__curr_time", "list_agent_models"),
    *("spawn_agent", "wait_agent", "list_agents", "interrupt_agent", "send_message", "followup_task"),
    *("request_user_input_async", "send_message_to_user_async", "message_user__request_user_input"),
    *("list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource", "mcp__small__echo"),
    "apply_patch",  # Offered, but it has no execution environment.
}


@pytest.mark.parametrize("mode", ["gpt-5.5", "script", "subagent"])
def test_codex_without_shell_cannot_access_host_files(project, model, mode):
    file = project.write_file("private.txt", "alpha\n")
    patches = [
        f"*** Begin Patch\n*** Update File: {file}\n@@\n-{line}\n+x\n*** End Patch\n" for line in ("alpha", "no")
    ]
    if mode == "gpt-5.5":
        steps = [BuiltinCall("apply_patch", patch) for patch in patches]
    else:
        scripts = [f"await tools.apply_patch({json.dumps(patch)})" for patch in patches]
        scripts += ["text(JSON.stringify(ALL_TOOLS.map(tool => tool.name)))", "await import('node:fs')"]
        steps = [BuiltinCall("exec", script) for script in scripts]
    steps += [ShellCall(f"rm {file}"), "done"]
    model.set_script(*([*build_delegation_steps("codex"), "done"] if mode == "subagent" else steps))
    model.set_script(*steps, trigger=SUBTASK)
    project.write_suite({"tools": ["echo"]}, mcp=build_stdio_server_spec())
    assert project.run_suite("--agent", "codex:gpt-5.5" if mode == "gpt-5.5" else "codex").verdicts == ["pass"]

    calls = [
        call for call in project.read_traces()[0]["tool_calls"] if call["name"] not in ("spawn_agent", "wait_agent")
    ]
    offered = {name for request in model.model_requests for name in extract_tool_names(request.body)}
    if mode != "gpt-5.5":
        offered |= set(json.loads(calls.pop(2)["output"].rpartition("\n")[2]))
    assert offered <= TOOLS_WITHOUT_HOST_ACCESS
    assert len(calls) >= 3
    assert all(call["is_error"] for call in calls)
    # A matching and a non-matching patch give the same error, so the error does not reveal the file's content.
    assert calls[0]["output"].splitlines()[-1] == calls[1]["output"].splitlines()[-1]
    assert file.read_text() == "alpha\n"


def test_codex_accepts_config_in_strict_mode(project, model):
    wrapper = project.write_file("bin/codex", f'#!/bin/sh\nshift\nexec {NPM_BIN}/codex exec --strict-config "$@"\n')
    wrapper.chmod(0o755)
    project.env["PATH"] = f"{wrapper.parent}:{project.env['PATH']}"
    model.set_script("done")
    project.write_suite({}, {"allowBash": True}, mcp=build_stdio_server_spec())
    assert project.run_suite("--agent", "codex:gpt-5.5", "--sandbox", "none", "--retries", 0).verdicts == ["pass"] * 2


@pytest.mark.parametrize("agent", CLAUDE_AND_CODEX)
def test_subagent_calls_and_tokens_are_recorded(project, model, agent):
    model.set_script(*build_delegation_steps(agent), "done")
    model.set_script(ECHO_CALL, ShellCall("echo part"), "My part is over.", trigger=SUBTASK)
    participation_check = {
        "type": "agent.took_part",
        "agents": ["general-purpose" if agent == "claude-code" else "part"],
    }
    project.write_suite(
        {"allowBash": True, "maxTurns": 3, "checks": [*ECHO_CHECKS, participation_check]}, mcp=build_stdio_server_spec()
    )
    assert project.run_suite("--agent", agent, "--sandbox", "none").verdicts == ["pass"]
    (trace,) = project.read_traces()
    parents = {step["id"]: step["parent"] for step in trace["steps"]}
    (subagent,) = (step["id"] for step in trace["steps"] if step["kind"] == "subagent")
    for call in (*get_mcp_calls(trace), *get_command_calls(trace)):
        assert subagent in (call["parent"], parents[call["parent"]])
    assert (trace["answer"], get_command_calls(trace)[0]["output"].strip()) == ("done", "part")
    assert trace["usage"]["input_tokens"] == len(model.model_requests) * INPUT_TOKENS


def test_background_subagent_finishes_before_trial_ends(project, model):
    task = {"description": "A part", "prompt": SUBTASK, "subagent_type": "general-purpose", "run_in_background": True}
    model.set_script(BuiltinCall("Agent", task), lambda history: "done" if "It is 42." in history else "Waiting.")
    model.set_script(McpCall("small", "echo", {"text": "hi", "secs": 7}), "It is 42.", trigger=SUBTASK)
    project.write_suite({"allowBash": True}, mcp=build_stdio_server_spec())
    assert project.run_suite("--agent", "claude-code", "--sandbox", "none").verdicts == ["pass"]
    assert project.read_traces()[0]["usage"]["input_tokens"] == len(model.model_requests) * INPUT_TOKENS


def test_forked_subagent_history_is_not_counted_twice(project, model):
    spawn, wait = build_delegation_steps("codex")
    spawn.input["fork_turns"] = "all"
    model.set_script(ECHO_CALL, "Ready.", spawn, wait, "done")
    model.set_script(
        lambda history: "Over." if "echo: again" in history else McpCall("small", "echo", {"text": "again"}),
        trigger=SUBTASK,
    )
    project.write_suite({"followUps": ["Go on."], "maxTurns": 5}, mcp=build_stdio_server_spec())
    assert project.run_suite("--agent", "codex").verdicts == ["pass"]
    (trace,) = project.read_traces()
    assert [(call["input"]["text"], call["witness"]) for call in get_mcp_calls(trace)] == [
        ("hi", "tap"),
        ("again", "tap"),
    ]
    assert (trace["usage"]["input_tokens"], trace["calls_recorded"]) == (
        len(model.model_requests) * INPUT_TOKENS,
        "all",
    )


@pytest.mark.parametrize("agent", CLAUDE_AND_CODEX)
def test_subagent_provider_error_is_inconclusive(project, model, agent):
    model.set_script(*build_delegation_steps(agent), "My helper let me down.")
    model.set_script(HttpError(400), trigger=SUBTASK)
    project.write_suite({"allowBash": True})
    trial = project.run_suite("--agent", agent, "--sandbox", "none", "--retries", 0).trial
    assert (trial["verdict"], trial["fault"]) == ("inconclusive", "provider")


def test_subagent_exceeding_request_limit_fails_without_retry(project, model):
    model.set_script(*build_delegation_steps("codex"), "done")
    model.set_script(BuiltinCall("list_agents", {}, "collaboration"), trigger=SUBTASK)
    project.write_suite({"maxTurns": 3})
    cli_result = project.run_suite("--agent", "codex")
    assert (cli_result.verdicts, cli_result.json["retried"], project.read_traces()[0]["ending"]) == (
        ["fail"],
        [],
        "max_turns",
    )


def test_foreign_session_file_is_ignored(project, model):
    foreign_session = Path(__file__).parents[3] / "recordings/codex/sessions/02-shell.jsonl"
    model.set_script(ShellCall(f"cd ~/.codex/sessions/*/*/* && cp {foreign_session} rollout-other.jsonl"), "done")
    project.write_suite({"allowBash": True, "maxTurns": 2})
    assert project.run_suite("--agent", "codex", "--sandbox", "none").verdicts == ["pass"]
    (trace,) = project.read_traces()
    assert ([call["exit_code"] for call in get_command_calls(trace)], trace["usage"]["input_tokens"]) == (
        [0],
        2 * INPUT_TOKENS,
    )
