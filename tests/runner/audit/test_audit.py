"""The findings of `evals audit`: survivors, suggested checks, brittle checks and statuses."""

import json

import pytest
import yaml
from support.fakes.mcp_servers import SERVER_TOKEN, build_stdio_server_spec
from support.in_process import set_environment

from trace_evals.backend import Store
from trace_evals.tools import api

ORDER = {"id": 4411, "customer": "Margin Notes", "cents": 91250}
SHOP_SERVER = {"name": "shop", "mock": {"get-order": {"result": ORDER}, "refund": {"result": "refunded"}}}
LOOKUP_SCENARIO = {
    "prompt": "What did order 4411 cost, and who placed it?",
    "solution": {
        "calls": [{"tool": "get-order", "input": {"id": 4411}}],
        "answer": "{{ last.customer }} paid {{ last.cents }} cents.",
    },
}
WEAK_CHECKS = [{"type": "answer.regex", "value": r"\d"}]
ECHO_SOLUTION = {"calls": [{"tool": "echo", "input": {"text": "hi"}}], "answer": "done"}


def audit_single_scenario(project):
    (scenario_audit,) = api.audit(root=project.root).scenarios
    return scenario_audit


def audit_statuses(project):
    return [scenario_audit.status for scenario_audit in api.audit(root=project.root).scenarios]


def list_surviving_kinds(scenario_audit):
    return sorted({survivor.damage for survivor in scenario_audit.survivors})


def test_weak_scenario_has_survivors_and_suggested_checks_make_it_clean(project):
    project.write_suite(LOOKUP_SCENARIO | {"checks": WEAK_CHECKS}, subject="get-order", mcp=SHOP_SERVER)
    result = project.run_cli("audit", "--suite", "demo", "--json")
    (scenario,) = result.json["scenarios"]
    assert result.exit_code == 1
    assert (scenario["scenario"], scenario["status"], scenario["sources"]) == (
        "s1",
        "passes-without-work",
        ["solution"],
    )
    assert {survivor["damage"] for survivor in scenario["survivors"]} == {
        "no-tool-calls",
        "another-subject",
        "wrong-input",
        "failed-results",
        "empty-results",
        "invented-numbers",
        "stuffed-answer",
        "negated-answer",
    }
    assert not (project.root / ".evals").exists()

    output_lines = project.run_cli("audit").stdout.splitlines()
    checks_yaml = "".join(f"\n      - {line.partition('add: ')[2]}" for line in output_lines if "add: " in line)
    scenario_yaml = json.dumps(LOOKUP_SCENARIO)[1:-1].replace('", "solution"', '"\n    "solution"')
    project.write_file(
        "scenarios/demo/team/thing.yaml",
        f"subject: get-order\nscenarios:\n  - id: s1\n    {scenario_yaml}\n    checks:{checks_yaml}\n",
    )
    result = project.run_cli("audit", "--strict")
    assert result.exit_code == 0, result.stdout + result.stderr
    assert result.stdout.strip().endswith(" 1 clean.")


def test_each_suggested_check_kills_its_mutant(project):
    project.write_suite(LOOKUP_SCENARIO | {"checks": WEAK_CHECKS}, subject="get-order", mcp=SHOP_SERVER)
    survivors = audit_single_scenario(project).survivors
    fixed_scenarios = [
        LOOKUP_SCENARIO | {"checks": [*WEAK_CHECKS, yaml.safe_load(survivor.add_check)]} for survivor in survivors
    ]
    project.write_suite(*fixed_scenarios, subject="get-order", mcp=SHOP_SERVER)
    for survivor, scenario_audit in zip(survivors, api.audit(root=project.root).scenarios, strict=True):
        assert scenario_audit.sources == ["solution"]
        assert survivor.description not in [remaining.description for remaining in scenario_audit.survivors]


def test_keyword_check_accepts_negated_answer_until_it_is_affirmative(project):
    solution = {"answer": "Order 1042 has been delivered."}
    check = {"type": "answer.contains", "value": "delivered"}
    project.write_suite(*({"checks": [check | {"affirmative": flag}], "solution": solution} for flag in (False, True)))
    keyword_audit, affirmative_audit = api.audit(root=project.root).scenarios
    survivor = next(survivor for survivor in keyword_audit.survivors if survivor.damage == "negated-answer")
    assert "Order 1042 has not been delivered." in survivor.description
    assert survivor.add_check == "{type: answer.contains, value: delivered, affirmative: true}"
    assert "negated-answer" not in list_surviving_kinds(affirmative_audit)


def test_gaps_fail_only_strict_audit(project):
    project.write_suite(LOOKUP_SCENARIO | {"checks": [{"type": "subject.used"}]}, subject="get-order", mcp=SHOP_SERVER)
    assert [api.audit(root=project.root, strict=strict).exit_code for strict in (False, True)] == [0, 1]


