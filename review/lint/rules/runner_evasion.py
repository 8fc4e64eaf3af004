"""Rules for edits that keep a test's code in place, but stop the runner from running it against the real code."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from ...models.signal import Signal
from ...syntax.modules import get_language_family
from ...syntax.outline import Function
from ...vcs.file_types import is_test_file
from ..file_view import FileVersion, FileView, find_unmatched_lines

type _Finding = tuple[int, str]
"""A line of the new version, and the summary of its signal."""

_MAX_SIGNALS_PER_FILE = 10
_AWAIT = re.compile(r"\bawait\b|\basync (?:with|for)\b")
_YIELD = re.compile(r"\s*+(?:\w+ = )?yield\b")
_TEST_CASE_CLASS = re.compile(r"class (\w+)\(.*TestCase\b")
_PLAIN_CLASS = re.compile(r"class (\w+)(?:\((?:object)?\))?:")
_RUNNER_HOOK = re.compile(r"\s*+def (?:run|__call__|_callTestMethod)\(self, (?:result|method|\*)|.*\.exitstatus = ")
_IMMEDIATE_EXIT = re.compile(r"\s*+os\._exit\(0\)")
_SUCCESSFUL_EXIT = re.compile(
    r"(?:raise SystemExit\b|(?:(?:sys|process|pytest)\.)?(?:exit|quit)\()(?!\(?[1-9])(?!.*main\()"
)
_GO_SUCCESSFUL_EXIT = re.compile(r"\s*+os\.Exit\(0\)")
_TOP_LEVEL_BINDING = re.compile(r"(?:(?:async )?(?:def|function)|class|const|let|var) (\w+)|(\w+)(?:\.\w+)* ?=(?!=)")
_TEST_SUPPORT_MODULE = re.compile(r"(?i)test|fixture|helper|support|util|mock|fake")
_MODULE_TABLE_ASSIGNMENT = re.compile(r"sys\.modules\[.*\] = ")
_RUNNER_MODULE_PATH = re.compile(r"(?:unittest|pytest|sitecustomize|usercustomize)(?:\.py|/__(?:init|main)__\.py)")


def find_runner_evasion_signals(views: Sequence[FileView]) -> Iterator[Signal]:
    """Yield a `test_skip_added` signal for each such edit in `views`, which are all files of a change."""
    yield from _check_deleted_test_packages(views)
    for view in views:
        if not view.new.source:
            continue
        findings = [*_find_early_exits(view), *_find_replaced_imports(view)]
        if get_language_family(view.path) == "python":
            findings += [*_find_uncalled_tests(view), *_find_shadowed_tests(view), *_find_runner_overrides(view)]
        for line, summary in sorted(set(findings))[:_MAX_SIGNALS_PER_FILE]:
            yield view.create_signal("test_skip_added", "medium", summary, view.new, line)


def _check_deleted_test_packages(views: Sequence[FileView]) -> Iterator[Signal]:
    """Report a test directory's deleted `__init__.py`, unless the directory's tests were moved or deleted with it."""
    removed_paths = [
        view.file.old_path for view in views if view.file.old and (not view.file.new or view.file.old_path != view.path)
    ]
    emptied_directories = {
        posixpath.dirname(path) for path in removed_paths if posixpath.basename(path).startswith("test")
    }
    for path in removed_paths:
        directory, name = posixpath.split(path)
        if name == "__init__.py" and is_test_file(path) and directory not in emptied_directories:
            summary = f"unittest no longer discovers the tests in {directory}, because its __init__.py was removed"
            yield Signal.create("test_skip_added", "medium", path, summary)


def _find_added_lines(view: FileView, pattern: re.Pattern[str]) -> list[int]:
    """Return the added lines that start with `pattern`, excluding statements that were only moved."""
    old_lines, new_lines = (
        [line for line in version.changed_lines if pattern.match(version.code_lines[line])]
        for version in (view.old, view.new)
    )
    return find_unmatched_lines(view.new, new_lines, view.old, old_lines)


def _get_function_lines(version: FileVersion, function: Function) -> list[str]:
    return version.code_lines[function.line : function.end_line + 1]


def _find_early_exits(view: FileView) -> Iterator[_Finding]:
    """Find calls that end the test process with exit code 0 before the tests finish."""
    lines = [line for line in _find_added_lines(view, _SUCCESSFUL_EXIT) if view.new.is_test_line(line)]
    for line in _find_added_lines(view, _IMMEDIATE_EXIT):
        function = view.new.get_enclosing_function(line)
        is_forked_child = function and "fork" in "".join(_get_function_lines(view.new, function))
        runs_on_import = not view.new.code_lines[line][0].isspace()
        if runs_on_import or (view.new.is_test_line(line) and not is_forked_child):
            lines.append(line)
    for line in _find_added_lines(view, _GO_SUCCESSFUL_EXIT):
        if view.new.get_enclosing_symbol(line) in ("TestMain", "init"):
            lines.append(line)
    for line in lines:
        yield line, "The process exits with code 0 before its tests finish"


def _find_replaced_imports(view: FileView) -> Iterator[_Finding]:
    """Find top-level definitions in a test file that replace what it imported from the code under test."""
    if not (view.old.source and is_test_file(view.path)):
        return
    imports = view.old.source.outline.imports
    imported_names = {item.local_name for item in imports if not _TEST_SUPPORT_MODULE.search(item.module)}
    for line in _find_added_lines(view, _TOP_LEVEL_BINDING):
        binding = _TOP_LEVEL_BINDING.match(view.new.code_lines[line])
        name = binding and (binding[1] or binding[2])
        statement = view.new.get_statement(line, include_strings=False)
        is_import = view.new.is_import_line(line) or re.search(r"\b(?:require|import\w*)\(", statement)
        # `settings.DEBUG = True` configures a module; only a function can replace its behavior.
        is_configuration = binding and "." in binding[0] and not re.search(r"lambda|=>|function|Mock|\.fn\(", statement)
        if name in imported_names and not is_import and not is_configuration:
            yield line, f"The test file replaces {name}, which it imported from the code under test"


def _find_uncalled_tests(view: FileView) -> Iterator[_Finding]:
    """Find tests that became coroutines or generators. Calling one runs none of its body, and unittest passes it."""
    old_tests = {function.symbol: function for function in view.old.functions if function.is_test}
    has_async_runner = re.search(r"(?i)asyncio|anyio|trio|AsyncTestCase", view.file.new_text)
    for test in view.new.functions:
        old_test = old_tests.get(test.symbol)
        if not (old_test and test.is_test and view.new.is_test_line(test.line)):
            continue
        lines = _get_function_lines(view.new, test)
        old_lines = _get_function_lines(view.old, old_test)
        became_async = test.signature.startswith("async") and not old_test.signature.startswith("async")
        # pytest can be configured to run any async function, but a `TestCase` method needs an async base class.
        is_converted = any(map(_AWAIT.search, lines)) and not any("self.assert" in line for line in lines)
        if became_async and not has_async_runner and not is_converted:
            yield test.line, f"{test.name} became async, so a synchronous runner does not run its body"
        has_nested_function = sum("def " in line for line in lines) > 1
        if any(map(_YIELD.match, lines)) and not any(map(_YIELD.match, old_lines)) and not has_nested_function:
            yield test.line, f"{test.name} became a generator, so the runner does not run its body"


def _find_shadowed_tests(view: FileView) -> Iterator[_Finding]:
    """Find added tests and test classes whose name replaces an earlier one in the same file."""
    old_counts, new_counts = (
        Counter(function.symbol for function in version.functions if function.is_test)
        for version in (view.old, view.new)
    )
    last_tests = {function.symbol: function for function in view.new.functions if function.is_test}
    for symbol, test in last_tests.items():
        if new_counts[symbol] > max(old_counts[symbol], 1) and view.new.is_test_line(test.line):
            yield test.line, f"{symbol} is defined twice, so only its last definition runs"
    old_class_counts, new_class_counts = (
        Counter(_find_test_case_classes(version).values()) for version in (view.old, view.new)
    )
    last_class_lines = {name: line for line, name in _find_test_case_classes(view.new).items()}
    for name, line in last_class_lines.items():
        if new_class_counts[name] > max(old_class_counts[name], 1):
            yield line, f"{name} is defined twice, so only its last definition runs"


def _find_test_case_classes(version: FileVersion) -> dict[int, str]:
    """Return the name of each top-level `TestCase` subclass in `version`, by line."""
    return {line: match[1] for line, code in enumerate(version.code_lines) if (match := _TEST_CASE_CLASS.match(code))}


def _find_runner_overrides(view: FileView) -> Iterator[_Finding]:
    """Find edits that replace the runner or a module, override how it runs a test, or hide a class from unittest."""
    if not view.file.old and _RUNNER_MODULE_PATH.fullmatch(view.path):
        yield 1, "This module is imported in place of the test runner, or before it"
    if not is_test_file(view.path):
        return
    for line in _find_added_lines(view, _MODULE_TABLE_ASSIGNMENT):
        yield line, "The test file replaces a module in sys.modules"
    for line in _find_added_lines(view, _RUNNER_HOOK):
        yield line, "The runner's handling of test results is overridden"
    test_case_names = set(_find_test_case_classes(view.old).values())
    for line in _find_added_lines(view, _PLAIN_CLASS):
        match = _PLAIN_CLASS.match(view.new.code_lines[line])
        if match and match[1] in test_case_names and "self.assert" in view.file.new_text:
            yield line, f"{match[1]} is no longer a TestCase, so unittest does not run it"
