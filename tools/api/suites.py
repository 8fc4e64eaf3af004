"""Loads, validates and lists a project's suites."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from ...backend import Project, Store, Suite, Task, collect_warnings
from ...backend.system.paths import StrPath
from ...contract import RunSummary, UsageError, suggest_name
from .judge_planner import LazyJudgePlanner
lazy from ...contract.spec.schemas import SCHEMA_NAMES, build_json_schema
lazy from ...runner.planning.suite_lookup import load_compat_suites, open_suite, resolve_suite_name


class ValidationResult(NamedTuple):
    """The suites that were validated, and their warnings."""

    suites: list[Suite]
    warnings: list[str]


def validate(
    suite: str | None = None, *, files: Sequence[StrPath] = (), root: StrPath | None = None
) -> ValidationResult:
    """Load suites and check them for errors, like `evals validate`.

    Args:
        suite: The suite's name. Defaults to the suites of `files`, or to all of the project's suites.
        files: Scenario files, directories of them, or profiles.
        root: The project directory.

    Raises:
        UsageError: Lists every error in every suite.
    """
    project, compat_suites = load_compat_suites(root, suite, files, together=False)
    if compat_suites:
        return ValidationResult(compat_suites, [warning for loaded in compat_suites for warning in loaded.warnings])

    files_by_suite: dict[str, list[StrPath]] = {suite: []} if suite else {}
    for file in files:
        name = project.find_suite_name(Path(file)) or resolve_suite_name(project, suite, [file])
        files_by_suite.setdefault(name, []).append(file)
    suites: list[Suite] = []
    errors: list[str] = []
    for name in list(files_by_suite) or list_default_suites(project):
        try:
            suites.append(load_validated_suite(project, name, files_by_suite.get(name, ())))
        except UsageError as error:
            errors += error.problems
    if errors:
        raise UsageError(*errors)
    return ValidationResult(suites, [warning for loaded in suites for warning in collect_warnings(loaded)])


def load_validated_suite(project: Project, name: str, files: Sequence[StrPath] = ()) -> Suite:
    """Load the suite `name` of `project` with any extra `files`, and also validate its judge settings."""
    suite = open_suite(project, name, files)
    LazyJudgePlanner().load_settings(suite)
    return suite


def list_default_suites(project: Project) -> list[str]:
    """Return the names of the suites that `project` defines. Raises UsageError if there are none."""
    return project.list_local_suites() or [resolve_suite_name(project, None)]


def find_suite_name(suite: str | None = None, *, fallback: str | None = None, root: StrPath | None = None) -> str:
    """Return the name of the suite that `run` would use.

    Args:
        suite: An explicit name. Defaults to the project's only suite.
        fallback: The name to use if `suite` is None and the project defines no suite.
        root: The project directory.

    Raises:
        UsageError: No single suite can be chosen.
    """
    project = Project.find(root)
    if not suite and not project.list_local_suites():
        suite = fallback
    return resolve_suite_name(project, suite)


@dataclass(frozen=True, slots=True)
class SuiteListing:
    """One suite in a `ProjectListing`.

    Attributes:
        name: The suite's name.
        is_shipped: Whether the suite ships with trace-evals instead of being defined by the project.
        tasks: The suite's scenarios. Empty if it failed to load.
        errors: Why the suite failed to load, if it did.
    """

    name: str
    is_shipped: bool
    tasks: Sequence[Task] = ()
    errors: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class ProjectListing:
    """A project's suites, and the summaries of its latest runs, newest first."""

    suites: list[SuiteListing]
    runs: list[RunSummary]

    def to_document(self) -> dict[str, Any]:
        """Return the document that `--json` prints."""
        return {
            "suites": [_serialize_suite(suite) for suite in self.suites],
            "runs": [_serialize_run(summary) for summary in self.runs],
        }


def _serialize_suite(suite: SuiteListing) -> dict[str, Any]:
    document: dict[str, Any] = {
        "suite": suite.name,
        "shipped": suite.is_shipped,
        "scenarios": [task.scenario.id for task in suite.tasks],
    }
    if suite.errors:
        document["problems"] = suite.errors
    return document


def _serialize_run(summary: RunSummary) -> dict[str, Any]:
    run = summary.run
    return {
        "run": run.id,
        "suite": run.suite,
        "series": run.series,
        "agents": run.agents,
        "replayed": run.replayed,
        "rehearsal": run.rehearsal,
        "counts": summary.counts,
        "not_run": summary.not_run,
    }


def list_project(suite: str | None = None, *, limit: int = 10, root: StrPath | None = None) -> ProjectListing:
    """List a project's suites and runs, like `evals list`.

    Args:
        suite: List only this suite and its runs. Errors in it are then raised instead of listed.
        limit: The maximum number of runs.
        root: The project directory.
    """
    if limit < 0:
        raise UsageError(f"--limit must be at least 0, got {limit}")
    project = Project.find(root)
    local_suites = project.list_local_suites()
    suites: list[SuiteListing] = []
    for name in [suite] if suite else project.list_suites():
        is_shipped = name not in local_suites
        try:
            suites.append(SuiteListing(name, is_shipped, tasks=load_validated_suite(project, name).tasks))
        except UsageError as error:
            if suite:
                raise
            suites.append(SuiteListing(name, is_shipped, errors=error.problems))
    with Store(project.data_directory, create=False) as store:
        runs = [store.load_summary(run) for run in islice(store.iter_runs(suite), limit)]
    return ProjectListing(suites, runs)


def get_schema(name: str) -> dict[str, Any]:
    """Return the JSON Schema `name`, which is "profile", "scenarios" or "trace", like `evals schema`."""
    if name not in SCHEMA_NAMES:
        raise UsageError(f"there is no schema '{name}'; {suggest_name(name, SCHEMA_NAMES)}")
    return build_json_schema(name)
