"""The parser for Gemini CLI's session file, which has the exit codes, file contents and usage that stdout omits."""

import re
from typing import Any

from ....backend.llm.pricing import build_usage
from ....contract import ToolCall, Usage, as_text
from ..json_lines import JsonLinesParser
from ..values import as_optional_string

_COMMAND_FOOTER = re.compile(
    r"(?:\n(?P<line>Exit Code: (?P<code>\d{1,3}))|\nExit Code: \(none\))?"
    r"(?:\nSignal: (?:\(none\)|(?P<signal>\w+)))?(?:\nBackground PIDs: (?:\(none\)|[\d, ]+))?"
    r"\nProcess Group PGID: \d+(?:\n</untrusted_context>)?\s*\Z"
)
_MAX_FOOTER_LENGTH = 4000


def build_gemini_usage(input_tokens: int, cached_tokens: int | None, total_tokens: int) -> Usage:
    """Build a `Usage` whose output count is `total_tokens - input_tokens`. `cached_tokens` is part of the input.

    Gemini's own output count excludes thinking tokens, which are billed as output.
    """
    output_tokens = total_tokens - input_tokens
    return build_usage(input_tokens=input_tokens, cache_read_tokens=cached_tokens, output_tokens=output_tokens)


class GeminiSessionParser(JsonLinesParser):
    """Collects the usage of each message and the result of each call from one session file."""

    def __init__(self) -> None:
        super().__init__()
        self.usages_by_message: dict[str, tuple[str | None, Usage]] = {}
        """The model and usage by message id. A message is appended to the file again each time it changes."""
        self._results_by_call: dict[str, str] = {}

    def handle_event(self, event: dict[str, Any]) -> None:
        if "sessionId" in event and "type" not in event and not self.is_recognized:
            self.is_recognized = True
            self.session_id = str(event["sessionId"])
        # Early releases write one document with all messages. Later ones also replace them with `$set`.
        for message in event.get("messages") or event.get("$set", {}).get("messages") or ():
            self.handle_message(message)
        if "type" in event:
            self.handle_message(event)

    def handle_message(self, message: dict[str, Any]) -> None:
        """Record the usage and the call results of `message`, if the model sent it."""
        if message["type"] != "gemini":
            return
        if tokens := message.get("tokens"):
            usage = build_gemini_usage(tokens["input"], tokens.get("cached"), tokens["total"])
            self.usages_by_message[message["id"]] = as_optional_string(message.get("model")), usage
        for call in message.get("toolCalls") or ():
            for part in call.get("result") or ():
                if "functionResponse" in part and "output" in (response := part["functionResponse"]["response"]):
                    self._results_by_call.setdefault(call["id"], as_text(response["output"]))

    def handle_exit(self, *, killed: bool) -> None:
        """Do nothing, because a session file has no final event."""

    def complete_call(self, call: ToolCall) -> None:
        """Add the file contents or the exit status to `call`, if stdout reported it as successful."""
        result = self._results_by_call.get(call.id)
        if result is None or call.is_error is not False:
            return
        if call.role == "file":
            call.output = result
        elif call.command is not None:
            _apply_command_footer(call, result)


def _apply_command_footer(call: ToolCall, result: str) -> None:
    """Set the exit status of the shell `call` from the footer of `result`, the text that the model received."""
    footer = _COMMAND_FOOTER.search(result, max(len(result) - _MAX_FOOTER_LENGTH, 0))
    if not footer:
        return
    output = call.output or ""
    body = result[: footer.start()].rstrip()
    exit_line = footer["line"]
    # The footer of a successful command has no `Exit Code` line, but the command itself may print one.
    is_printed_by_command = exit_line and output.rstrip().endswith(exit_line) and not body.endswith(exit_line)
    exit_code = int(footer["code"]) if exit_line and not is_printed_by_command else 0
    call.exit_code = None if footer["signal"] else exit_code
    call.is_error = call.exit_code != 0
    if body.endswith("Output: (empty)") and output.startswith("Command "):
        call.output = ""
