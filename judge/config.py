"""A judge's configuration, and the version hash that identifies it."""

from collections.abc import Sequence

from ..backend.redaction import Redactor
from ..contract import UsageError, hash_json
from ..contract.spec.judge import JudgeSettings, PromptSource
from ..contract.spec.profile import FixArea
from .prompts.builder import DEFAULT_INSTRUCTIONS, RULES, PromptBuilder
from .reply import ReplyValidator
lazy from ..backend.langfuse.connection import create_langfuse_client

# Increment this when a change to this package could change a verdict, so that stored judgements are not reused.
CODE_VERSION = 1


class JudgeConfig:
    """The models, prompt and reply rules of a judge.

    Args:
        models: The model ids of the panel.
        settings: The profile's `judge` settings. A prompt file must already have been read into `prompt.text`. A prompt
            in Langfuse is fetched.
        fix_areas: The fix areas that a reply may name.
        subject_kind: The profile's `subjectKind`.
        redactor: Redacts everything that is sent to or received from a model.

    Raises:
        UsageError: The prompt is unavailable or invalid.
    """

    def __init__(
        self,
        models: Sequence[str],
        settings: JudgeSettings,
        fix_areas: Sequence[FixArea],
        subject_kind: str,
        redactor: Redactor,
    ) -> None:
        self.models = sorted(set(models))
        self.settings = settings
        self.redactor = redactor
        template = _load_template(settings.prompt)
        self.prompt_builder = PromptBuilder(template, settings.rubric, fix_areas, subject_kind)
        self.reply_validator = ReplyValidator(
            dimensions=[dimension.id for dimension in settings.rubric], fix_areas=[area.id for area in fix_areas]
        )
        self.version = hash_json(
            [
                [CODE_VERSION, template, RULES, self.models, sorted(set(settings.inputs)), subject_kind],
                [[dimension.id, dimension.text] for dimension in settings.rubric],
                [area.model_dump() for area in fix_areas],
                [settings.adjudicator, settings.min_confidence, settings.max_input_tokens],
            ]
        )[:12]
        """A hash of every setting that can affect a verdict."""

    @property
    def all_models(self) -> list[str]:
        """The panel's models and the adjudicator, without duplicates."""
        return list(dict.fromkeys(filter(None, [*self.models, self.settings.adjudicator])))


def _load_template(source: PromptSource | None) -> str:
    if source is None:
        return DEFAULT_INSTRUCTIONS
    if source.langfuse:
        with create_langfuse_client() as client:
            return client.fetch_prompt(source.langfuse, label=source.label, version=source.version)
    if source.text is None:
        # A run may come from another machine, so a path in its settings is never opened.
        raise UsageError(f"the judge's prompt is the file {source.file}; judge this run in the project that has it")
    return source.text
