"""Pure rules that compute each stage's status from the recorded checks. A stored status is never trusted."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from .command_results import CommandKind, CommandResult, compare_runs, evaluate_candidate_run
from .stages import (
    ComparedTest,
    ComparisonStage,
    CoverageStage,
    ExecutionRecord,
    FuzzedFunction,
    FuzzStage,
    FuzzStatus,
    GeneratedTest,
    GeneratedTestStatus,
    Mutant,
    MutantStatus,
    MutationStage,
    PrepareStage,
    Stage,
)

POLICY_COMMAND_KINDS: tuple[CommandKind, ...] = ("test", "typecheck", "build", "coverage")
_MISSING_CHECK_REASON = "a cited check is missing or duplicated"
_MAX_LISTED_GAPS = 3
_FUZZ_RUN_ORDER = ["base", "candidate"]

type ChecksById = Mapping[str | None, CommandResult]
"""The key type allows lookups with an optional ID, such as `GeneratedTest.base_check_id`."""


class _StageSummary(NamedTuple):
    item_count: int
    gaps: list[str]
    """One message for each item that has no conclusive status."""


def index_unique[Key, Item](entries: Iterable[tuple[Key, Item]]) -> dict[Key, Item]:
    """Build a dictionary from `entries`. A key that occurs more than once is ambiguous, and is omitted."""
    entries = list(entries)
    key_counts = Counter(key for key, _ in entries)
    return {key: item for key, item in entries if key_counts[key] == 1}


def index_checks(record: ExecutionRecord) -> ChecksById:
    """Return the checks in `record` by ID, without those whose ID is duplicated."""
    entries: list[tuple[str | None, CommandResult]] = [(check.id, check) for check in record.checks]
    return index_unique(entries)


def get_policy_checks(record: ExecutionRecord) -> list[CommandResult]:
    """Return the results of the policy's commands in `record`.

    The other checks belong to stages, in which a failure can be the expected result.
    """
    return [check for check in record.checks if check.kind in POLICY_COMMAND_KINDS]


def escape_repeated_spaces(text: str) -> str:
    """Escape each space in `text` that follows another space.

    Markdown and the terminal output collapse runs of spaces, which would misrepresent a fuzzer input.
    """
    return re.sub(r"(?<= ) ", r"\\x20", text)


def _compute_generated_test_status(test: GeneratedTest, checks: ChecksById) -> tuple[GeneratedTestStatus, str]:
    base = checks.get(test.base_check_id)
    candidate = checks.get(test.candidate_check_id)
    if candidate is None or (base is None and test.base_check_id is not None):
        return "UNVERIFIED", _MISSING_CHECK_REASON
    for check in (base, candidate):
        if check and (check.kind != "generated_test" or test.source not in check.artifacts):
            return "UNVERIFIED", "the cited checks ran a different test"
    if base is None:
        status, reason = evaluate_candidate_run(candidate, test.names)
    else:
        status, reason = compare_runs(base, candidate, test.names)
    if status == "UNVERIFIED":
        return status, reason
    if base is None:
        return "INTENT_TEST_FAILED" if status == "FAILS_ON_CANDIDATE" else "INTENT_TEST_PASSED", reason
    if base.status != "PASS":
        return "UNVERIFIED", f"the run on the base {base.reason}"
    if status == "FAILS_ON_CANDIDATE":
        return "REPRODUCED", f"{reason} and passed on the base"
    if candidate.status != "PASS":
        return "UNVERIFIED", f"{reason}, but that run failed for another reason"
    return "NOT_REPRODUCED", f"{reason} and on the base"


def _compute_mutant_status(
    mutant: Mutant, control: CommandResult | None, checks: ChecksById
) -> tuple[MutantStatus, str]:
    check = checks.get(mutant.check_id)
    if check is None or control is None or mutant.patch not in check.artifacts:
        return "UNVERIFIED", _MISSING_CHECK_REASON
    if control.status != "PASS":
        return "UNVERIFIED", f"with no mutant, the test command {control.reason}"
    if check.status == "PASS" and (control.tally is None or check.count_tests("passed")):
        return "SURVIVED", "every test passed"
    if check.status in ("TIMEOUT", "OVER_LIMIT"):
        return "TIMEOUT", f"the tests {check.reason}"
    if check.status != "FAIL" or check.rewrote:
        return "UNVERIFIED", f"the test command {check.reason}"
    if check.count_tests("failed") or control.tally is None:
        return "KILLED", f"the test command {check.reason}"
    return "INVALID", "the mutated code failed to build or load"


def _compute_fuzz_status(function: FuzzedFunction, checks: ChecksById) -> tuple[FuzzStatus, str]:
    if function.problem:
        return "INCONCLUSIVE", function.problem
    runs = [checks.get(check_id) for check_id in function.check_ids]
    revisions = [run.revision if run and run.kind == "fuzz" else None for run in runs]
    was_rerun = revisions == _FUZZ_RUN_ORDER * 2
    has_duplicate_run = len(set(function.check_ids)) < len(runs)
    if has_duplicate_run or not (was_rerun or revisions == _FUZZ_RUN_ORDER):
        return "INCONCLUSIVE", _MISSING_CHECK_REASON
    if any(run and run.rewrote for run in runs):
        return "INCONCLUSIVE", "a call modified a source file"
    difference = next((difference for difference in function.differences if difference.is_reproducible), None)
    if difference and was_rerun:
        results = f"{difference.base[0]} on the base and {difference.candidate[0]} on the candidate"
        return "DIVERGED", escape_repeated_spaces(f"{difference.input} gives {results}")
    if function.differing or function.differences:
        return "INCONCLUSIVE", "the results differed, but not reproducibly"
    if function.compared < function.inputs:
        return "INCONCLUSIVE", f"only {function.compared} of {function.inputs} inputs gave a result on both revisions"
    if not function.returned:
        return "INCONCLUSIVE", "the base raised an error for every input"
    return "NO_DIVERGENCE", f"{function.compared} inputs gave the same results"


def _recompute_compared_tests(stage: ComparisonStage, checks: ChecksById) -> _StageSummary:
    for test in stage.tests:
        base = checks.get(test.base_check_id)
        candidate = checks.get(test.candidate_check_id)
        if base and candidate:
            test.status, test.reason = compare_runs(base, candidate, [test.name] if test.name else [], exact=True)
        else:
            test.status = "UNVERIFIED"
            test.reason = _MISSING_CHECK_REASON
    gaps = [f"{test.path}: {test.reason}" for test in stage.tests if test.status == "UNVERIFIED"]
    return _StageSummary(len(stage.tests), gaps)


def _recompute_mutants(stage: MutationStage, checks: ChecksById) -> _StageSummary:
    mutants = stage.mutants
    for mutant in mutants:
        mutant.status, mutant.reason = _compute_mutant_status(mutant, checks.get(stage.control_check_id), checks)
    if mutants and all(mutant.status == "INVALID" for mutant in mutants):
        return _StageSummary(len(mutants), ["every mutant failed to build or load"])
    gaps = [f"{mutant.path}:{mutant.line}: {mutant.reason}" for mutant in mutants if mutant.status == "UNVERIFIED"]
    return _StageSummary(len(mutants), gaps)


def _recompute_fuzzed_functions(stage: FuzzStage, checks: ChecksById) -> _StageSummary:
    gaps: list[str] = []
    for function in stage.functions:
        function.status, function.reason = _compute_fuzz_status(function, checks)
        if function.status == "INCONCLUSIVE":
            gaps.append(f"{function.path}: {function.name}: {function.reason}")
    return _StageSummary(len(stage.functions), gaps)


def _summarize_command_stage(check: CommandResult | None) -> _StageSummary:
    if check is None:
        return _StageSummary(1, [_MISSING_CHECK_REASON])
    if check.status != "PASS":
        return _StageSummary(1, [f"the command {check.reason}{check.error_suffix}"])
    return _StageSummary(1, [])


def _recompute_stage_items(stage: Stage, checks: ChecksById) -> _StageSummary:
    match stage:
        case ComparisonStage():
            return _recompute_compared_tests(stage, checks)
        case MutationStage():
            return _recompute_mutants(stage, checks)
        case FuzzStage():
            return _recompute_fuzzed_functions(stage, checks)
        case PrepareStage(error=str(error)):
            return _StageSummary(1, [error])
        case PrepareStage() | CoverageStage():
            return _summarize_command_stage(checks.get(stage.check_id))
        case _:
            return _StageSummary(0, [])


def _recompute_stage(stage: Stage, checks: ChecksById) -> None:
    summary = _recompute_stage_items(stage, checks)
    gaps = list(dict.fromkeys([*summary.gaps, *stage.left_out]))
    if stage.not_run:
        stage.status = "NOT_RUN"
        stage.reason = stage.not_run
    elif gaps:
        stage.status = "INCOMPLETE"
        stage.reason = "; ".join(gaps[:_MAX_LISTED_GAPS])
        if len(gaps) > _MAX_LISTED_GAPS:
            stage.reason += f"; and {len(gaps) - _MAX_LISTED_GAPS} more"
    elif summary.item_count:
        stage.status = "COMPLETE"
        stage.reason = ""
    else:
        stage.status = "NOTHING_TO_DO"
        stage.reason = "the change contains nothing that this stage examines"


def recompute_statuses(record: ExecutionRecord) -> None:
    """Overwrite every `status` and `reason` in `record`. The functions below require that this has been called."""
    checks = index_checks(record)
    for test in record.generated_tests:
        test.status, test.reason = _compute_generated_test_status(test, checks)
    for stage in record.get_stages().values():
        _recompute_stage(stage, checks)


def get_divergences(record: ExecutionRecord) -> list[FuzzedFunction]:
    """Return the functions in `record` whose results differ reproducibly between the revisions."""
    functions = record.fuzz.functions if record.fuzz else []
    return [function for function in functions if function.status == "DIVERGED"]


def get_surviving_mutants(record: ExecutionRecord) -> list[Mutant]:
    """Return the mutants in `record` that no test detected."""
    mutants = record.mutation.mutants if record.mutation else []
    return [mutant for mutant in mutants if mutant.status == "SURVIVED"]


def get_failing_tests(record: ExecutionRecord) -> list[ComparedTest]:
    """Return the existing tests in `record` that fail only on the candidate, without duplicates."""
    tests = [test for stage in (record.base_tests, record.impacted_tests) if stage for test in stage.tests]
    return list({(test.path, test.name): test for test in tests if test.status == "FAILS_ON_CANDIDATE"}.values())


def describe_unverified_stages(record: ExecutionRecord) -> Iterator[str]:
    """Yield a message for each requested stage in `record` that did not run or is incomplete."""
    for name, stage in record.get_stages().items():
        if stage.status == "NOT_RUN":
            yield f"the {name} stage did not run: {stage.reason}"
        elif stage.status == "INCOMPLETE":
            yield f"the {name} stage is incomplete: {stage.reason}"


def describe_concerns(record: ExecutionRecord) -> Iterator[str]:
    """Yield the results in `record` that require human review, other than unverified stages and generated tests."""
    for check in get_policy_checks(record):
        if check.status != "PASS":
            yield f"the {check.kind} check {check.reason}"
    for test in get_failing_tests(record):
        name = (test.name or "").removeprefix(f"{test.path}::")
        yield f"{test.path}: {name} passes on the base and fails on the candidate"
    for function in get_divergences(record):
        yield f"{function.path}: {function.reason}"


def describe_failures(record: ExecutionRecord) -> Iterator[str]:
    """Yield the operational failures in `record`, which result in exit code 4."""
    if record.execution and record.execution.error:
        yield record.execution.error
    if record.prepare and record.prepare.status == "INCOMPLETE":
        yield f"preparation failed: {record.prepare.reason}"
    for check in record.checks:
        if check.status == "ERROR" and (check.error or check.kind in POLICY_COMMAND_KINDS):
            yield f"the {check.kind} check {check.reason}"
