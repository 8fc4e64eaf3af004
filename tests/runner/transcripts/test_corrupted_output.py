"""Fuzz every parser with mutations of the recordings. EVALS_TEST_ROUNDS multiplies the number of seeds."""

import json
import os
import random
from contextlib import suppress
from functools import cache
from pathlib import Path

import pytest
from support.builders.claude_events import INIT_EVENT, build_call_events, build_result_event, to_json_lines
from support.mutations import mutate_bytes, mutate_document

from trace_evals.backend import Redactor
from trace_evals.contract import (
    Case,
    Profile,
    Provenance,
    Scenario,
    SealedTrace,
    UsageError,
    dump_canonical_json,
    grade_trace,
)
from trace_evals.runner.attempt.sealing import seal_transcript
from trace_evals.runner.transcripts import FORMATS
from trace_evals.runner.transcripts.atif.writer import to_atif
from trace_evals.runner.transcripts.importer import read_transcript
from trace_evals.runner.trial.integrations import extract_evidence

RECORDINGS = Path(__file__).parents[2] / "recordings"
SEEDS = range(150 * int(os.environ.get("EVALS_TEST_ROUNDS", 1)))
CHECKS = [{"type": "tool.called", "name": "never", "max": 0}]
CASE = Case(Scenario.model_validate({"id": "s", "prompt": "Do it.", "checks": CHECKS}), Profile(name="demo"))
# A serializer warning means that a parser stored a value of the wrong type. Other warnings must not be errors here:
# the garbage collector can emit a ResourceWarning at any time for an object that an earlier test leaked.
pytestmark = pytest.mark.filterwarnings("error:Pydantic serializer warnings")


def grade_file(path, format, sessions=()):
    transcript = read_transcript(path, format, sessions)
    evidence = extract_evidence(transcript)
    trace_fields = {"id": "i", "run": "r", "scenario": "s", "agent": "a", "trial": 1, "attempt": 1}
    sealed = seal_transcript(transcript, Redactor([]), CASE, evidence=evidence, provenance=Provenance(), **trace_fields)
    reopened = SealedTrace.from_stored(sealed.body, sealed.seal, "it")
    result = grade_trace(reopened, CASE)
    assert type(result).model_validate_json(dump_canonical_json(result.to_data())) == result
    return reopened.trace, result.verdict


def to_openai_messages(trace):
    for call in trace.tool_calls:
        request = {"id": call.id, "function": {"name": call.name, "arguments": json.dumps(call.input)}}
        yield {"role": "assistant", "tool_calls": [request]}
        yield {"role": "tool", "tool_call_id": call.id, "content": call.output}
    yield {"role": "assistant", "content": trace.answer}


def list_recordings(directory):
    return [path for path in sorted((RECORDINGS / directory).glob("*.jsonl")) if 0 < path.stat().st_size < 40_000]


def build_gemini_session(events):
    function_response = {"functionResponse": {"response": {"output": "Output: x\nExit Code: 1\nProcess Group PGID: 7"}}}
    calls = [{"id": event["tool_id"], "result": [function_response]} for event in events if event["type"] == "tool_use"]
    message = {"type": "gemini", "id": "m", "model": "m", "tokens": {"input": 1, "total": 2}, "toolCalls": calls}
    return to_json_lines({"sessionId": events[0]["session_id"]}, message).encode()


@cache
def load_samples(format):
    """Return the samples of `format`. Each is a list of the agent's stdout followed by its session files."""
    if format == "codex":
        sessions = list_recordings("codex/sessions")
        stdout_samples = [
            [path, *(file for file in sessions if file.name.startswith(path.stem))] for path in list_recordings(format)
        ]
        return [[file.read_bytes() for file in files] for files in stdout_samples + [[path] for path in sessions]]
    if (RECORDINGS / format).exists():
        stdout_samples = [[path.read_bytes()] for path in list_recordings(format)]
        if format != "gemini-cli":
            return stdout_samples
        return stdout_samples + [[data, build_gemini_session(parse_events(data))] for (data,) in stdout_samples]
    traces = [grade_file(path, "claude-code")[0] for path in list_recordings("claude-code")]
    model_and_usage = {"model": "gpt-4o", "usage": {"prompt_tokens": 10, "completion_tokens": 2}}
    convert = {
        "atif": to_atif,
        "openai": lambda trace: {"messages": list(to_openai_messages(trace)), **model_and_usage},
        "text": lambda trace: [trace.answer],
    }[format]
    return [[to_json_lines(convert(trace)).encode()] for trace in traces]


