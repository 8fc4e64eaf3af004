"""Locate a project's suites and its local store."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ..contract import UsageError, suggest_name
from .process.temp_directory import clean_up_stale_runs
from .system.paths import StrPath, format_path

PACKAGE_ROOT = Path(__file__).resolve().parents[1]
"""The directory that contains the bundled `profiles/` and `scenarios/`."""
YAML_SUFFIXES = (".yaml", ".yml")


def is_yaml(path: Path) -> bool:
    """Return whether `path` names a YAML file that is not hidden, as the `._name.yaml` files of macOS are."""
    return path.suffix.lower() in YAML_SUFFIXES and not path.name.startswith(".")


def _list_profiles(root: Path) -> list[Path]:
    return sorted(path for path in (root / "profiles").glob("*") if is_yaml(path))


@dataclass(frozen=True, slots=True)
class Project:
    """A directory with `profiles/`, `scenarios/` and a local store."""

    root: Path

    @classmethod
    def find(cls, root: StrPath | None = None, *, near: Path | None = None) -> Self:
        """Locate the project, and clean up after killed commands, because every command starts with this call.

        Args:
            root: The project directory. The default is the nearest directory that has `profiles/`, or else the
                working directory.
            near: A file whose parent directories are searched before those of the working directory.
        """
        project = cls(_find_root(root, near))
        clean_up_stale_runs(project.data_directory)
        return project

    @property
    def data_directory(self) -> Path:
        """The directory of the local store: `EVALS_HOME`, or `.evals` in the project."""
        return Path(os.environ.get("EVALS_HOME") or self.root / ".evals").expanduser().resolve()

    def list_local_suites(self) -> list[str]:
        """Return the sorted names of the suites in this project."""
        return sorted({path.stem for path in _list_profiles(self.root)})

    def list_suites(self) -> list[str]:
        """Return the sorted names of the local and bundled suites."""
        bundled_suites = [path.stem for path in _list_profiles(PACKAGE_ROOT)]
        return sorted({*self.list_local_suites(), *bundled_suites})

    def get_profile_path(self, suite: str) -> Path:
        """Return the profile of `suite`. A local suite takes precedence over a bundled suite of the same name.

        Raises:
            UsageError: The suite has no profile, or more than one.
        """
        for root in (self.root, PACKAGE_ROOT):
            paths = [path for path in _list_profiles(root) if path.stem == suite]
            if len(paths) > 1:
                raise UsageError(
                    f"{format_path(paths[0])} and {format_path(paths[1])} are both profiles of '{suite}'; remove one"
                )
            if paths:
                return paths[0]
        hint = suggest_name(suite, self.list_suites())
        raise UsageError(f"there is no suite '{suite}' (no profiles/{suite}.yaml); {hint}")

    def find_suite_name(self, file: Path) -> str | None:
        """Return the name of the suite that the profile or scenario `file` belongs to, judging by its path."""
        path = file.resolve()
        for root in (self.root, PACKAGE_ROOT):
            if path.parent == root / "profiles":
                return path.stem
            scenarios_directory = root / "scenarios"
            if path.is_relative_to(scenarios_directory) and path != scenarios_directory:
                name = path.relative_to(scenarios_directory).parts[0]
                return name if (scenarios_directory / name).is_dir() else None
        return None


def _find_root(root: StrPath | None, near: Path | None) -> Path:
    if root is not None:
        if not Path(root).is_dir():
            raise UsageError(f"--root {root}: no such directory; name the directory that contains profiles/")
        return Path(root).resolve()
    working_directory = Path.cwd()
    candidates = [working_directory, *working_directory.parents]
    if near:
        candidates = [*near.resolve().parents, *candidates]
    return next((directory for directory in candidates if (directory / "profiles").is_dir()), working_directory)
