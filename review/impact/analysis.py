"""Find the unchanged code that calls a changed function, and the tests that reach it."""

from collections.abc import Iterator
from typing import NamedTuple

from ...contract.base import Record
from ..models.signal import Signal
from ..syntax.changes import find_changed_functions, parse_changed_file
from ..syntax.outline import Function
from ..vcs.diff import Change
from ..vcs.file_types import is_test_file
from .call_graph import CallGraph, CallSite

MAX_FUNCTIONS = 500
MAX_LISTED_ITEMS = 100
MAX_SIGNALS = 100
MAX_SIGNALS_PER_FUNCTION = 10


class Caller(Record):
    """The first call in a function. `symbol` is that function, or "" at the top level."""

    path: str
    line: int
    symbol: str


class ImpactedTest(Record):
    """A test that reaches a changed function. `hops` is the length of the call chain: 1 for a direct call."""

    path: str
    name: str
    owner: str
    line: int
    hops: int


class ImpactedFunction(Record):
    """A changed function. `callers` excludes changed code and tests. The lists are truncated; the counts are not."""

    path: str
    symbol: str
    line: int
    removed: bool
    callers: list[Caller]
    caller_count: int
    tests: list[ImpactedTest]
    test_count: int


class Impact(Record):
    """The result of impact analysis.

    `skipped` lists the files that are too large to index. `unfollowed` counts the changed functions over the limit.
    """

    functions: list[ImpactedFunction]
    skipped: list[str]
    unfollowed: int = 0

    @property
    def tests(self) -> list[ImpactedTest]:
        """The distinct tests of all functions, nearest first."""
        all_tests = (test for function in self.functions for test in function.tests)
        nearest: dict[tuple[str, int], ImpactedTest] = {}
        for test in sorted(all_tests, key=lambda test: (test.hops, test.path, test.line)):
            nearest.setdefault((test.path, test.line), test)
        return list(nearest.values())


class _ChangedFunction(NamedTuple):
    path: str
    function: Function
    is_added: bool
    is_removed: bool


def analyze_impact(change: Change) -> Impact:
    """Find the callers and tests, in the head commit, of each non-test function that `change` modifies."""
    changed_functions = _list_changed_functions(change)
    if not changed_functions:
        return Impact(functions=[], skipped=[])
    graph = CallGraph.from_commit(change.repository, change.revisions.head)
    added_lines = {(file.path, line.number) for file in change.files for line in file.added}
    changed_symbols = {(changed.path, changed.function.symbol) for changed in changed_functions}
    analyzed_functions = changed_functions[:MAX_FUNCTIONS]
    graph.preload_callers((changed.path, changed.function) for changed in analyzed_functions)

    impacted_functions: list[ImpactedFunction] = []
    for path, function, _, is_removed in analyzed_functions:
        if is_removed and _is_now_imported(graph, path, function):
            continue
        callers: dict[tuple[str, str], Caller] = {}
        for site in graph.find_callers(path, function):
            symbol = site.function.symbol if site.function else ""
            # A changed caller is reviewed anyway, unless it still calls a function that no longer exists.
            is_changed_caller = (site.path, symbol) in changed_symbols and not is_removed
            if not (_is_test_code(site) or (site.path, site.line) in added_lines or is_changed_caller):
                callers.setdefault((site.path, symbol), Caller(path=site.path, line=site.line, symbol=symbol))
        tests = graph.find_reaching_tests(path, function)
        impacted_functions.append(
            ImpactedFunction(
                path=path,
                symbol=function.symbol,
                line=function.line,
                removed=is_removed,
                callers=list(callers.values())[:MAX_LISTED_ITEMS],
                caller_count=len(callers),
                tests=[ImpactedTest(**test._asdict()) for test in tests[:MAX_LISTED_ITEMS]],
                test_count=len(tests),
            )
        )
    unfollowed_count = len(changed_functions) - len(analyzed_functions)
    return Impact(functions=impacted_functions, skipped=graph.skipped_paths, unfollowed=unfollowed_count)


def find_impact_signals(impact: Impact) -> Iterator[Signal]:
    """Yield a signal for each caller in `impact`, up to the limits, and for each way in which it is incomplete."""
    calls = [
        (function, caller) for function in impact.functions for caller in function.callers[:MAX_SIGNALS_PER_FUNCTION]
    ]
    for function, caller in calls[:MAX_SIGNALS]:
        summary = f"Unchanged code calls {function.symbol}, which {'was removed' if function.removed else 'changed'}"
        evidence = f"{function.path}:{function.line}"
        yield Signal.create(
            "impacted_caller", "low", caller.path, summary, line=caller.line, symbol=caller.symbol, evidence=evidence
        )
    if impact.skipped:
        summary = f"Callers may be missing: {len(impact.skipped)} source file(s) are too large to index"
        evidence = ", ".join(impact.skipped[:5])
        yield Signal.create("analysis_limited", "medium", impact.skipped[0], summary, evidence=evidence)
    if impact.unfollowed:
        summary = f"Only {MAX_FUNCTIONS} changed functions were followed to their callers; {impact.unfollowed} were not"
        yield Signal.create("analysis_limited", "medium", impact.functions[-1].path, summary)


def _list_changed_functions(change: Change) -> list[_ChangedFunction]:
    """Return modified functions first, then removed ones, then added ones, which have the fewest unchanged callers."""
    changed_functions: list[_ChangedFunction] = []
    for file in change.files:
        if is_test_file(file.path):
            continue
        old_source, new_source = parse_changed_file(file)
        for path, old, new in find_changed_functions(file):
            function = new or old
            source = new_source if new else old_source
            if function and source and function.line not in source.test_lines:
                changed_functions.append(_ChangedFunction(path, function, is_added=not old, is_removed=not new))
    return sorted(changed_functions, key=lambda changed: (changed.is_added, changed.is_removed))


def _is_now_imported(graph: CallGraph, path: str, function: Function) -> bool:
    """Return whether `path` now imports the name of the removed `function`, which means that it only moved."""
    outline = graph.get_outline(path)
    top_level_name = function.symbol.partition(".")[0]
    return outline is not None and any(item.local_name == top_level_name for item in outline.imports)


def _is_test_code(site: CallSite) -> bool:
    if is_test_file(site.path):
        return True
    if site.function is None or not site.path.endswith(".rs"):
        return False
    return site.function.is_test or site.function.owner in ("test", "tests")
