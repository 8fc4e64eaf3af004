"""How the votes of several models become one verdict."""

import pytest
from support.fakes.scripted_judge import HttpError, build_verdict

PASS = build_verdict()
FAIL = build_verdict(False)
UNSURE = build_verdict(confidence=0.3)
UNAVAILABLE = HttpError(500)


def configure_panel(model, *replies):
    """Script one judge for each of `replies`, and return their model ids."""
    for index, reply in enumerate(replies):
        model.set_script(reply, model=f"j{index}")
    return [f"openai/j{index}" for index in range(len(replies))]


@pytest.mark.parametrize(
    ("replies", "expected_verdict"),
    [
        ([PASS, PASS, PASS], "pass"),
        ([FAIL, FAIL], "fail"),
        ([PASS, FAIL, PASS], "pass"),
        ([PASS, FAIL, FAIL], "fail"),
        ([PASS, FAIL], "inconclusive"),
        ([UNSURE], "inconclusive"),
        ([UNSURE, UNSURE, FAIL], "inconclusive"),
        ([PASS, PASS, UNAVAILABLE], "pass"),
        ([PASS, UNAVAILABLE], "inconclusive"),
        ([FAIL, UNAVAILABLE, "prose"], "inconclusive"),
    ],
)
def test_verdict_requires_more_than_half_of_the_panel(run_judged, model, replies, expected_verdict):
    (trial,) = run_judged(judges=configure_panel(model, *replies))
    assert trial.verdict == expected_verdict
    assert len(trial.judgement.votes) == len(replies)


@pytest.mark.parametrize(
    ("replies", "adjudicator_reply", "expected_verdict", "is_adjudicated"),
    [
        ([PASS, PASS], FAIL, "pass", False),
        ([PASS, PASS, UNAVAILABLE], FAIL, "pass", False),
        ([UNAVAILABLE, UNAVAILABLE], PASS, "inconclusive", False),
        ([PASS, FAIL], PASS, "pass", True),
        ([PASS, PASS, FAIL], FAIL, "fail", True),
        ([UNSURE], FAIL, "fail", True),
        ([PASS, FAIL], UNSURE, "inconclusive", True),
        ([PASS, PASS, FAIL], UNAVAILABLE, "inconclusive", True),
    ],
)
def test_adjudicator_decides_split_and_low_confidence_votes(
    run_judged, model, replies, adjudicator_reply, expected_verdict, is_adjudicated
):
    model.set_script(adjudicator_reply, model="chief")
    (trial,) = run_judged(judges=configure_panel(model, *replies), judge={"adjudicator": "openai/chief"})
    assert trial.verdict == expected_verdict
    assert trial.judgement.votes[-1].adjudicator == is_adjudicated
    assert ("opinion of another judge" in model.prompts[-1]) == is_adjudicated
    assert "j0" not in model.prompts[-1]


def test_unanimous_pass_does_not_override_a_failed_check(run_judged, model):
    scenario = {"checks": [{"id": "price", "type": "answer.contains", "value": "$5"}]}
    (trial,) = run_judged(scenario, judges=configure_panel(model, PASS, PASS, PASS))
    assert trial.judgement.passed is True
    assert trial.verdict == "fail"
    assert trial.reasons[0].startswith("price:")


def test_pass_threshold_uses_the_mean_score_of_the_majority(run_judged, model):
    scenario = {"passThreshold": 90, "checks": [{"type": "answer.contains", "value": "done", "weight": 1}]}
    judges = configure_panel(model, build_verdict(score=60), build_verdict(score=80), FAIL)
    (trial,) = run_judged(scenario, judges=judges)
    assert trial.judgement.score == 70
    assert (trial.verdict, trial.score) == ("fail", 85)


def test_lower_min_confidence_accepts_a_low_confidence_verdict(run_judged, model):
    model.set_script(UNSURE)
    (trial,) = run_judged(judge={"minConfidence": 0.2})
    assert trial.verdict == "pass"
