"""The result of parsing a shell script."""

from dataclasses import dataclass
from typing import NamedTuple


class Word(NamedTuple):
    """One word of a command. A command substitution in it is abbreviated to `$(...)`."""

    value: str
    """The text without quotes and escapes."""
    source: str
    """The text as written."""


@dataclass(frozen=True, slots=True)
class Reachability:
    """The conditions under which a command is executed."""

    prerequisites: tuple[str, ...] = ()
    """The programs that must succeed first, as on the left of `&&`."""
    is_in_branch: bool = False
    """Whether it depends on a failure or a `case` pattern, as on the right of `||`."""
    is_implied_by_success: bool = True
    """Whether it was certainly executed if the script exited with code 0."""
    sets_exit_code: bool = True
    """Whether it succeeded if the script exited with code 0."""
    may_repeat: bool = False
    """Whether it is in a loop with an unknown number of iterations."""


@dataclass(frozen=True, slots=True)
class Command:
    """One simple command."""

    layers: tuple[tuple[Word, ...], ...]
    """The words of each wrapper, and last those of the wrapped program: `sudo rm x`, then `rm x`."""
    assignments: tuple[str, ...]
    redirections: tuple[str, ...]
    """The redirections from and to files, as written."""
    rest_of_line: str
    """The operators and commands that follow on the same line."""
    reachability: Reachability

    @property
    def argvs(self) -> list[list[str]]:
        """The values of each of `layers`, starting with the program's base name."""
        return [[get_program_name(program.value), *(word.value for word in words)] for program, *words in self.layers]

    @property
    def program(self) -> str:
        """The base name of the wrapped program."""
        return get_program_name(self.layers[-1][0].value)


class Script(NamedTuple):
    """The commands of a script, in order of execution."""

    commands: tuple[Command, ...]
    has_syntax_error: bool
    """If true, `commands` may be incomplete or wrong."""
    nested_scripts: tuple[str, ...]
    """The texts that this script passes directly to another shell, as with `bash -c`."""


def get_program_name(path: str) -> str:
    """Return the base name of `path`, without a package version such as `@latest` or `==1.2`."""
    name = path.rpartition("/")[2]
    return name.partition("==")[0].partition("@")[0] or name
