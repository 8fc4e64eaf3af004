"""Convert a saved Gemini CLI session to the events of its stdout, so that it can be imported without them."""

from collections.abc import Iterator
from typing import Any

from ....contract import as_text, is_list, is_object
from .session import GeminiSessionParser

_CONTEXT_PREFIX = "<session_context>"


class GeminiSavedSession(GeminiSessionParser):
    """Also keeps the latest version of each message. A message that was rewound is kept, because its calls ran."""

    def __init__(self) -> None:
        super().__init__()
        self._messages: dict[str, dict[str, Any]] = {}

    def handle_message(self, message: dict[str, Any]) -> None:
        super().handle_message(message)
        self._messages[message["id"]] = self._messages.get(message["id"], {}) | message

    def iter_stdout_events(self) -> Iterator[dict[str, Any]]:
        """Yield the events that Gemini CLI would have printed. A malformed message raises a lookup or type error."""
        yield {"type": "init", "session_id": self.session_id, "model": self._get_last_model()}
        result: dict[str, Any] | None = None
        for message in self._messages.values():
            text = _extract_text(message.get("content"))
            event = {"type": "message", "content": text, "timestamp": message.get("timestamp")}
            if message["type"] == "user" and text and not text.startswith(_CONTEXT_PREFIX):
                yield event | {"role": "user"}
                result = None
            elif message["type"] == "gemini":
                yield event | {"role": "assistant"}
                calls: list[dict[str, Any]] = message.get("toolCalls") or []
                yield from _iter_call_events(calls, message.get("timestamp"))
                result = None if calls or not text else {"status": "success"}
            elif message["type"] == "error" and result is None:
                result = {"status": "error", "error": {"message": text}}
        if result:
            yield {"type": "result", **result}

    def _get_last_model(self) -> str | None:
        return next((model for model, _ in reversed(self.usages_by_message.values()) if model), None)


def _extract_text(content: Any) -> str:
    """Return the text of `content`, a string or a list of parts, without the model's thoughts."""
    if not is_list(content):
        return as_text(content or "")
    parts = (part if is_object(part) else {"text": part} for part in content)
    return "".join(part.get("text", "") for part in parts if not part.get("thought"))


def _iter_call_events(calls: list[dict[str, Any]], timestamp: Any) -> Iterator[dict[str, Any]]:
    for call in calls:
        fields = {"tool_id": call["id"], "tool_name": call["name"], "parameters": call.get("args")}
        yield {"type": "tool_use", "timestamp": timestamp, **fields}
    for call in calls:
        if call.get("status") not in ("success", "error"):
            continue
        parts: list[Any] = call.get("result") or []
        responses = [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]
        output = "\n".join(as_text(response.get("output") or response.get("error") or "") for response in responses)
        # For a command, the displayed text is its output without the footer that the model receives.
        if call["name"] == "run_shell_command" and isinstance(call.get("resultDisplay"), str):
            output = call["resultDisplay"]
        fields = {"tool_id": call["id"], "status": call["status"], "output": output}
        yield {"type": "tool_result", "timestamp": call.get("timestamp"), **fields}
