"""The sandboxes of a run. They differ in network access, and in which of the user's files they show."""

import os
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ...backend import Project, Sandbox, Suite
from ...contract.checks.commands import Verify
from .command_paths import (
    ROOT_PLACEHOLDER,
    find_named_programs,
    find_project_paths,
    is_script,
    restore_root_placeholder,
    split_words,
)
lazy from ...backend.sandbox.container_engine import ContainerEngine
lazy from ...backend.sandbox.factory import create_sandbox
lazy from ...backend.sandbox.paths import find_private_directories

_ANSWER_DIRECTORY_NAMES = ("scenarios", "profiles", "cassettes", "baselines", "reports", ".git")
_PACKAGE_FILE_NAMES = ("package.json", "pyproject.toml", "setup.py", "go.mod", "Cargo.toml")


class SandboxView(NamedTuple):
    """What one command sees in addition to the system directories, `requires` and `sandbox.mounts`."""

    programs: frozenset[str] = frozenset()
    visible: frozenset[Path] = frozenset()
    hidden: frozenset[Path] = frozenset()


class SandboxProvider:
    """Creates each distinct sandbox of a run once.

    Args:
        engine: The result of `select_engine`.
        project: The project whose files are hidden.
        suite: The suite whose profile has the sandbox settings.
        programs: The programs that every sandbox must be able to start.
        mounts: The paths that every sandbox shows.
        has_confined_trials: Whether any trial of the run is confined.
        is_network_isolated: Whether this process has no network access. Bubblewrap then shares its namespace.
    """

    def __init__(
        self,
        engine: ContainerEngine | None,
        project: Project,
        suite: Suite,
        programs: Sequence[str],
        mounts: Sequence[Path],
        *,
        has_confined_trials: bool,
        is_network_isolated: bool,
    ) -> None:
        self._engine = engine
        self._project = project
        self._suite = suite
        self._programs = programs
        self._mounts = mounts
        self._inherits_isolation = is_network_isolated and engine is None
        self._sandboxes: dict[tuple[SandboxView, bool], Sandbox] = {}
        self._agent_views: dict[tuple[str, ...], SandboxView] = {}
        self._lock = threading.Lock()
        self.kind = engine.kind if engine else "bubblewrap"
        self.uses_private_networks = not self._allows_network(confined=has_confined_trials)

    def get_sandbox(self, view: SandboxView, *, confined: bool) -> Sandbox:
        """Return the sandbox that shows `view`. If `confined`, it has no network access."""
        network = self._allows_network(confined=confined)
        with self._lock:
            if (view, network) not in self._sandboxes:
                self._sandboxes[view, network] = create_sandbox(
                    self._engine,
                    self._project,
                    self._suite.profile.sandbox.model_copy(update={"network": network}),
                    [*self._programs, *sorted(view.programs)],
                    self._mounts,
                    extra_hidden=view.hidden,
                    extra_visible=view.visible,
                )
            return self._sandboxes[view, network]

    def _allows_network(self, *, confined: bool) -> bool:
        return self._inherits_isolation or (self._suite.profile.sandbox.network and not confined)

    def build_command_view(self, commands: Sequence[str], *, includes_external_scripts: bool) -> SandboxView:
        """Return the view of a command that the suite's author wrote. It shows the project if it names `{{root}}`.

        Args:
            commands: The shell command or the arguments, and the values of the variables, with their placeholders.
            includes_external_scripts: Whether to also show the package of each script that an absolute path names.
        """
        root = self._suite.root
        if includes_external_scripts:  # The placeholders of a solution's command are already filled in.
            commands = [restore_root_placeholder(command, root) for command in commands]
        programs = find_named_programs(commands, root)
        visible = self._find_external_packages(commands) if includes_external_scripts else set[Path]()
        hidden: set[Path] = set()
        if any(ROOT_PLACEHOLDER in word for command in commands for word in split_words(command)):
            named_paths = find_project_paths(commands, root)
            visible |= {root, *(path for path in named_paths if not path.is_relative_to(root))}
            hidden = set(root.glob(".*" if root == Path.home() else ".env*"))
            hidden = {path for path in hidden - named_paths if not (path / "pyvenv.cfg").exists()}
        return SandboxView(frozenset(programs), frozenset(visible), frozenset(hidden))

    def get_agent_view(self, commands: tuple[str, ...]) -> SandboxView:
        """Return the view of the agent whose command and variables are `commands`: its code, and no expected answer."""
        if commands not in self._agent_views:
            self._agent_views[commands] = self._build_agent_view(commands) if commands else SandboxView()
        return self._agent_views[commands]

    def _build_agent_view(self, commands: Sequence[str]) -> SandboxView:
        root = self._suite.root
        commands = [restore_root_placeholder(command, root) for command in commands]
        named_paths = find_project_paths(commands, root) - {root, *root.parents}
        answer_directories = {root / name for name in _ANSWER_DIRECTORY_NAMES} | {self._project.data_directory}
        visible = {path for path in named_paths if answer_directories.isdisjoint((path, *path.parents))}
        for script in filter(is_script, named_paths):
            visible.add(script)
            if script.parent == root:
                visible.update(root.glob(f"*{script.suffix}") if script.suffix else ())
                visible.update(path.parent for path in root.glob("*/__init__.py"))
            elif answer_directories.isdisjoint(script.parents):
                visible.add(script.parent)
            visible.update((root / "node_modules", root / "package.json"))
        visible |= self._find_external_packages(commands)
        checks = (check for task in self._suite.tasks for check in task.scenario.list_all_checks())
        grader_paths = find_project_paths({check.run for check in checks if isinstance(check, Verify)}, root)
        programs = find_named_programs(commands, root)
        # An interpreter such as {{root}}/.venv/bin/python can run both the agent and a grader.
        hidden = {path for path in grader_paths - named_paths if not _is_in_dependency_directory(path)}
        hidden |= {path for path in answer_directories if path.exists()}
        return SandboxView(frozenset(programs), frozenset(visible - hidden), frozenset(hidden))

    def _find_external_packages(self, commands: Iterable[str]) -> set[Path]:
        """Return the package or directory of each script that `commands` name by an absolute path."""
        private_directories = {*find_private_directories(self._project), Path("/tmp"), Path("/var/tmp")}
        packages: set[Path] = set()
        for path in {Path(word) for command in commands for word in split_words(command) if word.startswith("/")}:
            if not (is_script(path) or _is_package(path)):
                continue
            package = next(filter(_is_package, (path, *path.parents[:2])), path.parent)
            candidates = (package, path.parent if path.is_file() else path)
            is_interpreter = path.parent.name == "bin" and not path.suffix[1:].isalpha()
            if not is_interpreter:
                packages.add(next((item for item in candidates if item not in private_directories), path))
        return packages - {Path("/")}


def _is_package(directory: Path) -> bool:
    return any(os.path.isfile(directory / name) for name in _PACKAGE_FILE_NAMES)


def _is_in_dependency_directory(path: Path) -> bool:
    return any(parent.name == "node_modules" or (parent / "pyvenv.cfg").exists() for parent in path.parents)
