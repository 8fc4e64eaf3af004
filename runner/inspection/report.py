"""Inspect a suite's MCP servers, and build the result."""

from collections.abc import Mapping, Sequence

from ...backend import Redactor, Suite
from ...contract import UsageError
from ...contract.inspection.findings import deduplicate_findings, iter_agent_findings, iter_tool_findings
from ...contract.inspection.models import InspectedAgent, Inspection
from ...contract.inspection.rules import lint_definitions
from .agents import select_agents
from .capture import AgentCapture, capture_requests


def inspect_suite(
    suite: Suite, agent_names: Sequence[str], environ: Mapping[str, str], redactor: Redactor
) -> Inspection:
    """Apply the static rules to the tools of `suite`, and measure what agent CLIs send of them.

    Args:
        suite: Provides the MCP servers and the agent skills.
        agent_names: The agent CLIs to start. If empty, all that are installed.
        environ: The caller's environment variables.
        redactor: Removes secrets from the result.

    Raises:
        UsageError: An agent is invalid, the tools could not be listed, or there is nothing to inspect.
    """
    if not (suite.profile.mcp or suite.profile.agent_skills or any(task.scenario.tools for task in suite.tasks)):
        raise UsageError(f"the suite '{suite.name}' has no MCP server and no agentSkills; give a server with --mcp")
    agents, missing_kinds = select_agents(suite, agent_names, environ)
    definitions, captures = capture_requests(suite, agents, environ, redactor)
    findings = list(lint_definitions(definitions))
    for capture in captures:
        if _find_error(capture):
            continue
        findings += iter_agent_findings(capture.trace)
        if capture.expanded_trace:
            findings += iter_tool_findings(capture.trace.agent, capture.expanded_trace.shown_tools or ())
    return Inspection(
        tools={server: [tool["name"] for tool in tools] for server, tools in definitions.items()},
        agents=[_summarize_capture(capture) for capture in captures],
        not_installed=missing_kinds,
        findings=deduplicate_findings(findings),
    )


def _find_error(capture: AgentCapture) -> str | None:
    """The loopback model rejects each request. Any other ending means that the CLI failed before it sent one."""
    for trace in filter(None, (capture.trace, capture.expanded_trace)):
        if trace.fault is None:
            return f"it sent no model request (ending: {trace.ending})"
        if trace.fault.kind != "request":
            return trace.fault.message
    return None


def _summarize_capture(capture: AgentCapture) -> InspectedAgent:
    trace = capture.expanded_trace or capture.trace
    return InspectedAgent(
        agent=trace.agent,
        version=trace.provenance.agent_version,
        tool_search=capture.trace.tool_search,
        tools=trace.shown_tools or [],
        error=_find_error(capture),
    )
