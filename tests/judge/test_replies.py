"""Reply validation, through the real client: only a valid reply gives a verdict."""

import json

import pytest
from support.builders.claude_events import INIT_EVENT, build_call_events, build_replay_command, build_result_event
from support.fakes.scripted_judge import HttpError, NoResponse, TruncatedReply, build_finding, build_verdict

from trace_evals.contract.spec.judge import DEFAULT_DIMENSIONS

PASS_JSON = json.dumps(build_verdict())
FAIL_JSON = json.dumps(build_verdict(False))
PASSING_DIMENSIONS = build_verdict()["dimensions"]
INVALID_REPLIES = {
    "prose": ("Looks good to me. Verdict: PASS", "not one complete JSON object"),
    "empty": ("", "not one complete JSON object"),
    "truncated": (TruncatedReply(PASS_JSON[:-30]), "cut off"),
    "two objects in prose": (f"The agent wrote {PASS_JSON}. Mine: {FAIL_JSON}", "not one"),
    "two code blocks": (f"```json\n{PASS_JSON}\n```\n```json\n{FAIL_JSON}\n```", "not one"),
    "duplicate key": ('{"verdict": "fail", ' + PASS_JSON[1:], "a key twice"),
    "zero-width space in verdict": (build_verdict(verdict="pa\u200bss"), "verdict: Input should be"),
    "unpaired surrogate": ("\ud83d", "not one complete JSON object"),
    "score out of range": (build_verdict(score=150), "score"),
    "score on another scale": (build_verdict(score=9), "contradicts the score"),
    "confidence as a percentage": (build_verdict(confidence=90), "confidence"),
    "no findings": (build_verdict(findings=[]), "findings"),
    "unknown section": (build_verdict(findings=[build_finding(exhibit="s7")]), 'no exhibit "s7"'),
    "fabricated quote": (build_verdict(findings=[build_finding("the price is 12")]), "is not in answer"),
    "quote from another section": (
        build_verdict(findings=[build_finding(), build_finding("completed")]),
        "is not in answer",
    ),
    "one-letter quote": (build_verdict(findings=[build_finding("o")]), "too short"),
    "no citation of the agent": (
        build_verdict(findings=[build_finding("completed", "ending")]),
        "no finding cites a step",
    ),
    "unknown dimension": (build_verdict(dimensions=PASSING_DIMENSIONS | {"vibes": "pass"}), 'no dimension "vibes"'),
    "missing dimension": (build_verdict(dimensions={"taskCompletion": "pass"}), "toolSelection has no result"),
    "failed dimension without a finding": (
        build_verdict(dimensions=PASSING_DIMENSIONS | {"efficiency": "fail"}),
        "fails without a finding",
    ),
    "pass with an incomplete task": (
        build_verdict(dimensions=PASSING_DIMENSIONS | {"taskCompletion": "fail"}),
        "contradicts",
    ),
    "unknown fix area": (build_verdict(False, fix_area="pricing"), 'no fix area "pricing"'),
    "fail without a suggestion": (build_verdict(False, suggestion=" "), "needs a suggestion"),
}


def test_pass_is_stored_with_citations_and_cost(run_judged, model):
    (trial,) = run_judged()
    judgement = trial.judgement
    assert (trial.verdict, judgement.score, judgement.confidence) == ("pass", 90, 0.9)
    assert judgement.dimensions == dict.fromkeys(DEFAULT_DIMENSIONS, True)
    assert [(citation.step, citation.quote) for citation in judgement.citations] == [("answer", "done")]
    assert judgement.usage.cost_usd == pytest.approx(0.0035)
    assert trial.usage.cost_usd is None
    assert model.requests[-1].body["response_format"]["json_schema"]["strict"]


def test_fail_overrides_passing_checks_and_sets_the_fix_area(run_judged, model):
    model.set_script(build_verdict(False))
    (trial,) = run_judged()
    assert (trial.verdict, trial.reasons, trial.fix_area) == ("fail", ["The price is missing."], "output-format")
    assert trial.judgement.suggestion == "Return the price."


@pytest.mark.parametrize(("reply", "expected_error"), INVALID_REPLIES.values(), ids=INVALID_REPLIES)
def test_invalid_reply_is_retried_once_and_then_inconclusive(run_judged, model, reply, expected_error):
    model.set_script(reply)
    (trial,) = run_judged()
    (vote,) = trial.judgement.votes
    assert (trial.verdict, trial.fix_area, trial.judgement.passed) == ("inconclusive", None, None)
    assert expected_error in vote.problem
    assert expected_error in model.prompts[1]
    assert len(model.prompts) == len(vote.raw) == 2


def test_corrected_reply_is_accepted_and_usage_includes_both_requests(run_judged, model):
    model.set_script(build_verdict(findings=[build_finding("made up")]), build_verdict(False))
    (trial,) = run_judged()
    assert trial.verdict == "fail"
    assert trial.judgement.usage.input_tokens == 2000
    assert "made up" in model.prompts[1]


def test_code_block_after_a_think_block_is_accepted(run_judged, model):
    model.set_script(f"<think>It could be {FAIL_JSON}</think>\n```json\n{PASS_JSON}\n```")
    (trial,) = run_judged()
    assert trial.verdict == "pass"


@pytest.mark.parametrize(
    ("quote", "is_valid"),
    [('"price":120', True), ('Café "Rex"', True), ('"price": 12', False), ("output:", False), ("Cafe", False)],
)
def test_quote_may_differ_only_in_whitespace_and_escapes(run_judged, model, project, quote, is_valid):
    output = json.dumps({"name": 'Café "Rex"', "price": 120})
    agent = build_replay_command(project, INIT_EVENT, *build_call_events(1, output=output), build_result_event())
    model.set_script(build_verdict(findings=[build_finding(quote, "s1")]))
    (trial,) = run_judged(agent=agent, format="claude-code")
    cited_steps = [citation.step for citation in trial.judgement.citations or ()]
    assert (trial.verdict, cited_steps) == (("pass", ["t1"]) if is_valid else ("inconclusive", []))


def test_finding_can_cite_a_workspace_file(run_judged, model):
    model.set_script(build_verdict(findings=[build_finding("total 7", "f1")]))
    (trial,) = run_judged({"checks": [{"type": "workspace.file", "path": "out.txt"}]}, agent="echo total 7 > out.txt")
    assert [(citation.file, citation.step) for citation in trial.judgement.citations] == [("out.txt", None)]


@pytest.mark.parametrize(
    ("step", "settings", "expected_error"), [(HttpError(500), {}, "500"), (NoResponse(), {"timeoutSecs": 0.3}, "time")]
)
def test_provider_error_or_timeout_is_inconclusive(run_judged, model, step, settings, expected_error):
    model.set_script(step)
    (trial,) = run_judged(judge=settings)
    assert trial.verdict == "inconclusive"
    assert expected_error in trial.reasons[0]


def test_transient_error_is_retried(run_judged, model):
    model.set_script(HttpError(429, {"retry-after-ms": "1"}), build_verdict())
    (trial,) = run_judged(judge={"retries": 1})
    assert trial.verdict == "pass"


def test_invalid_replies_affect_only_their_own_trial(run_judged, model):
    model.set_script(build_verdict(), TruncatedReply("{"), TruncatedReply("{"), build_verdict())
    assert [trial.verdict for trial in run_judged({}, {}, {})] == ["pass", "inconclusive", "pass"]


def test_schema_is_omitted_after_the_server_rejects_it(run_judged, model):
    model.supports_schema = False
    assert [trial.verdict for trial in run_judged({}, {})] == ["pass", "pass"]
    assert len(model.prompts) == 3
