"""The operators and rules that checks apply to text and JSON.

A `find_*_violation` function returns the reason for a failure, or None if the rule is satisfied. Its `label` parameter
names the tested value in that reason, as in "the answer".
"""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from ..base import ExpectedValue, JsonPath, NonEmptyList, Spec, Text, build_shorthand_validator
from ..errors import Undecidable
from ..json_values import (
    MISSING,
    UnquotedScalar,
    as_text,
    is_json_match,
    is_list,
    is_number,
    is_object,
    is_present,
    lookup_path,
    map_strings,
    parse_json,
    quote_value,
)
from ..parsing.json_schema import JsonSchema, find_schema_violation
from ..parsing.numbers import parse_number, to_json_number
from ..parsing.regexes import Regex, is_end_sensitive, search_regex, validate_regex

Op = Literal["equals", "notEquals", "lte", "gte", "in", "regex", "contains", "exists"]
_LONG_INTEGER = re.compile(r"[1-9]\d{19,}|-[1-9]\d{18,}")
_OPERATOR_PHRASES = {
    "equals": "equal",
    "notEquals": "differ from",
    "lte": "be at most",
    "gte": "be at least",
    "in": "be one of",
    "regex": "match",
    "contains": "contain",
}


def to_number(value: Any) -> float | None:
    """Return `value` as a number if it is a number or the text of one, such as "$1,299", and otherwise None."""
    if is_number(value):
        return value
    number = parse_number(value) if isinstance(value, str) else None
    return None if number is None else to_json_number(number)


def _round_long_integer(text: str) -> Any:
    return parse_json(str(text)) if _LONG_INTEGER.fullmatch(text) else text


def match_expected(expected: Any, actual: Any, *, subset: bool = False) -> bool:
    """Like `is_json_match`, for an `expected` value from a suite and an `actual` value from a trace.

    Raises:
        Undecidable: The values are equal only after rounding. An integer that exceeds 64 bits is a string in a suite
            but a float in a trace, so only its inequality can be established.
    """
    if is_json_match(expected, actual, subset=subset):
        return True
    if is_json_match(map_strings(expected, _round_long_integer), actual, subset=subset):
        raise Undecidable(
            f"{quote_value(expected)} contains an integer too long to compare; a trace stores 17 significant digits"
        )
    return False


def _contains_item(container: Any, expected: Any) -> bool:
    """Return whether `expected` matches an item of `container`, at any depth."""
    items: list[Any] = list(container.values()) if is_object(container) else container
    return any(
        match_expected(expected, item, subset=True)
        or (_contains_item(item, expected) if is_list(item) or is_object(item) else as_text(item) == as_text(expected))
        for item in items
    )


def _contains_value(actual: Any, expected: Any) -> bool:
    """Return whether the list `actual` has the item `expected`, or the text of another value has it as a substring."""
    if is_list(actual):
        if is_list(expected) and expected and all(_contains_item(actual, item) for item in expected):
            return True
        return _contains_item(actual, expected)
    if as_text(expected) in as_text(actual):
        return True
    if not is_object(actual):
        return False
    # JSON escapes quotes and line breaks, so the decoded strings are searched too.
    strings: list[str] = []
    map_strings(actual, strings.append)
    return match_expected(expected, actual, subset=True) or any(as_text(expected) in text for text in strings)


def evaluate_operator(op: Op, expected: Any, actual: Any) -> bool:
    """Return whether `actual`, which may be `MISSING`, satisfies the operator `op` with the operand `expected`."""
    if op == "exists":
        return is_present(actual) == (expected is not False)
    if actual is MISSING:
        return False
    match op:
        case "equals":
            return match_expected(expected, actual)
        case "notEquals":
            return not match_expected(expected, actual)
        case "in":
            return any(match_expected(choice, actual) for choice in expected)
        case "regex":
            return actual is not None and search_regex(as_text(expected), as_text(actual)) is not None
        case "contains":
            return actual is not None and _contains_value(actual, expected)
        case "lte" | "gte":
            number = to_number(actual)
            bound = to_number(expected)
            if number is None or bound is None:
                return False
            return number <= bound if op == "lte" else number >= bound


