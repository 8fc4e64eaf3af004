"""The findings that are backed by executed code. SARIF and the PR comment list these, and no static signals."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from ..models import stage_rules
from ..models.hypothesis import Hypothesis
from .decision import is_blocking
from .model import ChangeReport

RULE_DESCRIPTIONS = {
    "reproduced_issue": "A generated test passes on the base and fails on the candidate",
    "intent_test_failed": "A generated test of one of the intent's criteria fails on the candidate",
    "fails_on_candidate": "An existing test passes on the base and fails on the candidate",
    "divergence": "A function returns different results on the base and the candidate",
    "surviving_mutant": "No test detected a mutant of an added line",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Finding:
    """A problem that a test run, the fuzzer or mutation testing demonstrated."""

    rule: str
    """A key of `RULE_DESCRIPTIONS`."""
    level: Literal["error", "warning", "note"]
    path: str
    line: int
    title: str
    """Part of the SARIF fingerprint, so rewording it makes code scanning report an existing finding as new."""
    evidence: str
    check_ids: list[str]
    severity: str | None = None
    """The severity that the model assigned."""


def _build_hypothesis_finding(rule: str, hypothesis: Hypothesis, report: ChangeReport) -> Finding:
    test_ids = {
        item.test_id
        for item in report.evidence
        if item.id in hypothesis.evidence_ids and item.status == hypothesis.status
    }
    tests = [test for test in report.generated_tests if test.id in test_ids]
    is_error = hypothesis.status == "REPRODUCED" and is_blocking(hypothesis.severity)
    return Finding(
        rule=rule,
        level="error" if is_error else "warning",
        path=hypothesis.path,
        line=hypothesis.line,
        title=hypothesis.title,
        evidence=f"{hypothesis.reason} ({', '.join(test.source.path for test in tests)})",
        check_ids=[check_id for test in tests for check_id in test.check_ids],
        severity=hypothesis.severity,
    )


def collect_findings(report: ChangeReport) -> Iterator[Finding]:
    """Yield the findings in `report`, most severe first. Its derived fields must be up to date."""
    for hypothesis in report.reproduced_issues:
        yield _build_hypothesis_finding("reproduced_issue", hypothesis, report)
    for hypothesis in report.intent_test_failures:
        yield _build_hypothesis_finding("intent_test_failed", hypothesis, report)
    for test in stage_rules.get_failing_tests(report):
        yield Finding(
            rule="fails_on_candidate",
            level="warning",
            path=test.path,
            line=0,
            title=test.name or test.path,
            evidence="it passes on the base and fails on the candidate",
            check_ids=[test.base_check_id, test.candidate_check_id],
        )
    for function in report.divergences:
        yield Finding(
            rule="divergence",
            level="warning",
            path=function.path,
            line=function.line,
            title=f"{function.name} behaves differently",
            evidence=function.reason,
            check_ids=function.check_ids,
        )
    for mutant in stage_rules.get_surviving_mutants(report):
        yield Finding(
            rule="surviving_mutant",
            level="note",
            path=mutant.path,
            line=mutant.line,
            title="No test noticed a mutant",
            evidence=f"{mutant.replacement} ({mutant.patch.path})",
            check_ids=[mutant.check_id],
        )
