"""Runs a change's checks and evidence stages in order, and then the tests that the reviewer writes."""

import os
import posixpath
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ...backend.process.reaper import Reaper
from ...backend.process.temp_directory import LockedTempDirectory, clean_up_stale_runs
from ...backend.redaction import Redactor
from ...backend.sandbox.base import SandboxUnavailableError
from ...backend.system.git import GitError
from ...contract import EvalsError, UsageError
from ..impact.analysis import Impact
from ..impact.cache import get_default_cache_directory
from ..models.command_results import CommandResult, Revision
from ..models.stage_rules import POLICY_COMMAND_KINDS, recompute_statuses
from ..models.stages import (
    ComparisonStage,
    CoverageStage,
    ExecutionRecord,
    FuzzStage,
    GeneratedTest,
    MutationStage,
    SandboxInfo,
    Stage,
)
from ..policy.models import Policy
from ..vcs.diff import Change
from ..vcs.file_types import is_test_file
from .artifacts import ArtifactStore
from .command_runner import CommandSpec, SandboxedCommandRunner
from .fuzz.stage import run_fuzz_stage
from .stages.base_run_cache import BaseRunCache
from .stages.coverage import measure_coverage
from .stages.existing_tests import ExistingTestStages
from .stages.mutation import run_mutation_stage
from .stages.prepare import run_prepare_stage
from .test_runners import NoTestRunnerError, RunnerCommands, RunnerName, is_test_module
from .toolchain import Toolchain

MAX_TEST_BYTES = 2**17
_SAFE_PATH = re.compile(r"(?:\w[\w.@+-]{0,99}/){0,20}\w[\w.@+-]{0,99}", re.ASCII)
_TEST_GUIDANCE: dict[RunnerName, str] = {
    "pytest": "Python tests run under pytest. Name the file test_NAME.py, next to the existing tests.",
    "unittest": "Python tests run under unittest: write a TestCase in test_NAME.py, next to the existing tests.",
    "go": "Go tests run under `go test`. Name the file NAME_test.go, in the package's directory.",
    "vitest": "Tests run under Vitest. Use the naming pattern and directory of the existing tests.",
    "jest": "Tests run under Jest. Use the naming pattern and directory of the existing tests.",
    "node": "Tests run under `node --test`: import node:test in NAME.test.js, next to the existing tests.",
}
_SAMPLE_PATHS = {"python": "a.py", "go": "a.go", "javascript": "a.js", "typescript": "a.ts"}


class GeneratedTestRejectedError(EvalsError):
    """A generated test was not run. The message tells the model what to change."""


@dataclass(frozen=True, slots=True)
class ExecutorOptions:
    """The `ReviewOptions` that affect execution."""

    checks: bool = True
    base_tests: bool = False
    impacted_tests: bool = False
    fuzz: bool = True
    allow_network: bool = False
    no_network: bool = False
    allow_prepare_network: bool = False
    parallel: int = 1
    cache_dir: Path | None = None
    deadline: float | None = None
    """The `time.monotonic()` value by which all commands must end."""


def _create_cache_directory(directory: Path, change: Change) -> Path:
    """Resolve and create `directory`. It must contain no committed files, with which `change` could forge entries."""
    directory = directory.expanduser().resolve()
    root = change.repository.root
    if directory.is_relative_to(root):
        prefix = "" if directory == root else f"{directory.relative_to(root)}/"
        if any(path.startswith(prefix) for path in change.repository.read_tree(change.revisions.head)):
            raise UsageError(f"--cache-dir {directory} contains files of the change; pass a directory outside it")
    try:
        os.makedirs(directory, exist_ok=True)
    except OSError as error:
        raise UsageError(f"--cache-dir {directory}: {error.strerror}; pass a writable directory") from None
    return directory


