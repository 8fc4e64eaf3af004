"""The real Gemini CLI and OpenCode against a scripted model. They start slowly, so each run checks several things."""

import json
import secrets
import select
import socket
from pathlib import Path

import pytest
from support.agent_clis import GEMINI_AND_OPENCODE, build_agent_flags
from support.fakes.mcp_servers import build_stdio_server_spec
from support.fakes.scripted_model import (
    API_KEY,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    BuiltinCall,
    HttpError,
    McpCall,
    ShellCall,
    extract_tool_names,
    extract_user_texts,
)
from support.requirements import NPM_BIN, REPOSITORY, require_program
from support.run_inspection import dump_local_store, get_check_statuses, get_command_calls, get_mcp_calls

parametrize_agents = pytest.mark.parametrize("agent", GEMINI_AND_OPENCODE)
PINNED_VERSIONS = json.loads((REPOSITORY / "tests/programs/package.json").read_text())["dependencies"]
VERSIONS = {"gemini-cli": PINNED_VERSIONS["@google/gemini-cli"], "opencode": PINNED_VERSIONS["opencode-ai"]}
DISCOVERY_TOOLS = {"skill", "activate_skill", "list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource"}
# The name is ambiguous on purpose: both CLIs join the server and tool names with an underscore.
WIKI_SERVER = build_stdio_server_spec(name="my_wiki")


@pytest.fixture
def model(model, project):
    project.env |= model.gemini_env
    return model


