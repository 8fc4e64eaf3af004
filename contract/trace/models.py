"""The trace: the typed record of one attempt at one trial. Values that the agent did not report are None."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from ..base import Record
from ..errors import UsageError
from ..json_values import dump_canonical_json, hash_bytes, map_strings, parse_json
from ..parsing.tool_names import is_exact_tool_name, match_tool_name, strip_server
from .discovery import ShownTool, ToolLoss
from .evidence import Evidence, ProcessRecord

TRACE_VERSION = 1

Ending = Literal[
    "completed", "max_turns", "max_budget", "timeout", "api_error", "interrupted", "startup_error", "crashed"
]
FaultKind = Literal["provider", "request", "mcp", "setup", "stream", "harness", "cassette"]
InjectedKind = Literal["rate-limit", "error", "delay", "timeout", "empty", "truncated", "malformed"]
Coverage = Literal["all", "mcp", "some", "none"]
Role = Literal["shell", "file", "delegate", "internal"]


class Usage(Record):
    """Token counts and cost. `input_tokens` includes cached tokens."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    cost_usd: float | None = None
    cost_estimated: bool = False


class BaseStep(Record):
    """The fields that all steps have."""

    id: str
    parent: str | None = Field(default=None, description="The ID of the subagent or script that contains this step.")
    at: int | None = Field(default=None, description="The start time, in milliseconds since the Unix epoch.")


class Prompt(BaseStep):
    """One user message."""

    kind: Literal["prompt"]
    text: str


class Turn(BaseStep):
    """One model response."""

    kind: Literal["turn"]
    text: str = ""
    thinking: str = ""
    model: str | None = None
    usage: Usage | None = None


class Image(Record):
    """An image in a tool's result."""

    mime_type: str
    data: str = Field(description="Base64, as the server sent it.")


class ToolCall(BaseStep):
    """One call to an MCP tool or to one of the agent's built-in tools."""

    kind: Literal["call"]
    name: str = Field(description="The tool name, without a server prefix.")
    server: str | None = None
    role: Role | None = Field(default=None, description="The category of an agent's built-in tool.")
    input: Any = None
    large_integers: list[str] | None = Field(
        default=None, description="The strings in `input` that were sent as integers of over 64 bits."
    )
    output: str | None = None
    stderr: str | None = Field(default=None, description="If set, `output` contains only the command's stdout.")
    structured: Any = None
    meta: dict[str, Any] | None = None
    images: list[Image] | None = None
    is_error: bool | None = Field(default=None, description="Null if the call never finished.")
    may_have_failed: bool = Field(default=False, description="The call finished, but its status was not reported.")
    refused: str | None = Field(default=None, description="The reason that the call was not executed.")
    approval: Literal["granted", "denied"] | None = None
    witness: Literal["tap", "agent", "unseen"] = Field(
        default="agent",
        description="The source of this record. `tap`: the MCP proxy. `agent`: the agent's transcript. "
        "`unseen`: the agent reported the call, but the harness knows that it was not made.",
    )
    command: str | None = None
    exit_code: int | None = None
    cut: bool = Field(default=False, description="The output was truncated.")
    ended_at: int | None = None
    injected: InjectedKind | None = Field(default=None, description="The fault that was injected into this call.")
    withheld: str | None = Field(default=None, description="The real result, which the injected fault replaced.")
    replayed: bool = Field(default=False, description="The result came from a cassette, not from the server.")

    @property
    def exact_input(self) -> Any:
        """`input` with its `large_integers` restored. It may not be serializable."""
        if not (digits := self.large_integers):
            return self.input
        return map_strings(self.input, lambda text: int(text) if text in digits and text[1:].isdecimal() else text)

    @property
    def has_injected_fault(self) -> bool:
        """Whether the result or error was injected, and so is not evidence about the tool. A delay does not count."""
        return self.injected not in (None, "delay")

    @property
    def combined_output(self) -> str | None:
        """`output` followed by `stderr`."""
        if not self.stderr:
            return self.output
        stdout = self.output or ""
        if stdout and not stdout.endswith("\n"):
            stdout += "\n"
        return stdout + self.stderr


class Subagent(BaseStep):
    """The start of a subagent."""

    kind: Literal["subagent"]
    name: str
    task: str | None = None


Step = Annotated[Prompt | Turn | ToolCall | Subagent, Field(discriminator="kind")]


class Fault(Record):
    """An infrastructure failure: one caused by the harness or a platform, not by the agent or the subject."""

    kind: FaultKind
    message: str


