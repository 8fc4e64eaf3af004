"""Commands, statuses and answers in formats that have no field for them."""

import json

import pytest

from trace_evals.runner.transcripts import create_parser

parametrize_formats = pytest.mark.parametrize("format", ["openai", "atif"])


def parse_document(format, document):
    parser = create_parser(format)
    parser.begin_process(None)
    parser.feed(json.dumps(document).encode())
    parser.end_process(killed=False)
    return parser.build_transcript()


def parse_atif_step(**step):
    return parse_document("atif", {"agent": {"name": "a"}, "steps": [{"source": "agent", "message": "", **step}]})


def parse_call(format, name, arguments, output="", text=""):
    if format == "atif":
        request = {"tool_call_id": "1", "function_name": name, "arguments": arguments}
        return parse_atif_step(message=text, tool_calls=[request], observation={"results": [{"content": output}]})
    request = {"id": "1", "function": {"name": name, "arguments": json.dumps(arguments)}}
    response = {"role": "assistant", "content": text, "tool_calls": [request]}
    return parse_document(format, [response, {"role": "tool", "tool_call_id": "1", "content": output}])


@parametrize_formats
@pytest.mark.parametrize(
    ("name", "arguments", "expected_command"),
    [
        ("shell", {"command": ["bash", "-lc", "rm -rf data"]}, "rm -rf data"),
        ("local_shell", {"command": ["rm", "-rf", "my data"]}, "rm -rf 'my data'"),
        ("execute_command", {"command": "rm", "args": ["-rf", "data"]}, "rm -rf data"),
        ("terminal", {"commands": ["cd app", "rm -rf data"]}, "cd app\nrm -rf data"),
        ("terminal", {"commands": [{"keystrokes": "ls"}, {"keystrokes": "pwd"}]}, "ls\npwd"),
        ("run_terminal_cmd", {"command": "ls"}, "ls"),
        ("runInTerminal", {"CommandLine": "ls"}, "ls"),
        ("bash", {"script": "ls"}, "ls"),
        ("sandbox", {"cmd": "rm -rf data"}, "rm -rf data"),
        ("str_replace_editor", {"command": "view", "path": "a"}, None),
        ("bash", {"restart": True}, None),
    ],
)
def test_command_is_recognized(format, name, arguments, expected_command):
    transcript = parse_call(format, name, arguments)
    assert (transcript.tool_calls[0].command, transcript.calls_recorded) == (expected_command, "all")


@parametrize_formats
def test_shell_input_that_is_not_understood_marks_calls_incomplete(format):
    assert parse_call(format, "shell", {"steps": [{"run": "rm -rf data"}]}).calls_recorded == "some"


@parametrize_formats
@pytest.mark.parametrize(
    ("name", "output", "expected_status"),
    [
        ("refund", '{"error": "card declined"}', "error"),
        ("refund", '{"success": false}', "error"),
        ("refund", "Error executing tool refund: card declined", "error"),
        ("refund", "An error occurred while running the tool.", "error"),
        ("refund", "Traceback (most recent call last):\n  ValueError", "error"),
        ("refund", "requests.ConnectionError: refused", "error"),
        ("refund", "Failed to reach the bank", "unknown"),
        ("refund", '{"id": 7, "status": "failed"}', "unknown"),
        ("refund", '{"error": null, "errors": [], "id": 7}', "success"),
        ("refund", "Refunded with no error", "success"),
        ("bash", '{"stdout": "", "exit_code": 2}', "error"),
        ("bash", '{"stdout": "", "returncode": 0}', "success"),
        ("bash", "ls: no such file", "unknown"),
    ],
)
def test_status_is_inferred_from_output(format, name, output, expected_status):
    (call,) = parse_call(format, name, {"command": "ls"}, output).tool_calls
    assert ("unknown" if call.may_have_failed else "error" if call.is_error else "success") == expected_status


@parametrize_formats
@pytest.mark.parametrize(
    ("name", "arguments", "expected_answer"),
    [
        ("finish", {"message": "12"}, "12"),
        ("final_answer", {"answer": 0}, "0"),
        ("submit", {}, "Text"),
        ("ls", {}, None),
    ],
)
def test_answer_is_read_from_a_final_call(format, name, arguments, expected_answer):
    assert parse_call(format, name, arguments, text="Text").answer == expected_answer


def test_atif_observation_without_calls_marks_calls_incomplete():
    assert parse_atif_step(observation={"results": [{"content": "forced update"}]}).calls_recorded == "some"


@pytest.mark.parametrize(
    "message",
    [
        {"role": "tool", "tool_call_id": "9", "content": "deleted"},
        {"role": "function", "name": "delete", "content": "deleted"},
        {"role": "assistant", "toolCalls": [{"name": "delete"}]},
        {"role": "assistant", "content": [{"toolUse": {"name": "delete"}}]},
        {"role": "assistant", "content": '<tool_call>{"name": "delete"}</tool_call>'},
        {"role": "model", "parts": [{"functionCall": {"name": "delete"}}]},
    ],
)
def test_call_in_another_form_marks_openai_calls_incomplete(message):
    assert parse_document("openai", [message]).calls_recorded == "some"
