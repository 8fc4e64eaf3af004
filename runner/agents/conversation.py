"""Send a scenario's messages to an agent, and enforce the same limits for every kind of agent."""

import logging
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager

from ...backend import BoundedBuffer, Launch, ProcessResult
from ...backend.llm.pricing import estimate_cost, with_estimated_cost
from ...contract import Ending, ProcessRecord, sum_usage
from ...contract.checks.commands import ProcessOutput
from ..transcripts import MAX_TEXT_BYTES, Transcript, TranscriptParser
from ..transcripts.text import TextParser
from ..trial.context import MAX_STDERR_BYTES, Trial, format_output_tail
from .crash import has_crashed, record_crash
lazy from .simulated_user import UserSimulationError, UserSimulator

logger = logging.getLogger(__name__)

EXIT_GRACE_SECONDS = 5
"""How long an agent's process may keep running after its final event."""
_EXIT_TIMEOUT_REASON = "exit_timeout"


class Conversation:
    """Produces the user's messages for one trial, and tracks the agent's deadline, turn count and cost.

    Args:
        trial: The trial to run. Its `timeoutSecs` starts now.
        parser: Records the agent's steps.
    """

    def __init__(self, trial: Trial, parser: TranscriptParser) -> None:
        self.scenario = trial.scenario
        self.parser = parser
        trial.reported_steps = parser.transcript.steps
        self.deadline = time.monotonic() + self.scenario.timeout_secs
        self._simulator = UserSimulator(trial, self.scenario.user) if self.scenario.user else None
        self._turn_costs: list[float] = []

    def iter_prompts(self) -> Iterator[str]:
        """Yield the prompt, the follow-ups, and then the simulated user's messages. Each is recorded in `parser`."""
        scripted_prompts = iter([self.scenario.prompt, *self.scenario.follow_ups])
        history: list[tuple[str, str]] = []
        while True:
            prompt = next(scripted_prompts, None) or self._generate_user_message(history)
            if prompt is None:
                return
            self.parser.begin_process(prompt)
            yield prompt
            history.append((prompt, self.parser.transcript.answer or ""))

    def _generate_user_message(self, history: list[tuple[str, str]]) -> str | None:
        # An agent that exceeded a limit has failed. A fault in the simulated user must not cause it to be retried.
        if self._simulator is None or self.get_exceeded_limit():
            return None
        try:
            with self.pause_deadline():
                return self._simulator.generate_message(history)
        except UserSimulationError as error:
            self.parser.transcript.record_fault("provider", f"the simulated user's model failed: {error}")
            return None

    @contextmanager
    def pause_deadline(self) -> Generator[None]:
        """Exclude the time spent in the block from the agent's timeout and duration."""
        start_time = time.monotonic()
        try:
            yield
        finally:
            elapsed_seconds = time.monotonic() - start_time
            self.deadline += elapsed_seconds
            self.parser.transcript.idle_seconds += elapsed_seconds

    def get_exceeded_limit(self, total_cost_usd: float | None = None) -> Ending | None:
        """Return the ending for an exceeded `maxTurns` or `maxCostUsd`, or None if the agent is within both.

        Args:
            total_cost_usd: The agent's total cost, if known. Defaults to the sum of its turns' costs.
        """
        if self.parser.turn_count > self.scenario.max_turns:
            return "max_turns"
        if self.scenario.max_cost_usd is None:
            return None
        new_usages = self.parser.get_turn_usages()[len(self._turn_costs) :]
        self._turn_costs += [usage.cost_usd or estimate_cost(model, usage) or 0 for model, usage in new_usages]
        if total_cost_usd is None:
            total_cost_usd = sum(self._turn_costs)
        return "max_budget" if total_cost_usd > self.scenario.max_cost_usd else None

    def record_timeout(self, was_retrying: bool, retry_seconds: float) -> Ending:
        """Return the `timeout` ending, and record a provider fault if retries caused it.

        Args:
            was_retrying: Whether the agent was retrying a model request at the deadline.
            retry_seconds: The total time spent on retries. More than half of `timeoutSecs` is a provider fault.
        """
        if was_retrying or retry_seconds > self.scenario.timeout_secs / 2:
            message = "timed out while the agent was retrying requests to its model provider"
            self.parser.transcript.record_fault("provider", message)
        return "timeout"

    def finalize_transcript(self, limit: Ending | None) -> Transcript:
        """Complete and return the transcript. `limit` is the limit at which the agent was stopped, if any."""
        transcript = self.parser.build_transcript()
        transcript.usage = with_estimated_cost(transcript.usage, transcript.model, self.parser.get_turn_usages)
        # An agent can exceed a limit and exit between two polls. It gets the same ending as if it had been stopped.
        limit = limit or self.get_exceeded_limit(transcript.usage.cost_usd)
        if limit:
            transcript.ending = limit
        elif self.scenario.max_cost_usd is not None and transcript.usage.cost_usd is None:
            transcript.add_note(
                "maxCostUsd could not be enforced: the agent reported no cost, and none could be estimated"
            )
        if self._simulator:
            transcript.user_usage = self._simulator.get_total_usage()
            transcript.add_note(self._simulator.format_usage())
        return transcript

    def finalize_in_process_transcript(self, limit: Ending | None) -> Transcript:
        """Like `finalize_transcript(limit)`, for an agent that has no process of its own.

        Its usage is the sum over its turns, and its answer is recorded as its stdout.
        """
        turn_usages = [usage for _, usage in self.parser.get_turn_usages()]
        total_usage = sum_usage(turn_usages)
        if any(usage.cost_usd is None for usage in turn_usages):
            total_usage.cost_usd = None
            total_usage.cost_estimated = False
        self.parser.transcript.usage = total_usage
        transcript = self.finalize_transcript(limit)
        transcript.process = ProcessRecord(
            exit_code=0 if transcript.ending == "completed" else None,
            stdout=transcript.answer or "",
            stdout_cut=transcript.answer_cut,
        )
        return transcript


