"""Finds the project and loads the suite that a command's arguments identify."""

import os
from collections.abc import Sequence
from pathlib import Path

from ...backend import Project, Suite, format_path, load_suite
from ...backend.system.paths import StrPath
from ...contract import Run, UsageError
from .options import RunOptions
from .suite_lint import lint_suite
lazy from ...backend.langfuse.dataset_suite import load_suite_from_dataset
lazy from ...backend.suites.compat.detection import find_default_files, load_compat_files, reload_compat_suite


def find_project(root: StrPath | None, files: Sequence[StrPath] = ()) -> Project:
    """Return the project at `root`, or else the one that contains `files` or the working directory.

    Raises:
        UsageError: One of `files` does not exist.
    """
    for file in files:
        if not os.path.exists(file):
            hint = "" if "." in str(file) else f"; for a suite write --suite {file}"
            raise UsageError(f"{file}: no such file{hint}")
    return Project.find(root, near=Path(files[0]) if files else None)


def resolve_suite_name(project: Project, suite: str | None, files: Sequence[StrPath] = ()) -> str:
    """Return the suite that `suite` and `files` identify, or else the only suite of `project`.

    Raises:
        UsageError: They identify several suites, or none.
    """
    names = {name for name in (suite, *(project.find_suite_name(Path(file)) for file in files)) if name}
    if len(names) > 1:
        raise UsageError(f"one run takes one suite, but these name {' and '.join(sorted(names))}; run them separately")
    if names:
        return names.pop()
    local_suites = project.list_local_suites()
    if len(local_suites) == 1:
        return local_suites[0]
    cause = f"{format_path(Path(files[0]))} is not under scenarios/<suite>/, so " if files else ""
    raise UsageError(
        f"{cause}select a suite with --suite ({', '.join(project.list_suites())}), or create one with 'evals init'"
    )


def open_suite(project: Project, name: str, files: Sequence[StrPath] = ()) -> Suite:
    """Load and lint the suite `name` of `project`, including those `files` that are outside its directory.

    Raises:
        UsageError: The suite is invalid. The profile's `judge` settings are not validated here.
    """
    external_paths = [Path(file).resolve() for file in files if not project.find_suite_name(Path(file))]
    suite = load_suite(project, name, [path for path in external_paths if not path.is_dir()])
    if errors := list(lint_suite(suite)):
        raise UsageError(*errors)
    return suite


def load_compat_suites(
    root: StrPath | None, suite: str | None, files: Sequence[StrPath], *, together: bool = True
) -> tuple[Project, list[Suite]]:
    """Load the suites that are written in another tool's format.

    Args:
        root: The project's root directory, if one was requested.
        suite: The requested suite name. A named suite is always in the native format.
        files: The requested files. Without any, a format's default file is used if it exists.
        together: Whether the files must form a single run.

    Returns:
        The project and the suites. The list is empty if the files are in the native format.
    """
    project = find_project(root, files)
    if suite:
        return project, []
    paths = [Path(file) for file in files] or _find_default_compat_files(project, root)
    if not paths or not {project.find_suite_name(path) for path in paths}.isdisjoint(project.list_suites()):
        return project, []
    # Ignore the files' location: later commands receive no file, and must find the same local store.
    current_project = Project.find(root)
    suites = load_compat_files(paths, current_project.root, Path.cwd(), single_run=together)
    return (current_project if suites else project), suites


def _find_default_compat_files(project: Project, root: StrPath | None) -> list[Path]:
    directory = project.root if root else Path.cwd()
    # A project's native suites take precedence over another tool's file in its root.
    if directory == project.root and project.list_local_suites():
        return []
    return find_default_files(directory)[:1]


def load_requested_suite(options: RunOptions) -> tuple[Project, Suite]:
    """Return the project and the suite for a new run with `options`, in any supported format."""
    project, compat_suites = load_compat_suites(options.root, options.suite, options.files)
    if compat_suites:
        (suite,) = compat_suites
        _validate_compat_options(options, suite)
        return project, suite
    suite = open_suite(project, resolve_suite_name(project, options.suite, options.files), options.files)
    return project, load_suite_from_dataset(suite) if options.from_dataset else suite


def _validate_compat_options(options: RunOptions, suite: Suite) -> None:
    unsupported_options = {
        "--rehearse": options.rehearse,
        "--from-dataset": options.from_dataset,
        "--skills": options.skills,
        "--variant": options.variants,
        "--record or --replay": options.cassette_mode,
        "--agent or --models": (options.agents or options.models) and suite.tasks[0].settings.agent_command,
        "--cluster": options.cluster,
    }
    for flag, is_set in unsupported_options.items():
        if is_set:
            raise UsageError(f"{flag} does not apply to {suite.profile_file.path.name}, another tool's file; remove it")


def load_run_suite(project: Project, run: Run) -> Suite:
    """Load the suite of the stored `run` from the current files of `project`."""
    if run.source:
        return reload_compat_suite(run.source, project.root)
    suite_root = project.get_profile_path(run.suite).parents[1]
    files = [suite_root / file for file in run.selection.files]
    suite = open_suite(project, run.suite, [file for file in files if file.exists()])
    return load_suite_from_dataset(suite) if run.from_dataset else suite
