"""Tests of the API functions that inspect a project: validate, list, schema and doctor."""

import pytest

from trace_evals.contract import UsageError
from trace_evals.tools import api


def test_validate_raises_all_errors_together(project):
    project.write_suite({"promt": "x"}, {"maxTurns": 0}, agent="true")
    with pytest.raises(UsageError) as raised:
        api.validate(root=project.root)
    assert len(raised.value.problems) == 2


def test_list_project_returns_suites_with_errors_and_newest_runs(project):
    project.write_suite({}, {}, agent="echo done")
    run_ids = [api.run(root=project.root).summary.run.id for _ in range(2)]
    project.write_file("profiles/broken.yaml", "name: [")
    listing = api.list_project(limit=1, root=project.root)
    suites = {suite.name: suite for suite in listing.suites}
    assert (len(suites["demo"].tasks), suites["demo"].is_shipped, suites["store-actors"].is_shipped) == (2, False, True)
    assert len(suites["broken"].errors) == 1
    assert [summary.run.id for summary in listing.runs] == run_ids[1:]


@pytest.mark.parametrize(("options", "message"), [({"suite": "broken"}, "broken.yaml"), ({"limit": -1}, "at least 0")])
def test_list_project_raises_for_invalid_named_suite_or_limit(project, options, message):
    project.write_file("profiles/broken.yaml", "name: [")
    with pytest.raises(UsageError, match=message):
        api.list_project(root=project.root, **options)


def test_find_suite_name_uses_fallback_only_without_local_suites(project):
    assert api.find_suite_name(fallback="store-actors", root=project.root) == "store-actors"
    project.write_suite()
    assert api.find_suite_name(fallback="store-actors", root=project.root) == "demo"


def test_get_schema_returns_schema_and_suggests_close_name():
    assert "name" in api.get_schema("profile")["properties"]
    with pytest.raises(UsageError, match="did you mean 'profile'"):
        api.get_schema("profil")


def test_check_environment_reports_keys_without_values_and_fails_only_on_preflight(project, monkeypatch):
    monkeypatch.setenv("APIFY_TOKEN", "made-up-apify-token")
    project.write_suite(agent="echo done", requires=["no-such-tool"])
    report = api.check_environment(root=project.root)
    findings = {finding.name: finding for finding in report.findings}
    assert (report.exit_code, findings["Apify"].ok, findings["Langfuse"].ok) == (0, True, False)
    assert "made-up" not in str(report)

    report = api.check_environment("demo", root=project.root)
    assert report.exit_code == 3 and "no-such-tool" in report.findings[-1].detail
    project.write_suite(agent="echo done")
    assert api.check_environment("demo", root=project.root).findings[-1] == (
        "suite demo",
        True,
        "ready to run with mine",
    )
