"""The result of inspecting tool definitions."""

from ..base import Record
from ..results.summary import ExitCode
from ..trace.discovery import ShownTool


class ToolFinding(Record):
    """A problem with a tool definition, or a change that an agent CLI makes to it."""

    server: str | None
    """None for a finding about a skill or about all servers together."""
    tool: str | None
    """None for a finding that is not about one tool."""
    agent: str | None
    """None for a static rule."""
    kind: str
    message: str
    fix: str


class InspectedAgent(Record):
    """What one agent CLI sent to its model."""

    agent: str
    version: str | None
    tool_search: bool
    """Whether the model must search for the tools. `tools` then describes what a search returns."""
    tools: list[ShownTool]
    error: str | None
    """Why the CLI's request could not be captured."""


class Inspection(Record):
    """The result of `evals inspect`."""

    tools: dict[str, list[str]]
    """The tool names by server."""
    agents: list[InspectedAgent]
    not_installed: list[str]
    """The kinds of agent CLI that were skipped."""
    findings: list[ToolFinding]

    @property
    def exit_code(self) -> ExitCode:
        """`UNMEASURED` if an agent could not be captured. Findings do not affect it."""
        return ExitCode.UNMEASURED if any(agent.error for agent in self.agents) else ExitCode.OK
