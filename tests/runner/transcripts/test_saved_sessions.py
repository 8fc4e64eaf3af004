"""Importing the session files that agent CLIs save, and output that other programs have re-encoded."""

import json
import subprocess

import pytest
from support.agent_clis import SUBTASK, build_delegation_steps
from support.builders.claude_events import INIT_EVENT, build_call_events, build_result_event, to_json_lines
from support.fakes.scripted_model import OUTPUT_TOKENS, ShellCall

from trace_evals.runner.transcripts.importer import read_transcript

CLAUDE_CODE_COMMAND = (
    "claude -p --output-format stream-json --verbose --permission-mode dontAsk --allowedTools Bash,Agent"
)
GEMINI_COMMAND = "gemini --output-format stream-json --skip-trust --model gemini-2.5-pro --approval-mode yolo"
GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
}


def run_agent_cli(project, command, env):
    """Run `command` with the project as its HOME, and return the path of its stdout."""
    path = project.root / "stdout.jsonl"
    env = project.env | env | {"HOME": str(project.root)}
    process = subprocess.run(command.split(), input=b"Add it up.", cwd=project.root, env=env, capture_output=True)
    assert process.returncode == 0, process.stderr
    path.write_bytes(process.stdout)
    return path


def summarize_transcript(transcript):
    calls = [(call.name, call.command, call.exit_code, call.is_error, call.parent) for call in transcript.tool_calls]
    return calls, transcript.answer, transcript.ending, transcript.calls_recorded, transcript.usage


def list_prompts(transcript):
    return [step.text for step in transcript.steps if step.kind == "prompt"]


def read_events(project, format, *events):
    return read_transcript(project.write_file("session.jsonl", to_json_lines(*events)), format)


def test_claude_code_session_with_a_subagent_matches_its_stdout(project, model):
    model.set_script(ShellCall("echo no; exit 3"), *build_delegation_steps("claude-code"), "12")
    model.set_script(ShellCall("echo part"), "Part done.", trigger=SUBTASK)
    stdout_path = run_agent_cli(project, CLAUDE_CODE_COMMAND, {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"})
    (path,) = project.root.glob(".claude/projects/*/*.jsonl")
    transcript = read_transcript(path, "claude-code")
    assert summarize_transcript(transcript) == summarize_transcript(read_transcript(stdout_path, "claude-code"))
    assert (list_prompts(transcript), transcript.answer, len(transcript.tool_calls)) == (["Add it up."], "12", 3)
    assert read_transcript(path.rename(project.root / "moved.jsonl"), "claude-code").calls_recorded == "some"


def test_gemini_session_matches_its_stdout(project, model):
    model.set_script(ShellCall("echo hello"), ShellCall("echo no; exit 3"), "12")
    project.write_file(".gemini/settings.json", GEMINI_SETTINGS)
    stdout_path = run_agent_cli(project, GEMINI_COMMAND, model.gemini_env)
    (path,) = project.root.glob(".gemini/tmp/*/chats/session-*.jsonl")
    transcript = read_transcript(path, "gemini-cli")
    assert summarize_transcript(transcript) == summarize_transcript(read_transcript(stdout_path, "gemini-cli", [path]))
    assert [(call.output, call.exit_code) for call in transcript.tool_calls] == [("hello", 0), ("no", 3)]
    assert (list_prompts(transcript), transcript.usage.output_tokens) == (["Add it up."], 3 * OUTPUT_TOKENS)


def test_early_gemini_session_document_is_imported(project):
    output = "Output: (empty)\nExit Code: 1\nSignal: (none)\nBackground PIDs: (none)\nProcess Group PGID: 7"
    call = {"id": "c", "name": "run_shell_command", "args": {"command": "false"}, "status": "success"}
    call["result"] = [{"functionResponse": {"response": {"output": output}}}]
    messages = [
        {"id": "1", "type": "user", "content": "Try it."},
        {"id": "2", "type": "gemini", "content": "", "toolCalls": [call]},
        {"id": "3", "type": "gemini", "content": "It fails."},
    ]
    transcript = read_transcript(project.write_file("s.json", {"sessionId": "s", "messages": messages}), "gemini-cli")
    assert (transcript.ending, transcript.answer, transcript.tool_calls[0].exit_code) == ("completed", "It fails.", 1)


def build_claude_message(role, content, **fields):
    message = {"content": [{"type": "text", "text": content}], "id": content, "model": fields.pop("model", "m")}
    return {"type": role, "parentUuid": None, "message": message, **fields}


@pytest.mark.parametrize(
    ("last_event", "expected_ending"),
    [
        (build_claude_message("user", "<command-name>/exit</command-name>"), "completed"),
        (build_claude_message("user", "<local-command-stdout>Bye</local-command-stdout>"), "completed"),
        (build_claude_message("user", "A reminder", isMeta=True), "completed"),
        (build_claude_message("user", "And now?"), "interrupted"),
        (build_claude_message("assistant", "Overloaded", model="<synthetic>", isApiErrorMessage=True), "api_error"),
    ],
)
def test_ending_of_a_claude_code_session_depends_on_its_last_message(project, last_event, expected_ending):
    events = [build_claude_message("user", "Add it up."), build_claude_message("assistant", "12"), last_event]
    assert read_events(project, "claude-code", *events).ending == expected_ending


@pytest.mark.parametrize(("fields", "expected_answer"), [({}, "12"), ({"structured_output": {"n": 1}}, '{"n":1}')])
def test_empty_claude_code_result_keeps_the_answer(project, fields, expected_answer):
    message = {"type": "assistant", "message": {"id": "m", "content": [{"type": "text", "text": "12"}]}}
    assert read_events(project, "claude-code", message, build_result_event("", **fields)).answer == expected_answer


def build_early_codex_events(request, output):
    def build_token_count(count):
        return {"type": "token_count", "info": {"total_token_usage": {"input_tokens": count, "output_tokens": count}}}

    events = [
        ("session_meta", {"id": "s"}),
        ("event_msg", {"type": "user_message", "message": "Do it."}),
        ("response_item", {"type": "function_call", "call_id": "c", **request}),
        ("event_msg", build_token_count(10)),
        ("response_item", {"type": "function_call_output", "call_id": "c", "output": output}),
        ("response_item", {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "ok"}]}),
        *[("event_msg", build_token_count(30))] * 2,
    ]
    return [{"type": event_type, "payload": payload} for event_type, payload in events]


