"""MCP clients' configuration files, in a profile's `mcp` and in `init --from-mcp`."""

import json
import sys

import pytest
import yaml
from support.fakes import minimal_mcp_server
from support.function_agent_project import FunctionAgentProject

from trace_evals.backend.suites.mcp_config import read_mcp_config
from trace_evals.contract import UsageError
from trace_evals.tools import api
from trace_evals.tools.scaffold.server_spec import ServerSpecParser

VS_CODE_CONFIG = """\ufeff{
  // A comment, and a URL that resembles one.
  "servers": {
    "My Docs": {"type": "sse", "url": "https://docs.example/sse", "headers": {"X-Key": "${input:docs-key}"},},
    "local": {"command": "node", "args": ["server.js", "${workspaceFolder}/data", 80],
              "env": {"A": "${env:B}", "C": 1}},
    "off": {"command": "node", "disabled": true} /* unused */
  },
}"""


@pytest.fixture
def function_agent_project(project):
    return FunctionAgentProject(project)


def test_vs_code_file_is_converted(project):
    project.write_file("server.js", "")
    assert read_mcp_config(project.write_file(".vscode/mcp.json", VS_CODE_CONFIG), project.root) == [
        {"name": "My-Docs", "url": "https://docs.example/sse", "headers": {"X-Key": "${DOCS_KEY}"}, "transport": "sse"},
        {
            "name": "local",
            "command": "node",
            "args": ["{{root}}/server.js", "{{root}}/data", "80"],
            "env": {"A": "${B}", "C": "1"},
        },
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "is not valid JSON"),
        ('{"name": "a-package"}', "has no enabled server"),
        ('{"mcpServers": {"a": {"args": []}}}', "the server 'a' cannot be used: it needs a 'url'"),
        ('{"mcpServers": {"a": {"command": "x", "envFile": ".env"}}}', "'envFile' is not read"),
        ('{"mcpServers": {"a": {"command": ""}}}', "a stdio server needs 'command'"),
    ],
)
def test_invalid_file_is_reported_at_profile_key(function_agent_project, text, message):
    function_agent_project.project.write_file(".mcp.json", text)
    function_agent_project.write_suite(mcp=".mcp.json")
    with pytest.raises(UsageError, match=f"demo.yaml:.*{message}"):
        function_agent_project.run_agents([])


def test_profile_combines_file_with_other_servers(project, function_agent_project):
    servers = {"desk": {"command": sys.executable, "args": ["-S", "mcp_server.py"], "env": {"LABEL": "{{scenario}}"}}}
    project.write_file(".mcp.json", json.dumps({"mcpServers": servers}))
    function_agent_project.write_suite(mcp=[".mcp.json", {"name": "other", "mock": {"ping": {"result": "pong"}}}])
    assert function_agent_project.run_agents([("say", {"text": "$LABEL"}), ("ping", {})]).outputs == ["s1", "pong"]


def test_init_drafts_every_server_of_file_without_its_secrets(project):
    server = {"command": sys.executable, "args": ["-S", minimal_mcp_server.__file__]}
    env = {"API_KEY": "made-up-key-4471", "LEVEL": "debug"}
    config = json.dumps({"mcpServers": {"wiki": server | {"env": env}, "mail": server}})
    api.init_suite("shop", from_mcp=str(project.write_file("claude_desktop_config.json", config)), root=project.root)
    wiki, mail = yaml.safe_load((project.root / "profiles/shop.yaml").read_text())["mcp"]
    assert (wiki["env"], mail["name"]) == ({"API_KEY": "${MCP_WIKI_API_KEY}", "LEVEL": "debug"}, "mail")


def test_init_keeps_placeholder_in_variable(project):
    parser = ServerSpecParser("memory", project.root, "MEMORY_FILE={{workdir}}/memory.json server", [])
    assert (parser.spec["env"], parser.secret_values) == ({"MEMORY_FILE": "{{workdir}}/memory.json"}, {})
