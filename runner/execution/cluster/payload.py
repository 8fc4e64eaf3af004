"""What the driver sends to the workers: the loaded suite and the files that it needs, but no environment variable."""

import io
import os
import pickle
import re
import tarfile
from collections.abc import Iterator
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, Self

import cloudpickle  # pyright: ignore[reportMissingTypeStubs]

from ....backend import Project, Task, format_path
from ....backend.suites.paths import SuitePaths
from ....backend.suites.plugins import load_installed_plugins, load_plugin_file
from ....backend.system.git import GitError, run_git
from ....contract import Fixture, Run, UsageError
from ...agents.skills import find_skill_directory
from ...planning.preflight.checker import Preflight
from ...trial.fixtures import copy_directory, copy_file

MAX_PAYLOAD_BYTES = 256 * 2**20
_ROOT_PLACEHOLDER = re.compile(rb"\{\{\s*root\s*\}\}")
_EXCLUDED_NAMES = frozenset({"node_modules", "__pycache__"})


class FileIdentity(NamedTuple):
    """Distinguishes the driver's file, as seen on a shared disk, from another checkout at the same path."""

    path: str
    inode: int
    modified_at_ns: int

    @classmethod
    def from_path(cls, path: str) -> Self:
        """Return the identity of the file at `path` on this machine."""
        stat_result = os.stat(path)
        return cls(path, stat_result.st_ino, stat_result.st_mtime_ns)

    def matches_local_file(self) -> bool:
        """Return whether this machine has the same file."""
        return os.path.exists(self.path) and self == FileIdentity.from_path(self.path)


class _WorkerPayload(NamedTuple):
    package_version: str
    profile_identity: FileIdentity
    is_self_contained: bool
    """Whether `archive` has every file that the suite reads under its root."""
    plugin_paths: list[Path]
    archive: bytes
    pickled_plan: bytes
    """Pickled separately, because it may refer to classes that exist only after the plug-ins are loaded."""


def pack_payload(run: Run, preflight: Preflight, profile_identity: FileIdentity, *, is_project_shared: bool) -> bytes:
    """Serialize a run for the workers.

    Args:
        run: The run's record.
        preflight: The suite, tasks and agents. Its environment variables are not sent.
        profile_identity: The identity of the profile file on the driver.
        is_project_shared: Whether every current worker sees the driver's project directory.

    Raises:
        UsageError: The files exceed `MAX_PAYLOAD_BYTES`, or an agent or a check cannot be pickled.
    """
    suite = preflight.suite
    suite_paths = SuitePaths(suite.profile_file.path)
    plugin_paths = [
        path for name in suite.profile.plugins if (path := suite_paths.resolve_path(name, suite.profile_file.path))
    ]
    sources = {*plugin_paths, *_iter_trial_sources(preflight)}
    uses_root = _uses_project_root(preflight)
    if uses_root and not is_project_shared:
        sources.update(_iter_project_files(suite.root))

    portable_preflight = preflight._replace(environ={}, suite=replace(suite, tasks=list(preflight.tasks), files=[]))
    try:
        pickled_plan = cloudpickle.dumps((run, portable_preflight))  # pyright: ignore[reportUnknownMemberType]
    except (TypeError, pickle.PicklingError) as error:
        raise UsageError(f"--cluster cannot send an agent or a plug-in's check to the workers: {error}") from None
    payload = _WorkerPayload(
        package_version=version("trace-evals"),
        profile_identity=profile_identity,
        is_self_contained=not (uses_root and is_project_shared),
        plugin_paths=plugin_paths,
        archive=_create_archive(sources),
        pickled_plan=pickled_plan,
    )
    return pickle.dumps(payload)


def unpack_payload(packed: bytes, directory: str) -> tuple[Run, Preflight]:
    """Extract the files of the payload `packed` into `directory`, and load its plug-ins.

    Returns:
        The run, and a preflight with this worker's paths and environment variables.

    Raises:
        UsageError: This worker has another version of the package, or cannot see the project.
    """
    payload: _WorkerPayload = pickle.loads(packed)
    local_version = version("trace-evals")
    if payload.package_version != local_version:
        raise UsageError(
            f"it has trace-evals {local_version}, but the driver has {payload.package_version}; "
            "install the same version on both"
        )
    is_project_shared = payload.profile_identity.matches_local_file()
    if not (is_project_shared or payload.is_self_contained):
        raise UsageError("it cannot see the project directory that {{root}} refers to, which the first workers could")
    with tarfile.open(fileobj=io.BytesIO(payload.archive)) as archive:
        archive.extractall(directory, filter="tar")
    load_installed_plugins()
    for path in payload.plugin_paths:
        load_plugin_file(path if is_project_shared else _get_mirror_path(path, directory), original_path=path)
    plan: tuple[Run, Preflight] = pickle.loads(payload.pickled_plan)
    run, preflight = plan
    return run, _relocate_preflight(preflight, directory, is_project_shared=is_project_shared)


