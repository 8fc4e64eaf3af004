"""Loading, validation, hashing and filtering of suites."""

import json
import re
import time

import pytest
from support.builders.traces import make_actor_run, make_call, make_trace
from support.project import DONE_CHECKS
from support.requirements import REPOSITORY, require_reference_data
from support.suites import capture_errors, get_load_errors, load_demo_suite

from trace_evals.backend import Project, collect_warnings, load_suite
from trace_evals.contract import Selection, UsageError, run_checks

HEAD = "scenarios:\n- id: a\n  prompt: Go\n"
CHECKS = "  checks:\n  - {type: contains, value: done}\n"


def build_scenario(**overrides):
    return {"id": "a", "prompt": "Go", "checks": DONE_CHECKS, **overrides}


def load_single_task(project, profile=None, **overrides):
    scenario_file = {"scenarios": [build_scenario(**overrides)]}
    (task,) = load_demo_suite(project, scenario_file, {"name": "demo", **(profile or {})}).tasks
    return task


@pytest.mark.parametrize(
    ("text", "position", "expected_error"),
    [
        (HEAD + CHECKS.replace("checks", "cheks"), "4:3", "did you mean 'checks'"),
        (HEAD + "  expected: x\nchecks: [{type: contains, value: a}]", "5:1", "unknown key 'checks'"),
        (HEAD + "  checks: []", "4:3", "'checks' is empty"),
        (HEAD + "  checks:", "4:3", "'checks' is empty"),
        (HEAD + CHECKS + CHECKS, "6:3", "'checks' is repeated"),
        (HEAD, "2:3", "nothing decides"),
        (HEAD + "  checks: [{type: contains, value: a, severity: warn}]", "2:3", "nothing decides"),
        (HEAD + "  checks: [{type: contains, value: a, weight: 1}]", "2:3", "no 'passThreshold'"),
        (HEAD + "  checks: [{type: contains, value: a, weight: 1, severity: warn}]", "2:3", "only shown"),
        (HEAD + "  checks: [{type: answer.contain, value: a}]", "4:13", "did you mean 'answer.contains'"),
        (HEAD + "  checks: [{type: regex, value: '(a'}]", "4:26", "not a valid regex"),
        (HEAD + "  checks: [{type: regex, value: '((a{999}){999})'}]", "4:26", "repeats more than"),
        (HEAD + "  checks: [{type: answer.json, jsonSchema: {type: strin}}]", "4:32", "JSON Schema"),
        (HEAD + "  checks: [{type: not, check: {type: tool.called, nam: a}}]", "4:51", "did you mean 'name'"),
        (HEAD + "  checks: [{type: tool.sequence, calls: [{nam: a}]}]", "4:43", "did you mean 'name'"),
        (HEAD + "  checks: [{type: contains, value: a, then: b}]", "4:39", "a comma ends a value"),
        (HEAD + "  checks: [{type: apify.input, path: a, op: lt, value: 1}]", "4:41", "did you mean 'lte'"),
        (HEAD + "  checks: [{type: subject.used}]", "4:12", "no subject is named"),
        (HEAD + "  checks: [{type: reference, compare: {countWithinPct: 1}}]", "4:12", "add 'reference'"),
        (HEAD + "  checks: [{type: workspace.file, path: a, equalsFile: .}]", "4:44", "not a file"),
        (HEAD + "  checks: [done]", "4:12", "a check is a mapping"),
        (HEAD + CHECKS + "  maxTurns: many", "6:3", "whole number"),
        (HEAD + CHECKS + "  maxTurns: 0", "6:3", "greater than or equal to 1"),
        (HEAD + CHECKS + "  fixtures: [gone.txt]", "6:14", "was not found"),
        (HEAD + CHECKS + "  fixtures: [{from: .}]", "6:14", "expose the suite to the agent"),
        (HEAD + CHECKS + "- id: a\n  prompt: Go\n" + CHECKS, "6:3", "duplicate id 'a'"),
        ("scenarios: [text]", "1:13", "a scenario is a mapping"),
        ("scenarios: []", "1:1", "'scenarios' is empty"),
        ("- id: a", "1:1", "must be a mapping"),
        ("", "1:1", "'scenarios' is missing"),
    ],
)
def test_one_mistake_gives_one_error_with_position(project, text, position, expected_error):
    (error,) = get_load_errors(project, text)
    assert error.startswith(f"s.yaml:{position}: ")
    assert expected_error in error


@pytest.mark.parametrize("value", [None, 5, "", [], [[]], {}, {"a": {}}, [{"a": None}], True])
def test_wrong_type_for_any_key_raises_only_usage_error(project, value):
    keys = ["id", "prompt", "skill", "tags", "checks", "vars", "fixtures", "env", "setup", "solution", "appendSuffix"]
    scenarios = [build_scenario(id=key, skill="use") | {key: value} for key in keys]
    profile = {
        "name": "demo",
        "skills": {"use": {"promptSuffix": "x"}},
        "defaults": {"checks": DONE_CHECKS, "tags": "t"},
    }
    assert get_load_errors(project, {"subject": value, "tags": value, "scenarios": scenarios}, profile)
    for key in ("skills", "defaults", "plugins", "fixtures", "mcp", "forcedFixAreas"):
        assert get_load_errors(project, {"scenarios": scenarios}, profile | {key: value})


