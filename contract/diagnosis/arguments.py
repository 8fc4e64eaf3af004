"""Identification of the argument that made a call fail, from its schema, the checks or the error message."""

import re
from collections.abc import Iterator
from typing import Any

from ..checks.apify import ApifyInput
from ..checks.predicate import match_expected
from ..json_values import MISSING, as_text, is_list, is_object, is_present, lookup_path, quote_value
from ..parsing.json_schema import find_invalid_path
from ..parsing.shell import iter_simple_commands
from ..results.diagnosis import Diagnosis
from ..trace.models import ToolCall
from .failure import Failure, get_result_text, select_calls_by_name

type _Path = list[str | int]

_CONSTRAINT_KEYS = (
    "type",
    "format",
    "pattern",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
)
_VALIDATION_WORDS = re.compile(
    r"\b(invalid|not (a )?valid|must|should be|required|missing|expected|unknown|unrecognized|unsupported|malformed"
    r"|not (allowed|supported|found)|no such|does not (exist|match)|out of range"
    r"|(cannot|could not|failed to) (parse|resolve))\b",
    re.IGNORECASE,
)
_REJECTED_INPUT = re.compile(
    r"\b(invalid|bad|unknown|unrecognized|unexpected|missing( required)?) (arg|param|input|option|flag|switch)"
    r"|validation (error|failed)|input is not valid|\bbad request\b|^usage:",
    re.IGNORECASE | re.MULTILINE,
)
_SERVER_FAILURE = re.compile(
    r"traceback \(most|internal (server )?error|unavailable|unauthorized|forbidden|api[ _]key|credential|rate limit"
    r"|(http|status|code|error)\W{0,3}(5\d\d|40[13]|429)\b|connection|timed out|panic|segmentation fault",
    re.IGNORECASE,
)
_USAGE = re.compile(r"^usage:.*(\n[ \t].*|\n$)*", re.IGNORECASE | re.MULTILINE)
_MAX_ERROR_LENGTH = 2000
_MAX_REFERENCE_DEPTH = 10


def diagnose_rejected_call(failure: Failure, call: ToolCall) -> Diagnosis | None:
    """Return the invalid argument of the failed `call`, or None if nothing shows that its input caused the error."""
    if diagnosis := _diagnose_schema_violation(failure, call):
        return diagnosis
    error = get_result_text(call)[:_MAX_ERROR_LENGTH]
    if _SERVER_FAILURE.search(error):
        return None
    if diagnosis := _diagnose_unexpected_value(failure, call):
        return diagnosis
    if call.command is not None:
        return _diagnose_rejected_command(failure, call, error)
    if _VALIDATION_WORDS.search(error) and (name := _find_mentioned_parameter(failure, call, error)):
        return _build_argument_diagnosis(failure, call, [name])
    return _build_argument_diagnosis(failure, call, []) if _REJECTED_INPUT.search(error) else None


def find_wrong_argument(failure: Failure) -> Diagnosis | None:
    """Diagnose a call that the server accepted, but whose input fails a check."""
    if failure.has_failed_check("tool.schema"):
        for call in failure.calls:
            if diagnosis := _diagnose_schema_violation(failure, call):
                return diagnosis
    for call in reversed(failure.relevant_calls):
        if diagnosis := _diagnose_unexpected_value(failure, call):
            return diagnosis
    runs = [run for run in failure.trace.evidence.actor_runs or () if run.input is not None]
    for check in failure.list_failed_checks(ApifyInput) if runs else ():
        run = runs[-1]
        missing_paths = (path for path in check.required or () if not is_present(lookup_path(run.input, path)))
        path = next(missing_paths, check.path)
        return failure.build_diagnosis(
            "invalid-argument",
            [call for call in failure.calls if call.id == run.step],
            {
                "sent": quote_value(lookup_path(run.input, path) if path else run.input),
                "expected": f"{check.op} {quote_value(check.value)}" if path == check.path else "a value",
            },
            tool=run.actor,
            parameter=path,
        )
    return None


def find_deviation_from_solution(failure: Failure) -> Diagnosis | None:
    """Diagnose an argument that differs from that of the scenario's solution. Free text and templates are ignored."""
    solution = failure.case.scenario.solution
    for step in solution.calls if solution else ():
        literal_input = {key: value for key, value in step.input.items() if not re.search(r"\s|\{\{", as_text(value))}
        calls = [call for call in failure.relevant_calls if call.name == step.tool]
        if calls and not any(match_expected(literal_input, call.input, subset=True) for call in calls):
            return _diagnose_mismatch(failure, calls[-1], literal_input)
    return None


def _diagnose_rejected_command(failure: Failure, call: ToolCall, error: str) -> Diagnosis | None:
    """Diagnose the shell `call` if its `error` is a usage message, or repeats one of its arguments."""
    subject_words = (failure.case.subject or "").split()
    commands = iter_simple_commands(call.command or "")
    arguments = [argument for _, *words in commands for argument in words if argument not in subject_words]
    # A usage message lists the valid options too.
    message = _USAGE.sub("", error)
    mentioned = [argument for argument in arguments if _is_mentioned(argument.lstrip("-").partition("=")[0], message)]
    if not (mentioned or _REJECTED_INPUT.search(error) or _VALIDATION_WORDS.search(error)):
        return None
    option = next((argument.partition("=")[0] for argument in mentioned if argument.startswith("-")), None)
    return failure.build_diagnosis("invalid-argument", [call], {"sent": call.command, "error": error}, parameter=option)


def _is_mentioned(text: str, error: str) -> bool:
    return 1 < len(text) <= len(error) and bool(re.search(rf"(?<!\w){re.escape(text)}(?!\w)", error, re.IGNORECASE))


