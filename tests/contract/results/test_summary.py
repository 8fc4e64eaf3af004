"""The aggregates and exit code of a run."""

import pytest
from support.builders.results import make_run
from support.builders.traces import grade_with_checks, make_call, make_trace

from trace_evals.contract import Fault, RunSummary

TRACE_FIELDS_BY_LETTER = {
    "p": {"answer": "done"},
    "f": {"answer": "no"},
    "i": {"fault": Fault(kind="provider", message="429")},
}


def grade_attempt(letter, scenario, *steps, attempt=1):
    trace = make_trace(
        *steps, scenario=scenario, agent="codex:small", attempt=attempt, **TRACE_FIELDS_BY_LETTER[letter]
    )
    return grade_with_checks(trace, {"type": "answer.contains", "value": "done"})


def make_summary(letters, thresholds=None, extra_results=()):
    """Summarize a run with one scenario per letter: p(ass), f(ail), i(nconclusive), or "-" for not run."""
    letters_by_scenario = {f"s{index}": letter for index, letter in enumerate(letters)}
    results = [grade_attempt(letter, scenario) for scenario, letter in letters_by_scenario.items() if letter != "-"]
    run = make_run(results, scenarios=list(letters_by_scenario), thresholds=thresholds)
    return RunSummary.from_results(run, [*extra_results, *results])


@pytest.mark.parametrize(
    ("letters", "thresholds", "exit_code"),
    [
        ("pp", None, 0),
        ("pf", None, 1),
        ("pi", None, 4),
        ("fi", None, 1),
        ("p-", None, 4),
        ("pppf", {"default": 75}, 0),
        ("pppf", {"default": 76}, 1),
        ("pppf", {"default": 80, "tolerance": 5}, 0),
        ("pppf", {"default": 90, "models": {"small": 70}}, 0),
        ("pppf", {"default": 70, "models": {"codex:small": 90}}, 1),
        ("pppf", {"default": 90, "behavior": "informational"}, 0),
        ("pppi", {"default": 75}, 0),
        ("pppi", {"default": 76}, 4),
        ("pffi", {"default": 50}, 1),
        ("ii", {"default": 0}, 4),
    ],
)
def test_exit_code_follows_verdicts_and_thresholds(letters, thresholds, exit_code):
    assert make_summary(letters, thresholds).exit_code == exit_code


def test_rate_excludes_inconclusive_trials():
    summary = make_summary("ppfi")
    rate = summary.agents[0].rate
    assert (rate.passes, rate.decided, rate.inconclusive) == (2, 3, 1)
    assert summary.counts == {"pass": 2, "fail": 1, "wrong-subject": 0, "inconclusive": 1}


def test_only_last_attempt_determines_verdict():
    summary = make_summary("i", extra_results=[grade_attempt("p", "s0", attempt=2)])
    assert [trial.verdict for trial in summary.trials] == ["pass"]
    assert (len(summary.retried), summary.exit_code) == (1, 0)


def test_tool_tallies_are_summed_and_count_injected_faults_separately():
    results = [
        grade_attempt("p", "s0", make_call("search"), make_call("search", is_error=True, injected="error")),
        grade_attempt("p", "s1", make_call("search", output="bad query", is_error=True)),
    ]
    tally = RunSummary.from_results(make_run(results), results).tools["search"]
    assert tally.model_dump() == {"calls": 2, "errors": 1, "sample_error": "bad query", "spoilt": 1}
