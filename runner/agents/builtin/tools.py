"""The built-in agent's tools: those of the MCP proxy, and a shell.

The descriptions and results in this module are model input, so rewording them changes what a run measures.
"""

import re
import time
from typing import Any

from pydantic_ai import ToolDefinition

from ....backend import BoundedBuffer, Launch
from ....contract import OfferedTool, ToolCall, as_text, hash_json, is_object, parse_json
from ...transcripts import TranscriptParser, get_time_ms
from ...transcripts.calls import split_mcp_name
from ...transcripts.limits import MAX_STREAM_BYTES, MAX_TEXT_BYTES
from ...trial.context import MAX_STDERR_BYTES, Trial, build_shell_argv
from ..futures import DeadlineExceededError
from ..proxy_client import ProxyClient, ToolResult
from ..truncation import MAX_TOOL_OUTPUT_LENGTH, truncate_for_model
from .schemas import adapt_schema

DEFAULT_COMMAND_TIMEOUT_SECONDS = 120
_MAX_COMMAND_TIMEOUT_SECONDS = 1e9
_TIMEOUT_EXIT_CODE = 124  # The same as timeout(1).
_MAX_COMMAND_BYTES = 120_000  # Linux limits one argument to 128 KiB.
_MAX_TOOL_NAME_LENGTH = 64
_SHELL_TOOL = ToolDefinition(
    name="Bash",
    description=(
        "Runs a command in a new bash shell, in the workspace, with no input. Files are kept between commands; "
        "the working directory, variables and background processes are not."
    ),
    parameters_json_schema={
        "type": "object",
        "properties": {
            "command": {"type": "string"},
            "timeout_secs": {"type": "number", "description": f"Default: {DEFAULT_COMMAND_TIMEOUT_SECONDS}."},
        },
        "required": ["command"],
    },
    strict=False,
)