def _diagnose_schema_violation(failure: Failure, call: ToolCall) -> Diagnosis | None:
    path = find_invalid_path(failure.get_input_schema(call), {} if call.input is None else call.input)
    return None if path is None else _build_argument_diagnosis(failure, call, path)


def _diagnose_unexpected_value(failure: Failure, call: ToolCall) -> Diagnosis | None:
    """Diagnose `call` if a failed check requires an input for its tool that no call had."""
    if any(call_filter.input is not None and call_filter.match_call(call) for call_filter in failure.required_filters):
        return None
    for call_filter in failure.unmet_filters:
        input_filter = call_filter.model_copy(update={"succeeded": None})
        if select_calls_by_name(call_filter, [call]) and not input_filter.select_calls(failure.calls):
            if call_filter.input is not None and not match_expected(call_filter.input, call.input, subset=True):
                return _diagnose_mismatch(failure, call, call_filter.input)
            return _build_argument_diagnosis(failure, call, [], f"input matching {call_filter.input_regex}")
    return None


def _diagnose_mismatch(failure: Failure, call: ToolCall, expected: Any) -> Diagnosis:
    """Diagnose the innermost key of the input of `call` whose value does not match `expected`."""
    path: _Path = []
    actual = call.input
    while mismatch := next(_iter_mismatches(expected, actual), None):
        key, expected, actual = mismatch
        path.append(key)
    return _build_argument_diagnosis(failure, call, path, quote_value(expected))


def _iter_mismatches(expected: Any, actual: Any) -> Iterator[tuple[str | int, Any, Any]]:
    """Yield the key, expected value and actual value of each direct child in which two containers differ."""
    if is_object(expected) and is_object(actual):
        for key, value in expected.items():
            if not match_expected({key: value}, actual, subset=True):
                yield key, value, actual.get(key)
    elif is_list(expected) and is_list(actual) and len(expected) == len(actual):
        for index, (value, actual_value) in enumerate(zip(expected, actual, strict=True)):
            if not match_expected(value, actual_value, subset=True):
                yield index, value, actual_value


def _find_mentioned_parameter(failure: Failure, call: ToolCall, error: str) -> str | None:
    """Return the parameter whose value `error` repeats, or else the one that it names."""
    arguments = call.input if is_object(call.input) else {}
    names = [name for name, value in arguments.items() if _is_mentioned(as_text(value), error)]
    properties = failure.get_input_schema(call).get("properties")
    names += [
        name for name in (*arguments, *(properties if is_object(properties) else ())) if _is_mentioned(name, error)
    ]
    return max(names, key=names.count, default=None)


def _build_argument_diagnosis(failure: Failure, call: ToolCall, path: _Path, expected: str | None = None) -> Diagnosis:
    root = failure.get_input_schema(call)
    parent_schema = schema = root
    value = call.input
    description = None
    for key in path:
        parent_schema, schema = schema, _get_child_schema(root, schema, key)
        description = schema.get("description") or description
        if is_object(value):
            value = value.get(str(key), MISSING)
        else:
            value = value[key] if is_list(value) and isinstance(key, int) else MISSING
    accepted = _describe_constraints(root, schema) if path else None
    names = list(_iter_property_names(root, parent_schema))
    if path and names and str(path[-1]) not in names:
        accepted = f"there is no such parameter; the parameters are {', '.join(names)}"
    return failure.build_diagnosis(
        "invalid-argument",
        [call],
        {
            "sent": quote_value(value),
            "accepted": accepted,
            "expected": expected,
            "parameter_description": as_text(description or "(none)") if path and schema else None,
            "error": get_result_text(call) if call.is_error else None,
        },
        parameter=".".join(key for key in path if isinstance(key, str)) or None,
    )


def _iter_branches(root: dict[str, Any], schema: Any, depth: int = 0) -> Iterator[dict[str, Any]]:
    """Yield `schema`, and the schemas that it includes through a local `$ref`, `anyOf`, `oneOf` or `allOf`."""
    if not is_object(schema) or depth > _MAX_REFERENCE_DEPTH:
        return
    yield schema
    if isinstance(reference := schema.get("$ref"), str) and reference.startswith("#/"):
        yield from _iter_branches(root, lookup_path(root, reference[2:].replace("/", ".")), depth + 1)
    for keyword in ("anyOf", "oneOf", "allOf"):
        for branch in branches if is_list(branches := schema.get(keyword)) else ():
            yield from _iter_branches(root, branch, depth + 3)


def _iter_property_names(root: dict[str, Any], schema: dict[str, Any]) -> Iterator[str]:
    for branch in _iter_branches(root, schema):
        if is_object(properties := branch.get("properties")):
            yield from properties


def _get_child_schema(root: dict[str, Any], schema: dict[str, Any], key: str | int) -> dict[str, Any]:
    for branch in _iter_branches(root, schema):
        child = branch.get("items" if isinstance(key, int) else "properties")
        if isinstance(key, str) and is_object(child):
            child = child.get(key)
        if is_object(child):
            return child
    return {}


def _describe_constraints(root: dict[str, Any], schema: dict[str, Any]) -> str:
    alternatives: list[str] = []
    for branch in _iter_branches(root, schema):
        values = [branch["const"]] if "const" in branch else branch.get("enum")
        if is_list(values):
            alternatives.append(", ".join(map(quote_value, values)))
        elif constraints := [f"{key} {as_text(branch[key])}" for key in _CONSTRAINT_KEYS if key in branch]:
            alternatives.append(", ".join(constraints))
    return " or ".join(alternatives)
