"""The records of the evidence stages. They cite checks by ID. `stage_rules` computes every `status` and `reason`."""

from typing import Literal

from ...contract.base import Record
from .command_results import Artifact, CommandResult, ComparisonStatus

type StageStatus = Literal["COMPLETE", "INCOMPLETE", "NOT_RUN", "NOTHING_TO_DO"]
type MutantStatus = Literal["KILLED", "SURVIVED", "TIMEOUT", "INVALID", "UNVERIFIED"]
type FuzzStatus = Literal["DIVERGED", "NO_DIVERGENCE", "INCONCLUSIVE"]
type GeneratedTestStatus = Literal[
    "REPRODUCED", "NOT_REPRODUCED", "INTENT_TEST_FAILED", "INTENT_TEST_PASSED", "UNVERIFIED"
]

_STAGE_NAMES = ("prepare", "coverage", "base_tests", "impacted_tests", "fuzz", "mutation")


class SandboxInfo(Record):
    """The environment in which a review's commands ran."""

    sandbox: str | None = None
    """bubblewrap, docker or podman. None if no sandbox was available; `error` then has the reason."""
    error: str | None = None
    image: str | None = None
    """None if the host's toolchain was used instead of the policy's image."""
    network: bool = False
    parallel: int = 1
    budget_seconds: float = 0
    used_seconds: float = 0
    notes: list[str] = []
    """Sentences for the report, such as that the host's toolchain was used."""


class Stage(Record):
    """The fields that all stages share."""

    status: StageStatus = "NOT_RUN"
    reason: str = ""
    not_run: str | None = None
    """The reason that the whole stage was skipped."""
    left_out: list[str] = []
    """Work that was skipped because of a limit or a missing tool. Each entry includes the cause."""


class PrepareStage(Stage):
    """The installation of dependencies."""

    check_id: str | None = None
    key: str = ""
    """The cache key: a SHA-256 of the command, the base's input files and the toolchain."""
    inputs: list[str] = []
    network: bool = False
    added_bytes: int = 0
    error: str | None = None


class FileCoverage(Record):
    """The coverage of one file's added lines. A line with no executable code is in neither list."""

    path: str
    executed: list[int] = []
    not_executed: list[int] = []


class CoverageStage(Stage):
    """The coverage of the added lines."""

    check_id: str | None = None
    format: str | None = None
    files: list[FileCoverage] = []


class ComparedTest(Record):
    """An existing test that was run on both revisions."""

    path: str
    name: str | None = None
    """None if the file reported no results on the base."""
    base_check_id: str
    candidate_check_id: str
    status: ComparisonStatus = "UNVERIFIED"
    reason: str = ""


class ComparisonStage(Stage):
    """The `base_tests` or `impacted_tests` stage."""

    tests: list[ComparedTest] = []


class Mutant(Record):
    """One mutation of an added line."""

    path: str
    line: int
    original: str
    replacement: str
    patch: Artifact
    check_id: str
    status: MutantStatus = "UNVERIFIED"
    reason: str = ""


class MutationStage(Stage):
    """Mutation testing of the added lines."""

    control_check_id: str | None = None
    """The run of the same command with no mutant, which must pass."""
    mutants: list[Mutant] = []


class Difference(Record):
    """One input for which the revisions differed. `base` and `candidate` have one result per run, in order."""

    input: str
    """The complete call, as source text."""
    base: list[str]
    candidate: list[str]

    @property
    def is_reproducible(self) -> bool:
        """Whether each revision repeated its own result on a rerun, and the two results differ."""
        is_deterministic = all(len(results) > 1 and len(set(results)) == 1 for results in (self.base, self.candidate))
        return is_deterministic and self.base[0] != self.candidate[0]


class FuzzedFunction(Record):
    """The result of calling one changed function with the same inputs on both revisions."""

    path: str
    name: str
    line: int
    seed: int = 0
    inputs: int = 0
    compared: int = 0
    """The number of inputs for which both revisions produced a result."""
    returned: int = 0
    """The number of compared inputs for which the base raised no exception."""
    differing: int = 0
    differences: list[Difference] = []
    """The first few differences, reproducible ones first."""
    check_ids: list[str] = []
    """The runs on the base and the candidate, followed by both reruns if any result differed."""
    problem: str | None = None
    """The reason that the function could not be fuzzed or compared."""
    status: FuzzStatus = "INCONCLUSIVE"
    reason: str = ""


class FuzzStage(Stage):
    """Differential fuzzing of the changed functions."""

    functions: list[FuzzedFunction] = []


class GeneratedTest(Record):
    """A test file that the reviewer model wrote."""

    id: str
    path: str
    names: list[str] = []
    """The tests that determine the status. Empty selects every test in the file."""
    source: Artifact
    base_check_id: str | None = None
    """None for an intent test, which runs only on the candidate."""
    candidate_check_id: str
    status: GeneratedTestStatus = "UNVERIFIED"
    reason: str = ""

    @property
    def check_ids(self) -> list[str]:
        """The ID of the run on the base, if there is one, followed by that of the run on the candidate."""
        return [check_id for check_id in (self.base_check_id, self.candidate_check_id) if check_id]


class ExecutionRecord(Record):
    """Everything that was run for a change. A stage is None if it was not requested."""

    execution: SandboxInfo | None = None
    checks: list[CommandResult] = []
    prepare: PrepareStage | None = None
    coverage: CoverageStage | None = None
    base_tests: ComparisonStage | None = None
    impacted_tests: ComparisonStage | None = None
    fuzz: FuzzStage | None = None
    mutation: MutationStage | None = None
    generated_tests: list[GeneratedTest] = []
    artifacts: list[Artifact] = []

    def get_stages(self) -> dict[str, Stage]:
        """Return the requested stages by name, in execution order."""
        return {name: stage for name in _STAGE_NAMES if (stage := getattr(self, name)) is not None}
