"""Each placeholder in a suite is either filled, with a literal value, or refused when the suite loads."""

import json
import sys

import pytest

from trace_evals.backend import Project, load_suite
from trace_evals.contract import UsageError
from trace_evals.contract.parsing.placeholders import expand_variables, fill_arguments, make_resolver

PROMPT = 'What\'s "2+2"? $(touch x); `id` {{.Name}}'
HTTP_SERVER = {"name": "shop", "url": "http://127.0.0.1:9/mcp"}


@pytest.mark.parametrize(
    "command",
    [["printf", "%s", "{{prompt}}"], "printf %s {{prompt}}", ["env", "bash", "-c", 'printf %s "{{prompt}}"']],
)
def test_command_receives_each_message_as_prompt_placeholder(project, command):
    project.write_suite({"prompt": "First.", "followUps": [PROMPT]}, agent=command)
    project.run_suite()
    steps = project.read_traces()[0]["steps"]
    assert [step["text"] for step in steps if step["kind"] == "turn"] == ["First.", PROMPT]


def test_trial_fills_prompt_and_env_without_expanding_values_again(project):
    source = "import json, os, sys; print(json.dumps([sys.stdin.read(), os.getcwd(), dict(os.environ)]))"
    scenarios = [
        {"prompt": "{{workdir}} {{trialId}}", "env": {"A": "${UNSET_REGION:-eu}-{{scenario}}"}},
        {
            "vars": {"text": "{{root}} ${HOME}"},
            "prompt": "{{workdir}} {{text}}",
            "env": {"A": "<{{text}}>"},
            "setup": 'bash -c "printf %s {{text}}" > note',
            "checks": [{"type": "workspace.file", "path": "{{workdir}}/note", "contains": "{{text}}"}],
        },
    ]
    project.write_suite(*scenarios, agent=[sys.executable, "-S", "-c", source], env={"ID": "{{trialId}}"})
    assert project.run_suite().verdicts[1] == "pass"
    first, second = project.read_traces()
    prompt, workdir, env = json.loads(first["answer"])
    assert (prompt, env["A"], env["ID"]) == (f"{workdir} {first['id']}", "eu-s1", first["id"])
    prompt, workdir, env = json.loads(second["answer"])
    assert (prompt, env["A"]) == (workdir + " {{root}} ${HOME}", "<{{root}} ${HOME}>")


@pytest.mark.parametrize(
    ("scenario", "profile", "message"),
    [
        ({"prompt": "Refund order {{order}}."}, {}, "nothing fills '{{order}}'; add it to 'vars'"),
        ({"setup": "cp {{rootdir}}/a ."}, {}, "nothing fills '{{rootdir}}'"),
        ({"checks": [{"type": "answer.contains", "value": "{{workdir}}"}]}, {}, "filled only in prompts"),
        ({"id": "a-{{trialId}}"}, {}, "cannot contain {{trialId}}"),
        ({"env": {"A": "${B:-${C}}"}}, {}, "'${B:-${C}}' is not expanded"),
        ({}, {"agent": ["agent", "{{promt}}"]}, "did you mean 'prompt'?"),
        ({}, {"setup": "echo {{prompt}}"}, "nothing fills '{{prompt}}' here"),
        ({}, {"mcp": HTTP_SERVER | {"headers": {"X-Run": "{{trial_id}}"}}}, "did you mean 'trialId'?"),
        ({}, {"mcp": HTTP_SERVER | {"headers": {"X-Key": "${env:KEY}"}}}, "'${env:KEY}' is not expanded"),
    ],
)
def test_placeholder_that_nothing_fills_is_refused(project, scenario, profile, message):
    project.write_suite(scenario, **profile)
    with pytest.raises(UsageError) as raised:
        load_suite(Project(project.root), "demo")
    assert message in str(raised.value)


@pytest.mark.parametrize(
    "scenario",
    [
        {"prompt": "Run docker ps --format '{{range .Ports}}{{.IP}}{{end}} {{json .}}'"},
        {"prompt": "Use ${{ secrets.TOKEN }}, {{ user.name }} and style={{color: 'red'}}."},
        {"prompt": "Add `Hi {{ name }}` to a.j2", "checks": [{"type": "answer.contains", "value": "{{ name }}"}]},
        {"prompt": "Fix {% for row in rows %}{{ row }}{% end %}"},
        {"prompt": "Explain {{name}}.", "vars": {"name": "{{name}}"}},
    ],
)
def test_text_in_another_template_language_is_unchanged(project, scenario):
    project.write_suite(scenario)
    assert load_suite(Project(project.root), "demo").tasks[0].scenario.prompt == scenario["prompt"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("${SET:-b}", "${EMPTY}"),
        ("${EMPTY:-b}", "b"),
        ("${UNSET:-}", ""),
        ("${UNSET:-http://localhost:80/a-b}/${EMPTY}", "http://localhost:80/a-b/"),
    ],
)
def test_default_applies_to_an_unset_or_empty_variable(text, expected):
    assert expand_variables(text, {"SET": "${EMPTY}", "EMPTY": ""}) == expected


def test_argument_of_a_shell_script_is_not_escaped():
    argv = fill_arguments(["bash", "agent.sh", "--ask={{prompt}}", ""], make_resolver({"prompt": PROMPT}))
    assert argv == ["bash", "agent.sh", f"--ask={PROMPT}", ""]


def test_server_receives_the_trial_id_in_its_headers(project, http_server):
    headers = http_server.spec.get("headers", {}) | {"X-Session": "${UNSET_PREFIX:-eval}-{{trialId}}"}
    project.write_suite(agent=["echo", "done"], mcp=http_server.spec | {"headers": headers})
    assert project.run_suite().verdicts == ["pass"]
    sessions = {request.headers["x-session"] for request in http_server.requests}
    assert sessions == {"eval-preflight", f"eval-{project.read_traces()[0]['id']}"}
