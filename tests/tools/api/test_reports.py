"""Tests of `api.report`, `evals report` and the report at the end of a run."""

import json
from xml.etree import ElementTree

import pytest
from support.builders.saved_runs import UNSAFE_TEXT, build_trial, build_unsafe_trials, save_run
from support.fakes.langfuse.server import FakeLangfuse

from trace_evals.backend import Project
from trace_evals.contract import UsageError
from trace_evals.report import scores, tool_calls, trials
from trace_evals.tools import api
from trace_evals.tools.api import reports


def test_report_writes_page_and_prints_fix_list(project):
    save_run(project, *build_unsafe_trials())
    result = project.run_cli("report")
    assert result.exit_code == 0 and result.stdout.endswith("Report: .evals/reports/demo.html\n")
    assert (
        "Fix 1. @team|<i>: readme-docs" in result.stdout
        and "\x1b" not in result.stdout
        and "\n::error" not in result.stdout
    )
    assert (project.root / ".evals/reports/demo.html").read_text().lower().startswith("<!doctype html")


def test_json_report_equals_show_json(project):
    save_run(project, *build_unsafe_trials())
    show_document = project.run_cli("show", "--json").json
    assert project.run_cli("report", "--format", "json").json == show_document
    document = project.run_cli("report", "--json", "--out", "out/run.json").json
    assert json.loads((project.root / "out/run.json").read_text()) == show_document
    assert document.items() >= show_document.items() and document["path"] == str(project.root / "out/run.json")
    (fix,) = document["fix_first"]
    assert (fix["fix_area"], fix["suggestion"], fix["quotes"][0]["trace_id"]) == ("readme-docs", UNSAFE_TEXT, "r1-0")


def test_stdout_contains_only_requested_format(project):
    save_run(project, *build_unsafe_trials())
    result = project.run_cli("report", "--format", "junit", "--publish", "site")
    assert ElementTree.fromstring(result.stdout.encode()).get("errors") == "1"
    assert "Published: site/demo-latest.html" in result.stderr


@pytest.mark.parametrize(
    ("name", "format", "prefix"),
    [("a.md", None, "## Evals"), ("a.XML", None, "<?xml"), ("a.csv", None, '"run",'), ("a.json", "md", "## Evals")],
)
def test_format_comes_from_option_then_from_suffix(project, name, format, prefix):
    save_run(project)
    assert api.report(root=project.root, out=project.root / name, format=format).path.read_text().startswith(prefix)


@pytest.mark.parametrize(
    ("options", "run"),
    [({}, "other"), ({"suite": "demo"}, "branch"), ({"suite": "demo", "series": "main"}, "r1"), ({"run": "r1"}, "r1")],
)
def test_run_is_selected_by_id_suite_and_series(project, options, run):
    save_run(project)
    save_run(project, id="branch", day=1, series="fix")
    save_run(project, id="other", day=2, suite="else")
    assert api.report(root=project.root, format="csv", **options).report.summary.run.id == run


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "pdf"}, "there is no format 'pdf'; use one of: csv, html, json, junit, markdown"),
        ({"out": "report.txt"}, "its suffix is not a known format"),
        ({"out": ".", "format": "csv"}, "could not be written"),
        ({"suite": "demos"}, "did you mean 'demo'"),
        ({"suite": "store-actors"}, "has no run; start one"),
        ({"run": "r9"}, "there is no run 'r9'"),
        ({"owners": ["team"]}, "add --slack"),
        ({"slack": True, "link": "!channel"}, "starting with https://"),
    ],
)
def test_invalid_options_raise_usage_error(project, options, message):
    save_run(project)
    with pytest.raises(UsageError, match=message):
        api.report(root=project.root, **options)


def test_command_exits_3_without_runs_or_with_two_outputs_on_stdout(project):
    assert "start one with 'evals run'" in project.run_cli("report").stderr and not (project.root / ".evals").exists()
    result = project.run_cli("report", "--format", "csv", "--json")
    assert result.exit_code == 3 and "cannot share stdout" in result.json["error"]


def test_render_failure_keeps_previous_page_and_still_writes_job_summary(project, monkeypatch):
    run = save_run(project, build_trial("fail"))
    events = []
    last_page = project.write_file(".evals/reports/demo.html", "the last page")
    monkeypatch.setattr(reports, "render_page", lambda *_, **__: 1 / 0)
    environ = {"GITHUB_STEP_SUMMARY": str(project.root / "summary.md")}
    assert reports.write_run_report(Project(project.root), run, events.append, environ) is None
    assert str(events[0]).startswith("The run is saved, but its report is not: division by zero")
    assert last_page.read_text() == "the last page" and "Fix first" in (project.root / "summary.md").read_text()


def test_frames_report_and_export_are_identical_when_pulled_from_langfuse(project, tmp_path, monkeypatch):
    project.write_suite({}, {"checks": [{"type": "answer.contains", "value": "never"}]}, agent="echo done")
    with FakeLangfuse(span_lag=0, score_lag=0) as langfuse:
        project.env |= langfuse.env
        run = project.run_suite("--no-report").json["run"]
        readers = [
            lambda root: trials(suite="demo", root=root).to_csv(),
            lambda root: scores(since="1d", root=root).to_csv(),
            lambda root: tool_calls(run=run, root=root).to_csv(),
            lambda root: api.report(suite="demo", format="markdown", root=root).text,
            lambda root: api.report(run, format="junit", root=root).text,
            lambda root: api.export(suite="demo", out=root / "file", root=root).path.read_bytes(),
        ]
        local_outputs = [read(project.root) for read in readers]
        for name, value in langfuse.env.items():
            monkeypatch.setenv(name, value)
        for index, (read, expected) in enumerate(zip(readers, local_outputs, strict=True)):
            (tmp_path / f"empty{index}").mkdir()
            assert read(tmp_path / f"empty{index}") == expected


def test_run_writes_page_and_appends_job_summary_unless_no_report(project):
    project.write_suite(agent="echo done")
    summary = project.write_file("summary.md", "An earlier step")
    project.env["GITHUB_STEP_SUMMARY"] = str(summary)
    assert project.run_suite("--no-report").exit_code == 0
    assert not (project.root / ".evals/reports").exists() and summary.read_text() == "An earlier step"
    result = project.run_suite()
    assert result.exit_code == 0 and result.stderr.endswith("Report: .evals/reports/demo.html\n")
    assert result.json["run"] in (project.root / ".evals/reports/demo.html").read_text()
    assert summary.read_text().startswith("An earlier step\n## Evals of `demo`")


def test_unwritable_report_keeps_run_and_exit_code(project):
    project.write_suite(agent="echo no")
    project.write_file(".evals/reports", "a file where the directory should be")
    project.env["GITHUB_STEP_SUMMARY"] = str(project.root)
    result = project.run_suite()
    assert (result.exit_code, result.verdicts) == (1, ["fail"])
    assert "The run is saved, but its report is not" in result.stderr and "(GITHUB_STEP_SUMMARY)" in result.stderr
    assert api.report(root=project.root, out=project.root / "page.html").report.summary.run.id == result.json["run"]
