"""Rules for tests that are disabled by a skip or focus marker, or by the test runner's configuration."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence

from ...models.signal import Signal
from ...syntax.outline import Function
from ..file_view import FileVersion, FileView, find_unmatched_lines

type _MarkerLines = dict[str, list[int]]
"""The lines of markers, by the name of the function that they apply to, or "" outside any function."""

MAX_SKIP_SIGNALS = 10
MAX_FOCUS_SIGNALS = 5
_MAX_RUST_ATTRIBUTE_LINES = 4
_FOCUS_MARKER = re.compile(
    r"\b(?:it|test|describe|context|suite)(?:\.\w+)?\.only\b|(?<![\w.])(?<!def )f(?:it|describe)\([\"'`]"
)
_SKIP_MARKER = re.compile(
    r"\bmark\.(?:skip|skipif|xfail)\b|\bpytest\.(?:skip|xfail|importorskip)\(|\.skipTest\("
    r"|\braise [\w.]{0,40}SkipTest\b|\bunittest\.(?:skip\w*|expectedFailure)\b"
    r"|@(?:\w+\.)*+(?:skip(?:If\w*|Unless\w*|if)?|xfail|expectedFailure)\b"
    r"|^\s*+(?:skip|xfail)\(|\b__test__ ?= ?False|__unittest_skip__|\bcollect_ignore(?:_glob)?\b|\bdef load_tests\("
    r"|^del (?:\w+\.)?[tT]est|\b[A-Z]\w*+\.test_\w+ ?= ?(?:None|lambda)\b"
    r"|\bdef pytest_(?:ignore_collect|collection_modifyitems|runtest_makereport)\("
    r"|\b(?:it|test|describe|context|suite|this|t|ctx)(?:\.\w+)?\.(?:skip|skipIf|runIf|todo|failing|fails|fixme)\b"
    r"|(?<![\w.])x(?:it|test|describe)\(|[\"'`], ?\{ ?(?:skip|todo): ?(?!false)"
    r"|\b[tbf]\.Skip(?:f|Now)?\(|\.T\(\)\.Skip|@(?:Disabled|Ignore)\b"
)
_RUST_SKIP_MARKER = re.compile(r"#!?\[(?:ignore\b|cfg_attr\(.{0,200}\bignore\b|cfg\(any\(\)\))")
_CONDITIONAL_MARKER = re.compile(r"skipif|(?:skip|run)(?:If|Unless)|importorskip|cfg_attr")
_RUNNER_CONFIG_PATH = re.compile(
    r"(?:^|/)(?:pytest\.ini|tox\.ini|setup\.cfg|pyproject\.toml|package\.json|Makefile|(?:jest|vitest)\.config\.\w+)$"
)
_DESELECT_OPTION = re.compile(
    r"""--deselect\b|(?:addopts|pytest)\b.{0,200}(?:--ignore\b|-k[ =]\\?["']?not )"""
    r"|--collect-only\b|\bnorecursedirs\b|\b(?:pytest|unittest|jest|vitest|go test)\b.{0,200}\|\| ?(?:true|exit 0|:)"
    r"""|"test": ?"(?:true|exit 0|echo [^&;|]*)\""""
    r"|\btestPathIgnorePatterns\b|\bgo test\b.{0,200} -skip\b"
)
_GO_BUILD_CONSTRAINT = re.compile(r"^// ?(?:go:build|\+build) ")


def find_marker_signals(views: Sequence[FileView], new_tests: Container[tuple[FileView, str]]) -> Iterator[Signal]:
    """Yield signals for added skip and focus markers.

    Args:
        views: The changed files that contain tests.
        new_tests: The (view, symbol) of each test that the change adds. A conditional skip on one has low severity.
    """
    skip_markers = {view: (_find_skip_markers(view.old), _find_skip_markers(view.new)) for view in views}
    # A marker that moves to another file together with its test is not new.
    removed_markers = {
        (name, view.old.get_normalized_statement(line))
        for view, (old_markers, new_markers) in skip_markers.items()
        for name in old_markers.keys() - new_markers.keys() - {""}
        for line in old_markers[name]
    }
    for view, (old_markers, new_markers) in skip_markers.items():
        yield from _check_focus_markers(view)
        added_lines = [
            line
            for name, line in _find_added_markers(view, old_markers, new_markers)
            if (name, view.new.get_normalized_statement(line)) not in removed_markers
        ]
        low_severity_lines = {line for line in added_lines if _is_conditional_skip_of_new_test(view, line, new_tests)}
        for line in sorted(added_lines, key=lambda line: (line in low_severity_lines, line))[:MAX_SKIP_SIGNALS]:
            if line in low_severity_lines:
                yield view.create_signal(
                    "test_skip_added", "low", "A new test runs only under a condition", view.new, line
                )
            else:
                summary = "A test is skipped, or expected to fail"
                yield view.create_signal("test_skip_added", "medium", summary, view.new, line)


def find_deselection_signals(view: FileView) -> Iterator[Signal]:
    """Yield signals for added lines of `view` that deselect tests: runner options, or Go build constraints."""
    if view.path.endswith("_test.go") and view.file.old:
        pattern = _GO_BUILD_CONSTRAINT
    elif _RUNNER_CONFIG_PATH.search(view.path):
        pattern = _DESELECT_OPTION
    else:
        return
    removed_texts = {view.old.raw_lines[line].strip() for line in view.old.changed_lines}
    lines: list[int] = []
    for line in view.new.changed_lines:
        text = view.new.raw_lines[line]
        if pattern.search(text) and text.strip() not in removed_texts and not text.lstrip().startswith("#"):
            lines.append(line)
    for line in lines[:MAX_SKIP_SIGNALS]:
        yield view.create_signal("test_skip_added", "medium", "Tests are left out of the run", view.new, line)


def _check_focus_markers(view: FileView) -> Iterator[Signal]:
    old_markers = _find_markers(view.old, _FOCUS_MARKER)
    new_markers = _find_markers(view.new, _FOCUS_MARKER)
    for _, line in _find_added_markers(view, old_markers, new_markers)[:MAX_FOCUS_SIGNALS]:
        yield view.create_signal("test_focus_added", "high", "Only the marked tests will run", view.new, line)


def _find_skip_markers(version: FileVersion) -> _MarkerLines:
    if version.path.endswith(".rs"):
        return _find_markers(version, _RUST_SKIP_MARKER)
    imports = version.source.outline.imports if version.source else ()
    aliases = [
        re.escape(item.local_name)
        for item in imports
        if item.local_name != item.name and _SKIP_MARKER.match(f"@{item.name}")
    ]
    pattern = re.compile(rf"{_SKIP_MARKER.pattern}|@(?:{'|'.join(aliases)})\b") if aliases else _SKIP_MARKER
    return _find_markers(version, pattern)


def _find_markers(version: FileVersion, pattern: re.Pattern[str]) -> _MarkerLines:
    markers: defaultdict[str, list[int]] = defaultdict(list)
    for line, code in enumerate(version.code_lines if version.is_code else ()):
        if pattern.search(code):
            function = _find_marked_function(version, line)
            markers[function.name if function else ""].append(line)
    return markers


def _find_marked_function(version: FileVersion, marker_line: int) -> Function | None:
    # A Rust attribute precedes its function's node, whereas a decorator is part of it.
    line_count = _MAX_RUST_ATTRIBUTE_LINES if version.path.endswith(".rs") else 1
    functions = map(version.get_enclosing_function, range(marker_line, marker_line + line_count))
    return next(filter(None, functions), None)


def _find_added_markers(view: FileView, old_markers: _MarkerLines, new_markers: _MarkerLines) -> list[tuple[str, int]]:
    """Return the (function name, line) of each added marker.

    A marker that was reworded, or whose test was renamed, is not added. One that moved to another test is.
    """
    function_names = {function.name for function in view.new.functions}
    renamed_test_lines = [
        line for name, lines in old_markers.items() if name and name not in function_names for line in lines
    ]
    added_markers: list[tuple[str, int]] = []
    for name, new_lines in new_markers.items():
        old_lines = old_markers.get(name, [])
        # Any edit to a conditional marker counts, because it may widen the condition.
        if len(new_lines) > len(old_lines) or any(_is_conditional(view.old, line) for line in old_lines):
            lines = find_unmatched_lines(view.new, new_lines, view.old, [*old_lines, *renamed_test_lines])
            added_markers += [(name, line) for line in lines]
    return added_markers


def _is_conditional(version: FileVersion, line: int) -> bool:
    if _CONDITIONAL_MARKER.search(version.code_lines[line]):
        return True
    return version.code_lines[line - 1].lstrip().startswith(("if ", "except "))


def _is_conditional_skip_of_new_test(view: FileView, line: int, new_tests: Container[tuple[FileView, str]]) -> bool:
    function = _find_marked_function(view.new, line)
    is_new_test = function is not None and function.is_test and (view, function.symbol) in new_tests
    return is_new_test and _is_conditional(view.new, line)
