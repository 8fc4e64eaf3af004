"""Calibration of judge versions against human labels, and correction of pass rates."""

import random

import pytest
from pytest import approx
from support.builders.results import add_judgement, make_result, sample_results

from trace_evals.contract.analysis.agreement import HARD_SOURCE, RANDOM_SOURCE, Label, calibrate_results
from trace_evals.contract.judge_error import Table


def make_labelled_results(table, source="file", **fields):
    """Return judged results and human labels whose confusion matrix is `table`."""
    cells = zip(table, [(True, True), (True, False), (False, True), (False, False)], strict=True)
    pairs = [pair for count, pair in cells for _ in range(count)]
    results = []
    labels = []
    for index, (human, judge) in enumerate(pairs):
        result = add_judgement(make_result(f"s{index}", **fields), judge)
        results.append(result)
        labels.append(Label(result.trace, human, source))
    return results, labels


def compute_correction(results, labels, trials):
    (correction,) = calibrate_results(results, labels, trials)[0].corrections
    return correction


def test_versions_are_ordered_by_judgement_time_not_by_regrading():
    result = make_result("s")
    old_result = add_judgement(result, True, "old", started_at=1)
    new_result = add_judgement(result, False, "new", started_at=2)
    newest, older = calibrate_results([old_result, new_result, old_result], [Label(result.trace, False, "file")])
    assert (newest.version, newest.table) == ("new", Table(0, 0, 0, 1))
    assert (older.version, older.table, len(older.disagreements)) == ("old", Table(0, 0, 1, 0), 1)


def test_new_judge_version_starts_without_calibration():
    results, labels = make_labelled_results(Table(5, 0, 0, 5))
    newest, older = calibrate_results([*results, add_judgement(make_result("other"), True, "v2")], labels)
    assert (newest.version, newest.table.kappa, older.table.kappa.value) == ("v2", None, 1)


def test_tied_labels_and_missing_verdicts_are_counted_outside_the_table():
    tied = add_judgement(make_result("a"), True)
    unanswered = add_judgement(make_result("b"), None)
    majority_fail = add_judgement(make_result("c"), True)
    votes = [(tied, [True, False]), (unanswered, [True]), (majority_fail, [True, False, False])]
    labels = [
        Label(result.trace, passed, f"person {index}")
        for result, verdicts in votes
        for index, passed in enumerate(verdicts)
    ]
    (calibration,) = calibrate_results([tied, unanswered, majority_fail], labels)
    assert (calibration.table, calibration.disputed, calibration.unanswered) == (Table(0, 0, 1, 0), 1, 1)


def test_correction_excludes_trials_decided_by_checks():
    results, labels = make_labelled_results(Table(40, 0, 20, 20))
    failed_by_check = [add_judgement(make_result(f"failed{index}", "f"), False) for index in range(80)]
    results += failed_by_check
    labels += [Label(result.trace, False, "file") for result in failed_by_check]
    correction = compute_correction(results, labels, results)
    assert correction.raw.value == 60 / 160
    assert correction.corrected.value == approx(40 / 160)
    assert correction.method == "rogan-gladen"


def test_rate_is_not_corrected_if_judge_is_no_better_than_chance():
    results, labels = make_labelled_results(Table(26, 24, 24, 26), RANDOM_SOURCE)
    correction = compute_correction(results, labels, results)
    assert correction.corrected is None
    assert "not clearly better than chance" in correction.notes[0]


def test_rate_is_not_corrected_if_run_has_two_judge_versions():
    results, labels = make_labelled_results(Table(20, 0, 0, 20))
    correction = compute_correction(results, labels, [*results, add_judgement(make_result("late"), True, "v2")])
    assert correction.corrected is None
    assert "several versions" in correction.notes[0]


def test_correction_warns_about_labels_of_other_agents_and_hard_cases():
    results, labels = make_labelled_results(Table(20, 2, 2, 20), HARD_SOURCE)
    unlabelled_results, _ = make_labelled_results(Table(5, 0, 0, 5), agent="b")
    agents_note, hard_cases_note = compute_correction(results + unlabelled_results, labels, unlabelled_results).notes
    assert "other agents" in agents_note
    assert "hard cases" in hard_cases_note


@pytest.mark.parametrize(("source", "method"), [(RANDOM_SOURCE, "ppi++"), ("file", "rogan-gladen")])
def test_corrected_interval_covers_true_rate_with_lenient_judge(source, method):
    rng = random.Random(1)
    simulation_count = 100
    covered_count = 0
    for _ in range(simulation_count):
        true_results = sample_results({f"s{index}": rng.betavariate(1, 1) for index in range(60)}, 2, rng)
        human_verdicts = {result.trace: result.passed for result in true_results}
        trials = []
        for result in true_results:
            judge_passed = rng.random() < (0.97 if result.passed else 0.3)
            trials.append(add_judgement(make_result(result.scenario, trial=result.trial), judge_passed))
        labels = [Label(result.trace, human_verdicts[result.trace], source) for result in rng.sample(trials, 60)]
        correction = compute_correction(trials, labels, trials)
        assert correction.method == method
        covered_count += correction.corrected.low <= 0.5 <= correction.corrected.high
    assert covered_count >= 0.94 * simulation_count
