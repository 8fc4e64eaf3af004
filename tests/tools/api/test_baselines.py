"""Tests of pinning a baseline and of gating a run on it."""

import json

import pytest
from support.builders.claude_events import INIT_EVENT, build_replay_command, build_result_event

from trace_evals.backend import Store
from trace_evals.contract import UsageError
from trace_evals.contract.events import FollowUpStarted
from trace_evals.tools import api
from trace_evals.tools.cli.output.baseline import format_baseline_outcome

AGENT_SCRIPT = """
    import os, pathlib
    root = pathlib.Path(__file__).parent
    name = os.environ["EVALS_SCENARIO"]
    marker = root / f"{name}.fails-once"
    print("no" if marker.exists() or (root / f"{name}.always-fails").exists() else "done")
    marker.unlink(missing_ok=True)
"""


def write_suite(project, names=("maps", "jobs", "broken"), **profile):
    project.write_suite(*({"id": name} for name in names), agent=project.write_script(AGENT_SCRIPT), **profile)


@pytest.fixture
def pinned_project(project):
    write_suite(project)
    project.write_file("broken.always-fails", "")
    api.run(root=project.root)
    api.pin_baseline(root=project.root)
    return project


def run_with_baseline(project, **options):
    return api.run(root=project.root, baseline=True, **options)


def test_transient_failure_is_cleared_but_stays_in_pass_rate(pinned_project):
    pinned_project.write_file("maps.fails-once", "")
    result = run_with_baseline(pinned_project)
    assert (
        result.exit_code == 0
        and "Cleared maps: pinned 1/1, now 0/1, then 2/2 when repeated" in format_baseline_outcome(result.baseline)
    )
    with Store(pinned_project.root / ".evals") as store:
        assert store.load_summary(result.summary.run).counts["pass"] == 1
        follow_up = store.get_run(*result.baseline.to_document()["follow_up_runs"])
    assert (follow_up.is_full, follow_up.series) == (False, "main/follow-up")
    assert api.show(root=pinned_project.root).run == result.summary.run
    assert api.pin_baseline(root=pinned_project.root).baseline.run == result.summary.run.id


def test_confirmed_regression_exits_1(pinned_project):
    assert pinned_project.run_cli("baseline", "--out", "ci/pin.json").exit_code == 0
    assert pinned_project.run_suite("--baseline").exit_code == 0
    pinned_project.write_file("maps.always-fails", "")
    result = pinned_project.run_suite("--baseline=ci/pin.json")
    assert (result.exit_code, result.json["baseline"]["regressed"], len(result.json["trials"])) == (1, ["maps"], 3)
    assert "REGRESSED maps: pinned 1/1, now 0/1, then 0/5 when repeated" in result.stderr


def test_deleted_scenario_fails_even_filtered_run(pinned_project):
    assert run_with_baseline(pinned_project, scenarios=["jobs"]).exit_code == 0
    write_suite(pinned_project, ["jobs"])
    result = run_with_baseline(pinned_project, scenarios=["jobs"])
    assert result.exit_code == 1 and format_baseline_outcome(result.baseline).startswith("VANISHED maps")


def test_missed_threshold_fails_run_when_baseline_holds(pinned_project):
    write_suite(pinned_project, thresholds={"default": 90})
    result = run_with_baseline(pinned_project)
    assert (result.exit_code, result.baseline.to_document()["held"]) == (1, True)


def test_invalid_or_mismatched_baseline_is_rejected_with_location(pinned_project):
    path = pinned_project.root / "baselines/demo.json"
    valid_text = path.read_text()
    two_agents = json.loads(valid_text)
    two_agents["scenarios"] = {"maps": {"agents": {name: {"passes": 1, "decided": 1} for name in "xy"}}}
    for text, message in [
        (valid_text.replace('"demo"', '"else"'), r"demo.json:3:3: this pins the suite else"),
        (valid_text.replace('"rehearsal": false', '"rehearsal": true'), r"demo.json:5:3: this pins a rehearsal"),
        (valid_text.replace('"passes": 1', '"passes": 2'), r"demo.json:\d+:\d+: 'passes' is more than 'decided'"),
        (json.dumps(two_agents), "this pins only x, y"),
        (valid_text[:100], r"demo.json:\d+:\d+: "),
        ("", "not a usable baseline"),
    ]:
        path.write_text(text)
        with pytest.raises(UsageError, match=message):
            run_with_baseline(pinned_project)


def test_missing_baseline_exits_3_before_any_trial(project):
    write_suite(project)
    result = project.run_suite("--baseline")
    assert result.exit_code == 3 and "pin a good run with 'evals baseline'" in result.stderr
    assert not (project.root / ".evals").exists()


def test_pinning_rejects_filtered_latest_run_and_run_without_passes(project):
    write_suite(project)
    project.write_file("broken.always-fails", "")
    run_id = api.run(root=project.root, scenarios=["broken"]).summary.run.id
    for name, message in (("latest", "was filtered"), (run_id, "no trial of run")):
        with pytest.raises(UsageError, match=message):
            api.pin_baseline(name, root=project.root)


def test_run_gates_on_named_baseline_file_and_emits_follow_up_events(pinned_project):
    path = api.pin_baseline(out=pinned_project.root / "pin.json", root=pinned_project.root).path
    assert api.run(root=pinned_project.root).exit_code == 1
    assert api.run(root=pinned_project.root, baseline=path).exit_code == 0

    pinned_project.write_file("maps.always-fails", "")
    events = []
    result = api.run(root=pinned_project.root, baseline=path, on_event=events.append)
    follow_up_ids = [event.run_id for event in events if isinstance(event, FollowUpStarted)]
    assert result.exit_code == 1
    assert follow_up_ids == [follow_up.summary.run.id for follow_up in result.baseline.follow_ups] != []


def test_follow_ups_share_cost_limit_of_run(project):
    def write_priced_suite(answer):
        agent = build_replay_command(project, INIT_EVENT, build_result_event(answer, total_cost_usd=1))
        project.write_suite(agent=agent, format="claude-code")

    write_priced_suite("done")
    api.run(root=project.root)
    api.pin_baseline(root=project.root)
    write_priced_suite("no")
    result = run_with_baseline(project, max_cost=2.5)
    assert sum(len(follow_up.summary.trials) for follow_up in result.baseline.follow_ups) == 1
