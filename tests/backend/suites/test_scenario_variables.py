"""Expansion of a scenario's `vars`, and escaping of the substituted values."""

import subprocess

import pytest
from support.builders.traces import make_actor_run, make_call, make_trace
from support.project import DONE_CHECKS
from support.suites import get_load_errors, load_demo_suite

from trace_evals.contract import run_checks
from trace_evals.contract.parsing.placeholders import fill_command, make_resolver


def build_scenario_file(variables, **overrides):
    return {"scenarios": [{"id": "a", "prompt": "To {{city}}", "checks": DONE_CHECKS, "vars": variables, **overrides}]}


def get_check_statuses(case, trace):
    return [result.status for result in run_checks(trace, case)]


@pytest.mark.parametrize(
    ("variables", "scenario_id", "expected_ids"),
    [
        ({"city": "Oslo"}, "a", ["a"]),
        ([{"city": "Oslo"}, {"city": "Rome"}], "a", ["a-1", "a-2"]),
        ([{"city": "Oslo"}, {"city": "Rome"}], "to-{{ city }}", ["to-Oslo", "to-Rome"]),
    ],
)
def test_each_row_becomes_one_scenario(project, variables, scenario_id, expected_ids):
    tasks = load_demo_suite(project, build_scenario_file(variables, id=scenario_id)).tasks
    assert [task.scenario.id for task in tasks] == expected_ids
    assert tasks[0].scenario.prompt == "To Oslo"


@pytest.mark.parametrize(
    "content",
    [
        'city,zip\n"Zürich, CH",010\n',
        '\ufeffcity,zip\r\n\r\n"Zürich, CH", 010\r\n,\r\n',
        "city;zip;\nZürich, CH;010;",
        "sep=|\ncity|zip\nZürich, CH|010\n",
        "city\tzip\nZürich, CH\t010\n",
    ],
)
def test_csv_dialects_give_the_same_row(project, content):
    (project.root / "rows.csv").write_bytes(content.encode())
    (task,) = load_demo_suite(project, build_scenario_file("rows.csv", prompt="{{zip}} {{city}}")).tasks
    assert task.scenario.prompt == "010 Zürich, CH"


@pytest.mark.parametrize(
    ("content", "line", "expected_error"),
    [
        (b"city,n\nOslo\n", 2, "has 1 cells"),
        (b"city,n\nParis, TX,1\n", 2, "quote a value"),
        (b"city,city\na,b\n", 1, "same name"),
        (b"city\n", 1, "no row"),
        (b'city\n"open\n', 2, "quotes"),
        (b"PK\x03\x04\x14\0\0\0\x08\0", 1, "not a text file"),
    ],
)
def test_invalid_csv_error_has_line_number(project, content, line, expected_error):
    (project.root / "rows.csv").write_bytes(content)
    (error,) = get_load_errors(project, build_scenario_file("rows.csv"))
    assert error.startswith(f"rows.csv:{line}:")
    assert expected_error in error


@pytest.mark.parametrize(
    ("variables", "overrides", "expected_error"),
    [
        ([{"cty": 1}] * 9, {"maxTurns": 1}, "did you mean 'cty'"),
        ({"city": 1}, {"maxTurns": "{{turns}}"}, "'{{turns}}' is not among"),
        ([{"city": 1}, {"city": "x"}], {"maxTurns": "{{city}}"}, "row 2"),
        ([{"city": 1}] * 2, {"id": "{{city}}"}, "duplicate id"),
        ({"city": 1}, {"id": "a-{{trialId}}"}, "history"),
        ([], {}, "no rows"),
    ],
)
def test_invalid_variables_give_one_load_error(project, variables, overrides, expected_error):
    (error,) = get_load_errors(project, build_scenario_file(variables, **overrides))
    assert expected_error in error


def test_standalone_placeholder_keeps_the_type_of_its_value(project):
    checks = [{"type": "tool.called", "input": {"n": "{{n}}", "in": "{{all}}", "text": "{{n}}!"}}]
    (task,) = load_demo_suite(project, build_scenario_file({"city": "x", "n": 3, "all": [1]}, checks=checks)).tasks
    trace = make_trace(make_call("t", {"n": 3, "in": [1], "text": "3!"}))
    assert get_check_statuses(task.case, trace) == ["pass"]


@pytest.mark.parametrize(("city", "expected_status"), [("St. (A)", "pass"), ("Stx A", "fail")])
def test_value_is_escaped_in_regexes_and_not_in_data(project, city, expected_status):
    checks = [
        {"type": "answer.regex", "value": "^{{city}}$"},
        {"type": "tool.called", "name": "to-{{city}}"},
        {"type": "tool.sequence", "calls": ["to-{{city}}"]},
        {"type": "apify.input", "path": "q", "value": {"pattern": "{{city}}!"}},
    ]
    (task,) = load_demo_suite(project, build_scenario_file({"city": "St. (A)"}, checks=checks)).tasks
    actor_runs = [make_actor_run(input={"q": {"pattern": f"{city}!"}})]
    trace = make_trace(make_call(f"to-{city}"), answer=city, actor_runs=actor_runs)
    assert get_check_statuses(task.case, trace) == [expected_status] * 4


def test_trial_id_is_substituted_in_prompts_commands_regexes_and_variables(project):
    checks = [{"type": "regex", "value": "^{{trialId}} {{city}}$"}]
    scenario_file = build_scenario_file({"city": "x.{{trialId}}"}, checks=checks, cleanup="rm {{city}}")
    (task,) = load_demo_suite(project, scenario_file).tasks
    case = task.resolve_case("t1")
    assert case.scenario.prompt == "To x.t1"
    assert case.scenario.cleanup == ["rm 'x.t1'"]
    assert task.resolve_variables("t1") == {"city": "x.t1"}
    trace = make_trace(answer="t1 x.t1")
    assert get_check_statuses(case, trace) == ["pass"]
    assert get_check_statuses(task.resolve_case("t2"), trace) == ["fail"]


@pytest.mark.parametrize("value", ["two  words", "it's", '"; echo no; "', "$(echo no) `echo no` $HOME \\", "*", ""])
@pytest.mark.parametrize(
    "command",
    [
        "printf %s {{v}}",
        "printf %s '{{v}}'",
        'printf %s "{{v}}"',
        'printf %s "$( (true); printf %s {{v}})"',
        ": 'a\\' \\'; printf %s {{v}}",
        "# it's a comment\nprintf %s {{v}}",
        "cat <<EOF\n{{v}}\nEOF",
        "cat <<'EOF'\n{{v}}\nEOF",
        ": <<EOF\nit's\nEOF\nprintf %s {{v}}",
    ],
)
def test_shell_receives_a_substituted_value_unchanged(command, value):
    script = fill_command(command, make_resolver({"v": value}))
    assert subprocess.check_output(["sh", "-c", script], text=True).removesuffix("\n") == value
