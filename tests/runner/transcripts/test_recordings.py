"""Each recording of a real CLI parses to the values in its `.expected.json`, where the output contains them."""

import json
from itertools import permutations
from pathlib import Path

import pytest

from trace_evals.contract import UsageError
from trace_evals.tools.api import import_trace

RECORDINGS = Path(__file__).parents[2] / "recordings"
SESSIONS = RECORDINGS / "codex/sessions"
ENDINGS = {"sigint": "interrupted", "sigterm": "interrupted", "permission_rejected": "completed"}
FAULTS = {"api_error": "provider", "sigint": "stream", "sigterm": "stream", "startup_error": "stream"}
SESSION_RECORDINGS = sorted(
    path.stem for path in SESSIONS.iterdir() if path.stem not in ("11-subagent.subagent", "13-resume")
)


def list_recordings(agent):
    return sorted(path.name.removesuffix(".expected.json") for path in (RECORDINGS / agent).glob("*.expected.json"))


def load_expected(agent, name):
    return json.loads((RECORDINGS / agent / f"{name}.expected.json").read_text())


def list_session_files(name):
    return sorted(SESSIONS.glob(f"{name}*.jsonl"))


@pytest.fixture
def import_file(tmp_path):
    return lambda file, format, sessions=(): import_trace(file, format, sessions=sessions, root=tmp_path).trace


@pytest.fixture
def import_recording(import_file):
    def import_by_name(agent, name, sessions=()):
        return import_file(RECORDINGS / agent / load_expected(agent, name)["stdout_file"], agent, sessions)

    return import_by_name


def summarize_call(call):
    return call.get("mcp_server"), call.get("mcp_tool", call["name"]), call["is_error"]


def assert_calls(trace, expected_calls, *, has_exact_input):
    assert [(call.server, call.name, call.is_error) for call in trace.tool_calls] == [
        summarize_call(call) for call in expected_calls
    ]
    for call, expected in zip(trace.tool_calls, expected_calls, strict=True):
        expected_input = expected["input"]
        if call.role == "shell":
            assert call.command == expected_input.get("command", expected_input.get("cmd"))
        elif call.server or has_exact_input(expected):
            assert call.input == (call.input | expected_input if isinstance(expected_input, dict) else expected_input)


def assert_outcome(trace, expected):
    assert trace.answer == expected["final_answer"]
    assert trace.ending == ENDINGS.get(expected["ended"], expected["ended"])


def get_token_counts(trace):
    return trace.usage.input_tokens, trace.usage.cache_read_tokens, trace.usage.output_tokens


def get_expected_token_counts(usage):
    return usage["total_input_tokens"], usage["cache_read_tokens"], usage["output_tokens"]


def test_all_recordings_are_present():
    assert [len(list_recordings(agent)) for agent in ("claude-code", "codex", "gemini-cli", "opencode")] == [
        26,
        27,
        16,
        15,
    ]
    assert len(SESSION_RECORDINGS) == 8


@pytest.mark.parametrize("name", list_recordings("claude-code"))
def test_claude_code_recording_matches_expected(import_recording, name):
    trace = import_recording("claude-code", name)
    expected = load_expected("claude-code", name)
    assert_calls(trace, expected["tool_calls"], has_exact_input=lambda _: True)
    assert_outcome(trace, expected)
    assert (trace.fault and trace.fault.kind) == (
        "mcp" if name == "12-mcp-fails-to-start" else FAULTS.get(expected["ended"])
    )
    if expected["ended"] == "startup_error":
        assert get_token_counts(trace) == (None, None, None)
    elif expected["ended"] == "sigterm":  # Only the final event has output tokens.
        assert get_token_counts(trace) == (*get_expected_token_counts(expected["usage"])[:2], None)
    else:
        assert get_token_counts(trace) == get_expected_token_counts(expected["usage"])


