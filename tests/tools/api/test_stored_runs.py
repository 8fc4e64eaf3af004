"""Tests of the API functions that work on stored runs: select, label, calibrate, export and copy."""

import json

import pytest
from support.fakes.scripted_judge import MODEL, ScriptedJudge
from support.in_process import set_environment

from trace_evals.contract import UsageError
from trace_evals.tools import api


@pytest.fixture
def summary(project):
    """A stored run in which s1 passes and s2 fails."""
    failing_checks = [{"type": "answer.contains", "value": "absent"}]
    project.write_suite({"expected": "It is done."}, {"checks": failing_checks}, agent="echo done")
    return api.run(root=project.root, no_judge=True).summary


@pytest.mark.parametrize(
    ("filters", "expected_ids"), [({}, ["s1", "s2"]), ({"scenarios": "*1"}, ["s1"]), ({"failed": True}, ["s2"])]
)
def test_select_trials_applies_filters(summary, filters, expected_ids):
    assert [trial.scenario for trial in api.select_trials(summary, **filters)] == expected_ids


def test_select_trials_rejects_pattern_without_match(summary):
    with pytest.raises(UsageError, match="has no scenario 's3'"):
        api.select_trials(summary, scenarios=["s3"])


def test_label_session_hides_judgement_and_saves_labels_for_calibration(project, summary, monkeypatch):
    with pytest.raises(UsageError, match="no judge has given a verdict"), api.open_label_session(root=project.root):
        pass
    with ScriptedJudge() as judge:
        set_environment(monkeypatch, judge.env)
        api.judge(judges=MODEL, root=project.root)

    with api.open_label_session(root=project.root) as session:
        trials = {trial.scenario: trial for trial in session.trials}
        assert [(trial.judgement, trial.verdict) for trial in session.trials] == [(None, "inconclusive")] * 2
        assert session.read_trace(trials["s1"]).answer == "done\n"
        assert (session.read_expected(trials["s1"]), session.read_expected(trials["s2"])) == ("It is done.", None)
        session.save_label(trials["s1"], False)
        session.save_label(trials["s1"], True, "corrected")
        session.save_label(trials["s2"], False)
    assert [(label.passed, label.note) for label in session.labels] == [(True, "corrected"), (False, None)]
    with api.open_label_session(root=project.root) as session:
        assert session.trials == []

    calibration = api.calibrate_judge(root=project.root)
    assert (calibration.exit_code, calibration.run.id, calibration.to_document()["labels"]) == (0, summary.run.id, 2)
    assert api.calibrate_judge(min_kappa=0.9, root=project.root).exit_code == 1


def test_calibrate_judge_rejects_min_kappa_out_of_range(project):
    with pytest.raises(UsageError, match="out of range"):
        api.calibrate_judge(min_kappa=2, root=project.root)


def test_export_atif_writes_one_file_per_trial(project, summary):
    result = api.export_atif(out=project.root / "atif", root=project.root)
    assert sorted(result.directory.iterdir()) == result.files
    assert [bool(json.loads(file.read_text())["steps"]) for file in result.files] == [True, True]


def test_local_store_exports_run_that_another_store_merges(project, summary, tmp_path):
    run_id = summary.run.id
    archive = tmp_path / "run.evals.gz"
    with api.LocalStore(project.root / ".evals") as source:
        archive.write_bytes(source.export_run(run_id))
        assert source.get_last_graded_at(run_id) > 0
    with api.LocalStore(tmp_path / "copy") as copy:
        copy.merge_archives([archive])
        assert (copy.list_run_ids(), copy.compute_cost(run_id)) == ({run_id}, 0)
        assert copy.load_summary(run_id).counts == summary.counts
