"""Detection of regressions from a baseline."""

import random

import pytest
from support.builders.results import make_results, make_run, sample_results

from trace_evals.contract import ExitCode, RunSummary
from trace_evals.contract.analysis.baseline import Baseline
from trace_evals.contract.analysis.regressions import MAX_FOLLOW_UPS, find_regressions

HEALTHY_RATES = {f"s{index}": 0.95 for index in range(24)}


def make_summary(results):
    return RunSummary.from_results(make_run(results), results)


def make_baseline(results):
    return Baseline.from_summary(make_summary(results))


def compare_with_baseline(pinned_results, results, follow_up_letter=None, suite_scenarios=None):
    """Return the regression report of `results`. Every follow-up trial has the verdict `follow_up_letter`."""

    def run_repeats(agent, scenarios, repeat_count):
        assert follow_up_letter, "no follow-up trials were expected"
        return make_results(dict.fromkeys(scenarios, follow_up_letter * repeat_count), agent=agent)

    suite_scenarios = suite_scenarios or {result.scenario for result in results}
    return find_regressions(make_baseline(pinned_results), make_summary(results), suite_scenarios, run_repeats)


def simulate_exit_code(pinned_repeats, current_rates, rng):
    """Return the exit code of a simulated run with `current_rates`, against a baseline with `HEALTHY_RATES`."""

    def run_repeats(agent, scenarios, repeat_count):
        return sample_results({scenario: current_rates[scenario] for scenario in scenarios}, repeat_count, rng)

    baseline = make_baseline(sample_results(HEALTHY_RATES, pinned_repeats, rng))
    summary = make_summary(sample_results(current_rates, 1, rng))
    return find_regressions(baseline, summary, HEALTHY_RATES, run_repeats).exit_code


@pytest.mark.parametrize("pinned_repeats", [1, 3, 10])
def test_false_positive_rate_is_low_and_broken_scenarios_are_detected(pinned_repeats):
    rng = random.Random(1)
    assert sum(simulate_exit_code(pinned_repeats, HEALTHY_RATES, rng) != ExitCode.OK for _ in range(300)) <= 3
    broken_rates = HEALTHY_RATES | {"s0": 0, "s1": 0}
    assert sum(simulate_exit_code(pinned_repeats, broken_rates, rng) == ExitCode.FAILED for _ in range(100)) >= 98


@pytest.mark.parametrize(
    ("letter", "follow_up_letter", "state", "follow_up_count", "exit_code"),
    [
        ("f", "f", "regressed", 5, 1),
        ("w", "w", "regressed", 5, 1),
        ("f", "p", "cleared", 2, 0),
        ("f", "i", "unmeasured", 2, 4),
        ("i", "i", "unmeasured", 2, 4),
        ("i", "p", "cleared", 2, 0),
        ("i", "f", "regressed", 5, 1),
    ],
)
def test_follow_ups_determine_candidate_state(letter, follow_up_letter, state, follow_up_count, exit_code):
    report = compare_with_baseline(make_results("pp"), make_results([letter, "p"]), follow_up_letter)
    (candidate,) = report.candidates
    assert (candidate.state, len(candidate.follow_ups), report.exit_code) == (state, follow_up_count, exit_code)


def test_failure_of_every_scenario_is_confirmed_within_follow_up_limit():
    report = compare_with_baseline(make_results("p" * 500), make_results("f" * 500), "f")
    assert {candidate.state for candidate in report.candidates} == {"regressed"}
    assert max(len(candidate.follow_ups) for candidate in report.candidates) < MAX_FOLLOW_UPS


def test_significant_drop_is_confirmed_without_follow_ups():
    assert compare_with_baseline(make_results(["p" * 20]), make_results(["pf" * 10])).exit_code == ExitCode.FAILED


def test_scenario_with_low_baseline_rate_gets_no_follow_ups():
    (candidate,) = compare_with_baseline(make_results(["p" + "f" * 19]), make_results("f")).candidates
    assert candidate.state == "unconfirmed"


def test_known_failures_and_new_scenarios_are_not_regressions():
    report = compare_with_baseline(make_results("pf"), make_results("pff"))
    assert (report.exit_code, report.unguarded, report.checked) == (ExitCode.OK, ["s1", "s2"], 1)


def test_removing_or_renaming_passing_scenario_fails():
    pinned_results = make_results({"kept": "p", "old": "p", "failing": "f"})
    report = compare_with_baseline(pinned_results, make_results({"kept": "p", "renamed": "f"}))
    assert (report.exit_code, report.vanished) == (ExitCode.FAILED, ["old"])


def test_edited_scenario_can_still_regress():
    report = compare_with_baseline(make_results("p", scenario_hash="1"), make_results("f", scenario_hash="2"), "f")
    (candidate,) = report.candidates
    assert (candidate.state, candidate.edited) == ("regressed", True)


def test_filtered_scenario_is_skipped():
    report = compare_with_baseline(make_results("pp"), make_results("p"), suite_scenarios={"s0", "s1"})
    assert (report.exit_code, report.skipped) == (ExitCode.OK, ["s1"])


def test_run_without_pinned_scenario_is_unmeasured():
    report = compare_with_baseline(make_results("p"), make_results({"new": "p"}), suite_scenarios={"s0", "new"})
    assert report.exit_code == ExitCode.UNMEASURED


def test_each_agent_is_compared_with_its_own_tallies():
    pinned_results = make_results("pf") + make_results("fp", agent="b")
    report = compare_with_baseline(pinned_results, make_results("pp") + make_results("ff", agent="b"), "f")
    assert [(candidate.scenario, candidate.agent) for candidate in report.candidates] == [("s1", "b")]


def test_single_agent_is_compared_with_single_pinned_agent_of_another_name():
    report = compare_with_baseline(make_results("p", agent="old"), make_results("f", agent="new"), "f")
    assert report.exit_code == ExitCode.FAILED


def test_candidate_is_unmeasured_if_follow_ups_do_not_run():
    report = find_regressions(make_baseline(make_results("p")), make_summary(make_results("f")), {"s0"}, lambda *_: [])
    assert report.exit_code == ExitCode.UNMEASURED


@pytest.mark.parametrize(
    ("second_run_letter", "state", "exit_code"),
    [("f", "regressed", 1), ("p", "unconfirmed", 0), ("i", "unmeasured", 4)],
)
def test_second_run_determines_state_of_suite_regression(second_run_letter, state, exit_code):
    def run_repeats(agent, scenarios, repeat_count):
        if len(scenarios) == 24:
            return make_results(second_run_letter * 8 + "p" * 16)
        # The follow-ups of the individual candidates pass.
        return make_results(["p" * repeat_count] * 8)

    summary = make_summary(make_results("f" * 8 + "p" * 16))
    report = find_regressions(make_baseline(make_results("p" * 24)), summary, HEALTHY_RATES, run_repeats)
    assert [regression.state for regression in report.suite_regressions] == [state]
    assert report.exit_code == exit_code
