"""Formats the result of `evals inspect`."""

from collections.abc import Iterator

from ....contract.analysis.grouping import group_by
from ....contract.formatting import format_count
from ....contract.formatting.text import format_list
from ....contract.inspection.models import InspectedAgent, Inspection, ToolFinding
from ...terminal import format_line


def format_inspection(inspection: Inspection) -> str:
    """Return `inspection` as text: the token cost of each tool, and then the findings by agent."""
    findings_by_agent = group_by(inspection.findings, lambda finding: finding.agent or "")
    has_several_servers = len(inspection.tools) > 1
    blocks = [list(_iter_token_table(inspection))]
    blocks.append(["Static rules", *_iter_finding_lines(findings_by_agent.get("", []), has_several_servers)])
    for agent in inspection.agents:
        title = format_line(f"{agent.agent} {agent.version or ''}")
        if agent.error:
            blocks.append([title, f"  Not measured: {format_line(agent.error)}"])
        else:
            blocks.append([title, *_iter_finding_lines(findings_by_agent.get(agent.agent, []), has_several_servers)])
    tool_count = sum(map(len, inspection.tools.values()))
    footer = f"{format_count(len(inspection.findings), 'finding')} in {format_count(tool_count, 'tool')}"
    if inspection.not_installed:
        footer += f". Not installed, so not measured: {', '.join(inspection.not_installed)}"
    return "\n\n".join([*("\n".join(block) for block in blocks if block), footer])


def _format_tool_name(server: str | None, tool: str | None, has_several_servers: bool) -> str:
    return format_line(f"{server}/{tool}" if tool and has_several_servers else tool or server or "")


def _iter_token_table(inspection: Inspection) -> Iterator[str]:
    agents = [agent for agent in inspection.agents if agent.tools]
    if not agents:
        return
    columns = [_format_token_cells(agent) for agent in agents]
    rows = [["Estimated tokens", *(agent.agent for agent in agents)]]
    for server, name in dict.fromkeys(key for column in columns for key in column):
        label = _format_tool_name(server, name, len(inspection.tools) > 1)
        rows.append([label, *(column.get((server, name), "") for column in columns)])
    rows.append(["Total", *(f"{sum(tool.tokens or 0 for tool in agent.tools):,}" for agent in agents)])
    rows.append(["Sent", *("on search" if agent.tool_search else "always" for agent in agents)])
    label_width, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for label, *cells in rows:
        yield "  ".join([label.ljust(label_width), *map(str.rjust, cells, widths, strict=True)])


def _format_token_cells(agent: InspectedAgent) -> dict[tuple[str, str], str]:
    return {
        (tool.server, tool.name): tool.status if tool.tokens is None else f"{tool.tokens:,}" for tool in agent.tools
    }


def _iter_finding_lines(findings: list[ToolFinding], has_several_servers: bool) -> Iterator[str]:
    """Yield `findings` by kind, with one line for the tools that have the same message and one for the fix."""
    if not findings:
        yield "  No findings"
    for kind, kind_findings in group_by(findings, lambda finding: finding.kind).items():
        yield f"  {kind}"
        for message, items in group_by(kind_findings, lambda finding: finding.message).items():
            names = format_list([_format_tool_name(item.server, item.tool, has_several_servers) for item in items])
            yield f"    {names}{': ' if names else ''}{format_line(message)}"
        yield f"    Fix: {kind_findings[0].fix}"
