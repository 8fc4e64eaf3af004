"""The schema of a cli-bench config and its tasks."""

from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from .....contract.base import ListOrItem, NonEmptyList, Spec, Text
from .....contract.checks.call_filter import CountBounds
from .....contract.parsing.regexes import Regex
from .....contract.spec.common import Command, Environment
from .....contract.spec.profile import SandboxSettings, Thresholds

HelpMode = Literal["injected", "discoverable", "none"]
RepeatCount = Annotated[int, Field(ge=1, le=100)]


class _SnakeCaseSpec(Spec):
    model_config = ConfigDict(alias_generator=str)


class FileText(_SnakeCaseSpec):
    """The argument of `file_contains`."""

    path: Command
    text: Text


class RunCount(CountBounds):
    """The argument of `run_count`."""

    pattern: Regex

    @model_validator(mode="after")
    def _require_bound(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("'run_count' with no bound can never fail; add 'min' or 'max'")
        return self


class Verification(_SnakeCaseSpec):
    """The argument of `verify`."""

    run: Command
    output_contains: Text | None = None
    output_equals: str | None = None


class Assertion(_SnakeCaseSpec):
    """One assertion. Exactly one field is set."""

    exit_code: int | None = None
    output_contains: Text | None = None
    output_equals: str | None = None
    error_contains: Text | None = None
    file_exists: Command | None = None
    file_contains: FileText | None = None
    ran: Regex | None = None
    not_ran: Regex | None = None
    run_count: RunCount | None = None
    verify: Verification | None = None

    @property
    def kind(self) -> str:
        """The name of the field that is set."""
        return next(iter(self.model_fields_set))

    @model_validator(mode="after")
    def _require_single_key(self) -> Self:
        if len(self.model_fields_set) > 1:
            keys = " and ".join(sorted(self.model_fields_set))
            raise ValueError(f"an assertion has one key, not {keys}; start each with -")
        if not self.model_fields_set or getattr(self, self.kind) is None:
            raise ValueError("this assertion is empty; write one such as 'exit_code: 0'")
        return self


class _InheritableSettings(_SnakeCaseSpec):
    """The keys that both the config and a task may set."""

    env: Environment = {}
    setup: ListOrItem[Command] = []
    cleanup: ListOrItem[Command] = []
    scaffold: Command | None = None
    repeat: RepeatCount | None = None
    category: Text | None = None


class CliBenchTask(_InheritableSettings):
    """One task."""

    id: Command
    intent: Text
    assertions: Annotated[list[Assertion], Field(min_length=1, alias="assert")]
    max_turns: int = Field(default=5, ge=1, le=20)
    difficulty: Literal["easy", "medium", "hard"] | None = None


class CliBenchConfig(_InheritableSettings):
    """The content of `cli-bench.yaml`."""

    cli: Command
    tasks: NonEmptyList[Any]
    version_command: Command | None = None
    providers: NonEmptyList[Text] = ["anthropic/claude-sonnet-4-20250514"]
    help_modes: NonEmptyList[HelpMode] = ["injected"]
    concurrency: int = Field(default=3, ge=1, le=1024)
    workdir: Command | None = None
    system_prompt: str | None = None
    thresholds: Thresholds | None = None
    upload: Literal["auto", "always", "never"] = "auto"
    redact_env: ListOrItem[Text] = []
    redact_patterns: ListOrItem[Regex] = []
    display_name: str | None = None
    website_url: str | None = None
    github_url: str | None = None
    # trace-evals adds these two keys, because cli-bench has no sandbox.
    requires: ListOrItem[Command] = []
    sandbox: SandboxSettings = Field(default_factory=SandboxSettings)

    @property
    def program(self) -> str:
        """The first word of `cli`, which may have several, as in `npx tool`."""
        return (self.cli.split() or [self.cli])[0]
