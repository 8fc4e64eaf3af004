"""The schema of PLAN.json."""

from typing import Any, Self

from ...contract import ExitCode
from ...contract.base import Record
from ..models.documents import EXIT_REVIEW_REQUIRED
from ..models.investigation import AuditEntry, Investigation
from ..models.proposal import PLAN_VERSION, PlannedSymbol, Proposal
from ..policy.models import Policy
from .rules import Assessment


class PlanContract(Record):
    """The scope that the change must stay within, for its implementer. A review derives it again from the proposal."""

    files: list[str]
    critical_paths: list[str]
    api_changes: list[PlannedSymbol]
    manifests: list[str]

    @classmethod
    def from_proposal(cls, proposal: Proposal, policy: Policy) -> Self:
        """Derive the contract from `proposal` and the sensitive paths in `policy`."""
        files = sorted(proposal.paths)
        return cls(
            files=files,
            critical_paths=[path for path in files if policy.find_sensitive_pattern(path)],
            api_changes=[symbol for symbol in proposal.symbols if symbol.change in ("signature", "remove")],
            manifests=sorted({dependency.manifest for dependency in proposal.dependencies}),
        )


class PlanReport(Record):
    """The result of `evals change plan`. If `proposal` is None, `planner.failure` has the reason."""

    version: int = PLAN_VERSION
    tool_version: str
    generated_at: str
    ci: bool
    intent: str
    intent_sha256: str
    base_ref: str
    base_commit: str
    policy_sha256: str
    proposal: Proposal | None = None
    assessment: Assessment | None = None
    contract: PlanContract | None = None
    planner: Investigation
    audit: list[AuditEntry]

    @property
    def review_reasons(self) -> list[str]:
        """The reasons that human review is required."""
        return self.assessment.concerns if self.assessment else []

    @property
    def exit_code(self) -> int:
        """4 if there is no proposal, 2 if human review is required under `--ci`, and otherwise 0."""
        if self.proposal is None:
            return ExitCode.UNMEASURED.value
        if self.ci and self.review_reasons:
            return EXIT_REVIEW_REQUIRED
        return ExitCode.OK.value

    def to_document(self) -> dict[str, Any]:
        """Return the JSON document, including the derived fields."""
        return self.model_dump() | {"review_reasons": self.review_reasons, "exit_code": self.exit_code}
