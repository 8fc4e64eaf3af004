"""The stored cause of a trial's failure, with its evidence."""

from typing import Literal

from ..base import Record

Cause = Literal[
    "not-shown",
    "not-called",
    "confused",
    "invalid-argument",
    "server-error",
    "result-too-large",
    "result-ignored",
    "wrong-result",
    "retry-loop",
    "injected-fault",
    "forbidden-action",
    "limit-reached",
    "judged",
    "unknown",
]
CAUSE_LABELS: dict[Cause, str] = {
    "not-shown": "tool not shown to the model",
    "not-called": "tool not called",
    "confused": "confused with another tool",
    "invalid-argument": "invalid argument",
    "server-error": "server error",
    "result-too-large": "result too large",
    "result-ignored": "result ignored",
    "wrong-result": "wrong result",
    "retry-loop": "retry loop",
    "injected-fault": "injected fault",
    "forbidden-action": "forbidden action",
    "limit-reached": "limit reached",
    "judged": "failed by the judge",
    "unknown": "cause unknown",
}

EvidenceKind = Literal[
    "sent",
    "accepted",
    "expected",
    "parameter_description",
    "error",
    "result",
    "answer",
    "description",
    "other_description",
    "observation",
]


class Diagnosis(Record):
    """The cause of a failure, derived from the trace and the checks without a judge."""

    cause: Cause
    tool: str | None = None
    """The tool, command or Actor that the cause concerns."""
    other_tool: str | None = None
    """For `confused`: the one that the agent used instead."""
    parameter: str | None = None
    """For `invalid-argument`: the parameter's path, such as `filter.status`, if it could be identified."""
    steps: list[str] = []
    """The IDs of the steps that show the cause. "answer" is the final answer."""
    evidence: dict[EvidenceKind, str] = {}
    """Excerpts of the trace and of the tool definitions. `expected` is quoted from the scenario."""
    fix_area: str | None = None

    @property
    def key(self) -> tuple[str | None, ...]:
        """The fields that are equal for failures with the same cause."""
        return self.cause, self.tool, self.other_tool, self.parameter
