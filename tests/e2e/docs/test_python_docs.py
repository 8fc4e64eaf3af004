"""Runs the examples of the Python guide, both as it is now and as it was released."""

import ast
import asyncio
import inspect
import re
import shlex

import pytest
import yaml
from support.fakes.chat_model import ChatModel
from support.fakes.scripted_judge import MODEL, ScriptedJudge
from support.in_process import set_environment
from support.pytest_runner import run_pytest
from support.requirements import REPOSITORY

from trace_evals.runner.agents import FunctionAgent
from trace_evals.tools import api

CODE_BLOCK_PATTERN = re.compile(r"```(\w+)\n(?:# (\S+\.\w+)\n)?(.*?)```", re.DOTALL)


@pytest.fixture(params=["docs/guides/python.md", "tests/golden/v1/python.md"], ids=["current", "released"])
def code_blocks(request):
    """The language, file name (if the first line gives one) and text of each code block of the page."""
    return CODE_BLOCK_PATTERN.findall((REPOSITORY / request.param).read_text())


@pytest.fixture
def example_project(project, code_blocks, monkeypatch):
    """The working directory, with the files that the page shows."""
    for _, file, text in code_blocks:
        if file:
            project.write_file(file, text)
    monkeypatch.chdir(project.root)
    return project


def test_examples_run_as_notebook_cells(example_project, code_blocks, capsys):
    async def run_cells():
        namespace = {}
        for language, file, text in code_blocks:
            if language == "python" and not file:
                cell = eval(compile(text, "cell", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), namespace)
                if inspect.isawaitable(cell):
                    await cell

    asyncio.run(run_cells())
    assert capsys.readouterr().out.count("greets Hello, Ada. []") == 3
    assert api.show().run.agents == ["clerk"]


def test_pytest_example_passes(example_project, code_blocks, monkeypatch):
    (command,) = [text for language, _, text in code_blocks if language == "sh"]
    assert run_pytest(example_project, monkeypatch, *shlex.split(command)[1:]) == (0, {"greeter::greets": "passed"})


def test_agent_and_judge_models_work_inside_running_event_loop(project, monkeypatch):
    async def run_cell():
        agents = ["builtin:vercel/xai/grok", FunctionAgent(lambda _: "done")]
        return api.run(root=project.root, agents=agents, judges=[MODEL])

    project.write_suite({"expected": "It is done."})
    with ScriptedJudge() as judge, ChatModel() as chat:
        chat.set_script("done")
        set_environment(monkeypatch, judge.env | chat.gateway_env)
        trials = asyncio.run(run_cell()).summary.trials
    assert [(trial.verdict, trial.judgement.passed) for trial in trials] == [("pass", True)] * 2


def test_run_command_of_sample_workflow_is_valid(example_project):
    steps = yaml.safe_load((REPOSITORY / "docs/guides/github-actions.yml").read_text())["jobs"]["evals"]["steps"]
    (command,) = [step["run"] for step in steps if step.get("id") == "run"]
    result = example_project.run_cli(*shlex.split(command.replace("$SUITE", "greeter"))[1:], "--dry-run")
    assert result.exit_code == 0 and "3 trials with builtin:" in result.stdout