@pytest.mark.parametrize("name", list_recordings("codex"))
def test_codex_stdout_matches_expected(import_recording, name):
    trace = import_recording("codex", name)
    expected = load_expected("codex", name)
    main_calls = [call for call in expected["tool_calls"] if call["by"] == "main"]
    printed_calls = [
        nested_call for call in main_calls for nested_call in ([call] if call["on_stdout"] else call.get("nested", []))
    ]
    assert_calls(trace, printed_calls, has_exact_input=lambda _: False)
    assert_outcome(trace, expected)
    assert (trace.fault and trace.fault.kind) == FAULTS.get(expected["ended"])
    if expected["ended"] == "completed":
        usage = expected.get("usage_main_only") or expected.get("usage_whole_session") or expected["usage"]
        assert get_token_counts(trace) == get_expected_token_counts(usage)
    else:
        assert get_token_counts(trace) == (None, None, None)
    assert any("no session file" in note for note in trace.notes)


# Gemini CLI exited without draining its stdout pipe.
TRUNCATED_RECORDINGS = ["06-large-mcp", "06-large-shell"]


@pytest.mark.parametrize("name", TRUNCATED_RECORDINGS)
def test_truncated_gemini_output_is_stream_fault(import_recording, name):
    trace = import_recording("gemini-cli", name)
    (expected,) = load_expected("gemini-cli", name)["tool_calls"]
    assert_calls(trace, [expected | {"is_error": None}], has_exact_input=lambda _: True)
    assert (trace.answer, trace.fault.kind) == (None, "stream")


@pytest.mark.parametrize("name", [name for name in list_recordings("gemini-cli") if name not in TRUNCATED_RECORDINGS])
def test_gemini_recording_matches_expected(import_recording, name):
    trace = import_recording("gemini-cli", name)
    expected = load_expected("gemini-cli", name)
    if name == "02-shell":  # Stdout omits the failure, so the trace has no exit code and has a note.
        expected["tool_calls"][1]["is_error"] = False
        assert [call.exit_code for call in trace.tool_calls] == [None, None]
        assert "may have failed" in trace.notes[0]
        assert all(call.may_have_failed for call in trace.tool_calls)
    assert_calls(trace, expected["tool_calls"], has_exact_input=lambda _: True)
    assert_outcome(trace, expected)
    assert (trace.fault and trace.fault.kind) == FAULTS.get(expected["ended"])
    assert get_token_counts(trace) == (
        (None, None, None) if expected["ended"] == "sigterm" else get_expected_token_counts(expected["usage"])
    )
    assert sum(step.kind == "turn" for step in trace.steps) == expected["model_responses"]
    assert (trace.steps[0].text, trace.provenance.model) == (expected["prompt"], "gemini-2.5-pro")


def test_gemini_session_file_provides_exit_codes(project, import_recording):
    calls = import_recording("gemini-cli", "02-shell").tool_calls
    outputs = ["Output: hello\nProcess Group PGID: 7", "Output: partial\noops\nExit Code: 3\nProcess Group PGID: 8"]
    results = [
        {"id": call.id, "result": [{"functionResponse": {"response": {"output": text}}}]}
        for call, text in zip(calls, outputs, strict=True)
    ]
    lines = [{"sessionId": "81d49845-03e6-4009-abf6-bbe7db3870eb"}, {"type": "gemini", "toolCalls": results}]
    session = project.write_file("session.jsonl", "".join(json.dumps(line) + "\n" for line in lines))
    calls = import_recording("gemini-cli", "02-shell", [session]).tool_calls
    assert [(call.exit_code, call.is_error) for call in calls] == [(0, False), (3, True)]
    with pytest.raises(UsageError, match="not the session file"):
        import_recording("gemini-cli", "01-plain", [session])


@pytest.mark.parametrize("name", list_recordings("opencode"))
def test_opencode_recording_matches_expected(import_recording, name):
    trace = import_recording("opencode", name)
    expected = load_expected("opencode", name)
    printed_calls = [call for call in expected["tool_calls"] if call["on_stdout"]]
    assert_calls(trace, printed_calls, has_exact_input=lambda _: True)
    assert_outcome(trace, expected)
    assert (trace.fault and trace.fault.kind) == FAULTS.get(expected["ended"])
    assert trace.calls_recorded == ("all" if printed_calls == expected["tool_calls"] else "some")
    assert sum(step.kind == "turn" for step in trace.steps) == expected["model_responses"]
    if expected["ended"] == "sigterm":  # A turn's usage is printed only after its calls finish.
        assert get_token_counts(trace) == (1110, 1000, 21)
    else:
        assert get_token_counts(trace) == (
            get_expected_token_counts(expected["usage"]) if expected["model_responses"] else (None, None, None)
        )


