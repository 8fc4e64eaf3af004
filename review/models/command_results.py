"""The result of a sandboxed command, and the comparison of results across revisions.

Reports call a command's result a check. Its status is computed from the recorded fields, and never read from a file.
"""

import re
from typing import Any, Literal, NamedTuple

from pydantic import computed_field, model_validator

from ...contract import is_object
from ...contract.base import Record
from ...contract.formatting import format_excerpt

type Revision = Literal["base", "candidate"]
type CommandKind = Literal[
    "prepare",
    "test",
    "typecheck",
    "build",
    "coverage",
    "base_test",
    "impacted_test",
    "fuzz",
    "mutation",
    "generated_test",
]
type CommandStatus = Literal["PASS", "FAIL", "NO_TESTS", "TIMEOUT", "OVER_LIMIT", "ERROR", "NOT_RUN"]
type TestOutcome = Literal["passed", "failed", "error", "skipped"]
type ComparisonStatus = Literal["FAILS_ON_CANDIDATE", "PASSES_ON_CANDIDATE", "UNVERIFIED"]

TEST_OUTCOMES: tuple[TestOutcome, ...] = ("error", "failed", "skipped", "passed")
"""All outcomes, worst first."""
# Higher codes come from the shell or from a signal. No test runner uses them for a failed test.
_MAX_TEST_FAILURE_EXIT_CODE = 124
_EXEC_FAILURE_EXIT_CODES = (126, 127)
_PYTHON_NO_TESTS_EXIT_CODE = 5
_ERROR_LINE = re.compile(r"Error\b.*:|\.go:\d+:\d+: ")
_OUTCOME_DESCRIPTIONS: dict[TestOutcome | None, str] = {
    None: "did not run",
    "skipped": "was skipped",
    "error": "had an error outside the test body",
    "failed": "fails",
}


class Artifact(Record):
    """A reference to a file that is written with the report."""

    path: str
    """Relative to the output directory."""
    sha256: str
    bytes: int


class ReportedTest(Record):
    """One test's result, as reported by the test runner."""

    name: str
    outcome: TestOutcome
    """`failed` if the test body failed or raised. `error` for any other problem: collection, setup or a crash."""
    message: str = ""


class CommandResult(Record):
    """The recorded result of one command on one revision."""

    id: str
    kind: CommandKind
    revision: Revision
    commit: str
    command: list[str]
    exit_code: int | None = None
    stopped: Literal["timeout", "memory", "processes"] | None = None
    """The limit for which the command was killed."""
    error: str | None = None
    """The reason that the sandbox could not run the command."""
    not_run: str | None = None
    """The reason that the command was not started, or was killed by a limit other than its own."""
    cached: bool = False
    seconds: float = 0
    output: str = ""
    """The redacted tail of the output. The complete output is the first artifact."""
    rewrote: list[str] = []
    """The source files that the command modified in its checkout."""
    tally: dict[TestOutcome, int] | None = None
    """Test counts by outcome. None if no test runner reported results."""
    tests: list[ReportedTest] = []
    """All results of a targeted run. For a whole suite, only the first few failures and errors."""
    artifacts: list[Artifact] = []

    @model_validator(mode="before")
    @classmethod
    def _drop_stored_status(cls, data: Any) -> Any:
        if not is_object(data):
            return data
        return {key: value for key, value in data.items() if key != "status"}

    @computed_field
    @property
    def status(self) -> CommandStatus:
        return self._compute_status()[0]

    @property
    def reason(self) -> str:
        """The explanation of `status`, as a predicate that completes "the check …"."""
        return self._compute_status()[1]

    @property
    def error_suffix(self) -> str:
        """The output line that most likely names the error, in parentheses, for appending to a message."""
        lines = self.output.strip().splitlines()
        error_lines = [line for line in lines if _ERROR_LINE.search(line)] or lines
        return f" ({format_excerpt(error_lines[-1])})" if error_lines else ""

    @property
    def is_test_failure(self) -> bool:
        """Whether the command exited as a test runner does when a test fails."""
        has_failure_exit_code = 1 <= (self.exit_code or 0) <= _MAX_TEST_FAILURE_EXIT_CODE
        return self.status == "FAIL" and not self.rewrote and has_failure_exit_code

    def count_tests(self, *outcomes: TestOutcome) -> int:
        """Return the number of reported tests that had one of `outcomes`."""
        return sum((self.tally or {}).get(outcome, 0) for outcome in outcomes)

    def _compute_status(self) -> tuple[CommandStatus, str]:
        if self.not_run:
            return "NOT_RUN", f"has no result: {self.not_run}"
        if self.error:
            return "ERROR", f"could not run: {self.error}"
        if self.stopped == "timeout":
            return "TIMEOUT", "timed out"
        if self.stopped:
            return "OVER_LIMIT", f"exceeded the sandbox's limit on {self.stopped}"
        if self.exit_code is None or self.exit_code in _EXEC_FAILURE_EXIT_CODES:
            return "ERROR", f"could not run: a program is missing or not executable (exit code {self.exit_code})"
        if self.rewrote:
            return "FAIL", f"modified read-only source files ({', '.join(self.rewrote[:3])})"
        ran_no_tests = self.tally is not None and not self.count_tests("passed", "failed", "error")
        if ran_no_tests and self.exit_code in (0, _PYTHON_NO_TESTS_EXIT_CODE):
            return "NO_TESTS", "skipped every test" if self.count_tests("skipped") else "found no tests"
        if self.exit_code:
            return "FAIL", f"failed with exit code {self.exit_code}"
        if self.count_tests("failed", "error"):
            return "FAIL", "exited with 0, but not every test passed"
        return "PASS", "passed"


