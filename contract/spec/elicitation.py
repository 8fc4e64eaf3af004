"""The scripted answers to a server's questions for the user."""

from typing import Literal, Self

from pydantic import Field, model_validator

from ..base import JsonObject, Spec
from ..parsing.regexes import Regex


class ElicitationAnswer(Spec):
    """The user's answer to an MCP elicitation."""

    message: Regex | None = Field(default=None, description="A regex to search for in the question. Default: any.")
    action: Literal["accept", "decline", "cancel"] = "accept"
    content: JsonObject = Field(
        default={}, description="The values of the form's fields. An omitted field gets the form's default."
    )

    @model_validator(mode="after")
    def _validate_content(self) -> Self:
        if self.content and self.action != "accept":
            raise ValueError(f"'content' is not sent with the action {self.action}; remove one of the two")
        return self
