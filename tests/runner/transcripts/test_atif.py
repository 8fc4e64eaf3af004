"""ATIF export and import: exports follow Harbor's schema, and a round trip keeps everything that grading needs."""

import json
from datetime import datetime
from pathlib import Path

import pytest

from trace_evals.runner.transcripts.atif.writer import to_atif
from trace_evals.tools.api import import_trace

RECORDINGS = Path(__file__).parents[2] / "recordings"
CASES = [
    *(f"claude-code/{name}" for name in ("04-mcp", "07-denied", "09-api-500", "10-sigint", "11-subagent")),
    *(f"codex/{name}" for name in ("02-shell", "11-subagent", "14-code-mode", "12-mcp-required-fails")),
    *("gemini-cli/03-files", "gemini-cli/08-max-turns", "opencode/06-large-shell", "opencode/10-sigterm"),
]
AGENT_STEP_KEYS = {"model_name", "reasoning_content", "tool_calls", "metrics"}


@pytest.fixture
def import_document(project):
    return lambda document: import_trace(project.write_file("atif.json", document), "atif", root=project.root).trace


def assert_keys(node, required, optional=()):
    assert set(required) <= set(node) <= {*required, *optional, "extra"}


def assert_valid_atif(document):
    assert_keys(
        document,
        ["schema_version", "agent", "steps", "trajectory_id"],
        ["session_id", "final_metrics", "subagent_trajectories"],
    )
    assert_keys(document["agent"], ["name", "version"], ["model_name", "tool_definitions"])
    assert [step["step_id"] for step in document["steps"]] == list(range(1, len(document["steps"]) + 1)) != []
    referenced = []
    for step in document["steps"]:
        assert_keys(step, ["step_id", "source", "message"], ["timestamp", "observation", *AGENT_STEP_KEYS])
        assert step["source"] == "agent" or (step["source"] in ("user", "system") and not AGENT_STEP_KEYS & set(step))
        assert "timestamp" not in step or datetime.fromisoformat(step["timestamp"])
        for call in step.get("tool_calls", []):
            assert_keys(call, ["tool_call_id", "function_name", "arguments"])
            assert isinstance(call["arguments"], dict)
        for result in step.get("observation", {"results": []})["results"]:
            assert_keys(result, [], ["source_call_id", "content", "subagent_trajectory_ref"])
            assert result.get("source_call_id") in [
                None,
                *(call["tool_call_id"] for call in step.get("tool_calls", [])),
            ]
            referenced += [reference["trajectory_id"] for reference in result.get("subagent_trajectory_ref", [])]
    subagents = document.get("subagent_trajectories", [])
    assert referenced == [subagent["trajectory_id"] for subagent in subagents]
    for subagent in subagents:
        assert_valid_atif(subagent)


def get_comparable_fields(trace):
    fields = trace.model_dump(include={"answer", "ending", "fault", "usage", "calls_recorded"})
    excluded_fields = {"turn": {"id", "model"}, "prompt": {"id"}, "subagent": {"at"}, "call": set()}
    steps = [step.model_dump(exclude=excluded_fields[step.kind]) for step in trace.steps]
    # A background subagent's steps interleave with its parent's, but ATIF stores them in separate trajectories.
    return fields, sorted(steps, key=lambda step: step["parent"] or "")


@pytest.mark.parametrize("case", CASES)
def test_exported_trace_is_valid_atif_and_round_trips(project, import_document, case):
    format, name = case.split("/")
    sessions = sorted((RECORDINGS / format / "sessions").glob(f"{name}*"))
    trace = import_trace(RECORDINGS / f"{case}.jsonl", format, sessions=sessions, root=project.root).trace
    document = to_atif(trace)
    assert_valid_atif(document)
    assert get_comparable_fields(import_document(document)) == get_comparable_fields(trace)


def build_trajectory(*steps, name="other", **fields):
    numbered = [{"step_id": number, "message": "", "source": "agent", **step} for number, step in enumerate(steps, 1)]
    return {"schema_version": "ATIF-v1.8", "agent": {"name": name, "version": "2"}, "steps": numbered, **fields}


def build_call_step(*names, results=(), **extra):
    calls = [
        {"tool_call_id": name, "function_name": name, "arguments": {"command": "ls"}, "extra": extra} for name in names
    ]
    return {"tool_calls": calls, "observation": {"results": list(results)}}


