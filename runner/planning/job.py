"""The unit of scheduling."""

from typing import NamedTuple

from ...backend import Task
from ..agents import Agent


class Job(NamedTuple):
    """One trial that has yet to run."""

    task: Task
    agent: Agent
    trial: int
    """The repeat number, starting at 1."""
    previous_attempt_count: int
    """The attempts at this trial that a resumed run has already stored."""
