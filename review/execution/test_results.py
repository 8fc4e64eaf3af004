"""Parsers for test results: the injected reporters' JSON lines, `go test -json`, Jest and Vitest JSON, JUnit XML."""

from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

from ...contract import is_object, parse_json
from ..models.command_results import TEST_OUTCOMES, ReportedTest, TestOutcome

# A test whose last action is `run` never finished.
_GO_OUTCOMES: dict[str, TestOutcome] = {"run": "error", "pass": "passed", "fail": "failed", "skip": "skipped"}
_JEST_OUTCOMES: dict[str, TestOutcome] = {"passed": "passed", "failed": "failed"}
_JUNIT_OUTCOMES: dict[str, TestOutcome] = {"error": "error", "failure": "failed", "skipped": "skipped"}


def parse_json_lines(data: bytes) -> Iterator[dict[str, Any]]:
    """Yield each line of `data` that is a JSON object, and skip all other lines."""
    for line in data.splitlines():
        if line.startswith(b"{") and is_object(row := parse_json(line)):
            yield row


def parse_test_results(data: bytes) -> list[ReportedTest] | None:
    """Parse the test results in `data`, or return None if the format is not recognized.

    The code under review can write to the results file, so `data` may have any structure.
    """
    try:
        if data.lstrip().startswith(b"<"):
            return list(_parse_junit(ElementTree.fromstring(data)))
        if is_object(document := parse_json(data)) and "testResults" in document:
            return list(_parse_jest(document))
        rows = list(parse_json_lines(data))
        if any("Action" in row for row in rows):
            return _parse_go_events(rows)
        if data and not rows:
            return None
        return _parse_injected_rows(rows)
    except ElementTree.ParseError, AttributeError, LookupError, TypeError, ValueError:
        return None


def extract_go_output(data: bytes) -> bytes:
    """Return the text output that the `go test -json` events in `data` contain."""
    return "".join(str(event.get("Output", "")) for event in parse_json_lines(data)).encode()


def _parse_injected_rows(rows: list[dict[str, Any]]) -> list[ReportedTest]:
    """Combine each test's rows: one for its start, and one for each phase or subtest. The first failure is final."""
    results: dict[str, ReportedTest] = {}
    failed_names: set[str] = set()
    for row in rows:
        name = row["name"]
        outcome = row["outcome"]
        if name in failed_names:
            continue
        if outcome in TEST_OUTCOMES:
            results[name] = ReportedTest(name=name, outcome=outcome, message=row["message"])
        else:
            results[name] = ReportedTest(name=name, outcome="error", message="the test started but never finished")
        if outcome in ("failed", "error"):
            failed_names.add(name)
    return list(results.values())


def _parse_go_events(events: list[dict[str, Any]]) -> list[ReportedTest]:
    outcomes: dict[tuple[str, str], TestOutcome] = {}
    output_lines: dict[tuple[str, str], list[str]] = {}
    for event in events:
        # A successful benchmark has no end event.
        if "Test" not in event or (event["Test"].startswith("Benchmark") and event["Action"] != "fail"):
            continue
        key = (event.get("Package", ""), event["Test"])
        if event["Action"] in _GO_OUTCOMES:
            outcomes[key] = _GO_OUTCOMES[event["Action"]]
            continue
        line = event.get("Output", "").strip()
        if not line.startswith(("=== ", "--- ")):
            output_lines.setdefault(key, []).append(line)
    results: list[ReportedTest] = []
    for (package, name), outcome in outcomes.items():
        message = "" if outcome == "passed" else " ".join(output_lines.get((package, name), ()))
        results.append(ReportedTest(name=name, outcome=outcome, message=message))
    return results


def _parse_jest(report: dict[str, Any]) -> Iterator[ReportedTest]:
    for file in report["testResults"]:
        tests = file["assertionResults"]
        if file["status"] == "failed" and not any(test["status"] == "failed" for test in tests):
            yield ReportedTest(name=file["name"].rpartition("/")[2], outcome="error", message=file.get("message", ""))
        for test in tests:
            yield ReportedTest(
                name=" > ".join([*filter(None, test["ancestorTitles"]), test["title"]]),
                outcome=_JEST_OUTCOMES.get(test["status"], "skipped"),
                message="".join(test.get("failureMessages") or ()).partition("\n    at ")[0],
            )


def _parse_junit(root: ElementTree.Element) -> Iterator[ReportedTest]:
    for case in root.iter("testcase"):
        name = ".".join(filter(None, (case.get("classname"), case.get("name"))))
        result = next((element for tag in _JUNIT_OUTCOMES for element in case.findall(tag)), None)
        if result is None:
            yield ReportedTest(name=name, outcome="passed")
        else:
            yield ReportedTest(name=name, outcome=_JUNIT_OUTCOMES[result.tag], message=result.get("message", ""))
