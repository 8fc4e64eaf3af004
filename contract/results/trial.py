"""The stored result of grading one trace. Results are append-only: grading a trace again adds a new record."""

from collections.abc import Iterable
from typing import Literal

from ..base import Record
from ..trace.discovery import SkillTrigger
from ..trace.models import Ending, FaultKind, InjectedKind, Usage
from .diagnosis import Diagnosis
from .judgement import Judgement

Status = Literal["pass", "fail", "error"]
Verdict = Literal["pass", "fail", "wrong-subject", "inconclusive"]
VERDICTS: tuple[Verdict, ...] = ("pass", "fail", "wrong-subject", "inconclusive")


class CheckResult(Record):
    """The outcome of one check on one trace."""

    id: str
    type: str
    status: Status
    reason: str
    steps: list[str]
    """The IDs of the trace steps that the check examined."""
    gating: bool = True
    """Whether a failure of this check fails the trial."""
    weight: float | None = None
    used_instead: list[str] | None = None
    """The subjects that the agent used instead of the expected one."""
    fix_area: str | None = None
    tests_skill_loading: bool = False
    """Whether the check tests nothing but skill loading."""
    failed_step: str | None = None
    """If the status is `fail`: the ID of the step at which the check failed, or "answer"."""
    answer_spans: list[tuple[int, int]] | None = None
    """The parts of `Trace.answer` that failed the check, as `(start, end)` code point offsets with an exclusive end.

    A check that fails because the answer lacks something has one span, which covers the whole answer.
    """


class ToolTally(Record):
    """The call and error counts of one tool."""

    calls: int
    errors: int = 0
    sample_error: str | None = None
    spoilt: int = 0
    """The number of calls with an injected fault. They are not included in `calls` or `errors`."""


class TrialResult(Record):
    """One grading of one trace. It repeats the trace fields that summaries need, so that they load no traces."""

    trace: str
    seal: str
    scenario: str
    scenario_hash: str | None = None
    task_hash: str | None = None
    agent: str
    trial: int
    attempt: int
    skill: str | None = None
    subject: str | None = None
    owner: str | None = None
    verdict: Verdict
    reasons: list[str]
    fix_area: str | None = None
    diagnosis: Diagnosis | None = None
    """Why the checks or the ending count against the trial. Use `get_diagnosis`, which also considers the verdict."""
    score: float | None = None
    settled: bool = False
    """Whether the verdict is final regardless of any judgement."""
    pass_threshold: float | None = None
    judge_weight: float = 0.5
    round_scores: bool = False
    judgement: Judgement | None = None
    checks: list[CheckResult]
    ending: Ending
    fault: FaultKind | None = None
    """The infrastructure error that made the trial inconclusive. None if a ban had already been broken."""
    usage: Usage
    user_usage: Usage | None = None
    """The usage of the simulated user's model, if it was called."""
    actor_cost_usd: float | None = None
    reference_costs_usd: dict[str, float] | None = None
    """The cost of the reference run, by its Actor run ID. Trials with the same reference share that run."""
    duration_secs: float | None = None
    tools: dict[str, ToolTally]
    notes: list[str] | None = None
    injected: list[InjectedKind] | None = None
    """The kinds of fault that were injected. None if the scenario has no `faults`."""
    variant: str | None = None
    variant_seen: bool = False
    """Whether the variant changed text that the agent received."""
    replayed: bool = False
    skill_triggers: list[SkillTrigger] | None = None
    """The outcome for each installed skill that the checks require or forbid."""

    @property
    def warnings(self) -> list[CheckResult]:
        """The checks that did not pass but affect neither the verdict nor the score."""
        if self.fault:
            return []
        return [check for check in self.checks if check.status != "pass" and not (check.gating or check.weight)]

    @property
    def passed(self) -> bool | None:
        """Whether the verdict is `pass`. None if it is `inconclusive`."""
        return None if self.verdict == "inconclusive" else self.verdict == "pass"


def list_failed_check_ids(checks: Iterable[CheckResult]) -> list[str]:
    """Return the IDs of the `checks` whose status is `fail` or `error`."""
    return [check.id for check in checks if check.status != "pass"]
