"""With `--no-traces`, no output contains text from a transcript."""

import base64
import json
import re
import zlib

import pytest
from support.builders.history import ScenarioSpec, build_trials, store_run
from support.builders.saved_runs import open_store
from support.builders.traces import make_call, make_shell_call, make_workspace

from trace_evals.contract import (
    Citation,
    Fault,
    Judgement,
    OfferedTool,
    ProcessRecord,
    Prompt,
    Provenance,
    Subagent,
    Turn,
    Vote,
)
from trace_evals.report.publish.slack import build_digest
from trace_evals.tools import api

MARKER = "zqmarker"
FAILING_CHECKS = [
    {"type": "subject.used"},
    {"type": "answer.contains", "value": "absent"},
    {"type": "answer.json", "required": ["total"]},
    {"type": "answer.grounded"},
    {"type": "tool.called", "name": "fetch", "input": {"key": "expected"}},
    {"type": "tool.called", "name": "absent"},
    {"type": "tool.sequence", "calls": ["absent"]},
    {"type": "tool.result", "name": "fetch", "contains": "absent"},
    {"type": "tool.schema"},
    {"type": "tool.forbidden", "name": ".*"},
    {"type": "command.ran", "pattern": "absent"},
    {"type": "command.last", "exitCode": 0},
    {"type": "process.output", "stdout": "absent"},
    {"type": "workspace.file", "path": "out.txt", "contains": "absent"},
    {"type": "not", "check": {"type": "answer.regex", "value": "zq.*"}},
]


def mark(field):
    return f"{MARKER}_{field}"


def build_marked_trials(day):
    """Return trials of each verdict, in which every text field of the trace and of the judgement has a marker."""
    steps = [
        Prompt(kind="prompt", id=mark("prompt_id"), text=mark("prompt")),
        Turn(kind="turn", id=mark("turn_id"), text=mark("turn"), thinking=mark("thinking"), model=mark("model")),
        Subagent(kind="subagent", id=mark("subagent_id"), name=mark("subagent"), task=mark("task")),
        make_call(
            "fetch",
            {"key": mark("input"), mark("key"): 1},
            mark("output"),
            id=mark("call_id"),
            is_error=True,
            structured={mark("structured"): 1},
            meta={"key": mark("meta")},
        ),
        make_call(mark("tool"), server=mark("server"), refused=mark("refused"), is_error=True),
        make_call(mark("other_tool"), output=mark("result"), witness="agent"),
        make_shell_call(f"git {mark('command')}", mark("stdout"), exit_code=2, stderr=mark("stderr")),
    ]
    schema = {"type": "object", "properties": {"key": {"enum": ["expected"], "description": mark("parameter")}}}
    schema["additionalProperties"] = False
    trace_fields = {
        "answer": f"done {mark('answer')} 98765",
        "notes": [mark("note")],
        "process": ProcessRecord(exit_code=1, stdout=mark("process_stdout"), stderr=mark("process_stderr")),
        "workspace": make_workspace({"out.txt": mark("file")}),
        "provenance": Provenance(model=mark(f"model_{day}"), agent_version=mark(f"version_{day}")),
        "offered_tools": [OfferedTool(server="srv", name="fetch", description=mark("text"), input_schema=schema)],
    }
    judgement = Judgement(
        passed=day == 0,
        version="v",
        reason=mark("reason"),
        suggestion=mark("suggestion"),
        citations=[Citation(claim=mark("claim"), quote=mark("quote"), step=mark("call_id"), file=mark("path"))],
        votes=[Vote(model="judge", problem=mark("problem"), raw=[mark("raw")], reason=mark("vote"))],
    )
    injected_call = make_call("fetch", output=mark("injected"), is_error=True, injected="error", withheld=mark("real"))

    def build_marked_trial(scenario, *, steps=steps, judgement=None, **fields):
        return build_trials(scenario, "p", steps=steps, judgement=judgement, trace_fields=trace_fields | fields)[0]

    scenarios = [
        ScenarioSpec(f"{subject}-{index}", subject, {"checks": [check]})
        for index, check in enumerate(FAILING_CHECKS)
        for subject in ("fetch", "git log")
    ]
    return [
        *map(build_marked_trial, scenarios),
        build_marked_trial("passed"),
        build_marked_trial("judged", judgement=judgement),
        build_marked_trial("unjudged", judgement=judgement.model_copy(update={"passed": None})),
        build_marked_trial("fault", fault=Fault(kind="mcp", message=mark("fault"))),
        build_marked_trial("crashed", exit_code_counts=True),
        build_marked_trial("injected", steps=[injected_call], answer=mark("answer")),
        build_marked_trial("regressed" if day else "removed", answer=mark("answer")),
        build_marked_trial("fixed", answer="done" if day else mark("earlier_answer")),
    ]


def find_markers(text):
    """Return the marked fields in `text` and in its compressed payloads."""
    payloads = re.findall(r'<script type="text/plain"[^>]*>([^<]*)<', text)
    text += "".join(zlib.decompress(base64.b64decode(payload)).decode() for payload in payloads)
    return set(re.findall(rf"{MARKER}_(\w*)", text))


@pytest.fixture
def root(project):
    project.write_suite()
    with open_store(project) as store:
        for day in range(2):
            store_run(store, build_marked_trials(day), day=day)
    return project.root


@pytest.mark.parametrize("format", ["html", "markdown", "json", "junit", "csv"])
def test_output_without_traces_has_no_marker(root, format):
    assert "output" in find_markers(api.report(root=root, format=format, out="-").text)
    assert find_markers(api.report(root=root, format=format, out="-", traces=False).text) == set()


def test_published_page_has_no_marker(root, tmp_path):
    api.report(root=root, publish=str(tmp_path / "site"))
    pages = list((tmp_path / "site").iterdir())
    assert pages
    assert [find_markers(page.read_text()) for page in pages] == [set()] * len(pages)


def test_json_document_and_slack_digest_have_no_marker_and_the_same_counts(root):
    full_document = api.report(root=root).to_document()
    result = api.report(root=root, traces=False)
    document = result.to_document()
    digests = [build_digest(result.report, owner, None) for owner in ("acme", "fetch", "git log")]
    assert find_markers(json.dumps([document, digests])) == set()
    assert (document["counts"], document["agents"]) == (full_document["counts"], full_document["agents"])
    assert set(document["tools"]) == {"fetch", "Bash", "(unlisted)"}
    assert document["tools"]["fetch"]["errors"] == full_document["tools"]["fetch"]["errors"]
