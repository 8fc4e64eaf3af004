"""Extracts Actor runs from the output of the `apify` command."""

import re
from itertools import pairwise

from ...contract import MISSING, ActorRun, ToolCall, is_object, parse_json
from ...contract.parsing.shell import iter_simple_commands

_ANSI_COLOR = re.compile(r"\x1b\[[0-9;]*m")
# These match the CLI's exact wording, because an Actor's log and items are in the same output.
_RUN_ID = re.compile(
    r'^(?:Run ID: |(?:View on Apify Console|Run URL): \S+/runs/)(\w+)|"run":\s*\{\s*"id":\s*"(\w+)"', re.MULTILINE
)
_STATUS = re.compile(
    r'^(?:Apify call result|Status): ([A-Z-]+)$|"run":\s*\{[^{}]*"status":\s*"([A-Z-]+)"', re.MULTILINE
)
_DATASET_ID = re.compile(r'^Dataset ID: (\w+)|"defaultDatasetId":\s*"(\w+)"', re.MULTILINE)
_CALLED_ACTOR = re.compile(r"Calling Actor (\S+)")
_CLI_ERROR = re.compile(r"^Error: |apify(?:-cli)?: (?:command )?not found", re.MULTILINE)
_ACTOR_NAME = re.compile(r"\w[\w.-]*[/~][\w.-]+")
_START_SUBCOMMANDS = (["actors", "call"], ["actors", "start"])
_PATH_OPTIONS = ("-f", "--input-file", "<", ">", ">>", "2>")


def extract_cli_runs(calls: list[ToolCall]) -> list[ActorRun]:
    """Return a run for each `apify call` or `apify actors call|start` in `calls` that started one."""
    return [run for call in calls if call.command and not call.refused for run in _extract_call_runs(call)]


def _extract_call_runs(call: ToolCall) -> list[ActorRun]:
    commands = list(iter_simple_commands(call.command or ""))
    start_commands = list(filter(_is_start_command, commands))
    if not start_commands:
        return []
    output = _ANSI_COLOR.sub("", call.combined_output or "")
    run_ids = list(dict.fromkeys(_find_captures(_RUN_ID, output)))
    if not run_ids:
        if call.is_error or _CLI_ERROR.search(output):
            return []
        runs = [_build_silent_run(call, commands, start_commands)]
    elif len(start_commands) == len(run_ids):
        runs = [_build_run(run_id, call, argv) for run_id, argv in zip(run_ids, start_commands, strict=True)]
    else:
        # In a loop, or if one of several commands failed, the commands cannot be matched to the runs.
        runs = [_build_run(run_id, call, None) for run_id in run_ids]

    actor_names = _find_captures(_CALLED_ACTOR, output)
    if len(actor_names) == len(runs):
        for run, actor_name in zip(runs, actor_names, strict=True):
            run.actor = actor_name
    if len(run_ids) == 1:
        runs[0].status = next(reversed(_find_captures(_STATUS, output)), None)
        runs[0].dataset_id = next(iter(_find_captures(_DATASET_ID, output)), None)
    return runs


def _build_silent_run(call: ToolCall, commands: list[list[str]], start_commands: list[list[str]]) -> ActorRun:
    """Build the run of a command that printed no run id, as with `--silent`.

    Only the exit code shows that it ran. If a pipe or `||` hides the exit code, the run gets no Actor name, so that
    it cannot decide a check.
    """
    has_exit_code = call.is_error is False and start_commands == commands[-1:] and "||" not in (call.command or "")
    if not has_exit_code:
        return _build_run(call.id, call, None)
    argv = start_commands[0]
    run = _build_run(call.id, call, argv)
    if "call" in argv[1:3]:
        run.status = "SUCCEEDED"
    return run


def _build_run(run_id: str, call: ToolCall, argv: list[str] | None) -> ActorRun:
    """`argv` is the command that started the run, if it is known."""
    run = ActorRun(id=run_id, step=call.id)
    if argv:
        actor_input = _parse_input_option(argv)
        run.actor = _find_actor_argument(argv)
        run.input = actor_input if is_object(actor_input) else None
    return run


def _find_captures(pattern: re.Pattern[str], text: str) -> list[str]:
    """Return the first non-empty group of each match."""
    return [next(filter(None, match.groups())) for match in pattern.finditer(text)]


def _is_start_command(argv: list[str]) -> bool:
    if argv[0] not in ("apify", "apify-cli") or "-h" in argv or "--help" in argv:
        return False
    return argv[1:2] == ["call"] or argv[1:3] in _START_SUBCOMMANDS


def _find_actor_argument(argv: list[str]) -> str | None:
    candidates = (argument for previous, argument in pairwise(argv) if previous not in _PATH_OPTIONS)
    return next(filter(_ACTOR_NAME.fullmatch, candidates), None)


def _parse_input_option(argv: list[str]) -> object:
    for argument, next_argument in pairwise([*argv, ""]):
        option, separator, inline_value = argument.partition("=")
        if option in ("-i", "--input"):
            return parse_json(inline_value if separator else next_argument)
    return MISSING