def test_errors_of_all_files_are_reported_together(project):
    project.write_file("scenarios/demo/other.yml", "a: [")
    errors = get_load_errors(project, HEAD + "  maxTurns: x\n  titel: y\n" + CHECKS, "name: other\n")
    positions = [error.split(": ")[0] for error in errors]
    assert positions == ["demo.yaml:1:1", "other.yml:2:1", "s.yaml:4:3", "s.yaml:5:3"]


@pytest.mark.parametrize(
    ("profile", "expected_error"),
    [
        ("default: {checks: [{type: contains, value: a}]}", "did you mean 'defaults'"),
        ("defaults: {checks: [{type: contains, valu: a, value: a}]}", "did you mean 'value'"),
        ("skills: {use: {maxTurns: x}}", "whole number"),
        ("skills:\n  find: {}\n  use:", "'use' is empty"),
        ("plugins: gone.py", "not found"),
    ],
)
def test_profile_error_is_not_repeated_for_each_scenario(project, profile, expected_error):
    overrides = {"checks": [{"type": "mine.custom"}]} if "plugins" in profile else {}
    scenarios = [{"id": f"s{index}", "prompt": "Go", "skill": "use", **overrides} for index in range(5)]
    (error,) = get_load_errors(project, {"scenarios": scenarios}, "name: demo\n" + profile)
    assert error.startswith("demo.yaml:")
    assert expected_error in error


@pytest.mark.parametrize(
    ("profile", "expected_error"),
    [
        ({"skills": {"find": {}, "use": {}}}, "did you mean 'find'"),
        ({"forcedFixAreas": {"tool.caled": "x"}}, "did you mean 'tool.called'"),
        ({"fixAreas": [{"id": "docs"}], "forcedFixAreas": {"budget": "doc"}}, "did you mean 'docs'"),
        ({"agents": [{"name": "a", "command": "x"}] * 2}, "twice"),
        ({"mcp": {"name": "a"}}, "needs 'command'"),
    ],
)
def test_inconsistent_profile_is_rejected(project, profile, expected_error):
    (error,) = get_load_errors(project, {"scenarios": [build_scenario(skill="fnd")]}, {"name": "demo", **profile})
    assert expected_error in error


@pytest.mark.parametrize("text", ["on", "NO", "1.10", "010", "12:30", "2025-01-01"])
def test_unquoted_expected_value_matches_its_source_text(project, text):
    checks = f"  checks: [{{type: answer.equals, value: {text}}}, {{type: tool.called, input: {{v: {text}}}}}]"
    (task,) = load_demo_suite(project, HEAD + checks).tasks

    def get_statuses(actual):
        trace = make_trace(make_call("t", {"v": actual}), answer=actual)
        return [result.status for result in run_checks(trace, task.case)]

    assert get_statuses(text) == ["pass", "pass"]
    assert get_statuses("1.1") == ["fail", "fail"]


def test_prompt_without_vars_is_unchanged(project):
    prompt = ' {{x}} ${HOME} {"a": {"b": 1}}\n\n'
    assert load_single_task(project, prompt=prompt).resolve_case("t1").scenario.prompt == prompt


def test_scenario_overrides_skill_and_skill_overrides_defaults(project):
    profile = {
        "defaults": {
            "maxTurns": 1,
            "timeoutSecs": 1,
            "maxCostUsd": 1,
            "setup": "first",
            "env": {"A": "1", "B": "1"},
            "checks": [{"type": "budget", "maxSecs": 5}],
        },
        "skills": {"use": {"maxTurns": 2, "timeoutSecs": 2, "legacy": "old", "promptSuffix": "Be brief."}},
    }
    task = load_single_task(project, profile, skill="old", maxTurns=3, setup=["second"], env={"B": "3"})
    scenario = task.scenario
    assert (scenario.max_turns, scenario.timeout_secs, scenario.max_cost_usd) == (3, 2, 1)
    assert scenario.skill == "use"
    assert scenario.setup == ["first", "second"]
    assert scenario.env == {"A": "1", "B": "3"}
    assert scenario.prompt == "Go\n\nBe brief."
    assert [check.id for check in scenario.checks] == ["answer.contains-1", "budget-2"]
    assert json.loads(task.spec)["timeoutSecs"] == 2
    assert load_single_task(project, profile, skill="use", appendSuffix=False).scenario.prompt == "Go"


def test_empty_list_keeps_the_default_items(project):
    assert load_single_task(project, {"defaults": {"cleanup": "tidy"}}, cleanup=[]).scenario.cleanup == ["tidy"]


