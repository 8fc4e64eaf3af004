"""The `openai` format: Chat Completions messages."""

import re
from typing import Any

from ...backend.llm.pricing import build_usage
from ...contract import ToolCall, as_text, is_list, is_object, sum_usage
from ...contract.json_values import as_list
from .calls import UNREAD_COMMAND_NOTE, parse_arguments
from .inference import has_unread_command, infer_answer, infer_call_fields, infer_status
from .limits import MAX_STEPS, MAX_TEXT_BYTES
from .parser import BufferedParser
from .values import extract_text, parse_agent_json

_ROLES = ("system", "developer", "user", "assistant", "tool")
_CALL_KEY_PATTERN = re.compile(r"function_?[cC]alls?|tool_call|toolCalls?|tool_?(?:[uU]se|[iI]nvocation)s?|parts")
_CALL_BLOCK_PATTERN = re.compile(r"tool|call", re.IGNORECASE)
_CALL_MARKUP_PATTERN = re.compile(
    r"<tool_call>|<function=|<function_calls>|\[TOOL_CALLS\]|^Action Input:", re.MULTILINE
)


class OpenAiParser(BufferedParser):
    """Parses a JSON list of chat messages, or an object that has such a list under `messages`."""

    def end_process(self, *, killed: bool) -> None:
        document = parse_agent_json(self.output.get_text().encode())
        messages: Any = document.get("messages") if is_object(document) else document
        self.is_recognized = _is_message_list(messages)
        if not self.is_recognized or len(messages) > MAX_STEPS:
            self.transcript.calls_recorded = "none"
            if (self.output.is_truncated or self.is_recognized) and not killed:
                limits = f"{MAX_TEXT_BYTES >> 20} MB or {MAX_STEPS:,} messages"
                self.transcript.record_fault("stream", f"the output exceeds the limit of {limits}")
            self.record_missing_final_event(killed=killed)
            return
        try:
            self._parse_messages(messages)
            if is_object(document):
                self._parse_model_and_usage(document)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            self.record_malformed_output(f"invalid message ({type(error).__name__})")

    def _parse_messages(self, messages: list[Any]) -> None:
        transcript = self.transcript
        recorded_prompts = self.get_recorded_prompts()
        pending_calls: dict[Any, list[ToolCall]] = {}
        for message in messages:
            role = message["role"]
            text = extract_text(message.get("content"))
            if _may_have_unread_calls(message, text):
                self.mark_calls_incomplete("some calls are not under `tool_calls`, so they were not parsed")
            if role == "user":
                transcript.answer = None
                if text.strip() not in recorded_prompts:
                    self.add_prompt(text)
            elif role == "assistant":
                text = text or as_text(message.get("refusal") or "")
                self.add_turn(text=text)
                requests: list[Any] = message.get("tool_calls") or []
                if text and not requests:
                    transcript.answer = text
                for request in requests:
                    call = self._add_requested_call(request)
                    pending_calls.setdefault(request.get("id"), []).append(call)
                    transcript.answer = infer_answer(call.name, call.input, text) or transcript.answer
            elif role == "tool":
                if calls := pending_calls.get(message.get("tool_call_id")):
                    _apply_tool_message(calls.pop(0), message, text)
                else:
                    self.mark_calls_incomplete("the output contains a tool result without the corresponding call")

    def _add_requested_call(self, request: dict[str, Any]) -> ToolCall:
        if request.get("type") == "custom":
            name, arguments = request["custom"]["name"], request["custom"].get("input")
        else:
            name, arguments = request["function"]["name"], parse_arguments(request["function"].get("arguments") or {})
        call = self.add_call(request.get("id"), **infer_call_fields(name, arguments, []))
        if has_unread_command(call):
            self.mark_calls_incomplete(UNREAD_COMMAND_NOTE)
        return call

    def _parse_model_and_usage(self, document: dict[str, Any]) -> None:
        if isinstance(model := document.get("model"), str):
            self.transcript.model = model
        if tokens := document.get("usage"):
            usage = build_usage(input_tokens=tokens.get("prompt_tokens"), output_tokens=tokens.get("completion_tokens"))
            self.transcript.usage = sum_usage([self.transcript.usage, usage])


def _is_message_list(value: Any) -> bool:
    return is_list(value) and bool(value) and all(is_object(message) and "role" in message for message in value)


def _apply_tool_message(call: ToolCall, message: dict[str, Any], text: str) -> None:
    """Complete `call` from its tool `message`, whose content is `text`. A reported status takes precedence."""
    call.output = text
    infer_status(call)
    # LangChain reports "success" for every tool that raised no exception, so only its "error" is reliable.
    is_error = True if message.get("status") == "error" else message.get("is_error", message.get("isError"))
    if is_error is not None:
        call.is_error = bool(is_error)
        call.may_have_failed = False


def _may_have_unread_calls(message: dict[str, Any], text: str) -> bool:
    """Return whether `message` has an unknown role, or a call in a legacy form, in `text` or in another format."""
    if message["role"] not in _ROLES:
        return True
    if message["role"] == "assistant" and _CALL_MARKUP_PATTERN.search(text) and not message.get("tool_calls"):
        return True
    if any(value and _CALL_KEY_PATTERN.fullmatch(key) for key, value in message.items()):
        return True
    blocks = [block for block in as_list(message.get("content")) if is_object(block)]
    return any(_CALL_BLOCK_PATTERN.search(as_text(block.get("type") or [*block])) for block in blocks)
