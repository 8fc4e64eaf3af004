"""The programs that run another program, and where that program is in their arguments."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from .models import Word, get_program_name

SHELLS = ("ash", "bash", "dash", "ksh", "sh", "zsh")


@dataclass(frozen=True, slots=True)
class _Wrapper:
    """The syntax of a wrapper. Each group of options is a string of space-separated names."""

    value_options: str = ""
    """The options that take the next word as their value."""
    operand_count: int = 0
    """The number of operands before the command, such as the duration of `timeout`."""
    script_options: str = ""
    """The options whose value is a shell script."""
    terminal_options: str = ""
    """The options with which no command is run."""
    command_form: Literal["argv", "joined", "first", "after-dashes"] = "argv"
    """`joined`: the remaining words are a script. `first`: the first one is. `after-dashes`: an argv follows `--`."""
    repeats: bool = False


_UV = _Wrapper(
    "-p -w -P --python --with --with-editable --with-requirements --from --project --directory --package --extra "
    "--group --only-group --no-group --env-file --index --index-url --default-index --extra-index-url --cache-dir"
)
_NPX = _Wrapper("-p -w --package --workspace --prefix --registry --cache", script_options="-c --call")
_PACKAGE_MANAGER = _Wrapper("-C -F --dir --filter --cwd --package")
_CONDA = _Wrapper("-n -p --name --prefix --cwd")
_CONTAINER = _Wrapper(
    "-e -f -h -l -m -p -u -v -w --env --env-file --file --user --volume --workdir --name --network --publish --mount "
    "--platform --entrypoint --label --memory --cpus --pull --add-host --cap-add --cap-drop --hostname --gpus",
    operand_count=1,
)
_SHELL = _Wrapper("-o -O --rcfile --init-file", terminal_options="-n")
_WRAPPERS = {
    **dict.fromkeys(("builtin", "busybox", "chronic", "cross-env", "nohup", "setsid", "unbuffer"), _Wrapper()),
    **dict.fromkeys(("bundle exec", "hatch run", "pdm run", "pipenv run", "pixi run", "rye run"), _Wrapper()),
    **dict.fromkeys(SHELLS, _SHELL),
    **dict.fromkeys(("uv run", "uv tool run", "uvx"), _UV),
    **dict.fromkeys(("npx", "npm exec", "npm x", "bunx", "bun x", "pnpx"), _NPX),
    **dict.fromkeys(("pnpm exec", "pnpm dlx", "pnpm", "yarn exec", "yarn dlx", "yarn"), _PACKAGE_MANAGER),
    **dict.fromkeys(("conda run", "mamba run", "micromamba run"), _CONDA),
    **dict.fromkeys(("docker exec", "docker run", "podman exec", "podman run"), _CONTAINER),
    **dict.fromkeys(("docker compose exec", "docker compose run", "docker-compose exec"), _CONTAINER),
    **dict.fromkeys(("kubectl exec", "mise exec", "dotenv", "op run"), _Wrapper("-n", command_form="after-dashes")),
    "chroot": _Wrapper(operand_count=1),
    "command": _Wrapper(terminal_options="-v -V"),
    "coverage run": _Wrapper("--source --rcfile --include --omit --data-file"),
    "direnv exec": _Wrapper(operand_count=1),
    "doas": _Wrapper("-u -C"),
    "env": _Wrapper("-u -C --unset --chdir", script_options="-S --split-string"),
    "eval": _Wrapper(command_form="joined"),
    "exec": _Wrapper("-a"),
    "flock": _Wrapper("-w -E --timeout", operand_count=1, script_options="-c --command"),
    "ionice": _Wrapper("-c -n", terminal_options="-p"),
    "nice": _Wrapper("-n --adjustment"),
    "node": _Wrapper("-r --require --import", terminal_options="-e -p -c --eval --print --check --test"),
    "parallel": _Wrapper("-j -n -a -I --jobs", command_form="joined", repeats=True),
    "pipx run": _Wrapper("--spec --python"),
    "poetry run": _Wrapper("-C -P --directory --project"),
    "python": _Wrapper("-W -X", terminal_options="-c"),
    "ssh": _Wrapper("-b -c -i -l -m -o -p -D -E -F -J -L -R -S -W", operand_count=1, command_form="joined"),
    "stdbuf": _Wrapper("-i -o -e"),
    "strace": _Wrapper("-e -o -p -s"),
    "su": _Wrapper("-s -g", operand_count=2, script_options="-c --command"),
    "sudo": _Wrapper("-u -g -h -p -C -D -R -T -U --user --group --chdir", terminal_options="-l -e --list"),
    "taskset": _Wrapper(operand_count=1),
    "time": _Wrapper("-f -o --format --output"),
    "timeout": _Wrapper("-s -k --signal --kill-after", operand_count=1),
    "trap": _Wrapper(command_form="first"),
    "watch": _Wrapper("-n --interval", command_form="joined", repeats=True),
    "xargs": _Wrapper("-a -d -n -s -E -I -L -P --arg-file --delimiter --max-args --max-procs", repeats=True),
    "xvfb-run": _Wrapper("-n -s -f -e --server-args"),
}
_SCRIPT_RUNNER_NAMES = [
    name.split()[0]
    for name, wrapper in _WRAPPERS.items()
    if wrapper is _SHELL or wrapper.script_options or wrapper.command_form in ("joined", "first")
]
SCRIPT_RUNNER = re.compile(rf"\b(?:{'|'.join(_SCRIPT_RUNNER_NAMES)})\b")
"""Matches the name of each program that can run an argument or its stdin as a script."""
_PACKAGE_MANAGER_COMMANDS = ("add", "i", "info", "init", "install", "link", "list", "remove", "run", "update", "why")
_FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")
_PYTHON = re.compile(r"(?:python|pypy)[\d.]*")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=(?!=)")
_SCRIPT_WORD = Word("...", "...")


@dataclass(slots=True)
class Unwrapped:
    """What a wrapper runs."""

    words: tuple[Word, ...]
    """The wrapper's own words, with `...` in place of `script`."""
    commands: list[tuple[Word, ...]] = field(default_factory=list[tuple[Word, ...]])
    script: str | None = None
    reads_script_from_stdin: bool = False
    repeats: bool = False


