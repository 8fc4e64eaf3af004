"""What an agent CLI's model requests contained of the tools and skills that the CLI was given."""

from typing import Literal

from pydantic import Field

from ..base import Record

LossKind = Literal[
    "renamed",
    "description-truncated",
    "keywords-removed",
    "parameters-removed",
    "parameter-descriptions-removed",
    "instructions-truncated",
    "skill-description-removed",
]


class ToolLoss(Record):
    """One difference between what an agent CLI was given and what it sent to its model."""

    kind: LossKind
    message: str


class ShownTool(Record):
    """How an offered tool was presented to the model."""

    server: str
    name: str
    status: Literal["listed", "deferred", "dropped"] = Field(
        description="`listed`: a request contained the definition. `deferred`: it was behind the client's tool "
        "search, and no request contained it. `dropped`: the client removed the tool."
    )
    shown_as: str | None = Field(default=None, description="The name in the request, with the client's prefix.")
    reason: str | None = Field(default=None, description="The client's reason for dropping the tool, if it gave one.")
    losses: list[ToolLoss] = []
    tokens: int | None = Field(default=None, description="The estimated size of the definition in the request.")

    def describe_drop(self) -> str:
        """Return the message for a tool whose `status` is `dropped`."""
        reason = self.reason or "it gave no reason"
        return f"the client excluded the tool '{self.name}' from its model's requests: {reason}"


class SkillTrigger(Record):
    """Whether an installed skill was loaded, in a trial whose checks require or forbid that."""

    name: str
    expected: bool
    loaded: bool | None = Field(description="Null if the trial does not show it.")
