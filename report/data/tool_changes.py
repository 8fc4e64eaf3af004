"""The differences between the tool definitions that two sets of trials were offered."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from ...backend.storage import Store
from ...contract import MISSING, OfferedTool, TrialResult, UsageError, is_object

type _Tools = dict[tuple[str, str], OfferedTool]


class ToolChange(NamedTuple):
    """A tool whose definition differs between side A and side B."""

    server: str
    tool: str
    kind: Literal["added", "removed", "changed"]
    fields: tuple[str, ...] = ()
    """The paths that differ, such as `description` or `inputSchema.properties.query.description`."""


def find_tool_changes(
    store: Store, trials_a: Sequence[TrialResult], trials_b: Sequence[TrialResult]
) -> list[ToolChange]:
    """Compare the tools of `trials_a` and `trials_b`, whose traces are in `store`.

    Only a scenario that both sides measured is used, so a scenario's grants are not mistaken for a change.
    """
    samples_a, samples_b = (
        {trial.scenario: trial for trial in trials if trial.verdict != "inconclusive"}
        for trials in (trials_a, trials_b)
    )
    changes: set[ToolChange] = set()
    for scenario in samples_a.keys() & samples_b.keys():
        tools_a = _load_tools(store, samples_a[scenario])
        tools_b = _load_tools(store, samples_b[scenario]) if tools_a is not None else None
        if tools_a is not None and tools_b is not None:
            changes.update(_compare_tools(tools_a, tools_b))
    return sorted(changes)


def _load_tools(store: Store, trial: TrialResult) -> _Tools | None:
    """Return the tools that `trial` was offered, or None if its trace is unavailable or does not list them."""
    with suppress(UsageError):
        tools = store.load_trace(trial).trace.offered_tools
        if tools is not None:
            return {(tool.server, tool.original_name or tool.name): tool for tool in tools}
    return None


def _compare_tools(tools_a: _Tools, tools_b: _Tools) -> Iterator[ToolChange]:
    for key in tools_a.keys() | tools_b.keys():
        if key not in tools_a or key not in tools_b:
            yield ToolChange(*key, "added" if key in tools_b else "removed")
        elif fields := tuple(_iter_differing_paths(_to_definition(tools_a[key]), _to_definition(tools_b[key]), ())):
            yield ToolChange(*key, "changed", fields)


def _to_definition(tool: OfferedTool) -> dict[str, Any]:
    return {"name": tool.name, "description": tool.description, "inputSchema": tool.input_schema}


def _iter_differing_paths(a: Any, b: Any, path: tuple[str, ...]) -> Iterator[str]:
    if is_object(a) and is_object(b):
        for key in a | b:
            yield from _iter_differing_paths(a.get(key, MISSING), b.get(key, MISSING), (*path, key))
    elif a != b:
        yield ".".join(path)
