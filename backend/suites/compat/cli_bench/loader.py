"""Translate a cli-bench config to a suite."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .....contract import Profile, suggest_name
from .....contract.parsing.placeholders import VARIABLE
from ...models import Suite
from ...settings import TaskSettings, Translation
from ...yaml_file import Location, YamlFile
from ..translator import SourceLocation, Translator, build_content_check, build_exists_check, to_slug
from .schema import Assertion, CliBenchConfig, CliBenchTask, HelpMode
from .task_files import LocatedTask, check_placeholders, read_tasks

_HELP_MODE_LABELS = {"injected": "Injected", "discoverable": "Discoverable", "none": "No help"}


def load_cli_bench(file: YamlFile, root: Path) -> Suite:
    """Translate the config `file` in the project `root` to a suite with one scenario per task and help mode.

    Raises:
        UsageError: The config or a task is invalid.
    """
    translator = Translator(root)
    translator.errors += file.errors
    config = translator.parse_model(CliBenchConfig, file.data, file)
    check_placeholders(file.data, file, (), translator)
    located_tasks = list(read_tasks(file, translator))
    translator.raise_errors()
    assert config is not None
    tasks = [located_task.task for located_task in located_tasks]
    profile = _build_profile(config, tasks)
    for located_task in located_tasks:
        for help_mode in dict.fromkeys(config.help_modes):
            _add_task(located_task, help_mode, config, file, profile, translator)
    translator.warnings += (file.format_error(location, message) for location, message in _find_warnings(config))
    translation = Translation(
        source=translator.build_source("cli-bench", [file]),
        agents=[f"builtin:{model}" for model in config.providers],
        concurrency=config.concurrency,
        warnings=translator.warnings,
        upload=None if config.upload == "auto" else config.upload,
        secrets=tuple(_collect_secrets(config, tasks)),
        secret_patterns=tuple(config.redact_patterns),
    )
    return translator.build_suite(profile, file, translation)


def _build_profile(config: CliBenchConfig, tasks: list[CliBenchTask]) -> Profile:
    program = config.program
    may_be_installed_later = config.workdir or any(
        settings.setup or settings.scaffold or "PATH" in settings.env for settings in (config, *tasks)
    )
    requires = list(config.requires)
    if not program.startswith(".") and (shutil.which(program) or not may_be_installed_later):
        requires.insert(0, program)
    thresholds = config.thresholds
    if thresholds and thresholds.default is None:  # In cli-bench, a model without a threshold always passes.
        thresholds = thresholds.model_copy(update={"default": 0})
    return Profile.model_validate(
        {
            "name": to_slug(f"cli-bench {os.path.basename(config.cli)}"),
            "subjectKind": "cli-command",
            "description": config.display_name,
            "skills": {help_mode: {"label": _HELP_MODE_LABELS[help_mode]} for help_mode in config.help_modes},
            "thresholds": thresholds,
            "requires": requires,
            "sandbox": config.sandbox,
        }
    )


def _collect_secrets(config: CliBenchConfig, tasks: list[CliBenchTask]) -> list[str]:
    """Return every value of the variables in `redact_env`, with `${VAR}` expanded."""
    environments = [os.environ, config.env, *(task.env for task in tasks)]
    values = (env.get(name, "") for env in environments for name in config.redact_env)
    return [VARIABLE.sub(lambda match: os.environ.get(match[1], ""), value) for value in values if value]


def _add_task(
    located_task: LocatedTask,
    help_mode: HelpMode,
    config: CliBenchConfig,
    config_file: YamlFile,
    profile: Profile,
    translator: Translator,
) -> None:
    task, task_file, task_location = located_task
    scenario_id = f"{task.id}@{help_mode}" if len(profile.skills) > 1 else task.id
    scenario = _build_scenario(scenario_id, task, help_mode, config)
    source_map: dict[tuple[str | int, ...], SourceLocation] = {(): (task_file, task_location)}
    for index in range(len(task.assertions)):
        source_map["checks", index] = (task_file, [*task_location, "assert", index])
    config_directory = config_file.path.parent
    scaffold = task.scaffold or config.scaffold
    if scaffold and scaffold != "false":
        declaring_file = task_file if task.scaffold else config_file
        source_map["fixtures",] = (declaring_file, [*task_location, "scaffold"] if task.scaffold else ["scaffold"])
        # cli-bench resolves a scaffold relative to the config, and a fixture is relative to the declaring file.
        fixture_path = os.path.relpath(config_directory / os.path.expanduser(scaffold), declaring_file.path.parent)
        scenario["fixtures"] = [{"from": fixture_path, "to": "."}]
    settings = TaskSettings(
        working_directory=(config_directory / os.path.expanduser(config.workdir)).resolve() if config.workdir else None,
        uses_plain_shell=True,
        required_program=None if config.program in profile.requires else config.program,
        help_program=config.cli if help_mode == "injected" else None,
        version_command=config.version_command,
        repeats=task.repeat or config.repeat or 1,
        alias=task.id,
    )
    translator.add_task(scenario, settings, source_map, profile, config.cli)


def _build_scenario(
    scenario_id: str, task: CliBenchTask, help_mode: HelpMode, config: CliBenchConfig
) -> dict[str, Any]:
    scenario: dict[str, Any] = {
        "id": scenario_id,
        "skill": help_mode,
        "prompt": _build_prompt(config.cli, task.intent, help_mode),
        "tags": [tag for tag in (task.difficulty, task.category) if tag],
        "allowBash": True,
        # The extra turn is the final response, in which the model reports that it has finished.
        "maxTurns": task.max_turns + 1,
        "env": config.env | task.env,
        "setup": config.setup + task.setup,
        "cleanup": task.cleanup + config.cleanup,
        "serial": config.workdir is not None,
        "checks": [
            _translate_assertion(assertion) | {"id": f"{assertion.kind}-{number}"}
            for number, assertion in enumerate(task.assertions, 1)
        ],
    }
    if config.system_prompt:
        scenario["systemPrompt"] = config.system_prompt
    return scenario


def _build_prompt(cli: str, intent: str, help_mode: HelpMode) -> str:
    help_hint = f" Find out how it works with `{cli} --help`." if help_mode == "discoverable" else ""
    return f"Do this task with the `{cli}` command line tool.{help_hint}\n\nTask: {intent.strip()}"


def _translate_assertion(assertion: Assertion) -> dict[str, Any]:
    if assertion.file_exists:
        return build_exists_check(assertion.file_exists)
    if file_text := assertion.file_contains:
        return build_content_check(file_text.path, {"contains": file_text.text})
    if verification := assertion.verify:
        check: dict[str, Any] = {"type": "verify", "run": verification.run}
        if rule := _build_output_rule(verification.output_contains, verification.output_equals):
            check |= {"stdout": rule, "exitCode": None}
        return check
    if assertion.run_count:
        return {"type": "command.ran", **assertion.run_count.model_dump(exclude_none=True)}
    if assertion.ran:
        return {"type": "command.ran", "pattern": assertion.ran}
    if assertion.not_ran:
        return {"type": "command.ran", "pattern": assertion.not_ran, "max": 0}
    if assertion.error_contains:
        return {"type": "command.last", "stderr": assertion.error_contains}
    if rule := _build_output_rule(assertion.output_contains, assertion.output_equals):
        return {"type": "command.last", "stdout": rule}
    return {"type": "command.last", "exitCode": assertion.exit_code}


def _build_output_rule(contains: str | None, equals: str | None) -> dict[str, str]:
    return {key: text for key, text in (("contains", contains), ("equals", equals)) if text is not None}


def _find_warnings(config: CliBenchConfig) -> Iterator[tuple[Location, str]]:
    if config.thresholds:
        for model in config.thresholds.models:
            if model not in config.providers:
                hint = suggest_name(model, config.providers)
                message = f"'{model}' is not in 'providers', so its threshold may be unused; {hint}"
                yield ["thresholds", "models", model], message
    if config.workdir:
        yield ["workdir"], "trials share this directory, so they run one at a time and see the files of earlier trials"
