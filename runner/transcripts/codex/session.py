"""The parser for a Codex session file, which has the calls, timestamps and usage that stdout omits."""

import re
from typing import Any

from ....contract import ToolCall, Turn, as_text, is_object, parse_json
from ..calls import parse_arguments, split_mcp_name
from ..inference import infer_status
from ..json_lines import JsonLinesParser
from ..parser import append_turn_text
from ..values import as_optional_string, as_timestamp_ms, extract_text, parse_timestamp_ms
from .items import apply_item_result, build_call_fields, parse_item_call, parse_usage

_EXIT_CODE_HEADER = re.compile(r"^Process exited with code (\d{1,3})\n(?:.*\n)?Output:\n", re.MULTILINE)
_LEGACY_EXIT_CODE_HEADER = re.compile(r"Exit code: (\d{1,3})\n(?:.*\n){0,2}?Output:\n")
_CALL_ITEM_TYPES = ("function_call", "custom_tool_call", "tool_search_call", "local_shell_call")
_ERROR_PREFIXES = ("Script failed", "unsupported", "failed to parse")


class CodexSessionParser(JsonLinesParser):
    """Parses the session file of one thread: the agent or one of its subagents.

    Early releases write no task events, completed items or usage records. For their files, the outcome, the status
    of each call and the usage are derived from the messages, the calls' outputs and the token counts.
    """

    def __init__(self) -> None:
        super().__init__()
        self.parent_id: str | None = None
        """The parent's session id, if this is a subagent's session."""
        self.spawn_call_ids: dict[str, str] = {}
        """The id of the call that started each subagent, by the subagent's session id."""
        self.name = "subagent"
        self._current_turn: Turn | None = None
        self._calls_by_id: dict[str, ToolCall] = {}
        self._script_call: ToolCall | None = None
        """The most recent code-mode script, which is the parent of the calls that it makes."""
        self._has_task_events = False
        self._has_completed_items = False
        self._has_usage_records = False
        self._total_tokens: dict[str, Any] = {}

    def handle_event(self, event: dict[str, Any]) -> None:
        event_type = event.get("type")
        timestamp_ms = parse_timestamp_ms(event.get("timestamp"))
        payload: dict[str, Any] = event.get("payload") or {}
        if event_type == "session_meta" and not self.is_recognized:
            self.session_id = str(payload["id"])
            self.parent_id = as_optional_string(payload.get("parent_thread_id"))
            self.is_recognized = True
            self.transcript.agent_version = as_optional_string(payload.get("cli_version"))
            self.name = str(payload.get("agent_path") or self.name).rpartition("/")[2]
        elif event_type == "turn_context" and payload.get("model"):
            self.transcript.model = str(payload["model"])
        elif event_type == "token_usage_record" and payload.get("thread_id", self.session_id) == self.session_id:
            self._get_or_add_turn(timestamp_ms).usage = parse_usage(payload["usage"])
            self._current_turn = None
            self._has_usage_records = True
        elif event_type == "response_item":
            self._handle_response_item(payload, timestamp_ms)
        elif event_type == "event_msg":
            self._handle_event_message(payload, timestamp_ms)

    def _get_or_add_turn(self, timestamp_ms: int | None) -> Turn:
        if self._current_turn is None:
            self._current_turn = self.add_turn(at=timestamp_ms, model=self.transcript.model)
        return self._current_turn

    def _handle_response_item(self, item: dict[str, Any], timestamp_ms: int | None) -> None:
        item_type: str = item["type"]
        if item_type == "message" and item.get("role") == "assistant":
            text = extract_text(item["content"])
            append_turn_text(self._get_or_add_turn(timestamp_ms), "text", text, "\n")
            self._infer_outcome(None if item.get("phase") == "commentary" else text)
        elif item_type == "reasoning":
            append_turn_text(self._get_or_add_turn(timestamp_ms), "thinking", extract_text(item.get("summary")))
        elif item_type in _CALL_ITEM_TYPES:
            self._add_requested_call(item, timestamp_ms)
        elif item_type.endswith("_output"):
            if call := self._calls_by_id.get(item.get("call_id", "")):
                self._apply_output(call, extract_text(item.get("output")), timestamp_ms)
            elif item.get("call_id"):
                self.mark_calls_incomplete("the session has a tool result without the corresponding call")
        elif item_type == "web_search_call":
            if not self._has_completed_items:  # Otherwise a completed item records the search.
                fields = build_call_fields("web_search", item.get("action"))
                self.add_call(item.get("id"), at=timestamp_ms, is_error=item.get("status") == "failed", **fields)
        elif item_type.endswith("_call"):
            self.mark_calls_incomplete("the session has a call of an unknown type")

    def _add_requested_call(self, item: dict[str, Any], timestamp_ms: int | None) -> None:
        self._get_or_add_turn(timestamp_ms)
        self._infer_outcome(None)
        server, name = split_mcp_name(item.get("name") or item["type"].removesuffix("_call"), [])
        if (namespace := item.get("namespace") or "").startswith("mcp__"):
            server = namespace.removeprefix("mcp__")
        if item["type"] == "custom_tool_call":
            tool_input = item["input"]
        else:
            tool_input = parse_arguments(item.get("arguments", item.get("action")))
        call = self.add_call(item["call_id"], at=timestamp_ms, **build_call_fields(name, tool_input, server))
        self._calls_by_id[item["call_id"]] = call
        if call.name == "exec" and not server:
            self._script_call = call

    def _apply_output(self, call: ToolCall, text: str, timestamp_ms: int | None) -> None:
        # A forked subagent's file starts with a copy of its parent's calls, which has neither of these.
        is_legacy = not (self._has_completed_items or self._has_usage_records or self.parent_id)
        if is_legacy and call is self._script_call:
            self.mark_calls_incomplete("the session does not record the calls that its scripts made")
        if is_legacy and call.is_error is None and _apply_legacy_output(call, text):
            call.ended_at = timestamp_ms
        else:
            _apply_call_output(call, text, timestamp_ms)

    def _infer_outcome(self, answer: str | None) -> None:
        """Without task events, the session is complete if its last item is the message `answer`."""
        if not self._has_task_events:
            self.has_final_event = answer is not None
            self.transcript.answer = answer

    def _handle_event_message(self, message: dict[str, Any], timestamp_ms: int | None) -> None:
        match message["type"]:
            case "task_started":
                self._has_task_events = True
                self.has_final_event = False
                self._current_turn = None
                self.transcript.answer = None
            case "task_complete":
                self.has_final_event = True
                self.transcript.answer = as_optional_string(message.get("last_agent_message"))
                if error := message.get("error"):
                    self.record_provider_error(error["message"])
            case "item_completed":
                self._has_completed_items = True
                started_at = as_timestamp_ms(message.get("started_at_ms"))
                self._handle_completed_item(message["item"], started_at, timestamp_ms)
            case "user_message":
                self._add_new_prompt(as_text(message["message"]), timestamp_ms)
            case "turn_aborted":
                self._infer_outcome(None)
            case "token_count" if message.get("info") and not self._has_usage_records:
                self._handle_token_count(message["info"], timestamp_ms)
            case _:
                pass

    def _add_new_prompt(self, text: str, timestamp_ms: int | None) -> None:
        """Add the prompt `text`, unless another event has just recorded it."""
        last_step = self.transcript.steps[-1] if self.transcript.steps else None
        if not (last_step and last_step.kind == "prompt" and last_step.text == text):
            self.add_prompt(text, at=timestamp_ms)
        self._current_turn = None
        self._infer_outcome(None)

    def _handle_token_count(self, info: dict[str, Any], timestamp_ms: int | None) -> None:
        """End the current turn with its usage. Codex repeats an unchanged count when the rate limits change."""
        total_tokens: dict[str, Any] = info["total_token_usage"]
        if total_tokens == self._total_tokens:
            return
        increase = {name: count - self._total_tokens.get(name, 0) for name, count in total_tokens.items()}
        self._total_tokens = total_tokens
        self._get_or_add_turn(timestamp_ms).usage = parse_usage(info.get("last_token_usage") or increase)
        self._current_turn = None

    def _handle_completed_item(self, item: dict[str, Any], started_at: int | None, ended_at: int | None) -> None:
        if item["type"] == "UserMessage":
            self._add_new_prompt(extract_text(item["content"]), ended_at)
        elif item["type"] == "SubAgentActivity" and item["kind"] == "started":
            self.spawn_call_ids[item["agent_thread_id"]] = str(item["id"])
        elif fields := parse_item_call(item):
            call = self._calls_by_id.get(item["id"])
            if call is None:
                parent = self._script_call.id if self._script_call else None
                call = self.add_call(item["id"], parent=parent, at=started_at, **fields)
            if fields["server"] or call.server:
                # The item has the real names. In the model's request, every `-` is replaced with `_`.
                call.name = as_text(fields["name"])
                call.server = fields["server"] and as_text(fields["server"])
            apply_item_result(call, item)
            call.ended_at = None if call.is_error is None else ended_at

    def handle_exit(self, *, killed: bool) -> None:
        if not self.has_final_event:
            self.record_missing_final_event(killed=killed)


