"""Hashes the project files that a scenario's commands run, so that a result is not reused after one is edited."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ...backend import Suite, Task
from ...backend.suites.paths import SuitePaths, hash_content
from ...contract import hash_json
from ...contract.checks.commands import Verify
from ..trial.command_paths import SCRIPT_SUFFIXES, find_project_paths, is_script, restore_root_placeholder
lazy from ...backend.system.git import GitError, run_git

_MAX_SOURCE_BYTES = 2**20
_DEPENDENCY_DIRECTORY_NAMES = frozenset({".venv", "node_modules", "__pycache__"})
_PYTHON_IMPORT = re.compile(
    r"^[ \t]*(?:lazy[ \t]+)?(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+(\([^)]*|[^\n#]+)", re.MULTILINE
)
_FILE_NAME = re.compile(r"[\w@./-]*[./][\w@./-]*\w")


def hash_task_scripts(suite: Suite, tasks: Sequence[Task]) -> dict[str, str]:
    """Return one hash of the scripts of each of `tasks` that has any, by scenario id. `suite` has the root."""
    finder = ScriptFinder(suite.root)
    profile = suite.profile
    suite_paths = SuitePaths(suite.profile_file.path)
    plugins = [path for name in profile.plugins if (path := suite_paths.resolve_path(name, suite.profile_file.path))]
    server_arguments = [argument for server in profile.all_servers for argument in (server.command or "", *server.args)]
    shared_paths = finder.find_scripts([*profile.setup, *profile.cleanup]) | finder.add_imports(plugins)
    server_paths = finder.find_scripts(server_arguments)
    hashes: dict[str, str] = {}
    for task in tasks:
        scenario = task.scenario
        verify_commands = [check.run for check in scenario.list_all_checks() if isinstance(check, Verify)]
        commands = [*scenario.setup, *scenario.cleanup, *verify_commands]
        paths = shared_paths | finder.find_scripts(commands) | finder.find_inputs(commands)
        paths |= finder.find_scripts(verify_commands, search_directories=True)
        if scenario.tools != []:
            paths |= server_paths
        if paths:
            hashes[scenario.id] = hash_json(finder.hash_files(paths))
    return hashes


class ScriptFinder:
    """Finds and hashes files of the project in the directory `root`, reading each once."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._references: dict[Path, set[Path]] = {}
        self._hashes: dict[Path, str] = {}

    def find_scripts(self, commands: Iterable[str], *, search_directories: bool = False) -> set[Path]:
        """Return the scripts that `commands` name and their imports. `search_directories` adds those in a directory."""
        paths = self._find_named_paths(commands)
        for directory in [path for path in paths if search_directories and path.is_dir() and path != self._root]:
            paths.update(path for path in _iter_files(directory) if path.suffix in SCRIPT_SUFFIXES)
        return self.add_imports(filter(is_script, paths))

    def find_inputs(self, commands: Iterable[str]) -> set[Path]:
        """Return the input files that `commands` name. One outside git and scenarios/ may be an output."""
        paths = {path for path in self._find_named_paths(commands) if path.is_file() and not is_script(path)}
        return {path for path in paths if path.is_relative_to(self._root / "scenarios") or path in self._tracked_paths}

    def add_imports(self, scripts: Iterable[Path]) -> set[Path]:
        """Return `scripts` and the project's scripts that they import or name, transitively."""
        found: set[Path] = set()
        pending = list(scripts)
        while pending:
            script = pending.pop()
            if script not in found:
                found.add(script)
                if script not in self._references:
                    self._references[script] = self._find_references(script)
                pending += self._references[script]
        return found

    def hash_files(self, paths: Iterable[Path]) -> dict[str, str]:
        """Return the hash of each of `paths`, by its path relative to the project."""
        hashes: dict[str, str] = {}
        for path in paths:
            with suppress(OSError):  # The preflight or the trial reports an unreadable file.
                if path not in self._hashes:
                    self._hashes[path] = hash_content(path)
                hashes[os.path.relpath(path, self._root)] = self._hashes[path]
        return dict(sorted(hashes.items()))

    def _find_named_paths(self, commands: Iterable[str]) -> set[Path]:
        candidates = [restore_root_placeholder(command, self._root) for command in commands if "/" in command]
        return set(filter(self._is_project_path, find_project_paths(candidates, self._root)))

    def _is_project_path(self, path: Path) -> bool:
        if not path.is_relative_to(self._root):
            return False
        return _DEPENDENCY_DIRECTORY_NAMES.isdisjoint(path.relative_to(self._root).parts)

    @cached_property
    def _tracked_paths(self) -> set[Path]:
        try:
            output = run_git(self._root, "ls-files", "-z").stdout
        except GitError, OSError:
            return set()
        return {self._root / os.fsdecode(name) for name in output.split(b"\0")}

    def _find_references(self, script: Path) -> set[Path]:
        try:
            with script.open(errors="replace") as file:
                source = file.read(_MAX_SOURCE_BYTES)
        except OSError:
            return set()
        if "\0" in source:
            return set()
        names = set(_FILE_NAME.findall(source))
        # JavaScript and Ruby omit the suffix in a relative import.
        names |= {name + end for name in names if name[0] == "." for end in (script.suffix, f"/index{script.suffix}")}
        if script.suffix in (".py", ""):
            names.update(_iter_module_files(source))
        directories = {script.parent, self._root, self._root / "src"}
        paths = {os.path.normpath(f"{directory}/{name}") for directory in directories for name in names}
        return {
            path for path in map(Path, filter(os.path.isfile, paths)) if self._is_project_path(path) and is_script(path)
        }


def _iter_module_files(source: str) -> Iterator[str]:
    """Yield the relative path of each file that an import statement in the Python `source` could load."""
    for package, imported in _PYTHON_IMPORT.findall(source):
        parents = "../" * max(len(package) - len(package.lstrip(".")) - 1, 0)
        for name in re.findall(r"[\w.]+", imported) or [""]:
            parts = [part for part in f"{package}.{name}".split(".") if part]
            for length in range(1, len(parts) + 1):
                stem = parents + "/".join(parts[:length])
                yield from (f"{stem}.py", f"{stem}/__init__.py")


def _iter_files(directory: Path) -> Iterator[Path]:
    for parent, subdirectories, names in directory.walk():
        subdirectories[:] = [name for name in subdirectories if name not in _DEPENDENCY_DIRECTORY_NAMES]
        yield from (parent / name for name in names)
