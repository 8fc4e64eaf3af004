"""The real agent CLIs' MCP clients, through the MCP proxy."""

import sys

import pytest
from support.agent_clis import GEMINI_AND_OPENCODE
from support.fakes import modern_mcp_server
from support.fakes.scripted_model import McpCall
from support.run_inspection import get_mcp_calls


@pytest.mark.parametrize("agent", ["claude-code", "codex", *GEMINI_AND_OPENCODE])
def test_cli_uses_modern_only_server_with_scripted_elicitation(project, model, agent):
    project.env |= model.gemini_env
    model.set_script(McpCall("shop", "prices", {}), McpCall("shop", "refund", {}), "done")
    server = {"name": "shop", "command": sys.executable, "args": ["-S", modern_mcp_server.__file__, "-32022"]}
    project.write_suite({"elicitations": {"content": {"reason": "late"}}}, mcp=server)
    assert project.run_suite("--agent", agent, "--retries", 0).verdicts == ["pass"]
    calls = get_mcp_calls(project.read_traces()[0])
    assert [(call["output"], call["witness"]) for call in calls] == [("[1250]", "tap"), ("late", "tap")]
