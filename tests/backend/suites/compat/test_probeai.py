"""Translation of ProbeAI files. No test here runs a trial."""

import pytest
from support.requirements import require_reference_data

from trace_evals.contract import UsageError
from trace_evals.tools import api

SCENARIO = """\
id: hello
name: Hello
agent: {type: command, command: echo hello}
steps:
  - action: check_output
    expect: hello
evaluate:
  method: rules
  passThreshold: 100
  rules:
    - type: contains
      target: stdout
      value: hello
"""
RULE = "type: contains\n      target: stdout\n      value: hello"
PLACEHOLDERS_BY_TEMPLATE = {"agent-task": "agent_command", "api-health": "url", "cli-smoke": "command"}


@pytest.fixture(autouse=True)
def project_working_directory(project, monkeypatch):
    monkeypatch.chdir(project.root)


def get_validation_errors(*files):
    with pytest.raises(UsageError) as raised:
        api.validate(files=files)
    return raised.value.problems


def test_upstream_examples_are_valid_except_for_unfilled_placeholders():
    paths = {path.stem.removeprefix("probeai--"): path for path in require_reference_data("probeai").glob("*.yaml")}
    validation = api.validate(files=[path for name, path in paths.items() if name not in PLACEHOLDERS_BY_TEMPLATE])
    assert len(validation.suites[0].tasks) == 5
    assert validation.warnings == []
    for name, placeholder in PLACEHOLDERS_BY_TEMPLATE.items():
        errors = get_validation_errors(paths[name])
        assert f"'command' contains the unfilled placeholder {{{{{placeholder}}}}}" in errors[0]
        assert all("unfilled placeholder" in error for error in errors)


@pytest.mark.parametrize(
    ("old", "new", "line", "expected_error"),
    [
        ("passThreshold", "passTreshold", 9, "unknown key 'passTreshold'; did you mean 'passThreshold'?"),
        ("passThreshold: 100", "minimum: 100", 9, "unknown key 'minimum'"),
        ("passThreshold: 100", "passThreshold: 101", 9, "'passThreshold' cannot be"),
        ("name: Hello", "name: Hello\ntimeot: 5", 3, "did you mean 'timeout'?"),
        ("name: Hello", "title: Hello", 1, "the key 'name' is missing"),
        ("value: hello", "value: '{{ greeting }}'", 13, "'value' contains the unfilled placeholder {{greeting}}"),
        ("type: command, command: echo hello", "type: http, url: x", 3, "curl -sf URL"),
        ("action: check_output", "action: send", 5, "needs an 'input'"),
        ("target: stdout", "target: stdot", 12, "did you mean 'stdout'?"),
        ("target: stdout", "target: file", 11, "has nothing to read"),
        ("value: hello", "value: hello\n      weight: 0", 7, "no rule with a weight above 0"),
        ("method: rules", "method: llm\n  ollamaHost: somewhere", 9, "write a URL"),
        (RULE, "{type: regex, target: stdout}", 11, "has no 'value'"),
        (RULE, "{type: regex, target: stdout, value: '('}", 11, "not a valid regex"),
        (RULE, "{type: exit_code, value: ok}", 11, "must be an exit code"),
        (RULE, "{type: json_match, target: stdout, value: '{}'}", 11, "with a key to compare"),
        ("name: Hello", "name: [Hello", 3, "not valid YAML"),
    ],
)
def test_one_mistake_gives_one_error_with_line_number(project, old, new, line, expected_error):
    project.write_file("hello.yaml", SCENARIO.replace(old, new))
    (error,) = get_validation_errors("hello.yaml")
    assert error.startswith(f"hello.yaml:{line}:")
    assert expected_error in error


def test_one_invalid_file_rejects_the_whole_directory(project):
    for name in ("a", "b"):
        project.write_file(f"scenarios/smoke/{name}.yaml", SCENARIO)
    (error,) = get_validation_errors("scenarios/smoke")
    assert error == "scenarios/smoke/b.yaml:1:1: duplicate id 'hello', first at scenarios/smoke/a.yaml:1:1; rename one"
    project.write_file("scenarios/smoke/b.yaml", "colour: blue")
    assert "b.yaml:1:1: this is not a ProbeAI file" in get_validation_errors("scenarios/smoke")[0]


def test_settings_that_probeai_ignores_give_warnings(project):
    command = "\"docker inspect -f '{{range .Mounts}}{{.Name}}{{end}}' x\""
    content = SCENARIO.replace("echo hello", command) + "    - {type: exit_code, value: 1, weight: -1}\nowner: me\n"
    project.write_file("hello.yaml", content)
    assert api.validate(files=["hello.yaml"]).warnings == [
        "hello.yaml:15:1: unknown key 'owner' is ignored",
        "hello.yaml:14:35: a negative weight does not lower the score; the rule is only reported",
    ]


def test_only_a_complete_directory_is_a_full_run(project):
    for name in ("a", "b"):
        project.write_file(f"smoke/{name}.yaml", SCENARIO.replace("id: hello", f"id: {name}"))
    full_plan = api.plan(api.RunOptions(files=["smoke"]), dry_run=True)
    assert (full_plan.run.suite, full_plan.run.is_full, full_plan.concurrency) == ("probeai-smoke", True, 1)
    partial_run = api.plan(api.RunOptions(files=["smoke/b.yaml"]), dry_run=True).run
    assert (partial_run.suite, partial_run.is_full, partial_run.scenarios) == ("probeai-smoke", False, ["b"])


def test_agent_option_is_rejected(project):
    project.write_file("hello.yaml", SCENARIO)
    with pytest.raises(UsageError, match="--agent or --models does not apply"):
        api.plan(api.RunOptions(files=["hello.yaml"], agents=["codex"]))
