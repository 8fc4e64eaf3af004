"""Infer what a tool call did, for formats that have no field for its command, its status or the final answer."""

import re
import shlex
from typing import Any

from ...contract import ToolCall, as_text, is_list, is_object, parse_json
from .calls import split_mcp_name, unwrap_shell_command

_SHELL_NAME_PATTERN = re.compile(
    r"(?:(?:run|execute|exec|local)_?)?(?:(?:in_?)?(?:bash|shell|terminal|powershell|zsh|sh)(?:_?(?:command|cmd|tool|exec))?)"
    r"|(?:run|execute|exec)_?(?:commands?|cmd)",
    re.IGNORECASE,
)
_COMMAND_KEYS = ("command", "cmd", "commands", "command_line", "commandline", "keystrokes")
_SHELL_INPUT_KEYS = (*_COMMAND_KEYS, "script", "code", "input")
_FINISH_TOOLS = ("finish", "final_answer", "submit", "submit_answer", "attempt_completion", "mark_task_complete")
_ANSWER_KEYS = ("answer", "final_answer", "message", "result")

_EXIT_CODE_KEYS = ("exit_code", "exitCode", "returncode", "return_code")
_ERROR_TEXT_PATTERN = re.compile(
    r"\s*(?:<tool_use_error>|Traceback \(most recent call last\)|\[error\]|(?:MCP )?error(?::| -?\d+:)"
    r"|(?-i:[\w.]*(?:Error|Exception))[:(]|error (?:executing|calling|invoking|running|while)\b"
    r"|an error occurred|tool (?:call |execution )?(?:failed|error))",
    re.IGNORECASE,
)
_POSSIBLE_ERROR_TEXT_PATTERN = re.compile(
    r"\W*(?:error|exception|fatal|fail(?:ed|ure)|unable to|could ?n[o']t|cannot|invalid|unauthorized|forbidden"
    r"|(?:permission|access) denied|timed out|(?:HTTP\S* (?:error )?)[45]\d\d|[45]\d\d (?:client|server) error)\b",
    re.IGNORECASE,
)


def infer_call_fields(full_name: str, arguments: Any, servers: list[str]) -> dict[str, Any]:
    """Return the `ToolCall` fields for a call by an unknown agent.

    A call has a `command` if its tool is named like a shell, or if it has a command argument of several words. It
    has the role `shell` but no `command` if the shell's input is not understood.

    Args:
        full_name: The tool's name, including any MCP prefix.
        arguments: The call's input.
        servers: Known MCP server names.
    """
    server, name = split_mcp_name(full_name, servers)
    fields: dict[str, Any] = {"name": name, "server": server, "input": arguments}
    if server:
        return fields
    if _SHELL_NAME_PATTERN.fullmatch(name):
        command = _find_command(arguments, _SHELL_INPUT_KEYS) if is_object(arguments) else _format_command(arguments)
        return fields | {"role": "shell", "command": command}
    command = _find_command(arguments, _COMMAND_KEYS) if is_object(arguments) else None
    return fields | {"command": command} if command and len(command.split()) > 1 else fields


def has_unread_command(call: ToolCall) -> bool:
    """Return whether `call` is a shell call whose input may contain a command that was not recognized."""
    if call.role != "shell" or call.command is not None:
        return False
    values = call.input.values() if is_object(call.input) else [call.input]
    return any(value and not isinstance(value, int | float) for value in values)


def _find_command(arguments: dict[str, Any], keys: tuple[str, ...]) -> str | None:
    values = {key.lower(): value for key, value in arguments.items()}
    key = next((key for key in keys if values.get(key)), None)
    if key is None:
        return None
    if key == "commands" and is_list(values[key]):
        commands = [_find_command(item, keys) if is_object(item) else _format_command(item) for item in values[key]]
        return None if None in commands else "\n".join(filter(None, commands))
    command = _format_command(values[key])
    extra_arguments = values.get("args")
    if command and is_list(extra_arguments):
        return unwrap_shell_command(f"{command} {shlex.join(map(as_text, extra_arguments))}".rstrip())
    return command


def _format_command(value: Any) -> str | None:
    """Return the command line of `value`, a string or an argv list."""
    if is_list(value) and value and all(isinstance(item, str) for item in value):
        return value[0] if len(value) == 1 else unwrap_shell_command(value)
    return value if isinstance(value, str) else None


def infer_answer(name: str, arguments: Any, text: str) -> str | None:
    """Return the final answer that a call of the tool `name` gives, or None if that tool does not end a session.

    Args:
        name: The tool's name.
        arguments: The call's input.
        text: The message that accompanies the call. It is the answer if `arguments` has none.
    """
    if name.lower() not in _FINISH_TOOLS:
        return None
    answers = (arguments[key] for key in _ANSWER_KEYS if key in arguments) if is_object(arguments) else [arguments]
    return next((as_text(answer) for answer in answers if answer not in (None, "")), text or None)


def infer_status(call: ToolCall) -> None:
    """Set the status of the finished `call` from its output. If the output is ambiguous, the status is unknown."""
    output = call.output or ""
    document = parse_json(output) if output.lstrip().startswith("{") else None
    fields: dict[str, Any] = document if is_object(document) else {}
    if call.command is not None and call.exit_code is None:
        exit_codes = (fields.get(key) for key in _EXIT_CODE_KEYS)
        call.exit_code = next((code for code in exit_codes if type(code) is int and abs(code) < 2**31), None)
    if call.exit_code is not None:
        call.is_error = call.exit_code != 0
        return
    call.is_error = _has_error_field(fields) or _ERROR_TEXT_PATTERN.match(output) is not None
    if not call.is_error:
        # A record with `"status": "failed"` may be the result of a successful lookup.
        is_ambiguous = fields.get("errors") or fields.get("status") in ("failed", "failure")
        is_ambiguous = is_ambiguous or (not fields and _POSSIBLE_ERROR_TEXT_PATTERN.match(output))
        call.may_have_failed = call.role == "shell" or bool(is_ambiguous)


def _has_error_field(fields: dict[str, Any]) -> bool:
    if any(fields.get(key) for key in ("error", "isError", "is_error")):
        return True
    return fields.get("success") is False or fields.get("ok") is False or fields.get("status") == "error"