class Executor:
    """A context manager that runs commands for one review, and records their results.

    The sandbox is set up and dependencies are installed on first use.

    Args:
        change: The change whose revisions are run.
        policy: The commands, stages and limits.
        options: The stages to enable, and the permissions granted on the command line.
        redactor: Applied to all recorded output.

    Raises:
        UsageError: `options.cache_dir` is not writable, or contains files of the change.
    """

    def __init__(self, change: Change, policy: Policy, options: ExecutorOptions, redactor: Redactor) -> None:
        self._change = change
        self._policy = policy
        self._options = options
        self._cache_directory = _create_cache_directory(options.cache_dir, change) if options.cache_dir else None
        self._artifacts = ArtifactStore(redactor)
        self._record = ExecutionRecord()
        self._exit_stack = ExitStack()
        self._runner: SandboxedCommandRunner | None = None
        self._setup_error: str | None = None
        self._commands: dict[Revision, RunnerCommands] = {
            "base": RunnerCommands(policy, change.repository, change.revisions.base),
            "candidate": RunnerCommands(policy, change.repository, change.revisions.head),
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._exit_stack.close()

    @property
    def record(self) -> ExecutionRecord:
        """Everything that has run so far, with up-to-date statuses."""
        if self._runner and self._record.execution:
            self._record.checks = list(self._runner.checks)
            self._record.execution.used_seconds = round(self._runner.used_seconds, 2)
        self._record.artifacts = self._artifacts.list_artifacts()
        recompute_statuses(self._record)
        return self._record

    @property
    def artifact_files(self) -> dict[str, bytes]:
        """The content of each artifact, by its path in the output directory."""
        return self._artifacts.files

    @property
    def test_guidance(self) -> str:
        """Instructions for the model on how to write a test for this project's test runner."""
        if sample_path := _SAMPLE_PATHS.get(self._policy.language):
            return _TEST_GUIDANCE[self._commands["base"].select_runner(sample_path, "").name]
        return "Only Python, Go, JavaScript and TypeScript tests can be run."

    def get_check(self, check_id: str) -> CommandResult:
        """Return the recorded check with the ID `check_id`."""
        return next(check for check in self.record.checks if check.id == check_id)

    def run_stages(self, impact: Impact | None) -> None:
        """Run the policy's commands, then each enabled stage. `impact` selects the tests for `impacted_tests`."""
        policy = self._policy
        options = self._options
        record = self._record
        if not options.checks or not self._change.files:
            return
        test_check = self._run_policy_commands()
        if options.base_tests:
            record.base_tests = self._run_stage(
                ComparisonStage, lambda runner: self._create_test_stages(runner).run_base_tests()
            )
        if options.impacted_tests:
            record.impacted_tests = self._run_stage(
                ComparisonStage,
                lambda runner: self._create_test_stages(runner).run_impacted_tests(impact, record.base_tests),
            )
        if options.fuzz and (fuzz_policy := policy.fuzz):
            record.fuzz = self._run_stage(FuzzStage, lambda runner: run_fuzz_stage(runner, fuzz_policy, self._commands))
        if policy.mutation:
            record.mutation = self._run_stage(
                MutationStage,
                lambda runner: run_mutation_stage(runner, policy, self._commands["candidate"], test_check),
            )

    def run_generated_test(
        self, path: str, source: str, names: Sequence[str] = (), *, run_on_base: bool = True
    ) -> GeneratedTest:
        """Add a test file, and run it with the same command on both revisions.

        Args:
            path: The path of the new file, relative to the repository root.
            source: The content of the file.
            names: The tests that determine the status. Empty selects every test in the file.
            run_on_base: False runs the file only on the candidate, as an intent test.

        Raises:
            GeneratedTestRejectedError: The file is invalid, the policy's limit is reached, or there is no sandbox.
        """
        path = path.removeprefix("./")
        self._validate_generated_test(path, source)
        revisions: list[Revision] = ["base", "candidate"] if run_on_base else ["candidate"]
        try:
            command = self._commands[revisions[0]].build_file_command(path, source)
        except NoTestRunnerError as error:
            raise GeneratedTestRejectedError(str(error)) from None
        runner = self._ensure_runner()
        if runner is None:
            raise GeneratedTestRejectedError(f"no test can be run: {self._setup_error}")
        test_id = f"generated-{len(self._record.generated_tests) + 1}"
        artifact = self._artifacts.add_artifact(f"{test_id}-{posixpath.basename(path)}.txt", source)
        files = {path: source.encode(errors="replace")}
        runs = runner.run_commands(
            [CommandSpec("generated_test", revision, command, files, [artifact]) for revision in revisions]
        )
        self._record.generated_tests.append(
            GeneratedTest(
                id=test_id,
                path=path,
                names=[self._artifacts.redact_text(name) for name in names],
                source=artifact,
                base_check_id=runs[0].check.id if run_on_base else None,
                candidate_check_id=runs[-1].check.id,
            )
        )
        return self.record.generated_tests[-1]

    def _ensure_runner(self) -> SandboxedCommandRunner | None:
        """Set up the sandbox on first use. Return None if nothing can run; `_setup_error` then has the reason."""
        if self._record.execution is None:
            limits = self._policy.sandbox
            options = self._options
            info = SandboxInfo(
                network=limits.network and options.allow_network and not options.no_network,
                parallel=options.parallel,
                budget_seconds=limits.max_runtime_seconds,
            )
            self._record.execution = info
            try:
                self._runner = self._create_runner(info)
                self._install_dependencies(self._runner, info)
            except SandboxUnavailableError as error:
                info.error = f"no sandbox is available: {error}; nothing is run on the host"
            except (OSError, GitError) as error:
                info.error = f"the sandbox could not be set up: {error}"
            if info.error:
                self._setup_error = info.error
        return None if self._setup_error else self._runner

    def _get_dependency_cache(self) -> Path:
        return self._cache_directory or get_default_cache_directory()

    def _create_runner(self, info: SandboxInfo) -> SandboxedCommandRunner:
        toolchain = Toolchain(self._change.repository, self._policy, hidden_paths=[self._get_dependency_cache()])
        clean_up_stale_runs(None)
        temp_directory = self._exit_stack.enter_context(LockedTempDirectory())
        reaper = self._exit_stack.enter_context(Reaper(temp_directory.session_log.record_session))
        runner = SandboxedCommandRunner(
            self._change,
            self._policy.sandbox,
            toolchain,
            self._artifacts,
            temp_directory,
            reaper,
            network=info.network,
            parallel=info.parallel,
            deadline=self._options.deadline or float("inf"),
        )
        runner.export_files("candidate")
        info.sandbox = toolchain.kind
        info.image = toolchain.image
        if toolchain.image is None:
            image = self._policy.sandbox.image or "sandbox.image"
            info.notes.append(f"With bubblewrap, the host's toolchain was used instead of {image}.")
        if self._policy.sandbox.network and not info.network:
            info.notes.append("The policy allows network access, but the flags do not, so it was disabled.")
        return runner

    def _install_dependencies(self, runner: SandboxedCommandRunner, info: SandboxInfo) -> None:
        if prepare_policy := self._policy.prepare:
            allow_network = self._options.allow_prepare_network and not self._options.no_network
            self._record.prepare = run_prepare_stage(
                runner, prepare_policy, self._get_dependency_cache(), allow_network=allow_network
            )
            if (stage := self.record.prepare) and stage.status != "COMPLETE":
                self._setup_error = "preparation failed"
        else:
            runner.dependencies = runner.toolchain.find_host_dependencies(runner.get_commit("base"))
            if paths := ", ".join(runner.dependencies.in_tree):
                info.notes.append(f"Uncommitted dependencies were mounted from the working tree: {paths}.")

    def _run_stage[S: Stage](self, stage_class: type[S], run_stage: Callable[[SandboxedCommandRunner], S]) -> S:
        """Call `run_stage`. If the sandbox is unavailable or fails, return a `stage_class` with `not_run` set."""
        try:
            runner = self._ensure_runner()
            return run_stage(runner) if runner else stage_class(not_run=self._setup_error)
        except (OSError, GitError, SandboxUnavailableError) as error:
            assert self._record.execution
            self._record.execution.error = f"a stage could not run: {error}"
            return stage_class(not_run=str(error))

    def _run_policy_commands(self) -> CommandResult | None:
        """Run the policy's commands and measure coverage. Return the result of the test command, if it ran."""
        specs: list[CommandSpec] = []
        for kind in POLICY_COMMAND_KINDS:
            if command := getattr(self._policy.commands, kind):
                if kind in ("test", "coverage"):
                    command = self._commands["candidate"].add_result_reporting(command)
                specs.append(CommandSpec(kind, "candidate", command))
        runner = self._ensure_runner() if specs else None
        runs = {run.check.kind: run for run in runner.run_commands(specs)} if runner else {}
        if coverage_run := runs.get("coverage"):
            self._record.coverage = measure_coverage(self._change, coverage_run)
            if coverage_run.report is not None:
                check = coverage_run.check
                report = coverage_run.report.decode(errors="replace")
                check.artifacts.append(self._artifacts.add_artifact(f"{check.id}.report", report))
        elif self._policy.commands.coverage:
            self._record.coverage = CoverageStage(not_run=self._setup_error)
        return runs["test"].check if "test" in runs else None

    def _create_test_stages(self, runner: SandboxedCommandRunner) -> ExistingTestStages:
        prepare_key = self._record.prepare.key if self._record.prepare else None
        settings = [self._policy.sandbox.model_dump(), self._options.allow_network, prepare_key]
        return ExistingTestStages(runner, self._commands["base"], BaseRunCache(runner, self._cache_directory, settings))

    def _validate_generated_test(self, path: str, source: str) -> None:
        max_tests = self._policy.reviewer.max_generated_tests
        if len(self._record.generated_tests) >= max_tests:
            raise GeneratedTestRejectedError(f"the limit of {max_tests} generated tests is reached")
        if not _SAFE_PATH.fullmatch(path):
            raise GeneratedTestRejectedError(
                "'path' must be relative to the repository root, with only letters, digits and _ . - /, and no .."
            )
        if len(source.encode(errors="replace")) > MAX_TEST_BYTES:
            raise GeneratedTestRejectedError(f"a test file may have at most {MAX_TEST_BYTES} bytes")
        if not (is_test_file(path) and is_test_module(path, source)):
            raise GeneratedTestRejectedError(
                f"{path} does not have a test file name, or contains no tests. {self.test_guidance}"
            )
        path_without_suffix = posixpath.splitext(path)[0]
        for commit in (self._change.revisions.base, self._change.revisions.head):
            for existing_path in self._change.repository.read_tree(commit):
                if existing_path == path or existing_path.startswith((f"{path}/", f"{path_without_suffix}/")):
                    raise GeneratedTestRejectedError(f"{path} already exists; choose a new file")
                if path.startswith(f"{existing_path}/"):
                    raise GeneratedTestRejectedError(f"{existing_path} is not a directory; choose another path")
