"""Queries the CLI under test for its help text and version, in the trial's environment after setup."""

import shlex
from functools import partial
from typing import NamedTuple

from ..trial.context import Trial, TrialFault, format_output_tail
lazy from ...backend.suites.cli_help import HELP_TIMEOUT_SECONDS, append_help, extract_help_text

_ENTER_HELP_DIRECTORY = 'mkdir -p "$HOME/.evals-help" && cd "$HOME/.evals-help" && HOME=$PWD '


class CliVersion(NamedTuple):
    """The first line that the version command printed, or the error if the command failed."""

    version: str | None = None
    error: str | None = None


def prepare_subject_cli(trial: Trial) -> CliVersion:
    """Apply the `required_program`, `help_program` and `version_command` settings of the task of `trial`.

    Returns:
        The CLI's version, which is queried once per run. Both fields are None without a `version_command`.

    Raises:
        TrialFault: The program is missing after setup, or it printed no help text.
    """
    settings = trial.task.settings
    if program := settings.required_program:
        _require_program(trial, program)
    if program := settings.help_program:
        _add_help_to_prompt(trial, program)
    if command := settings.version_command:
        return trial.run_context.get_or_create(("version", command), partial(_query_version, trial, command))
    return CliVersion()


def _require_program(trial: Trial, program: str) -> None:
    if trial.shell(f"command -v {shlex.quote(program)}").exit_code != 0:
        raise TrialFault("setup", f"the program '{program}' was not found after setup; install it, or correct 'cli'")


def _add_help_to_prompt(trial: Trial, program: str) -> None:
    def read_help(command: str) -> str | None:
        if command != f"{program} --help":
            # Use a separate directory, because a subcommand that ignores --help could do the agent's task.
            path_prefix = '"$OLDPWD"/' if program.startswith(".") else ""
            command = _ENTER_HELP_DIRECTORY + path_prefix + command
        process = trial.shell(command, timeout_seconds=HELP_TIMEOUT_SECONDS)
        return extract_help_text(process.exit_code, process.stdout or "", process.stderr)

    prompt = append_help(trial.scenario.prompt, program, read_help)
    if prompt is None:
        raise TrialFault("setup", f"`{program} --help` gave no help to inject; fix it, or set 'help_modes: [none]'")
    trial.scenario = trial.scenario.model_copy(update={"prompt": prompt})


def _query_version(trial: Trial, command: str) -> CliVersion:
    process = trial.shell(command, timeout_seconds=HELP_TIMEOUT_SECONDS)
    if process.exit_code != 0:
        return CliVersion(error=f"the version command `{command}` failed{format_output_tail(process.stderr)}")
    output = (process.stdout or "").strip() or process.stderr.strip()
    return CliVersion(version=output.partition("\n")[0] or None)
