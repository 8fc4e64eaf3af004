"""The mutation stage: runs the tests against mutants of the added lines."""

import difflib
import io
import time
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import NamedTuple

from ...models.command_results import CommandResult
from ...models.stages import Mutant, MutationStage
from ...policy.models import Policy
from ...syntax.changes import parse_changed_file
from ...vcs.diff import ChangedFile
from ...vcs.file_types import get_language, is_source_file, is_test_file
from ..command_runner import CommandSpec, SandboxedCommandRunner
from ..test_runners import RunnerCommands, get_ecosystem
from .mutants import Edit, generate_edits

# Mutants often loop forever, so the default timeout is scaled from the duration of the control run.
_TIMEOUT_FACTOR = 5
_TIMEOUT_MARGIN_SECONDS = 15


class _FileEdit(NamedTuple):
    file: ChangedFile
    edit: Edit


def _interleave_groups[Item](groups: Iterable[Sequence[Item]]) -> list[Item]:
    """Return the first item of each group, then the second of each, so that a limit truncates all groups evenly."""
    return [item for items in zip_longest(*groups) for item in items if item is not None]


def _collect_edits(file: ChangedFile, stage: MutationStage) -> list[list[_FileEdit]]:
    """Return the possible edits for each added line of `file`. An unsupported file is recorded in `stage`."""
    path = file.path
    if not file.added or not is_source_file(path) or is_test_file(path) or path.endswith((".pyi", ".d.ts")):
        return []
    _, source = parse_changed_file(file)
    if source is None or get_ecosystem(path) is None:
        if get_language(path):
            stage.left_out.append(f"{path}: only Python, Go, JavaScript and TypeScript files up to 2 MB are mutated")
        return []
    if source.outline.error_line:
        stage.left_out.append(f"{path} does not parse at line {source.outline.error_line}")
        return []
    edits_by_line = generate_edits(source, [line.number for line in file.added])
    return [[_FileEdit(file, edit) for edit in edits] for edits in edits_by_line.values()]


def _format_patch(path: str, old_lines: list[bytes], new_lines: list[bytes]) -> str:
    lines = difflib.diff_bytes(difflib.unified_diff, old_lines, new_lines, f"a/{path}".encode(), f"b/{path}".encode())
    terminated_lines = (line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines)
    return b"".join(terminated_lines).decode(errors="replace")


def _create_mutant(
    runner: SandboxedCommandRunner, file: ChangedFile, edit: Edit, number: int
) -> tuple[Mutant, bytes] | None:
    """Return the record of mutant `number` and the mutated file, or None if the file's encoding is unsupported."""
    line_index = edit.line - 1
    original = file.new_text.split("\n")[line_index].encode()
    replacement = original[: edit.start_column] + edit.replacement.encode() + original[edit.end_column :]
    # The committed bytes are edited, not the decoded text, so that the patch applies with any line endings.
    content = runner.change.repository.read_file(runner.get_commit("candidate"), file.path) or b""
    old_lines = io.BytesIO(content).readlines()
    committed_line = old_lines[line_index] if line_index < len(old_lines) else b""
    if file.path not in runner.export_files("candidate") or original not in committed_line:
        return None
    new_lines = old_lines.copy()
    new_lines[line_index] = committed_line.replace(original, replacement, 1)
    artifacts = runner.artifacts
    mutant = Mutant(
        path=file.path,
        line=edit.line,
        original=artifacts.redact_excerpt(original.decode()),
        replacement=artifacts.redact_excerpt(replacement.decode()),
        patch=artifacts.add_artifact(f"mutant-{number}.patch", _format_patch(file.path, old_lines, new_lines)),
        check_id="",
    )
    return mutant, b"".join(new_lines)


def run_mutation_stage(
    runner: SandboxedCommandRunner, policy: Policy, commands: RunnerCommands, test_check: CommandResult | None
) -> MutationStage:
    """Run the tests once for each mutant.

    Args:
        runner: Runs the tests.
        policy: The policy. It must have a `mutation` section.
        commands: The test commands of the candidate.
        test_check: The result of the policy's test command. It is the control run unless `mutation.command` is set.
    """
    settings = policy.mutation
    assert settings
    stage = MutationStage()
    edits_by_line = _interleave_groups([_collect_edits(file, stage) for file in runner.change.files])
    if not edits_by_line:
        return stage
    if not (settings.command or policy.commands.test):
        return MutationStage(not_run="the policy has no test command")
    deadline = time.monotonic() + (settings.max_runtime_seconds or policy.sandbox.max_runtime_seconds)
    command = commands.add_result_reporting(settings.command or policy.commands.test)
    control = test_check
    if settings.command or control is None:
        control_spec = CommandSpec("mutation", "candidate", command, timeout_seconds=settings.timeout_seconds)
        control = runner.run_command(control_spec, deadline)
    stage.control_check_id = control.id
    if control.status != "PASS":
        stage.not_run = f"with no mutant, the test command {control.reason}"
        return stage

    scaled_timeout = _TIMEOUT_FACTOR * control.seconds + _TIMEOUT_MARGIN_SECONDS
    timeout_seconds = settings.timeout_seconds or min(policy.sandbox.timeout_seconds, scaled_timeout)
    line_count = len(edits_by_line)
    if line_count > settings.max_mutants:
        skipped_count = line_count - settings.max_mutants
        stage.left_out.append(f"{skipped_count} of {line_count} lines were not mutated (mutation.max_mutants)")
    specs: list[CommandSpec] = []
    for file, edit in _interleave_groups(edits_by_line)[: settings.max_mutants]:
        result = _create_mutant(runner, file, edit, number=len(specs) + 1)
        if result is None:
            stage.left_out.append(f"{file.path} is not in UTF-8 with \\n or \\r\\n line endings")
            continue
        mutant, content = result
        stage.mutants.append(mutant)
        specs.append(
            CommandSpec("mutation", "candidate", command, {file.path: content}, [mutant.patch], timeout_seconds)
        )
    for mutant, run in zip(stage.mutants, runner.run_commands(specs, deadline), strict=True):
        mutant.check_id = run.check.id
    return stage
