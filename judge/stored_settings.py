"""Convert a profile's `judge` settings to the self-contained form that a run stores, and back."""

from typing import Any

from pydantic import ValidationError

from ..backend.suites.paths import SuitePaths
from ..backend.suites.yaml_file import YamlFile
from ..contract import Profile, Run, UsageError
from ..contract.spec.judge import JudgeSettings
from .clients.factory import validate_model_ids
from .prompts.builder import PromptBuilder


def serialize_judge_settings(profile: Profile, file: YamlFile) -> dict[str, Any] | None:
    """Return the `judge` settings of `profile`, with the prompt file inlined, or None if it has none.

    Raises:
        UsageError: The settings are invalid. Positions refer to the profile's `file`.
    """
    settings = profile.judge
    if settings is None:
        return None
    data = settings.model_dump(exclude_unset=True)
    errors = [file.format_error(["judge", "models"], message) for message in validate_model_ids(settings.models)]
    if settings.adjudicator:
        messages = validate_model_ids([settings.adjudicator])
        errors += [file.format_error(["judge", "adjudicator"], message) for message in messages]
    if settings.prompt:
        try:
            if settings.prompt.file:
                data["prompt"] = {"text": _read_prompt_file(settings.prompt.file, file)}
            if template := data["prompt"].get("text"):
                # The constructor validates the template.
                PromptBuilder(template, settings.rubric, profile.fix_areas, profile.subject_kind)
        except UsageError as error:
            errors.append(file.format_error(["judge", "prompt"], str(error)))
    if errors:
        raise UsageError(*errors)
    return data


def parse_judge_settings(run: Run) -> JudgeSettings:
    """Return the judge settings that are stored with `run`. Raises `UsageError` if they are invalid."""
    try:
        return JudgeSettings.model_validate(run.judge or {})
    except ValidationError:
        hint = "judge it in the project that has its suite, or upgrade trace-evals"
        raise UsageError(f"the judge settings stored with run {run.id} cannot be read; {hint}") from None


def _read_prompt_file(name: str, profile_file: YamlFile) -> str:
    path = SuitePaths(profile_file.path).resolve_path(name, profile_file.path)
    if path is None:
        raise UsageError(f"'{name}' was not found in profiles/ or the project's root; check the path")
    try:
        text = path.read_text("utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise UsageError(f"'{name}' cannot be read as UTF-8 text ({error}); name a template") from None
    if not text.strip():
        raise UsageError(f"'{name}' is empty; write the judge's instructions in it")
    return text