def test_task_hash_changes_with_fixtures_but_not_with_checks(project):
    project.write_file("data.txt", "one")
    original = load_single_task(project, fixtures="data.txt")
    with_new_checks = load_single_task(project, fixtures="data.txt", checks=[{"type": "contains", "value": "x"}])
    project.write_file("data.txt", "two")
    with_new_fixture = load_single_task(project, fixtures="data.txt")
    assert original.task_hash == with_new_checks.task_hash != with_new_fixture.task_hash
    assert len({task.case.hash for task in (original, with_new_checks, with_new_fixture)}) == 3


def test_yaml_fixtures_are_not_loaded_as_scenario_files(project):
    project.write_file("scenarios/demo/team/config.yaml", "a: [")
    project.write_file("scenarios/demo/team/fixtures/other.yaml", "a: 1")
    (fixture,) = load_single_task(project, fixtures="config.yaml").fixtures
    assert fixture.destination == "config.yaml"
    assert len(get_load_errors(project, {"scenarios": [build_scenario(fixtures="config.yaml", maxTurns="x")]})) == 1


def test_symlink_cycle_does_not_load_a_file_twice(project):
    load_single_task(project)
    (project.root / "scenarios/demo/team/loop").symlink_to("..")
    assert [task.case.owner for task in load_demo_suite(project).tasks] == ["team"]


def test_filters_select_matching_tasks_and_reject_unknown_values(project):
    other_file = {"subject": "x", "tags": "slow", "scenarios": [build_scenario(id="b1")]}
    project.write_file("scenarios/demo/ops/x.yml", other_file)
    suite = load_demo_suite(project, {"scenarios": [build_scenario(id="a1"), build_scenario(id="a2", tags="slow")]})

    def select_ids(**filters):
        return [task.scenario.id for task in suite.select_tasks(Selection(**filters))]

    assert select_ids(tags=["slow"]) == ["b1", "a2"]
    assert select_ids(scenarios=["a*"], limit=1) == ["a1"]
    assert select_ids(owners=["ops"]) == ["b1"]
    assert select_ids(subjects=["x"]) == ["b1"]
    assert select_ids(files=["scenarios/demo/ops"]) == ["b1"]
    with pytest.raises(UsageError, match="did you mean 'slow'"):
        select_ids(tags=["slo"])


def test_misleading_scenario_gives_each_warning(project):
    scenario = build_scenario(skill="find", title="t" * 61, prompt="Use acme/maps today as {{trialId}}")
    profile = {"name": "demo", "subjectKind": "actor"}
    suite = load_demo_suite(project, {"subject": "acme/maps", "scenarios": [scenario]}, profile)
    expected_fragments = ["not named after", "over 60", "'today'", "no limit", "names its subject"]
    for fragment, warning in zip(expected_fragments, collect_warnings(suite), strict=True):
        assert fragment in warning


def test_load_time_is_linear_in_scenario_count(project):
    def measure_load_seconds(scenario_count):
        project.write_suite(*[{}] * scenario_count)
        durations = []
        for _ in range(2):
            start_time = time.process_time()
            assert len(load_demo_suite(project).tasks) == scenario_count
            durations.append(time.process_time() - start_time)
        return min(durations)

    assert measure_load_seconds(4000) < 30 * measure_load_seconds(400)


@pytest.mark.parametrize("name", ["store-actors", "notion-mcp"])
def test_apify_reference_suites_load_unchanged(name):
    root = require_reference_data("suites")
    suite = load_suite(Project(root), name)
    assert {task.file for task in suite.tasks} == set(root.glob(f"scenarios/{name}/*/*.yaml"))


def test_unquoted_commas_in_an_apify_reference_suite_are_reported():
    root = require_reference_data("suites")
    assert all("comma" in error for error in capture_errors(lambda: load_suite(Project(root), "sdk-tasks")))


def test_extra_actor_run_does_not_change_the_results_of_bundled_find_scenarios(project):
    suite = load_suite(Project(project.root), "store-actors")
    find_cases = [task.case for task in suite.tasks if task.scenario.skill == "find"]
    assert find_cases
    assert list(collect_warnings(suite)) == []
    for case in find_cases:
        subject_run = make_actor_run(case.subject, input=case.scenario.solution.calls[-2].input["input"])
        extra_run = make_actor_run("other/thing", items=[{}] * 50, input={})
        expected_results = run_checks(make_trace(actor_runs=[subject_run]), case)
        assert run_checks(make_trace(actor_runs=[extra_run, subject_run]), case) == expected_results


def test_documented_examples_load_without_warnings(project):
    page = (REPOSITORY / "docs/reference/suites.md").read_text()
    for name, text in re.findall(r"```yaml\n# (\S+)\n(.*?)```", page, re.DOTALL):
        project.write_file(name, text)
    suite = load_suite(Project(project.root), "shop")
    assert [task.scenario.id for task in suite.tasks] == ["refund-A17", "refund-B20"]
    assert list(collect_warnings(suite)) == []
