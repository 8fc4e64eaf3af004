"""`--max-cost`."""

# ruff: noqa: F811
from dataclasses import replace

import pytest
from support.builders.claude_events import build_result_event, to_json_lines
from support.builders.traces import make_actor_run, make_case, make_trace
from support.fakes.scripted_judge import MODEL, HttpError, ScriptedJudge, build_verdict
from support.in_process import chat, set_environment  # noqa: F401
from support.priced_suite import pop_started_scenarios, write_priced_suite

from trace_evals.contract import SealedTrace, UsageError, grade_trace
from trace_evals.runner.execution.cost_budget import CostBudget
from trace_evals.runner.planning.plan import generate_run_id
from trace_evals.tools import api


def test_max_cost_is_enforced_under_concurrency_and_resume_runs_each_trial_once(project):
    write_priced_suite(project, *[{}] * 10)
    stopped = project.run_suite("--max-cost", 0.45, "--concurrency", 10)
    assert (stopped.exit_code, stopped.json["not_run"]) == (4, 6)
    assert "--max-cost" in stopped.stderr
    assert "--resume" in stopped.stderr
    assert api.run(root=project.root, resume="latest", max_cost=0.2).summary.not_run == 4
    finished = api.run(root=project.root, resume="latest", max_cost=0.4)
    assert (finished.exit_code, finished.stopped_at_usd) == (0, None)
    assert sorted(pop_started_scenarios(project)) == sorted(f"s{number}" for number in range(1, 11))


def test_max_cost_includes_judge_cost(project, monkeypatch):
    write_priced_suite(project, *[{"expected": "It is done."}] * 6, cost_usd=0)
    with ScriptedJudge() as judge:
        set_environment(monkeypatch, judge.env)
        (trial,) = api.run(root=project.root, judges=MODEL, limit=1).summary.trials
        outcome = api.run(root=project.root, judges=MODEL, max_cost=trial.judgement.usage.cost_usd * 3.5)
    assert (outcome.summary.counts["pass"], outcome.summary.not_run) == (3, 3)


def test_max_cost_includes_the_simulated_user(project, chat):
    chat.set_script("Go on.")
    user = {"model": "openai/gpt-4o", "instructions": "Keep asking.", "maxTurns": 1}
    write_priced_suite(project, *[{"user": user}] * 4, cost_usd=0)
    (trial,) = api.run(root=project.root, limit=1).summary.trials
    outcome = api.run(root=project.root, max_cost=trial.user_usage.cost_usd * 2.5)
    assert (outcome.summary.not_run, outcome.stopped_at_usd) == (2, pytest.approx(trial.user_usage.cost_usd * 2))


def test_max_cost_limits_the_judging_of_a_resumed_run(project, monkeypatch):
    write_priced_suite(project, *[{}] * 5, cost_usd=0, judge={"retries": 0, "concurrency": 1})
    with ScriptedJudge() as judge:
        set_environment(monkeypatch, judge.env)
        judge.set_script(build_verdict(), HttpError(500))
        trials = api.run(root=project.root, judges=MODEL).summary.trials
        (judge_usd,) = [trial.judgement.usage.cost_usd for trial in trials if trial.passed]
        judge.set_script(build_verdict())
        outcome = api.run(root=project.root, resume="latest", max_cost=judge_usd * 2)
    assert outcome.summary.counts["pass"] == 3


def test_judge_with_an_unknown_price_stops_the_run(project, monkeypatch):
    write_priced_suite(project, {}, {})
    with ScriptedJudge() as judge:
        set_environment(monkeypatch, judge.env)
        outcome = api.run(root=project.root, judges="openai/unlisted", max_cost=100)
    assert outcome.summary.not_run == 1
    assert "the judge openai/unlisted reports neither a cost" in outcome.stopped_agents["mine"]


def test_one_cheap_trial_does_not_admit_many_expensive_ones(project):
    for number, cost_usd in enumerate([0.001, 3, 3, 3], 1):
        project.write_file(f"s{number}", to_json_lines(build_result_event(total_cost_usd=cost_usd)))
    project.write_suite(*[{}] * 4, agent="cat {{root}}/{{scenario}}", format="claude-code")
    assert api.run(root=project.root, max_cost=1, concurrency=4).summary.not_run == 2


def test_shared_reference_run_is_counted_once():
    trace = make_trace(reference=make_actor_run(cost_usd=0.25))
    result = grade_trace(SealedTrace.from_trace(trace), make_case())
    budget = CostBudget(1)
    for trial_number in (1, 2):
        budget.record_attempt(result.model_copy(update={"trial": trial_number}))
    assert budget.spent_usd == 0.25


def test_agent_without_cost_is_stopped_after_one_trial(project):
    project.write_suite(*[{}] * 5, agent="echo done")
    result = project.run_suite("--max-cost", 100)
    assert (result.exit_code, result.json["not_run"]) == (4, 4)
    assert "--max-cost cannot be enforced" in result.stderr


def test_timed_out_first_trial_is_charged_at_first_known_cost(project):
    answer_command = "[ $EVALS_SCENARIO = s1 ] && sleep 60; echo done"
    write_priced_suite(project, {"timeoutSecs": 0.2}, {}, {}, {}, answer_command=answer_command)
    outcome = api.run(root=project.root, max_cost=0.35)
    assert (outcome.stopped_agents, outcome.summary.not_run, outcome.stopped_at_usd) == ({}, 1, pytest.approx(0.3))


@pytest.mark.parametrize("max_cost", [0, -1, float("nan"), float("inf")])
def test_invalid_max_cost_raises_usage_error(project, max_cost):
    with pytest.raises(UsageError, match="--max-cost"):
        api.run(root=project.root, max_cost=max_cost)


def test_run_stopped_by_max_cost_does_not_pass_baseline_gate(project):
    write_priced_suite(project, {}, {})
    api.run(root=project.root)
    api.pin_baseline(root=project.root)
    assert project.run_suite("--baseline", "--repeats", 2, "--max-cost", 0.25, "--no-report").exit_code == 4


def test_executing_a_plan_does_not_consume_its_cost_limit(project):
    write_priced_suite(project, {}, {}, {})
    plan = api.plan(api.RunOptions(root=project.root, max_cost=0.25))
    for _ in range(2):
        next_plan = replace(plan, run=plan.run.model_copy(update={"id": generate_run_id()}))
        assert api.execute(next_plan).stopped_at_usd == pytest.approx(0.2)