def unwrap_command(words: tuple[Word, ...]) -> Unwrapped:
    """Return what the command `words` runs. The result has no command or script unless its program is a wrapper."""
    program = get_program_name(words[0].value)
    if program == "find":
        return Unwrapped(words, _extract_find_commands(words), repeats=True)
    program = "python" if _PYTHON.fullmatch(program) else program
    for name in _NAMES_BY_PROGRAM.get(program, ()):
        wrapper = _WRAPPERS[name]
        start = _skip_subcommands(words, name.split()[1:], wrapper)
        if start is not None:
            return replace(_parse_arguments(words, start, name, wrapper), repeats=wrapper.repeats)
    return Unwrapped(words)


def _group_names_by_program() -> dict[str, list[str]]:
    names_by_program: dict[str, list[str]] = {}
    for name in sorted(_WRAPPERS, key=len, reverse=True):
        names_by_program.setdefault(name.split()[0], []).append(name)
    return names_by_program


_NAMES_BY_PROGRAM = _group_names_by_program()


def _is_listed_option(option: str, names: str) -> bool:
    """Return whether `option` is one of `names`, or is a group of short options in which only the last one is."""
    if option.startswith("--"):
        return option in names.split()
    return [f"-{letter}" in names.split() for letter in option[1:]] == [*[False] * (len(option) - 2), True]


def _skip_subcommands(words: Sequence[Word], subcommands: list[str], wrapper: _Wrapper) -> int | None:
    """Return the index after `subcommands` in `words`, or None if `words` has other subcommands."""
    index = 1
    for subcommand in subcommands:
        while index < len(words) and words[index].value.startswith("-"):
            index += 2 if _is_listed_option(words[index].value, wrapper.value_options) else 1
        if index >= len(words) or words[index].value != subcommand:
            return None
        index += 1
    return index


def _build_script_result(words: tuple[Word, ...], start: int, end: int) -> Unwrapped:
    script = " ".join(word.value for word in words[start:end])
    return Unwrapped((*words[:start], _SCRIPT_WORD, *words[end:]), script=script) if script else Unwrapped(words)


def _parse_arguments(words: tuple[Word, ...], index: int, name: str, wrapper: _Wrapper) -> Unwrapped:
    """Skip the options and operands of the wrapper `name`, which start at `index` of `words`."""
    values = [word.value for word in words]
    is_shell = wrapper is _SHELL
    if wrapper.command_form == "after-dashes":
        index = values.index("--") if "--" in values else len(values)
    shell_flags = ""
    operand_count = wrapper.operand_count
    while index < len(values):
        value = values[index]
        if value in ("--help", "--version") or value in wrapper.terminal_options.split():
            return Unwrapped(words)
        if name == "python" and value == "-":
            return Unwrapped(words)
        if value.startswith("-") or (is_shell and value.startswith("+")):
            option = "-" + value[1:]
            if _is_listed_option(option, wrapper.script_options):
                return _build_script_result(words, index + 1, index + 2)
            shell_flags += option if is_shell and not option.startswith("--") else ""
            index += _is_listed_option(option, wrapper.value_options)
        elif operand_count:
            operand_count -= 1
        elif is_shell or wrapper.command_form != "argv" or not _ASSIGNMENT.match(value):
            break
        index += 1
    if "c" in shell_flags or wrapper.command_form == "first":
        result = _build_script_result(words, index, index + 1)
        if result.script and "e" in shell_flags:
            result.script = f"set -e\n{result.script}"
        return result
    if index >= len(values) or "s" in shell_flags:
        return Unwrapped(words, reads_script_from_stdin=is_shell or name == "ssh")
    if wrapper.command_form == "joined":
        return _build_script_result(words, index, values.index(":::") if ":::" in values else len(values))
    if name in ("pnpm", "yarn") and values[index] in _PACKAGE_MANAGER_COMMANDS:
        return Unwrapped(words)
    return Unwrapped(words, [words[index:]])


def _extract_find_commands(words: tuple[Word, ...]) -> list[tuple[Word, ...]]:
    commands: list[tuple[Word, ...]] = []
    start = None
    for index, word in enumerate(words):
        if start is None:
            start = index + 1 if word.value in _FIND_ACTIONS else None
        elif word.value in (";", "+") and index > start:
            commands.append(words[start:index])
            start = None
    return commands
