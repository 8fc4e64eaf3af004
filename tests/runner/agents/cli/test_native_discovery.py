"""Native skills, workspace instructions and tool search, with the real agent CLIs against a scripted model."""

import json

import pytest
from support.agent_clis import CLAUDE_AND_CODEX, GEMINI_AND_OPENCODE, build_agent_flags
from support.fakes.mcp_servers import build_stdio_server_spec
from support.fakes.scripted_model import BuiltinCall, HttpError, McpCall, ShellCall
from support.requirements import require_program

SKILL = '---\nname: tidy\ndescription: Use for tidying.\n---\n# Tidy\n\nSort the "žluť" files.\nThen sweep up.\n'
LOADED = {"type": "skill.loaded", "name": "tidy"}
NOT_LOADED = {"type": "not", "check": LOADED}
LOADING_CALLS = {
    "claude-code": BuiltinCall("Skill", {"skill": "tidy"}),
    "codex": BuiltinCall("exec", 'text(await tools.skills__read({package: "tidy"}))'),
    "gemini-cli": BuiltinCall("activate_skill", {"name": "tidy"}),
    "opencode": BuiltinCall("skill", {"name": "tidy"}),
}


@pytest.fixture
def model(model, project):
    project.env |= model.gemini_env
    project.write_file("skills/tidy/SKILL.md", SKILL)
    return model


@pytest.mark.parametrize("agent", [*CLAUDE_AND_CODEX, *GEMINI_AND_OPENCODE])
def test_skill_loading_is_detected_and_workspace_instructions_are_loaded(project, model, agent):
    for name in ("AGENTS.md", "CLAUDE.md", "GEMINI.md"):
        project.write_file(f"workspace/{name}", "WORKSPACE RULE")
    for parent in (".claude", ".agents"):
        project.write_file(f"workspace/{parent}/skills/local/SKILL.md", "---\nname: local\ndescription: L\n---\nOther.")
    model.set_script("done")
    # The skill is loaded after another tool call.
    model.set_script(McpCall("small", "echo", {"text": "hi"}), LOADING_CALLS[agent], "done", trigger="Clean up")
    project.write_suite(
        {"prompt": "Clean up.", "checks": [LOADED]},
        {"checks": [NOT_LOADED]},
        agentSkills=["tidy"],
        mcp=build_stdio_server_spec(),
        fixtures=[{"from": "workspace", "to": "."}],
    )
    assert project.run_suite("--agent", f"{agent}+tidy").verdicts == ["pass", "pass"]
    traces = project.read_traces()
    assert [trace["loaded_skills"] for trace in traces] == [["tidy"], []]
    assert traces[1]["installed_skills"] == ["local", "tidy"]
    assert not any("is not told" in loss["message"] for loss in traces[1]["skill_losses"] or ())
    bodies = [json.dumps(request.body) for request in model.model_requests]
    assert all(body.count("WORKSPACE RULE") == 1 for body in bodies)
    assert sum("Then sweep up." in body for body in bodies) == 1


def test_reading_skill_file_counts_as_loading_but_searching_it_does_not(project, model):
    require_program("bwrap")
    model.set_script(ShellCall("grep -r sweep ~/.agents/skills"), "done")
    model.set_script(ShellCall("cat -n ~/.agents/skills/tidy/SKILL.md"), "done", trigger="Clean up")
    model.set_script("done", trigger="$tidy")
    scenarios = [{"prompt": prompt, "checks": [LOADED]} for prompt in ("Clean up.", "Search.", "Use $tidy now.")]
    project.write_suite(*scenarios, defaults={"allowBash": True}, agentSkills=["tidy"])
    assert project.run_suite("--agent", "codex+tidy").verdicts == ["pass", "fail", "pass"]


def test_args_load_plugin_skill(project, model):
    project.write_file("plugin/.claude-plugin/plugin.json", {"name": "house"})
    project.write_file("plugin/skills/tidy/SKILL.md", SKILL)
    model.set_script("done")
    model.set_script(BuiltinCall("Skill", {"skill": "house:tidy"}), "done", trigger="Clean up")
    agent = {"name": "plugged", "kind": "claude-code", "args": ["--plugin-dir", "{{root}}/plugin"]}
    misspelled = {"type": "not", "check": LOADED | {"name": "tydy"}}
    scenarios = [{"prompt": "Clean up.", "checks": [LOADED]}, {"checks": [NOT_LOADED]}, {"checks": [misspelled]}]
    project.write_suite(*scenarios, agents=[agent])
    assert project.run_suite().verdicts == ["pass", "pass", "inconclusive"]


def test_trace_records_only_definitions_that_search_returned(project, model):
    model.set_script(BuiltinCall("ToolSearch", {"query": "select:mcp__small__echo", "max_results": 1}), "done")
    project.write_suite({"tools": ["echo", "fail"]}, mcp=build_stdio_server_spec())
    project.run_suite("--agent", "claude-code")
    model.set_script(BuiltinCall("exec", 'text(ALL_TOOLS.filter(tool => tool.name.endsWith("echo")))'), "done")
    traces = project.read_traces()
    project.run_suite("--agent", "codex")
    for trace in [*traces, *project.read_traces()]:
        assert trace["tool_search"]
        assert [(tool["name"], tool["status"], tool["losses"]) for tool in trace["shown_tools"]] == [
            ("echo", "listed", []),
            ("fail", "deferred", []),
        ]


def test_rejected_request_is_not_retried_and_does_not_stop_the_suite(project, model):
    model.set_script("done")
    model.set_script(HttpError(400), trigger="Too long")
    project.write_suite(*[{"prompt": "Too long."}] * 3, {})
    cli_result = project.run_suite(*build_agent_flags(["codex"]), "--concurrency", 1)
    assert [(trial["fault"], trial["attempt"]) for trial in cli_result.json["trials"]] == [
        *[("request", 1)] * 3,
        (None, 1),
    ]


def test_claude_code_falls_back_to_agents_file(project, model):
    project.write_file("AGENTS.md", "WORKSPACE RULE")
    model.set_script("done")
    project.write_suite(fixtures=["AGENTS.md"])
    project.run_suite("--agent", "claude-code")
    assert "WORKSPACE RULE" in json.dumps(model.model_requests[0].body)
