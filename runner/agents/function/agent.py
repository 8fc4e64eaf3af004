"""An agent that calls a Python function in the harness's process, outside the sandbox."""

import inspect
import time
import traceback
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from typing import Any

from ....backend import BoundedBuffer, RunInterruptedError
from ....contract import AgentSpec, Ending, EvalsError, ProcessRecord, UsageError
from ...transcripts import MAX_TEXT_BYTES, Transcript, TranscriptParser, get_time_ms
from ...trial.context import Trial, TrialFault
from ..base import Agent
from ..conversation import Conversation
from ..futures import DeadlineExceededError, run_in_thread, wait_for_result
from ..proxy_client import ProxyClient
from ..skills import build_extra_instructions
from .session import Session, Stopped, replace_surrogates
lazy from .event_loop import run_awaitable

type AgentFunction = Callable[[str], str | Awaitable[str]] | Callable[[str, Session], str | Awaitable[str]]


class _FunctionError(EvalsError):
    """The agent's function raised an exception, whose traceback is the message, or returned no string."""


class FunctionAgent(Agent):
    """Calls a plain or async function once for each user message.

    An exception from the function is treated like a `command` agent that exits with code 1.

    Args:
        function: Takes the user's message, and a `Session` if it requires a second argument. Returns the answer.
        name: The agent's name in results. Defaults to the function's name.
        reports_calls: Whether the function reports every tool call that bypasses the MCP proxy. If false, a check
            that a call was never made cannot pass.

    Raises:
        UsageError: `function` accepts neither one nor two positional arguments.
    """

    is_sandboxed = False

    def __init__(self, function: AgentFunction, *, name: str | None = None, reports_calls: bool = False) -> None:
        super().__init__(AgentSpec(name=name or getattr(function, "__name__", "function"), kind="function"))
        self._function: Callable[..., Any] = function
        self._reports_calls = reports_calls
        self._requires_session = not _accepts_arguments(function, 1)
        if self._requires_session and not _accepts_arguments(function, 2):
            raise UsageError(f"the agent '{self.name}' must be a function of (prompt) or (prompt, session)")

    def run(self, trial: Trial) -> Transcript:
        system_prompt = build_extra_instructions(trial, self.spec)
        conversation = Conversation(trial, TranscriptParser())
        transcript = conversation.parser.transcript
        transcript.calls_recorded = "all" if self._reports_calls else "none"
        limit: Ending | None = None
        traceback_text = None
        with ExitStack() as exit_stack:
            session = Session(trial, conversation, ProxyClient(trial), system_prompt)
            exit_stack.callback(session.close)
            try:
                for prompt in conversation.iter_prompts():
                    self._answer_prompt(prompt, session, conversation, trial)
                    if limit := conversation.get_exceeded_limit():
                        break
            except DeadlineExceededError, Stopped:
                if trial.run_context.interrupt.is_set():
                    raise RunInterruptedError from None
                limit = conversation.get_exceeded_limit() or "timeout"
            except TrialFault as fault:
                transcript.record_fault(fault.kind, str(fault))
            except _FunctionError as error:
                traceback_text = str(error)
        conversation.finalize_in_process_transcript(limit)
        if traceback_text:
            transcript.process = ProcessRecord(exit_code=1, stdout="", stderr=traceback_text)
            transcript.exit_code_counts = True
        return transcript

    def _answer_prompt(self, prompt: str, session: Session, conversation: Conversation, trial: Trial) -> None:
        parser = conversation.parser
        deadline = conversation.deadline
        previous_turn_count = parser.turn_count
        arguments = (prompt, session) if self._requires_session else (prompt,)
        answer = self._call_function(arguments, trial, deadline)
        if time.monotonic() >= deadline:
            raise DeadlineExceededError
        if not isinstance(answer, str):
            raise _FunctionError(f"the agent '{self.name}' returned {type(answer).__name__}; return a str")
        buffer = BoundedBuffer(MAX_TEXT_BYTES)
        buffer(replace_surrogates(answer).encode())
        parser.transcript.answer = buffer.get_text()
        parser.transcript.answer_cut = buffer.is_truncated
        if parser.turn_count == previous_turn_count:
            parser.add_turn(at=get_time_ms(), text="" if buffer.is_truncated else parser.transcript.answer)
        session.history.append((prompt, answer))

    def _call_function(self, arguments: tuple[Any, ...], trial: Trial, deadline: float) -> Any:
        try:
            result = wait_for_result(run_in_thread(lambda: self._function(*arguments)), trial, deadline)
            return run_awaitable(result, trial, deadline) if inspect.isawaitable(result) else result
        except DeadlineExceededError, Stopped, TrialFault, RunInterruptedError:
            raise
        except BaseException as error:  # Includes SystemExit, which must not end the run.
            raise _FunctionError(replace_surrogates("".join(traceback.format_exception(error)))) from None


def _accepts_arguments(function: AgentFunction, argument_count: int) -> bool:
    try:
        inspect.signature(function).bind(*[None] * argument_count)
    except TypeError:
        return False
    except ValueError:  # Some C functions have no signature.
        pass
    return True