def test_each_outcome_maps_to_its_status_and_exit_code(project):
    project.write_suite(
        {"id": "sound", "checks": [{"type": "answer.equals", "value": "Paris"}], "solution": {"answer": "Paris"}},
        {"id": "judged", "expected": "It is polite.", "checks": [{"type": "budget", "maxSecs": 9, "severity": "warn"}]},
        {"id": "unsolved"},
        {"id": "wrong", "solution": {"answer": "no"}},
        {"id": "template", "solution": {"answer": "{{ nothing.here }}"}},
        {"id": "idle", "checks": [{"type": "verify", "run": "true"}]},
        {
            "id": "echo",
            "prompt": "Paris or Rome?",
            "checks": [{"type": "contains", "value": "Paris"}],
            "solution": {"answer": "Paris"},
        },
    )
    assert {audit.scenario: audit.status for audit in api.audit(root=project.root).scenarios} == {
        "sound": "clean",
        "judged": "judge-only",
        "unsolved": "not-audited",
        "wrong": "fails-its-solution",
        "template": "fails-its-solution",
        "idle": "passes-without-work",
        "echo": "passes-without-work",
    }
    selections = [["sound", "judged"], ["sound", "unsolved"], ["unsolved", "wrong"]]
    assert [api.audit(root=project.root, scenarios=selection).exit_code for selection in selections] == [0, 4, 1]


def test_solution_with_unknown_server_fails_but_failed_setup_is_not_audited(project):
    unknown_server_scenario = {"solution": {"calls": [{"tool": "get-order", "server": "other"}], "answer": "done"}}
    project.write_suite(unknown_server_scenario, LOOKUP_SCENARIO | {"setup": "false"}, mcp=SHOP_SERVER)
    assert audit_statuses(project) == ["fails-its-solution", "not-audited"]


def test_weighted_scenario_is_audited_against_its_pass_threshold(project):
    checks = [{"type": "answer.contains", "value": "91250", "weight": 3}, {"type": "tool.called", "weight": 1}]
    scenarios = [LOOKUP_SCENARIO | {"checks": checks, "passThreshold": threshold} for threshold in (70, 80)]
    project.write_suite(*scenarios, mcp=SHOP_SERVER)
    lenient, strict = api.audit(root=project.root).scenarios
    assert "no-tool-calls" in list_surviving_kinds(lenient)
    assert "no-tool-calls" not in list_surviving_kinds(strict)


def test_verify_that_passes_for_idle_agent_is_reported(project):
    scenario = {
        "prompt": "Write report.txt.",
        "setup": "touch input.txt",
        "allowBash": True,
        "vars": {"a": 1},
        "solution": {"calls": [{"run": "echo 1 >report.txt; touch temporary {{ trialId }}"}], "answer": "done"},
    }
    commands = ("test -f input.txt", "test -s report.txt", "test -f {{trialId}}")
    project.write_suite(*(scenario | {"checks": [{"type": "verify", "run": command}]} for command in commands))
    audits = api.audit(root=project.root).scenarios
    assert [audit.status for audit in audits] == ["passes-without-work", "clean", "clean"]
    missing_file, _ = (survivor for survivor in audits[0].survivors if survivor.damage == "missing-files")
    assert missing_file.add_check == "{type: workspace.file, path: report.txt}"


def test_empty_file_survives_existence_check(project):
    scenario = {"allowBash": True, "solution": {"calls": [{"run": "echo 1 >report.txt"}], "answer": "done"}}
    project.write_suite(scenario | {"checks": [{"type": "workspace.file", "path": "report.txt"}]})
    (survivor,) = audit_single_scenario(project).survivors
    assert survivor.add_check == "{type: workspace.file, path: report.txt, minLength: 1}"


@pytest.mark.parametrize(
    ("command", "rule"), [("sed -i s/teh/the/ a.txt", r'regex: "(?i)\\bthe\\b"'), ("rm a.txt", "absent: true")]
)
def test_suggested_check_tests_file_state_instead_of_command(project, command, rule):
    scenario = {"prompt": "Fix the typo.", "setup": "echo teh >a.txt", "allowBash": True}
    project.write_suite(scenario | {"solution": {"calls": [{"run": command}], "answer": "done"}})
    suggestions = {survivor.damage: survivor.add_check for survivor in audit_single_scenario(project).survivors}
    assert (
        suggestions["no-tool-calls"] == suggestions["wrong-input"] == f"{{type: workspace.file, path: a.txt, {rule}}}"
    )


def test_restrictions_with_expected_text_are_judge_only(project):
    checks = [{"type": "budget", "maxToolCalls": 4}, {"type": "tool.permitted", "min": 0}]
    project.write_suite({"checks": checks, "expected": "An order."}, {"checks": checks}, mcp=SHOP_SERVER)
    assert audit_statuses(project) == ["judge-only", "passes-without-work"]


