"""Task and suite settings that have no YAML key. The loaders of other tools' formats set them.

The runner and the judge read these fields, and never test which format a suite came from.
"""

from pathlib import Path
from typing import Any, NamedTuple

from ...contract.results.run import Source, Upload

type VariableOverrides = tuple[tuple[str, str], ...]
"""The names and values of environment variables, in a hashable form."""


class StdinStep(NamedTuple):
    """Text to write to a program's stdin, and the delay before the next step."""

    text: str
    delay_seconds: float


class AgentCommand(NamedTuple):
    """A shell command that acts as the agent of one task."""

    command: str
    env: dict[str, str]
    stdin_steps: list[StdinStep]
    watched_paths: list[str]
    """The paths that the task's checks read."""


class TaskSettings(NamedTuple):
    """How one task is run. The defaults apply to trace-evals' own scenario files."""

    working_directory: Path | None = None
    """Used instead of a fresh workspace. It is never removed."""
    inherits_environment: bool = False
    """Whether the trial's commands receive the caller's environment instead of a minimal one."""
    uses_plain_shell: bool = False
    """Whether `setup` and `verify` run without errexit and pipefail, and `verify` with the agent's HOME."""
    agent_command: AgentCommand | None = None
    """The task's own agent, which `--agent` cannot replace."""
    required_program: str | None = None
    """A program that must be on PATH after setup. Setup may install it, so the preflight cannot check it."""
    help_program: str | None = None
    """The CLI whose help text is appended to the prompt."""
    version_command: str | None = None
    """A command that prints the version of the subject."""
    repeats: int = 1
    alias: str | None = None
    """A second name that `--scenario` matches."""
    judge_model: str | None = None
    """The model that judges this task, if the suite has `Translation.has_scenario_judges`."""
    judge_environment: VariableOverrides = ()
    """Environment variables that override the caller's when `judge_model` is resolved, such as its base URL."""

    @property
    def agent_visible_fields(self) -> list[Any]:
        """The settings that affect the agent, as JSON. They are part of the task hash, so the layout is fixed."""
        command = self.agent_command
        if command is None:
            return [self.help_program, None]
        return [self.help_program, [command.command, command.env, [list(step) for step in command.stdin_steps]]]


class Translation(NamedTuple):
    """The origin and run defaults of a suite that was translated from another tool's files."""

    source: Source
    agents: list[str]
    concurrency: int
    warnings: list[str]
    selected_files: tuple[str, ...] = ()
    """The translated files, if they are only a part of their suite."""
    upload: Upload | None = None
    secrets: tuple[str, ...] = ()
    secret_patterns: tuple[str, ...] = ()
    has_scenario_judges: bool = False
    """Whether only the tasks that have a `judge_model` are judged."""