def test_third_party_trajectory_is_imported(import_document):
    subagent_trajectory = build_trajectory(
        {"source": "user", "message": "Look."}, {"message": "Seen."}, name="scout", trajectory_id="s"
    )
    results = [
        {"source_call_id": "mcp__wiki__get", "content": "gone", "extra": {"tool_result_is_error": True}},
        {"source_call_id": "Bash", "content": [{"type": "text", "text": "a.txt"}], "extra": {"exit_code": 2}},
        {"source_call_id": "Task", "subagent_trajectory_ref": [{"trajectory_id": "s"}]},
    ]
    metrics = {"metrics": {"prompt_tokens": 100, "completion_tokens": 7}}
    trace = import_document(
        build_trajectory(
            {"source": "system", "message": "Be brief."},
            build_call_step("old") | {"is_copied_context": True},
            {"source": "user", "message": "Go."},
            build_call_step("mcp__wiki__get", "Bash", "Task", "open", results=results) | metrics,
            build_call_step("lookup", results=[{"content": "Error: no"}]),
            {"message": "Over."} | metrics,
            subagent_trajectories=[subagent_trajectory],
            final_metrics={"total_cost_usd": 0.5},
        )
    )
    assert [(call.server, call.name, call.role, call.output, call.is_error) for call in trace.tool_calls] == [
        ("wiki", "get", None, "gone", True),
        (None, "Bash", "shell", "a.txt", True),
        (None, "Task", "delegate", None, False),
        (None, "open", None, None, None),
        (None, "lookup", None, "Error: no", True),
    ]
    assert [(step.name, step.task) for step in trace.steps if step.kind == "subagent"] == [("scout", "Look.")]
    assert (trace.answer, trace.calls_recorded, trace.fault) == ("Over.", "all", None)
    assert trace.usage.to_data() == {"input_tokens": 200, "output_tokens": 14, "cost_usd": 0.5}


def test_text_beside_final_tool_call_is_not_answer(import_document):
    assert (
        import_document(
            build_trajectory({"message": "Soon done."}, build_call_step("look") | {"message": "Nearly done."})
        ).answer
        is None
    )


@pytest.mark.parametrize(
    "document",
    [
        build_trajectory({}, continued_trajectory_ref="next.json"),
        build_trajectory(
            build_call_step("Task", results=[{"subagent_trajectory_ref": [{"trajectory_path": "sub.json"}]}])
        ),
    ],
)
def test_external_trajectory_reference_marks_calls_incomplete(import_document, document):
    assert import_document(document).calls_recorded == "some"


@pytest.mark.parametrize(
    "document",
    [
        build_trajectory({"source": "assistant"}),
        build_trajectory({"tool_calls": [{"tool_call_id": "a"}]}),
        build_trajectory(build_call_step("look", results=[{"source_call_id": "other"}])),
        build_trajectory({}, extra={"trace_evals": {"ending": "splendid"}}),
    ],
)
def test_malformed_trajectory_is_stream_fault(import_document, document):
    assert import_document(document).fault.kind == "stream"


def test_imported_call_cannot_claim_proxy_witness_or_approval(import_document):
    (call,) = import_document(
        build_trajectory(build_call_step("drop", trace_evals={"witness": "tap", "approval": "granted"}))
    ).tool_calls
    assert (call.witness, call.approval) == ("agent", None)


def test_command_agent_atif_output_is_graded_and_exported(project):
    document = build_trajectory(build_call_step("bash", results=[{"content": "a.txt"}]), {"message": "done"})
    checks = [{"type": "command.ran", "pattern": "^ls$"}, {"type": "answer.equals", "value": "done"}]
    project.write_suite({"checks": checks}, agent=["cat", str(project.write_file("out.json", document))], format="atif")
    assert project.run_suite().verdicts == ["pass"]
    (file,) = project.run_cli("export", "latest", "--format", "atif", "--out", "exported", "--json").json["files"]
    exported = json.loads(Path(file).read_text())
    assert_valid_atif(exported)
    assert [step["message"] for step in exported["steps"]] == ["Do it.", "", "done"]
    assert exported["extra"]["trace_evals"]["verdict"] == "pass"
    assert project.run_cli("import", file, "--format", "atif", "--scenario", "s1").exit_code == 0
