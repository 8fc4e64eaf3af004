"""Checks that combine other checks with three-valued logic: a nested `error` propagates unless it cannot matter."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field, model_validator

from ..json_values import is_list, is_object
from .base import AnyCheck, Check, Context, Finding, find_first, register_check


def _validate_nested_checks(checks: list[Check]) -> None:
    if any(not check.gating for check in checks):
        raise ValueError("'severity' and 'weight' have no effect inside any, all or not; move them to the outer check")


@register_check("any", "all")
class Combination(Check):
    """At least one (`any`) or each (`all`) of the nested checks passes."""

    checks: Annotated[list[AnyCheck], Field(min_length=1)] = Field(
        description="The nested checks. They cannot have `severity` or `weight`."
    )

    def model_post_init(self, context: Any) -> None:
        _validate_nested_checks(self.checks)

    def iter_checks(self) -> Iterator[Check]:
        yield self
        for check in self.checks:
            yield from check.iter_checks()

    def evaluate(self, context: Context) -> Finding:
        findings: list[Finding] = []

        def is_decisive(check: Check) -> bool:
            """Evaluate `check`. A pass short-circuits `any`, and a failure short-circuits `all`."""
            findings.append(check.evaluate(context))
            return findings[-1].passed == (self.type == "any")

        if decisive_check := find_first(self.checks, is_decisive, stop_on_timeout=False):
            return findings[-1]._replace(cause=findings[-1].cause or decisive_check)
        steps = list(dict.fromkeys(step for finding in findings for step in finding.steps))
        reasons = [finding.reason for finding in findings]
        spans = sorted({span for finding in findings for span in finding.answer_spans})
        if self.type == "all":
            return Finding(True, "; and ".join(reasons), steps, answer_spans=spans)
        is_wrong_subject = all(finding.used_instead for finding in findings)
        used_instead = findings[0].used_instead if is_wrong_subject else None
        return Finding(False, "; or ".join(reasons), steps, used_instead, answer_spans=spans)


@register_check("not")
class Not(Check):
    """The nested check fails. If its status is `error`, so is this one's."""

    check: AnyCheck = Field(description="The check that must fail.")

    @model_validator(mode="before")
    @classmethod
    def _unwrap_single_check(cls, value: Any) -> Any:
        """Accept `checks: [X]`, the syntax of `any` and `all`, as `check: X`."""
        if is_object(value) and "check" not in value and is_list(value.get("checks")) and len(value["checks"]) == 1:
            value = dict(value)
            value["check"] = value.pop("checks")[0]
        return value

    def model_post_init(self, context: Any) -> None:
        _validate_nested_checks([self.check])

    def iter_checks(self) -> Iterator[Check]:
        yield self
        yield from self.check.iter_checks()

    def evaluate(self, context: Context) -> Finding:
        nested = self.check.evaluate(context.to_negated())
        if nested.passed:
            reason = f"expected {self.check.type} to fail, but it passed: {nested.reason}"
        else:
            reason = f"{self.check.type} failed, as required ({nested.reason})"
        return Finding(not nested.passed, reason, nested.steps, answer_spans=nested.answer_spans)
