"""The `skill.loaded` check, trigger rates, and the comparison of an arm that has skills."""

import pytest
from support.builders.checks import negate_check
from support.builders.results import make_run
from support.builders.traces import evaluate_check, grade_with_checks, make_call, make_trace

from trace_evals.contract import RunSummary
from trace_evals.contract.analysis.skill_arms import compare_skill_arms

LOADED = {"type": "skill.loaded", "name": "tidy"}
DONE = {"type": "answer.contains", "value": "done"}
INSTALLED = {"installed_skills": ["tidy"], "loaded_skills": []}


def make_skill_call(name, **fields):
    return make_call("Skill", {"skill": name}, server=None, witness="agent", **fields)


@pytest.mark.parametrize(
    ("trace", "statuses"),
    [
        (make_trace(installed_skills=["tidy"], loaded_skills=["tidy"]), ["pass", "fail"]),
        (make_trace(make_skill_call("house:tidy")), ["pass", "fail"]),
        (make_trace(make_skill_call("untidy"), **INSTALLED), ["fail", "pass"]),
        (make_trace(make_skill_call("tidy", is_error=True), **INSTALLED), ["fail", "pass"]),
        (make_trace(ending="timeout", **INSTALLED), ["error", "error"]),
        (make_trace(installed_skills=["other"], loaded_skills=[]), ["error", "error"]),
        (make_trace(), ["error", "error"]),
    ],
)
def test_check_and_its_negation(trace, statuses):
    assert [evaluate_check(check, trace).status for check in (LOADED, negate_check(LOADED))] == statuses


def test_summary_has_trigger_rates_for_required_and_forbidden_loads():
    cases = [(LOADED, ["tidy"]), (LOADED, []), (LOADED, ["tidy"]), (negate_check(LOADED), [])]
    results = [
        grade_with_checks(make_trace(scenario=f"s{index}", **INSTALLED | {"loaded_skills": loaded}), check)
        for index, (check, loaded) in enumerate(cases)
    ]
    (agent,) = RunSummary.from_results(make_run(results), results).agents
    rates = [(trigger.should_load, trigger.rate.passes, trigger.rate.decided) for trigger in agent.trigger_rates]
    assert rates == [(True, 2, 3), (False, 0, 1)]


def test_comparison_excludes_checks_that_the_control_arm_cannot_pass():
    def grade_arm(agent, loaded_skills):
        traces = (
            make_trace(scenario=f"s{index}", agent=agent, answer="done", loaded_skills=loaded_skills)
            for index in range(8)
        )
        return [grade_with_checks(trace, LOADED, DONE, profile={"agentSkills": ["tidy"]}) for trace in traces]

    control, arm = grade_arm("a", []), grade_arm("a+tidy", ["tidy"])
    assert [{result.verdict for result in results} for results in (control, arm)] == [{"fail"}, {"pass"}]
    assert make_run([*control, *arm]).skill_arms == {"a+tidy": "a"}
    assert compare_skill_arms(control, arm, is_judged=False).flipped == []
