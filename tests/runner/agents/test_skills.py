"""`agentSkills` as a comparison axis. Gemini CLI and OpenCode are covered in cli/test_gemini_and_opencode.py."""

import json

import pytest
from support.agent_clis import CLAUDE_AND_CODEX, build_agent_flags
from support.fakes.scripted_model import ShellCall
from support.requirements import require_program
from support.run_inspection import get_command_calls

PRINT_SKILLS_COMMAND = 'cat "${EVALS_SKILLS_DIR:-/none}"/*/SKILL.md; true'


def test_command_agent_receives_only_skills_of_its_arm(project):
    project.write_file("skills/tidy/SKILL.md", "done ")
    project.write_file("agent-skills/neat/SKILL.md", "neatly ")
    project.write_suite(agent=PRINT_SKILLS_COMMAND, agentSkills=["tidy", "neat", "absent"])
    cli_result = project.run_suite("--skills", "tidy", "--skills", "tidy,neat")
    assert {trace["agent"]: trace["answer"].strip() for trace in project.read_traces()} == {
        "mine": "",
        "mine+tidy": "done",
        "mine+tidy+neat": "neatly done",
    }
    assert sorted(cli_result.verdicts) == ["fail", "pass", "pass"]


def test_missing_undeclared_or_empty_skill_is_usage_error(project):
    project.write_file("skills/unlisted/SKILL.md", "done")
    project.write_file("skills/blank/SKILL.md", "\n")
    project.write_suite(agent=PRINT_SKILLS_COMMAND, agentSkills=["absent", "blank"])
    assert project.run_cli("validate").exit_code == 0
    cli_result = project.run_suite("--agent", "mine+absent+unlisted+blank")
    assert cli_result.exit_code == 3
    for message in ("create skills/absent/SKILL.md", "'unlisted' is not in the profile's agentSkills", "is empty"):
        assert message in cli_result.stderr


@pytest.mark.parametrize("agent", CLAUDE_AND_CODEX)
def test_inline_skill_and_system_prompt_reach_cli_model(project, model, agent):
    require_program("bwrap")
    project.write_file("skills/tidy/SKILL.md", "Always TIDY UP.")
    project.write_file("skills/tidy/notes/more.md", "Sweep.")
    model.set_script(ShellCall("cat /run/home/.evals-skills/tidy/notes/more.md 2>/dev/null || echo none"), "done")
    project.write_suite({"allowBash": True, "systemPrompt": "Be TERSE."}, agentSkills=["tidy"], skillLoading="inline")
    assert (
        project.run_suite(*build_agent_flags([agent]), "--skills", "tidy", "--concurrency", 1).verdicts == ["pass"] * 2
    )
    traces = project.read_traces()
    assert {trace["agent"]: get_command_calls(trace)[0]["output"].strip() for trace in traces} == {
        agent: "none",
        f"{agent}+tidy": "Sweep.",
    }
    request_bodies = [json.dumps(request.body) for request in model.model_requests]
    assert all("Be TERSE." in body for body in request_bodies)
    assert sorted("Always TIDY UP." in body for body in request_bodies) == [False, False, True, True]
    assert any("Its files are in /run/home/.evals-skills/tidy." in body for body in request_bodies)
