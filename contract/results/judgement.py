"""The stored output of a judge for one trial."""

from collections.abc import Iterable

from ..base import Record
from ..json_values import as_text, hash_json, is_object, parse_json
from ..trace.models import Usage


class Citation(Record):
    """A judge's claim, with a quote that was verified against the step, file or record that it cites."""

    claim: str
    quote: str
    step: str | None = None
    """A step ID, or "answer"."""
    file: str | None = None
    record: str | None = None
    """Instead of `step` or `file`: a record of the harness, such as "check has-price"."""
    dimension: str | None = None


class Vote(Record):
    """One model's vote. If it gave no valid verdict, `problem` has the error and `raw` has its responses."""

    model: str
    passed: bool | None = None
    score: float | None = None
    confidence: float | None = None
    adjudicator: bool = False
    problem: str | None = None
    raw: list[str] | None = None
    reason: str | None = None
    unpriced: bool = False
    """Whether a paid model responded, but its cost is unknown."""


class Judgement(Record):
    """The combined verdict of a judge's models on one trial."""

    passed: bool | None = None
    """None if a verdict was requested but no valid one was returned."""
    score: float | None = None
    confidence: float | None = None
    reason: str = ""
    fix_area: str | None = None
    suggestion: str | None = None
    dimensions: dict[str, bool] | None = None
    citations: list[Citation] | None = None
    votes: list[Vote] | None = None
    version: str | None = None
    """A hash of the rubric, prompt, models and judging code. None until the judge has responded."""
    usage: Usage | None = None
    started_at: int | None = None
    duration_secs: float | None = None
    expectation: str | None = None
    """The `hash_expectation` of the scenario, if the judge's input included `expected`."""
    failed_checks: list[str] | None = None
    """The IDs of the checks that the judge's input listed as not passing."""

    @property
    def is_final(self) -> bool:
        """Whether the judge should not be asked again.

        A tie between valid votes is final, because retrying until it breaks would select a verdict at random.
        """
        return self.passed is not None or bool(self.votes and not any(vote.problem for vote in self.votes))

    def is_current(self, expectation: str, failed_check_ids: Iterable[str]) -> bool:
        """Return whether the judgement still applies after the trial was graded again.

        Args:
            expectation: The current `hash_expectation` of the scenario. It must be the one that the judge saw.
            failed_check_ids: The checks that do not pass now. They must include all that the judge saw fail.
        """
        return self.expectation in (None, expectation) and set(self.failed_checks or ()) <= set(failed_check_ids)


def hash_expectation(scenario_json: bytes | None) -> str:
    """Return a short hash of the `expected` value in `scenario_json`."""
    scenario = parse_json(scenario_json or b"")
    expected = scenario.get("expected") if is_object(scenario) else None
    return hash_json(as_text(expected))[:16]
