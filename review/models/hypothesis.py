"""The reviewer model's claims, and their verification against the recorded evidence."""

from collections.abc import Collection, Sequence
from typing import Literal

from ...contract import quote_value
from ...contract.base import Record
from ...contract.formatting.prompt_sections import PromptSection, SectionPriority, find_quote_error
from .command_results import Revision
from .signal import Severity
from .stage_rules import index_unique
from .stages import ExecutionRecord

# These are not `type` statements, which would add `$ref`s to the JSON Schemas of the reviewer's tools.
HypothesisStatus = Literal["REPRODUCED", "NOT_REPRODUCED", "DISMISSED", "DIVERGED", "INTENT_TEST_FAILED", "UNVERIFIED"]
RiskAssessment = Literal["risk", "no_risk"]


class Evidence(Record):
    """An item that a claim can cite: source lines that the model read, a generated test, or a fuzzed function."""

    id: str
    kind: Literal["source", "generated_test", "intent_test", "fuzz"]
    path: str
    line: int = 0
    end_line: int = 0
    revision: Revision | None = None
    text: str = ""
    """The source lines. Stored only if a claim cites them."""
    symbol: str = ""
    test_id: str = ""
    criterion: str = ""
    status: str = "UNVERIFIED"
    reason: str = ""


class Hypothesis(Record):
    """A suspected defect. `status` equals `claimed_status` only if the cited evidence supports it."""

    id: str
    title: str
    severity: Severity
    claimed_status: HypothesisStatus
    rationale: str
    evidence_ids: list[str]
    path: str
    line: int
    quote: str = ""
    status: HypothesisStatus = "UNVERIFIED"
    reason: str = ""


class SignalAssessment(Record):
    """The model's opinion on whether a signal is a real risk."""

    signal_id: str
    reading: RiskAssessment
    rationale: str
    evidence_ids: list[str]
    quote: str


def recompute_evidence_statuses(
    evidence: Sequence[Evidence], record: ExecutionRecord, criterion_ids: Collection[str]
) -> None:
    """Overwrite the `status` and `reason` of each evidence item.

    Args:
        evidence: The items to update.
        record: The generated tests and fuzzed functions that the items refer to. Its statuses must be up to date.
        criterion_ids: The IDs of the intent's acceptance criteria.
    """
    tests = index_unique((test.id, test) for test in record.generated_tests)
    fuzzed_functions = record.fuzz.functions if record.fuzz else []
    functions = index_unique(((function.path, function.line, function.name), function) for function in fuzzed_functions)
    for item in evidence:
        if item.kind == "source":
            item.status = "READ"
            item.reason = f"lines {item.line} to {item.end_line} of the {item.revision}"
            continue
        result = functions.get((item.path, item.line, item.symbol)) if item.kind == "fuzz" else tests.get(item.test_id)
        if result is None:
            item.status = "UNVERIFIED"
            item.reason = "the cited result is missing or duplicated"
        elif item.kind == "intent_test" and item.criterion not in criterion_ids:
            item.status = "UNVERIFIED"
            item.reason = f"the intent has no criterion {quote_value(item.criterion)}"
        else:
            item.status = result.status
            item.reason = result.reason


def _resolve_citations(evidence_ids: Sequence[str], evidence: Sequence[Evidence]) -> list[Evidence] | str:
    """Return the items that `evidence_ids` cite, or an error message if there are none or one is unknown."""
    if not evidence_ids:
        return "it cites no evidence"
    evidence_by_id = index_unique((item.id, item) for item in evidence)
    for evidence_id in evidence_ids:
        if evidence_id not in evidence_by_id:
            return f"the evidence ID {quote_value(evidence_id)} is unknown or duplicated"
    return [evidence_by_id[evidence_id] for evidence_id in evidence_ids]


def find_citation_error(claim: Hypothesis | SignalAssessment, evidence: Sequence[Evidence]) -> str | None:
    """Return an error message unless `claim` has a rationale and quotes source lines that it cites in `evidence`."""
    cited = _resolve_citations(claim.evidence_ids, evidence)
    if isinstance(cited, str):
        return cited
    if not claim.rationale.strip():
        return "it has no rationale"
    quote = claim.quote.strip()
    sections = [
        PromptSection(item.id, "", {"": item.text}, SectionPriority.STEP) for item in cited if item.kind == "source"
    ]
    if not sections or not quote:
        return "it quotes no source that was read"
    errors = [find_quote_error(quote, section) for section in sections]
    return errors[0] if all(errors) else None


def compute_hypothesis_status(hypothesis: Hypothesis, evidence: Sequence[Evidence]) -> tuple[HypothesisStatus, str]:
    """Return the verified status of `hypothesis` and its reason. The statuses in `evidence` must be up to date."""
    claimed_status = hypothesis.claimed_status
    if claimed_status == "UNVERIFIED":
        return claimed_status, "the model did not verify it"
    cited = _resolve_citations(hypothesis.evidence_ids, evidence)
    if isinstance(cited, str):
        error = cited
    elif claimed_status == "DISMISSED":
        error = find_citation_error(hypothesis, evidence)
        if error is None:
            return claimed_status, "the model read the source and found no defect; nothing was run"
    elif supporting_item := next((item for item in cited if item.status == claimed_status), None):
        return claimed_status, supporting_item.reason
    else:
        error = "; ".join(f"{item.id} is {item.status} ({item.reason})" for item in cited[:3])
    return "UNVERIFIED", f"claimed as {claimed_status}, but {error}"
