"""Collect the findings about the tools of a set of traces."""

from collections.abc import Iterable, Iterator
from typing import Any

from ..analysis.grouping import group_by
from ..formatting.numbers import format_count
from ..trace.discovery import ShownTool
from ..trace.models import Trace
from .models import ToolFinding
from .rules import lint_definitions

_FIXES_BY_KIND = {
    "dropped": "Correct what the client rejects. No prompt can make its model call this tool.",
    "deferred": "Put the words that users would search for in the tool names and at the start of the instructions.",
    "renamed": "Use a short name of letters, digits and '_', so that texts that mention the tool stay correct.",
    "description-truncated": "Shorten the description, or put what matters first.",
    "keywords-removed": "State these constraints and defaults in the parameters' descriptions.",
    "parameters-removed": "Make the schema smaller and flatter.",
    "parameter-descriptions-removed": "Make the schema smaller, or move the essentials to the tool's description.",
    "instructions-truncated": "Put what matters first, and repeat it in the descriptions of the tools.",
    "skill-description-removed": "Choose a skill name that says when to use it.",
}


def _build_finding(agent: str, server: str | None, tool: str | None, kind: str, message: str) -> ToolFinding:
    return ToolFinding(server=server, tool=tool, agent=agent, kind=kind, message=message, fix=_FIXES_BY_KIND[kind])


def iter_tool_findings(agent: str, tools: Iterable[ShownTool]) -> Iterator[ToolFinding]:
    """Yield a finding for each of `tools` that `agent` dropped, and for each of their losses."""
    for tool in tools:
        if tool.status == "dropped":
            yield _build_finding(agent, tool.server, tool.name, "dropped", tool.describe_drop())
        for loss in tool.losses:
            yield _build_finding(agent, tool.server, tool.name, loss.kind, loss.message)


def iter_agent_findings(trace: Trace) -> Iterator[ToolFinding]:
    """Yield the findings about what the model of `trace` received."""
    tools = trace.shown_tools or []
    for server, server_tools in group_by(tools, lambda tool: tool.server).items():
        if trace.tool_search and (count := sum(tool.status != "dropped" for tool in server_tools)):
            message = f"the model must search before it sees the definitions of {format_count(count, 'tool')}"
            yield _build_finding(trace.agent, server, None, "deferred", message)
    for name, loss in (trace.instruction_losses or {}).items():
        yield _build_finding(trace.agent, name, None, loss.kind, loss.message)
    for loss in trace.skill_losses or ():
        yield _build_finding(trace.agent, None, None, loss.kind, loss.message)
    yield from iter_tool_findings(trace.agent, tools)


def deduplicate_findings(findings: Iterable[ToolFinding]) -> list[ToolFinding]:
    """Return the distinct `findings`, in order of first occurrence."""
    return list({(item.server, item.tool, item.agent, item.kind, item.message): item for item in findings}.values())


def list_tool_findings(traces: Iterable[Trace]) -> list[ToolFinding]:
    """Return the static findings for the offered tools of `traces`, followed by the findings for each agent."""
    static_findings: list[ToolFinding] = []
    agent_findings: list[ToolFinding] = []
    linted_hashes: set[str | None] = set()
    for trace in traces:
        agent_findings += iter_agent_findings(trace)
        if trace.offered_tools and trace.provenance.tools_hash not in linted_hashes:
            linted_hashes.add(trace.provenance.tools_hash)
            definitions: dict[str, list[dict[str, Any]]] = {}
            for tool in trace.offered_tools:
                definition = {"name": tool.name, "description": tool.description, "inputSchema": tool.input_schema}
                definitions.setdefault(tool.server, []).append(definition)
            static_findings += lint_definitions(definitions)
    return deduplicate_findings([*static_findings, *agent_findings])