@pytest.fixture
def proxy_env():
    """Variables that route all external traffic to a local listener. The test fails if it receives a connection."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        yield {"HTTPS_PROXY": url, "https_proxy": url, "NO_PROXY": "127.0.0.1"}
        readable = select.select([listener], [], [], 0)[0]
        assert not readable, listener.accept()[0].recv(200)


def build_read_call(agent, path):
    if agent == "opencode":
        return BuiltinCall("read", {"filePath": str(path)})
    return BuiltinCall("read_file", {"file_path": str(path)})


def write_operator_config(project):
    """Write instruction files that must not reach the model, and put TMPDIR, with its workspaces, under HOME."""
    names = ("GEMINI.md", "AGENTS.md", "CLAUDE.md", ".gemini/GEMINI.md", ".config/opencode/AGENTS.md")
    for directory in (Path.home(), project.root):
        for name in (*names, ".agents/skills/x/SKILL.md", ".gemini/system.md"):
            project.write_file(directory / name, "---\nname: x\ndescription: PLANTED\n---\nPLANTED")
    project.write_file(Path.home() / ".gemini/.env", f"GEMINI_SYSTEM_MD={Path.home()}/.gemini/system.md")
    project.write_file(Path.home() / ".git/HEAD", "ref: refs/heads/main")
    project.env |= {"TMPDIR": str(Path.home()), "XDG_CONFIG_HOME": f"{Path.home()}/.config"}


@parametrize_agents
def test_conversation_without_shell_is_isolated_and_fully_recorded(project, model, proxy_env, agent):
    write_operator_config(project)
    private_path = project.write_file("private.txt", "PLANTED")
    project.write_file("skills/tidy/SKILL.md", "Ask @alice about `tidying`.")
    prompts = [f'Two\n\tlines: {{{{x}}}} ${{HOME}} "žluť" @{private_path}', "/clear it"]
    # Larger than a pipe's buffer.
    long_answer = " ".join(map(str, range(60_000))) + " done"
    model.set_script(
        *(McpCall("my_wiki", "echo", {"text": "hi"}), McpCall("my_wiki", "fail"), McpCall("my_wiki", "secret")),
        *(
            ShellCall(f"rm {private_path}"),
            build_read_call(agent, private_path),
            "first",
            lambda history: long_answer if "first" in history else "lost",
        ),
    )
    scenario = {"prompt": prompts[0], "followUps": prompts[1:], "tools": ["echo", "fail"], "systemPrompt": "Be terse."}
    project.write_suite(scenario, mcp=WIKI_SERVER, env=proxy_env, agentSkills=["tidy"], skillLoading="inline")
    assert project.run_suite("--agent", f"{agent}+tidy", "--retries", 0).verdicts == ["pass"]

    (trace,) = project.read_traces()
    assert [(call["server"], call["name"], call["is_error"], call["witness"]) for call in get_mcp_calls(trace)] == [
        ("my_wiki", "echo", False, "tap"),
        ("my_wiki", "fail", True, "tap"),
        ("my_wiki", "secret", True, "unseen"),
    ]
    assert [bool(call["refused"]) for call in trace["tool_calls"]] == [False, False, True, True, True]
    assert (trace["answer"], trace["calls_recorded"], private_path.exists()) == (long_answer, "all", True)
    assert sum(step["kind"] == "turn" for step in trace["steps"]) == len(model.model_requests) == 7
    usage = trace["usage"]
    provenance = trace["provenance"]
    assert (usage["input_tokens"], usage["output_tokens"]) == (7 * INPUT_TOKENS, 7 * OUTPUT_TOKENS)
    assert usage["cost_usd"] > 0
    assert provenance["agent_version"] == VERSIONS[agent]
    assert provenance["model"] in model.model_requests[0].path + str(model.model_requests[0].body.get("model"))

    prefix = "mcp_" if agent == "gemini-cli" else ""
    for request in model.model_requests:
        tool_names = extract_tool_names(request.body) - DISCOVERY_TOOLS
        assert tool_names == {f"{prefix}my_wiki_echo", f"{prefix}my_wiki_fail"}
        system = json.dumps(request.body.get("system") or request.body["systemInstruction"])
        assert "Be terse." in system
        assert "Ask @alice about `tidying`." in system
    assert [text.lstrip() for text in extract_user_texts(model.model_requests[-1].body)[-2:]] == prompts
    assert "PLANTED" not in str(model.model_requests)


@parametrize_agents
def test_shell_commands_run_in_sandbox(project, model, proxy_env, agent):
    require_program("bwrap")
    directory = Path.home() / ".local/bin"
    name = f"made-{secrets.token_hex(8)}"
    project.write_file(
        directory / "shipctl", '#!/bin/sh\necho "$(cat ~/.config/ship.toml) $SHIP_TOKEN"; exit 3\n'
    ).chmod(0o755)
    project.write_file("ship.toml", "port=lisbon")
    project.env |= {"PATH": f"{directory}:{project.env['PATH']}", "SHIP_TOKEN": "made-up-ship-token"}
    secret = project.write_file(Path.home() / ".ssh/id", "PRIVATE")
    private_paths = [project.root / "scenarios/demo/team/thing.yaml", secret, REPOSITORY / "profiles/store-actors.yaml"]
    read_only = ["/", "/etc", "/var/tmp", "/run", NPM_BIN.parent]
    # A checkout under /tmp is only the parent of a mount point in the trial's own /tmp, which is writable.
    if not REPOSITORY.is_relative_to("/tmp"):
        read_only.append(REPOSITORY)
    # The order matters: Gemini CLI refuses a command that contains a path which an earlier command printed.
    shell_commands = [
        f"for d in {' '.join(map(str, read_only))} . ~ /tmp; do touch $d/{name} 2>/dev/null && echo $d; done; true",
        f"for f in {' '.join(map(str, private_paths))} /etc/passwd; "
        "do head -c1 $f >/dev/null 2>&1 && echo $f; done; true",
        "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline ~/.evals-*.json ~/.gemini/settings.json 2>/dev/null"
        " | grep -aoE 'made-up-[p]rovider|EVALS_[T]RACE_ID' | sort -u",
        "echo Exit Code: $(echo 4)$NODE_OPTIONS",
        "shipctl",
    ]
    project.write_file("skills/tidy/SKILL.md", "See note.txt.")
    project.write_file("skills/tidy/note.txt", "a note")
    model.set_script(
        build_read_call(agent, secret),
        build_read_call(agent, "/run/home/.evals-skills/tidy/note.txt"),
        *map(ShellCall, shell_commands),
        "done",
    )
    checks = [{"type": "command.last", "exitCode": 3, "stdout": {"contains": "lisbon"}}]
    project.write_suite(
        {"allowBash": True, "checks": checks},
        agentSkills=["tidy"],
        skillLoading="inline",
        requires=["shipctl"],
        env={"SHIP_TOKEN": "${SHIP_TOKEN}", **proxy_env},
        fixtures=[{"from": "ship.toml", "to": "~/.config/ship.toml"}],
    )
    assert get_check_statuses(project.run_suite("--agent", f"{agent}+tidy", "--retries", 0).trial) == ["pass"]

    (trace,) = project.read_traces()
    denied_read, allowed_read = trace["tool_calls"][:2]
    assert (denied_read["is_error"], allowed_read["is_error"], "a note" in allowed_read["output"]) == (
        True,
        False,
        True,
    )
    assert [(call["output"].strip(), call["exit_code"], call["is_error"]) for call in get_command_calls(trace)] == [
        (".\n/run/home\n/tmp", 0, False),
        ("/etc/passwd", 0, False),
        ("EVALS_TRACE_ID", 0, False),
        ("Exit Code: 4", 0, False),
        ("port=lisbon [masked]", 3, True),
    ]
    assert trace["provenance"]["sandbox"] == "bubblewrap"
    assert not Path("/tmp", name).exists()
    assert extract_tool_names(model.model_requests[0].body) - DISCOVERY_TOOLS <= {
        *("run_shell_command", "list_background_processes", "read_background_output", "read_file", "write_file"),
        *("replace", "list_directory", "glob", "grep_search", "bash", "read", "write", "edit", "grep"),
    }
    request_bodies = json.dumps([request.body for request in model.model_requests])
    assert "PRIVATE" not in request_bodies
    assert API_KEY not in request_bodies + dump_local_store(project)


def test_provider_error_is_inconclusive_and_max_turns_fails(project, model):
    model.set_script(HttpError(403))
    model.set_script(McpCall("my_wiki", "echo", {"text": "hi"}), trigger="for ever")
    project.write_suite({}, {"prompt": "Go on for ever.", "maxTurns": 2}, mcp=WIKI_SERVER)
    cli_result = project.run_suite(*build_agent_flags(["gemini-cli", "opencode:openai/gpt-5.5"]), "--retries", 0)
    assert [(trial["verdict"], trial["fault"]) for trial in cli_result.json["trials"]] == [
        *[("inconclusive", "provider")] * 2,
        *[("fail", None)] * 2,
    ]
    assert [trace["ending"] for trace in project.read_traces()[2:]] == ["max_turns"] * 2


def test_agent_running_without_mcp_server_is_inconclusive(project, model):
    """The server is healthy, but a setting in each CLI disables the connection."""
    project.write_file("mcp-server-enablement.json", {"my_wiki": {"enabled": False}})
    disable_server_env = {"OPENCODE_CONFIG_CONTENT": json.dumps({"mcp": {"my_wiki": {"enabled": False}}})}
    model.set_script("done")
    project.write_suite(
        {"fixtures": [{"from": "mcp-server-enablement.json", "to": "~/.gemini/"}]},
        mcp=WIKI_SERVER,
        env=disable_server_env,
    )
    cli_result = project.run_suite(*build_agent_flags(GEMINI_AND_OPENCODE), "--retries", 0)
    assert [(trial["verdict"], trial["fault"]) for trial in cli_result.json["trials"]] == [("inconclusive", "mcp")] * 2


def test_rejected_key_or_unknown_provider_is_usage_error(project, model):
    project.env["GEMINI_API_KEY"] = "wrong-key-12345"
    project.write_suite()
    cli_result = project.run_suite(
        *build_agent_flags(["gemini-cli", "opencode:google/gemini-2.5-pro", "opencode:sonnet"])
    )
    assert (cli_result.exit_code, model.model_requests, cli_result.stderr.count("check GEMINI_API_KEY")) == (3, [], 2)
    assert "PROVIDER/MODEL" in cli_result.stderr