def parse_events(data):
    return [json.loads(line) for line in data.splitlines()]


def grade_contents(directory, format, contents):
    """Write `contents` to files and return the trace and verdict, or None if the import raises `UsageError`."""
    paths = [directory / f"{number}.jsonl" for number in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content)
    with suppress(UsageError):
        return grade_file(paths[0], format, paths[1:])


def check_json_mutation(directory, format, seed):
    rng = random.Random(seed)
    contents = list(rng.choice(load_samples(format)))
    file_index = rng.randrange(len(contents))
    contents[file_index] = to_json_lines(*mutate_document(rng, parse_events(contents[file_index]))).encode()
    if outcome := grade_contents(directory, format, contents):
        trace, _ = outcome
        dump_canonical_json(to_atif(trace))
        assert len({step.id for step in trace.steps}) == len(trace.steps)
        assert all(value >= 0 for value in trace.usage.to_data().values())


def is_well_formed(data):
    """Return whether every line is valid JSON. No parser can detect such corruption, unless the final event is lost."""
    with suppress(ValueError, RecursionError):
        return bool(parse_events(data.decode(errors="replace").replace("\n}\n", "\n").strip().encode()))
    return False


def summarize_trace(trace):
    return [(call.name, call.server, call.is_error, call.exit_code) for call in trace.tool_calls], trace.answer


def check_byte_mutation(directory, format, seed):
    rng = random.Random(seed)
    original = rng.choice(load_samples(format))
    contents = list(original)
    file_index = rng.randrange(len(original))
    contents[file_index] = mutate_bytes(rng, original[file_index])
    outcome = grade_contents(directory, format, contents)
    if outcome is None:
        return
    trace, verdict = outcome
    is_definite_pass = verdict == "pass" and not any(call.may_have_failed for call in trace.tool_calls)
    is_truncated = file_index == 0 and original[0].startswith(contents[0])
    # If detectable corruption still passes, it must not have changed anything that a check can observe.
    if is_definite_pass and (is_truncated or not is_well_formed(contents[file_index])):
        original_trace, original_verdict = grade_contents(directory, format, original)
        assert original_verdict == "pass"
        assert summarize_trace(trace) == summarize_trace(original_trace)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("check_mutation", [check_json_mutation, check_byte_mutation])
def test_corrupted_output_gives_valid_trace_or_usage_error_and_no_false_pass(tmp_path, format, check_mutation):
    for seed in SEEDS:
        try:
            check_mutation(tmp_path, format, seed)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise


@pytest.mark.parametrize("format", sorted(set(FORMATS) - {"text"}))
def test_unmodified_samples_can_pass(tmp_path, format):
    outcomes = filter(None, (grade_contents(tmp_path, format, contents) for contents in load_samples(format)))
    assert sum(verdict == "pass" for _, verdict in outcomes) > 5


@pytest.mark.parametrize(
    ("line", "verdict"),
    [
        (b'"name":"never","input":{"a":1}}]}}', "inconclusive"),
        (bytes(40), "inconclusive"),
        (to_json_lines(build_call_events(1, "never")[1]).encode(), "inconclusive"),
        (b'[debug] settings: {"a": {"b": 1}}', "pass"),
        (b"Warning {\n  code: { a: 1 }\n}", "pass"),
    ],
)
def test_event_fragment_is_fault_but_log_line_is_not(tmp_path, line, verdict):
    stream = to_json_lines(INIT_EVENT).encode() + line + b"\n" + to_json_lines(build_result_event()).encode()
    assert grade_contents(tmp_path, "claude-code", [stream])[1] == verdict


def test_truncated_codex_session_makes_absence_check_inconclusive(tmp_path):
    stdout, session = (RECORDINGS / directory / "14-code-mode.jsonl" for directory in ("codex", "codex/sessions"))
    first_lines = b"".join(session.read_bytes().splitlines(keepends=True)[:12])
    assert grade_contents(tmp_path, "codex", [stdout.read_bytes(), session.read_bytes()])[1] == "pass"
    assert grade_contents(tmp_path, "codex", [stdout.read_bytes(), first_lines])[1] == "inconclusive"
