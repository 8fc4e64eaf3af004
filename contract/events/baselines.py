"""Events of checking a run against a baseline."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..formatting import format_count, format_list
from .base import Event


@dataclass(frozen=True)
class FollowUpStarted(Event):
    """`scenarios` that may have regressed from the baseline are being repeated in the new run `run_id`."""

    run_id: str
    agent: str
    scenarios: Sequence[str]
    repeats: int

    def __str__(self) -> str:
        repeats = format_count(self.repeats, "time")
        return f"Repeating {format_list(self.scenarios)} {repeats} with {self.agent}, as run {self.run_id}"


@dataclass(frozen=True)
class FollowUpStopped(Event):
    """The follow-up run `run_id` reached the cost limit."""

    run_id: str

    def __str__(self) -> str:
        return "Stopped repeating, because another trial could exceed --max-cost"