class ComparisonResult(NamedTuple):
    """The conclusion that one or two test runs support."""

    status: ComparisonStatus
    reason: str


def matches_test_name(reported_name: str, name: str) -> bool:
    """Return whether `name` selects the test that a runner reported as `reported_name`.

    `name` also selects the test's parameter sets and subtests, and may omit its class or `describe` titles.
    """
    if name in (reported_name, reported_name.replace(" > ", " ")):
        return True
    if reported_name.startswith(f"{name}/") or reported_name.endswith(f" > {name}"):
        return True
    qualified_name = f".{reported_name}".replace("::", ".")
    suffix = f".{name}".replace("::", ".")
    return qualified_name.endswith(suffix) or qualified_name.partition("[")[0].endswith(suffix)


def get_worst_outcome(check: CommandResult, name: str, *, exact: bool = False) -> TestOutcome | None:
    """Return the worst outcome among the tests in `check` that `name` selects, or None if it selects none.

    With `exact`, `name` selects only a test with an identical name.
    """
    outcomes = {
        test.outcome for test in check.tests if (test.name == name if exact else matches_test_name(test.name, name))
    }
    return next((outcome for outcome in TEST_OUTCOMES if outcome in outcomes), None)


def _find_run_error(check: CommandResult) -> str | None:
    """Return the reason that the test results in `check` cannot be used as evidence, if there is one."""
    if check.status not in ("PASS", "NO_TESTS") and not check.is_test_failure:
        return f"the run on the {check.revision} {check.reason}"
    if check.tally is None:
        return f"no test runner reported results on the {check.revision}{check.error_suffix}"
    return None


def _build_unverified_result(check: CommandResult, name: str, outcome: TestOutcome | None) -> ComparisonResult:
    reason = f"{name} {_OUTCOME_DESCRIPTIONS[outcome]} on the {check.revision}"
    error_messages = [test.message for test in check.tests if test.outcome == "error" and test.message]
    if error_messages and outcome in (None, "error"):
        reason += f" ({error_messages[0]})"
    return ComparisonResult("UNVERIFIED", reason)


def evaluate_candidate_run(candidate: CommandResult, names: list[str], *, exact: bool = False) -> ComparisonResult:
    """Determine whether tests pass or fail on the candidate.

    Args:
        candidate: The run on the candidate.
        names: The tests to evaluate. Empty selects every reported test.
        exact: Match `names` by equality instead of `matches_test_name`.
    """
    if candidate.revision != "candidate":
        return ComparisonResult("UNVERIFIED", "the run was not on the candidate")
    if run_error := _find_run_error(candidate):
        return ComparisonResult("UNVERIFIED", run_error)
    if not names:
        names = [test.name for test in candidate.tests]
        exact = True
    if not names:
        return ComparisonResult("UNVERIFIED", "no test ran on the candidate")
    outcomes: dict[str, TestOutcome | None] = {name: get_worst_outcome(candidate, name, exact=exact) for name in names}
    if failed_names := [name for name, outcome in outcomes.items() if outcome == "failed"]:
        return ComparisonResult("FAILS_ON_CANDIDATE", f"{', '.join(failed_names)} failed on the candidate")
    for name, outcome in outcomes.items():
        if outcome != "passed":
            return _build_unverified_result(candidate, name, outcome)
    return ComparisonResult("PASSES_ON_CANDIDATE", f"{', '.join(outcomes)} passed on the candidate")


def compare_runs(
    base: CommandResult, candidate: CommandResult, names: list[str], *, exact: bool = False
) -> ComparisonResult:
    """Determine whether tests that pass on the base still pass on the candidate.

    Args:
        base: The run on the base. The result is `UNVERIFIED` unless every selected test passed in it.
        candidate: The run of the same command on the candidate.
        names: The tests to compare. Empty selects every test that `base` reported.
        exact: Match `names` by equality instead of `matches_test_name`.
    """
    if base.revision != "base" or base.command != candidate.command:
        return ComparisonResult("UNVERIFIED", "the two runs are not the same command on the base and the candidate")
    if run_error := _find_run_error(base):
        return ComparisonResult("UNVERIFIED", run_error)
    if not names:
        names = [test.name for test in base.tests]
        exact = True
    if not names:
        return ComparisonResult("UNVERIFIED", f"no test ran on the base{base.error_suffix}")
    for name in names:
        if (outcome := get_worst_outcome(base, name, exact=exact)) != "passed":
            return _build_unverified_result(base, name, outcome)
    result = evaluate_candidate_run(candidate, names, exact=exact)
    if result.status == "FAILS_ON_CANDIDATE" and base.cached:
        return ComparisonResult("UNVERIFIED", "the passing run on the base came from the cache")
    return result
