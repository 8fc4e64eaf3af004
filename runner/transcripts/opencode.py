"""The parser for `opencode run --format json` of OpenCode 1 and 2."""

from bisect import bisect
from typing import Any

from ...backend.llm.pricing import build_usage
from ...contract import Role, ToolCall, Turn, Usage, as_text, is_object, sum_usage
from .calls import APPROVAL_DENIED_REASON, UNKNOWN_TOOL_REASON, extract_command
from .json_lines import JsonLinesParser
from .parser import append_turn_text
from .transcript import Transcript
from .values import as_optional_string, as_timestamp_ms

_TOOL_ROLES: dict[str, Role | None] = {
    **dict.fromkeys(("bash", "shell"), "shell"),
    **dict.fromkeys(("read", "write", "edit", "multiedit", "apply_patch", "patch", "glob", "grep", "list"), "file"),
    **dict.fromkeys(("task", "subagent"), "delegate"),
    **dict.fromkeys(("execute", "todowrite", "todoread", "skill", "question", "plan_enter", "plan_exit"), "internal"),
    **dict.fromkeys(("list_mcp_resources", "list_mcp_resource_templates"), "internal"),
    "read_mcp_resource": None,
}
_REJECTED_PREFIX = "The user rejected permission"
_DENIED_PREFIXES = (_REJECTED_PREFIX, "The user has specified a rule")
_UNKNOWN_TOOL_PREFIX = "No tool named "
_ABORTED_MESSAGE = "Tool execution aborted"


class OpenCodeParser(JsonLinesParser):
    """Parses OpenCode's events. There is no final event: the session ends with a turn that calls no tools."""

    def begin_process(self, prompt: str | None) -> None:
        super().begin_process(prompt)
        self._current_turn: Turn | None = None
        self._current_turn_calls: list[ToolCall] = []
        self._was_permission_rejected = False
        self._finished_step_ids: set[str | None] = set()

    def handle_event(self, event: dict[str, Any]) -> None:
        if "sessionID" not in event:
            return
        event_type = event.get("type")
        if event_type == "step_start":
            self.has_final_event = False
            self._was_permission_rejected = False
            self._get_or_add_turn(event)
        elif event_type == "text":
            append_turn_text(self._get_or_add_turn(event), "text", event["part"]["text"], "\n")
        elif event_type == "reasoning":
            append_turn_text(self._get_or_add_turn(event), "thinking", event["part"]["text"])
        elif event_type == "tool_use":
            self._get_or_add_turn(event)
            self._add_finished_call(event["part"])
        elif event_type == "step_finish":
            step_id = event["part"].get("id")
            # A duplicate event would double the cost and clear the answer.
            if step_id is None or self._current_turn or step_id not in self._finished_step_ids:
                self._finish_turn(self._get_or_add_turn(event), event["part"])
            self._finished_step_ids.add(step_id)
        elif event_type == "error":
            self._handle_error(event["error"])
        elif "tool" in as_text(event_type):
            self.mark_calls_incomplete("the output contains an event of an unknown type, which may be a call")
        self.is_recognized = True
        self.session_id = as_optional_string(event["sessionID"])

    def _get_or_add_turn(self, event: dict[str, Any]) -> Turn:
        if self._current_turn is None:
            self._current_turn = self.add_turn(at=as_timestamp_ms(event.get("timestamp")), model=self.transcript.model)
        return self._current_turn

    def _finish_turn(self, turn: Turn, step: dict[str, Any]) -> None:
        turn.usage = _parse_usage(step)
        self.has_final_event = not self._current_turn_calls and step["reason"] not in ("tool-calls", "unknown")
        self.transcript.answer = turn.text if self.has_final_event else None
        self._current_turn = None
        self._current_turn_calls = []

    def _add_finished_call(self, part: dict[str, Any]) -> None:
        name = part["tool"]
        state = part["state"]
        tool_input = state.get("input")
        server = None
        # OpenCode rewrites a call that it cannot execute as a call of the tool `invalid`.
        is_invalid = name == "invalid" and is_object(tool_input) and "tool" in tool_input
        if is_invalid:
            name = as_text(state["input"]["tool"])
            tool_input = None
        else:
            server, name = _split_tool_name(name)
        role = None if server else _TOOL_ROLES.get(name)
        call = self.add_call(
            part.get("callID") or part["id"],
            name=name,
            server=server,
            role=role,
            input=tool_input,
            command=extract_command(tool_input) if role == "shell" else None,
            at=as_timestamp_ms(state["time"]["start"]),
        )
        _apply_tool_state(call, state)
        if is_invalid:
            call.is_error = True
            call.refused = "the agent has no such tool, or could not read the input"
        if (call.output or "").startswith(_REJECTED_PREFIX):
            self._was_permission_rejected = True
        if role == "delegate" and not call.refused:
            self.mark_calls_incomplete("OpenCode does not print a subagent's calls")
        if name == "execute" and not (server or call.refused):
            self.mark_calls_incomplete("OpenCode does not print the results of the calls that a script makes")
        self._move_to_start_order(call)

    def _move_to_start_order(self, call: ToolCall) -> None:
        """Reposition `call`, the last step, among its turn's calls. OpenCode prints calls in order of completion."""
        steps = self.transcript.steps
        turn_calls = self._current_turn_calls
        index = bisect(turn_calls, call.at or 0, key=lambda other: other.at or 0)
        steps.pop()
        steps.insert(len(steps) - len(turn_calls) + index, call)
        turn_calls.insert(index, call)

    def _handle_error(self, error: dict[str, Any]) -> None:
        if error.get("name") == "MessageAbortedError" or error.get("type") == "aborted":
            return
        self.has_final_event = True
        self.transcript.answer = None
        details: dict[str, Any] = error.get("data") or error
        self.record_provider_error(as_text(details.get("message") or error))

    def handle_exit(self, *, killed: bool) -> None:
        if self._current_turn:
            self.mark_calls_incomplete("OpenCode prints a call only when it ends, so any running call is missing")
        # OpenCode exits without an answer after a rejected permission request.
        ended_by_rejection = self._was_permission_rejected and not self._current_turn
        if not (self.has_final_event or ended_by_rejection):
            self.record_missing_final_event(killed=killed)

    def build_transcript(self) -> Transcript:
        self.transcript.usage = sum_usage(usage for _, usage in self.get_turn_usages())
        return self.transcript


