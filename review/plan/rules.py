"""The fixed rules that assess a plan. They use only the proposal, never the model's own opinion of its risk.

A signal's ID is a hash that includes its summary. The summaries here keep their wording, so that a stored plan and its
reassessment in a review have the same IDs.
"""

from collections.abc import Iterator

from ...contract.base import Record
from ..models.proposal import PlannedFile, PlannedSymbol, Proposal
from ..models.signal import Signal, is_at_least, sort_signals
from ..policy.models import Policy
from ..syntax.changes import get_export_namespace
from ..syntax.identifiers import detect_sensitive_topic
from ..vcs.file_types import is_dependency_file, is_test_file

WIDE_IMPACT_REFERENCES = 10
LARGE_SCOPE_FILES = 20
_SIGNAL_KINDS_BY_CATEGORY = {
    "Critical parts": ("plan_critical_path", "plan_sensitive_symbol"),
    "Architecture": ("plan_exported_signature", "plan_dependency_change", "plan_new_package"),
    "Regression risk": ("plan_wide_impact", "plan_untested_impact"),
    "Other major change": ("plan_file_deletion", "plan_large_scope", "plan_inconsistent", "plan_unmeasured"),
}


class FileMeasure(Record):
    """The state of a planned file in the base commit."""

    exists: bool
    """For a rename, this refers to the old path."""
    target_exists: bool
    starts_package: bool
    is_measured: bool
    exports: int
    """Counted only if the file is to be deleted or renamed."""


class SymbolMeasure(Record):
    """The state of a planned symbol in the base commit."""

    found: bool | None
    """None if the symbol's file could not be indexed."""
    exported: bool = False
    references: int = 0
    """The number of references outside tests."""
    tests: int = 0


class Measures(Record):
    """The measures of a proposal, in the order of its `files` and `symbols`."""

    files: list[FileMeasure]
    symbols: list[SymbolMeasure]
    unindexed_files: int


class Category(Record):
    """A group of related signals. It is flagged if one of them is of medium severity or higher."""

    name: str
    flagged: bool
    signal_ids: list[str]


class Assessment(Record):
    """The risk assessment of a proposal. It is `major` if any category is flagged."""

    major: bool
    categories: list[Category]
    signals: list[Signal]
    unverified: list[str]
    """One message for each item that could not be measured."""

    @property
    def concerns(self) -> list[str]:
        """The reasons that the plan requires human review."""
        flagged_names = [category.name.lower() for category in self.categories if category.flagged]
        return [
            *(f"the plan is flagged: {name}" for name in flagged_names),
            *(f"the plan has a gap: {gap}" for gap in self.unverified),
        ]


def _find_file_signals(file: PlannedFile, measure: FileMeasure, policy: Policy) -> Iterator[Signal]:
    base_path = file.old_path or file.path
    for path in file.paths:
        if pattern := policy.find_sensitive_pattern(path):
            yield Signal.create("plan_critical_path", "high", path, "A sensitive path is planned", evidence=pattern)
    if file.change == "delete":
        yield Signal.create("plan_file_deletion", "medium", file.path, "The file is to be deleted")
    elif measure.starts_package:
        yield Signal.create("plan_new_package", "medium", file.path, "The first source file of its folder")
    is_moved = get_export_namespace(base_path) != get_export_namespace(file.path)
    if measure.exports and (file.change == "delete" or is_moved):
        action = "removed" if file.change == "delete" else "moved"
        summary = f"Its {measure.exports} exports are to be {action}"
        yield Signal.create("plan_exported_signature", "high", base_path, summary)
    if file.change != "add" and not measure.exists:
        yield Signal.create("plan_inconsistent", "low", base_path, "The base has no such file")
    if file.change in ("add", "rename") and measure.target_exists:
        yield Signal.create("plan_inconsistent", "low", file.path, "The base already has this file")
    if not measure.is_measured:
        yield Signal.create("plan_unmeasured", "low", file.path, "The file could not be indexed")


def _find_symbol_signals(symbol: PlannedSymbol, measure: SymbolMeasure) -> Iterator[Signal]:
    path = symbol.path
    name = symbol.name
    if symbol.change == "add":
        if measure.found:
            yield Signal.create("plan_inconsistent", "low", path, "The base already has this symbol", symbol=name)
        return
    if not is_test_file(path) and (topic := detect_sensitive_topic(symbol.bare_name)):
        yield Signal.create("plan_sensitive_symbol", "high", path, f"A name that suggests {topic} code", symbol=name)
    if measure.found is False:
        yield Signal.create("plan_inconsistent", "low", path, "The base has no such symbol", symbol=name)
    if not measure.found:
        yield Signal.create("plan_unmeasured", "low", path, "Its impact could not be measured", symbol=name)
    if measure.exported and symbol.change in ("signature", "remove"):
        summary = "An export is to be removed" if symbol.change == "remove" else "An export's signature is to change"
        yield Signal.create("plan_exported_signature", "high", path, summary, symbol=name)
    if measure.references >= WIDE_IMPACT_REFERENCES:
        yield Signal.create("plan_wide_impact", "medium", path, f"It has {measure.references} references", symbol=name)
    if measure.references and not measure.tests:
        yield Signal.create("plan_untested_impact", "medium", path, "In use, with no test within 3 calls", symbol=name)


def _find_plan_signals(proposal: Proposal, measures: Measures, policy: Policy) -> Iterator[Signal]:
    for file, file_measure in zip(proposal.files, measures.files, strict=True):
        yield from _find_file_signals(file, file_measure, policy)
    for symbol, symbol_measure in zip(proposal.symbols, measures.symbols, strict=True):
        yield from _find_symbol_signals(symbol, symbol_measure)
    for dependency in proposal.dependencies:
        summary = f"A dependency is planned: {dependency.change}"
        yield Signal.create("plan_dependency_change", "medium", dependency.manifest, summary, symbol=dependency.name)
    if not proposal.dependencies:
        for path in filter(is_dependency_file, proposal.paths):
            yield Signal.create("plan_dependency_change", "medium", path, "A manifest or lock file is planned")
    if len(proposal.files) >= LARGE_SCOPE_FILES:
        yield Signal.create("plan_large_scope", "medium", "", f"{len(proposal.files)} files are planned")


def assess_proposal(proposal: Proposal, measures: Measures, policy: Policy) -> Assessment:
    """Assess the risk of a proposal.

    Args:
        proposal: The planned files, symbols and dependencies.
        measures: Their state in the base commit, from `measure_proposal`.
        policy: The policy that defines the sensitive paths.
    """
    signals = sort_signals(_find_plan_signals(proposal, measures, policy))
    categories: list[Category] = []
    for name, kinds in _SIGNAL_KINDS_BY_CATEGORY.items():
        category_signals = [signal for signal in signals if signal.kind in kinds]
        is_flagged = any(is_at_least(signal.severity, "medium") for signal in category_signals)
        signal_ids = [signal.id for signal in category_signals]
        categories.append(Category(name=name, flagged=is_flagged, signal_ids=signal_ids))
    gaps: list[str] = []
    for signal in signals:
        if signal.kind == "plan_unmeasured":
            subject = f"{signal.symbol} in {signal.path}" if signal.symbol else signal.path
            gaps.append(f"the impact of {subject} could not be measured")
    if measures.unindexed_files and any(symbol.change != "add" for symbol in proposal.symbols):
        gaps.append(f"references may be missing: {measures.unindexed_files} of the base's files could not be indexed")
    is_major = any(category.flagged for category in categories)
    return Assessment(major=is_major, categories=categories, signals=signals, unverified=gaps)
