"""The coverage stage: determines which added lines the policy's coverage command executed."""

import posixpath
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable

from ...models.stages import CoverageStage, FileCoverage
from ...syntax.changes import parse_changed_file
from ...syntax.nodes import get_start_line
from ...syntax.parser import ParsedSource
from ...vcs.diff import Change, ChangedFile
from ...vcs.file_types import is_source_file, is_test_file
from ..command_runner import CommandRun
from ..coverage_formats import CoverageSpan, parse_coverage_report
from ..sandbox_files import MAX_REPORT_BYTES

_NON_EXECUTABLE_LINE = re.compile(r"\W*(?:(?:else|try|finally)\W*)?")


class _PathResolver:
    """Maps the file names in a coverage report to paths in the candidate commit of `change`."""

    def __init__(self, change: Change) -> None:
        repository = change.repository
        commit = change.revisions.head
        self._tree = repository.read_tree(commit)
        self._paths_by_basename: defaultdict[str, list[str]] = defaultdict(list)
        for path in self._tree:
            self._paths_by_basename[posixpath.basename(path)].append(path)
        self._directories_by_prefix = {f"{repository.root}/": ""}
        for path in self._paths_by_basename["go.mod"]:
            if match := re.search(rb'(?m)^module\s+"?([^\s"]+)', repository.read_file(commit, path) or b""):
                module = match[1].decode(errors="replace")
                self._directories_by_prefix[f"{module}/"] = path.removesuffix("go.mod")

    def resolve_path(self, name: str) -> str:
        name = posixpath.normpath(name)
        if prefixes := [prefix for prefix in self._directories_by_prefix if name.startswith(prefix)]:
            prefix = max(prefixes, key=len)
            return self._directories_by_prefix[prefix] + name.removeprefix(prefix)
        # A command that ran in a subdirectory reports paths relative to that directory.
        matches = [path for path in self._paths_by_basename[posixpath.basename(name)] if path.endswith(f"/{name}")]
        return matches[0] if name not in self._tree and len(matches) == 1 else name


def measure_coverage(change: Change, run: CommandRun) -> CoverageStage:
    """Map the coverage report that `run` wrote to the added lines of `change`."""
    stage = CoverageStage(check_id=run.check.id)
    if run.report is None:
        max_megabytes = MAX_REPORT_BYTES >> 20
        stage.not_run = (
            f"the command {run.check.reason} and wrote no report of up to {max_megabytes} MB to {{coverage_out}}"
        )
        return stage
    report = parse_coverage_report(run.report)
    if report is None:
        stage.not_run = "the report is not a Go profile, LCOV, Cobertura XML, coverage.py JSON or Istanbul JSON"
        return stage
    stage.format = report.format
    spans_by_path = _group_spans_by_path(report.spans, change)
    for file in change.files:
        if file.added and is_source_file(file.path) and not is_test_file(file.path):
            _measure_file(stage, file, spans_by_path.get(file.path, []))
    return stage


def _group_spans_by_path(spans: Iterable[CoverageSpan], change: Change) -> dict[str, list[CoverageSpan]]:
    resolver = _PathResolver(change)
    paths_by_name: dict[str, str] = {}
    spans_by_path: defaultdict[str, list[CoverageSpan]] = defaultdict(list)
    for span in spans:
        if span.file not in paths_by_name:
            paths_by_name[span.file] = resolver.resolve_path(span.file)
        spans_by_path[paths_by_name[span.file]].append(span)
    return spans_by_path


def _find_executable_added_lines(file: ChangedFile, source: ParsedSource | None) -> list[int]:
    if source is None:
        return [line.number for line in file.added if not _NON_EXECUTABLE_LINE.fullmatch(line.text)]
    return [
        line.number
        for line in file.added
        if not _NON_EXECUTABLE_LINE.fullmatch(source.code_lines[line.number - 1])
        and line.number not in source.test_lines
    ]


def _find_statement_start(source: ParsedSource, line: int) -> int:
    """Return the first line of the statement that contains `line`."""
    text = source.code_lines[line - 1]
    point = (line - 1, len(text) - len(text.lstrip()))
    node = source.root.descendant_for_point_range(point, point)
    while node and not node.type.endswith(("_statement", "_declaration", "_definition")):
        node = node.parent
    return get_start_line(node) if node else line


def _measure_file(stage: CoverageStage, file: ChangedFile, spans: list[CoverageSpan]) -> None:
    """Add the coverage of `file` to `stage`, given the report's `spans` for it."""
    _, source = parse_changed_file(file)
    added_lines = _find_executable_added_lines(file, source)
    if not spans:
        has_changed_function = any(
            bisect_left(added_lines, function.line) < bisect_right(added_lines, function.end_line)
            for function in (source.outline.functions if source else [])
        )
        if has_changed_function:
            stage.left_out.append(f"{file.path} is not in the report: it was never loaded, or is not measured")
        return
    line_count = file.new_text.count("\n") + 1
    was_executed: dict[int, bool] = {}
    for span in spans:
        for line in range(max(span.first_line, 1), min(span.last_line, line_count) + 1):
            was_executed[line] = span.was_executed or was_executed.get(line, False)
    if source and stage.format != "go":
        # These formats list only the first line of a statement, so its other lines inherit that result.
        start_lines = {line: _find_statement_start(source, line) for line in added_lines if line not in was_executed}
        was_executed |= {line: was_executed[start] for line, start in start_lines.items() if start in was_executed}
    executed = [line for line in added_lines if was_executed.get(line) is True]
    not_executed = [line for line in added_lines if was_executed.get(line) is False]
    if executed or not_executed:
        stage.files.append(FileCoverage(path=file.path, executed=executed, not_executed=not_executed))