def _relocate_preflight(preflight: Preflight, directory: str, *, is_project_shared: bool) -> Preflight:
    tasks = [_relocate_fixtures(task, directory) for task in preflight.tasks]
    for fixture in _list_variant_fixtures(preflight):
        fixture.source = str(_get_mirror_path(Path(fixture.source), directory))
    project = preflight.project
    suite = replace(preflight.suite, tasks=tasks)
    if not is_project_shared:
        suite = replace(suite, root=_get_mirror_path(suite.root, directory))
        suite.root.mkdir(parents=True, exist_ok=True)
        project = Project(suite.root)
    cassettes = preflight.cassettes
    if cassettes:
        cassettes = replace(cassettes, directory=_get_mirror_path(cassettes.directory, directory))
    return preflight._replace(project=project, suite=suite, tasks=tasks, cassettes=cassettes, environ=dict(os.environ))


def _relocate_fixtures(task: Task, directory: str) -> Task:
    fixtures = [replace(fixture, source=_get_mirror_path(fixture.source, directory)) for fixture in task.fixtures]
    return replace(task, fixtures=fixtures)


def _list_variant_fixtures(preflight: Preflight) -> list[Fixture]:
    """Return each fixture once, although the arms of several agents share a variant."""
    variants = dict(agent.variant for agent in preflight.agents if agent.variant)
    return [fixture for variant in variants.values() for fixture in variant.fixtures]


def _get_mirror_path(path: Path, directory: str) -> Path:
    """Return the location of the driver's `path` in a copy of the file system under `directory`."""
    return Path(directory + os.path.abspath(path))


def _iter_trial_sources(preflight: Preflight) -> Iterator[Path]:
    """Yield the fixtures, skill directories and cassette directory."""
    for task in preflight.tasks:
        yield from (fixture.source for fixture in task.fixtures)
    yield from (Path(fixture.source) for fixture in _list_variant_fixtures(preflight))
    for agent in preflight.agents:
        yield from filter(None, (find_skill_directory(preflight.suite, name) for name in agent.spec.skills))
    if preflight.cassettes:
        yield preflight.cassettes.directory


def _uses_project_root(preflight: Preflight) -> bool:
    suite = preflight.suite
    if any(not mount.startswith(("/", "~")) for mount in suite.profile.sandbox.mounts):
        return True
    definitions = [suite.profile_file.source, *(task.spec for task in preflight.tasks)]
    definitions += (server.model_dump_json().encode() for server in suite.profile.mcp if server.command)
    return any(map(_ROOT_PLACEHOLDER.search, definitions))


def _iter_project_files(root: Path) -> Iterator[Path]:
    """Yield the files under `root`, except hidden and git-ignored ones, which are where secrets are kept."""
    excluded_paths = {Project(root).data_directory, *_list_ignored_paths(root)}

    def is_included(path: Path) -> bool:
        if path.name.startswith(".") or path.name in _EXCLUDED_NAMES or path in excluded_paths:
            return False
        is_virtualenv = (path / "pyvenv.cfg").exists()
        return not is_virtualenv

    for directory, directory_names, file_names in os.walk(root):
        directory_names[:] = [name for name in directory_names if is_included(Path(directory, name))]
        for name in file_names:
            path = Path(directory, name)
            if is_included(path) and path.is_file():
                yield path


def _list_ignored_paths(root: Path) -> list[Path]:
    if not any((directory / ".git").exists() for directory in (root, *root.parents)):
        return []
    arguments = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    try:
        # Use the caller's environment, so that the user's global ignore file applies too.
        output = run_git(root, *arguments, env=dict(os.environ)).stdout
    except GitError as error:
        raise UsageError(f"git could not list the ignored files, which --cluster must not send: {error}") from None
    return [root / os.fsdecode(name) for name in output.split(b"\0") if name]


def _create_archive(sources: set[Path]) -> bytes:
    sorted_sources = sorted(sources)
    total_bytes = 0
    for source in sorted_sources:
        total_bytes += sum(path.stat().st_size for path in (source, *source.rglob("*")) if path.is_file())
        if total_bytes > MAX_PAYLOAD_BYTES:
            raise UsageError(
                f"with {format_path(source)}, the files that --cluster sends exceed "
                f"the limit of {MAX_PAYLOAD_BYTES >> 20} MB"
            )
    buffer = io.BytesIO()
    with TemporaryDirectory() as mirror, tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=1) as archive:
        for source in sorted_sources:
            if source.is_dir():
                copy_directory(source, _get_mirror_path(source, mirror))
            elif source.exists():
                copy_file(source, _get_mirror_path(source, mirror))
        archive.add(mirror, ".")
    return buffer.getvalue()
