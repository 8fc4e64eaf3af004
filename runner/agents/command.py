"""The `command` agent: the user's own program, which runs in the sandbox only if the user requests one."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ...backend import Launch, Suite, Task
from ...contract.parsing.placeholders import fill_text, make_resolver
from ..transcripts import Transcript, create_parser
from ..trial.context import Trial, build_shell_argv
from .base import Agent
from .conversation import converse
from .home import get_agent_path
from .registry import register_agent

# A first word that is followed by arguments or by nothing, which excludes assignments and function definitions.
_LEADING_PROGRAM = re.compile(r"\s*((?:\{\{root\}\})?[\w./-]+)(?:[ \t]+[^\s(]|\s*\Z)")


@register_agent("command")
class CommandAgent(Agent):
    """Runs the profile's `command` once for each user message, and parses its stdout as `format`."""

    is_sandboxed = False
    supports_sandbox = True

    def problems(self, suite: Suite, tasks: Sequence[Task], environ: Mapping[str, str]) -> Iterable[str]:
        env_overrides = (self.spec.env, suite.profile.env, *(task.scenario.env for task in tasks))
        if any("PATH" in env for env in env_overrides):
            return
        command = self.spec.command
        program = command[0] if isinstance(command, list) else _extract_program(command or "")
        if program and (error := check_program(program, suite, tasks, environ.get("PATH"))):
            yield error

    def run(self, trial: Trial) -> Transcript:
        command = self.spec.command or ""
        env = trial.env | trial.expand_env(self.spec.env)
        env |= {
            "EVALS_SCENARIO": trial.scenario.id,
            "EVALS_TRIAL": str(trial.number),
            "EVALS_MCP_CONFIG": _write_mcp_config(trial),
        }

        parser = create_parser(self.spec.format, agent_home=trial.home)

        def build_launch(message_number: int) -> Launch:
            prompt = next(step.text for step in reversed(parser.transcript.steps) if step.kind == "prompt")
            argv = trial.build_agent_argv(command, prompt)
            return Launch(argv, trial.workdir, env | {"EVALS_TURN": str(message_number)})

        transcript = converse(trial, parser, build_launch, is_user_program=True)
        transcript.exit_code_counts = True
        return transcript


def check_program(command: str, suite: Suite, tasks: Sequence[Task], path: str | None) -> str | None:
    """Return an error message if it is certain that a program cannot be started from a trial's workspace.

    Args:
        command: The program's name or path, which may contain placeholders.
        suite: The suite to run.
        tasks: The selected tasks. Their fixtures or setup commands may create the program.
        path: The value of PATH.
    """
    program = fill_text(command, make_resolver({"root": str(suite.root)}))
    if "{{" in program:
        return None
    if "/" in program and not os.path.isabs(program):
        if suite.profile.setup or any(task.fixtures or task.scenario.setup for task in tasks):
            return None
        return f"'{command}' is not in the trial's empty workspace; write {{{{root}}}}/{os.path.normpath(command)}"
    if shutil.which(program, path=path):
        return None
    if os.path.isabs(program) and os.path.isfile(program):
        return f"'{program}' is not executable; run chmod +x on it"
    return f"the program '{program}' was not found; install it, or correct the path"


def _extract_program(script: str) -> str | None:
    """Return the first word of the shell `script` if it is unambiguously an external program that must exist."""
    match = _LEADING_PROGRAM.match(script)
    if match is None or "||" in script:
        return None
    word = match[1]
    if "/" in word or shutil.which(word):
        return word
    lookup = subprocess.run(build_shell_argv(f"command -v {word}"), capture_output=True, env={})
    is_shell_builtin = lookup.returncode == 0
    return None if is_shell_builtin else word


def _write_mcp_config(trial: Trial) -> str:
    """Write the MCP configuration of `trial` and return its path. Trials that have no servers share one file."""

    def write_config(path: str) -> str:
        Path(path).write_bytes(trial.build_mcp_config())
        return path

    if trial.mcp_urls or trial.sandbox:
        write_config(f"{trial.home}/.evals-mcp.json")
        return get_agent_path(trial, ".evals-mcp.json")
    run_context = trial.run_context
    return run_context.get_or_create(
        "empty MCP config", lambda: write_config(f"{run_context.temp_directory}/no-servers.json")
    )
