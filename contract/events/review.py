"""Events of reviewing and planning a change."""

from dataclasses import dataclass

from .base import Event


@dataclass(frozen=True)
class PolicyCommandsStarted(Event):
    """A change review is running the policy's commands and stages."""

    def __str__(self) -> str:
        return "Running the policy's commands in the sandbox…"


@dataclass(frozen=True)
class ReviewRequested(Event):
    """`model` is being asked to review a change."""

    model: str

    def __str__(self) -> str:
        return f"Asking {self.model} to review…"


@dataclass(frozen=True)
class PlanRequested(Event):
    """`model` is being asked to plan a change."""

    model: str

    def __str__(self) -> str:
        return f"Asking {self.model} for a plan…"
