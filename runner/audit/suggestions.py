"""Generates candidate checks that might kill a mutant, the most general first. The audit verifies each one."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from ...contract import as_text, dump_canonical_json, is_list, is_object
from ...contract.checks.cites import iter_returned_values
from ...contract.grading.redacted import MASK
from ...contract.parsing.shell import iter_simple_commands
from ..agents.reference.value_mutation import extract_words, iter_leaves
from .mutations import MutationKind
from .negation import list_phrase_checks
from .sample import PassingSample

type CandidateCheck = dict[str, Any]

_MAX_SOURCES = 20
"""The limit on calls, words or files from which one generator derives candidates."""
_MAX_VALUES_PER_SOURCE = 3
_MAX_YAML_LENGTH = 200
_PLAIN_SCALAR = re.compile(r"(?!(?:true|false|null)$)[a-z][\w.-]*", re.IGNORECASE | re.ASCII)


def generate_candidate_checks(sample: PassingSample, kind: MutationKind) -> Iterator[CandidateCheck]:
    """Yield check definitions that are derived from `sample` and might detect a mutation of `kind`.

    A candidate is skipped if it is long, or contains a redaction marker, a placeholder or the trace id. The id occurs
    in the workspace path and differs in every trial.
    """
    forbidden_texts = (MASK, "{{", sample.trace.id)
    for generate_checks in _GENERATORS_BY_KIND[kind]:
        for candidate in generate_checks(sample):
            yaml_text = format_inline_yaml(candidate)
            if len(yaml_text) <= _MAX_YAML_LENGTH and not any(text in yaml_text for text in forbidden_texts):
                yield candidate


def format_inline_yaml(value: Any) -> str:
    """Format the JSON `value` as one line of YAML, which can be pasted into a `checks` list."""
    if is_object(value):
        entries = (f"{format_inline_yaml(key)}: {format_inline_yaml(item)}" for key, item in value.items())
        return "{" + ", ".join(entries) + "}"
    if is_list(value):
        return "[" + ", ".join(map(format_inline_yaml, value)) + "]"
    if isinstance(value, str) and _PLAIN_SCALAR.fullmatch(value):
        return value
    return dump_canonical_json(value).decode()


def _escape_regex(text: str) -> str:
    """Unlike `re.escape`, this leaves hyphens and spaces readable."""
    return re.sub(r"[\\.^$*+?()\[\]{}|]", r"\\\g<0>", text)


def _is_in_prompt(value: Any, sample: PassingSample) -> bool:
    return extract_words(as_text(value)) <= sample.prompt_words


def _list_tool_patterns(sample: PassingSample) -> list[str]:
    """List the subject's tools first, then the latest ones: the last call most often produces the result."""
    latest_first = sample.source_calls[::-1]
    calls = sorted(latest_first, key=lambda call: call.id not in sample.subject_step_ids)
    return list(dict.fromkeys(_escape_regex(call.name) for call in calls if call.command is None and not call.is_error))


def _list_commands(sample: PassingSample) -> list[list[str]]:
    return [argv for call in reversed(sample.source_calls) for argv in iter_simple_commands(call.command or "")]


def _sort_input_fields(call_input: Any, sample: PassingSample) -> list[tuple[str, Any]]:
    """Return the fields of `call_input`, starting with those whose values are in the prompt."""
    fields = sorted(call_input.items()) if is_object(call_input) else []
    return sorted(fields, key=lambda field: not _is_in_prompt(field[1], sample))


def _generate_subject_checks(sample: PassingSample) -> Iterator[CandidateCheck]:
    if sample.case.subject:
        yield {"type": "subject.used"}


def _generate_call_checks(sample: PassingSample) -> Iterator[CandidateCheck]:
    if sample.trace.evidence.actor_runs:
        yield {"type": "apify.run", "status": "SUCCEEDED"}
    for name_pattern in _list_tool_patterns(sample):
        yield {"type": "tool.called", "name": name_pattern, "succeeded": True}
    for program, *_ in _list_commands(sample):
        yield {"type": "command.ran", "pattern": rf"\b{_escape_regex(program)}\b"}
    yield {"type": "command.last", "exitCode": 0}


def _generate_input_checks(sample: PassingSample) -> Iterator[CandidateCheck]:
    for run in sample.trace.evidence.actor_runs or ():
        for key, value in _sort_input_fields(run.input, sample):
            yield {"type": "apify.input", "path": key, "op": "equals", "value": value}
    tool_calls = [call for call in reversed(sample.source_calls) if call.command is None]
    for call in tool_calls[:_MAX_SOURCES]:
        base_check: CandidateCheck = {"type": "tool.called", "name": _escape_regex(call.name)}
        fields = _sort_input_fields(call.input, sample)
        if prompted_fields := {key: value for key, value in fields if _is_in_prompt(value, sample)}:
            yield base_check | {"input": prompted_fields}
        for key, value in fields:
            yield base_check | {"input": {key: value}}
        for value in iter_leaves(call.input):
            if isinstance(value, str) and "/" in value:
                yield base_check | {"inputRegex": _escape_regex(value.rpartition("/")[2])}


