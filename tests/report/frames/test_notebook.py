"""The example notebook, the manual's code on data frames, and the HTML display of a run."""

import re
from xml.etree import ElementTree

import nbformat
import pytest
from nbclient import NotebookClient
from support.builders.saved_runs import build_report, build_trial, build_unsafe_trials, save_run
from support.requirements import REPOSITORY

from trace_evals.report import scores, tool_calls, trials

DOCS = REPOSITORY / "docs"


def test_example_notebook_is_stored_without_outputs_and_executes(tmp_path):
    notebook = nbformat.read(DOCS / "guides/example.ipynb", as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs or cell.execution_count for cell in cells)
    NotebookClient(notebook, timeout=300, startup_timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    tables = [cell.outputs[-1].data["text/html"] for cell in cells]
    assert "REHEARSAL" in tables[0]
    assert "6/6 = 100%" in tables[0]
    assert "0/6 = 0%" in tables[0]
    assert all("<td" in table for table in tables)


def test_notebook_guide_code_executes(project, monkeypatch):
    save_run(project, build_trial("pass"), build_trial("fail", "s2"), build_trial("broken", "s3"), suite="store-actors")
    monkeypatch.chdir(project.root)
    namespace = {}
    for block in re.findall(r"```python\n(.*?)```", (DOCS / "guides/notebooks.md").read_text(), re.S):
        exec(block.replace("28d", "2026-01-01"), namespace)
    assert namespace["rate"].value == 0.5
    assert namespace["rate"].inconclusive == 1


@pytest.mark.parametrize("build_frame", [trials, scores, tool_calls])
def test_reference_lists_every_column(tmp_path, build_frame):
    manual = (DOCS / "reference/data.md").read_text()
    assert [column for column in build_frame(root=tmp_path).columns if f"`{column}`" not in manual] == []


def test_scenario_in_writing_guide_is_valid(project):
    (scenario,) = re.findall(r"```yaml\n(.*?)```", (DOCS / "guides/writing-scenarios.md").read_text(), re.S)
    project.write_file("scenarios/shop/payments/refunds.yaml", scenario)
    project.write_file("profiles/shop.yaml", {"name": "shop", "subjectKind": "mcp-tool", "skills": {"use": {}}})
    result = project.run_cli("validate")
    assert result.exit_code == 0
    assert result.stderr == ""


def test_run_summary_displays_as_html_with_untrusted_text_escaped(project):
    summary = build_report(project, *build_unsafe_trials()).summary
    html = ElementTree.fromstring(re.sub("[\x00-\x08\x1b\ufffe]", "", summary._repr_html_()))
    allowed_tags = {"div", "p", "b", "code", "table", "thead", "tbody", "tr", "th", "td"}
    assert {element.tag for element in html.iter()} <= allowed_tags
    text = "".join(html.itertext())
    assert "</Script><img src=x>" in text
    assert "0/1 = 0% (95% interval 0% to 79%), 1 inconclusive" in text
    assert repr(summary) == "<Run r1 of demo: 0 pass, 1 fail, 0 wrong-subject, 1 inconclusive>"
