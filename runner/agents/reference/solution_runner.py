"""Execute the steps of a scenario's solution, and record them in a transcript."""

import time
from collections.abc import Iterable
from itertools import zip_longest
from typing import Any

lazy from jinja2 import TemplateError

from ....contract import (
    MISSING,
    EvalsError,
    ProcessRecord,
    Solution,
    ToolCall,
    Usage,
    map_strings,
    parse_json,
    suggest_name,
)
from ....contract.base import resolve_scalars
from ....contract.parsing.placeholders import fill_command, fill_value
from ....contract.spec.scenario import SolutionCall
from ...transcripts import TranscriptParser, get_time_ms
from ...trial.context import Trial, TrialFault
from ..futures import DeadlineExceededError
from ..proxy_client import ProxyClient
lazy from .templates import evaluate_expression, render_template

MAX_RETRIES = 4
"""How many times a call is retried after an injected fault."""


class TurnLimitError(EvalsError):
    """The solution needs more turns than `maxTurns` allows."""


class SolutionRunner:
    """The operations from which the reference agents' behaviors are built.

    Args:
        trial: The trial to run.
    """

    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        self.scenario = trial.scenario
        self.solution = trial.scenario.solution or Solution()
        self.proxy_client = ProxyClient(trial)
        self._parser = TranscriptParser()
        self.transcript = self._parser.transcript
        self.transcript.usage = Usage(input_tokens=0, output_tokens=0, cost_usd=0)
        self._deadline = time.monotonic() + trial.scenario.timeout_secs
        self._results: list[Any] = []
        self._variables: dict[str, Any] = {
            "root": str(trial.run_context.suite.root),
            "scenario": self.scenario.id,
            **resolve_scalars(trial.task.resolve_variables(trial.id)),
            "trialId": trial.id,
            "results": self._results,
            "workdir": trial.workdir,
        }
        for prompt in (self.scenario.prompt, *self.scenario.follow_ups):
            self._parser.begin_process(prompt)

    def run_calls(self, calls: Iterable[SolutionCall], answer: str, *, is_unmodified: bool = True) -> str | None:
        """Execute `calls` in order, and render the template `answer` with their results.

        Args:
            calls: The tool calls and commands.
            answer: The template of the answer.
            is_unmodified: Whether `calls` are equivalent to the solution's. If so, a template error is a setup fault,
                unless a call failed.

        Returns:
            The answer, or None if a template could not be rendered.
        """
        calls = list(calls)
        try:
            for call, next_call in zip_longest(calls, calls[1:]):
                has_explicit_retry = next_call and (next_call.tool, next_call.input) == (call.tool, call.input)
                result = self._run_step(call, MAX_RETRIES if call.retry and not has_explicit_retry else 0)
                self._results.append(result)
                self._variables["last"] = result
                if call.id:
                    self._variables[call.id] = result
            return render_template(answer, self._variables)
        except (TemplateError, TypeError, ValueError, ArithmeticError) as error:
            # After a failed call the subject is the cause, and the checks report that. Otherwise the solution is.
            if is_unmodified and not self._has_failed_call():
                self.trial.has_invalid_solution = True
                self.transcript.record_fault("setup", f"the solution's template failed: {error}")
            return None

    def set_answer(self, answer: str | None) -> None:
        """Record `answer` as the final turn and as the stdout of a successful process."""
        self.transcript.answer = answer
        self._parser.add_turn(at=get_time_ms(), text=answer or "")
        self.transcript.process = ProcessRecord(exit_code=0, stdout=answer or "")

    def report_command(self, command: str, **fields: Any) -> ToolCall:
        """Record the shell `command` with the `ToolCall` fields in `fields`, without running it.

        It is marked `unseen`, so it satisfies no check that requires a command to have run.
        """
        return self.report_call(
            "Bash", None, {"command": command}, role="shell", command=command, witness="unseen", **fields
        )

    def report_call(self, tool: str, server: str | None, arguments: Any, **fields: Any) -> ToolCall:
        """Record a call of `tool` on `server` with `arguments` and the `ToolCall` `fields`, without sending it."""
        return self._parser.add_call("call", at=get_time_ms(), name=tool, server=server, input=arguments, **fields)

    def call_tool(self, tool: str, server: str, arguments: dict[str, Any]) -> Any:
        """Call `tool` on `server` with `arguments` through the MCP proxy. Return the result as a template value."""
        call = self.report_call(tool, server, arguments)
        offered_name = self.proxy_client.get_offered_name(server, tool)
        result = self.proxy_client.call_tool(server, offered_name, arguments, self._deadline)
        call.output = result.text
        call.is_error = result.is_error
        return _parse_output(result.text) if result.structured is None else result.structured

    def _has_failed_call(self) -> bool:
        calls = [*self.transcript.tool_calls, *self.trial.call_log.calls]
        return any(call.is_error or call.injected for call in calls)

    def _resolve_placeholder(self, expression: str) -> Any:
        return evaluate_expression(expression, self._variables)

    def _run_step(self, call: SolutionCall, remaining_retries: int) -> Any:
        # The answer needs a turn too.
        if self._parser.turn_count + 1 >= self.scenario.max_turns:
            raise TurnLimitError
        self._parser.add_turn(at=get_time_ms())
        if call.run:
            return self._run_command(call.run)
        proxied_calls = self.trial.call_log.calls
        previous_call_count = len(proxied_calls)
        result = self._run_tool_call(call)
        if remaining_retries and any(new_call.has_injected_fault for new_call in proxied_calls[previous_call_count:]):
            return self._run_step(call, remaining_retries - 1)
        return result

    def _run_command(self, template: str) -> Any:
        command = fill_command(template, self._resolve_placeholder)
        call = self.report_command(command)
        call.witness = "agent"
        process = self.trial.shell(command, timeout_seconds=self._deadline - time.monotonic())
        if process.exit_code is None:
            raise DeadlineExceededError
        stdout = process.stdout or ""
        call.output = stdout + process.stderr
        call.cut = process.stdout_cut or process.stderr_cut
        call.exit_code = process.exit_code
        call.is_error = process.exit_code != 0
        call.ended_at = get_time_ms()
        return _parse_output(stdout.strip())

    def _run_tool_call(self, call: SolutionCall) -> Any:
        tool = call.tool or ""
        arguments = map_strings(call.input, lambda text: fill_value(text, self._resolve_placeholder))
        server = call.server or self.proxy_client.find_server(tool) or ""
        if server not in self.trial.mcp_urls:
            self.trial.has_invalid_solution = True
            hint = suggest_name(server, self.trial.mcp_urls)
            raise TrialFault("setup", f"the solution names the unknown server '{server}'; {hint}")
        return self.call_tool(tool, server, arguments)


def _parse_output(text: str) -> Any:
    """Parse `text` if it is a JSON object or array. Otherwise return it unchanged."""
    value = parse_json(text) if text.startswith(("{", "[")) else MISSING
    return text if value is MISSING else value