def _split_tool_name(name: str) -> tuple[str | None, str]:
    """Split `SERVER_TOOL` into the MCP server and the tool. The server is None for a built-in tool."""
    server, _, tool = name.partition("_")
    if server and tool and name not in _TOOL_ROLES:
        return server, tool
    return None, name


def _parse_usage(step: dict[str, Any]) -> Usage:
    tokens = step["tokens"]
    cache = tokens["cache"]
    return build_usage(
        input_tokens=tokens["input"] + cache["read"] + cache["write"],
        output_tokens=tokens["output"] + tokens.get("reasoning", 0),
        cache_read_tokens=cache["read"],
        cache_write_tokens=cache["write"],
        # OpenCode reports 0 for a model that has no known price.
        cost_usd=step.get("cost") or None,
    )


def _apply_tool_state(call: ToolCall, state: dict[str, Any]) -> None:
    """Complete `call` from its final `state`. An aborted call stays unfinished."""
    metadata: dict[str, Any] = state.get("metadata") or {}
    metadata = metadata.get("metadata") or metadata  # OpenCode 2 nests the tool's own metadata.
    is_error = state["status"] != "completed"
    text = as_text(state.get("error" if is_error else "output") or "")
    if is_error and text == _ABORTED_MESSAGE:
        return
    call.output = text
    call.is_error = is_error
    call.ended_at = as_timestamp_ms(state["time"].get("end"))
    call.cut = bool(metadata.get("truncated"))
    if is_error and text.startswith(_DENIED_PREFIXES):
        call.refused = APPROVAL_DENIED_REASON
    elif is_error and text.startswith(_UNKNOWN_TOOL_PREFIX):
        call.refused = UNKNOWN_TOOL_REASON
    elif call.role == "shell" and not is_error:
        call.exit_code = metadata["exit"] if type(metadata.get("exit")) is int else None
        call.is_error = call.exit_code != 0
        call.output = "" if text == "(no output)" else text