def find_operator_violation(op: Op, expected: Any, actual: Any, label: str) -> str | None:
    """Test `actual` against the operator `op` with the operand `expected`."""
    if evaluate_operator(op, expected, actual):
        return None
    if op == "exists":
        requirement = "be absent" if expected is False else "have a value"
    else:
        requirement = f"{_OPERATOR_PHRASES[op]} {quote_value(expected)}"
    return f"expected {label} to {requirement}, got {quote_value(actual)}"


def find_structure_violation(
    document: Any, label: str, required: list[str] | None, schema: dict[str, Any] | None
) -> str | None:
    """Test that the JSON `document` has a value at each `required` path and is valid against `schema`."""
    for path in required or ():
        if violation := find_operator_violation("exists", None, lookup_path(document, path), f"'{path}' of {label}"):
            return violation
    if schema is not None and (violation := find_schema_violation(schema, document)):
        return f"expected {label} to match the schema, but it is invalid {violation}"
    return None


class OperatorRule(Spec):
    """An operator and its operand. A subclass determines the value that they are applied to."""

    op: Op | None = Field(default=None, description="The comparison operator. Default: `equals`, if `value` is set.")
    value: ExpectedValue = Field(default=None, description="The operand of `op`.")

    @model_validator(mode="after")
    def _validate_operand(self) -> Self:
        has_value = "value" in self.model_fields_set
        if self.op is None and has_value:
            self.op = "equals"
        if self.op not in (None, "exists") and not has_value:
            raise ValueError(f"op '{self.op}' needs a 'value'; add one")
        if self.op == "exists" and not isinstance(self.value, bool | None):
            raise ValueError("op 'exists' accepts only true or false as its 'value'; remove it")
        if self.op in ("lte", "gte") and to_number(self.value) is None:
            raise ValueError(f"op '{self.op}' needs a number, got {quote_value(self.value)}")
        if self.op == "in" and not is_list(self.value):
            raise ValueError("op 'in' needs a list; write value: [a, b]")
        if self.op in ("regex", "contains") and self.value in (None, ""):
            raise ValueError(f"op '{self.op}' with an empty 'value' would match anything; give a non-empty string")
        if self.op == "regex":
            validate_regex(as_text(self.value))
        return self


class JsonShape(Spec):
    """Rules about the structure of a JSON document."""

    subset: ExpectedValue = Field(
        default=None, description="Keys and values that the JSON must contain. Additional keys are allowed."
    )
    required: NonEmptyList[JsonPath] | None = Field(
        default=None, description="Paths whose values must be neither null nor empty."
    )
    json_schema: JsonSchema | None = Field(default=None, description="A JSON Schema that the JSON must satisfy.")

    @property
    def needs_json(self) -> bool:
        """Whether any rule about the structure is set."""
        return not (self.subset is None and self.required is None and self.json_schema is None)

    def find_shape_violation(self, document: Any, label: str) -> str | None:
        """Test the JSON `document` against `subset`, `required` and `json_schema`."""
        if self.subset is not None and not match_expected(self.subset, document, subset=True):
            return f"expected {label} to include {quote_value(self.subset)}, got {quote_value(document)}"
        return find_structure_violation(document, label, self.required, self.json_schema)


