"""Scenarios and scenario files."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from ..base import JsonObject, ListOrItem, NonEmptyList, Percent, Proportion, Seconds, Spec, Text
from ..checks import AnyCheck, Check
from .common import Command, EnvironmentSpec, Limits
from .elicitation import ElicitationAnswer
from .profile import Profile
from .proxy import InjectedFault
from .simulated_user import SimulatedUser


class ReferenceRun(Spec):
    """A run of the subject Actor that provides the ground truth for the `reference` check."""

    input: JsonObject
    max_secs: Seconds = 120
    cache_key: str | None = Field(default=None, description="Scenarios with the same key and input share one run.")


class SolutionCall(Spec):
    """One step of a solution: a tool call or a shell command."""

    id: Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")] | None = Field(
        default=None, description="The variable name of this call's result in later templates."
    )
    tool: Text | None = None
    server: Text | None = Field(default=None, description="Required if several servers have this tool.")
    input: JsonObject = {}
    run: Command | None = Field(default=None, description="A shell command, instead of `tool`.")
    retry: bool = Field(default=True, description="Retry the call after an injected fault.")

    @model_validator(mode="after")
    def _validate_action(self) -> Self:
        if (self.tool is None) == (self.run is None):
            raise ValueError("a call is either a 'tool' with its 'input', or a 'run' command; give exactly one")
        return self


class Solution(Spec):
    """A known-good sequence of calls and an answer, which the reference agents execute."""

    calls: list[SolutionCall] = []
    answer: str = Field(default="", description="A jinja2 template over the calls' results.")


class Scenario(Limits, EnvironmentSpec):
    """A task for an agent, and the checks that grade it."""

    id: Command = Field(description="Unique in the suite. Results are matched across runs by this ID.")
    prompt: Text = Field(description="Sent to the agent, after its placeholders are filled.")
    skill: str | None = Field(
        default=None, description="The scenario type: a key of the profile's `skills`. Required if it has any."
    )
    title: str | None = Field(default=None, description="A label for charts.")
    tags: ListOrItem[str] = Field(default_factory=list[str], description="Tags for `--tag`, in addition to the file's.")
    expected: str | None = Field(
        default=None, description="The expected outcome, in prose, for the judge. Hidden from the agent."
    )
    notes: str | None = Field(default=None, description="Documentation. It has no effect on trials.")
    checks: Annotated[list[AnyCheck], Field(min_length=1)] = []
    append_suffix: bool = Field(default=True, description="Append the scenario type's `promptSuffix` to the prompt.")
    vars: Any = Field(default=None, description="A mapping, a list of mappings or a CSV file: one scenario per row.")
    serial: bool = Field(default=False, description="Never run concurrently with another serial trial.")
    follow_ups: ListOrItem[Text] = Field(
        default_factory=list[str], description="Additional user messages, sent in order."
    )
    user: SimulatedUser | None = Field(default=None, description="A model that simulates the user after the prompt.")
    system_prompt: Text | None = Field(default=None, description="Appended to the agent's own system prompt.")
    reference: ReferenceRun | None = Field(default=None, description="A new run of the subject, as ground truth.")
    solution: Solution | None = Field(default=None, description="A known-good script, for `reference:perfect`.")
    faults: NonEmptyList[InjectedFault] | None = Field(default=None, description="Faults to inject into MCP calls.")
    elicitations: NonEmptyList[ElicitationAnswer] | None = Field(
        default=None, description="The user's answers to an MCP server's questions. The first that matches is sent."
    )
    pass_threshold: Percent | None = Field(default=None, description="The weighted score required to pass.")
    judge_weight: Proportion = Field(default=0.5, description="The judge's weight in the score, from 0 to 1.")
    round_scores: bool = Field(default=False, description="Round each score to an integer, with halves rounded up.")

    @model_validator(mode="after")
    def _validate_checks(self) -> Self:
        """Assign default check IDs, and reject duplicate IDs and weights that have no effect."""
        check_ids: set[str] = set()
        for number, check in enumerate(self.checks, 1):
            check.id = check.id or f"{check.type}-{number}"
            if check.id in check_ids:
                raise ValueError(f"two checks have the id '{check.id}'; rename one")
            if check.weight and check.severity == "warn":
                raise ValueError(
                    f"'{check.id}' has a 'weight', but a 'severity: warn' check is only shown, not scored; remove one"
                )
            check_ids.add(check.id)
        return self

    @model_validator(mode="after")
    def _validate_scoring(self) -> Self:
        """Require something that determines the verdict: a gating check, weighted checks or `expected`."""
        has_weights = any(check.weight for check in self.checks)
        if has_weights and self.pass_threshold is None:
            raise ValueError("checks have a 'weight' but the scenario has no 'passThreshold'; add one, from 0 to 100")
        if has_weights or self.expected:
            return self
        if self.pass_threshold is not None:
            raise ValueError("'passThreshold' has nothing to score; give checks a 'weight', or remove it")
        if not any(check.gating for check in self.checks):
            raise ValueError("nothing decides this scenario's verdict; add a check that is not 'severity: warn'")
        return self

    def list_all_checks(self) -> list[Check]:
        """Return the scenario's checks, including those nested in `any`, `all` and `not`."""
        return [nested for check in self.checks for nested in check.iter_checks()]


class ScenarioFileHead(Spec):
    """The keys of a scenario file other than `scenarios`."""

    subject: Text | None = Field(default=None, description="The subject under test, such as `apify/web-scraper`.")
    tags: ListOrItem[str] = Field(default_factory=list[str], description="Tags added to each scenario in the file.")


class ScenarioFile(ScenarioFileHead):
    """A YAML file of scenarios."""

    scenarios: Annotated[list[Scenario], Field(min_length=1)]


@dataclass(frozen=True, slots=True)
class Case:
    """A scenario with all the inputs needed to grade it."""

    scenario: Scenario
    """The settings of its scenario type and the profile's `defaults` are already merged in."""
    profile: Profile
    subject: str | None = None
    owner: str | None = None
    expected_files: dict[str, bytes] = field(default_factory=dict[str, bytes])
    """The contents of the suite files that checks refer to, by the path written in the check."""
    hash: str | None = None
    matches_whole_scripts: bool = False
    """Whether `command.ran` searches the text of each shell call, as cli-bench does, instead of its commands."""
    has_verbatim_prompt: bool = False
    """Whether placeholders in the prompt are sent to the agent unfilled."""
