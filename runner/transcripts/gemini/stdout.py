"""The parser for Gemini CLI's `--output-format stream-json`."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from ....contract import Role, ToolCall, Turn, Usage, as_text, sum_usage
from ..calls import APPROVAL_DENIED_REASON, UNKNOWN_TOOL_REASON, extract_command
from ..json_lines import JsonLinesParser
from ..parser import append_turn_text
from ..transcript import Transcript
from ..values import as_optional_string, parse_timestamp_ms
from .session import GeminiSessionParser, build_gemini_usage

_SESSION_FILE_GLOB = ".gemini/tmp/*/chats/session-*.jsonl"
_FILE_TOOLS = ("read_file", "read_many_files", "write_file", "replace", "list_directory", "glob", "grep_search")
_TOOL_ROLES: dict[str, Role] = {
    **dict.fromkeys(("run_shell_command", "read_background_output", "list_background_processes"), "shell"),
    **dict.fromkeys(_FILE_TOOLS, "file"),
    "invoke_agent": "delegate",
    **dict.fromkeys(("update_topic", "write_todos", "activate_skill", "enter_plan_mode", "exit_plan_mode"), "internal"),
}
_REFUSAL_REASONS = {"tool_not_registered": UNKNOWN_TOOL_REASON, "policy_violation": APPROVAL_DENIED_REASON}
_CANCELLED_PREFIXES = ("Command cancelled by user.", "Command was automatically cancelled")
_EMPTY_OUTPUT_FAILURE = re.compile(r"Command (?:exited with code: (\d{1,3})|terminated by signal: \w+)")


class GeminiCliParser(JsonLinesParser):
    """Parses Gemini CLI's stdout, and completes it from the session file if that is available."""

    def __init__(self, agent_home: str | None = None) -> None:
        super().__init__(agent_home)
        self._sessions: dict[Path, GeminiSessionParser] = {}
        self._session_ids: set[str | None] = set()
        self._process_usages: list[Usage | None] = []

    def begin_process(self, prompt: str | None) -> None:
        super().begin_process(prompt)
        self._is_prompt_recorded = prompt is not None
        self._calls_by_id: dict[str, ToolCall] = {}
        self._current_turn: Turn | None = None
        self._last_error: str | None = None
        self._process_usages.append(None)

    def handle_event(self, event: dict[str, Any]) -> None:
        event_type = event.get("type")
        timestamp_ms = parse_timestamp_ms(event.get("timestamp"))
        if event_type == "init":
            self.has_final_event = False
            self.session_id = as_optional_string(event.get("session_id"))
            self._session_ids.add(self.session_id)
            self.transcript.model = self.transcript.model or as_optional_string(event.get("model"))
        elif event_type == "message" and event["role"] == "assistant":
            append_turn_text(self._get_or_add_turn(timestamp_ms), "text", event["content"])
        elif event_type == "message":
            self._current_turn = None
            if not self._is_prompt_recorded:
                self.add_prompt(event["content"], at=timestamp_ms)
        elif event_type == "tool_use" and "part" not in event:  # An event with `part` is from OpenCode.
            self._add_tool_use(event, timestamp_ms)
        elif event_type == "tool_result":
            # Stdout has no turn boundaries, but a new model response always follows a tool result.
            self._current_turn = None
            _apply_tool_result(self._calls_by_id[event["tool_id"]], event, timestamp_ms)
        elif event_type == "result" and "status" in event:
            self._handle_result_event(event)
        else:
            if event_type == "error":
                self._last_error = event.get("message")
            return
        self.is_recognized = True

    def _get_or_add_turn(self, timestamp_ms: int | None) -> Turn:
        if self._current_turn is None:
            self._current_turn = self.add_turn(at=timestamp_ms, model=self.transcript.model)
        return self._current_turn

    def _add_tool_use(self, event: dict[str, Any], timestamp_ms: int | None) -> None:
        self._get_or_add_turn(timestamp_ms)
        name = event["tool_name"]
        server = None
        if match := re.fullmatch(r"mcp_([^_]+)_(.+)", name):
            server, name = match.groups()
        role = None if server else _TOOL_ROLES.get(name)
        tool_input = event.get("parameters")
        command = extract_command(tool_input) if role == "shell" else None
        self._calls_by_id[event["tool_id"]] = self.add_call(
            event["tool_id"], name=name, server=server, role=role, input=tool_input, command=command, at=timestamp_ms
        )
        if role == "delegate":
            self.mark_calls_incomplete("Gemini CLI does not print a subagent's calls")

    def _handle_result_event(self, event: dict[str, Any]) -> None:
        transcript = self.transcript
        self.has_final_event = True
        if stats := event.get("stats"):
            usage = build_gemini_usage(stats["input_tokens"], stats.get("cached"), stats["total_tokens"])
            self._process_usages[-1] = usage
            models = list(stats.get("models") or ())
            if len(models) == 1:
                transcript.model = as_optional_string(models[0])
        error: dict[str, Any] = event.get("error") or {}
        if event["status"] == "success":
            transcript.ending = "completed"
            transcript.answer = self._current_turn.text if self._current_turn else None
        elif error.get("type") == "FatalTurnLimitedError":
            transcript.ending = "max_turns"
        elif error.get("type") == "FatalCancellationError":
            self.has_final_event = False
        else:
            self.record_provider_error(as_text(error.get("message") or self._last_error or "no error message"))

    def add_session(self, path: Path, session: GeminiSessionParser) -> None:
        """Add `session`, which has parsed the complete session file `path`."""
        self._sessions[path] = session

    def read_session(self, path: Path) -> GeminiSessionParser:
        """Parse new data in the session file `path`, and return that file's parser."""
        if path not in self._sessions:
            self._sessions[path] = GeminiSessionParser()
        session = self._sessions[path]
        session.read_appended_data(path)
        return session

    def read_session_files(self) -> None:
        if self.agent_home:
            for path in sorted(Path(self.agent_home).glob(_SESSION_FILE_GLOB)):
                with suppress(OSError):
                    if not path.is_symlink():
                        self.read_session(path)

    def get_agent_sessions(self) -> list[GeminiSessionParser]:
        """Return the sessions whose ids appeared on stdout."""
        sessions = self._sessions.values()
        return [session for session in sessions if session.is_recognized and session.session_id in self._session_ids]

    def get_turn_usages(self) -> list[tuple[str | None, Usage]]:
        usages_by_message: dict[str, tuple[str | None, Usage]] = {}
        for session in self.get_agent_sessions():
            usages_by_message |= session.usages_by_message
        return list(usages_by_message.values())

    def handle_exit(self, *, killed: bool) -> None:
        self.read_session_files()
        if not self.has_final_event:
            self.record_missing_final_event(killed=killed)

    def build_transcript(self) -> Transcript:
        transcript = self.transcript
        if None in self._process_usages:
            transcript.usage = sum_usage(usage for _, usage in self.get_turn_usages())
        else:
            transcript.usage = sum_usage(filter(None, self._process_usages))
        for call in transcript.tool_calls:
            if call.refused == APPROVAL_DENIED_REASON:
                transcript.add_note("Gemini CLI's own policy refused a call; the subject did not cause this")
            for session in self.get_agent_sessions():
                session.complete_call(call)
            if call.command is not None and call.is_error is False and call.exit_code is None:
                _infer_exit_status(call, transcript)
        return transcript


def _apply_tool_result(call: ToolCall, event: dict[str, Any], timestamp_ms: int | None) -> None:
    """Complete `call` from its `tool_result` event. A cancelled command stays unfinished."""
    error: dict[str, Any] = event.get("error") or {}
    text = as_text(error.get("message") or event.get("output") or "")
    if call.role == "shell" and text.startswith(_CANCELLED_PREFIXES):
        return
    call.is_error = event["status"] != "success"
    call.ended_at = timestamp_ms
    call.refused = _REFUSAL_REASONS.get(error.get("type", ""))
    # For a file tool, stdout has a summary for display, not the result that the model received.
    call.output = None if call.role == "file" and not call.is_error else text


def _infer_exit_status(call: ToolCall, transcript: Transcript) -> None:
    """Set the status of a shell `call` from stdout, which reports a failure only if the command printed nothing."""
    if match := _EMPTY_OUTPUT_FAILURE.fullmatch(call.output or ""):
        call.output = ""
        call.is_error = True
        call.exit_code = int(match[1]) if match[1] else None
    else:
        call.may_have_failed = True
        transcript.add_note("Gemini CLI did not record a command's exit code, so it may have failed")
