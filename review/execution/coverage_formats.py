"""Parsers that convert coverage reports to a common list of line spans."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from xml.etree import ElementTree

from ...contract import is_object, parse_json

_GO_BLOCK = re.compile(r"^(.+):(\d+)\.\d+,(\d+)\.\d+ (\d+) (\d+)\r?$", re.MULTILINE)
_LCOV_RECORD = re.compile(r"^(?:SF:(.+?)|DA:(\d+),(-?\d+).*?)[ \t\r]*$", re.MULTILINE)


class CoverageSpan(NamedTuple):
    """An inclusive range of lines, and whether it was executed."""

    file: str
    """The file name as it appears in the report."""
    first_line: int
    last_line: int
    was_executed: bool


class CoverageReport(NamedTuple):
    """A parsed coverage report."""

    format: str
    spans: list[CoverageSpan]


def parse_coverage_report(data: bytes) -> CoverageReport | None:
    """Parse the coverage report in `data`, or return None if the format is not recognized."""
    text = data.decode("utf-8-sig", "replace").lstrip()
    try:
        if text.startswith("mode:"):
            return CoverageReport("go", list(_parse_go_profile(text)))
        if text.startswith("<"):
            return CoverageReport("cobertura", list(_parse_cobertura(ElementTree.fromstring(text))))
        if is_object(report := parse_json(text)):
            if "meta" in report and "files" in report:
                return CoverageReport("coverage.py", list(_parse_coverage_py(report)))
            return CoverageReport("istanbul", list(_parse_istanbul(report)))
        if re.search(r"(?m)^SF:", text):
            return CoverageReport("lcov", list(_parse_lcov(text)))
    except ElementTree.ParseError, AttributeError, LookupError, TypeError, ValueError:
        return None
    return None


def _parse_go_profile(text: str) -> Iterator[CoverageSpan]:
    for file, first_line, last_line, statement_count, hit_count in _GO_BLOCK.findall(text):
        if int(statement_count):
            yield CoverageSpan(file, int(first_line), int(last_line), int(hit_count) > 0)


def _parse_lcov(text: str) -> Iterator[CoverageSpan]:
    current_file = ""
    for file, line, hit_count in _LCOV_RECORD.findall(text):
        if file:
            current_file = file
        else:
            yield CoverageSpan(current_file, int(line), int(line), int(hit_count) > 0)


def _parse_cobertura(root: ElementTree.Element) -> Iterator[CoverageSpan]:
    # A file name is relative to one of the source directories. The report does not say which, so all are tried.
    directories = [source.text.strip() for source in root.iter("source") if source.text] or [""]
    for class_element in root.iter("class"):
        files = [posixpath.join(directory, class_element.attrib["filename"]) for directory in directories]
        for line_element in class_element.iter("line"):
            line = int(line_element.attrib["number"])
            for file in files:
                yield CoverageSpan(file, line, line, int(line_element.attrib["hits"]) > 0)


def _parse_coverage_py(report: dict[str, Any]) -> Iterator[CoverageSpan]:
    for file, file_report in report["files"].items():
        for key, was_executed in (("executed_lines", True), ("missing_lines", False)):
            for line in map(int, file_report[key]):
                yield CoverageSpan(file, line, line, was_executed)


def _parse_istanbul(report: dict[str, Any]) -> Iterator[CoverageSpan]:
    for file, file_report in report.items():
        for statement_id, location in file_report["statementMap"].items():
            line = int(location["start"]["line"])
            yield CoverageSpan(file, line, line, file_report["s"][statement_id] > 0)
