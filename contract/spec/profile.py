"""The profile: the settings that all scenarios of a suite share."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from ..base import ListOrItem, Percent, Spec, Text
from .common import Argument, Command, Environment, EnvironmentSpec, Limits, Name
from .judge import JudgeSettings
from .proxy import McpServer, Variant

SkillLoading = Literal["native", "inline"]

# The profile loader replaces a path with the servers in that file.
_ServerOrFile = Annotated[McpServer, BeforeValidator(lambda value: value, json_schema_input_type=McpServer | str)]


class Skill(Limits):
    """A scenario type, such as `find` or `use`. It is unrelated to the `SKILL.md` files of `agentSkills`."""

    label: str | None = Field(default=None, description="The label of this scenario type's pass rate in summaries.")
    description: str | None = None
    legacy: str | None = Field(default=None, description="An alias that scenarios can use for this scenario type.")
    prompt_suffix: str | None = Field(default=None, description="Appended to each prompt, after a blank line.")


class FixArea(Spec):
    """A category to which a failure can be attributed."""

    id: Text
    owner: str = "subject"
    description: str = ""


class AgentSpec(Spec):
    """An agent that the profile defines."""

    name: Text = Field(description="The name to pass to `--agent`.")
    kind: Text = Field(default="command", description="`command`, or an agent kind that `--agent` accepts.")
    model: Command | None = None
    command: Command | Annotated[list[Argument], Field(min_length=1)] | None = Field(
        default=None,
        description="An argv list or a shell string. Supports `{{prompt}}`, "
        "`{{scenario}}`, `{{trialId}}`, `{{workdir}}` and `{{root}}`.",
    )
    format: Text = Field(default="text", description="The format of stdout: one that `evals import` accepts.")
    env: Environment = Field(default={}, description="Environment variables for this agent only.")
    skills: ListOrItem[Text] = Field(default=[], description="The entries of `agentSkills` to give to this agent.")
    skill_loading: SkillLoading | None = Field(default=None, description="Overrides the profile's `skillLoading`.")
    tool_search: bool = Field(
        default=True, description="If false, an agent CLI lists all MCP tools instead of deferring them to a search."
    )
    args: list[Argument] = Field(
        default=[], description="Additional arguments for an agent CLI. Supports `{{workdir}}` and `{{root}}`."
    )

    @model_validator(mode="after")
    def _validate_command(self) -> Self:
        if self.kind == "command" and self.command is None:
            raise ValueError("an agent needs a 'command', or a 'kind' such as claude-code")
        if self.kind != "command" and self.command is not None:
            raise ValueError(f"kind '{self.kind}' takes no 'command'; remove one of the two")
        if self.args and self.kind in ("command", "builtin", "reference"):
            raise ValueError(f"'args' applies to an agent CLI, not to kind '{self.kind}'; remove it")
        return self


class Thresholds(Spec):
    """The pass rates, in percent, that determine a run's exit code."""

    default: Percent | None = Field(default=None, description="The pass rate that each agent must reach.")
    models: dict[str, Percent] = Field(default={}, description="Overrides of `default`, by agent name or model.")
    tolerance: Percent = Field(default=0, description="Percentage points subtracted from each threshold.")
    behavior: Literal["error", "informational"] = Field(
        default="error", description="`error`: a missed threshold exits 1. `informational`: it is only reported."
    )


class SandboxSettings(Spec):
    """The sandbox in which agents and commands run."""

    kind: Literal["auto", "bubblewrap", "docker", "podman", "none"] = "auto"
    network: bool = Field(default=True, description="If false, only the model and the MCP servers are reachable.")
    mounts: list[Command] = Field(default=[], description="Additional paths to mount read-only.")
    image: str | None = Field(default=None, description="The container image for Docker or Podman.")


# These descriptions are part of the judge's version hash. Changing one invalidates stored judgements.
GENERIC_FIX_AREAS = [
    FixArea(id="discoverability", description="The agent did not find the subject, or picked another."),
    FixArea(id="input-schema", description="The agent gave the subject wrong or missing input."),
    FixArea(id="output-format", description="The agent could not use what the subject returned."),
    FixArea(id="error-messages", description="The subject failed in a way that the agent could not act on."),
    FixArea(id="readme-docs", description="The subject's documentation misled the agent."),
    FixArea(id="agent-or-model", owner="none", description="The subject did its part."),
]


class Profile(EnvironmentSpec):
    """The settings that all scenarios of a suite share."""

    name: Name = Field(description="Must equal the file name without its extension.")
    subject_kind: Text = Field(default="any", description="`actor`, `mcp-tool`, `cli-command`, or any label.")
    description: str | None = None
    mcp: ListOrItem[_ServerOrFile] = Field(
        default=[],
        description="The MCP servers, or a file such as `.mcp.json`. Default: Apify's server, if `tools` are granted.",
    )
    skills: dict[str, Skill] = Field(default={}, description="Scenario types, usually `find` and `use`.")
    wrong_subject_label: Text = Field(
        default="wrong-subject", description="The display name of the `wrong-subject` verdict."
    )
    fix_areas: list[FixArea] = Field(
        default=GENERIC_FIX_AREAS, description="The categories to which a failure can be attributed."
    )
    forced_fix_areas: dict[str, str | dict[str, str]] = Field(
        default={}, description="The fix area for each check type: one ID, or one for each scenario type."
    )
    evidence: list[Text] = Field(default=[], description="Collectors to run even if no check requires them.")
    agents: list[AgentSpec] = Field(default=[], description="Agent definitions. The first is the default agent.")
    thresholds: Thresholds | None = None
    requires: list[Command] = Field(default=[], description="Required executables. They are mounted in the sandbox.")
    sandbox: SandboxSettings = Field(default_factory=SandboxSettings)
    defaults: dict[str, Any] = Field(
        default={}, description="Default keys for every scenario. `checks` are added to the scenario's own."
    )
    approvals: dict[str, Literal["allow", "approve", "deny"]] = Field(
        default={}, description="Tools that require approval, and the harness's response for each."
    )
    plugins: ListOrItem[Command] = Field(
        default=[], description="Python files that register checks, agents or evidence collectors."
    )
    judge: JudgeSettings | None = Field(default=None, description="The judge's models and rubric.")
    agent_skills: list[Text] = Field(
        default=[], description="`SKILL.md` directories that `--agent KIND+SKILL` can give to an agent."
    )
    skill_loading: SkillLoading = Field(
        default="native",
        description="`native`: an agent CLI discovers its skills. `inline`: their text is in the system prompt.",
    )
    variants: dict[Name, Variant] = Field(
        default={}, description="Changes to compare with the original, for `--variant`."
    )

    @property
    def all_servers(self) -> list[McpServer]:
        """The servers in `mcp`, and those of the variants."""
        return [*self.mcp, *(server for variant in self.variants.values() for server in variant.mcp)]