def _apply_legacy_output(call: ToolCall, text: str) -> bool:
    """Complete `call` from `text` in a session without completed items. Return False if `text` has no known form."""
    document = parse_json(text)
    metadata: Any = document.get("metadata") if is_object(document) else None
    if is_object(metadata) and type(metadata.get("exit_code")) is int and not call.server:
        exit_code, call.output = metadata["exit_code"], as_text(document.get("output") or "")
    elif (header := _LEGACY_EXIT_CODE_HEADER.match(text)) and not call.server:
        exit_code, call.output = int(header[1]), text[header.end() :]
    elif call.role is None or (call.name == "apply_patch" and text.startswith("Success.")):
        call.output = text
        infer_status(call)
        return True
    else:
        return False
    call.is_error = exit_code != 0
    call.exit_code = exit_code if call.command is not None and abs(exit_code) < 2**31 else None
    return True


def _apply_call_output(call: ToolCall, text: str, timestamp_ms: int | None) -> None:
    """Complete `call` from `text`, the result that the model received. Values from a completed item take precedence."""
    if call.is_error is not None:
        if not call.output:
            call.output = text if call.refused or call.role != "shell" else ""
        return
    if text.endswith("aborted by user"):
        return
    if call.command is not None:
        if "Process running with session ID" in text[:200]:
            call.output = text.partition("Output:\n")[2]
            return
        if header := _EXIT_CODE_HEADER.search(text, 0, 300):
            call.exit_code = int(header[1])
            call.refused = None
            text = text[header.end() :]
        else:
            call.exit_code = None
            call.refused = text
        call.is_error = call.exit_code != 0
    elif call.server or call.name == "apply_patch":
        call.is_error = True
        call.refused = text if call.server else None
    else:
        call.is_error = text.startswith(_ERROR_PREFIXES)
    call.output = text
    call.ended_at = timestamp_ms
