"""Parsing of test result and coverage reports."""

import json

from hypothesis import given
from hypothesis import strategies as st

from trace_evals.review.execution.coverage_formats import parse_coverage_report
from trace_evals.review.execution.test_results import parse_test_results

REPORT_KEYS = st.sampled_from(
    ["testResults", "assertionResults", "status", "name", "outcome", "Action", "Test", "meta", "files", "statementMap"]
)
MALFORMED_REPORTS = st.recursive(
    st.none() | st.integers() | REPORT_KEYS,
    lambda children: st.lists(children) | st.dictionaries(REPORT_KEYS, children),
    max_leaves=8,
)


def test_junit_cases_are_parsed_with_qualified_names_and_outcomes():
    report = b"""
        <testsuite>
            <testcase name="a"/>
            <testcase classname="C" name="b"><failure/></testcase>
            <testcase name="c"><skipped/></testcase>
        </testsuite>
    """
    results = [(test.name, test.outcome) for test in parse_test_results(report)]
    assert results == [("a", "passed"), ("C.b", "failed"), ("c", "skipped")]


@given(MALFORMED_REPORTS)
def test_malformed_report_yields_no_passed_test_and_no_coverage(report):
    data = json.dumps(report).encode()
    assert not any(test.outcome == "passed" for test in parse_test_results(data) or ())
    coverage = parse_coverage_report(data)
    assert coverage is None or not coverage.spans
