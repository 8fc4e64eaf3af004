"""`--changed` and `--resume` notice an edit to a script that a scenario runs."""

import pytest

from trace_evals.contract import UsageError
from trace_evals.tools import api

FILES = {
    "setup.sh": '. "$(dirname "$0")/lib/common.sh"',
    "lib/common.sh": "true",
    "graders/check.py": "from rules import (\n  totals,\n)",
    "graders/rules/totals.py": "",
    "suite/test_a.js": "require('../lib/util')",
    "lib/util.js": "",
    "scenarios/demo/expected.txt": "",
    "unrelated.py": "",
}


@pytest.fixture
def finished_project(project):
    for name, content in FILES.items():
        project.write_file(name, content)
    commands = [
        'cd "{{root}}" && test -e graders/check.py',
        "ls {{root}}/suite {{root}}/scenarios/demo/expected.txt",
        "echo run >> {{root}}/log",
    ]
    checks = [{"type": "verify", "run": command} for command in commands]
    project.write_suite({"setup": "sh {{root}}/setup.sh", "checks": checks}, {}, agent="echo done")
    assert api.run(root=project.root).exit_code == 0
    return project


def list_changed_scenarios(project):
    return [task.scenario.id for task in api.plan(api.RunOptions(root=project.root, changed=True)).tasks]


def test_edit_of_each_script_import_and_input_is_detected(finished_project):
    for name, content in FILES.items():
        finished_project.write_file(name, content + "\n# edited")
        assert list_changed_scenarios(finished_project) == ([] if name == "unrelated.py" else ["s1"]), name
        finished_project.write_file(name, content)


def test_resume_is_refused_only_after_an_edit(finished_project):
    assert api.run(root=finished_project.root, resume="latest", repeats=2).exit_code == 0
    finished_project.write_file("graders/rules/totals.py", "raise SystemExit(1)")
    with pytest.raises(UsageError, match="a script of the scenario s1"):
        api.run(root=finished_project.root, resume="latest")


def test_edit_of_an_import_of_the_agent_is_detected(project):
    project.write_file("answers.py", "TEXT = 'done'")
    project.write_suite(agent=project.write_script("from answers import TEXT; print(TEXT)"))
    assert api.run(root=project.root).exit_code == 0
    assert list_changed_scenarios(project) == []
    project.write_file("answers.py", "TEXT = 'no'")
    assert list_changed_scenarios(project) == ["s1"]
