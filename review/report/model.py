"""The schema of confidence-report.json."""

from typing import Any, Literal

from ..impact.analysis import Impact
from ..models.hypothesis import Evidence, Hypothesis, SignalAssessment
from ..models.intent import Criterion
from ..models.investigation import AuditEntry, Investigation
from ..models.signal import Signal
from ..models.stages import ExecutionRecord, FuzzedFunction
from ..models.targets import ChangeSummary, ReviewSurface, ReviewTarget
from ..plan.drift import PlanDrift
from ..policy.models import Policy

REPORT_VERSION = 1
DERIVED_SIGNALS = ("uncovered_change", "surviving_mutant", "plan_drift")
"""The kinds of signal that are recomputed whenever a report is rendered, and are therefore not sealed."""
_LEADING_KEYS = ("version", "tool_version", "generated_at", "mode", "exit_code", "review_reasons", "failures")
_OPTIONAL_KEYS = ("prepare", "base_tests", "impacted_tests", "mutation", "fuzz", "impact", "execution", "plan_drift")


class ReviewRecord(ExecutionRecord):
    """The options and observations of one lint or review. This is the part of a report that is sealed."""

    version: Literal[1] = REPORT_VERSION
    tool_version: str
    generated_at: str
    mode: Literal["lint", "review"]
    ci: bool
    ai_impacts_criticality: bool = False
    intent: str
    change: ChangeSummary
    policy: Policy
    policy_source: Literal["base", "config", "default"]
    policy_sha256: str
    linter: list[Signal]
    impact: Impact | None = None
    reviewer: Investigation | None = None
    hypotheses: list[Hypothesis] = []
    evidence: list[Evidence] = []
    signal_readings: list[SignalAssessment] = []
    audit: list[AuditEntry] = []
    plan_drift: PlanDrift | None = None


class ChangeReport(ReviewRecord):
    """A sealed `ReviewRecord` with the conclusions that `recompute_report` derives from it."""

    seal: str = ""
    intent_criteria: list[Criterion] = []
    reproduced_issues: list[Hypothesis] = []
    divergences: list[FuzzedFunction] = []
    intent_test_failures: list[Hypothesis] = []
    lowered_signals: list[str] = []
    """The IDs of the signals whose severity was lowered under `--ai-impacts-criticality`."""
    unverified: list[str] = []
    review_targets: list[ReviewTarget] = []
    review_surface: ReviewSurface | None = None
    review_reasons: list[str] = []
    """The reasons that human review is required."""
    failures: list[str] = []
    """The operational failures that prevented a complete review."""
    exit_code: int = 0

    def to_document(self) -> dict[str, Any]:
        """Return the JSON document, with the summary keys first and without the sections that were not requested."""
        data = self.model_dump()
        leading_items = {key: data[key] for key in _LEADING_KEYS}
        items = {key: value for key, value in data.items() if value is not None or key not in _OPTIONAL_KEYS}
        return leading_items | items
