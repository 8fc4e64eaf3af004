"""`evals inspect`, with the real agent CLIs."""

import shlex
import sys

import pytest
from support.requirements import require_npm_programs

SERVER = """
    import json, sys

    tools = json.load(open(sys.argv[1]))
    for line in sys.stdin:
        message = json.loads(line)
        assert message.get("method") != "tools/call"
        if "id" not in message:
            continue
        if message["method"] == "initialize":
            result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "instructions": "word " * 1600}
            reply = {"result": result | {"serverInfo": {"name": "shop", "version": "1"}}}
        elif message["method"] == "tools/list":
            reply = {"result": {"tools": tools}}
        else:
            reply = {"error": {"code": -32601, "message": "Method not found"}}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
"""
LONG_NAME = "long_" + "x" * 60 + "_tail"


def make_tool(name, description="Does it.", **properties):
    return {"name": name, "description": description, "inputSchema": {"type": "object", "properties": properties}}


@pytest.fixture
def server_argv(project):
    tools = [
        make_tool("plain", query={"type": "string", "description": 'Two\n"lines".'}),
        make_tool("bounded", count={"type": "integer", "minimum": 1, "default": 3}),
        make_tool("verbose", "lorem ipsum " * 1700),
        make_tool("large", **{f"p{index}": {"type": "string", "description": f"{index} " * 90} for index in range(40)}),
        make_tool("orders.find"),
        make_tool(LONG_NAME),
        make_tool("filter", **{"filter[name]": {"type": "string"}}),
    ]
    return [*project.write_script(SERVER, "server.py"), str(project.write_file("tools.json", tools))]


def test_losses_of_each_cli_are_measured(project, server_argv):
    project.env["PATH"] = require_npm_programs()
    project.write_file("skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Use for tidying.\n---\nSweep.")
    project.write_suite(mcp={"name": "shop", "command": sys.executable, "args": server_argv[1:]}, agentSkills=["tidy"])
    cli_result = project.run_cli("inspect", "--json")
    assert cli_result.exit_code == 0
    findings = {agent["agent"]: {} for agent in cli_result.json["agents"]} | {None: {}}
    for finding in cli_result.json["findings"]:
        findings[finding["agent"]][finding["tool"], finding["kind"]] = finding["message"]
    codex_findings = {
        (None, "skill-description-removed"),
        ("bounded", "keywords-removed"),
        ("large", "parameter-descriptions-removed"),
        ("orders.find", "renamed"),
    }
    assert {agent: set(messages) for agent, messages in findings.items()} == {
        None: {("orders.find", "name-not-portable"), (LONG_NAME, "name-not-portable"), ("filter", "parameter-name")},
        "claude-code": {
            (None, "deferred"),
            (None, "instructions-truncated"),
            ("verbose", "description-truncated"),
            ("orders.find", "renamed"),
            ("filter", "dropped"),
        },
        "codex": {(None, "deferred"), (None, "instructions-truncated"), *codex_findings},
        "codex:other-model": codex_findings,
        "gemini-cli": {(LONG_NAME, "renamed")},
        "opencode": {("orders.find", "renamed")},
    }
    assert "filter[name] does not match" in findings["claude-code"]["filter", "dropped"]
    assert findings["codex:other-model"]["bounded", "keywords-removed"].endswith("default, minimum")


def test_static_rules_run_without_any_cli(project, server_argv):
    project.env["PATH"] = str(project.root)
    cli_result = project.run_cli("inspect", "--mcp", shlex.join(server_argv))
    assert cli_result.exit_code == 0
    assert "3 findings in 7 tools. Not installed" in cli_result.stdout


def test_server_that_does_not_start_is_usage_error(project):
    cli_result = project.run_cli("inspect", "--mcp", "false")
    assert (cli_result.exit_code, "the tools could not be listed" in cli_result.stderr) == (3, True)
