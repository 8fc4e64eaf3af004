"""Rules that apply to a file as a whole."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from ....contract.parsing.globs import is_within_glob
from ...impact.analysis import Impact
from ...models.signal import Severity, Signal
from ...policy.models import Policy
from ...vcs.diff import MAX_FILE_BYTES, ChangedFile
from ...vcs.file_types import (
    get_language,
    get_suffix,
    is_auxiliary_code,
    is_dependency_file,
    is_lock_file,
    is_markup_file,
    is_source_file,
    is_test_file,
)
from ...vcs.git import SUBMODULE_MODE, SYMLINK_MODE
from ..file_view import FileView

type _RuleMatch = tuple[str, Severity, str]
"""The kind, severity and summary of a signal."""

LARGE_CHANGE_LINES = 400
_INFRASTRUCTURE_PATH = re.compile(
    r"(?i)^\.github/(?:workflows|actions)/|dockerfile|\.tf(?:vars)?$"
    r"|(?:^|/)(?:\.gitlab-ci\.yml|(?:docker-)?compose\.ya?ml|Jenkinsfile|Containerfile|\.circleci/config\.yml)$"
)
_TEST_AFFIX = re.compile(r"^test_?|(?:_?tests?|_spec)$")


def find_file_signals(view: FileView, policy: Policy) -> Iterator[Signal]:
    """Yield signals for the path, status and size of `view`. `policy` defines the sensitive paths."""
    file = view.file
    side = "new" if file.new else "old"
    evidence = f"was {file.old_path}" if file.status == "renamed" else ""
    for kind, severity, summary in (*_check_path(file, policy), *_check_content(file), *_check_analysis_limits(view)):
        yield Signal.create(kind, severity, view.path, summary, side=side, evidence=evidence)


def find_untested_file_signals(views: Sequence[FileView], impact: Impact | None) -> Iterator[Signal]:
    """Yield a signal for each source file in `views` that changed without a related test.

    A changed test is related if it has the same directory or stem, or if `impact` shows that it reaches one of the
    file's changed functions.
    """
    test_paths = {
        view.path
        for view in views
        if is_test_file(view.path) or any(map(view.new.is_test_line, view.new.changed_lines))
    }
    test_directories = set(map(_normalize_directory, test_paths))
    test_stems = set(map(_normalize_stem, test_paths))
    functions = impact.functions if impact else []
    reached_paths = {function.path for function in functions if any(test.path in test_paths for test in function.tests)}
    for view in views:
        path = view.path
        if not view.file.new or not is_source_file(path) or is_auxiliary_code(path):
            continue
        has_related_test = (
            path in test_paths
            or path in reached_paths
            or _normalize_directory(path) in test_directories
            or _normalize_stem(path) in test_stems
        )
        if not has_related_test and _has_code_change(view):
            yield Signal.create("no_test_change", "low", path, "The code changed, and no test of it did")


def _check_path(file: ChangedFile, policy: Policy) -> Iterator[_RuleMatch]:
    paths = (file.path, file.old_path)
    if pattern := policy.find_sensitive_pattern(file.path) or policy.find_sensitive_pattern(file.old_path):
        yield "sensitive_path", "high", f"The path fits the sensitive pattern {pattern}"
    if any(map(_is_migration, paths)):
        yield "migration_change", "high", "A migration or SQL file changed"
    if any(_INFRASTRUCTURE_PATH.search(path) and not is_markup_file(path) for path in paths):
        yield "infrastructure_change", "high", "A workflow, image or infrastructure file changed"
    if any(entry and entry.mode == SUBMODULE_MODE for entry in (file.old, file.new)):
        yield "dependency_change", "medium", "A submodule changed, and its contents were not read"
    elif any(map(is_dependency_file, paths)):
        yield "dependency_change", "medium", "A manifest or lock file changed"
    if policy.prepare and any(is_within_glob(pattern, path) for pattern in policy.prepare.inputs for path in paths):
        yield "prepare_input_changed", "medium", "An input of the policy's prepare step changed"


def _check_content(file: ChangedFile) -> Iterator[_RuleMatch]:
    if file.status == "type_changed":
        yield "file_type_change", "high", "It changed between a file, a link and a submodule"
    if file.status == "deleted":
        yield "file_deleted", "medium", "The file was deleted"
    elif file.binary and (not file.old or not file.new or file.old.blob_id != file.new.blob_id):
        yield "binary_change", "medium", "A binary file changed, and was not read"
    changed_line_count = len(file.added) + len(file.removed)
    if changed_line_count > LARGE_CHANGE_LINES and not is_lock_file(file.path):
        yield "large_change", "medium", f"{changed_line_count:,} lines changed"


def _check_analysis_limits(view: FileView) -> Iterator[_RuleMatch]:
    file = view.file
    source = view.new.source
    if not file.new:
        return
    if file.too_large:
        # High for source code, because padding a file would otherwise get any code past the review.
        severity = "high" if is_source_file(file.path) else "medium"
        yield "analysis_limited", severity, f"The file is over {MAX_FILE_BYTES >> 20} MB, and was not read"
    elif file.new.mode == SYMLINK_MODE and is_source_file(file.path):
        yield "analysis_limited", "medium", "The source file is a link, and was not followed"
    elif file.new.is_file and get_language(file.path) and not source:
        yield "analysis_limited", "medium", "The file is too large to parse, so only its lines were read"
    elif source and file.hunks and source.outline.error_line and not _is_parse_error_unrelated(view):
        yield "analysis_limited", "medium", f"The file does not parse at line {source.outline.error_line}"


def _is_parse_error_unrelated(view: FileView) -> bool:
    """Return whether the old version failed to parse too, and no error is on a changed line.

    The grammars do not cover all valid syntax, so such an error says nothing about the change.
    """
    if not (view.old.source and view.new.source and view.old.source.outline.error_line):
        return False
    return not view.new.source.has_error_on_lines(view.new.changed_lines)


def _is_migration(path: str) -> bool:
    if get_suffix(path) == "sql":
        return True
    return "migration" in path.lower() and not is_markup_file(path) and not is_test_file(path)


def _normalize_directory(path: str) -> str:
    """Return "shop" for both `src/shop/a.py` and `tests/shop/b.py`."""
    return "/".join(name for name in path.split("/")[:-1] if name not in ("src", "tests", "test", "__tests__"))


def _normalize_stem(path: str) -> str:
    """Return "cart" for both `cart.py` and `test_cart.py`."""
    return _TEST_AFFIX.sub("", posixpath.basename(path).partition(".")[0].lower()).strip("_")


def _has_code_change(view: FileView) -> bool:
    """Return whether any changed line is more than whitespace, a comment or an import."""
    return any(
        version.uncommented_lines[line].strip() and not version.is_import_line(line)
        for version in (view.old, view.new)
        for line in version.changed_lines
    )
