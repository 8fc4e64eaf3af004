"""The diagnosis of planted defects, from the run to each output format."""

import json
import os

import pytest
from support.planted_defects import DEFECTS, run_planted_defects
from support.project import INHERITED_VARIABLES, Project

from trace_evals.contract.results.diagnosis_text import get_diagnosis
from trace_evals.report.formats.terminal import render_plain_text
from trace_evals.report.publish.slack import build_digest
from trace_evals.tools import api
from trace_evals.tools.cli.output.summary import format_summary


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("planted") / "project")
    # The environment is otherwise isolated only for the duration of each test.
    with pytest.MonkeyPatch.context() as monkeypatch:
        for name in set(os.environ) - set(INHERITED_VARIABLES):
            monkeypatch.delenv(name)
        monkeypatch.setenv("HOME", str(project.root))
        run_planted_defects(project)
        yield project.root


@pytest.fixture(scope="module")
def result(root):
    return api.report(root=root, format="markdown")


@pytest.fixture(scope="module")
def groups(result):
    return {group.subject: group for group in result.report.fix_first}


def test_planted_defects_get_their_cause_parameter_and_other_tool(result):
    diagnoses = {trial.scenario: get_diagnosis(trial) for trial in result.report.summary.trials}
    misdiagnosed = {
        defect.name: diagnosis.cause
        for defect in DEFECTS
        if (diagnosis := diagnoses[defect.name])
        and (diagnosis.cause, diagnosis.parameter, diagnosis.other_tool)
        != (defect.cause, defect.parameter, defect.other_tool)
    }
    assert all(diagnoses.values())
    assert misdiagnosed == {"stale_value": "unknown", "opaque_error": "server-error"}
    assert len(misdiagnosed) <= 0.1 * len(DEFECTS)


def test_every_failed_check_and_diagnosis_cites_a_step_of_the_trace(result, root):
    trials = result.report.summary.trials
    for trial, trace in zip(trials, api.traces(trials, root=root), strict=True):
        step_ids = {"answer", *(step.id for step in trace.steps)}
        assert {check.failed_step for check in trial.checks if check.status == "fail"} <= step_ids
        assert set() < set(trial.diagnosis.steps) <= step_ids


def test_only_injected_faults_have_no_owner(groups):
    assert {name for name, group in groups.items() if group.fix_owner != "team"} == {"rate_limit", "emptied"}
    areas = {name: groups[name].fix_area for name in ("enum_value", "crash", "find_order", "stale_value")}
    assert list(areas.values()) == ["input-schema", "error-messages", "discoverability", None]


@pytest.mark.parametrize("subject", ["enum_value", "nested_value"])
def test_invalid_argument_shows_values_and_description(groups, subject):
    evidence = dict(groups[subject].evidence)
    assert evidence["Sent"] in ('"pending"', '"new"')
    assert evidence["Accepted"] == '"open", "closed"'
    assert evidence["Parameter description"] == "The state of the order."


def test_confusion_shows_both_descriptions(groups):
    assert groups["find_order"].headline == "The agent used search_archive instead of find_order."
    assert groups["find_order"].evidence == [
        ("Description of find_order", "Gets data."),
        ("Description of search_archive", "Search for an order and its total."),
    ]


def test_all_formats_show_the_same_diagnosis(result):
    report = result.report
    group = report.fix_first[0]
    outputs = [
        result.text,
        render_plain_text(report),
        format_summary(report.summary),
        json.dumps(build_digest(report, "team", None)),
        json.dumps(result.to_document()["fix_first"]),
        json.dumps(result.to_document()["trials"]),
    ]
    for output in outputs:
        assert group.headline in output
        assert all(text in output for _, text in group.evidence)