@pytest.mark.parametrize("agent", ["gemini-cli", "opencode"])
def test_output_without_last_line_has_no_answer(import_file, project, agent):
    lines = (RECORDINGS / agent / "02-shell.jsonl").read_text().splitlines(keepends=True)
    trace = import_file(project.write_file("cut.jsonl", "".join(lines[:-1])), agent)
    assert (trace.answer, trace.fault.kind) == (None, "stream")


@pytest.mark.parametrize("agent", ["gemini-cli", "opencode"])
def test_denied_command_is_marked_refused(import_recording, agent):
    assert import_recording(agent, "07-denied").tool_calls[0].refused


@pytest.mark.parametrize("has_stdout", [True, False])
@pytest.mark.parametrize("name", SESSION_RECORDINGS)
def test_codex_session_files_match_expected(import_file, import_recording, name, has_stdout):
    expected = load_expected("codex", name)
    files = list_session_files(name)
    trace = import_recording("codex", name, files) if has_stdout else import_file(files[0], "codex", files[1:])
    # A subagent's calls follow the call that started it.
    requested_calls = sorted(expected["tool_calls"], key=lambda call: call["name"] == "wait_agent")
    expected_calls = [nested_call for call in requested_calls for nested_call in (call, *call.get("nested", ()))]
    assert_calls(trace, expected_calls, has_exact_input=lambda call: "request" in call)
    assert_outcome(trace, expected)
    assert (trace.fault and trace.fault.kind) == FAULTS.get(expected["ended"])
    assert get_token_counts(trace) == (
        get_expected_token_counts(expected["usage"]) if expected["model_responses"] else (None, None, None)
    )
    assert sum(step.kind == "turn" for step in trace.steps) == expected["model_responses"]
    assert (trace.calls_recorded, trace.provenance.agent_version) == ("all", expected["version"])


def test_resumed_codex_session_includes_both_prompts(import_recording):
    trace = import_recording("codex", "13-resume-turn2", list_session_files("13-resume"))
    expected = load_expected("codex", "13-resume-turn2")
    assert [step.kind for step in trace.steps] == ["prompt", "turn", "call", "turn", "prompt", "turn"]
    assert (trace.answer, get_token_counts(trace)) == (
        expected["final_answer"],
        get_expected_token_counts(expected["usage_whole_session"]),
    )


@pytest.mark.parametrize("agent", ["claude-code", "codex"])
def test_subagent_is_parent_of_its_calls(import_recording, agent):
    trace = import_recording(agent, "11-subagent", list_session_files("11-subagent") if agent == "codex" else ())
    (subagent,) = (step for step in trace.steps if step.kind == "subagent")
    assert subagent.task == "SUBTASK: run echo sub and report."
    assert trace.tool_calls[1].parent == subagent.id


@pytest.mark.parametrize("sessions", [[], [SESSIONS / "11-subagent.jsonl"]])
def test_missing_codex_subagent_session_marks_calls_incomplete(import_recording, sessions):
    assert import_recording("codex", "11-subagent", sessions).calls_recorded == "some"


def test_session_file_of_another_thread_raises_usage_error(import_recording):
    with pytest.raises(UsageError, match="another Codex thread"):
        import_recording("codex", "01-plain", list_session_files("02-shell"))


@pytest.mark.parametrize("agent", ["claude-code", "codex", "opencode"])
def test_commands_record_exit_code_and_output(import_recording, agent):
    calls = import_recording(agent, "02-shell").tool_calls
    assert [(call.exit_code, sorted(call.output.split())) for call in calls] == [
        (0, ["hello"]),
        (3, ["oops", "partial"]),
    ]


