"""Comparison of two runs or agents."""

import csv
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from support.builders.results import make_results, sample_results
from support.requirements import require_reference_data

from trace_evals.contract import Judgement
from trace_evals.contract.analysis.comparison import compare_results
from trace_evals.contract.analysis.comparison_result import TOO_FEW

LETTERS = st.text("pf", min_size=1, max_size=8)


def make_letters(passes, decided):
    return "p" * passes + "f" * (decided - passes)


def test_single_trials_give_mcnemar_p_value_on_langchain_data():
    with require_reference_data("labels/langchain_tool_use.csv").open() as file:
        rows = list(csv.DictReader(file))
    before, after = (
        make_results(["p" if row[model] == "1" else "f" for row in rows], agent=model)
        for model in ("mixtral-8x7b-instruct", "gpt-4-1106-preview (functions)")
    )
    comparison = compare_results(before, after)
    assert (comparison.verdict, comparison.p, len(comparison.flipped)) == ("better", 0.03125, 6)


def test_five_changed_scenarios_are_not_significant():
    comparison = compare_results(make_results("p" * 20), make_results("f" * 5 + "p" * 15))
    assert (comparison.verdict, comparison.p) == (TOO_FEW, 0.0625)
    assert (comparison.more_trials, comparison.more_scenarios) == (12, 12)


def test_six_changed_scenarios_are_significant():
    comparison = compare_results(make_results("p" * 20), make_results("w" * 6 + "p" * 14))
    assert (comparison.verdict, comparison.difference, comparison.more_trials) == ("worse", -0.3, None)
    assert comparison.interval == approx((-0.5168, -0.0286), abs=1e-4)


@pytest.mark.parametrize(
    ("before", "after", "verdict", "interval"),
    [
        (["pppf"] * 8, ["pppp"] * 8, "better", (0.066, 0.546)),
        (["fff"], ["ppp"], TOO_FEW, (-0.192, 1)),
        (["ppp"], ["fff"], TOO_FEW, (-1, 0.192)),
    ],
)
def test_interval_follows_the_exact_test(before, after, verdict, interval):
    comparison = compare_results(make_results(before), make_results(after))
    assert (comparison.verdict, comparison.interval) == (verdict, approx(interval, abs=1e-3))


@given(st.lists(st.tuples(LETTERS, LETTERS), min_size=1, max_size=9))
def test_verdict_agrees_with_interval_and_with_the_only_subject(letters):
    comparison = compare_results(*(make_results(side) for side in zip(*letters, strict=True)))
    low, high = comparison.interval
    assert comparison.verdict == ("better" if low > 0 else "worse" if high < 0 else TOO_FEW)
    (subject,) = comparison.subjects
    assert (subject.verdict, subject.p, subject.difference) == (comparison.verdict, comparison.p, comparison.difference)


def test_only_subject_has_the_overall_verdict():
    comparison = compare_results(make_results("f" * 8), make_results("p" * 6 + "f" * 2))
    assert [(result.verdict, result.p) for result in (comparison, *comparison.subjects)] == [("better", 0.03125)] * 2


def test_subjects_that_cannot_be_significant_do_not_weaken_a_fix():
    others = [
        result
        for index in range(30)
        for result in make_results({f"a{index}": "ppp", f"b{index}": "ppf"}, subject=f"tool{index}")
    ]
    before, after = (make_results({"x": letters, "y": letters}, subject="fixed") for letters in ("fff", "ppp"))
    row = compare_results(before + others, after + others).subjects[0]
    assert (row.name, row.verdict, row.p) == ("fixed", "better", compare_results(before, after).p)


def test_subject_and_its_only_scenario_share_a_verdict_and_a_remark_explains_the_correction():
    others = [result for name in "abc" for result in make_results({name: "ppff"}, subject=name)]
    before, after = (make_results({"x": letters}, subject="fixed") for letters in ("ffff", "pppp"))
    comparison = compare_results(before + others, after + others)
    assert (comparison.subjects[0].verdict, comparison.subjects[0].uncorrected_p) == (TOO_FEW, approx(2 / 70))
    assert comparison.scenarios[0].p == comparison.subjects[0].p == approx(8 / 70)
    assert "testing several subjects: fixed." in comparison.remarks[0]


def test_improvement_of_subject_with_two_scenarios_is_detected():
    before = make_results({"x": make_letters(2, 10), "y": make_letters(2, 10)}, subject="improved")
    after = make_results({"x": make_letters(9, 10), "y": make_letters(9, 10)}, subject="improved")
    subject_only = compare_results(before, after)
    assert (subject_only.verdict, subject_only.test) == ("better", "fisher")
    assert subject_only.interval[0] > 0

    other_results = make_results([make_letters(8, 10)] * 22, subject="other")
    whole_suite = compare_results(before + other_results, after + other_results)
    assert [(change.name, change.a, change.b, change.verdict) for change in whole_suite.subjects] == [
        ("improved", (4, 20), (18, 20), "better"),
        ("other", (176, 220), (176, 220), TOO_FEW),
    ]


