"""Checks on the number, order, inputs and results of tool calls."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ..base import build_shorthand_validator
from ..errors import Undecidable
from ..formatting.numbers import format_count
from ..json_values import MISSING, as_text, parse_json, quote_value
from ..parsing.json_schema import find_schema_violation
from ..trace.models import Step, ToolCall
from .base import Check, Context, Finding, build_finding, find_first, find_violation, get_call_ids, register_check
from .call_filter import CallFilter, CountBounds, group_concurrent_calls
from .predicate import Predicate
from .shell_commands import remove_diagnostics

_JSON_STRING = re.compile(r'"(?:[^"\\\n]++|\\.)*+"?')


@register_check("tool.called")
class ToolCalled(Check, CallFilter, CountBounds):
    """The number of matching calls is within bounds. A refused call counts toward `max` only."""

    usual_fix_areas = ("tool-selection", "discoverability", "agent-or-model")

    @property
    def is_ban(self) -> bool:
        return self.max == 0

    def evaluate(self, context: Context) -> Finding:
        as_ban = self.is_ban != context.negated
        credited = self.select_calls(context.credited, as_ban=as_ban)
        has_unobserved_calls = len(context.credited) != len(context.attempted)
        attempted = self.select_calls(context.attempted, as_ban=as_ban) if has_unobserved_calls else credited
        if not context.negated and self.succeeded is not False:
            credited = [call for call in credited if not call.refused]
        finding = self.evaluate_count(
            credited,
            attempted,
            noun="call",
            qualifier=self.describe_filter(),
            require_complete_calls=lambda: self.require_complete_calls(context),
        )
        if as_ban and finding.passed != context.negated:
            self.reject_misspelled_name(context)
        if len(credited) < self.min_count:
            steps = finding.steps or get_call_ids(CallFilter(name=self.name).select_calls(context.trace.tool_calls))
            return finding._replace(reason=f"{finding.reason}; {self.explain_missing_calls(context)}", steps=steps)
        return finding


ExpectedCall = Annotated[CallFilter, build_shorthand_validator("name", CallFilter)]


def _compute_maximum_matching_size(candidates: Sequence[Sequence[int]]) -> int:
    """Return the size of a maximum bipartite matching of filters to calls (Kuhn's algorithm).

    Args:
        candidates: For each filter, the indexes of the calls that it matches.
    """
    filter_by_call: dict[int, int] = {}

    def assign_call(filter_index: int, visited: set[int]) -> bool:
        """Search for an augmenting path. An unassigned call is preferred, which keeps the recursion shallow."""
        free_call = next((index for index in candidates[filter_index] if index not in filter_by_call), None)
        for call_index in candidates[filter_index] if free_call is None else [free_call]:
            if call_index not in visited:
                visited.add(call_index)
                if call_index not in filter_by_call or assign_call(filter_by_call[call_index], visited):
                    filter_by_call[call_index] = filter_index
                    return True
        return False

    return sum(assign_call(filter_index, set()) for filter_index in range(len(candidates)))


def _can_match_distinct_calls(filters: Sequence[CallFilter], calls: list[ToolCall]) -> bool:
    """Return whether each of `filters` can be matched with a different one of `calls`."""
    candidates = [
        [index for index, call in enumerate(calls) if call_filter.match_call(call)] for call_filter in filters
    ]
    return _compute_maximum_matching_size(candidates) == len(filters)


def _format_call_name(call: ToolCall) -> str:
    if call.witness == "unseen":
        return f"{call.name} (unseen)"
    return f"{call.name} (refused)" if call.refused else call.name


@register_check("tool.sequence")
class ToolSequence(Check):
    """The calls match a sequence. Each entry must match a different call. Concurrent calls match in any order."""

    usual_fix_areas = ToolCalled.usual_fix_areas

    calls: Annotated[list[ExpectedCall], Field(min_length=1, max_length=500)] = Field(
        description="Tool names, or mappings with `name`, `input`, `inputRegex` and `succeeded`."
    )
    mode: Literal["exact", "ordered", "unordered", "subset"] = Field(
        default="ordered",
        description="`exact`: only these calls, in order. `ordered`: in order, with other calls allowed. "
        "`unordered`: only these calls, in any order. `subset`: in any order, with other calls allowed.",
    )

    def evaluate(self, context: Context) -> Finding:
        attempted = self._exclude_unlisted_internal_calls(context.attempted)
        credited = self._exclude_unlisted_internal_calls(context.credited)
        if not context.negated:
            credited = [call for call in credited if not call.refused]
        forbids_other_calls = self.mode in ("exact", "unordered")
        has_too_many = forbids_other_calls and len(attempted) > len(self.calls)
        passed = not has_too_many and self._match_sequence(credited, context.trace.steps)
        if not has_too_many and (forbids_other_calls or not passed):
            for call_filter in self.calls:
                call_filter.require_complete_calls(context)
        reported = self._exclude_unlisted_internal_calls(context.trace.tool_calls)
        expected = quote_value([call_filter.describe_filter().removeprefix("to ") for call_filter in self.calls])
        actual = quote_value([_format_call_name(call) for call in reported])
        if passed:
            return Finding(True, f"the calls {actual} match {expected} ({self.mode})", get_call_ids(reported))
        return Finding(False, f"expected the calls {expected} ({self.mode}), got {actual}", get_call_ids(reported))

    def _exclude_unlisted_internal_calls(self, calls: list[ToolCall]) -> list[ToolCall]:
        return [
            call
            for call in calls
            if call.role != "internal" or any(call_filter.match_call(call) for call_filter in self.calls)
        ]

    def _match_sequence(self, calls: list[ToolCall], steps: Sequence[Step]) -> bool:
        """Return whether every entry matches a different one of `calls`, in their order in `steps` if required."""
        if self.mode not in ("exact", "ordered"):
            return _can_match_distinct_calls(self.calls, calls)
        # Each group of concurrent calls greedily consumes as many of the next entries as it can match.
        matched_count = 0
        for group in group_concurrent_calls(calls, steps):
            start = matched_count
            while matched_count < min(len(self.calls), start + len(group)):
                if not _can_match_distinct_calls(self.calls[start : matched_count + 1], group):
                    break
                matched_count += 1
        return matched_count == len(self.calls)


def _decode_json_strings(text: str) -> str:
    """Return `text` with the escape sequences in its JSON string literals decoded."""

    def decode_literal(literal: re.Match[str]) -> str:
        value = parse_json(literal[0])
        return literal[0] if value is MISSING else f'"{value}"'

    return _JSON_STRING.sub(decode_literal, text) if "\\" in text else text


@register_check("tool.result")
class ToolResult(Check, CallFilter, Predicate):
    """The results of the matching calls satisfy a predicate. Fails if there is no matching call.

    An error message is not a result, unless `succeeded` is false.
    """

    usual_fix_areas = ("output-format", "tool-result-shape")

    match: Literal["any", "all"] = Field(
        default="any", description="Whether `any` result or `all` results must satisfy the predicate."
    )

    @model_validator(mode="after")
    def _require_rule(self) -> Self:
        if self.is_empty:
            raise ValueError("this tests nothing; give contains, regex, equals, or path with op and value")
        return self

    def evaluate(self, context: Context) -> Finding:
        calls = [call for call in self.select_calls(context.credited) if not call.refused]
        if not calls:
            self.require_complete_calls(context)
            explanation = self.explain_missing_calls(context)
            steps = get_call_ids(CallFilter(name=self.name).select_calls(context.trace.tool_calls))
            return Finding(False, f"expected a call {self.describe_filter()}, got none; {explanation}", steps)
        if self.match == "all":
            calls = [call for call in self.select_calls(context.attempted) if not call.refused]
            # The agent cannot control the result of an injected fault, so it is tested only if there is no other.
            calls = [call for call in calls if not call.has_injected_fault] or calls
        violation = find_violation(calls, lambda call: self._find_result_violation(call, context), self.match)
        # An unrecorded call could overturn a pass of `all` or a failure of `any`.
        if (violation is None) == (self.match == "all"):
            self.require_complete_calls(context)
        quantifier = "every" if self.match == "all" else "at least one"
        tested_calls = f"{format_count(len(calls), 'call')} {self.describe_filter()}"
        pass_reason = f"{quantifier} result satisfies the rule ({tested_calls})"
        return build_finding(violation, pass_reason, get_call_ids(calls))

    def _find_result_violation(self, call: ToolCall, context: Context) -> str | None:
        label = f"the result of {call.name}"
        if call.output is None and call.structured is None:
            if call.is_error is None:
                return f"expected a result from {call.name}, but the call never finished"
            raise Undecidable(f"{label} was not recorded")
        text = as_text(call.structured) if call.output is None else call.combined_output or ""
        if call.is_error and self.succeeded is None and not context.negated:
            if call.command is None:
                return f"expected a result from {call.name}, but the call failed with {quote_value(text)}"
            # A script can print results before one of its commands fails.
            text = remove_diagnostics(call.output or "")
        document = call.structured
        if document is None:
            document = parse_json(text) if self.reads_json else MISSING
        if self.is_search_only:
            # Agents can pass the structured result to their model instead of the text.
            texts = [text] if call.structured is None else [text, as_text(call.structured)]
            variants = dict.fromkeys((*texts, *map(_decode_json_strings, texts)))
            if not all(self.find_text_violation(variant, document, label) for variant in variants):
                return None
        return self.find_text_violation(text, document, label, is_truncated=call.cut)


@register_check("tool.schema")
class ToolSchema(Check, CallFilter):
    """The input of every matching call is valid against the offered schema. Fails if no MCP tool was called."""

    usual_fix_areas = ("input-schema", "tool-schema")

    def evaluate(self, context: Context) -> Finding:
        schemas = {
            (tool.server, tool.original_name or tool.name): tool.input_schema
            for tool in context.trace.offered_tools or ()
        }

        def check_input(call: ToolCall) -> str | None:
            if not context.trace.tapped:
                raise Undecidable("the offered schemas were not recorded, because the trial did not use the MCP proxy")
            schema = schemas.get((call.server or "", call.name))
            if schema is None:
                return f"{call.name} was called, but no such tool was offered"
            if violation := find_schema_violation(schema, {} if call.input is None else call.exact_input):
                return f"expected the input of {call.name} to match its schema, but it is invalid {violation}"
            return None

        calls = [call for call in self.select_calls(context.attempted) if call.server or not context.trace.tapped]
        if invalid_call := find_first(calls, check_input):
            return Finding(False, check_input(invalid_call) or "", [invalid_call.id])
        context.require_complete_calls(mcp_only=True)
        if not any(call.server for call in self.select_calls(context.credited)):
            return Finding(False, f"expected an MCP call {self.describe_filter()} to validate, got none")
        reason = f"every input matches its tool's schema ({format_count(len(calls), 'call')})"
        return Finding(True, reason, get_call_ids(calls))
