"""Translate ProbeAI scenario files to a suite."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .....contract import Profile
from .....contract.parsing.regexes import make_end_anchor_strict
from ....project import is_yaml
from ....redaction import find_secrets
from ...models import Suite
from ...settings import AgentCommand, StdinStep, TaskSettings, Translation
from ...unfilled_placeholders import find_placeholders
from ...yaml_file import Location, YamlFile
from ..translator import SourceLocation, Translator, build_content_check, build_exists_check, to_slug
from .schema import ProbeFile, ProbeRule

AGENT_NAME = "probeai"
_SEND_DELAY_SECONDS = 1
_DEFAULT_RUBRIC = "The command did its job, and its output is correct, complete and free of errors."
# These settings are part of the judge's version hash.
_JUDGE_SETTINGS = {
    "rubric": [{"id": "taskCompletion", "description": "The command did what is expected of the session."}],
    "inputs": ["task", "expected", "answer", "evidence"],
    "concurrency": 1,
    "prompt": {
        "text": "You judge one run of a command. Its stdout is given as the agent's final answer, and its exit code, "
        "duration and stderr as collected evidence. What is expected of the session is the rubric: score the run "
        "by it, from 0 to 100."
    },
}


def load_probeai(files: list[YamlFile], root: Path, working_directory: Path) -> Suite:
    """Translate ProbeAI scenario files to one suite.

    Args:
        files: The scenario files.
        root: The project root.
        working_directory: The directory in which the scenarios' commands run.

    Raises:
        UsageError: A file is invalid.
    """
    translator = Translator(root)
    parsed_files = [(file, probe) for file in files if (probe := _parse_file(file, translator))]
    translator.raise_errors()
    probes = [probe for _, probe in parsed_files]
    profile = _build_profile(_build_suite_name(files, root), probes)
    for file, probe in parsed_files:
        checks = list(_translate_checks(probe))
        source_map: dict[tuple[str | int, ...], SourceLocation] = {(): (file, ())}
        source_map |= {("checks", index): (file, location) for index, (location, _) in enumerate(checks)}
        scenario = _build_scenario(probe, [check for _, check in checks])
        translator.add_task(scenario, _build_settings(probe, working_directory), source_map, profile, probe.id)
        translator.warnings += (file.format_error(location, message) for location, message in _find_warnings(probe))
    source = translator.build_source("probeai", files, working_directory)
    translation = Translation(
        source=source,
        agents=[AGENT_NAME],
        concurrency=1,
        warnings=translator.warnings,
        selected_files=() if _are_directories_complete(files) else tuple(source.files),
        secrets=tuple(secret for probe in probes for secret in find_secrets(probe.agent.env)),
        has_scenario_judges=True,
    )
    return translator.build_suite(profile, files[0], translation)


def _parse_file(file: YamlFile, translator: Translator) -> ProbeFile | None:
    translator.errors += file.errors
    translator.register_id(file.data, file)
    for location, name in find_placeholders(file.data):
        if location and location[0] in ("id", "agent", "steps", "evaluate"):
            key = next(part for part in reversed(location) if isinstance(part, str))
            message = f"'{key}' contains the unfilled placeholder {{{{{name}}}}}; replace it with your own value"
            translator.errors.append(file.format_error(location, message))
    return translator.parse_model(ProbeFile, {} if file.data is None else file.data, file)


def _build_suite_name(files: list[YamlFile], root: Path) -> str:
    """The name includes the directory, so that each directory of scenarios has its own history."""
    directory = Path(os.path.commonpath([file.path.parent for file in files]))
    relative_path = directory.relative_to(root) if directory.is_relative_to(root) else directory.name
    return to_slug(f"{AGENT_NAME} {relative_path}")


def _build_profile(name: str, probes: list[ProbeFile]) -> Profile:
    data: dict[str, Any] = {"name": name, "subjectKind": "cli-command"}
    judge_models = sorted({model for probe in probes if (model := _get_judge_model(probe))})
    if judge_models:
        data["judge"] = _JUDGE_SETTINGS | {"models": judge_models}
        data["evidence"] = ["process"]
    return Profile.model_validate(data)


def _are_directories_complete(files: list[YamlFile]) -> bool:
    """Return whether `files` includes every YAML file in their directories."""
    paths = {file.path for file in files}
    directories = {path.parent for path in paths}
    return all(path in paths for directory in directories for path in directory.glob("*") if is_yaml(path))


def _get_judge_model(probe: ProbeFile) -> str | None:
    return None if probe.evaluate.method == "rules" else f"ollama/{probe.evaluate.model}"


def _build_settings(probe: ProbeFile, working_directory: Path) -> TaskSettings:
    ollama_host = probe.evaluate.ollama_host
    return TaskSettings(
        working_directory=working_directory,
        inherits_environment=True,
        uses_plain_shell=True,
        agent_command=_build_agent_command(probe),
        judge_model=_get_judge_model(probe),
        judge_environment=(("OLLAMA_BASE_URL", ollama_host),) if ollama_host else (),
    )


def _build_agent_command(probe: ProbeFile) -> AgentCommand:
    stdin_steps: list[StdinStep] = []
    for step in probe.steps:
        if step.action == "send":
            stdin_steps.append(StdinStep(f"{step.input}\n", _SEND_DELAY_SECONDS))
        elif step.action == "wait":
            stdin_steps.append(StdinStep("", step.duration / 1000))
    paths = [rule.text if rule.type == "file_exists" else rule.file for rule in probe.evaluate.rules]
    watched_paths = list(dict.fromkeys(filter(None, paths)))
    return AgentCommand(probe.agent.command or "", probe.agent.env, stdin_steps, watched_paths)


def _build_scenario(probe: ProbeFile, checks: list[dict[str, Any]]) -> dict[str, Any]:
    evaluation = probe.evaluate
    scenario: dict[str, Any] = {
        "id": probe.id,
        "title": probe.name,
        "prompt": probe.description or probe.name,
        "tags": [evaluation.method],
        "timeoutSecs": probe.timeout,
        "passThreshold": evaluation.pass_threshold,
        "roundScores": True,
    }
    if evaluation.method != "rules":
        scenario["expected"] = (evaluation.rubric or "").strip() or _DEFAULT_RUBRIC
    if checks:
        scenario["checks"] = checks
    return scenario


def _translate_checks(probe: ProbeFile) -> Iterator[tuple[Location, dict[str, Any]]]:
    """Yield the source location and the check for each rule and each `check_*` step."""
    for index, rule in enumerate(probe.evaluate.rules):
        location = ["evaluate", "rules", index]
        check = _translate_rule(rule)
        target = rule.target or ("exit" if rule.type == "exit_code" else "file")
        is_scored = rule.weight > 0 and probe.evaluate.method != "llm"
        scoring = {"weight": rule.weight} if is_scored else {"severity": "warn"}
        yield location, check | {"id": f"{rule.type}:{target}#{index + 1}"} | scoring
        if rule.required:
            yield location, check | {"id": f"required-{index + 1}"}
    for index, step in enumerate(probe.steps):
        advisory_options = {"id": f"{step.action}-{index + 1}", "severity": "warn"}
        if step.action == "check_output" and step.expect:
            yield ["steps", index], _build_output_check("stdout", {"contains": step.expect}) | advisory_options
        elif step.action == "check_file" and step.path:
            yield ["steps", index], build_exists_check(step.path) | advisory_options


def _translate_rule(rule: ProbeRule) -> dict[str, Any]:
    if rule.type == "exit_code":
        check = _build_output_check("exit", rule.exit_code)
    elif rule.type == "file_exists":
        check = build_exists_check(rule.text)
    elif rule.file:
        return build_content_check(rule.file, _build_predicate(rule))
    else:
        return _build_output_check(rule.target or "", _build_predicate(rule))
    # In ProbeAI an unreadable target fails a rule of any type, even one that does not use its content.
    if rule.file and rule.file != rule.text:
        return {"type": "all", "checks": [check, build_content_check(rule.file, None)]}
    return check


def _build_predicate(rule: ProbeRule) -> dict[str, Any]:
    if rule.type == "json_match":
        properties = {key: {"const": value} for key, value in rule.document.items()}
        return {"jsonSchema": {"type": "object", "required": list(properties), "properties": properties}}
    if rule.type == "regex":
        return {"op": "regex", "value": f"(?i){make_end_anchor_strict(rule.text)}"}
    return {"op": rule.type, "value": rule.text}


def _build_output_check(target: str, expected: Any) -> dict[str, Any]:
    key = "exitCode" if target == "exit" else target
    return {"type": "process.output", key: expected}


def _find_warnings(probe: ProbeFile) -> Iterator[tuple[Location, str]]:
    evaluation = probe.evaluate
    if evaluation.method == "llm" and evaluation.rules:
        yield ["evaluate", "rules"], "method 'llm' scores no rule, so these are only reported; 'hybrid' scores them"
    if evaluation.method == "rules" and evaluation.rubric:
        yield ["evaluate", "rubric"], "method 'rules' uses no judge, so 'rubric' is ignored; 'hybrid' uses it"
    for index, rule in enumerate(evaluation.rules):
        if rule.weight < 0:
            message = "a negative weight does not lower the score; the rule is only reported"
            yield ["evaluate", "rules", index, "weight"], message
