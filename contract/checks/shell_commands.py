"""The commands in an agent's shell calls, and the evidence that each was executed."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from ..errors import Undecidable
from ..json_values import quote_value
from ..parsing.shell import Command, parse_script
from ..trace.models import ToolCall

type Execution = Literal["ran", "unknown", "not-run"]

# These programs report a false condition only through their exit code.
_SILENT_PROGRAMS = frozenset(("[", "[[", "test", "false", "grep", "rg", "cmp", "diff", "which", "command", "pgrep"))
# These programs print their own name if they fail.
_SELF_REPORTING_PROGRAMS = frozenset(
    (
        *("cat", "cd", "chmod", "cp", "date", "echo", "export", "head", "ln", "ls", "mkdir", "mktemp", "mv", "printf"),
        *("pushd", "pwd", "read", "rm", "set", "sleep", "tail", "tee", "touch", "true", "unset", "source", ".", ":"),
    )
)
_FAILURE_TEXT = re.compile(
    r"(?<!\b0 )(?<!\bno )(?:\b(?:err|fail\w*|fatal|denied|cannot|invalid|not found|no such|nothing to)|errors?)\b",
    re.IGNORECASE,
)
_DIAGNOSTIC_PREFIX = re.compile(r"[\w./-]+: ")
_MISSING_PROGRAM = re.compile(
    r"command not found: (\S+)$|No module named '?([\w.-]+)'?$"
    r"|^(?:\S*sh|env|sudo|xargs|timeout): (?:[^:\n]*: ){0,2}?(?:failed to run command )?\W?(?:\S*/)?([\w.-]+)\W?: "
    r"(?:command not found|not found|No such file or directory|Permission denied)$",
    re.MULTILINE,
)
# For these programs, `-h` and `-V` do not request help or the version.
_PROGRAMS_WITHOUT_SHORT_HELP = frozenset(("df", "du", "free", "grep", "ls", "shutdown", "sort", "tree"))


class ShellCommand(NamedTuple):
    """A command in the script of a shell call."""

    call: ToolCall
    command: Command
    execution: Execution


def list_shell_commands(calls: Sequence[ToolCall]) -> list[ShellCommand]:
    """Return the commands of the shell calls among `calls`. A script that does not parse is omitted."""
    return [command for call in calls if call.command for command in _iter_call_commands(call, call.command)]


def require_parsed_scripts(calls: Sequence[ToolCall]) -> None:
    """Raise `Undecidable` if the script of one of `calls` does not parse."""
    for call in calls:
        if call.command and parse_script(call.command).has_syntax_error:
            raise Undecidable(f"the script {quote_value(call.command)} does not parse as bash")


def build_unknown_execution_error(shell_command: ShellCommand) -> Undecidable:
    """Return the exception for a `shell_command` that may have been executed any number of times."""
    command_line = quote_value(" ".join(shell_command.command.argvs[-1]))
    script = quote_value(shell_command.call.command)
    return Undecidable(f"the trace does not show whether or how often {command_line} ran in {script}")


def is_help_request(argv: Sequence[str]) -> bool:
    """Return whether the command `argv` only prints its help or version."""
    program, *arguments = argv
    options = arguments[: arguments.index("--")] if "--" in arguments else arguments
    if "--help" in options or options[:1] == ["help"] or options == ["--version"]:
        return True
    return program not in _PROGRAMS_WITHOUT_SHORT_HELP and (options[-1:] == ["-h"] or options == ["-V"])


def remove_diagnostics(output: str) -> str:
    """Return the `output` of a script without error messages such as `cat: x: No such file or directory`."""
    lines = output.splitlines(keepends=True)
    return "".join(line for line in lines if not (_DIAGNOSTIC_PREFIX.match(line) and _FAILURE_TEXT.search(line)))


def _iter_call_commands(call: ToolCall, script: str) -> Iterator[ShellCommand]:
    parsed = parse_script(script)
    if parsed.has_syntax_error:
        return
    output = call.combined_output or ""
    missing_counts = Counter("".join(names) for names in _MISSING_PROGRAM.findall(output))
    missing_programs = set(missing_counts)
    if any(command.reachability.prerequisites for command in parsed.commands):
        # Programs repeat their text arguments, and the commit message "Fix an error" does not report one.
        argvs = (command.argvs[-1] for command in parsed.commands if command.program not in ("echo", "printf"))
        for first_line in dict.fromkeys(word.partition("\n")[0].strip() for argv in argvs for word in argv):
            output = output.replace(first_line, "") if " " in first_line else output
    for command in parsed.commands:
        if missing_program := next((argv[0] for argv in command.argvs if missing_counts[argv[0]]), None):
            missing_counts[missing_program] -= 1
            yield ShellCommand(call, command, "not-run")
        elif _was_reached(command, call, output, missing_programs):
            yield ShellCommand(call, command, "ran")
        else:
            is_disabled = command.reachability.prerequisites == ("false",) and "! false" not in script
            yield ShellCommand(call, command, "not-run" if is_disabled else "unknown")


def _was_reached(command: Command, call: ToolCall, output: str, missing_programs: set[str]) -> bool:
    """Return whether the exit code and `output` of `call` show that the shell reached `command`."""
    reachability = command.reachability
    has_succeeded = call.is_error is False and not call.exit_code and not call.may_have_failed
    if has_succeeded and reachability.is_implied_by_success:
        return True

    def did_program_succeed(program: str) -> bool:
        if program in _SILENT_PROGRAMS or program in missing_programs:
            return False
        if program in ("source", "."):
            return "No such file or directory" not in output
        if program in _SELF_REPORTING_PROGRAMS:
            return not re.search(rf"(?<![\w-]){re.escape(program)}:", output)
        return has_succeeded and not call.cut and not _FAILURE_TEXT.search(output)

    return not reachability.is_in_branch and all(map(did_program_succeed, reachability.prerequisites))
