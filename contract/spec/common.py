"""The field types and settings that profiles and scenarios share."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from ..base import Amount, ListOrItem, Seconds, Spec, Text, build_shorthand_validator

DEFAULT_TIMEOUT_SECONDS = 300
DEFAULT_MAX_TURNS = 20


def _reject_nul_character(text: str) -> str:
    if "\0" in text:
        raise ValueError("a NUL character cannot be passed to a program; remove it")
    return text


Argument = Annotated[str, AfterValidator(_reject_nul_character)]
Command = Annotated[Text, AfterValidator(_reject_nul_character)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w.-]*$")]
Environment = dict[Annotated[str, Field(pattern=r"^[A-Za-z_][\w.-]*$")], Argument]


class Fixture(Spec):
    """A file or directory to copy into the workspace."""

    source: Command = Field(
        alias="from", description="A file or directory, relative to this file or to the project root."
    )
    to: Command | None = Field(default=None, description="The destination in the workspace; `~` is the trial's HOME.")

    @model_validator(mode="after")
    def _validate_destination(self) -> Self:
        if self.to and (self.to.startswith("/") or ".." in self.to.split("/")):
            raise ValueError("'to' must stay inside the workspace or start with ~/; remove the leading / or the ..")
        return self


FixtureOrPath = Annotated[Fixture, build_shorthand_validator("from", Fixture)]


class Limits(Spec):
    """The permissions and limits that a scenario type (`skill`) sets and a scenario can override."""

    tools: list[Text] | None = Field(
        default=None, description="The granted MCP tools, as names or globs. Default: all."
    )
    allow_bash: bool = Field(default=False, description="Give the agent a shell and file tools, in the sandbox.")
    max_turns: int = Field(default=DEFAULT_MAX_TURNS, ge=1, description="The maximum model responses per trial.")
    timeout_secs: Seconds = Field(default=DEFAULT_TIMEOUT_SECONDS, description="The agent's timeout per trial.")
    max_cost_usd: Amount | None = Field(default=None, description="The maximum model cost per trial.")


class EnvironmentSpec(Spec):
    """The setup and cleanup of a trial. The profile's setup precedes the scenario's, and its cleanup follows."""

    # These use `default_factory` because pydantic would deep-copy a mutable default for every scenario.
    env: Environment = Field(
        default_factory=dict[str, str], description="Environment variables for the agent's shell, setup and `verify`."
    )
    fixtures: ListOrItem[FixtureOrPath] = Field(
        default_factory=list[Fixture], description="Files copied into the workspace before setup."
    )
    setup: ListOrItem[Command] = Field(default_factory=list[str], description="Shell commands run before the agent.")
    cleanup: ListOrItem[Command] = Field(
        default_factory=list[str], description="Shell commands run after the trial, regardless of its outcome."
    )
