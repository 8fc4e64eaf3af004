"""The parser for a session file that Claude Code saved under `~/.claude/projects`."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...contract import ToolCall, Usage, as_text, is_list, is_object, sum_usage
from .claude_code import ClaudeCodeParser, parse_api_usage, parse_model_usage
from .json_lines import JsonLinesParser
from .values import as_optional_string, extract_text, parse_agent_json, parse_timestamp_ms

# User events that Claude Code generates for local commands and notifications. No model response need follow them.
_LOCAL_MESSAGE_PATTERN = re.compile(r"\s*<(?:local-command-|bash-(?:input|stdout|stderr)|task-notification)")
_SLASH_COMMAND_PATTERN = re.compile(
    r"(?:<command-message>[^<]*</command-message>\s*)?<command-name>([^<]*)(?:.*?<command-args>(.*)</command-args>)?",
    re.DOTALL,
)
_INTERRUPTION_PREFIX = "[Request interrupted by user"
_AGENT_ID_PATTERN = re.compile(r"[\w-]+")


class ClaudeCodeSessionParser(ClaudeCodeParser):
    """Parses the session file `path`, and the files of its subagents, which are stored beside it.

    The messages are those of stdout. Prompts are included, each message has its final usage, and there is no result.
    """

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._subagent_directories = (path.with_suffix("") / "subagents", path.parent)
        self._subagent_paths_by_call = _find_subagent_files(self._subagent_directories[0])
        self._recorded_delegation_ids: set[str] = set()
        self._seen_event_ids: set[str] = set()
        self._reported_usage: Usage | None = None
        self._provider_error: str | None = None
        self._last_delegation_id: str | None = None

    def handle_event(self, event: dict[str, Any]) -> None:
        if event.get("type") == "cost-state":
            self._reported_usage = parse_model_usage(event["modelUsage"], event.get("totalCostUSD"))
        elif event.get("isSidechain") and self._last_delegation_id:
            # Early releases store a subagent's messages in the main file.
            self._recorded_delegation_ids.add(self._last_delegation_id)
            self.handle_message(event, self._last_delegation_id)
        else:
            self.handle_message(event, None)

    def handle_message(self, event: dict[str, Any], parent_call_id: str | None) -> None:
        """Apply `event` if it is a message. `parent_call_id` is the call that started its subagent, if any."""
        if event.get("type") not in ("user", "assistant") or event.get("uuid") in self._seen_event_ids:
            return
        if event_id := event.get("uuid"):
            self._seen_event_ids.add(event_id)
        self.transcript.agent_version = as_optional_string(event.get("version")) or self.transcript.agent_version
        super().handle_event(
            event | {"parent_tool_use_id": parent_call_id, "tool_use_result": event.get("toolUseResult")}
        )
        if event["type"] == "assistant":
            self._handle_response(event, parent_call_id)
        elif is_list(content := event["message"]["content"]) and any("tool_use_id" in block for block in content):
            self._handle_tool_result(content[0].get("tool_use_id"), event.get("toolUseResult"))
        elif not (parent_call_id or event.get("isMeta") or event.get("isCompactSummary")):
            self._handle_prompt(extract_text(content), parse_timestamp_ms(event.get("timestamp")))

    def _handle_prompt(self, text: str, timestamp_ms: int | None) -> None:
        if _LOCAL_MESSAGE_PATTERN.match(text):
            return
        if command := _SLASH_COMMAND_PATTERN.match(text):
            # A built-in command such as `/exit` gets no response, so it does not reopen the session.
            self.add_prompt(f"{command[1]} {command[2] or ''}".strip(), at=timestamp_ms)
            return
        self._set_answer(None)
        if not text.startswith(_INTERRUPTION_PREFIX):
            self.add_prompt(text, at=timestamp_ms)

    def _handle_response(self, event: dict[str, Any], parent_call_id: str | None) -> None:
        message = event["message"]
        if message.get("model") == "<synthetic>":
            if event.get("isApiErrorMessage") and not parent_call_id:
                self._provider_error = extract_text(message["content"])
            return
        turn = self._turns_by_message.get(message.get("id"))
        if turn and (usage := message.get("usage")):
            turn.usage = parse_api_usage(usage, usage.get("output_tokens"))
        call_ids = [block["id"] for block in message["content"] if block["type"] == "tool_use"]
        if not parent_call_id:
            text = turn.text if turn else extract_text(message["content"])
            is_final = not call_ids and message.get("stop_reason") not in ("tool_use", "pause_turn")
            self._set_answer(text if is_final and (text or message.get("stop_reason")) else None)
        for call_id in call_ids:
            if self._calls_by_id[call_id].role == "delegate":
                self._last_delegation_id = self._last_delegation_id if parent_call_id else call_id
                self._read_subagent(call_id, self._subagent_paths_by_call.pop(call_id, None))

    def _handle_tool_result(self, call_id: str, details: Any) -> None:
        call = self._calls_by_id.get(call_id)
        if call and call.name == "StructuredOutput" and call.is_error is False and not call.parent:
            self._set_answer(as_text(call.input))
        agent_id = as_text(details.get("agentId") or "") if is_object(details) else ""
        if call and call.role == "delegate" and _AGENT_ID_PATTERN.fullmatch(agent_id):
            for directory in self._subagent_directories:
                self._read_subagent(call_id, directory / f"agent-{agent_id}.jsonl")

    def _set_answer(self, answer: str | None) -> None:
        """Record that the session is complete with `answer`, or that it is in progress if that is None."""
        self.transcript.answer = answer
        self._provider_error = None

    def _read_subagent(self, call_id: str, path: Path | None) -> None:
        if path is None or call_id in self._recorded_delegation_ids or not path.is_file():
            return
        self._recorded_delegation_ids.add(call_id)
        reader = _SubagentFileParser(self, call_id)
        reader.read_appended_data(path)
        reader.end_process(killed=False)
        if reader.transcript.fault or reader.transcript.calls_recorded != "all":
            self.mark_calls_incomplete("a subagent's session file is malformed")

    def handle_exit(self, *, killed: bool) -> None:
        transcript = self.transcript
        if self._provider_error is not None:
            transcript.answer = None
            self.record_provider_error(self._provider_error)
        elif transcript.answer is None:
            self.record_missing_final_event(killed=killed)
        if self._subagent_paths_by_call or any(map(self._is_unrecorded_delegation, transcript.tool_calls)):
            self.mark_calls_incomplete("a subagent's session file was not found, or has no call that started it")
        transcript.usage = sum_usage(usage for _, usage in self.get_turn_usages())
        # The reported total includes the cost, but it may predate the last messages.
        reported = self._reported_usage
        if reported and reported.output_tokens and reported.output_tokens >= (transcript.usage.output_tokens or 0):
            transcript.usage = reported

    def _is_unrecorded_delegation(self, call: ToolCall) -> bool:
        return call.role == "delegate" and not call.refused and call.id not in self._recorded_delegation_ids


class _SubagentFileParser(JsonLinesParser):
    """Passes the events of the subagent that the call `call_id` started to the parser `session`."""

    def __init__(self, session: ClaudeCodeSessionParser, call_id: str) -> None:
        super().__init__()
        self._session = session
        self._call_id = call_id

    def handle_event(self, event: dict[str, Any]) -> None:
        self._session.handle_message(event, self._call_id)

    def handle_exit(self, *, killed: bool) -> None:
        """Do nothing, because the main session determines the outcome."""


def _find_subagent_files(directory: Path) -> dict[str, Path]:
    """Return each subagent's session file in `directory`, by the id of the call that started it."""
    paths: dict[str, Path] = {}
    for metadata_path in sorted(directory.rglob("agent-*.meta.json")):
        with suppress(OSError):
            metadata = parse_agent_json(metadata_path.read_bytes())
            if is_object(metadata) and (call_id := as_optional_string(metadata.get("toolUseId"))):
                paths[call_id] = metadata_path.with_name(metadata_path.name.removesuffix(".meta.json") + ".jsonl")
    return paths
