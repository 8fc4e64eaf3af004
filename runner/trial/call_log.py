"""The state that the MCP proxy records for one trial."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any, Protocol

from ...contract import Fault, FaultKind, OfferedTool, SealedTrace, ToolCall

type RequestHandler = Callable[[dict[str, Any]], Coroutine[Any, Any, dict[str, Any]]]


class CassetteHandle(Protocol):
    """The part of a cassette session that collectors and the attempt lifecycle use."""

    def fetch_evidence(self, name: str, fetch: Callable[[], Any]) -> Any:
        """Return the JSON evidence stored under `name`, calling `fetch` if it must come from the live service."""
        ...

    def save_recording(self, build_trace: Callable[[], SealedTrace]) -> str | None:
        """Save the cassette for the trace that `build_trace` returns. Return an error message on failure."""
        ...


@dataclass(slots=True)
class McpCallLog:
    """The tools, calls and faults that the MCP proxy observed during one trial."""

    calls: list[ToolCall] = field(default_factory=list[ToolCall])
    offered_tools: list[OfferedTool] = field(default_factory=list[OfferedTool])
    known_tool_names: set[str] = field(default_factory=set[str])
    """The names of all the servers' tools, including those that the scenario does not grant."""
    tool_definitions: dict[str, list[dict[str, Any]]] = field(default_factory=dict[str, list[dict[str, Any]]])
    """The complete `tools/list` entries that the agent receives, by server."""
    server_instructions: dict[str, str] = field(default_factory=dict[str, str])
    """The instructions that the agent receives, by server."""
    has_resources: bool = False
    """Whether a server declared the resources capability."""
    server_versions: list[str] = field(default_factory=list[str])
    server_stderr: dict[str, str] = field(default_factory=dict[str, str])
    """The end of each stdio server's standard error, by server."""
    request_handlers: dict[str, RequestHandler] = field(default_factory=dict[str, RequestHandler])
    """By server: takes an in-process agent's JSON-RPC request, on the loopback server's event loop."""
    fault: Fault | None = None
    notes: list[str] = field(default_factory=list[str])
    cassette_session: CassetteHandle | None = None
    variant_seen: bool = False
    """Whether the variant changed a tool definition or a result that the agent received."""
    variant_changes: list[tuple[Any, Any]] = field(default_factory=list[tuple[Any, Any]])
    """The original and the replacement of each changed tool definition or instructions. A hidden tool has None."""
    variant_changed_result: bool = False
    """Whether the variant changed anything else: a result, a server, fixtures or `env`."""
    size_bytes: int = 0
    """The total size of the recorded inputs and results."""
    image_bytes: int = 0
    """The total size of the recorded images."""
    is_closed: bool = False
    """Whether the agent has exited. Pending calls then stay unfinished, and a closed connection is not a fault."""

    def record_fault(self, message: str, kind: FaultKind = "mcp") -> None:
        """Record a fault of `kind` with `message`, unless the log is closed or already has a fault."""
        if not self.is_closed and self.fault is None:
            self.fault = Fault(kind=kind, message=message)

    def add_note(self, text: str) -> None:
        """Append `text` to the notes, unless it is a duplicate."""
        if text not in self.notes:
            self.notes.append(text)
