"""Events of judging."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..formatting import format_count
from .base import Event


@dataclass(frozen=True)
class JudgingStarted(Event):
    """The judge `models` are about to be asked about `trial_count` stored trials."""

    run_id: str
    trial_count: int
    models: Sequence[str]

    def __str__(self) -> str:
        return f"Judging {format_count(self.trial_count, 'trial')} of run {self.run_id} with {', '.join(self.models)}"


@dataclass(frozen=True)
class EarlierTrialsQueued(Event):
    """A resumed run has `trial_count` finished trials that still need a judgement."""

    trial_count: int

    def __str__(self) -> str:
        return f"Judging {format_count(self.trial_count, 'earlier trial')} as well"