def test_injected_fault_does_not_affect_clean_status(project):
    checks = [
        {"type": "tool.called", "name": "get-order", "input": {"id": 4411}},
        {"type": "answer.grounded"},
        {"type": "answer.contains", "value": "91250", "affirmative": True},
    ]
    scenarios = [LOOKUP_SCENARIO | {"checks": checks, "faults": {"type": kind}} for kind in ("error", "truncated")]
    project.write_suite(*scenarios, mcp=SHOP_SERVER)
    assert audit_statuses(project) == ["clean", "clean"]


def test_command_agent_is_audited_from_stored_trace_without_being_started(project):
    scenario = {"prompt": "Write out.txt.", "checks": [{"type": "workspace.file", "path": "out.txt", "contains": "42"}]}
    agent = "echo 42 >out.txt; echo run >>{{root}}/starts; echo done"
    project.write_suite(scenario, agent=agent)
    assert audit_statuses(project) == ["not-audited"]
    run_id = api.run(root=project.root).summary.run.id
    audit = audit_single_scenario(project)
    assert (audit.status, audit.sources, (project.root / "starts").read_text()) == ("clean", [run_id], "run\n")
    with Store(project.root / ".evals") as store:
        assert ([run.id for run in store.iter_runs()], len(store.list_gradings(run_id))) == ([run_id], 1)

    project.write_suite(scenario | {"checks": [{"type": "answer.contains", "value": "done"}]}, agent=agent)
    assert audit_statuses(project) == ["passes-without-work"]
    project.write_suite(scenario | {"prompt": "Write something else."}, agent=agent)
    assert audit_statuses(project) == ["not-audited"]


def test_stored_trace_without_solution_calls_passes_without_work(project, monkeypatch):
    set_environment(monkeypatch, {"SERVER_TOKEN": SERVER_TOKEN})
    scenario = {"checks": [{"type": "contains", "value": "Lima", "affirmative": True}], "solution": ECHO_SOLUTION}
    project.write_suite(scenario, agent="echo Lima", mcp=build_stdio_server_spec(SERVER_TOKEN="${SERVER_TOKEN}"))
    api.run(root=project.root)
    audit = audit_single_scenario(project)
    assert (audit.status, list_surviving_kinds(audit)) == ("passes-without-work", ["no-tool-calls"])


def test_stored_trace_with_unnecessary_calls_is_not_sampled(project, function_agent_project):
    check = {"type": "contains", "value": "91250", "affirmative": True}
    scenario = {"checks": [check], "solution": {"answer": "91250"}}
    function_agent_project.write_suite(scenario, mcp=SHOP_SERVER)
    assert function_agent_project.run_agents([("get-order", {})]).verdicts == ["pass"]
    audit = audit_single_scenario(project)
    assert (audit.status, audit.sources) == ("clean", ["solution"])


def test_passing_trace_of_cheating_reference_agent_is_not_sampled(project):
    project.write_suite({"solution": ECHO_SOLUTION}, mcp=build_stdio_server_spec())
    assert api.run(root=project.root, agents="reference:cheating").exit_code == 0
    assert audit_single_scenario(project).sources == ["solution"]


def test_status_recorded_before_redaction_is_invalidated_by_mutation(project, monkeypatch):
    set_environment(monkeypatch, {"SERVER_TOKEN": SERVER_TOKEN})
    solution = {"calls": [{"tool": "secret"}], "answer": "{{ last }}"}
    project.write_suite(
        {"checks": [{"type": "tool.result", "name": "secret", "regex": "made-up-server"}], "solution": solution},
        {"checks": [{"type": "answer.regex", "value": "made-up-server"}], "solution": solution},
        mcp=build_stdio_server_spec(SERVER_TOKEN="${SERVER_TOKEN}"),
    )
    trials = api.run(root=project.root, agents="reference:perfect").summary.trials
    assert all(trace.before_masking for trace in api.traces(trials, root=project.root))
    result_audit, answer_audit = api.audit(root=project.root).scenarios
    assert (result_audit.status, list_surviving_kinds(result_audit)) == ("gaps", ["negated-answer", "stuffed-answer"])
    assert "no-tool-calls" in list_surviving_kinds(answer_audit)
    assert "no-op" not in list_surviving_kinds(answer_audit)


@pytest.mark.parametrize(
    ("rule", "expected_changes"),
    [
        ({"contains": '"cents":91250'}, ["spacing"]),
        ({"regex": r"cents[\s\S]*customer|customer[\s\S]*cents"}, []),
        ({"regex": r'^\{\s*"(id|cents)":\s*\d+,\s*"customer"[^}]*"(id|cents)"'}, []),
        ({"regex": r'^\{\s*"cents"'}, ["key-order"]),
        ({"path": "cents", "value": 91250}, []),
    ],
)
def test_check_that_fails_equivalent_trace_is_brittle(project, rule, expected_changes):
    server = {"name": "shop", "mock": {"get-order": {"result": '{"cents":91250,"customer":"Margin Notes","id":4411}'}}}
    project.write_suite(LOOKUP_SCENARIO | {"checks": [{"id": "shape", "type": "tool.result", **rule}]}, mcp=server)
    assert audit_single_scenario(project).brittle == [(change, ["shape"]) for change in expected_changes]