class Toolset:
    """Defines the tools of one trial, and records and executes calls to them.

    Args:
        trial: The trial whose MCP servers and workspace to use.
        parser: Records the calls.
        shell_env: The environment of shell commands.
    """

    def __init__(self, trial: Trial, parser: TranscriptParser, shell_env: dict[str, str]) -> None:
        self._trial = trial
        self._parser = parser
        self._shell_env = shell_env
        self._proxy_client = ProxyClient(trial)
        self._mcp_tools = {_build_api_name(tool.server, tool.name): tool for tool in trial.call_log.offered_tools}
        self._remaining_output_bytes = MAX_STREAM_BYTES
        self.instructions = self._proxy_client.get_server_instructions()
        self.definitions = [_build_definition(name, tool) for name, tool in self._mcp_tools.items()]
        if trial.scenario.allow_bash:
            self.definitions.append(_SHELL_TOOL)

    def record_call(self, id: str, name: str, arguments: Any) -> ToolCall:
        """Record the model's call `id` of the tool `name` with `arguments`. Set `refused` if it cannot be executed."""
        if name == _SHELL_TOOL.name:
            command = arguments.get("command") if is_object(arguments) else None
            call = self._parser.add_call(id, name=name, role="shell", input=arguments)
            call.command = command if isinstance(command, str) else None
            call.refused = self._find_command_error(call.command)
            return call
        if tool := self._mcp_tools.get(name):
            server = tool.server
            tool_name = tool.name
        else:
            # A call to a tool that was not offered is still sent, so that the MCP proxy refuses and records it.
            server, tool_name = split_mcp_name(name, list(self._trial.mcp_urls))
        call = self._parser.add_call(id, name=tool_name, server=server, input=arguments)
        if server not in self._trial.mcp_urls:
            call.refused = f"there is no tool named {name}"
        elif not is_object(arguments):
            call.refused = "the arguments are not a JSON object"
        return call

    def _find_command_error(self, command: str | None) -> str | None:
        if not self._trial.scenario.allow_bash:
            return "the shell is not granted in this scenario"
        if command is None:
            return "the arguments must be a JSON object with 'command' as text"
        if "\0" in command or len(command.encode()) > _MAX_COMMAND_BYTES:
            return f"a command cannot hold a NUL character or be over {_MAX_COMMAND_BYTES:,} bytes"
        return None

    def execute_call(self, call: ToolCall, deadline: float) -> str:
        """Execute `call`, store the result in it, and return the text to send to the model.

        Raises:
            DeadlineExceededError: `deadline`, a `time.monotonic()` value, passed.
        """
        call.at = get_time_ms()
        if call.refused:
            model_output = f"Not carried out: {call.refused}."
            call.output = model_output
            call.is_error = True
        elif call.server:
            model_output = self._call_mcp_tool(call, call.server, deadline)
        else:
            model_output = self._run_command(call, deadline)
        call.ended_at = get_time_ms()
        return model_output or "(no output)"

    def _call_mcp_tool(self, call: ToolCall, server: str, deadline: float) -> str:
        result = self._proxy_client.call_tool(server, call.name, call.input, deadline)
        text = format_tool_result(result)
        model_output = truncate_for_model(text)
        call.output = model_output
        call.is_error = result.is_error
        call.cut = model_output != text
        return model_output

    def _run_command(self, call: ToolCall, deadline: float) -> str:
        timeout_seconds = call.input.get("timeout_secs")
        if not (isinstance(timeout_seconds, int | float) and 0 < timeout_seconds < _MAX_COMMAND_TIMEOUT_SECONDS):
            timeout_seconds = DEFAULT_COMMAND_TIMEOUT_SECONDS
        capacity = max(self._remaining_output_bytes, MAX_TOOL_OUTPUT_LENGTH)
        stdout_buffer = BoundedBuffer(min(capacity, MAX_TEXT_BYTES))
        stderr_buffer = BoundedBuffer(min(capacity, MAX_STDERR_BYTES))
        exit_code = self._trial.run_process(
            Launch(build_shell_argv(call.command or ""), self._trial.workdir, self._shell_env),
            deadline=min(deadline, time.monotonic() + timeout_seconds),
            stdout=stdout_buffer,
            stderr=stderr_buffer,
        ).exit_code
        stdout = stdout_buffer.get_text()
        stderr = stderr_buffer.get_text()
        call.output = stdout
        call.stderr = stderr
        call.cut = stdout_buffer.is_truncated or stderr_buffer.is_truncated
        self._remaining_output_bytes -= len(stdout) + len(stderr)
        if exit_code is None and time.monotonic() >= deadline:
            raise DeadlineExceededError
        call.exit_code = _TIMEOUT_EXIT_CODE if exit_code is None else exit_code
        call.is_error = exit_code != 0

        sections = [truncate_for_model(stdout)] if stdout else []
        if stderr:
            sections.append(f"[stderr]\n{truncate_for_model(stderr, MAX_TOOL_OUTPUT_LENGTH // 4)}")
        sections.append(f"[stopped after {timeout_seconds:g} s]" if exit_code is None else f"[exit code {exit_code}]")
        return "\n".join(sections)


def _build_definition(name: str, tool: OfferedTool) -> ToolDefinition:
    schema, constraints = adapt_schema(tool.input_schema)
    description = "\n\n".join(filter(None, [tool.description, constraints])) or None
    return ToolDefinition(name=name, description=description, parameters_json_schema=schema, strict=False)


def format_tool_result(result: ToolResult) -> str:
    """Return the text of `result`, followed by its structured content unless the text already has that data."""
    text = result.text
    structured = result.structured
    if structured is None:
        return text
    values = [text, parse_json(text), *map(parse_json, text.splitlines())]
    # Python servers wrap a value that is not an object as {"result": value}.
    if any(structured in (value, {"result": value}) for value in values):
        return text
    return "\n".join(filter(None, [text, as_text(structured)]))


def _build_api_name(server: str, tool: str) -> str:
    """Return a tool name that every provider accepts. A name that had to be changed gets a hash to stay unique."""
    name = f"mcp__{server}__{tool}"
    sanitized_name = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if sanitized_name == name and len(name) <= _MAX_TOOL_NAME_LENGTH:
        return name
    return f"{sanitized_name[: _MAX_TOOL_NAME_LENGTH - 7]}_{hash_json(name)[:6]}"
