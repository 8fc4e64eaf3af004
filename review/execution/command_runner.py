"""Runs commands on a revision, each in its own sandbox, within a shared time budget. Nothing runs on the host."""

import logging
import os
import shutil
import signal
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ...backend.process.output_buffer import BoundedBuffer
from ...backend.process.reaper import TRACE_ID_VARIABLE, Reaper
from ...backend.process.runner import Launch, OutputSink, ProcessResult, run_process
from ...backend.process.temp_directory import LockedTempDirectory
from ...backend.sandbox.base import Confinement, Mount
from ...backend.sandbox.limits import ResourceLimitMonitor
from ...backend.system.paths import remove_tree
from ..models.command_results import Artifact, CommandKind, CommandResult, ReportedTest, Revision
from ..policy.models import SandboxPolicy
from ..vcs.diff import Change
from .artifacts import ArtifactStore
from .checkout import Checkout, FileContent, install_dependencies
from .sandbox_files import (
    COVERAGE_FILE,
    INJECTED_RESULTS_FILE,
    MAX_REPORT_BYTES,
    OUTPUT_DIRECTORY,
    RUNNER_RESULTS_FILE,
    TOOLS_DIRECTORY,
    install_injected_scripts,
    read_output_file,
)
from .test_results import extract_go_output, parse_test_results
from .test_runners import has_go_json_output
from .toolchain import Dependencies, Toolchain

logger = logging.getLogger(__name__)

_OUTPUT_TAIL_LENGTH = 2000
_MAX_RECORDED_FAILURES = 10
_MAX_RECORDED_MODIFIED_FILES = 10
_GO_CACHE_DIRECTORY = "/run/evals-go-cache"
# The sandbox's shell creates this file first, which distinguishes a failed command from a failed sandbox.
_STARTED_MARKER_FILE = "started"
_NON_TEST_KINDS: tuple[CommandKind, ...] = ("prepare", "typecheck", "build", "fuzz")
_WHOLE_SUITE_KINDS: tuple[CommandKind, ...] = ("test", "coverage", "mutation")
# Some tools treat `{coverage_out}` as a directory, and write one of these files into it.
_COVERAGE_REPORT_NAMES = ("lcov.info", "coverage-final.json", "cobertura-coverage.xml")
_BASE_ENVIRONMENT = {
    "CI": "true",
    "LANG": "C.UTF-8",
    "TZ": "UTC",
    "NO_COLOR": "1",
    "PYTHONHASHSEED": "0",
    "GOCACHE": _GO_CACHE_DIRECTORY,
    "GOFLAGS": "-count=1",
    "npm_config_cache": "/tmp/npm-cache",
    "npm_config_update_notifier": "false",
}
# Without these, package managers retry for a minute before they report what is missing.
_OFFLINE_ENVIRONMENT = {
    "npm_config_offline": "true",
    "PIP_RETRIES": "0",
    "UV_OFFLINE": "1",
    "CARGO_NET_OFFLINE": "true",
}


@dataclass(slots=True)
class CommandSpec:
    """A command to run on one revision."""

    kind: CommandKind
    revision: Revision
    command: list[str]
    file_overrides: Mapping[str, FileContent | None] = field(default_factory=dict[str, FileContent | None])
    """Files to add to or replace in the checkout, by path. None removes a file."""
    artifacts: Sequence[Artifact] = ()
    """Inputs of the command that its check cites, such as a patch."""
    timeout_seconds: float | None = None
    """Overrides `sandbox.timeout_seconds`."""
    env: Mapping[str, str] = field(default_factory=dict[str, str])
    network: bool | None = None
    """Overrides the runner's network setting."""
    as_root: bool = False
    persistent_directory: Path | None = None
    """An empty directory in which the command's `tree` and `home` directories are kept after it exits."""


@dataclass(slots=True)
class CommandRun:
    """The result of a `CommandSpec`."""

    check: CommandResult
    report: bytes | None = None
    """The file that the command wrote to the output directory: coverage, test results or fuzzer observations."""


class _SharedDeadline(NamedTuple):
    """A deadline that applies to a group of commands, as opposed to a command's own timeout."""

    time: float
    reason: str


class _CommandDirectories(NamedTuple):
    """The host directories of one command."""

    root: Path
    tree: Path
    home: Path
    output: Path
    tmp: Path


