"""The reviewer: a model that looks for defects in a change. It records claims and evidence, but decides nothing."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from ...backend.llm.endpoint import Endpoint
from ...backend.redaction import Redactor
from ...contract import quote_value, suggest_name
from ...contract.formatting.prompt_sections import PromptSection, SectionPriority
from ..execution.executor import Executor, GeneratedTestRejectedError
from ..lint.secrets import redact_lines
from ..models import stage_rules
from ..models.command_results import Revision
from ..models.hypothesis import (
    Hypothesis,
    HypothesisStatus,
    RiskAssessment,
    SignalAssessment,
    compute_hypothesis_status,
    find_citation_error,
    recompute_evidence_statuses,
)
from ..models.intent import parse_criteria
from ..models.proposal import LongText
from ..models.signal import SEVERITIES, Severity, Signal, sort_signals
from ..models.stage_signals import find_stage_signals
from ..report.model import ReviewRecord
from ..vcs.diff import Change, ChangedFile
from ..vcs.file_types import is_credential_file
from .read_tools import WITHHELD_MESSAGE, RepositoryReadTools, ToolArguments, add_evidence
from .tool_loop import LoopLimits, Tool, ToolCallError, ToolLoop

MAX_HYPOTHESES = 50
_MAX_PROMPT_SIGNALS = 100
_MAX_PROMPT_DIFFS = 100
_DIFF_CONTEXT_LINES = 3
_INSTRUCTIONS = Path(__file__).with_name("instructions.md").read_text()


def _normalize_severity(value: Any) -> str:
    severity = str(value).strip().lower()
    return severity if severity in SEVERITIES else "medium"


_EvidenceIds = Annotated[list[str], Field(max_length=20)]


class _GetDiffArguments(ToolArguments):
    """Show how one file changed."""

    path: str


class _RunTestArguments(ToolArguments):
    """Add one new test file and run it in the sandbox, on the base and on the candidate."""

    path: str = Field(max_length=300, description="A test file that does not exist yet.")
    content: str = Field(min_length=1, max_length=65536)
    test_names: list[str] = Field(default=[], max_length=20, description="The tests in it that support the claim.")
    criterion: str = Field(default="", description="To test the intent, on the candidate only: an ID such as AC-1.")


class _RecordHypothesisArguments(ToolArguments):
    """Record a suspected defect and your findings. Its status is checked against the evidence that it cites."""

    title: str = Field(min_length=1, max_length=300)
    severity: Annotated[Severity, BeforeValidator(_normalize_severity)]
    status: HypothesisStatus
    rationale: LongText
    evidence_ids: _EvidenceIds = []
    path: str = Field(description="The file that contains the defect, not the test file.")
    line: int = Field(default=0, ge=0, le=10_000_000)
    quote: LongText = Field(default="", description="For DISMISSED: code copied from cited source, no line numbers.")
    id: str = Field(default="", description="Only to replace a hypothesis that you recorded earlier.")


class _AssessSignalArguments(ToolArguments):
    """State whether a signal is a real risk, based on source that you read."""

    signal_id: str
    reading: RiskAssessment
    rationale: LongText
    evidence_ids: _EvidenceIds
    quote: LongText = Field(description="Code copied from cited source, without line numbers.")


class _FinishArguments(ToolArguments):
    """End the review, once every hypothesis is recorded."""

    summary: LongText = Field(description="What you examined, and what you could not.")


def _format_entries(texts_by_id: Mapping[str, str]) -> str:
    return "\n".join(f"{entry_id}: {text}" for entry_id, text in texts_by_id.items())


def _format_hunks(file: ChangedFile, old_lines: Sequence[str], new_lines: Sequence[str]) -> Iterator[str]:
    """Yield the hunks of `file` with context. Each line is numbered as on its own side of the diff.

    The text comes from `old_lines` and `new_lines`, which are the redacted lines of the two versions.
    """

    def format_context(start_index: int, end_index: int) -> Iterator[str]:
        return (f" {index + 1}\t{new_lines[index]}" for index in range(start_index, end_index))

    # The index in `new_lines` at which each hunk starts. A pure deletion's `new_start` is the line before it.
    start_indexes = [hunk.new_start - 1 if hunk.added else hunk.new_start for hunk in file.hunks]
    next_start_indexes = [*start_indexes[1:], len(new_lines)]
    printed_index = 0
    for hunk, start_index, next_start_index in zip(file.hunks, start_indexes, next_start_indexes, strict=False):
        context_index = max(printed_index, start_index - _DIFF_CONTEXT_LINES)
        if context_index > printed_index:
            yield "…"
        yield from format_context(context_index, start_index)
        yield from (f"-{line.number}\t{old_lines[line.number - 1]}" for line in hunk.removed)
        yield from (f"+{line.number}\t{new_lines[line.number - 1]}" for line in hunk.added)
        end_index = start_index + len(hunk.added)
        printed_index = min(end_index + _DIFF_CONTEXT_LINES, next_start_index)
        yield from format_context(end_index, printed_index)


class Reviewer:
    """The reviewer's prompt and tools.

    Args:
        change: The change to review.
        record: The results of the static analysis. The model's hypotheses, evidence and tool calls are added to it.
        executor: Provides the stage results, and runs the tests that the model writes.
        redactor: Applied to everything that is sent to the model.
    """

    def __init__(self, change: Change, record: ReviewRecord, executor: Executor, redactor: Redactor) -> None:
        self._change = change
        self._record = record
        self._executor = executor
        self._redactor = redactor
        self._criteria = {criterion.id: criterion.text for criterion in parse_criteria(record.intent)}
        self._commits: dict[Revision, str] = {"base": change.revisions.base, "candidate": change.revisions.head}
        self._summary = ""

    def run_investigation(
        self, endpoint: Endpoint, *, read_only: bool, max_iterations: int | None, deadline: float | None
    ) -> None:
        """Run the model until it calls `finish` or reaches a limit, and add the results to the record.

        Args:
            endpoint: The model to call.
            read_only: Do not offer the `run_test` tool.
            max_iterations: The maximum number of model responses. None uses the policy's limit.
            deadline: The `time.monotonic()` value at which to stop, if that is before the policy's timeout.
        """
        record = self._record
        policy = record.policy.reviewer
        can_run_tests = not read_only and policy.max_generated_tests > 0
        if can_run_tests:
            test_instructions = f"You may run {policy.max_generated_tests} tests. {self._executor.test_guidance}"
        else:
            test_instructions = "No test can be run in this review."
        limits = LoopLimits.from_policy(policy, max_iterations=max_iterations, deadline=deadline)
        loop = ToolLoop(endpoint, self._build_tools(can_run_tests), limits, self._redactor)
        record.reviewer = loop.run_conversation(f"{_INSTRUCTIONS}\n{test_instructions}\n", list(self._build_prompt()))
        record.reviewer.summary = self._summary
        record.audit = loop.audit
        self._discard_uncited_source()

    def _build_tools(self, can_run_tests: bool) -> list[Tool]:
        read_tools = RepositoryReadTools(self._change.repository, self._commits, self._record.evidence, self._redactor)
        tools = [*read_tools.tools, Tool("get_diff", _GetDiffArguments, self._get_diff)]
        if can_run_tests:
            tools.append(Tool("run_test", _RunTestArguments, self._run_test))
        return [
            *tools,
            Tool("record_hypothesis", _RecordHypothesisArguments, self._record_hypothesis),
            Tool("assess_signal", _AssessSignalArguments, self._assess_signal),
            Tool("finish", _FinishArguments, self._finish_review, is_final=True),
        ]

    def _discard_uncited_source(self) -> None:
        claims = (*self._record.hypotheses, *self._record.signal_readings)
        cited_ids = {evidence_id for claim in claims for evidence_id in claim.evidence_ids}
        for item in self._record.evidence:
            if item.id not in cited_ids:
                item.text = ""

    def _collect_signals(self) -> list[Signal]:
        return sort_signals([*self._record.linter, *find_stage_signals(self._executor.record)])

    def _build_prompt(self) -> Iterator[PromptSection]:
        files = self._change.files
        if intent := self._record.intent:
            yield PromptSection("intent", "what the change is meant to do", {"": intent}, SectionPriority.ERROR)
        if self._criteria:
            text = _format_entries(self._criteria)
            yield PromptSection("criteria", "the intent's criteria", {"": text}, SectionPriority.ERROR)
        text = "\n".join(f"{file.status} {file.path} +{len(file.added)} -{len(file.removed)}" for file in files)
        yield PromptSection("files", "the changed files", {"": text}, SectionPriority.OUTCOME)
        if signals := self._collect_signals()[:_MAX_PROMPT_SIGNALS]:
            descriptions = {
                signal.id: f"{signal.severity} {signal.kind} {signal.path}:{signal.line} {signal.summary}"
                for signal in signals
            }
            text = _format_entries(descriptions)
            yield PromptSection("signals", "locations that rules flagged", {"": text}, SectionPriority.ERROR)
        yield from self._build_execution_sections()
        for number, file in enumerate(files[:_MAX_PROMPT_DIFFS], 1):
            yield self._build_diff_section(f"diff-{number}", file)

    def _build_execution_sections(self) -> Iterator[PromptSection]:
        """Yield the results of the checks and stages. Each divergence is also recorded as citable evidence."""
        execution = self._executor.record
        for check in stage_rules.get_policy_checks(execution):
            output = "" if check.status == "PASS" else check.output
            yield PromptSection(check.id, f"the {check.kind} check, {check.status}", {"": output}, SectionPriority.STEP)
        if failing_tests := stage_rules.get_failing_tests(execution):
            title = "tests that pass on the base and fail on the candidate"
            text = "\n".join(f"{test.path} {test.name}" for test in failing_tests)
            yield PromptSection("failing", title, {"": text}, SectionPriority.ERROR)
        for function in stage_rules.get_divergences(execution):
            item = add_evidence(
                self._record.evidence, kind="fuzz", path=function.path, line=function.line, symbol=function.name
            )
            text = f"{function.path}: {function.reason}"
            yield PromptSection(item.id, "evidence of DIVERGED", {"": text}, SectionPriority.ERROR)

    def _build_diff_section(self, section_id: str, file: ChangedFile) -> PromptSection:
        if is_credential_file(file.path) or is_credential_file(file.old_path):
            title = f"a changed file; {WITHHELD_MESSAGE}"
            return PromptSection(section_id, title, {"path": file.path}, SectionPriority.BACKGROUND)
        old_lines = redact_lines(file.path, file.old_text, self._redactor)
        new_lines = redact_lines(file.path, file.new_text, self._redactor)
        text = "\n".join(_format_hunks(file, old_lines, new_lines))
        title = "a binary or very large file" if file.binary or file.too_large else "a file's changed lines"
        return PromptSection(section_id, title, {"path": file.path, "": text}, SectionPriority.STEP)

    def _recompute_evidence(self) -> None:
        recompute_evidence_statuses(self._record.evidence, self._executor.record, self._criteria)

    def _get_diff(self, arguments: _GetDiffArguments) -> PromptSection:
        path = arguments.path.removeprefix("./")
        for file in self._change.files:
            if path in (file.path, file.old_path):
                return self._build_diff_section("diff", file)
        raise ToolCallError("the file at 'path' did not change")

    def _run_test(self, arguments: _RunTestArguments) -> PromptSection:
        criterion = arguments.criterion
        if criterion and criterion not in self._criteria:
            raise ToolCallError(f"the intent has no such criterion; {suggest_name(criterion[:80], self._criteria)}")
        try:
            test = self._executor.run_generated_test(
                arguments.path, arguments.content, arguments.test_names, run_on_base=not criterion
            )
        except GeneratedTestRejectedError as error:
            raise ToolCallError(str(error)) from None
        kind = "intent_test" if criterion else "generated_test"
        item = add_evidence(self._record.evidence, kind=kind, path=test.path, test_id=test.id, criterion=criterion)
        self._recompute_evidence()
        parts = {"reason": item.reason}
        for check in map(self._executor.get_check, test.check_ids):
            parts[f"output on the {check.revision}"] = check.output
        return PromptSection(item.id, f"evidence of {item.status}", parts, SectionPriority.STEP)

    def _record_hypothesis(self, arguments: _RecordHypothesisArguments) -> str:
        hypotheses = self._record.hypotheses
        path = arguments.path.removeprefix("./")
        if not any(path in self._change.repository.read_tree(commit) for commit in self._commits.values()):
            raise ToolCallError("'path' must be a file in the base or the candidate")
        # Models also invent IDs for new hypotheses, so an unknown ID appends one.
        existing_ids = [hypothesis.id for hypothesis in hypotheses]
        index = existing_ids.index(arguments.id) if arguments.id in existing_ids else len(hypotheses)
        if index >= MAX_HYPOTHESES:
            raise ToolCallError(f"a review can have at most {MAX_HYPOTHESES} hypotheses")
        overrides = {"id": f"hyp-{index + 1}", "path": path, "claimed_status": arguments.status}
        hypothesis = Hypothesis.model_validate(arguments.model_dump(exclude={"status"}) | overrides)
        self._recompute_evidence()
        if index == len(hypotheses):
            hypotheses.append(hypothesis)
        else:
            previous_status, _ = compute_hypothesis_status(hypotheses[index], self._record.evidence)
            if previous_status != "UNVERIFIED":
                raise ToolCallError(
                    f"{hypothesis.id} is {previous_status}, and only an unverified hypothesis can be replaced"
                )
            hypotheses[index] = hypothesis
        status, reason = compute_hypothesis_status(hypothesis, self._record.evidence)
        response = f"Recorded as {hypothesis.id}: {status}."
        if status != arguments.status:
            response += f" Reason: {quote_value(reason)}"
        return response

    def _assess_signal(self, arguments: _AssessSignalArguments) -> str:
        if all(signal.id != arguments.signal_id for signal in self._collect_signals()):
            raise ToolCallError("no signal has that 'signal_id'")
        assessment = SignalAssessment(**arguments.model_dump())
        if citation_error := find_citation_error(assessment, self._record.evidence):
            raise ToolCallError(citation_error)
        other_assessments = [other for other in self._record.signal_readings if other.signal_id != assessment.signal_id]
        self._record.signal_readings = [*other_assessments, assessment]
        return "Recorded."

    def _finish_review(self, arguments: _FinishArguments) -> str:
        self._summary = arguments.summary
        return "Done."
