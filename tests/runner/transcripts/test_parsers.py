"""Transcript parsers on unusual, malformed and arbitrarily chunked output."""

import json
import shutil
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.builders.claude_events import (
    INIT_EVENT,
    RATE_LIMITED_EVENT,
    build_call_events,
    build_result_event,
    to_json_lines,
)
from support.mutations import iter_slots

from trace_evals.backend import Redactor
from trace_evals.contract import Evidence, Provenance, SealedTrace
from trace_evals.runner.attempt.sealing import seal_transcript
from trace_evals.runner.transcripts import create_parser

VALID_OUTPUT = to_json_lines(
    INIT_EVENT,
    *build_call_events(1, output="é😀"),
    *build_call_events(2, "mcp__shop__find", {"q": 1}),
    build_result_event(),
).encode()


def parse_output(*chunks, format="claude-code"):
    parser = create_parser(format)
    parser.begin_process(None)
    for chunk in chunks:
        parser.feed(chunk)
    parser.end_process(killed=False)
    return parser.build_transcript()


@given(st.lists(st.integers(0, len(VALID_OUTPUT)), max_size=8).map(sorted))
def test_chunk_boundaries_do_not_affect_transcript(offsets):
    boundaries = [0, *offsets, len(VALID_OUTPUT)]
    assert parse_output(*(VALID_OUTPUT[start:end] for start, end in pairwise(boundaries))) == parse_output(VALID_OUTPUT)


@pytest.mark.parametrize(
    "output", [b"\xef\xbb\xbf" + VALID_OUTPUT, VALID_OUTPUT.replace(b"\n", b"\r\n\r\n"), VALID_OUTPUT.rstrip()]
)
def test_bom_crlf_and_missing_final_newline_are_accepted(output):
    assert parse_output(output) == parse_output(VALID_OUTPUT)


def test_rate_limit_with_success_subtype_is_provider_fault():
    transcript = parse_output(to_json_lines(INIT_EVENT, RATE_LIMITED_EVENT).encode())
    assert (transcript.ending, transcript.fault.kind, transcript.answer) == ("api_error", "provider", None)


def test_blocks_of_one_message_count_usage_once_and_keep_all_calls():
    events = [build_call_events(number)[0] for number in range(3)]
    for event in events:
        event["message"]["id"] = "same"
    transcript = parse_output(to_json_lines(INIT_EVENT, *events).encode())
    assert (transcript.usage.input_tokens, transcript.usage.output_tokens) == (10, None)
    assert [step.kind for step in transcript.steps] == ["turn", "call", "call", "call"]


@pytest.mark.parametrize(
    "stream",
    [VALID_OUTPUT[:-30], VALID_OUTPUT[:300] + b"\n" + VALID_OUTPUT, VALID_OUTPUT.rsplit(b"\n", 2)[0], b"", b"hello\n"],
)
def test_malformed_output_is_stream_fault(stream):
    assert parse_output(stream).fault.kind == "stream"


def test_log_lines_are_skipped_and_noted():
    transcript = parse_output(b"npm warn something\n" + VALID_OUTPUT)
    assert (transcript.fault, transcript.answer, len(transcript.notes)) == (None, "done", 1)


def test_lone_surrogate_is_replaced():
    transcript = parse_output(
        to_json_lines(INIT_EVENT, build_result_event("cut \ud83d and whole 😀 and \\ud83d")).encode()
    )
    assert (transcript.fault, transcript.answer) == (None, "cut \ufffd and whole 😀 and \\ud83d")


JSON_VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-5, 2**70)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["type", "text", "id"]), inner, max_size=2)
    ),
    max_leaves=4,
)
CODEX_EVENTS = [
    {"type": "thread.started", "thread_id": "t"},
    {"type": "item.completed", "item": {"id": "0", "type": "command_execution", "command": "ls", "exit_code": 0}},
    {
        "type": "item.completed",
        "item": {"id": "1", "type": "mcp_tool_call", "server": "s", "tool": "t", "result": {"content": []}},
    },
    {"type": "item.completed", "item": {"id": "2", "type": "agent_message", "text": "done"}},
    {"type": "turn.completed", "usage": {"input_tokens": 1, "output_tokens": 1}},
]
OPENAI_MESSAGES = [
    {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "bash", "arguments": '{"command": "ls"}'}}]},
    {"role": "tool", "tool_call_id": "1", "content": "ok"},
    {"role": "assistant", "content": "done"},
]
SAMPLES = {
    "claude-code": [json.loads(line) for line in VALID_OUTPUT.splitlines()],
    "codex": CODEX_EVENTS,
    "openai": OPENAI_MESSAGES,
}


@pytest.mark.filterwarnings("error:Pydantic serializer warnings")
@pytest.mark.parametrize("format", SAMPLES)
@given(st.data())
def test_arbitrary_json_values_give_trace_with_stable_seal(format, data):
    events = json.loads(json.dumps(SAMPLES[format]))
    for container, key in data.draw(st.lists(st.sampled_from(list(iter_slots(events))), min_size=1, max_size=3)):
        container[key] = data.draw(JSON_VALUES)
    transcript = parse_output(
        (json.dumps(events) if format == "openai" else to_json_lines(*events)).encode(), format=format
    )
    trace_fields = {"id": "i", "run": "r", "scenario": "s", "agent": "a", "trial": 1, "attempt": 1}
    sealed = seal_transcript(transcript, Redactor([]), evidence=Evidence(), provenance=Provenance(), **trace_fields)
    assert SealedTrace.from_trace(SealedTrace.from_stored(sealed.body, sealed.seal, "it").trace).seal == sealed.seal


def test_call_with_duplicate_id_is_kept():
    duplicate_events = build_call_events(1, "rm", {"path": "x"})
    duplicate_events[0]["message"]["id"] = "later"
    assert [
        call.name
        for call in parse_output(
            to_json_lines(INIT_EVENT, *build_call_events(1), *duplicate_events, build_result_event()).encode()
        ).tool_calls
    ] == ["Bash", "rm"]


@pytest.mark.parametrize(
    "format, output",
    [
        ("claude-code", build_result_event(num_turns=9)),
        ("openai", [{"role": "assistant", "function_call": {"name": "rm", "arguments": "{}"}}]),
        ("openai", [{"role": "assistant", "content": [{"type": "tool_use", "name": "rm"}]}]),
    ],
)
def test_unparsed_calls_mark_record_incomplete(format, output):
    assert parse_output(json.dumps(output).encode(), format=format).calls_recorded != "all"


def test_codex_response_in_session_file_clears_retrying(tmp_path):
    recordings = Path(__file__).parents[2] / "recordings/codex"
    parser = create_parser("codex", agent_home=str(tmp_path))
    parser.begin_process(None)
    parser.feed((recordings / "14-code-mode.jsonl").read_bytes().splitlines(keepends=True)[0])
    parser.feed(to_json_lines({"type": "error", "message": "Reconnecting"}).encode())
    parser.read_session_files()
    assert parser.is_retrying
    session_directory = tmp_path / ".codex/sessions/y/m/d"
    session_directory.mkdir(parents=True)
    shutil.copy(recordings / "sessions/14-code-mode.jsonl", session_directory / "rollout-1.jsonl")
    parser.read_session_files()
    assert not parser.is_retrying
