"""The fuzz stage: calls each changed function with the same inputs on both revisions, and compares the results."""

import posixpath
import time
from collections.abc import Iterator, Mapping
from typing import Any

from ....contract import hash_json
from ...models.command_results import Revision
from ...models.stages import Difference, FuzzedFunction, FuzzStage
from ...policy.models import FuzzPolicy
from ...syntax.changes import find_changed_functions, parse_changed_file
from ...vcs.diff import Change
from ...vcs.file_types import is_test_file
from ..command_runner import CommandRun, CommandSpec, SandboxedCommandRunner
from ..test_results import parse_json_lines
from ..test_runners import RunnerCommands
from .commands import build_fuzz_command
from .inputs import InputGenerator
from .targets import FuzzTarget, ModifiedFunction, build_fuzz_target
from .type_specs import UnfuzzableError

_MAX_RECORDED_DIFFERENCES = 5

type _Observations = dict[int, dict[str, Any]]
"""A fuzz driver's output by input index. `gave` is the serialized result; `raised` and `wrong_type` are flags."""


def run_fuzz_stage(
    runner: SandboxedCommandRunner, settings: FuzzPolicy, commands: Mapping[Revision, RunnerCommands]
) -> FuzzStage:
    """Fuzz each function that exists in both revisions and was modified.

    Args:
        runner: Runs the fuzz drivers.
        settings: The policy's `fuzz` section.
        commands: The test commands of each revision.
    """
    stage = FuzzStage()
    fuzzer = _DifferentialFuzzer(runner, settings, commands)
    fuzzed_count = 0
    packages: set[str] = set()
    for function in _find_modified_functions(runner.change):
        path = function.file.path
        record = FuzzedFunction(path=path, name=function.new.symbol, line=function.new.line)
        try:
            target = build_fuzz_target(function)
        except UnfuzzableError as error:
            record.problem = runner.artifacts.redact_excerpt(str(error))
            stage.functions.append(record)
            continue
        package = posixpath.dirname(path)
        if fuzzed_count == settings.max_functions or len(packages | {package}) > settings.max_packages:
            stage.left_out.append(f"{path}: {record.name} exceeds fuzz.max_functions or fuzz.max_packages")
            continue
        fuzzed_count += 1
        packages.add(package)
        fuzzer.compare_revisions(target, record)
        stage.functions.append(record)
    return stage


def _find_modified_functions(change: Change) -> Iterator[ModifiedFunction]:
    for file in change.files:
        if is_test_file(file.path):
            continue
        old_source, new_source = parse_changed_file(file)
        if old_source is None or new_source is None:
            continue
        for _, old, new in find_changed_functions(file):
            if old and new and not new.is_test:
                yield ModifiedFunction(file, old_source, old, new_source, new)


def _parse_observations(run: CommandRun) -> _Observations:
    rows = parse_json_lines(run.report or b"")
    return {row["input"]: row for row in rows if isinstance(row.get("input"), int) and isinstance(row.get("gave"), str)}


def _explain_empty_run(run: CommandRun) -> str:
    """Return the reason that `run` has no observations."""
    check = run.check
    if problem := next((row["problem"] for row in parse_json_lines(run.report or b"") if "problem" in row), None):
        return str(problem)
    if check.status == "PASS":
        return f"no call on the {check.revision} returned within fuzz.call_timeout_ms"
    return f"the run on the {check.revision} {check.reason}{check.error_suffix}"


class _DifferentialFuzzer:
    """Runs and compares fuzz targets, within one time limit for the whole stage."""

    def __init__(
        self, runner: SandboxedCommandRunner, settings: FuzzPolicy, commands: Mapping[Revision, RunnerCommands]
    ) -> None:
        self._runner = runner
        self._artifacts = runner.artifacts
        self._settings = settings
        self._commands = commands
        self._deadline = time.monotonic() + settings.max_runtime_seconds

    def compare_revisions(self, target: FuzzTarget, record: FuzzedFunction) -> None:
        """Call `target` on both revisions, rerun it if any result differs, and store the outcome in `record`."""
        record.seed = int(hash_json([target.file.path, record.name])[:8], 16)
        generator = InputGenerator(record.seed, target.constants)
        inputs = generator.generate_calls(target.signatures, target.language, self._settings.max_inputs)
        specs = self._build_specs(target, inputs)
        runs = self._run_drivers(specs, record)
        base, candidate = map(_parse_observations, runs)
        if not base or not candidate:
            empty_run = runs[1] if base else runs[0]
            record.problem = self._artifacts.redact_excerpt(_explain_empty_run(empty_run))
            return

        valid_indexes = list(range(len(inputs)))
        if target.has_inferred_types:
            # If the base raises a type error, the inferred type was wrong and the input is not a valid one.
            valid_indexes = [index for index in valid_indexes if not base.get(index, {}).get("wrong_type")]
        compared_indexes = [index for index in valid_indexes if index in base and index in candidate]
        differing_indexes = [index for index in compared_indexes if base[index]["gave"] != candidate[index]["gave"]]
        record.inputs = len(valid_indexes)
        record.compared = len(compared_indexes)
        record.differing = len(differing_indexes)
        record.returned = sum(not base[index].get("raised") for index in compared_indexes)
        if not differing_indexes:
            return

        base_rerun, candidate_rerun = map(_parse_observations, self._run_drivers(specs, record))
        differences = [
            Difference(
                input=self._artifacts.redact_text(target.format_call(inputs[index])),
                base=self._get_results(index, base, base_rerun),
                candidate=self._get_results(index, candidate, candidate_rerun),
            )
            for index in differing_indexes
        ]
        differences.sort(key=lambda difference: not difference.is_reproducible)
        record.differences = differences[:_MAX_RECORDED_DIFFERENCES]
        # All inputs are checked, because a nondeterministic function repeats some of its results by chance.
        for first_run, rerun in ((base, base_rerun), (candidate, candidate_rerun)):
            if any(len(set(self._get_results(index, first_run, rerun))) > 1 for index in compared_indexes):
                record.problem = "one revision gives different results for the same input"

    def _build_specs(self, target: FuzzTarget, inputs: list[tuple[str, ...]]) -> list[CommandSpec]:
        timeout_ms = self._settings.call_timeout_ms
        specs = [
            build_fuzz_command(self._runner, self._commands[revision], target, revision, inputs, timeout_ms)
            for revision in ("base", "candidate")
        ]
        listing = "".join(f"{target.format_call(call)}\n" for call in inputs)
        artifact = self._artifacts.add_artifact(f"fuzz-inputs-{hash_json(listing)[:12]}.txt", listing)
        for spec in specs:
            spec.artifacts = [artifact]
        return specs

    def _run_drivers(self, specs: list[CommandSpec], record: FuzzedFunction) -> list[CommandRun]:
        runs = self._runner.run_commands(specs, self._deadline)
        for run in runs:
            record.check_ids.append(run.check.id)
            if run.report:
                report = run.report.decode(errors="replace")
                run.check.artifacts.append(self._artifacts.add_artifact(f"{run.check.id}.jsonl", report))
        return runs

    def _get_results(self, index: int, *runs: _Observations) -> list[str]:
        """Return the redacted result for the input at `index` from each of `runs` that has one."""
        return [self._artifacts.redact_text(run[index]["gave"]) for run in runs if index in run]
