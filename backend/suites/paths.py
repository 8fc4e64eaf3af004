"""Find a suite's scenario files, and resolve the paths that they reference."""

import hashlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from ...contract import Fixture, UsageError, hash_json
from ..project import is_yaml
from ..system.paths import format_path
from .models import ResolvedFixture
from .validation import ErrorCollector
from .yaml_file import Location


class SuitePaths:
    """Path lookups for the suite whose profile is `profile_path`. Results and content hashes are cached."""

    def __init__(self, profile_path: Path) -> None:
        self.root = profile_path.parents[1]
        self.scenario_directory = self.root / "scenarios" / profile_path.stem
        self._referenced_paths: set[Path] = set()
        self._resolved_paths: dict[tuple[Path, str], Path | None] = {}
        self._content_hashes: dict[Path, str] = {}

    def iter_scenario_files(self) -> Iterator[tuple[Path, str | None]]:
        """Yield each scenario file and its owner, which is its top-level subdirectory, in a stable order."""

        def raise_walk_error(error: OSError) -> None:
            if not isinstance(error, FileNotFoundError):
                raise UsageError(f"{error.filename}: cannot be read ({error.strerror}); check the directory")

        visited: set[str] = set()
        for parent, subdirectories, files in os.walk(
            self.scenario_directory, onerror=raise_walk_error, followlinks=True
        ):
            real_path = os.path.realpath(parent)
            if real_path in visited:  # A symlink may point to an ancestor.
                subdirectories.clear()
                continue
            visited.add(real_path)
            subdirectories[:] = sorted(
                name for name in subdirectories if name != "fixtures" and not name.startswith(".")
            )
            directory = Path(parent)
            owner = next(iter(directory.relative_to(self.scenario_directory).parts), None)
            for name in sorted(files):
                path = directory / name
                if is_yaml(path):
                    yield path, owner

    def resolve_path(self, name: str, file: Path) -> Path | None:
        """Resolve the path `name` relative to `file`, or else to the project root. Return None if it does not exist."""
        key = (file, name)
        if key not in self._resolved_paths:
            candidates = (os.path.join(directory, os.path.expanduser(name)) for directory in (file.parent, self.root))
            path = next((Path(os.path.normpath(path)) for path in candidates if os.path.exists(path)), None)
            self._resolved_paths[key] = path
            if path:
                self._referenced_paths.add(path)
        return self._resolved_paths[key]

    def require_path(
        self, name: str, collector: ErrorCollector, location: Location, *, allow_directory: bool = False
    ) -> Path | None:
        """Resolve the path `name`, or report an error and return None.

        Args:
            name: The path as it is written.
            collector: Receives the error, and determines the file that `name` is relative to.
            location: The position of `name` in the data.
            allow_directory: Whether a directory is accepted as well as a file.
        """
        file = collector.locate(location)[0].path
        path = self.resolve_path(name, file)
        if path is None:
            message = f"'{name}' was not found in {format_path(file.parent)}/ or the project's root; check the path"
        elif path.is_file() or (allow_directory and path.is_dir()):
            return path
        else:
            message = f"'{name}' is not a file; name one"
        collector.add_error(location, message)
        return None

    def is_referenced(self, path: Path) -> bool:
        """Return whether a suite file has referenced `path`, or a directory that contains it."""
        return not self._referenced_paths.isdisjoint([path, *path.parents])

    def resolve_fixtures(
        self, fixtures: list[Fixture], collector: ErrorCollector, parent: Location = ()
    ) -> list[ResolvedFixture]:
        """Resolve and hash `fixtures`, which are under `parent`. An invalid one is reported to `collector`."""
        resolved: list[ResolvedFixture] = []
        for index, fixture in enumerate(fixtures):
            location = (*parent, "fixtures", index)
            source = self.require_path(fixture.source, collector, location, allow_directory=True)
            if source is None:
                continue
            file = collector.locate(location)[0].path
            if file.is_relative_to(source) or self.scenario_directory.is_relative_to(source):
                collector.add_error(
                    location, "this fixture would expose the suite to the agent; use a separate directory"
                )
                continue
            try:
                if source not in self._content_hashes:
                    self._content_hashes[source] = hash_content(source)
            except OSError as error:
                message = f"{error.filename} cannot be read ({error.strerror}); check its permissions"
                collector.add_error(location, message)
            else:
                resolved.append(ResolvedFixture(source, fixture.to or source.name))
        return resolved

    def hash_fixtures(self, fixtures: list[ResolvedFixture]) -> str | None:
        """Return a hash of the content and destinations of `fixtures`, or None if there are none."""
        if not fixtures:
            return None
        return hash_json([(self._content_hashes[fixture.source], fixture.destination) for fixture in fixtures])


def hash_content(source: Path) -> str:
    """Hash the file or directory `source`: its names, bytes, executable bits and empty directories."""
    entries: list[tuple[str, str]] = []
    for path in sorted(_iter_leaf_paths(source, ())):
        name = os.fsencode(path.relative_to(source)).decode(errors="backslashreplace")
        if path.is_file():
            with path.open("rb") as file:
                file_hash = hashlib.file_digest(file, "sha256").hexdigest()
                is_executable = os.fstat(file.fileno()).st_mode & stat.S_IXUSR
            entries.append((name, f"{file_hash}*" if is_executable else file_hash))
        elif path.is_dir():
            entries.append((name, "/"))
    return hash_json(entries)


def _iter_leaf_paths(path: Path, ancestors: tuple[Path, ...]) -> Iterator[Path]:
    """Yield the files and empty directories under `path`. Symlinks are followed, except to one of `ancestors`."""
    if not path.is_dir():
        yield path
        return
    real_path = path.resolve()
    children = [] if real_path in ancestors else list(path.iterdir())
    if not children:
        yield path
    for child in children:
        yield from _iter_leaf_paths(child, (*ancestors, real_path))
