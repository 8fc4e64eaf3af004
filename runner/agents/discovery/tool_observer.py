"""Record which of the offered tools and server instructions reach the model."""

import re
from typing import Any

from ....contract import OfferedTool
from ....contract.inspection.losses import SentDefinition, describe_truncation, iter_tool_losses
from ....contract.trace.discovery import ShownTool, ToolLoss
from ...transcripts import Transcript
from ...trial.call_log import McpCallLog
from .definitions import has_tool_search, iter_definitions, iter_strings, match_definitions
from .fragments import iter_change_fragments

# Claude Code tells its model which tools it excluded, and why.
_EXCLUSION = re.compile(r'^- "(?P<tool>.+?)" \(MCP server "(?P<server>.+?)"\): "?(?P<reason>.+?)"?$', re.MULTILINE)


class ToolObserver:
    """Compares a trial's model requests with the tools in `call_log`."""

    def __init__(self, call_log: McpCallLog) -> None:
        self._call_log = call_log
        self._definitions: dict[str, SentDefinition] = {}
        self._first_definitions: list[SentDefinition] | None = None
        self._first_text = ""
        self._has_variant_change = False

    def observe_request(self, payload: dict[str, Any], body: bytes) -> None:
        """Record the definitions in a request, given as the parsed `payload` and the raw `body`."""
        definitions = list(iter_definitions(payload))
        if self._first_definitions is None:
            self._first_definitions = definitions
            self._first_text = "\n".join(iter_strings(payload))
        for definition in definitions:
            self._definitions.setdefault(definition.name, definition)
        self._has_variant_change = self._has_variant_change or any(
            all(fragment in body for fragment in fragments)
            for original, changed in self._call_log.variant_changes
            for fragments in iter_change_fragments(original, changed)
        )

    def record_observations(self, transcript: Transcript) -> None:
        """Add the observations to `transcript`, and clear `variant_seen` if no request showed the variant."""
        call_log = self._call_log
        if call_log.variant_changes and not (self._has_variant_change or call_log.variant_changed_result):
            call_log.variant_seen = False
        if self._first_definitions is None or not call_log.offered_tools:
            return
        tools = call_log.offered_tools
        transcript.tool_search = has_tool_search(self._first_definitions) and not match_definitions(
            tools, self._first_definitions
        )
        matches = match_definitions(tools, self._definitions.values())
        reasons = {(match["server"], match["tool"]): match["reason"] for match in _EXCLUSION.finditer(self._first_text)}
        transcript.shown_tools = [
            self._build_shown_tool(tool, matches.get(index), reasons.get((tool.server, tool.name)), transcript)
            for index, tool in enumerate(tools)
        ]
        for tool in transcript.shown_tools:
            if tool.status == "dropped":
                transcript.add_note(tool.describe_drop())
        transcript.instruction_losses = {
            server: ToolLoss(kind="instructions-truncated", message=f"the model starts with {amount} of instructions")
            for server, instructions in call_log.server_instructions.items()
            if (amount := describe_truncation(instructions, self._first_text))
        } or None

    def _build_shown_tool(
        self, tool: OfferedTool, sent: SentDefinition | None, reason: str | None, transcript: Transcript
    ) -> ShownTool:
        if sent is None:
            status = "deferred" if transcript.tool_search and not reason else "dropped"
            return ShownTool(server=tool.server, name=tool.name, status=status, reason=reason)
        return ShownTool(
            server=tool.server,
            name=tool.name,
            status="listed",
            shown_as=sent.name,
            losses=list(iter_tool_losses(tool, sent)),
            tokens=sent.estimate_tokens(),
        )
