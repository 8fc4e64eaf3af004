"""The interface through which a function agent inspects its trial, calls tools and reports its steps."""

import threading
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
lazy import asyncio

import orjson

from ....backend import RunInterruptedError
from ....contract import OfferedTool, Usage, suggest_name
from ...transcripts import get_time_ms
from ...trial.context import Trial
from ..conversation import Conversation
from ..futures import DeadlineExceededError, run_in_thread
from ..proxy_client import ProxyClient, ToolResult


class Stopped(BaseException):
    """The trial has ended. This is not an `Exception`, so that a retry loop in the agent does not catch it."""


class Session:
    """One trial, across all of its user messages. After the trial ends, calls and reports raise `Stopped`.

    The harness creates the session and passes it to the agent's function.

    Attributes:
        scenario: The scenario's id.
        trial: The number of the repeat, starting at 1.
        workdir: The trial's workspace.
        env: The environment variables that the suite defines for the trial.
        system_prompt: The scenario's `systemPrompt`, followed by the agent's skills.
        mcp_urls: The MCP proxy's URL for each server name.
        tools: The granted MCP tools, with their schemas.
        history: The previous user messages, each with its answer.
        state: Storage for the function's own use.
    """

    def __init__(self, trial: Trial, conversation: Conversation, proxy_client: ProxyClient, system_prompt: str) -> None:
        self.scenario: str = trial.scenario.id
        self.trial: int = trial.number
        self.workdir = Path(trial.workdir)
        self.env: dict[str, str] = dict(trial.env)
        self.system_prompt = system_prompt
        self.mcp_urls: dict[str, str] = dict(trial.mcp_urls)
        self.tools: list[OfferedTool] = [tool.model_copy(deep=True) for tool in trial.call_log.offered_tools]
        self.history: list[tuple[str, str]] = []
        self.state: dict[str, Any] = {}
        self._conversation = conversation
        self._parser = conversation.parser
        self._proxy_client = proxy_client
        self._lock = threading.Lock()
        self._is_over = False

    @property
    def is_over(self) -> bool:
        """Whether the trial has ended."""
        return self._is_over

    def close(self) -> None:
        """End the session, so that nothing more is recorded. The harness calls this."""
        with self._lock:
            self._is_over = True

    def call_tool(self, name: str, input: Mapping[str, Any] | None = None, *, server: str | None = None) -> ToolResult:
        """Call an MCP tool through the MCP proxy.

        Args:
            name: The tool's name.
            input: The tool's arguments.
            server: The server's name. Required only if several servers have the tool.

        Raises:
            LookupError: The scenario has no MCP server, or none named `server`.
            Stopped: The trial ended before or during the call.
        """
        server = server or self._proxy_client.find_server(name)
        if server is None or server not in self.mcp_urls:
            raise LookupError(f"no MCP server for the call to {name}; {suggest_name(server or '', self.mcp_urls)}")
        arguments = _copy_as_json(input)
        self._record_call(name=name, server=server, input=arguments)
        try:
            return self._proxy_client.call_tool(server, name, arguments, self._conversation.deadline)
        except DeadlineExceededError, RunInterruptedError:
            raise Stopped from None

    async def call_tool_async(
        self, name: str, input: Mapping[str, Any] | None = None, *, server: str | None = None
    ) -> ToolResult:
        """Run `call_tool(name, input, server=server)` without blocking the event loop."""
        return await asyncio.wrap_future(run_in_thread(lambda: self.call_tool(name, input, server=server)))

    def report_call(
        self, name: str, input: Mapping[str, Any] | None = None, *, output: str = "", is_error: bool = False
    ) -> None:
        """Record a completed call of a tool that the function implements itself.

        Args:
            name: The tool's name.
            input: The tool's arguments.
            output: The result as text.
            is_error: Whether the call failed.
        """
        self._record_call(name=name, input=_copy_as_json(input), output=replace_surrogates(output), is_error=is_error)

    def report_command(self, command: str, *, exit_code: int, stdout: str = "", stderr: str = "") -> None:
        """Record that the function ran the shell `command`, with its `exit_code`, `stdout` and `stderr`."""
        command = replace_surrogates(command)
        self._record_call(
            name="Bash",
            role="shell",
            input={"command": command},
            command=command,
            exit_code=exit_code,
            is_error=exit_code != 0,
            output=replace_surrogates(stdout),
            stderr=replace_surrogates(stderr),
        )

    def report_turn(self, text: str = "", *, model: str | None = None, usage: Usage | None = None) -> None:
        """Record one model response.

        Args:
            text: The text of the response.
            model: The model's name. It is used to estimate the cost if `usage` has none.
            usage: The response's tokens and cost.

        Raises:
            Stopped: The trial has ended, or this response exceeds `maxTurns` or `maxCostUsd`.
        """
        with self._lock_open_session():
            usage_copy = usage.model_copy() if usage else None
            self._parser.add_turn(at=get_time_ms(), text=replace_surrogates(text), model=model, usage=usage_copy)
            if model:
                self._parser.transcript.model = model
            if self._conversation.get_exceeded_limit():
                self._is_over = True
                raise Stopped

    def _record_call(self, **fields: Any) -> None:
        with self._lock_open_session():
            self._parser.add_call(None, at=get_time_ms(), **fields)

    @contextmanager
    def _lock_open_session(self) -> Generator[None]:
        with self._lock:
            if self._is_over:
                raise Stopped
            yield


def replace_surrogates(text: str) -> str:
    """Replace the lone surrogates in `text`, which cannot be stored as JSON."""
    return text.encode(errors="replace").decode()


def _copy_as_json(arguments: Mapping[str, Any] | None) -> Any:
    """Return a deep copy of `arguments` in which each value that is not JSON is converted to a string."""
    return orjson.loads(orjson.dumps(dict(arguments or {}), default=str, option=orjson.OPT_NON_STR_KEYS))
