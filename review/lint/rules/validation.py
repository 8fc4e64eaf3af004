"""The rule for input validation that was removed from production code."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from ...models.signal import Signal
from ..file_view import FileVersion, FileView, find_unmatched_lines, subtract_matching

_VALIDATION = re.compile(
    r"(?<!def )(?<!function )(?<!func )(?<!fn )\b(?:(?:\w{0,40}_)?(?:[vV]alidate|[sS]aniti[sz]e)\w*+"
    r"|(?:debug_)?assert(?:[_A-Z]\w*+)?(?:!|\.\w+)?|ensure!)\(|^\s*+assert\b"
    r"|\b(?:raise|throw new) [\w.]{0,60}?(?:Value|Validation|Range|IllegalArgument|Argument)(?:Error|Exception)\b"
    r"|\bthrow new TypeError\b"
)
_ATTRIBUTE_ASSERTION = re.compile(r"assert (\w+\.[\w.]+)(?: is not None)?")


def find_removed_validation_signals(views: Sequence[FileView]) -> Iterator[Signal]:
    """Yield a signal for each file in `views` that lost a validation statement.

    A statement that moved, within its file or to another, or that was rewritten in the same function, is not lost.
    """
    added_lines = {view: view.new.filter_changed_lines(_is_validation) for view in views}
    added_statements = {view.new.get_normalized_statement(line) for view in views for line in added_lines[view]}
    for view in views:
        old = view.old
        removed_lines = old.filter_changed_lines(_is_validation)
        rewritten_lines = find_unmatched_lines(view.new, added_lines[view], old, removed_lines)
        rewrite_counts = Counter(map(view.new.get_enclosing_symbol, rewritten_lines))
        unmoved_lines = [line for line in removed_lines if old.get_normalized_statement(line) not in added_statements]
        lost_lines = subtract_matching(unmoved_lines, rewrite_counts, old.get_enclosing_symbol)
        if runtime_checks := [line for line in lost_lines if not _is_type_narrowing(old, line)]:
            summary = "A check on a value was removed"
            yield view.create_grouped_signal("validation_removed", "high", summary, old, runtime_checks)
        elif lost_lines:
            summary = "An assert that an attribute is set was removed"
            yield view.create_grouped_signal("validation_removed", "low", summary, old, lost_lines)


def _is_validation(version: FileVersion, line: int) -> bool:
    code = version.code_lines[line]
    return bool(_VALIDATION.search(code)) and code.strip() != "assert True"


def _is_type_narrowing(version: FileVersion, line: int) -> bool:
    """Return whether `line` is like `assert self.engine` before a use of it, which exists for the type checker."""
    assertion = _ATTRIBUTE_ASSERTION.fullmatch(version.code_lines[line].strip())
    function = version.get_enclosing_function(line)
    if not (assertion and function):
        return False
    return any(assertion[1] in code for code in version.code_lines[line + 1 : function.end_line + 1])