class SandboxedCommandRunner:
    """Runs each command in a new sandbox, on a disposable checkout of a revision.

    Args:
        change: The change whose revisions are checked out.
        limits: The policy's limits on time, memory and output.
        toolchain: Provides the sandbox and its programs.
        artifacts: Receives the log of each command.
        temp_directory: Holds the exported commits and the checkouts.
        reaper: Kills the processes that a command leaves running.
        network: Whether commands have network access by default.
        parallel: The maximum number of concurrent commands.
        deadline: The `time.monotonic()` value by which all commands must end.

    Attributes:
        dependencies: The installed packages that are mounted into every checkout.
        checks: The results so far, in order.
        used_seconds: The part of `limits.max_runtime_seconds` that has been spent.

    Raises:
        SandboxUnavailableError: The sandbox cannot be created.
    """

    def __init__(
        self,
        change: Change,
        limits: SandboxPolicy,
        toolchain: Toolchain,
        artifacts: ArtifactStore,
        temp_directory: LockedTempDirectory,
        reaper: Reaper,
        *,
        network: bool,
        parallel: int,
        deadline: float,
    ) -> None:
        self.change = change
        self.toolchain = toolchain
        self.artifacts = artifacts
        self.dependencies = Dependencies()
        self.checks: list[CommandResult] = []
        self.used_seconds = 0.0
        self._limits = limits
        self._temp_directory = temp_directory
        self._root = Path(temp_directory.path)
        self._reaper = reaper
        self._network = network
        self._parallel = parallel
        self._deadline = deadline
        self._interrupt = threading.Event()
        self._exported_files: dict[Revision, dict[str, Path]] = {}
        self._environment = _BASE_ENVIRONMENT | toolchain.build_environment()
        toolchain.get_sandbox(network=network)
        install_injected_scripts(self._root / "tools")

    def get_commit(self, revision: Revision) -> str:
        """Return the commit ID of `revision`."""
        return self.change.revisions.base if revision == "base" else self.change.revisions.head

    def export_files(self, revision: Revision) -> dict[str, Path]:
        """Export `revision` on first use, and return the host path of each file. No sandbox can access these files."""
        if revision not in self._exported_files:
            repository = self.change.repository
            commit = self.get_commit(revision)
            directory = self._root / revision
            repository.export_commit(commit, directory)
            self._get_go_cache(revision).mkdir()
            paths = (os.fsdecode(entry.raw_path) for entry in repository.read_tree(commit).values())
            self._exported_files[revision] = {path: directory / path for path in paths}
        return self._exported_files[revision]

    def register_cached_check(self, spec: CommandSpec, cached_check: CommandResult, log: str) -> CommandResult:
        """Record `cached_check` and its `log` from an earlier review as the result of `spec`, without running it."""
        check = self._register_check(spec)
        check.cached = True
        check.exit_code = cached_check.exit_code
        check.output = cached_check.output
        check.tally = cached_check.tally
        check.tests = cached_check.tests
        check.artifacts.append(self.artifacts.add_artifact(f"{check.id}.log", log))
        return check

    def get_log(self, check: CommandResult) -> bytes:
        """Return the redacted log of `check`, which must have run."""
        return self.artifacts.files[check.artifacts[0].path]

    def run_command(self, spec: CommandSpec, stage_deadline: float = float("inf")) -> CommandResult:
        """Run `spec` as `run_commands` does, and return its check."""
        return self.run_commands([spec], stage_deadline)[0].check

    def run_commands(self, specs: Sequence[CommandSpec], stage_deadline: float = float("inf")) -> list[CommandRun]:
        """Run commands concurrently. Preparation has its own timeout, and does not count against the time budget.

        Args:
            specs: The commands.
            stage_deadline: The `time.monotonic()` value at which the calling stage's time limit expires.

        Returns:
            One result for each of `specs`, in order.
        """
        start_time = time.monotonic()
        uses_budget = all(spec.kind != "prepare" for spec in specs)
        budget_seconds = self._limits.max_runtime_seconds - self.used_seconds if uses_budget else float("inf")
        deadline = min(
            _SharedDeadline(self._deadline, "the deadline was reached"),
            _SharedDeadline(start_time + budget_seconds, "the time budget (sandbox.max_runtime_seconds) was exhausted"),
            _SharedDeadline(stage_deadline, "the stage's time limit was reached"),
            key=lambda deadline: deadline.time,
        )
        for spec in specs:
            self.export_files(spec.revision)
        runs = [CommandRun(self._register_check(spec)) for spec in specs]
        with ThreadPoolExecutor(self._parallel) as pool:
            try:
                futures = [
                    pool.submit(self._run_with_cleanup, spec, run, deadline)
                    for spec, run in zip(specs, runs, strict=True)
                ]
                for future in futures:
                    future.result()
            except BaseException:
                self._interrupt.set()
                raise
        if uses_budget:
            self.used_seconds += time.monotonic() - start_time
        return runs

    def _get_go_cache(self, revision: Revision) -> Path:
        return self._root / f"{revision}-go-cache"

    def _has_network(self, spec: CommandSpec) -> bool:
        return self._network if spec.network is None else spec.network

    def _register_check(self, spec: CommandSpec) -> CommandResult:
        number = 1 + sum(check.kind == spec.kind for check in self.checks)
        check = CommandResult(
            id=f"{spec.kind}-{number}",
            kind=spec.kind,
            revision=spec.revision,
            commit=self.get_commit(spec.revision),
            command=[self.artifacts.redact_text(argument) for argument in spec.command],
            artifacts=list(spec.artifacts),
        )
        self.checks.append(check)
        return check

    def _run_with_cleanup(self, spec: CommandSpec, run: CommandRun, deadline: _SharedDeadline) -> None:
        check = run.check
        if time.monotonic() >= deadline.time or self._interrupt.is_set():
            check.not_run = deadline.reason
            return
        root = Path(tempfile.mkdtemp(dir=self._root))
        tmp = Path(tempfile.mkdtemp(dir=self._root))
        state_directory = spec.persistent_directory or root
        directories = _CommandDirectories(root, state_directory / "tree", state_directory / "home", root / "out", tmp)
        logger.debug("Starting check %s on the %s: %s", check.id, check.revision, check.command)
        try:
            self._run_in_checkout(spec, run, directories, deadline.time)
            if check.stopped == "timeout" and time.monotonic() >= deadline.time:
                # The command did not reach its own timeout, so the result says nothing about the code.
                check.stopped = None
                check.not_run = deadline.reason
        except OSError as error:
            check.error = self.artifacts.redact_excerpt(str(error))
        finally:
            remove_tree(str(root))
            remove_tree(str(tmp))
        logger.debug("Check %s %s after %.2f s", check.id, check.reason, check.seconds)

    def _run_in_checkout(
        self, spec: CommandSpec, run: CommandRun, directories: _CommandDirectories, shared_deadline: float
    ) -> None:
        directories.home.mkdir(parents=True)
        directories.output.mkdir()
        files = {**self.export_files(spec.revision), **spec.file_overrides}
        checkout = Checkout(
            directories.tree,
            {path: content for path, content in files.items() if content is not None},
            read_only=spec.kind not in ("prepare", "build"),
        )
        confinement = self._build_confinement(spec, directories)
        log = BoundedBuffer(self._limits.max_output_bytes)
        go_events = bytearray()

        def collect_go_events(chunk: bytes) -> None:
            go_events.extend(chunk[: MAX_REPORT_BYTES + 1 - len(go_events)])

        start_time = time.monotonic()
        result = self._run_in_sandbox(
            spec,
            directories,
            confinement,
            deadline=min(shared_deadline, start_time + (spec.timeout_seconds or self._limits.timeout_seconds)),
            stdout=collect_go_events if has_go_json_output(spec.command) else log,
            stderr=log,
        )
        log(extract_go_output(bytes(go_events)))
        check = run.check
        check.seconds = round(time.monotonic() - start_time, 2)
        check.exit_code = result.exit_code
        if result.stop_reason in ("timeout", "memory", "processes"):
            check.stopped = result.stop_reason
        modified_paths = checkout.find_modified_sources()[:_MAX_RECORDED_MODIFIED_FILES]
        check.rewrote = [self.artifacts.redact_excerpt(path) for path in modified_paths]
        log_text = self.artifacts.redact_log(log.get_text())
        check.output = log_text[-_OUTPUT_TAIL_LENGTH:]
        check.artifacts.insert(0, self.artifacts.add_artifact(f"{check.id}.log", log_text))
        if not result.stop_reason and not os.path.lexists(directories.output / _STARTED_MARKER_FILE):
            raise OSError(f"the sandbox did not start ({log_text.strip()})")
        self._read_reports(run, directories.output, bytes(go_events))

    def _build_confinement(self, spec: CommandSpec, directories: _CommandDirectories) -> Confinement:
        # The checkout is mounted at the repository's path, so that an editable install imports the revision under test.
        workdir = self.change.repository.root
        mounts = [
            Mount(directories.output, Path(OUTPUT_DIRECTORY), writable=True),
            Mount(self._root / "tools", Path(TOOLS_DIRECTORY)),
            Mount(self._get_go_cache(spec.revision), Path(_GO_CACHE_DIRECTORY), writable=True),
            *install_dependencies(self.dependencies, directories.tree, workdir, directories.home),
        ]
        if spec.kind == "prepare":
            # pyenv's pip fails unless it can rewrite the shims, so it gets a writable copy.
            for index, shim_directory in enumerate(self.toolchain.find_shim_directories()):
                copy = shutil.copytree(shim_directory, directories.root / f"shims-{index}", symlinks=True)
                mounts.append(Mount(copy, shim_directory, writable=True))
        return Confinement(workdir, mounts, self._limits.memory_mb, self._limits.cpus, spec.as_root)

    def _build_python_path(self, revision: Revision) -> str:
        """Put a `src` layout ahead of site-packages, where an installed release would shadow the revision."""
        paths = self.export_files(revision)
        has_python_in_src = any(path.startswith("src/") and path.endswith(".py") for path in paths)
        if has_python_in_src and "src/__init__.py" not in paths:
            return f"{TOOLS_DIRECTORY}:{self.change.repository.root}/src"
        return TOOLS_DIRECTORY

    def _build_environment(self, spec: CommandSpec) -> dict[str, str]:
        env = self._environment | self._temp_directory.env | {TRACE_ID_VARIABLE: os.urandom(8).hex()}
        if not self._has_network(spec):
            env |= _OFFLINE_ENVIRONMENT
        if spec.kind != "prepare":
            env["PYTHONPATH"] = self._build_python_path(spec.revision)
        if spec.kind not in _NON_TEST_KINDS:
            env["EVALS_RESULTS"] = f"{OUTPUT_DIRECTORY}/{INJECTED_RESULTS_FILE}"
        return env | dict(spec.env)

    def _run_in_sandbox(
        self,
        spec: CommandSpec,
        directories: _CommandDirectories,
        confinement: Confinement,
        *,
        deadline: float,
        stdout: OutputSink,
        stderr: OutputSink,
    ) -> ProcessResult:
        argv = ["/bin/sh", "-c", f': >{OUTPUT_DIRECTORY}/{_STARTED_MARKER_FILE} && exec "$@"', "sh", *spec.command]
        launch = Launch(argv, str(directories.tree), self._build_environment(spec), stop_signal=signal.SIGKILL)
        sandbox = self.toolchain.get_sandbox(network=self._has_network(spec))
        processes = self._reaper.begin_trial(launch.env[TRACE_ID_VARIABLE])
        limit_monitor = ResourceLimitMonitor(processes, self._limits.memory_mb)
        try:
            sandboxed_launch = sandbox.wrap_launch(
                launch, home=str(directories.home), tmp=str(directories.tmp), confinement=confinement
            )
            with sandbox.supervise_launch(sandboxed_launch):
                return run_process(
                    sandboxed_launch,
                    processes,
                    deadline=deadline,
                    stdout=stdout,
                    stderr=stderr,
                    check_stop=limit_monitor,
                    interrupt=self._interrupt,
                )
        finally:
            self._reaper.end_trial(processes)
            sandbox.end_trial(str(directories.tmp))

    def _read_reports(self, run: CommandRun, output_directory: Path, go_events: bytes) -> None:
        check = run.check
        run.report = read_output_file(output_directory, INJECTED_RESULTS_FILE, RUNNER_RESULTS_FILE)
        if check.kind not in _NON_TEST_KINDS:
            data = go_events if 0 < len(go_events) <= MAX_REPORT_BYTES else run.report
            if data is not None and (tests := parse_test_results(data)) is not None:
                self._record_tests(check, tests)
        if check.kind == "coverage":
            nested_paths = [f"{COVERAGE_FILE}/{name}" for name in _COVERAGE_REPORT_NAMES]
            run.report = read_output_file(output_directory, COVERAGE_FILE, *nested_paths)

    def _record_tests(self, check: CommandResult, tests: list[ReportedTest]) -> None:
        check.tally = dict(Counter(test.outcome for test in tests))
        if check.kind in _WHOLE_SUITE_KINDS:
            tests = [test for test in tests if test.outcome in ("failed", "error")][:_MAX_RECORDED_FAILURES]
        for test in tests:
            test.name = self.artifacts.redact_text(test.name)
            test.message = self.artifacts.redact_excerpt(test.message)
        check.tests = tests
