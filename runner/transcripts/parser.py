"""The base classes of transcript parsers."""

from typing import Any, Literal

from ...backend import BoundedBuffer
from ...contract import Prompt, ToolCall, Turn, Usage
from .limits import MAX_TEXT_BYTES
from .transcript import Transcript
from .values import get_time_ms


class TranscriptParser:
    """Builds a transcript incrementally from an agent's stdout.

    One parser handles a whole conversation. For each of the agent's processes, the caller invokes `begin_process`,
    `feed` for each chunk, and `end_process`; then `build_transcript` once. In-process agents have no stdout: they
    use this class directly and call `add_turn` and `add_call`.

    Args:
        agent_home: The agent's HOME directory, for parsers that also read session files from it.
    """

    def __init__(self, agent_home: str | None = None) -> None:
        self.agent_home = agent_home
        self.transcript = Transcript()
        self.turn_count = 0
        """The number of model responses so far, excluding those of subagents."""
        self.has_final_event = False
        """Whether the current process has reported that it is finished."""
        self.is_retrying = False
        """Whether the agent is retrying a failed request to its model provider."""
        self.is_recognized = False
        """Whether any of the output was in this parser's format."""
        self.session_id: str | None = None
        self._step_ids: set[str] = set()

    def begin_process(self, prompt: str | None) -> None:
        """Reset the per-process state and record `prompt`, which is None when importing a recording."""
        self.has_final_event = False
        self.transcript.answer = None
        if prompt is not None:
            self.add_prompt(prompt, at=get_time_ms())

    def feed(self, chunk: bytes) -> None:
        """Parse the next `chunk` of stdout. It may end at any byte."""
        raise NotImplementedError

    def end_process(self, *, killed: bool) -> None:
        """Finish parsing the current process. If the harness `killed` it, truncated output is not a fault."""
        raise NotImplementedError

    def read_session_files(self) -> None:
        """Read new data from the agent's session files, if the format has any."""

    def build_transcript(self) -> Transcript:
        """Return the completed transcript."""
        return self.transcript

    def get_turn_usages(self) -> list[tuple[str | None, Usage]]:
        """Return the model and usage of each model response that reported usage."""
        return [(step.model, step.usage) for step in self.transcript.steps if step.kind == "turn" and step.usage]

    def allocate_id(self, preferred_id: str) -> str:
        """Reserve and return a step id: `preferred_id`, with a suffix if that is in use."""
        step_id = preferred_id
        if step_id in self._step_ids:
            step_id = f"{preferred_id}-{len(self.transcript.steps) + 1}"
        self._step_ids.add(step_id)
        return step_id

    def add_prompt(self, text: str, *, at: int | None = None) -> None:
        """Append the user message `text`, sent at Unix time `at` in milliseconds."""
        self.transcript.steps.append(Prompt(kind="prompt", id=self.allocate_id("prompt"), text=text, at=at))

    def add_turn(self, **fields: Any) -> Turn:
        """Append and return a model response with the `Turn` fields in `fields`."""
        steps = self.transcript.steps
        turn = Turn(kind="turn", id=f"turn-{len(steps) + 1}", **fields)
        steps.append(turn)
        if turn.parent is None:
            self.turn_count += 1
        return turn

    def add_call(self, id: Any, **fields: Any) -> ToolCall:
        """Append and return a tool call with the `ToolCall` fields in `fields`. `id` is the agent's id, or None."""
        call = ToolCall(kind="call", id=self.allocate_id(str(id or "call")), **fields)
        self.transcript.steps.append(call)
        return call

    def mark_calls_incomplete(self, note: str) -> None:
        """Record that some tool calls are missing from the transcript, with `note` as the explanation."""
        self.transcript.calls_recorded = "some"
        self.transcript.add_note(note)

    def record_missing_final_event(self, *, killed: bool) -> None:
        """Record that the output ended early. This is a fault unless the harness `killed` the process."""
        if self.is_recognized:
            self.transcript.ending = "interrupted"
            message = "the agent's output ended without a final event"
        else:
            self.transcript.ending = "startup_error"
            message = "the agent's output contains no events in the expected format"
        if not killed:
            self.transcript.record_fault("stream", message)

    def record_malformed_output(self, detail: str) -> None:
        """Record a fault for output that cannot be parsed, described by `detail`."""
        self.transcript.record_fault("stream", f"the agent's output is malformed: {detail}")

    def record_provider_error(self, detail: str) -> None:
        """Record that the session ended with an error from the model provider, described by `detail`."""
        self.transcript.ending = "api_error"
        self.transcript.record_fault("provider", f"the model provider failed: {detail}")


class BufferedParser(TranscriptParser):
    """A parser for formats that can be parsed only when complete. Subclasses read `output` in `end_process`."""

    def begin_process(self, prompt: str | None) -> None:
        super().begin_process(prompt)
        self.output = BoundedBuffer(MAX_TEXT_BYTES)

    def feed(self, chunk: bytes) -> None:
        self.output(chunk)

    def get_recorded_prompts(self) -> set[str]:
        """Return the stripped text of each prompt so far, so that one repeated in the output can be skipped."""
        return {step.text.strip() for step in self.transcript.steps if step.kind == "prompt"}


def append_turn_text(turn: Turn, field: Literal["text", "thinking"], text: str, separator: str = "") -> None:
    """Append `text` to `field` of `turn`, preceded by `separator` unless the field is empty."""
    value: str = getattr(turn, field)
    suffix = (separator if value else "") + text
    # CPython extends a string in place only if it has one reference. Otherwise a long stream takes quadratic time.
    setattr(turn, field, "")
    value += suffix
    setattr(turn, field, value)
