"""The `base_tests` and `impacted_tests` stages, which run the base's versions of tests on both revisions."""

import os
import posixpath
import time
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from ...impact.analysis import Impact, ImpactedTest
from ...models.command_results import CommandKind, CommandResult, matches_test_name
from ...models.stages import ComparedTest, ComparisonStage
from ...syntax.changes import find_changed_functions
from ...vcs.diff import decode_text
from ...vcs.file_types import is_source_file, is_test_file
from ..checkout import FileContent
from ..command_runner import CommandSpec, SandboxedCommandRunner
from ..test_runners import NoTestRunnerError, RunnerCommands, get_ecosystem, is_test_module
from .base_run_cache import BaseRunCache

STAGE_TIMEOUT_SECONDS = 180
MAX_IMPACTED_TESTS = 16
MAX_IMPACTED_PACKAGES = 4

type _TestsByPath = Mapping[str, Sequence[ImpactedTest]]
"""The tests to run in each file. An empty sequence selects every test in the file."""


class ExistingTestStages:
    """Runs existing tests on both revisions.

    Args:
        runner: Runs the tests.
        commands: The test commands of the base, so that the change cannot influence them.
        cache: The cache of passing runs on the base.
    """

    def __init__(self, runner: SandboxedCommandRunner, commands: RunnerCommands, cache: BaseRunCache) -> None:
        self._runner = runner
        self._change = runner.change
        self._commands = commands
        self._cache = cache

    def run_base_tests(self) -> ComparisonStage:
        """Run the base's version of each test module that the change modifies, directly or through a helper."""
        tests_by_path: dict[str, list[ImpactedTest]] = {}
        for file in self._change.files:
            # A new conftest.py can skip or patch every test below it.
            if (file.old and is_test_file(file.old_path)) or posixpath.basename(file.path) == "conftest.py":
                tests_by_path |= {path: [] for path in self._find_affected_modules(file.old_path)}
        stage = ComparisonStage()
        self._compare_files(stage, "base_test", tests_by_path)
        return stage

    def run_impacted_tests(self, impact: Impact | None, base_stage: ComparisonStage | None) -> ComparisonStage:
        """Run the base's tests that reach a changed function.

        Args:
            impact: The impact analysis, which lists the tests.
            base_stage: The result of `run_base_tests`. The results of the files that it ran are reused.
        """
        if impact is None:
            return ComparisonStage(not_run="it requires the impact analysis, which is disabled or failed")
        stage = ComparisonStage()
        tests = self._map_to_base(impact.tests)
        previous_results = {test.path: test for test in base_stage.tests} if base_stage else {}
        checks = {check.id: check for check in self._runner.checks}
        for path, file_tests in _group_by_path(tests).items():
            if previous := previous_results.get(path):
                base = checks[previous.base_check_id]
                candidate = checks[previous.candidate_check_id]
                stage.tests += _build_compared_tests(path, file_tests, base, candidate)
        remaining_tests = [test for test in tests if test.path not in previous_results]
        selected_tests = _apply_limits(remaining_tests)
        if skipped_count := len(remaining_tests) - len(selected_tests):
            limits = f"{MAX_IMPACTED_TESTS} tests in {MAX_IMPACTED_PACKAGES} directories"
            stage.left_out.append(f"{skipped_count} of {len(remaining_tests)} tests exceed the limit of {limits}")
        self._compare_files(stage, "impacted_test", _group_by_path(selected_tests))
        return stage

    def _read_base_text(self, path: str) -> str:
        file = self._runner.export_files("base").get(path)
        if file is None or file.is_symlink() or not file.is_file():
            return ""
        return decode_text(path, file.read_bytes()) or ""

    def _build_test_overrides(self) -> dict[str, FileContent | None]:
        """Return the overrides that revert all test files to the base's versions, including helpers and data."""
        base_files = self._runner.export_files("base")
        files = self._change.files
        new_paths = [os.fsdecode(file.new.raw_path) for file in files if file.new and is_test_file(file.path)]
        old_paths = [os.fsdecode(file.old.raw_path) for file in files if file.old and is_test_file(file.old_path)]
        return {**dict.fromkeys(new_paths), **{path: base_files[path] for path in old_paths}}

    def _find_affected_modules(self, path: str) -> list[str]:
        """Return `path` if it is a test module. For a helper or data file, return the nearest test modules."""
        if is_test_module(path, self._read_base_text(path)) or (is_source_file(path) and not get_ecosystem(path)):
            return [path]
        base_paths = self._change.repository.read_tree(self._runner.get_commit("base"))
        test_paths = [base_path for base_path in base_paths if is_test_file(base_path) and get_ecosystem(base_path)]
        for directory in PurePosixPath(path).parents:
            modules = [
                test_path
                for test_path in test_paths
                if PurePosixPath(test_path).is_relative_to(directory)
                and is_test_module(test_path, self._read_base_text(test_path))
            ]
            if modules:
                return modules
        return []

    def _map_to_base(self, tests: Sequence[ImpactedTest]) -> list[ImpactedTest]:
        """Return the members of `tests` that also exist in the base, with the paths that they have there."""
        changed_files = {file.path: file for file in self._change.files if is_test_file(file.path)}
        added_locations = {
            (change.path, change.new.line)
            for file in changed_files.values()
            for change in find_changed_functions(file)
            if change.new and not change.old
        }
        return [
            test.model_copy(update={"path": changed_files[test.path].old_path}) if test.path in changed_files else test
            for test in tests
            if (test.path, test.line) not in added_locations
        ]

    def _compare_files(self, stage: ComparisonStage, kind: CommandKind, tests_by_path: _TestsByPath) -> None:
        deadline = time.monotonic() + STAGE_TIMEOUT_SECONDS
        overrides = self._build_test_overrides()
        for path, tests in tests_by_path.items():
            if time.monotonic() >= deadline:
                stage.left_out.append(f"{path}: the stage's time limit of {STAGE_TIMEOUT_SECONDS} s was reached")
                continue
            names = [test.name for test in tests]
            try:
                command = self._commands.build_file_command(path, self._read_base_text(path), names)
            except NoTestRunnerError as error:
                stage.left_out.append(f"{path}: {error}")
                continue
            base_spec = CommandSpec(kind, "base", command)
            candidate_spec = CommandSpec(kind, "candidate", command, overrides)
            base, candidate = self._run_on_both_revisions(base_spec, candidate_spec, deadline)
            stage.tests += _build_compared_tests(path, tests, base, candidate)

    def _run_on_both_revisions(
        self, base_spec: CommandSpec, candidate_spec: CommandSpec, deadline: float
    ) -> tuple[CommandResult, CommandResult]:
        if cached_base := self._cache.load_result(base_spec):
            candidate = self._runner.run_command(candidate_spec, deadline)
            if not candidate.count_tests("failed"):
                return cached_base, candidate
            # A cached result is not accepted as evidence of a regression.
            base = self._runner.run_command(base_spec, deadline)
        else:
            base, candidate = (run.check for run in self._runner.run_commands([base_spec, candidate_spec], deadline))
        self._cache.save_result(base_spec, base)
        return base, candidate