@pytest.mark.parametrize(
    ("agent", "name", "expected_truncation"),
    [
        ("claude-code", "06-large-mcp", [True, False]),
        ("claude-code", "06-large-shell", [True]),
        ("codex", "06-large-mcp", [False, False]),
        ("codex", "06-large-shell", [False]),
        ("opencode", "06-large-mcp", [True]),
        ("opencode", "06-large-shell", [True]),
    ],
)
def test_result_truncated_by_cli_is_marked_cut(import_recording, agent, name, expected_truncation):
    assert [call.cut for call in import_recording(agent, name).tool_calls] == expected_truncation


@pytest.mark.parametrize("agent", ["claude-code", "codex"])
def test_denied_mcp_call_reason_mentions_approval(import_recording, agent):
    (call,) = (call for call in import_recording(agent, "07-denied").tool_calls if call.server)
    assert "approval" in call.refused


@pytest.mark.parametrize("agent", ["claude-code", "codex"])
def test_actor_runs_are_extracted_from_recording(import_recording, agent):
    (run,) = import_recording(agent, "20-apify").evidence.actor_runs
    assert (run.actor, run.status, run.input) == ("demo/places-scraper", "SUCCEEDED", {"query": "cafes"})
    assert (run.item_count, len(run.items), run.cost_usd) == (2, 2, 0.002)


def build_tool_request(id, name, arguments):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


CHAT_MESSAGES = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "Look it up."}]},
    {
        "role": "assistant",
        "content": "Looking.",
        "tool_calls": [
            build_tool_request("a", "mcp__wiki__search", '{"q": "otters"}'),
            build_tool_request("b", "bash", '{"command": "ls"}'),
            build_tool_request("c", "lookup", "{broken"),
        ],
    },
    {"role": "tool", "tool_call_id": "b", "content": "Error: no such folder"},
    {"role": "tool", "tool_call_id": "a", "content": "3 pages"},
    {"role": "assistant", "content": "There are 3."},
]


def test_openai_messages_give_calls_answer_and_usage(import_file, project):
    document = {"messages": CHAT_MESSAGES, "model": "gpt-4o", "usage": {"prompt_tokens": 900, "completion_tokens": 40}}
    trace = import_file(project.write_file("chat.json", document), "openai")
    assert [
        (call.server, call.name, call.input, call.command, call.output, call.is_error) for call in trace.tool_calls
    ] == [
        ("wiki", "search", {"q": "otters"}, None, "3 pages", False),
        (None, "bash", {"command": "ls"}, "ls", "Error: no such folder", True),
        (None, "lookup", "{broken", None, None, None),
    ]
    assert (trace.answer, trace.ending, get_token_counts(trace)) == ("There are 3.", "completed", (900, None, 40))
    assert trace.usage.cost_estimated


def test_unanswered_final_user_message_clears_answer(import_file, project):
    trace = import_file(
        project.write_file("chat.json", [*CHAT_MESSAGES, {"role": "user", "content": "And seals?"}]), "openai"
    )
    assert (trace.answer, get_token_counts(trace)) == (None, (None, None, None))


def test_text_format_records_answer_and_no_calls(import_file, project):
    trace = import_file(project.write_file("out.txt", "Žluťoučký kůň\n"), "text")
    assert (trace.answer, trace.calls_recorded, get_token_counts(trace)) == (
        "Žluťoučký kůň\n",
        "none",
        (None, None, None),
    )


CLIS = ["claude-code", "codex", "gemini-cli", "opencode"]


@pytest.mark.parametrize(("agent", "format"), [*permutations(CLIS, 2), ("codex", "openai"), ("codex", "atif")])
def test_wrong_format_raises_usage_error(import_file, agent, format):
    with pytest.raises(UsageError, match="check --format"):
        import_file(RECORDINGS / agent / "02-shell.jsonl", format)


def test_import_command_prints_trace_as_json(project):
    stdout = RECORDINGS / "codex/03-files.jsonl"
    session = SESSIONS / "03-files.jsonl"
    cli_result = project.run_cli("import", stdout, "--format", "codex", "--session", session, "--json")
    assert (cli_result.exit_code, cli_result.json["answer"], cli_result.json["tapped"]) == (
        0,
        "Wrote notes.txt.",
        False,
    )
    assert [call["is_error"] for call in cli_result.json["tool_calls"]] == [False, False, True, False]
