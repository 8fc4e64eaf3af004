"""The immutable description of what a run will do."""

import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ...backend import Project, Redactor, Suite, Task
from ...contract import Run, TrialResult
from ..agents import Agent
from .options import RunOptions
from .preflight.checker import Preflight

DEFAULT_CONCURRENCY = 4


@dataclass(frozen=True)
class Plan:
    """A validated run that has not started. It holds no open resource and no execution state."""

    options: RunOptions
    project: Project
    suite: Suite
    run: Run
    """The record that is stored when the plan is executed."""
    tasks: list[Task]
    """The selected tasks."""
    agents: list[Agent]
    """One agent for each arm."""
    preflight: Preflight
    """The environment, sandbox kind and cassettes of the trials."""
    redactor: Redactor
    """Removes the run's secrets from everything that is stored or printed."""
    earlier_results: list[TrialResult] = field(default_factory=list[TrialResult])
    """The attempts that a resumed run had stored when the plan was created."""
    judge_scopes: Sequence[Any] = ()
    """What `JudgePlanner.prepare_scopes` returned. The runner does not inspect it."""

    @property
    def is_empty(self) -> bool:
        """Whether `--only-failed` or `--changed` selected nothing. An empty shard is still stored, to be merged."""
        return not (self.tasks or self.run.shard)

    @property
    def concurrency(self) -> int:
        """The maximum number of trials that run at the same time in this process."""
        if self.options.concurrency:
            return self.options.concurrency
        return self.suite.translation.concurrency if self.suite.translation else DEFAULT_CONCURRENCY


def generate_run_id() -> str:
    """Return a unique run id that starts with the current UTC time."""
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(3)}"
