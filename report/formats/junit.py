"""A run as JUnit XML, with a test suite for each agent and a test case for each trial."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ...contract import AgentSummary, Run, RunSummary, TrialResult
from ...contract.formatting import escape_unprintable, format_excerpt
from ...contract.results.diagnosis_text import describe_failure
from ...contract.results.summary_text import build_agent_rows, format_verdict, list_caveats
from .common import get_start_time

_TAG_BY_COUNT_ATTRIBUTE = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def render_junit(summary: RunSummary) -> str:
    """Return `summary` as a JUnit XML document."""
    name = summary.run.suite
    if summary.run.rehearsal:
        name += " (rehearsal)"
    if summary.run.replayed:
        name += " (replay)"
    root = Element("testsuites", name=name)
    for agent in summary.agents:
        _add_test_suite(root, f"{name}.{agent.agent}", agent, summary)
    _set_totals(root)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _add_test_suite(root: Element, name: str, agent: AgentSummary, summary: RunSummary) -> None:
    run = summary.run
    suite = _add_element(root, "testsuite", name=name, timestamp=f"{get_start_time(run):%Y-%m-%dT%H:%M:%S}")
    properties = _add_element(suite, "properties")
    notes = [("Note", caveat) for caveat in list_caveats(summary)]
    for label, text in [("Run", run.id), ("Series", run.series), *notes, *build_agent_rows(agent, run)]:
        _add_element(properties, "property", name=label, value=text)
    results = {(result.scenario, result.trial): result for result in summary.every_trial if result.agent == agent.agent}
    for scenario, trial_count in _count_expected_trials(run, agent, results).items():
        for trial_number in range(1, trial_count + 1):
            case_name = f"{scenario} #{trial_number}" if run.repeats > 1 else scenario
            case = _add_element(suite, "testcase", classname=name, name=case_name)
            if result := results.get((scenario, trial_number)):
                _add_outcome(case, result, run)
            else:
                # With `skipped` instead of `error`, an interrupted run would be displayed as passing.
                _add_element(case, "error", type="not-run", message="the run ended before this trial")
    _set_totals(suite)


def _count_expected_trials(run: Run, agent: AgentSummary, finished: Iterable[tuple[str, int]]) -> dict[str, int]:
    """Return the number of test cases for each scenario: the trials it requires, or more if more have `finished`."""
    if run.auto_repeats:
        counts = {scenario: agent.stopping_statuses[scenario].required_trials for scenario in run.scenarios}
    else:
        counts = {scenario: run.get_repeat_count(scenario) for scenario in run.scenarios}
    for scenario, trial_number in finished:
        counts[scenario] = max(counts[scenario], trial_number)
    return counts


def _add_outcome(case: Element, result: TrialResult, run: Run) -> None:
    if result.duration_secs is not None:
        case.set("time", f"{result.duration_secs:.3f}")
    if result.verdict == "pass":
        return
    details = {
        "Problem": describe_failure(result),
        "Subject": result.subject,
        "Owner": result.owner,
        "Fix area": result.fix_area,
        "Suggestion": result.judgement.suggestion if result.judgement else None,
    }
    lines = [*result.reasons, *(f"{label}: {text}" for label, text in details.items() if text)]
    tag = "error" if result.verdict == "inconclusive" else "failure"
    outcome = _add_element(
        case, tag, type=format_verdict(result, run), message=format_excerpt("; ".join(result.reasons))
    )
    outcome.text = escape_unprintable("\n".join(lines))


def _add_element(parent: Element, tag: str, **attributes: str) -> Element:
    return SubElement(parent, tag, {name: escape_unprintable(value) for name, value in attributes.items()})


def _set_totals(element: Element) -> None:
    for attribute, tag in _TAG_BY_COUNT_ATTRIBUTE.items():
        element.set(attribute, str(sum(1 for _ in element.iter(tag))))
    total_seconds = sum(float(case.get("time", 0)) for case in element.iter("testcase"))
    element.set("time", f"{total_seconds:.3f}")
