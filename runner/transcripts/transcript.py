"""The result of running an agent, before it is sealed into a trace."""

from dataclasses import dataclass, field

from ...contract import Coverage, Ending, Fault, FaultKind, ProcessRecord, Step, ToolCall, Usage
from ...contract.trace.discovery import ShownTool, ToolLoss

_MAX_FAULT_MESSAGE_LENGTH = 2000
_REJECTED_REQUEST_STATUS_CODES = (400, 413, 422)


@dataclass(slots=True)
class Transcript:
    """A session as the agent reported it. The fields have the same meaning as those of `Trace`."""

    steps: list[Step] = field(default_factory=list[Step])
    answer: str | None = None
    answer_cut: bool = False
    ending: Ending = "completed"
    fault: Fault | None = None
    usage: Usage = field(default_factory=Usage)
    user_usage: Usage | None = None
    model: str | None = None
    agent_version: str | None = None
    calls_recorded: Coverage = "all"
    process: ProcessRecord | None = None
    exit_code_counts: bool = False
    notes: list[str] = field(default_factory=list[str])
    tool_search: bool = False
    shown_tools: list[ShownTool] | None = None
    instruction_losses: dict[str, ToolLoss] | None = None
    installed_skills: list[str] | None = None
    loaded_skills: list[str] | None = None
    skill_losses: list[ToolLoss] | None = None
    idle_seconds: float = 0
    """Time that is excluded from the agent's duration, such as the simulated user's response time."""

    @property
    def tool_calls(self) -> list[ToolCall]:
        """The steps that are tool calls, in order."""
        return [step for step in self.steps if step.kind == "call"]

    def record_fault(self, kind: FaultKind, message: str) -> None:
        """Record a fault of `kind` with `message`. Only the first fault is kept, because it is the root cause."""
        if self.fault is None:
            self.fault = Fault(kind=kind, message=message[:_MAX_FAULT_MESSAGE_LENGTH])

    def classify_provider_fault(self, status_code: int | None) -> None:
        """Make a provider error a `request` fault if its `status_code` means that a retry would fail too."""
        is_provider_error = self.fault and self.fault.kind == "provider" and self.ending == "api_error"
        if self.fault and is_provider_error and status_code in _REJECTED_REQUEST_STATUS_CODES:
            detail = self.fault.message.removeprefix("the model provider failed: ")
            self.fault = None
            self.record_fault("request", f"the model provider rejected a request (HTTP {status_code}): {detail}")

    def record_refusal(self, detail: str) -> None:
        """Record that the session ended with a refusal, which `detail` identifies.

        Agents report a refusal as an error, as an empty answer or not at all. This replaces their report.
        """
        if self.fault is None or self.fault.kind in ("provider", "stream"):
            self.ending = "api_error"
            self.fault = Fault(kind="request", message=f"the model refused the request ({detail})")

    def add_note(self, text: str) -> None:
        """Append `text` to the notes, unless it is a duplicate."""
        if text not in self.notes:
            self.notes.append(text)
