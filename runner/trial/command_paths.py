"""Finds the project files and the programs that a command names."""

import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from ...contract import AgentSpec

SCRIPT_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".sh", ".bash", ".rb", ".pl")
ROOT_PLACEHOLDER = "{{root}}"
_SPACED_ROOT_PLACEHOLDER = re.compile(r"\{\{\s*root\s*\}\}[\"']?")
_WORD = re.compile(r"[^\s;&|<>()\"'`=:]+")
_QUOTED_ROOT_PATH = re.compile(r"([\"'])(\{\{root\}\}/[^\"'\n]*)\1")


def split_words(command: str) -> list[str]:
    """Return each part of the shell command or argument `command` that could be a path or a program's name."""
    command = _SPACED_ROOT_PLACEHOLDER.sub(ROOT_PLACEHOLDER, command)
    words = [*_WORD.findall(command), *(path for _, path in _QUOTED_ROOT_PATH.findall(command))]
    return [*words, command] if command.startswith((ROOT_PLACEHOLDER, "/")) else words


def restore_root_placeholder(command: str, root: Path) -> str:
    """Return `command` with `{{root}}` in place of each literal occurrence of the path `root`."""
    return re.sub(rf"{re.escape(str(root))}(?![\w.-])", ROOT_PLACEHOLDER, command)


def find_project_paths(commands: Iterable[str], root: Path) -> set[Path]:
    """Return the existing paths that `commands` name through `{{root}}`, which is the directory `root`.

    If a command names a directory, as in `cd {{root}} && ./check.sh`, its other words are also looked up there.
    """
    paths: set[Path] = set()
    for command in commands:
        words = split_words(command)
        named = {word.replace(ROOT_PLACEHOLDER, str(root)) for word in words if word.startswith(ROOT_PLACEHOLDER)}
        directories = list(filter(os.path.isdir, named))
        named.update(f"{directory}/{word}" for directory in directories for word in words if word.strip("./"))
        paths.update(Path(os.path.normpath(name)) for name in named if os.path.exists(name))
    return paths


def find_named_programs(commands: Iterable[str], root: Path) -> set[str]:
    """Return the programs outside /usr that `commands` name. `root` is the value of `{{root}}`."""
    words = {word.replace(ROOT_PLACEHOLDER, str(root)) for command in commands for word in split_words(command)}
    return {
        word
        for word in words
        if (os.path.isabs(word) or "/" not in word)
        and (path := shutil.which(word))
        and not os.path.realpath(os.path.dirname(path)).startswith("/usr/")
    }


def list_agent_commands(spec: AgentSpec) -> tuple[str, ...]:
    """Return the `command` of `spec`, or its arguments, and the values of its `env`. It is empty without a command."""
    if spec.command is None:
        return ()
    return (*([spec.command] if isinstance(spec.command, str) else spec.command), *spec.env.values())


def is_script(path: Path) -> bool:
    """Return whether `path` is a source file or an executable file."""
    return os.path.isfile(path) and (path.suffix in SCRIPT_SUFFIXES or os.access(path, os.X_OK))
