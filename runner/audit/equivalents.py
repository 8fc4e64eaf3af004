"""Generates equivalent traces: copies of a passing trace that differ only in format and should still pass."""

import json
from collections.abc import Callable
from typing import Any

from ...contract import MISSING, Step, Trace, is_list, is_object, parse_json
from ...contract.checks.call_filter import group_concurrent_calls
from .sample import PassingSample


def generate_equivalent_traces(sample: PassingSample) -> dict[str, Trace]:
    """Return the equivalent traces of `sample`, by the name of the change."""
    answer = sample.trace.answer
    return {
        "key-order": sample.copy_trace(
            steps=_reformat_calls(sample, _reverse_json_keys), answer=answer and _reverse_json_keys(answer)
        ),
        "spacing": sample.copy_trace(
            steps=_reformat_calls(sample, _change_json_spacing),
            answer=answer and _toggle_trailing_whitespace(_change_json_spacing(answer)),
        ),
        "parallel-order": sample.copy_trace(steps=_reverse_concurrent_calls(sample.trace)),
    }


def _reformat_calls(sample: PassingSample, reformat_output: Callable[[str], str]) -> list[Step]:
    steps: list[Step] = []
    for step in sample.trace.steps:
        # The output of a shell command is plain text, even if it looks like JSON.
        if step.kind == "call" and step.command is None:
            update = {
                "input": _reverse_keys(step.input),
                "structured": _reverse_keys(step.structured),
                "output": step.output and reformat_output(step.output),
            }
            steps.append(step.model_copy(update=update))
        else:
            steps.append(step)
    return steps


def _reverse_concurrent_calls(trace: Trace) -> list[Step]:
    calls = (call for group in group_concurrent_calls(trace.tool_calls) for call in reversed(group))
    return [next(calls) if step.kind == "call" else step for step in trace.steps]


def _parse_json_container(text: str) -> Any:
    return parse_json(text) if text.lstrip().startswith(("{", "[")) else MISSING


def _reverse_keys(value: Any) -> Any:
    if is_object(value):
        return {key: _reverse_keys(value[key]) for key in reversed(value)}
    if is_list(value):
        return [_reverse_keys(item) for item in value]
    return value


def _reverse_json_keys(text: str) -> str:
    data = _parse_json_container(text)
    if data is MISSING:
        return text
    # Keep the original separators, so that only the key order changes.
    item_separator = ", " if ', "' in text else ","
    key_separator = ": " if '": ' in text else ":"
    return json.dumps(_reverse_keys(data), separators=(item_separator, key_separator), ensure_ascii=False)


def _change_json_spacing(text: str) -> str:
    """Make spaced JSON compact, and compact JSON indented."""
    data = _parse_json_container(text)
    if data is MISSING:
        return text
    if '": ' in text:
        return json.dumps(data, separators=(",", ":"), ensure_ascii=False)
    return json.dumps(data, indent=2, ensure_ascii=False)


def _toggle_trailing_whitespace(text: str) -> str:
    stripped = text.rstrip()
    return stripped if stripped != text else text + "\n"
