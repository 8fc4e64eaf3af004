"""Drift: the differences between a change and its plan.

Drift signals are derived again whenever a report is read. Their IDs are hashes that include the summaries here, so the
summaries keep their wording.
"""

import posixpath
from collections.abc import Iterator, Sequence
from typing import Literal

from ...contract.base import Record
from ..models.documents import DEFAULT_OUTPUT_DIRECTORY, PLAN_FILES
from ..models.proposal import Proposal
from ..models.signal import Severity, Signal, get_severity_rank
from ..models.targets import FileSummary
from ..policy.models import Policy
from ..vcs.file_types import is_dependency_file, is_lock_file, is_test_file
from .rules import Assessment, Measures

type GateDecision = Literal["no_human_review_required", "human_review_required"]

# Committing the plan is one way to pass it to CI, so its own files are not drift.
_PLAN_PATHS = {f"{DEFAULT_OUTPUT_DIRECTORY}/{name}" for name in PLAN_FILES.values()}


class AlteredExport(Record):
    """An export that the change removed, or whose signature it changed."""

    path: str
    symbol: str
    change: Literal["signature", "remove"]


class DriftItem(Record):
    """One deviation from the plan."""

    kind: str
    severity: Severity
    path: str
    summary: str
    symbol: str = ""

    @property
    def signal(self) -> Signal:
        """This item as a `plan_drift` signal."""
        return Signal.create(
            "plan_drift", self.severity, self.path, self.summary, symbol=self.symbol, evidence=self.kind
        )


class PlanDrift(Record):
    """The comparison of a change with its plan. Required fields are sealed; those with a default are derived."""

    plan_sha256: str
    intent_sha256: str
    plan_base: str
    proposal: Proposal
    measures: Measures
    """Measured on the base of the review, not read from the plan file."""
    altered_exports: list[AlteredExport]
    assessment: Assessment | None = None
    items: list[DriftItem] = []
    status: Literal["conforming", "drifted"] = "drifted"
    base_matches: bool = False
    decision: GateDecision = "human_review_required"
    decision_reasons: list[str] = []


def _find_export_drift(proposal: Proposal, exports: Sequence[AlteredExport]) -> Iterator[DriftItem]:
    deleted_paths = {file.path for file in proposal.files if file.change == "delete"}
    new_paths = {file.old_path: file.path for file in proposal.files if file.old_path}
    for export in exports:
        if export.change == "remove" and (export.path in deleted_paths or export.path in new_paths):
            continue
        export_path = new_paths.get(export.path, export.path)
        is_planned = any(
            symbol.change == export.change and new_paths.get(symbol.path, symbol.path) == export_path
            for symbol in proposal.symbols
            if symbol.matches_symbol(export.symbol)
        )
        if not is_planned:
            description = "was removed" if export.change == "remove" else "has a new signature"
            yield DriftItem(
                kind="unannounced_exported_change",
                severity="high",
                path=export.path,
                summary=f"An export {description}, which the plan did not announce",
                symbol=export.symbol,
            )


def _build_item(kind: str, severity: Severity, path: str, summary: str) -> DriftItem:
    return DriftItem(kind=kind, severity=severity, path=path, summary=summary)


def _find_file_drift(proposal: Proposal, files: Sequence[FileSummary], policy: Policy) -> Iterator[DriftItem]:
    planned_paths = proposal.paths
    planned_removals = {file.old_path or file.path for file in proposal.files if file.change in ("delete", "rename")}
    manifests = {dependency.manifest for dependency in proposal.dependencies}
    manifest_directories = set(map(posixpath.dirname, manifests))
    changed_paths = {path for file in files for path in (file.path, file.old_path)}
    removed_paths = {file.old_path for file in files if file.status in ("deleted", "renamed")}
    for path in changed_paths - _PLAN_PATHS:
        is_planned = path in planned_paths
        if not is_planned and policy.find_sensitive_pattern(path):
            summary = "A sensitive path changed that the plan did not list"
            yield _build_item("unannounced_critical_path", "high", path, summary)
        # A planned change to a manifest implies a change to its lock file.
        is_implied = is_lock_file(path) and (
            posixpath.dirname(path) in manifest_directories or (is_planned and bool(manifests))
        )
        if is_dependency_file(path) and path not in manifests and not is_implied:
            summary = "The plan names no dependency in this file"
            yield _build_item("unannounced_dependency_change", "medium", path, summary)
        if path in removed_paths and path not in planned_removals:
            yield _build_item("unplanned_file", "medium", path, "The file is gone, which the plan did not announce")
        elif not is_planned and is_test_file(path):
            yield _build_item("unplanned_test_file", "low", path, "A test file changed that the plan did not list")
        elif not is_planned and not is_implied:
            yield _build_item("unplanned_file", "medium", path, "A file changed that the plan did not list")
    for file in proposal.files:
        if changed_paths.isdisjoint(file.paths):
            yield _build_item("planned_file_untouched", "low", file.path, "A planned file did not change")


def find_drift_items(
    proposal: Proposal, files: Sequence[FileSummary], exports: Sequence[AlteredExport], policy: Policy
) -> list[DriftItem]:
    """Return the deviations of a change from its plan, sorted by descending severity.

    Args:
        proposal: The plan's proposal.
        files: The files that the change touches.
        exports: The exports that the change removes or alters.
        policy: The policy that defines the sensitive paths.
    """
    items = [*_find_export_drift(proposal, exports), *_find_file_drift(proposal, files, policy)]
    return sorted(items, key=lambda item: (-get_severity_rank(item.severity), item.path, item.kind, item.symbol))
