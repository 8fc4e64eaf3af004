"""Statuses are computed only from the recorded checks."""

import pytest

from trace_evals.review.models.command_results import Artifact, CommandResult, ReportedTest, compare_runs
from trace_evals.review.models.stage_rules import recompute_statuses
from trace_evals.review.models.stages import (
    Difference,
    ExecutionRecord,
    FuzzedFunction,
    FuzzStage,
    GeneratedTest,
    Mutant,
    MutationStage,
)

ARTIFACT = Artifact(path="artifacts/a", sha256="0", bytes=0)


def build_check(revision="candidate", outcome="passed", **overrides):
    """Build the result of a run on `revision` in which the only test, `a`, had `outcome`."""
    defaults = {
        "id": revision,
        "kind": "generated_test",
        "command": ["run"],
        "exit_code": 1 if outcome in ("failed", "error") else 0,
        "tally": {outcome: 1},
        "tests": [ReportedTest(name="a", outcome=outcome)],
        "artifacts": [ARTIFACT],
    }
    return CommandResult(revision=revision, commit=revision, **defaults | overrides)


def evaluate_difference(difference, run_count=4):
    """Return a fuzzed function with `difference` and `run_count` runs, after computing its status."""
    revisions = ["base", "candidate", "base", "candidate"][:run_count]
    checks = [build_check(revision, id=str(index), kind="fuzz") for index, revision in enumerate(revisions)]
    check_ids = [check.id for check in checks]
    function = FuzzedFunction(path="a", name="f", line=1, differences=[difference], check_ids=check_ids)
    recompute_statuses(ExecutionRecord(checks=checks, fuzz=FuzzStage(functions=[function])))
    return function


@pytest.mark.parametrize(
    ("base_overrides", "candidate_overrides"),
    [
        ({"cached": True}, {}),
        ({"tally": None}, {}),
        ({"stopped": "timeout"}, {}),
        ({}, {"command": ["other"]}),
        ({}, {"exit_code": 0}),
        ({}, {"exit_code": 125}),
        ({}, {"exit_code": 139}),
        ({}, {"stopped": "memory"}),
        ({}, {"rewrote": ["a.py"]}),
    ],
)
def test_comparison_is_unverified_if_either_run_is_unreliable(base_overrides, candidate_overrides):
    assert compare_runs(build_check("base"), build_check(outcome="failed"), ["a"]).status == "FAILS_ON_CANDIDATE"
    base = build_check("base", **base_overrides)
    candidate = build_check(outcome="failed", **candidate_overrides)
    assert compare_runs(base, candidate, ["a"]).status == "UNVERIFIED"


def test_stored_statuses_and_checks_of_another_test_are_ignored():
    test = GeneratedTest(id="g", path="t", source=ARTIFACT, base_check_id="base", candidate_check_id="candidate")
    checks = [build_check("base"), build_check(outcome="failed")]
    document = ExecutionRecord(checks=checks, generated_tests=[test]).model_dump()
    document["checks"][1]["status"] = "PASS"
    document["generated_tests"][0]["status"] = "NOT_REPRODUCED"

    def load_statuses():
        record = ExecutionRecord.model_validate(document)
        recompute_statuses(record)
        return record.checks[1].status, record.generated_tests[0].status

    assert load_statuses() == ("FAIL", "REPRODUCED")
    document["generated_tests"][0]["source"]["sha256"] = "1"
    assert load_statuses() == ("FAIL", "UNVERIFIED")


@pytest.mark.parametrize(
    ("check_fields", "expected_mutant_status", "expected_stage_status"),
    [
        ({"outcome": "failed"}, "KILLED", "COMPLETE"),
        ({"outcome": "error"}, "INVALID", "INCOMPLETE"),
        ({"outcome": "skipped"}, "UNVERIFIED", "INCOMPLETE"),
        ({"stopped": "timeout"}, "TIMEOUT", "COMPLETE"),
        ({"not_run": "no time"}, "UNVERIFIED", "INCOMPLETE"),
    ],
)
def test_only_failed_test_kills_mutant(check_fields, expected_mutant_status, expected_stage_status):
    mutant = Mutant(path="a", line=1, original="", replacement="", patch=ARTIFACT, check_id="candidate")
    stage = MutationStage(control_check_id="control", mutants=[mutant])
    recompute_statuses(ExecutionRecord(checks=[build_check(id="control"), build_check(**check_fields)], mutation=stage))
    assert mutant.status == expected_mutant_status
    assert stage.status == expected_stage_status


@pytest.mark.parametrize(
    ("base_results", "candidate_results", "run_count", "expected_status"),
    [
        (["1", "1"], ["2", "2"], 4, "DIVERGED"),
        (["1", "1"], ["2", "1"], 4, "INCONCLUSIVE"),
        (["1"], ["2"], 4, "INCONCLUSIVE"),
        (["1", "1"], ["2", "2"], 2, "INCONCLUSIVE"),
    ],
)
def test_divergence_requires_same_difference_on_rerun(base_results, candidate_results, run_count, expected_status):
    difference = Difference(input="f()", base=base_results, candidate=candidate_results)
    assert evaluate_difference(difference, run_count).status == expected_status


def test_divergence_reason_escapes_repeated_spaces():
    function = evaluate_difference(Difference(input="f('a  b')", base=["1", "1"], candidate=["2", "2"]))
    assert function.reason.startswith(r"f('a \x20b') gives 1")
