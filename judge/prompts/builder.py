"""Render the judge's prompt. A project may replace the instructions, but not the rules for the input and the reply."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import StrictUndefined, Template, TemplateSyntaxError, meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from ...backend.redaction import Redactor
from ...contract import EvalsError, UsageError, suggest_name
from ...contract.formatting.prompt_sections import PromptSection, compute_delimiter, render_delimited_sections
from ...contract.parsing.placeholders import fill_text, make_resolver
from ...contract.spec.judge import Dimension
from ...contract.spec.profile import FixArea
from ..judge_input import JudgeInput
from ..reply import MAX_FINDINGS

DEFAULT_INSTRUCTIONS = Path(__file__).with_name("instructions.j2").read_text()
RULES = Path(__file__).with_name("rules.j2").read_text()
_ENVIRONMENT = ImmutableSandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True)
_SAMPLE_INPUT = JudgeInput("scenario", "subject", "skill", "task", "expected", [], None, [])
_ADJUDICATION_TEXT = (
    "Other judges disagreed or were unsure. Their opinions follow the session. Decide by the session alone."
)
_CLOSING_TEXT = "That is the whole session. Reply with the JSON object."


class RenderedPrompt(NamedTuple):
    """The system prompt and the first user message."""

    instructions: str
    message: str


class PromptError(EvalsError):
    """The prompt for a trial cannot be rendered."""


class PromptBuilder:
    """Renders the prompts of one judge configuration.

    Args:
        template: The Jinja source of the instructions.
        rubric: The dimensions to grade.
        fix_areas: The fix areas that a reply may name.
        subject_kind: The profile's `subjectKind`.

    Raises:
        UsageError: `template` is invalid or cannot be rendered.
    """

    def __init__(
        self, template: str, rubric: Sequence[Dimension], fix_areas: Sequence[FixArea], subject_kind: str
    ) -> None:
        self._rubric = rubric
        self._fix_areas = fix_areas
        self._subject_kind = subject_kind
        self._rules = _ENVIRONMENT.from_string(RULES)
        sample_variables = self._build_variables(_SAMPLE_INPUT)
        try:
            if unknown_names := meta.find_undeclared_variables(_ENVIRONMENT.parse(template)) - set(sample_variables):
                name = min(unknown_names)
                raise UsageError(f"the judge's prompt has no variable '{name}'; {suggest_name(name, sample_variables)}")
            self._instructions = _ENVIRONMENT.from_string(template)
            _render_template(self._instructions, sample_variables)
        except TemplateSyntaxError as error:
            raise UsageError(f"the judge's prompt is not a valid template: line {error.lineno}: {error}") from None
        except PromptError as error:
            raise UsageError(str(error)) from None

    def build_prompt(
        self, judge_input: JudgeInput, opinions: Sequence[PromptSection], max_length: int, redactor: Redactor
    ) -> RenderedPrompt:
        """Render the prompt for one trial.

        Args:
            judge_input: The trial.
            opinions: The other judges' replies, if the prompt is for an adjudicator.
            max_length: The approximate limit in characters. Sections are truncated to fit it.
            redactor: Redacts the instructions.

        Raises:
            PromptError: A template failed, or `max_length` is too small.
        """
        sections = [*judge_input.sections, *opinions]
        delimiter = compute_delimiter(sections)
        variables = self._build_variables(judge_input)
        rules = _render_template(self._rules, variables | {"fence": delimiter, "max_findings": MAX_FINDINGS})
        instructions = redactor.redact_text(f"{_render_template(self._instructions, variables)}\n\n{rules}")
        paragraphs: list[str] = []
        if judge_input.task:
            paragraphs.append(f"The task that the agent was given:\n{judge_input.task}")
        if judge_input.expected:
            paragraphs.append(f"What is expected of the session (the agent did not see this):\n{judge_input.expected}")
        if opinions:
            paragraphs.append(_ADJUDICATION_TEXT)
        header = "\n\n".join([*paragraphs, "The session:"])
        fixed_length = len(instructions) + len(header) + len(_CLOSING_TEXT)
        body = render_delimited_sections(sections, delimiter, max_length - fixed_length)
        if body is None:
            raise PromptError(
                f"the instructions and the task take {fixed_length:,} of {max_length:,} characters, so the session"
                " does not fit; increase judge.maxInputTokens"
            )
        return RenderedPrompt(instructions, f"{header}\n{body}\n\n{_CLOSING_TEXT}")

    def _build_variables(self, judge_input: JudgeInput) -> dict[str, Any]:
        names = {"scenario": judge_input.scenario, "subject": judge_input.subject, "skill": judge_input.skill}
        resolver = make_resolver({key: name or f"the {key}" for key, name in names.items()})
        return {
            **{key: name or "" for key, name in names.items()},
            "task": judge_input.task or "",
            "expected": judge_input.expected or "",
            "subject_kind": self._subject_kind,
            "rubric": [
                {"id": dimension.id, "description": fill_text(dimension.text, resolver)} for dimension in self._rubric
            ],
            "fix_areas": [area.model_dump() for area in self._fix_areas],
        }


def _render_template(template: Template, variables: dict[str, Any]) -> str:
    try:
        return template.render(variables).strip()
    except Exception as error:  # A template expression can raise any exception.
        raise PromptError(f"the judge's prompt could not be rendered: {error}") from None
