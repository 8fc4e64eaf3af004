"""The `judge` section of a profile."""

import re
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from ..base import ListOrItem, NonEmptyList, Proportion, Seconds, Spec, Text, build_shorthand_validator
from ..errors import suggest_name

JudgeInputKind = Literal["task", "expected", "answer", "trace", "checks", "files", "evidence", "tools"]
RUBRIC_VARIABLES = ("subject", "scenario", "skill")
# These descriptions are part of the judge's version hash. Changing one invalidates stored judgements.
DEFAULT_DIMENSIONS = {
    "toolSelection": "The agent chose tools that fit the task.",
    "argumentCorrectness": "The arguments of its calls express what was asked.",
    "useOfResults": "What it reports is what the tools returned, with nothing invented.",
    "errorRecovery": "It noticed errors and dealt with them.",
    "efficiency": "It made no needless or repeated calls.",
    "taskCompletion": "The task was done in full, as far as that is expected of the session.",
}
_PLACEHOLDER = re.compile(r"\{\{\s*(.*?)\s*\}\}")


class Dimension(Spec):
    """One criterion of the rubric."""

    id: Annotated[str, Field(pattern=r"^[A-Za-z][\w-]*$")] = Field(description="Its score is named `rubric.<id>`.")
    description: Text | None = Field(default=None, description="The criterion. Optional for a default dimension.")

    @model_validator(mode="after")
    def _validate_description(self) -> Self:
        if self.description is None and self.id not in DEFAULT_DIMENSIONS:
            raise ValueError(f"'{self.id}' needs a 'description', or else {suggest_name(self.id, DEFAULT_DIMENSIONS)}")
        for name in _PLACEHOLDER.findall(self.description or ""):
            if name not in RUBRIC_VARIABLES:
                raise ValueError(f"a rubric has no variable '{name}'; {suggest_name(name, RUBRIC_VARIABLES)}")
        return self

    @property
    def text(self) -> str:
        """`description`, or the default description for this ID."""
        return self.description or DEFAULT_DIMENSIONS[self.id]


class PromptSource(Spec):
    """The source of a custom judge prompt."""

    file: Text | None = Field(
        default=None, description="A jinja2 template file, relative to the profile or to the project root."
    )
    text: Text | None = Field(default=None, description="An inline jinja2 template.")
    langfuse: Text | None = Field(default=None, description="The name of a text prompt in Langfuse.")
    label: Text | None = Field(default=None, description="The label of the Langfuse prompt. Default: production.")
    version: int | None = Field(default=None, ge=1, description="The version of the Langfuse prompt.")

    @model_validator(mode="after")
    def _validate_source(self) -> Self:
        if sum(source is not None for source in (self.file, self.text, self.langfuse)) != 1:
            raise ValueError("a prompt is a 'file', a 'text' or a 'langfuse' name; give exactly one")
        if (self.label or self.version) and not self.langfuse:
            raise ValueError("'label' and 'version' apply only to a 'langfuse' prompt; remove them")
        if self.label and self.version:
            raise ValueError("give a 'label' or a 'version', not both")
        return self


DimensionOrId = Annotated[Dimension, build_shorthand_validator("id", Dimension)]
PromptOrFile = Annotated[PromptSource, build_shorthand_validator("file", PromptSource)]


class JudgeSettings(Spec):
    """The models, rubric and limits of the LLM judge."""

    models: ListOrItem[Text] = Field(
        default=[], description="`provider/model` or `claude-code:MODEL`. Several models vote as a panel."
    )
    adjudicator: Text | None = Field(
        default=None, description="The model that decides if the panel disagrees or has low confidence."
    )
    min_confidence: Proportion = Field(default=0.5, description="A vote with lower confidence is not counted.")
    rubric: NonEmptyList[DimensionOrId] = Field(
        default_factory=lambda: [Dimension(id=name) for name in DEFAULT_DIMENSIONS],
        description="Replaces the six default dimensions.",
    )
    inputs: NonEmptyList[JudgeInputKind] = Field(
        default=list(get_args(JudgeInputKind)), description="The parts of a trial that the judge receives."
    )
    prompt: PromptOrFile | None = Field(default=None, description="Replaces the judge's instructions.")
    max_input_tokens: int | None = Field(default=None, ge=1000, description="Longer input is truncated to this size.")
    max_output_tokens: int | None = Field(
        default=None, ge=100, description="The limit for one response, including reasoning tokens."
    )
    concurrency: int = Field(default=4, ge=1, le=256, description="The number of trials judged concurrently.")
    timeout_secs: Seconds = Field(default=180, description="The timeout for one request.")
    retries: int = Field(default=2, ge=0, le=10, description="The maximum retries after a transient provider error.")

    @model_validator(mode="after")
    def _validate_lists(self) -> Self:
        dimension_ids = [dimension.id for dimension in self.rubric]
        for key, names in (("models", self.models), ("rubric", dimension_ids)):
            for name in names:
                if names.count(name) > 1:
                    raise ValueError(f"'{name}' is in '{key}' twice; remove one")
        if not {"answer", "trace", "files"}.intersection(self.inputs):
            raise ValueError("'inputs' gives the judge nothing that the agent did; add answer, trace or files")
        return self