class Grants(Record):
    """The permissions that the harness gave the agent. They are never read from the agent's output."""

    tools: list[str]
    shell: bool = False
    approvals: dict[str, bool] | None = None

    def is_tool_granted(self, name: str, server: str | None) -> bool:
        """Return whether a pattern in `tools` matches the tool `name` of `server`."""
        return any(match_tool_name(pattern, name, server) for pattern in self.tools)

    def get_approval(self, name: str, server: str | None) -> bool | None:
        """Return whether the tool `name` of `server` is approved, or None if it requires no approval.

        If several patterns match, a denial takes precedence unless an approval is a special case of it.
        """
        approvals = self.approvals or {}
        patterns = [pattern for pattern in approvals if match_tool_name(pattern, name, server)]

        def is_special_case(approval: str, denial: str) -> bool:
            if is_exact_tool_name(denial, name, server):
                return denial == name and approval != name and is_exact_tool_name(approval, name, server)
            if is_exact_tool_name(approval, name, server):
                return True
            is_subset = match_tool_name(denial, strip_server(approval), server)
            return is_subset and not match_tool_name(approval, strip_server(denial), server)

        if not patterns:
            return None
        return all(
            any(approvals[approval] and is_special_case(approval, denial) for approval in patterns)
            for denial in patterns
            if not approvals[denial]
        )


class OfferedTool(Record):
    """An MCP tool definition, as the agent received it."""

    server: str
    name: str
    original_name: str | None = Field(
        default=None, description="If a variant renamed the tool: the server's name for it, which its calls have."
    )
    description: str | None = None
    input_schema: dict[str, Any]


class Provenance(Record):
    """The versions and hashes of the trial's inputs."""

    agent_version: str | None = None
    model: str | None = None
    subject_version: str | None = None
    scenario_hash: str | None = None
    task_hash: str | None = None
    fixtures_hash: str | None = None
    tools_hash: str | None = None
    sandbox: str | None = None


class Trace(Record):
    """The record of one attempt at one trial."""

    version: Literal[1]
    id: str
    run: str
    scenario: str
    agent: str
    trial: int
    attempt: int
    rehearsal: bool = False
    replayed: bool = False
    variant: str | None = None
    variant_seen: bool = Field(default=False, description="The variant changed something that the agent received.")
    started_at: int | None = None
    duration_secs: float | None = Field(
        default=None, description="The agent's run time, excluding setup and evidence collection."
    )
    steps: list[Step]
    answer: str | None = None
    answer_cut: bool = Field(default=False, description="The answer was truncated.")
    ending: Ending
    fault: Fault | None = None
    usage: Usage
    user_usage: Usage | None = Field(default=None, description="The usage of the simulated user's model.")
    process: ProcessRecord | None = None
    exit_code_counts: bool = Field(
        default=False, description="A non-zero exit code fails the trial, as for a `command` agent."
    )
    calls_recorded: Coverage = "all"
    tapped: bool = Field(default=False, description="The MCP proxy was used. If false, all calls are self-reported.")
    grants: Grants | None = None
    offered_tools: list[OfferedTool] | None = None
    tool_search: bool = Field(default=False, description="The agent CLI put the MCP tools behind a search.")
    shown_tools: list[ShownTool] | None = Field(
        default=None, description="What the model received of each offered tool. Null if requests were not observed."
    )
    instruction_losses: dict[str, ToolLoss] | None = Field(
        default=None, description="By server: what the first model request lacked of the server's instructions."
    )
    installed_skills: list[str] | None = None
    loaded_skills: list[str] | None = Field(
        default=None, description="The skills whose instructions reached the model. Null if that was not observed."
    )
    skill_losses: list[ToolLoss] | None = None
    server_stderr: dict[str, str] | None = Field(
        default=None, description="The end of each stdio MCP server's standard error, by server name."
    )
    evidence: Evidence
    provenance: Provenance
    notes: list[str] | None = None
    before_masking: dict[str, Literal["pass", "fail", "error"]] | None = Field(
        default=None, description="If secrets were masked: each check's status before masking, by the hash of its rule."
    )

    @property
    def tool_calls(self) -> list[ToolCall]:
        return [step for step in self.steps if step.kind == "call"]

    @property
    def injected(self) -> list[InjectedKind]:
        """The kinds of fault that were injected, in order of first occurrence."""
        return list(dict.fromkeys(call.injected for call in self.tool_calls if call.injected))


@dataclass(frozen=True, slots=True)
class SealedTrace:
    """A trace with its canonical JSON (`body`) and the SHA-256 digest of that JSON (`seal`)."""

    trace: Trace
    body: bytes
    seal: str

    @classmethod
    def from_trace(cls, trace: Trace, body: bytes | None = None) -> Self:
        """Seal `trace`. Pass `body` if its canonical JSON has already been computed."""
        body = body or dump_canonical_json(trace.to_data())
        return cls(trace, body, hash_bytes(body))

    @classmethod
    def from_stored(cls, body: bytes, seal: str, name: str) -> Self:
        """Verify and parse a stored trace.

        Args:
            body: The stored JSON.
            seal: The expected SHA-256 digest of `body`.
            name: The trial's name, for error messages.

        Raises:
            UsageError: The digest does not match, or the trace has a newer format version.
        """
        if hash_bytes(body) != seal:
            raise UsageError(
                f"the trace of {name} no longer matches its seal: it was edited or corrupted; run the trial again"
            )
        data = parse_json(body)
        if data["version"] > TRACE_VERSION:
            raise UsageError(f"the trace of {name} was written by a newer trace-evals; upgrade to read it")
        return cls(Trace.model_validate(data), body, seal)