def _generate_argument_checks(sample: PassingSample) -> Iterator[CandidateCheck]:
    for program, *arguments in _list_commands(sample):
        for argument in sorted(arguments, key=lambda argument: not _is_in_prompt(argument, sample)):
            yield {"type": "command.ran", "pattern": rf"\b{_escape_regex(program)}\b.*{_escape_regex(argument)}"}


def _generate_result_checks(sample: PassingSample) -> Iterator[CandidateCheck]:
    if sample.trace.evidence.actor_runs:
        yield {"type": "apify.items", "count": {"min": 1}}
    if sample.cited_values:
        yield {"type": "answer.cites"}
    for call in reversed(sample.source_calls[-_MAX_SOURCES:]):
        base_check: CandidateCheck = {"type": "tool.result"}
        if not call.command:
            base_check["name"] = _escape_regex(call.name)
        cited_values = [value for value in iter_returned_values([call]) if value in sample.cited_values]
        for value in cited_values[:_MAX_VALUES_PER_SOURCE]:
            yield base_check | {"contains": as_text(value)}
        yield base_check | {"regex": r"\S", "succeeded": True}


def _generate_answer_checks(sample: PassingSample) -> Iterator[CandidateCheck]:
    if sample.source_calls:
        yield {"type": "answer.grounded"}
        yield {"type": "answer.cites"}
        for min_digits in (3, 2, 1):
            yield {"type": "answer.grounded", "minDigits": min_digits}
    answer = (sample.trace.answer or "").strip()
    numbers = re.findall(r"\d[\d,.]*\d|\d", answer)
    long_words = re.findall(r"\w{4,}", answer)
    terms = dict.fromkeys([*map(as_text, sample.cited_values), *numbers, *long_words])
    for term in [term for term in terms if not _is_in_prompt(term, sample)][:_MAX_SOURCES]:
        yield {"type": "answer.regex", "value": rf"(?<![\w.]){_escape_regex(term)}(?!\w)"}
    yield {"type": "answer.equals", "value": answer}


def _generate_affirmative_checks(sample: PassingSample) -> Iterator[CandidateCheck]:
    for check in list_phrase_checks(sample):
        yield {"type": check.type, "value": check.value, "affirmative": True}
    for value in sample.cited_values[:_MAX_SOURCES]:
        yield {"type": "answer.contains", "value": as_text(value), "affirmative": True}
    # The correct answer may itself be negative.
    for phrase in re.findall(r"(?i)\b(?:not|cannot|no|never|\w+n't) \w+", sample.trace.answer or "")[:_MAX_SOURCES]:
        yield {"type": "answer.contains", "value": phrase}


def _generate_file_checks(sample: PassingSample) -> Iterator[CandidateCheck]:
    paths = sorted(sample.changed_paths, key=lambda path: path not in sample.prompt)[:_MAX_SOURCES]
    for path in paths:
        yield {"type": "workspace.file", "path": path}
    for path in paths:
        yield {"type": "workspace.file", "path": path, "minLength": 1}
    yield from _generate_edit_checks(sample)


def _generate_edit_checks(sample: PassingSample) -> Iterator[CandidateCheck]:
    """Test what the agent deleted or wrote. Unlike a check on its commands, these accept other correct methods."""
    workspace_after = sample.trace.evidence.workspace
    workspace_before = sample.no_effect_evidence.workspace
    if not (workspace_after and workspace_before):
        return
    texts_after = {file.path: file.text or "" for file in workspace_after.files}
    texts_before = {file.path: file.text or "" for file in workspace_before.files}
    for path in sorted(texts_before.keys() - texts_after.keys())[:_MAX_SOURCES]:
        yield {"type": "workspace.file", "path": path, "absent": True}
    for path in sample.changed_paths[:_MAX_SOURCES]:
        added_words = extract_words(texts_after[path]) - extract_words(texts_before.get(path, ""))
        requested_words = sorted(added_words & sample.prompt_words, key=lambda word: (-len(word), word))
        for word in requested_words[:_MAX_VALUES_PER_SOURCE]:
            yield {"type": "workspace.file", "path": path, "regex": rf"(?i)\b{word}\b"}


_GENERATORS_BY_KIND: dict[MutationKind, list[Callable[[PassingSample], Iterator[CandidateCheck]]]] = {
    "no-op": [_generate_file_checks, _generate_subject_checks, _generate_call_checks, _generate_answer_checks],
    "no-tool-calls": [_generate_file_checks, _generate_subject_checks, _generate_call_checks],
    "another-subject": [_generate_subject_checks, _generate_call_checks],
    "wrong-input": [
        _generate_input_checks,
        _generate_edit_checks,
        _generate_argument_checks,
        _generate_file_checks,
        _generate_result_checks,
    ],
    "failed-results": [_generate_call_checks, _generate_file_checks, _generate_result_checks],
    "empty-results": [_generate_file_checks, _generate_result_checks],
    "invented-numbers": [_generate_answer_checks],
    "stuffed-answer": [_generate_answer_checks],
    "negated-answer": [_generate_affirmative_checks, _generate_answer_checks],
    "missing-files": [_generate_file_checks],
}
