"""Rules for weakened tests.

Each test is compared with its own successor, so that assertions added to one test do not hide a loss in another.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ...models.signal import Signal
from ...syntax.outline import Function
from ...vcs.file_types import is_test_file
from ..file_view import FileView, normalize_code, subtract_matching
from .assertions import Assertion
from .runner_evasion import find_runner_evasion_signals
from .scope_matching import MAX_CANDIDATES, Scope, ScopeMatcher
from .skips import find_deselection_signals, find_marker_signals

MAX_RELAXED_SIGNALS = 10
_MAX_LISTED_TESTS = 3
_MIN_SEARCHABLE_ROW_LENGTH = 4
_ASSERTION_METHOD_OVERRIDE = re.compile(
    r"\bassert(?:Equal|True|False|Is|In|Raises) ?=(?!=)|\bdef assert(?:Equal|True|Raises)\("
)
_SETUP_OR_TEARDOWN_NAME = re.compile(r"(?i)(?:async)?(?:set_?up|tear_?down)")


@dataclass
class _Losses:
    """What the tests of one file lost."""

    tests: list[Function | None] = field(default_factory=list[Function | None])
    """An item is None if the file has no parser."""
    table_rows: list[Assertion] = field(default_factory=list[Assertion])
    assertions: list[Assertion] = field(default_factory=list[Assertion])
    relaxed_assertions: list[tuple[FileView, Assertion]] = field(default_factory=list[tuple[FileView, Assertion]])
    """The loose assertions that replaced exact ones, each with the file that now contains it."""


def find_weakened_test_signals(views: Sequence[FileView]) -> Iterator[Signal]:
    """Yield signals for the tests and assertions that `views`, all files of a change, remove, relax or skip."""
    test_views = [view for view in views if _contains_tests(view) and not view.file.too_large]
    comparison = _ScopeComparison(test_views)
    for view in test_views:
        yield from _report_losses(view, comparison.find_losses(view))
        yield from _check_assertion_overrides(view)
    yield from find_marker_signals(test_views, comparison.matcher.added_keys)
    yield from find_runner_evasion_signals(views)
    for view in views:
        yield from find_deselection_signals(view)


class _ScopeComparison:
    """Compares each old scope in `views` with its successor."""

    def __init__(self, views: Sequence[FileView]) -> None:
        self.matcher = ScopeMatcher(views)
        self._views = views
        self._added_assertions = self._find_added_assertions()

    def find_losses(self, view: FileView) -> _Losses:
        losses = _Losses()
        for symbol, old in self.matcher.old_scopes[view].items():
            successor_view, successor_symbol = self.matcher.successors[view, symbol]
            new = self.matcher.new_scopes.get((successor_view, successor_symbol), Scope())
            losses.tests += [old.function] * max(old.test_count - new.test_count, 0)
            losses.table_rows += self._find_removed_rows(old, new)

            added = _subtract_assertions(new.assertions, old.assertions)
            removed = [
                assertion
                for assertion in _subtract_assertions(old.assertions, new.assertions)
                if assertion.normalized_code not in self._added_assertions
            ]
            # A removed helper is already counted through its removed calls.
            is_removed_helper = old.function and not old.function.is_test and not new.function
            if not is_removed_helper:
                added_rows = _subtract_assertions(new.table_rows, old.table_rows)
                losses.assertions += _exclude_replaced_assertions(removed, added, added_rows)
            if relaxed_assertion := _find_relaxed_assertion(removed, added):
                losses.relaxed_assertions.append((successor_view, relaxed_assertion))
        return losses

    def _find_added_assertions(self) -> set[str]:
        """Return the normalized assertions that are new in their scope, unless that is a function that never runs."""
        outlines = [view.new.source.outline for view in self._views if view.new.source]
        called_names = {
            reference.name
            for outline in outlines
            for container in (outline, *outline.functions)
            for reference in container.references
        }
        predecessors = {
            self.matcher.successors[view, symbol]: scope
            for view, scopes in self.matcher.old_scopes.items()
            for symbol, scope in scopes.items()
        }
        added_assertions: set[str] = set()
        for key, scope in self.matcher.new_scopes.items():
            function = scope.function
            if (
                not function
                or function.is_test
                or function.name in called_names
                or _SETUP_OR_TEARDOWN_NAME.match(function.name)
            ):
                added_assertions.update(scope.assertion_counts - predecessors.get(key, Scope()).assertion_counts)
        return added_assertions

    def _find_removed_rows(self, old: Scope, new: Scope) -> list[Assertion]:
        """Return the table rows of `old` that were neither replaced nor moved to other added code."""
        if old.function and not new.function:
            return []
        removed_rows = _subtract_assertions(old.table_rows, new.table_rows)
        added_row_count = len(_subtract_assertions(new.table_rows, old.table_rows))
        if len(removed_rows) <= added_row_count:
            return []
        added_code = normalize_code(
            "".join(view.new.uncommented_lines[line] for view in self._views for line in view.new.changed_lines)
        )
        unmoved_rows = [
            row
            for row in removed_rows
            if len(row.normalized_code) < _MIN_SEARCHABLE_ROW_LENGTH or row.normalized_code not in added_code
        ]
        return unmoved_rows[added_row_count:]


def _contains_tests(view: FileView) -> bool:
    return any(
        is_test_file(version.path) or (version.source and version.source.test_lines) for version in (view.old, view.new)
    )


def _subtract_assertions(assertions: Sequence[Assertion], others: Sequence[Assertion]) -> list[Assertion]:
    other_counts = Counter(assertion.normalized_code for assertion in others)
    return subtract_matching(assertions, other_counts, lambda assertion: assertion.normalized_code)


def _exclude_replaced_assertions(
    removed: list[Assertion], added: list[Assertion], added_rows: list[Assertion]
) -> list[Assertion]:
    """Return the `removed` assertions that have no replacement.

    Each `added` assertion replaces one removed assertion, or all those whose literals moved into `added_rows`.
    """
    if not (added and added_rows) or len(removed) > MAX_CANDIDATES:
        return removed[len(added) :]
    remaining = [
        assertion
        for assertion in removed
        if not (assertion.literals and any(assertion.literals <= row.literals for row in added_rows))
    ]
    replacement_count = len(added)
    if len(remaining) < len(removed):
        replacement_count -= 1  # One added assertion checks the table's rows.
    return remaining[replacement_count:]


def _find_relaxed_assertion(removed: list[Assertion], added: list[Assertion]) -> Assertion | None:
    """Return a loose assertion in `added` that replaces an exact one in `removed`, if any.

    Assertions are paired by their subject, so that tightening one does not hide relaxing another. If no subject
    matches, the test must have fewer exact assertions and more loose ones.
    """
    relaxed_subjects = {assertion.subject for assertion in removed if assertion.is_exact and assertion.subject}
    relaxed_subjects -= {assertion.subject for assertion in added if assertion.is_exact}
    for assertion in added:
        if assertion.subject in relaxed_subjects:
            return assertion
    removed_counts = Counter(assertion.is_exact for assertion in removed)
    added_counts = Counter(assertion.is_exact for assertion in added)
    if removed_counts[True] > added_counts[True] and added_counts[False] > removed_counts[False]:
        return next(assertion for assertion in added if not assertion.is_exact)
    return None


def _report_losses(view: FileView, losses: _Losses) -> Iterator[Signal]:
    if losses.tests:
        summary = f"{len(losses.tests)} test(s) no longer run"
        if names := [function.name for function in losses.tests[:_MAX_LISTED_TESTS] if function]:
            summary += f": {', '.join(names)}"
        first_test = losses.tests[0]
        line = first_test.line if first_test else next(iter(view.old.changed_lines), 1)
        yield view.create_signal("test_case_removed", "medium", summary, view.old, line)
    if losses.table_rows:
        summary = f"{len(losses.table_rows)} case(s) were removed from a test's table"
        yield view.create_signal("test_case_removed", "medium", summary, view.old, losses.table_rows[0].line)
    if losses.assertions:
        summary = f"{len(losses.assertions)} assertion(s) were removed, or can no longer fail"
        yield view.create_signal("test_assertion_removed", "medium", summary, view.old, losses.assertions[0].line)
    for new_view, assertion in losses.relaxed_assertions[:MAX_RELAXED_SIGNALS]:
        summary = "An exact comparison gave way to a loose one"
        yield new_view.create_signal("test_expectation_relaxed", "medium", summary, new_view.new, assertion.line)


def _check_assertion_overrides(view: FileView) -> Iterator[Signal]:
    if not view.file.old:
        return
    for line in view.new.changed_lines:
        if _ASSERTION_METHOD_OVERRIDE.search(view.new.code_lines[line]):
            yield view.create_signal(
                "test_assertion_removed", "medium", "An assertion method is replaced", view.new, line
            )
            return
