"""The interface between the scheduler and the processes that run attempts."""

import threading
from pathlib import Path
from typing import Protocol

from ...backend import Redactor, Task
from ...contract import Case, Run, SealedTrace
from ..agents import Agent
from ..attempt.lifecycle import run_attempt
from ..planning.preflight.checker import Preflight
from ..trial.run_context import RunContext


class TrialExecutor(Protocol):
    """Runs attempts, in this process or elsewhere. The scheduler calls it from several threads."""

    @property
    def interrupt(self) -> threading.Event:
        """Set to stop the running attempts."""
        ...

    def run_attempt(self, task: Task, agent: Agent, trial_number: int, attempt_number: int) -> tuple[SealedTrace, Case]:
        """Run one attempt and block until it ends. See `lifecycle.run_attempt` for the arguments and the result."""
        ...


class ThreadExecutor:
    """The `TrialExecutor` that runs each attempt in the calling thread, within `run_context`."""

    def __init__(self, run_context: RunContext) -> None:
        self._run_context = run_context

    @property
    def interrupt(self) -> threading.Event:
        return self._run_context.interrupt

    def run_attempt(self, task: Task, agent: Agent, trial_number: int, attempt_number: int) -> tuple[SealedTrace, Case]:
        return run_attempt(self._run_context, task, agent, trial_number, attempt_number)


def create_run_context(run: Run, preflight: Preflight, redactor: Redactor, data_directory: Path | None) -> RunContext:
    """Return a `RunContext` that has not been entered yet.

    Args:
        run: The run's record.
        preflight: Provides the suite, environment, sandbox and cassettes.
        redactor: The run's redactor in this process.
        data_directory: The directory of the local store, or None on a cluster worker.
    """
    sandboxes = preflight.create_sandbox_provider()
    environ = dict(preflight.environ)
    return RunContext(run, preflight.suite, environ, redactor, sandboxes, preflight.cassettes, data_directory)
