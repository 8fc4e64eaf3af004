"""`--repeats auto`, and the summary of a run with many results."""

import re
from collections import Counter

import pytest
from support.fakes.scripted_judge import MODEL, ScriptedJudge, build_verdict
from support.in_process import set_environment
from support.priced_suite import pop_started_scenarios, write_priced_suite

from trace_evals.backend import Store
from trace_evals.backend.storage import result_buffer
from trace_evals.contract import UsageError
from trace_evals.report.data.report import load_report
from trace_evals.report.formats.json import serialize_run
from trace_evals.report.formats.junit import render_junit
from trace_evals.report.page.render import render_page
from trace_evals.tools import api
from trace_evals.tools.cli.output.summary import format_summary

# s1 always passes, s2 always fails, and s3 fails every fifth trial.
MIXED_ANSWERS = "case $EVALS_SCENARIO in s1) echo done;; s3) [ $((EVALS_TRIAL % 5)) = 0 ] || echo done;; esac"


def test_each_scenario_stops_separately_and_rates_use_only_initial_trials(project):
    write_priced_suite(project, {}, {}, {}, answer_command=MIXED_ANSWERS)
    result = project.run_suite("--repeats", "auto", "--concurrency", 16)
    start_counts = Counter(pop_started_scenarios(project))
    assert start_counts == {"s1": 21, "s2": 5, "s3": 29}
    assert len(result.json["trials"]) == sum(result.json["counts"].values()) == start_counts.total()
    (agent,) = result.json["agents"]
    assert (agent["passes"], agent["decided"], len(agent["pass_hat_k"])) == (9, 15, 5)
    assert agent["usage"]["cost_usd"] == pytest.approx(start_counts.total() / 10)
    assert [entry["state"] for entry in agent["auto_repeats"]] == ["above", "below", "too-close"]
    assert (result.exit_code, result.json["not_run"]) == (1, 0)
    assert re.search(r"1 above 80%.*1 below.*1 too close", project.run_cli("show", "latest").stdout)


def test_resumed_auto_repeats_continue_with_profile_threshold(project):
    write_priced_suite(project, {}, answer_command=MIXED_ANSWERS, thresholds={"default": 50})
    stopped = api.run(root=project.root, repeats="auto", max_cost=0.6)
    assert (stopped.exit_code, len(pop_started_scenarios(project))) == (4, 6)
    with pytest.raises(UsageError, match="--repeats would change"):
        api.run(root=project.root, resume="latest", repeats=9)
    resumed = api.run(root=project.root, resume="latest")
    assert (resumed.exit_code, len(pop_started_scenarios(project))) == (0, 3)


def test_auto_repeats_wait_for_judge_verdicts(project, monkeypatch):
    write_priced_suite(project, {"expected": "It gives the price."})
    with ScriptedJudge() as judge:
        judge.set_script(build_verdict(passed=False))
        set_environment(monkeypatch, judge.env)
        assert api.run(root=project.root, judges=MODEL, repeats="auto").summary.counts["fail"] == 5
    assert len(pop_started_scenarios(project)) == 5


def test_failure_after_initial_trials_is_reported_but_excluded_from_rates(project):
    answer_command = "[ $EVALS_TRIAL = 7 ] || echo done"
    write_priced_suite(project, {}, answer_command=answer_command, thresholds={"models": {"another": 50}})
    assert api.run(root=project.root, repeats="auto").exit_code == 1
    with Store(project.root / ".evals") as store:
        report = load_report(store, "demo")
        assert report.fix_first[0].headline in render_page(report, store, include_traces=True)
    (failure_group,) = report.fix_first
    (failed_trial,) = failure_group.trials
    assert (failed_trial.trial, failure_group.subject_rate.value, report.subjects[0].rate.value) == (7, 1, 1)
    assert f'tests="{len(pop_started_scenarios(project))}" failures="1" errors="0"' in render_junit(report.summary)


def test_summary_is_unchanged_when_results_exceed_in_memory_limit(project, monkeypatch):
    monkeypatch.setattr(result_buffer, "MAX_IN_MEMORY_RESULTS", 2)
    write_priced_suite(project, {}, {}, {}, answer_command=MIXED_ANSWERS)
    summary = api.run(root=project.root, repeats=3).summary
    stored_summary = api.show(root=project.root)
    assert not isinstance(summary.trials, list)
    assert list(summary.trials[-4:]) == stored_summary.trials[-4:]
    assert serialize_run(summary) == serialize_run(stored_summary)
    assert format_summary(summary) == format_summary(stored_summary)