def test_significant_scenario_is_reported_when_suite_is_not_significant():
    comparison = compare_results(make_results(["p" * 10] * 24), make_results(["f" * 10] + ["p" * 10] * 23))
    assert comparison.verdict == TOO_FEW
    assert comparison.remarks[0] == "Clearly worse on its own: s0"


def test_suggested_trial_count_reaches_significance():
    trial_count = 1 + compare_results(make_results(["f"]), make_results(["p"])).more_trials
    assert compare_results(make_results(["f" * trial_count]), make_results(["p" * trial_count])).verdict == "better"


def test_more_trials_of_easy_scenario_are_not_an_improvement():
    comparison = compare_results(make_results(["p" * 2, "f" * 40]), make_results(["p" * 40, "f" * 2]))
    assert (comparison.verdict, comparison.difference, comparison.subjects[0].p) == (TOO_FEW, 0, 1)


def test_inconclusive_trials_are_not_a_regression():
    comparison = compare_results(make_results(["pp"] * 10), make_results(["ii"] * 9 + ["pi"]))
    assert (comparison.verdict, comparison.difference, len(comparison.unmeasured)) == (TOO_FEW, 0, 9)
    assert comparison.notes == ["Inconclusive trials count for neither side: 0 in A, 1 in B"]


@pytest.mark.parametrize("weak_after", [[], make_results("i" * 10, agent="weak")], ids=["absent", "inconclusive"])
def test_losing_weak_agent_is_not_an_improvement(weak_after):
    strong = make_results("p" * 10, agent="strong")
    assert compare_results(strong + make_results("f" * 10, agent="weak"), strong + weak_after).difference == 0


def test_added_removed_and_edited_scenarios_are_listed_and_excluded():
    before = make_results({"same": "p", "removed": "f"}) + make_results({"edited": "f" * 9}, scenario_hash="1")
    after = make_results({"same": "p", "added": "p"}) + make_results({"edited": "p" * 9}, scenario_hash="2")
    comparison = compare_results(before, after)
    assert (comparison.added, comparison.removed, comparison.edited) == (["added"], ["removed"], ["edited"])
    assert (comparison.verdict, comparison.b.decided) == (TOO_FEW, 1)
    assert compare_results(before, after, with_edited=True).verdict == "better"


@pytest.mark.parametrize(
    ("changed_keys", "task_hash", "is_edited"),
    [({"title": "New"}, "1", False), ({}, "2", False), ({"prompt": "Easier."}, "2", True), ({}, "1", True)],
    ids=["title", "profile", "prompt", "expected file"],
)
def test_only_changes_to_prompt_or_grading_count_as_edit(changed_keys, task_hash, is_edited):
    scenario = {"prompt": "Do it."}
    specs = {"a": json.dumps(scenario).encode(), "b": json.dumps(scenario | changed_keys).encode()}
    before = make_results("f", scenario_hash="a", task_hash="1")
    after = make_results("p", scenario_hash="b", task_hash=task_hash)
    assert bool(compare_results(before, after, get_spec=specs.get).edited) == is_edited


def test_different_judge_versions_produce_note():
    comparison = compare_results(make_results("p"), make_results("p", judgement=Judgement(passed=True, version="v")))
    assert "same judge" in comparison.notes[0]


def test_headline_reports_absence_of_paired_scenarios():
    assert compare_results([], make_results("p")).headline == "Too few to tell: no scenario could be paired"


def test_html_representation_escapes_names():
    name = "<script>alert(1)</script>"
    before = make_results({name: "f", name + "2": "p"})
    html = compare_results(before, make_results({name: "p"}, subject=name))._repr_html_()
    assert "<script" not in html
    assert html.count("&lt;script&gt;") == 3


@pytest.mark.parametrize(("scenario_count", "repeats"), [(2, 20), (5, 5), (24, 1), (12, 5)])
def test_false_positive_rate_is_at_most_five_percent(scenario_count, repeats):
    rng = random.Random(1)
    simulation_count = 400
    overall_positives = 0
    individual_positives = 0
    for _ in range(simulation_count):
        rates = {f"s{index}": rng.betavariate(2, 1) for index in range(scenario_count)}
        comparison = compare_results(sample_results(rates, repeats, rng), sample_results(rates, repeats, rng))
        overall_positives += comparison.verdict != TOO_FEW
        individual_positives += any(change.verdict != TOO_FEW for change in comparison.scenarios + comparison.subjects)
    assert overall_positives <= 0.05 * simulation_count
    assert individual_positives <= 0.05 * simulation_count


def test_large_improvement_is_detected_in_most_simulations():
    rng = random.Random(1)
    rates_before = {f"s{index}": 0.5 for index in range(24)}
    rates_after = dict.fromkeys(rates_before, 0.8)
    verdicts = [
        compare_results(sample_results(rates_before, 3, rng), sample_results(rates_after, 3, rng)).verdict
        for _ in range(50)
    ]
    assert verdicts.count("better") >= 42
