"""Tests of `api.run`, `api.execute` and `api.preview_run`."""

import asyncio
import dataclasses
import inspect
import subprocess
from types import SimpleNamespace

import pytest

from trace_evals.contract import UsageError
from trace_evals.contract.events import ReportWritten
from trace_evals.tools import api
from trace_evals.tools.api import runs


def test_run_show_and_traces_work_inside_event_loop(project):
    project.write_suite({}, {}, agent="echo done")

    async def run_in_event_loop():
        return api.run("demo", root=project.root, scenarios="s2", repeats=2)

    outcome = asyncio.run(run_in_event_loop())
    assert (outcome.exit_code, outcome.summary.counts["pass"]) == (0, 2)
    assert api.show(root=project.root) == outcome.summary
    assert [trace.answer for trace in api.traces(outcome.summary.trials, root=project.root)] == ["done\n"] * 2


def test_run_does_not_kill_children_of_caller(project):
    project.write_suite(agent="setsid sleep 60 & echo done")
    with subprocess.Popen(["sleep", "60"], start_new_session=True) as child:
        api.run(root=project.root)
        assert child.poll() is None
        child.kill()


def test_run_has_keyword_with_same_default_for_every_run_option():
    parameters = inspect.signature(api.run).parameters
    for field in dataclasses.fields(api.RunOptions):
        assert parameters[field.name].default == field.default


def test_run_passes_every_keyword_to_run_options(monkeypatch):
    values = {field.name: object() for field in dataclasses.fields(api.RunOptions)}
    monkeypatch.setattr(runs, "RunOptions", lambda **options: options)
    monkeypatch.setattr(runs, "plan", lambda options: options)
    monkeypatch.setattr(runs, "execute", lambda plan, *_, **__: SimpleNamespace(interrupted=False, options=plan))
    assert api.run(**values).options == values


def test_run_emits_stage_events_in_order_and_writes_report_only_on_request(project):
    project.write_suite({}, {}, agent="echo done")
    assert api.run(root=project.root).baseline is None
    assert not (project.root / ".evals/reports").exists()

    events = []
    trials = []
    result = api.run(root=project.root, write_report=True, on_event=events.append, on_trial=trials.append)
    assert [type(event) for event in events] == [api.RunStarted, api.TrialsFinished, api.RunFinished, ReportWritten]
    assert str(events[0]) == f"Run {result.summary.run.id}: 2 trials of demo with mine"
    assert str(events[2]).endswith("finished with exit code 0")
    assert len(trials) == 2 and (project.root / ".evals/reports/demo.html").exists()


def test_run_without_selected_scenarios_emits_run_skipped(project):
    project.write_suite(agent="echo done")
    api.run(root=project.root)
    events = []
    result = api.run(root=project.root, only_failed=True, on_event=events.append)
    assert [str(event) for event in events] == ["Nothing to run: no scenario failed last time"]
    assert len(result.summary.trials) == 0


def test_preview_counts_trials_validates_baseline_and_stores_nothing(project):
    project.write_suite({}, {"prompt": "Do more."}, agent="echo done")
    plan = api.plan(api.RunOptions(root=project.root, repeats=3), dry_run=True)
    preview = api.preview_run(plan)
    assert (preview.trial_count, preview.estimate.cost_usd) == (6, None)
    assert preview.instructions == {"s1": "Do it.", "s2": "Do more."}
    with pytest.raises(UsageError, match="no such baseline"):
        api.preview_run(plan, baseline=True)
    assert not (project.root / ".evals").exists()