def record_provider_timeout(transcript: Transcript, idle_seconds: float, trial: Trial) -> None:
    """Record a provider fault in `transcript` if it timed out and `idle_seconds` is over half the timeout of `trial`.

    A slow model counts against the agent. A provider that sent no data for most of the trial had an outage.
    """
    if transcript.ending == "timeout" and idle_seconds > trial.scenario.timeout_secs / 2:
        transcript.record_fault("provider", f"timed out after the model provider sent no data for {idle_seconds:.0f} s")


class _LimitMonitor:
    """Polled while an agent's process runs, to decide whether to stop it and to measure its retry time."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._last_poll_time = time.monotonic()
        self._was_retrying = False
        self._final_event_time: float | None = None
        self.retry_seconds = 0.0

    def begin_process(self) -> None:
        self._was_retrying = False
        self._final_event_time = None

    def get_stop_reason(self) -> str | None:
        parser = self._conversation.parser
        now = time.monotonic()
        parser.read_session_files()
        if self._was_retrying:
            self.retry_seconds += now - self._last_poll_time
        self._last_poll_time = now
        self._was_retrying = parser.is_retrying
        if not parser.has_final_event:
            self._final_event_time = None
            return self._conversation.get_exceeded_limit()
        if self._final_event_time is None:
            self._final_event_time = now
        return _EXIT_TIMEOUT_REASON if now - self._final_event_time >= EXIT_GRACE_SECONDS else None


def converse(
    trial: Trial,
    reader: TranscriptParser,
    launch_for: Callable[[int], Launch],
    encode_prompt: Callable[[str], bytes] = str.encode,
    *,
    is_user_program: bool = False,
) -> Transcript:
    """Run one process for each user message, within the scenario's limits and in the trial's sandbox.

    Args:
        trial: The trial to run.
        reader: Parses the stdout of all the processes.
        launch_for: Takes the number of the message, starting at 1, and returns the process to run.
        encode_prompt: Converts a message to the process's stdin. It is not used if the `Launch` sets `stdin`.
        is_user_program: Whether the program is the user's own, so that an exit before any output is a crash.
    """
    conversation = Conversation(trial, reader)
    monitor = _LimitMonitor(conversation)
    transcript = reader.transcript
    stderr = BoundedBuffer(MAX_STDERR_BYTES)
    stdout = BoundedBuffer(MAX_TEXT_BYTES) if type(reader) is TextParser or _has_stdout_check(trial) else None

    def handle_stdout(chunk: bytes) -> None:
        reader.feed(chunk)
        if stdout:
            stdout(chunk)

    result = ProcessResult(None, None)
    limit: Ending | None = None
    for message_number, prompt in enumerate(conversation.iter_prompts(), 1):
        launch = launch_for(message_number)
        launch.stdin = launch.stdin or encode_prompt(prompt)
        monitor.begin_process()
        result = trial.run_process(
            launch,
            deadline=conversation.deadline,
            stdout=handle_stdout,
            stderr=stderr,
            get_stop_reason=monitor.get_stop_reason,
        )
        had_final_event = reader.has_final_event
        was_retrying = reader.is_retrying
        reader.end_process(killed=result.stop_reason is not None)
        if result.stop_reason:
            logger.debug("trial %s stopped its agent at message %d: %s", trial.id, message_number, result.stop_reason)
        if result.stop_reason == "timeout" and not (had_final_event and transcript.ending == "completed"):
            limit = conversation.record_timeout(was_retrying, monitor.retry_seconds)
        elif result.stop_reason in ("max_turns", "max_budget"):
            limit = result.stop_reason
        if limit or result.exit_code or transcript.fault or transcript.ending != "completed":
            break

    if has_crashed(reader, result, is_user_program=is_user_program):
        record_crash(reader)
    conversation.finalize_transcript(limit)
    transcript.process = ProcessRecord(
        exit_code=result.exit_code,
        stdout=stdout.get_text() if stdout else None,
        stdout_cut=bool(stdout and stdout.is_truncated),
        stderr=stderr.get_text(),
        stderr_cut=stderr.is_truncated,
    )
    if transcript.fault and transcript.fault.kind == "stream" and result.exit_code:
        stderr_tail = format_output_tail(transcript.process.stderr)
        transcript.fault.message += f"; it exited with code {result.exit_code}{stderr_tail}"
    return transcript


def _has_stdout_check(trial: Trial) -> bool:
    return any(type(check) is ProcessOutput and check.stdout for check in trial.scenario.list_all_checks())