@pytest.mark.parametrize(
    ("request_fields", "output", "expected_call"),
    [
        (
            {"name": "shell", "arguments": '{"command": ["bash", "-lc", "rm a"]}'},
            '{"output": "no", "metadata": {"exit_code": 2}}',
            ("rm a", True, "no"),
        ),
        (
            {"name": "shell_command", "arguments": '{"command": "ls"}'},
            "Exit code: 0\nWall time: 0 seconds\nOutput:\na",
            ("ls", False, "a"),
        ),
        ({"name": "apply_patch"}, '{"output": "Success.", "metadata": {"exit_code": 0}}', (None, False, "Success.")),
        ({"name": "mcp__shop__find", "arguments": "{}"}, "3 orders", (None, False, "3 orders")),
    ],
)
def test_early_codex_session_is_imported(project, request_fields, output, expected_call):
    transcript = read_events(project, "codex", *build_early_codex_events(request_fields, output))
    assert [(call.command, call.is_error, call.output) for call in transcript.tool_calls] == [expected_call]
    assert (transcript.ending, transcript.answer, transcript.calls_recorded) == ("completed", "ok", "all")
    assert (list_prompts(transcript), transcript.usage.output_tokens) == (["Do it."], 30)


@pytest.mark.parametrize(
    ("format", "events"),
    [
        ("codex", build_early_codex_events({"type": "computer_call"}, "")),
        ("codex", [{"type": "item.completed", "item": {"type": "browser_action"}}, {"type": "turn.completed"}]),
        ("claude-code", [{"type": "assistant", "message": {"content": [{"type": "new_tool_use"}]}}]),
        ("opencode", [{"type": "tool_call", "sessionID": "s"}]),
    ],
)
def test_unknown_call_type_marks_calls_incomplete(project, format, events):
    assert read_events(project, format, *events).calls_recorded == "some"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("is_array", [False, True])
def test_encoding_and_json_array_do_not_change_the_transcript(project, encoding, is_array):
    events = [INIT_EVENT, *build_call_events(1), build_result_event("žluť")]
    text = json.dumps(events, indent=2, ensure_ascii=False) if is_array else to_json_lines(*events)
    (project.root / "encoded").write_text(text, encoding)
    assert read_transcript(project.root / "encoded", "claude-code") == read_events(project, "claude-code", *events)
