"""The record of a conversation with the reviewer or planner model."""

from ...contract import Usage
from ...contract.base import Record


class AuditEntry(Record):
    """One tool call by the model."""

    tool: str
    arguments: str
    refusal: str | None = None
    """The error that was returned to the model, if the call was rejected."""


class Investigation(Record):
    """The outcome of the conversation."""

    model: str
    iterations: int
    usage: Usage
    failure: str | None
    """The reason that the conversation ended before the model called its final tool."""
    summary: str = ""
