"""Selection, ordering and counting of tool calls, shared by the checks on calls."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Self

from pydantic import Field, model_validator

from ..base import Count, ExpectedValue, Spec
from ..errors import Undecidable
from ..formatting.numbers import format_count
from ..json_values import quote_value
from ..parsing.regexes import Regex
from ..parsing.tool_names import ToolPattern, find_intended_name, match_tool_name, split_alternatives
from ..trace.models import Step, ToolCall
from .base import Context, Finding, format_count_range, get_call_ids
from .call_input import match_banned_input, search_input
from .predicate import match_expected

# Tools that agent CLIs implement themselves, so the MCP proxy does not observe their calls.
_BUILT_IN_TOOLS = ("Bash", "Read", "Write", "Edit", "WebFetch", "WebSearch", "exec_command", "apply_patch")
# Agents run these tools one at a time, even if one model response calls several.
_SEQUENTIAL_TOOLS = ("edit", "multiedit", "write", "write_file", "replace", "apply_patch")
_MAX_LISTED_TOOLS = 8


def exclude_internal_calls(calls: list[ToolCall]) -> list[ToolCall]:
    """Return `calls` without the agent's bookkeeping, such as loading a tool's schema, which differs between agents."""
    return [call for call in calls if call.role != "internal"]


def _map_calls_to_turns(steps: Sequence[Step]) -> dict[str, str]:
    """Return the ID of the model response that made each call in `steps`, by call ID."""
    turn_ids_by_parent: dict[str | None, str] = {}
    turn_ids: dict[str, str] = {}
    for step in steps:
        if step.kind == "turn":
            turn_ids_by_parent[step.parent] = step.id
        elif step.kind == "prompt":
            turn_ids_by_parent.clear()
        elif step.kind == "call" and step.parent in turn_ids_by_parent:
            turn_ids[step.id] = turn_ids_by_parent[step.parent]
    return turn_ids


def _are_parallel_requests(first: ToolCall, second: ToolCall, turn_ids: dict[str, str]) -> bool:
    """Return whether one model response made two self-reported calls, and nothing shows that they ran in order."""
    for call in (first, second):
        is_sequential = call.role == "shell" or (call.role == "file" and call.name.lower() in _SEQUENTIAL_TOOLS)
        if is_sequential or call.witness == "tap" or call.id not in turn_ids:
            return False
    has_overlap = second.at is None or second.at < (first.ended_at or 0)
    return has_overlap and turn_ids[first.id] == turn_ids[second.id]


def group_concurrent_calls(calls: list[ToolCall], steps: Sequence[Step] = ()) -> list[list[ToolCall]]:
    """Split `calls` into consecutive groups that were all in flight at once. Order within a group is arbitrary.

    Args:
        calls: The calls, in order. Those that the MCP proxy observed are grouped by its timestamps.
        steps: The steps of the trace. The other calls are grouped by the model response that made them.
    """
    turn_ids = _map_calls_to_turns(steps)
    groups: list[list[ToolCall]] = []
    earliest_end = 0
    for call in calls:
        if call.witness != "tap":
            if groups and _are_parallel_requests(groups[-1][0], call, turn_ids):
                groups[-1].append(call)
            else:
                groups.append([call])
            earliest_end = 0
            continue
        end = call.ended_at or 0
        if call.at is not None and call.at < earliest_end and (groups[-1][0].at or 0) < end:
            groups[-1].append(call)
            earliest_end = min(earliest_end, end)
        else:
            groups.append([call])
            earliest_end = end
    return groups


def _format_call_counts(calls: list[ToolCall]) -> str:
    counts = Counter(call.name for call in calls)
    return ", ".join(f"{name} x{count}" for name, count in counts.most_common(_MAX_LISTED_TOOLS)) or "none"


def _did_call_succeed(call: ToolCall) -> bool:
    if call.may_have_failed:
        raise Undecidable(f"the agent did not report whether its call to {call.name} succeeded")
    return call.is_error is False


class CallFilter(Spec):
    """Conditions that select tool calls. A call must satisfy all that are set."""

    name: ToolPattern | None = Field(
        default=None, description="A tool name, glob or regex, with an optional `SERVER/` prefix. Default: any tool."
    )
    input: ExpectedValue = Field(default=None, description="Keys and values that the call's input must contain.")
    input_regex: Regex | None = Field(
        default=None, description="A regex to search for in each string of the input, and in its compact JSON."
    )
    succeeded: bool | None = Field(default=None, description="Select only successful calls, or only unsuccessful ones.")

    @property
    def is_ban(self) -> bool:
        """Whether no call may satisfy the filter."""
        return False

    def match_call(self, call: ToolCall, *, as_ban: bool = False) -> bool:
        """Return whether `call` satisfies the filter. An internal call matches only if `name` is set.

        With `as_ban`, `input` also matches the other forms of its values; see `match_banned_input`.
        """
        return (
            (match_tool_name(self.name, call.name, call.server) if self.name else call.role != "internal")
            and (self.input is None or self._match_input(call, as_ban))
            and (self.input_regex is None or search_input(self.input_regex, call.input))
            and (self.succeeded is None or self.succeeded == _did_call_succeed(call))
        )

    def _match_input(self, call: ToolCall, as_ban: bool) -> bool:
        if as_ban:
            return match_banned_input(self.input, call.input)
        return match_expected(self.input, call.input, subset=True)

    def select_calls(self, calls: list[ToolCall], *, as_ban: bool = False) -> list[ToolCall]:
        """Return the `calls` that satisfy the filter. `as_ban` is passed to `match_call`."""
        return [call for call in calls if self.match_call(call, as_ban=as_ban)]

    def describe_filter(self) -> str:
        """Return the filter as a phrase that follows "a call", such as "to search that succeeded"."""
        text = f"to {self.name}" if self.name else "to any tool"
        if self.input is not None:
            text += f" with input {quote_value(self.input)}"
        if self.input_regex:
            text += f" with input matching {quote_value(self.input_regex)}"
        if self.succeeded is not None:
            text += " that succeeded" if self.succeeded else " that failed"
        return text

    def require_complete_calls(self, context: Context) -> None:
        """Raise `Undecidable` unless the trace in `context` records every call that the filter could match."""
        if self.name is None:
            context.require_complete_granted_calls()
        elif context.trace.calls_recorded != "all":
            matches_built_in_tool = any(match_tool_name(self.name, tool, None) for tool in _BUILT_IN_TOOLS)
            context.require_complete_calls(mcp_only=not matches_built_in_tool)

    def reject_misspelled_name(self, context: Context) -> None:
        """Raise `Undecidable` if `name` matches no known tool but resembles one that was called in `context`."""
        trace = context.trace
        tools = {(call.name, call.server) for call in trace.tool_calls}
        tools |= {(tool.original_name or tool.name, tool.server) for tool in trace.offered_tools or ()}
        called_names = {call.name for call in trace.tool_calls if not call.refused}
        # The trace does not list a tool that was not granted, so a similar name may be correct.
        allow_typos = trace.grants is None or trace.grants.tools == ["*"]
        for pattern in split_alternatives(self.name) if self.name else ():
            if any(match_tool_name(pattern, name, server) for name, server in tools):
                continue
            if name := find_intended_name(pattern, called_names, allow_typos=allow_typos):
                raise Undecidable(f"'name' ({pattern}) matches no tool, and '{name}' was called; correct the name")

    def explain_missing_calls(self, context: Context) -> str:
        """Describe the closest miss in `context`, for the reason of a check that found too few matching calls."""
        same_name_calls = CallFilter(name=self.name).select_calls(context.trace.tool_calls)
        for call in same_name_calls:
            if call.refused:
                return f"a call was refused ({call.refused})"
        if any(call.witness == "unseen" for call in same_name_calls):
            return "the agent reported a call that the MCP proxy did not observe"
        for call in reversed(same_name_calls):
            if not self.match_call(call):
                explanation = f"another call had input {quote_value(call.input)}"
                if call.is_error:
                    explanation += f" and failed with {quote_value(call.combined_output)}"
                return explanation
        return f"calls made: {_format_call_counts(context.trace.tool_calls)}"


class CountBounds(Spec):
    """Inclusive bounds on a number of calls."""

    min: Count | None = Field(default=None, description="The minimum count. Default: 1, or 0 if only `max` is set.")
    max: Count | None = Field(default=None, description="The maximum count.")

    @model_validator(mode="after")
    def _validate_bounds(self) -> Self:
        if self.max is not None and self.min_count > self.max:
            raise ValueError(f"'min' ({self.min}) is above 'max' ({self.max}); no count can pass")
        if self.min == 0 and self.max is None:
            raise ValueError("'min: 0' with no 'max' can never fail; add a 'max'")
        return self

    @property
    def min_count(self) -> int:
        """`min`, with its default applied."""
        if self.min is not None:
            return self.min
        return 1 if self.max is None else 0

    def evaluate_count(
        self,
        credited: list[ToolCall],
        attempted: list[ToolCall],
        *,
        noun: str,
        qualifier: str,
        require_complete_calls: Callable[[], None],
    ) -> Finding:
        """Test the number of matching calls against the bounds.

        Args:
            credited: The matching calls that count toward `min`.
            attempted: The matching calls that count toward `max`.
            noun: The singular name of a call in the reason, such as "command".
            qualifier: The phrase that follows `noun` in the reason, such as "to search".
            require_complete_calls: Called if an unrecorded call could change the result.
        """
        bounds = format_count_range(self.min_count, self.max, noun)
        if self.max is not None and len(attempted) > self.max:
            return Finding(False, f"expected {bounds} {qualifier}, got {len(attempted):,}", get_call_ids(attempted))
        has_too_few = len(credited) < self.min_count
        if has_too_few or self.max is not None:
            require_complete_calls()
        if has_too_few:
            return Finding(False, f"expected {bounds} {qualifier}, got {len(credited):,}", get_call_ids(credited))
        reason = f"found {format_count(len(credited), noun)} {qualifier} (required: {bounds})"
        return Finding(True, reason, get_call_ids(credited))