class Predicate(OperatorRule, JsonShape):
    """Rules about a text, which may be JSON. All rules that are set must be satisfied."""

    path: JsonPath | None = Field(default=None, description="The JSON path of the value to test, such as `a.b[0].c`.")
    contains: NonEmptyList[Text] | None = Field(
        default=None, description="Required substrings, or required items if `path` selects a list. Case-sensitive."
    )
    regex: Regex | None = Field(default=None, description="A regex that must match somewhere. Case-sensitive.")
    equals: str | None = Field(default=None, description="The whole text, ignoring leading and trailing whitespace.")

    @property
    def is_empty(self) -> bool:
        """Whether no rule is set."""
        return not (self.op or self.contains or self.regex or self.equals is not None or self.needs_json)

    @property
    def reads_json(self) -> bool:
        """Whether the text must be parsed as JSON."""
        return self.needs_json or self.path is not None

    @property
    def is_search_only(self) -> bool:
        """Whether a text that satisfies the rules still satisfies them after more text is appended."""
        if self.op not in (None, "regex", "contains") or self.equals is not None or self.reads_json:
            return False
        if self.op == "regex" and is_end_sensitive(as_text(self.value)):
            return False
        return not (self.regex and is_end_sensitive(self.regex))

    def find_text_violation(self, text: str, document: Any, label: str, *, is_truncated: bool = False) -> str | None:
        """Test a text against all rules.

        Args:
            text: The text.
            document: The text parsed as JSON, or `MISSING` if it is not JSON. Used only if `reads_json`.
            label: The name of the text in the reason.
            is_truncated: Whether `text` is only a prefix. A prefix can establish only that a search succeeds.

        Raises:
            Undecidable: The result depends on the truncated part.
        """
        violation = self._find_first_violation(text, document, label)
        if is_truncated and (violation or not self.is_search_only):
            raise Undecidable(f"{label} was truncated, so the rule cannot be evaluated")
        return violation

    def _find_first_violation(self, text: str, document: Any, label: str) -> str | None:
        if self.reads_json and document is MISSING:
            return f"expected {label} to be JSON, got {quote_value(text)}"
        actual: Any = text
        if self.path:
            document = lookup_path(document, self.path)
            actual = document
            label = f"'{self.path}' of {label}"
        rules: list[tuple[Op, Any, Any]] = [("contains", substring, actual) for substring in self.contains or ()]
        if self.regex:
            rules.append(("regex", self.regex, actual))
        if self.equals is not None:
            rules.append(("equals", self.equals.strip(), actual if actual is MISSING else as_text(actual).strip()))
        if self.op and (self.path or self.op in ("regex", "contains")):
            rules.append((self.op, self.value, actual))
        elif self.op:
            rules.append((self.op, self._convert_operand_to_text(), text.strip()))
        for op, expected, value in rules:
            if violation := find_operator_violation(op, expected, value, label):
                return violation
        if self.needs_json and document is MISSING:
            return f"expected {label} to have a value, got nothing"
        return self.find_shape_violation(document, label)

    def _convert_operand_to_text(self) -> Any:
        """Return `value` in the form in which `op` compares it with plain text."""
        if self.op == "in":
            return [as_text(choice) for choice in self.value]
        return as_text(self.value).strip() if self.op in ("equals", "notEquals") else self.value


class OutputRule(Predicate):
    """Rules about stdout or stderr. All rules that are set must be satisfied."""

    @model_validator(mode="after")
    def _require_rule(self) -> Self:
        if self.is_empty:
            raise ValueError("this tests nothing; give contains, regex, equals, or op and value")
        return self


class ExitCodeRule(OperatorRule):
    """A rule about an exit code."""

    @model_validator(mode="after")
    def _require_rule(self) -> Self:
        if self.op is None:
            raise ValueError("this tests nothing; give a number, or op and value")
        return self


def _expand_exit_code_shorthand(value: Any) -> Any:
    if is_object(value):
        return value
    exit_code = to_number(value.to_value() if isinstance(value, UnquotedScalar) else value)
    if exit_code is None or exit_code % 1 != 0:
        raise ValueError(f"expected an exit code or {{op, value}}, got {quote_value(value)}")
    return {"value": int(exit_code)}


OutputRuleOrText = Annotated[OutputRule, build_shorthand_validator("contains", OutputRule)]
ExitCodeRuleOrNumber = Annotated[
    ExitCodeRule, BeforeValidator(_expand_exit_code_shorthand, json_schema_input_type=ExitCodeRule | int)
]
