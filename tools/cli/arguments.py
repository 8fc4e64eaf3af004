"""Rewrites command lines into the form that Typer can parse."""

from collections.abc import Sequence

lazy from ...contract import UsageError

_BASELINE_SUFFIX = ".json"


def extract_debug_flag(arguments: list[str]) -> tuple[list[str], bool]:
    """Return `arguments` without `--debug`, which is accepted in any position before `--`, and whether it was there."""
    options_end = arguments.index("--") if "--" in arguments else len(arguments)
    options = [argument for argument in arguments[:options_end] if argument != "--debug"]
    return options + arguments[options_end:], len(options) < options_end


def normalize_arguments(arguments: Sequence[str]) -> list[str]:
    """Return `arguments` with the command first, and with any `--baseline=FILE` split in two."""
    return _move_command_first(_split_baseline_option(arguments))


def split_baseline_argument(files: Sequence[str]) -> tuple[list[str], str | None]:
    """Separate the file of `--baseline` from the scenario files among the positional arguments `files`."""
    baseline_files = [file for file in files if file.endswith(_BASELINE_SUFFIX)]
    if len(baseline_files) > 1:
        raise UsageError(f"--baseline takes one file, but got {' and '.join(baseline_files)}; drop all but one")
    scenario_files = [file for file in files if file not in baseline_files]
    return scenario_files, baseline_files[0] if baseline_files else None


def _split_baseline_option(arguments: Sequence[str]) -> list[str]:
    """Typer has no option with an optional value, so `--baseline` is a flag and its file is a positional argument."""
    split_arguments: list[str] = []
    for argument in arguments:
        split_arguments += argument.split("=", 1) if argument.startswith("--baseline=") else [argument]
    return split_arguments


def _move_command_first(arguments: list[str]) -> list[str]:
    """`--root` and `--json` belong to each command, but are also accepted before it."""
    index = 0
    while index < len(arguments) and arguments[index].partition("=")[0] in ("--root", "--json"):
        index += 2 if arguments[index] == "--root" else 1
    command = arguments[index : index + 1]
    other_arguments = arguments[:index] + arguments[index + 1 :]
    if command == ["change"]:
        other_arguments = _move_command_first(other_arguments)
    return command + other_arguments or ["--help"]
