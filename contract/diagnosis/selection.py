"""Rules for a tool that the agent should have called and did not."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..checks.call_filter import CallFilter
from ..checks.commands import CommandRan
from ..checks.subject import SubjectUsed
from ..formatting.text import format_list
from ..results.diagnosis import Diagnosis
from ..trace.models import OfferedTool, ToolCall
from .failure import Failure, select_calls_by_name

_NO_DESCRIPTION = "(none)"
_WORD = re.compile(r"[A-Za-z][a-z]{2,}")
_STOP_WORDS = {"the", "and", "for", "with", "from", "this", "that", "its", "use", "tool", "get", "all", "returns"}
_READ_VERBS = {"get", "list", "search", "find", "read", "fetch", "lookup", "query", "describe", "show", "view"}
_WRITE_VERBS = {"add", "book", "cancel", "create", "delete", "edit", "move", "remove", "send", "set", "update", "write"}


class _MissingTool(NamedTuple):
    name: str
    definition: OfferedTool | None
    is_mcp_tool: bool
    """Whether it would have to be among the offered tools to be called."""


def _iter_missing_tools(failure: Failure) -> Iterator[_MissingTool]:
    """Yield the tools that a failed check requires, and then the subject, if no call to them was executed."""
    trace = failure.trace
    executed_calls = [call for call in failure.context.credited if not call.refused]
    has_shell = bool(trace.grants and trace.grants.shell)
    for call_filter in failure.unmet_filters:
        if not select_calls_by_name(call_filter, executed_calls):
            definition = _match_definition(call_filter, trace.offered_tools or [])
            name = definition.name if definition else call_filter.name or ""
            # With a shell, a name that no server offers may be that of a built-in tool.
            yield _MissingTool(name, definition, is_mcp_tool=definition is not None or not has_shell)
    finding = failure.subject_finding
    if finding and not finding.passed and not failure.subject_calls:
        failed_check = next(iter(failure.list_failed_checks(SubjectUsed)), None)
        name = (failed_check and (failed_check.value or failed_check.pattern)) or failure.case.subject or ""
        definition = failure.find_definition(name)
        is_mcp_tool = failure.case.profile.subject_kind == "mcp-tool" and not (failed_check and failed_check.pattern)
        # Without a failed check, the subject may only be a label, and another tool that a check names may suffice.
        is_callable = definition is not None or failure.case.profile.subject_kind != "mcp-tool" or not executed_calls
        if failed_check or (is_callable and not failure.expected_calls):
            yield _MissingTool(name, definition, is_mcp_tool or definition is not None)


def _match_definition(call_filter: CallFilter, tools: list[OfferedTool]) -> OfferedTool | None:
    for tool in tools:
        if select_calls_by_name(call_filter, [ToolCall(kind="call", id="", name=tool.name, server=tool.server)]):
            return tool
    return None


def find_unshown_tool(failure: Failure) -> Diagnosis | None:
    """Diagnose a required tool that no server offered, or whose definition the client did not send to the model."""
    for tool in _iter_missing_tools(failure):
        if tool.is_mcp_tool and (observation := _explain_unshown_tool(failure, tool)):
            return failure.build_diagnosis("not-shown", evidence={"observation": observation}, tool=tool.name)
    return None


def _explain_unshown_tool(failure: Failure, tool: _MissingTool) -> str | None:
    trace = failure.trace
    if trace.offered_tools is None:
        return None
    if tool.definition is None:
        offered_names = format_list([offered.name for offered in trace.offered_tools]) or "none"
        return f"no server listed it, or the scenario's 'tools' excludes it; offered tools: {offered_names}"
    for observed_tool in trace.shown_tools or ():
        if (observed_tool.server, observed_tool.name) == (tool.definition.server, tool.definition.name):
            if observed_tool.status == "dropped":
                return (
                    f"the client dropped it: {observed_tool.reason}"
                    if observed_tool.reason
                    else "the client dropped it"
                )
            if observed_tool.status == "deferred":
                return "it was behind the client's tool search, and the agent never loaded it"
    return None


def find_uncalled_tool(failure: Failure) -> Diagnosis | None:
    """Diagnose a required tool, command or Actor that the agent did not use, or replaced with another."""
    tool = next(_iter_missing_tools(failure), None)
    if tool is None:
        return _find_uncalled_command(failure)
    description = tool.definition and (tool.definition.description or _NO_DESCRIPTION)
    finding = failure.subject_finding
    if not tool.is_mcp_tool and finding and finding.used_instead:
        calls = [call for call in failure.calls if call.id in finding.steps]
        return failure.build_diagnosis("confused", calls, tool=tool.name, other_tool=finding.used_instead[0])

    alternative = _find_alternative(failure, tool) if tool.is_mcp_tool else None
    if alternative is None:
        refusals = (call.refused for call in failure.calls if call.name == tool.name and call.refused)
        called_names = format_list(list(dict.fromkeys(call.name for call in failure.calls)))
        observation = next(refusals, f"the agent called only {called_names}" if called_names else "no tool was called")
        return failure.build_diagnosis(
            "not-called", evidence={"observation": observation, "description": description}, tool=tool.name
        )
    other_definition = failure.find_definition(alternative.name, alternative.server)
    return failure.build_diagnosis(
        "confused",
        [call for call in failure.calls if call.name == alternative.name],
        {
            "description": description,
            "other_description": other_definition and (other_definition.description or _NO_DESCRIPTION),
        },
        tool=tool.name,
        other_tool=alternative.name,
    )


def _find_alternative(failure: Failure, tool: _MissingTool) -> ToolCall | None:
    """Return a call to the unexpected tool that most resembles `tool`, or to the only tool that the agent used."""
    calls = {call.name: call for call in reversed(failure.calls) if call.role is None}
    expected_names = {tool.name, *(call.name for call in failure.expected_calls)}
    is_write = not _WRITE_VERBS.isdisjoint(_extract_words(tool.name))
    words = _extract_topics(tool.name, tool.definition)
    overlaps = {
        name: len(words & _extract_topics(name, failure.find_definition(name, call.server)))
        for name, call in calls.items()
        # A lookup prepares a change, and is no substitute for it.
        if name not in expected_names and not (is_write and not _READ_VERBS.isdisjoint(_extract_words(name)))
    }
    name = max(overlaps, key=overlaps.__getitem__, default=None)
    return calls[name] if name and (overlaps[name] or (len(calls) == 1 and not is_write)) else None


def _extract_words(text: str) -> set[str]:
    return {word.lower() for word in _WORD.findall(text)}


def _extract_topics(name: str, definition: OfferedTool | None) -> set[str]:
    words = _extract_words(f"{name} {(definition and definition.description) or ''}")
    return {word.removesuffix("s") for word in words - _STOP_WORDS}


def _find_uncalled_command(failure: Failure) -> Diagnosis | None:
    for check in failure.list_failed_checks(CommandRan):
        if check.min_count and not check.evaluate(failure.context).steps:
            return failure.build_diagnosis("not-called", tool=f"a command that matches {check.pattern}")
    if failure.has_failed_check("apify.run", "apify.input", "apify.items") and failure.trace.evidence.actor_runs == []:
        return failure.build_diagnosis("not-called", tool=failure.case.subject)
    return None
