"""Match each test in the base commit with its successor, following renames and moves between files."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from ...syntax.outline import Function
from ...vcs.file_types import get_language, is_test_file
from ..file_view import FileVersion, FileView
from .assertions import Assertion, find_assertion_helpers, find_assertions, find_table_rows

type ScopeKey = tuple[FileView, str]
"""A file and a function's symbol, or "" for the file's top level."""

MAX_CANDIDATES = 50
_TEST_DECLARATION = re.compile(
    r"@(?:Test|ParameterizedTest)\b|\[(?:Fact|Test|Theory)\]|^\s*(?:it|test) [\"']|\bfunction test"
)
_COLLECTED_PATH_BY_LANGUAGE = {"python": re.compile(r"(?:^|/)test[^/]*$|_test\.py$"), "go": re.compile(r"_test\.go$")}


@dataclass
class Scope:
    """A test, a helper function or, if `function` is None, the top level of a file."""

    function: Function | None = None
    assertions: list[Assertion] = field(default_factory=list[Assertion])
    table_rows: list[Assertion] = field(default_factory=list[Assertion])
    test_count: int = 0
    """The number of tests with this name that the runner would collect."""

    @property
    def assertion_counts(self) -> Counter[str]:
        """The number of occurrences of each assertion, by its normalized code."""
        return Counter(assertion.normalized_code for assertion in self.assertions)


class ScopeMatcher:
    """Matches the old and new scopes of the files in `views`.

    Attributes:
        old_scopes: The scopes of the base commit, by file and symbol.
        new_scopes: The scopes of the head commit.
        successors: For each old scope, the key of its new version. It is not in `new_scopes` if the scope was removed.
        added_keys: The new functions that are not the successor of an old one.
    """

    def __init__(self, views: Sequence[FileView]) -> None:
        helper_names = {
            name for view in views for version in (view.old, view.new) for name in find_assertion_helpers(version)
        }
        self.old_scopes = {view: _collect_scopes(view.old, helper_names) for view in views}
        self.new_scopes: dict[ScopeKey, Scope] = {
            (view, symbol): scope for view in views for symbol, scope in _collect_scopes(view.new, helper_names).items()
        }
        self.successors: dict[ScopeKey, ScopeKey] = {
            (view, symbol): (view, symbol) for view in views for symbol in self.old_scopes[view]
        }
        self.added_keys: set[ScopeKey] = set()
        # Indexed by both function name and normalized assertion.
        self._added_keys_by_feature: defaultdict[str, list[ScopeKey]] = defaultdict(list)
        for (view, symbol), scope in self.new_scopes.items():
            if scope.function and symbol not in self.old_scopes[view]:
                self.added_keys.add((view, symbol))
                for feature in (scope.function.name, *scope.assertion_counts):
                    self._added_keys_by_feature[feature].append((view, symbol))
        for find_candidates in (self._find_by_name, self._find_by_assertions, self._find_by_position):
            self._match_removed_scopes(find_candidates)

    def _match_removed_scopes(self, find_candidates: Callable[[FileView, Function, Scope], Iterable[ScopeKey]]) -> None:
        """Match each old function that has no successor yet with the first of its candidates that is available."""
        for (view, symbol), successor in self.successors.items():
            scope = self.old_scopes[view][symbol]
            if successor in self.new_scopes or not scope.function:
                continue
            for candidate in find_candidates(view, scope.function, scope):
                # The successor of a collected test must be collected too.
                if candidate in self.added_keys and (self.new_scopes[candidate].test_count or not scope.test_count):
                    self.successors[view, symbol] = candidate
                    self.added_keys.remove(candidate)
                    break

    def _count_shared_assertions(self, scope: Scope) -> Counter[ScopeKey]:
        return Counter(
            key for code in scope.assertion_counts for key in self._added_keys_by_feature[code][:MAX_CANDIDATES]
        )

    def _find_by_name(self, view: FileView, function: Function, scope: Scope) -> list[ScopeKey]:
        """Return added functions with the same name: most shared assertions first, then those in the same file."""
        shared_counts = self._count_shared_assertions(scope)
        candidates = self._added_keys_by_feature[function.name]
        return sorted(candidates, key=lambda key: (-shared_counts[key], key[0] is not view))

    def _find_by_assertions(self, _view: FileView, _function: Function, scope: Scope) -> list[ScopeKey]:
        """Return added functions that contain at least half of the distinct assertions of `scope`."""
        distinct_count = len(scope.assertion_counts)
        return [key for key, count in self._count_shared_assertions(scope).most_common() if 2 * count >= distinct_count]

    def _find_by_position(self, view: FileView, function: Function, _scope: Scope) -> Iterator[ScopeKey]:
        """Yield the functions whose hunk replaced the start of `function` but not its end: a rename with edits."""
        for hunk in view.file.hunks:
            if hunk.removed and function.line <= hunk.removed[-1].number < function.end_line:
                for line in hunk.added:
                    if candidate := view.new.get_enclosing_function(line.number):
                        yield view, candidate.symbol


def _collect_scopes(version: FileVersion, helper_names: set[str]) -> dict[str, Scope]:
    scopes: defaultdict[str, Scope] = defaultdict(Scope)
    # In Python, a later definition replaces an earlier one with the same name.
    can_shadow = get_language(version.path) == "python"
    is_collected = _is_collected_by_runner(version.path)
    for function in version.functions:
        if not version.is_test_line(function.line):
            continue
        scope = scopes[function.symbol]
        scope.function = function
        if can_shadow:
            scope.test_count = 0
        if function.is_test and is_collected:
            scope.test_count += 1

    def get_scope(line: int) -> Scope:
        scope = scopes[version.get_enclosing_symbol(line)]
        is_shadowed = can_shadow and scope.function is not version.get_enclosing_function(line)
        return Scope() if is_shadowed else scope

    for assertion in find_assertions(version, helper_names):
        get_scope(assertion.line).assertions.append(assertion)
    for row in find_table_rows(version):
        get_scope(row.line).table_rows.append(row)
    if not version.source and version.is_code and is_test_file(version.path):
        scopes[""].test_count = sum(bool(_TEST_DECLARATION.search(code)) for code in version.code_lines)
    return dict(scopes)


def _is_collected_by_runner(path: str) -> bool:
    language = get_language(path)
    if pattern := _COLLECTED_PATH_BY_LANGUAGE.get(language or ""):
        return bool(pattern.search(path))
    return language == "rust" or is_test_file(path)