def _group_by_path(tests: Sequence[ImpactedTest]) -> _TestsByPath:
    tests_by_path: dict[str, list[ImpactedTest]] = {}
    for test in tests:
        tests_by_path.setdefault(test.path, []).append(test)
    return tests_by_path


def _apply_limits(tests: Sequence[ImpactedTest]) -> list[ImpactedTest]:
    directories = list(dict.fromkeys(posixpath.dirname(test.path) for test in tests))[:MAX_IMPACTED_PACKAGES]
    return [test for test in tests if posixpath.dirname(test.path) in directories][:MAX_IMPACTED_TESTS]


def _match_reported_names(test: ImpactedTest, reported_names: list[str]) -> list[str]:
    for name in (f"{test.owner}.{test.name}", test.name):
        if matches := [reported_name for reported_name in reported_names if matches_test_name(reported_name, name)]:
            return matches
    # A JavaScript test title may be computed at run time, so any test in the file could be this one.
    if reported_names and get_ecosystem(test.path) == "node":
        return reported_names
    return [test.name]


def _get_skipped_names(check: CommandResult) -> set[str]:
    return {test.name for test in check.tests if test.outcome == "skipped"}


def _build_compared_tests(
    path: str, tests: Sequence[ImpactedTest], base: CommandResult, candidate: CommandResult
) -> list[ComparedTest]:
    reported_names = [test.name for test in base.tests]
    selected_names = [name for test in tests for name in _match_reported_names(test, reported_names)] or reported_names
    # A test that both revisions skip, such as one for another platform, says nothing about the change.
    skipped_names = _get_skipped_names(base) & _get_skipped_names(candidate)
    executed_names = [name for name in selected_names if name not in skipped_names]
    return [
        ComparedTest(path=path, name=name, base_check_id=base.id, candidate_check_id=candidate.id)
        for name in dict.fromkeys(executed_names or selected_names or [None])
    ]
