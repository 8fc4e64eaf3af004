"""The real OpenCode 2 against a scripted model."""

import shutil

import pytest
from support.fakes.mcp_servers import build_stdio_server_spec
from support.fakes.scripted_model import BuiltinCall, McpCall, extract_user_texts
from support.requirements import REPOSITORY, require_program, skip_or_fail

PROGRAM_DIRECTORY = REPOSITORY / "tests/programs/opencode-2/node_modules/.bin"


@pytest.fixture
def model(model, project):
    if not shutil.which("opencode", path=PROGRAM_DIRECTORY):
        skip_or_fail("the programs in tests/programs; run make test")
    project.env["PATH"] = f"{PROGRAM_DIRECTORY}:{project.env['PATH']}"
    return model


def test_conversation_with_mcp_and_shell_calls_is_recorded(project, model):
    require_program("bwrap")
    model.set_script(
        McpCall("wiki", "echo", {"text": "hi"}), BuiltinCall("shell", {"command": "echo no; exit 3"}), "first", "done"
    )
    scenario = {"followUps": ["Again."], "allowBash": True, "systemPrompt": "Be terse."}
    project.write_suite(scenario, mcp=build_stdio_server_spec(name="wiki"))
    result = project.run_suite("--agent", "opencode", "--retries", 0)
    assert result.verdicts == ["pass"], result.trial["reasons"]
    (trace,) = project.read_traces()
    calls = [(call["name"], call["witness"], call["command"], call["exit_code"]) for call in trace["tool_calls"]]
    assert calls == [("echo", "tap", None, None), ("shell", "agent", "echo no; exit 3", 3)]
    assert (trace["calls_recorded"], trace["provenance"]["agent_version"][:2]) == ("all", "2.")
    assert "Be terse." in str(model.model_requests[0].body["system"])
    assert extract_user_texts(model.model_requests[-1].body)[-1].strip() == "Again."
