"""The signals that come from running the code: uncovered lines and surviving mutants.

These signals are derived again whenever a report is read, and a stored `SignalAssessment` may cite their IDs. An ID is
a hash that includes `summary` and `evidence`, so rewording either breaks those references.
"""

from collections.abc import Iterator
from itertools import groupby

from .signal import Signal
from .stage_rules import get_surviving_mutants, index_checks
from .stages import ExecutionRecord


def _group_consecutive_lines(lines: list[int]) -> Iterator[tuple[int, int]]:
    """Yield the first and last line of each run of consecutive numbers in the sorted list `lines`."""
    for _, group in groupby(enumerate(lines), key=lambda entry: entry[1] - entry[0]):
        line_numbers = [line for _, line in group]
        yield line_numbers[0], line_numbers[-1]


def _find_coverage_signals(record: ExecutionRecord) -> Iterator[Signal]:
    if not (coverage := record.coverage):
        return
    check = index_checks(record).get(coverage.check_id)
    did_pass = check is not None and check.status == "PASS"
    evidence = f"{coverage.check_id}" if did_pass else f"{coverage.check_id}, which did not pass"
    for file in coverage.files:
        for first_line, last_line in _group_consecutive_lines(file.not_executed):
            yield Signal.create(
                "uncovered_change",
                "medium" if did_pass else "low",
                file.path,
                "Added lines never ran under coverage",
                line=first_line,
                end_line=last_line,
                evidence=evidence,
            )


def find_stage_signals(record: ExecutionRecord) -> Iterator[Signal]:
    """Yield the signals of the coverage and mutation stages. The statuses in `record` must be up to date."""
    yield from _find_coverage_signals(record)
    for mutant in get_surviving_mutants(record):
        yield Signal.create(
            "surviving_mutant",
            "medium",
            mutant.path,
            "No test noticed a mutant of an added line",
            line=mutant.line,
            evidence=f"{mutant.original} became {mutant.replacement} ({mutant.patch.path})",
        )
