"""The verdict rules, weighted scores and fix areas."""

import pytest
from support.builders.traces import grade_with_checks, make_actor_run, make_trace

from trace_evals.contract import Fault, Judgement, ProcessRecord

PASSING = {"type": "answer.contains", "value": "done"}
FAILING = {"type": "answer.contains", "value": "other"}
UNDECIDABLE = {"type": "budget", "maxTokens": 1}
SUBJECT_USED = {"type": "subject.used"}
FAILING_INPUT = {"type": "apify.input", "required": "query"}

JUDGE_PASS = Judgement(passed=True)
JUDGE_FAIL = Judgement(passed=False, reason="rude", fix_area="readme-docs")
JUDGE_INVALID = Judgement()

OTHER_SUBJECT = {"actor_runs": [make_actor_run("other/thing")]}
EXIT_CODE_2 = {"exit_code_counts": True, "process": ProcessRecord(exit_code=2, stderr="boom\n")}
PROVIDER_FAULT = {"fault": Fault(kind="provider", message="429")}
AREAS_BY_SKILL = {"forcedFixAreas": {"subject.used": {"find": "discoverability", "use": "readme-docs"}}}


def make_answered_trace(**fields):
    return make_trace(answer="done", **fields)


def as_warning(check):
    return {**check, "severity": "warn"}


def with_weight(check, weight):
    return {**check, "weight": weight}


@pytest.mark.parametrize(
    ("trace_fields", "checks", "judgement", "verdict", "reason"),
    [
        (PROVIDER_FAULT | OTHER_SUBJECT, [SUBJECT_USED, FAILING], JUDGE_PASS, "inconclusive", "429"),
        ({"ending": "api_error"}, [PASSING], None, "inconclusive", "provider"),
        ({"ending": "timeout", **OTHER_SUBJECT}, [FAILING, SUBJECT_USED], JUDGE_PASS, "wrong-subject", "other/thing"),
        (OTHER_SUBJECT, [PASSING, as_warning(SUBJECT_USED)], None, "pass", ""),
        ({"actor_runs": []}, [SUBJECT_USED], None, "fail", "neither it nor an alternative"),
        ({}, [PASSING, FAILING, UNDECIDABLE], JUDGE_PASS, "fail", '"other"'),
        ({"ending": "max_turns"}, [PASSING], JUDGE_PASS, "fail", "out of turns"),
        ({"ending": "timeout"}, [UNDECIDABLE], None, "fail", "out of time"),
        ({"ending": "max_budget"}, [PASSING], None, "fail", "out of budget"),
        (EXIT_CODE_2, [PASSING], JUDGE_PASS, "fail", "code 2: boom"),
        (EXIT_CODE_2, [{"type": "process.output", "exitCode": 2}], None, "pass", ""),
        (EXIT_CODE_2, [{"type": "process.output", "stderr": "boom"}], None, "fail", "code 2"),
        ({}, [PASSING, UNDECIDABLE], JUDGE_PASS, "inconclusive", "did not report"),
        ({}, [PASSING, as_warning(UNDECIDABLE), as_warning(FAILING)], None, "pass", ""),
        ({}, [PASSING], JUDGE_INVALID, "inconclusive", "no valid verdict"),
        ({}, [PASSING], JUDGE_FAIL, "fail", "rude"),
        ({}, [], JUDGE_PASS, "pass", ""),
        ({}, [as_warning(PASSING)], None, "inconclusive", "nothing was measured"),
    ],
)
def test_first_applicable_rule_decides_verdict(trace_fields, checks, judgement, verdict, reason):
    result = grade_with_checks(make_answered_trace(**trace_fields), *checks, judgement=judgement)
    assert result.verdict == verdict
    assert reason in "".join(result.reasons[:1])


@pytest.mark.parametrize(
    ("checks", "options", "verdict", "score"),
    [
        ([with_weight(PASSING, 3), with_weight(FAILING, 1)], {}, "pass", 75),
        ([with_weight(PASSING, 0.3), with_weight(FAILING, 0.1)], {}, "pass", 75),
        ([with_weight(PASSING, 2), with_weight(FAILING, 2)], {}, "fail", 50),
        ([with_weight(PASSING, 3), FAILING], {}, "fail", None),
        ([with_weight(PASSING, 9), with_weight(UNDECIDABLE, 1)], {}, "inconclusive", None),
        ([with_weight(PASSING, 1)], {"judgement": Judgement(passed=False, score=60)}, "pass", 80),
        ([with_weight(PASSING, 1)], {"judgement": Judgement(passed=True, score=60), "judgeWeight": 0.75}, "fail", 70),
        ([with_weight(PASSING, 1)], {"judgement": JUDGE_FAIL}, "fail", 50),
        ([with_weight(PASSING, 1)], {"judgement": JUDGE_INVALID}, "inconclusive", None),
        ([PASSING], {}, "inconclusive", None),
    ],
)
def test_weighted_score_is_compared_with_pass_threshold(checks, options, verdict, score):
    result = grade_with_checks(make_answered_trace(), *checks, passThreshold=75, **options)
    assert (result.verdict, result.score) == (verdict, score)


def test_exit_code_does_not_fail_scenario_with_pass_threshold():
    result = grade_with_checks(make_answered_trace(**EXIT_CODE_2), with_weight(PASSING, 1), passThreshold=75)
    assert result.verdict == "pass"


def test_forbidden_check_is_error_after_infrastructure_fault():
    trace = make_answered_trace(fault=Fault(kind="mcp", message="the server exited"))
    result = grade_with_checks(trace, {"type": "tool.forbidden", "name": "delete"})
    assert [check.status for check in result.checks] == ["error"]


@pytest.mark.parametrize(
    ("checks", "options", "fix_area"),
    [
        ([PASSING], {}, None),
        ([FAILING_INPUT], {"judgement": JUDGE_FAIL}, "input-schema"),
        ([{"type": "any", "checks": [FAILING_INPUT]}], {}, "input-schema"),
        ([FAILING_INPUT], {"profile": {"fixAreas": [{"id": "docs"}]}}, None),
        ([FAILING_INPUT], {"profile": {"forcedFixAreas": {"apify.input": "readme-docs"}}}, "readme-docs"),
        ([FAILING_INPUT, SUBJECT_USED], {"profile": AREAS_BY_SKILL, "skill": "find"}, "discoverability"),
        ([SUBJECT_USED], {"profile": AREAS_BY_SKILL, "skill": "use"}, "readme-docs"),
        ([PASSING], {"judgement": JUDGE_FAIL}, "readme-docs"),
    ],
)
def test_fix_area_comes_from_first_failed_check_or_else_judge(checks, options, fix_area):
    assert grade_with_checks(make_answered_trace(**OTHER_SUBJECT), *checks, **options).fix_area == fix_area


def test_fix_area_of_all_check_comes_from_failed_nested_check():
    check = {"type": "all", "checks": [{"type": "tool.called", "name": "absent"}, PASSING]}
    assert grade_with_checks(make_answered_trace(), check).fix_area == "discoverability"
