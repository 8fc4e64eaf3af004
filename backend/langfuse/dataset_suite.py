"""Scenarios whose prompts and checks come from a Langfuse dataset.

A dataset is untrusted, so nothing that is executed or expanded is taken from it.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ...contract import (
    CHECK_TYPES,
    UnquotedScalar,
    UsageError,
    as_text,
    dump_canonical_json,
    hash_json,
    is_list,
    is_object,
    parse_json,
)
from ...contract.json_values import as_list
from ...contract.parsing.placeholders import ESCAPE_PLACEHOLDERS, PLACEHOLDER, TRIAL_PLACEHOLDERS
from ..suites.models import Suite, Task
from ..suites.paths import SuitePaths
from ..suites.profile_loader import load_profile
from ..suites.scenarios.loader import ScenarioLoader
from ..suites.yaml_file import YamlFile
from .connection import create_langfuse_client
from .datasets import EXPECTATION_KEYS, INPUT_KEYS, LABEL_KEYS, DatasetItem, find_active_items
from .names import EXTERNAL_ITEM_PREFIX, build_dataset_name, build_item_id

_FILE_LOCATION_PREFIX = re.compile(r"^.*?:[0-9]+:[0-9]+: ")

_FILLED_NAMES = (*TRIAL_PLACEHOLDERS, *ESCAPE_PLACEHOLDERS)


def load_suite_from_dataset(suite: Suite) -> Suite:
    """Return `suite` with its tasks replaced by the items of its dataset.

    An item takes its setup, fixtures, tools and limits from the local scenario with its id, or else from the profile.

    Raises:
        UsageError: The dataset is empty, or an item is invalid.
    """
    with create_langfuse_client() as client:
        client.connect()
        items = find_active_items(client, build_dataset_name(suite.name))
    if not items:
        raise UsageError(
            f"{client.url} has no items in the dataset '{suite.name}'; run 'evals sync --suite {suite.name}'"
        )
    paths = SuitePaths(suite.profile_file.path)
    loader = ScenarioLoader(load_profile(suite.profile_file.path, paths), paths)
    local_tasks = {task.scenario.id: task for task in suite.tasks}
    tasks: list[Task] = []
    errors: list[str] = []
    for item in sorted(items, key=lambda item: item["id"]):
        try:
            tasks.append(_load_task(item, suite, loader, local_tasks))
        except UsageError as error:
            errors += (f"dataset item {item['id']}: {_FILE_LOCATION_PREFIX.sub('', text)}" for text in error.problems)
    if errors:
        raise UsageError(*errors)
    return replace(suite, tasks=tasks)


def _load_task(item: DatasetItem, suite: Suite, loader: ScenarioLoader, local_tasks: dict[str, Task]) -> Task:
    metadata: dict[str, Any] = item["metadata"] if is_object(item.get("metadata")) else {}
    synced_id = _get_synced_scenario_id(item, metadata, suite)
    is_synced = synced_id is not None
    scenario_id = EXTERNAL_ITEM_PREFIX + item["id"] if synced_id is None else synced_id
    item_spec = {
        **_read_item_field(item, "input", "prompt", INPUT_KEYS),
        **_read_item_field(item, "expectedOutput", "expected", EXPECTATION_KEYS),
        **{key: metadata[key] for key in LABEL_KEYS if key in metadata},
        "id": scenario_id,
    }
    local_task = local_tasks.get(scenario_id)
    if local_task is None and metadata.get("needs"):
        raise UsageError(f"it needs {as_text(metadata['needs'])}, which only a scenario file can define; add the file")
    local_spec: dict[str, Any] = parse_json(local_task.spec) if local_task else {}
    trusted_checks = local_spec.get("checks") or suite.profile_file.data.get("defaults", {}).get("checks")
    _reject_untrusted_checks(item_spec.get("checks"), trusted_checks)

    replaced_keys = (*INPUT_KEYS, *EXPECTATION_KEYS, "fixtures")
    spec = _to_yaml_values({key: value for key, value in local_spec.items() if key not in replaced_keys} | item_spec)
    file = YamlFile(local_task.file if local_task else suite.profile_file.path, dump_canonical_json(spec), spec)
    if local_task is None:
        subject = _get_optional_text(metadata, "subject")
        owner = _get_optional_text(metadata, "owner")
        task = loader.load_scenario(file, subject, owner, None, inherits=True, keeps_text=is_synced)
        return replace(task, case=replace(task.case, has_verbatim_prompt=True))
    variables = local_task.variables if local_task.variables or local_task.scenario_template else None
    case = local_task.case
    task = loader.load_scenario(file, case.subject, case.owner, variables, inherits=False, keeps_text=is_synced)
    # An item's prompt is a template only if the scenario file's prompt is one.
    local_prompts = (case.scenario.prompt, *case.scenario.follow_ups, case.scenario.system_prompt or "")
    is_template = any(name in _FILLED_NAMES for prompt in local_prompts for name in PLACEHOLDER.findall(prompt))
    return replace(
        task,
        case=replace(task.case, has_verbatim_prompt=not is_template),
        fixtures=local_task.fixtures,
        fixtures_hash=local_task.fixtures_hash,
        task_hash=hash_json([task.task_hash, local_task.fixtures_hash]),
    )


def _get_synced_scenario_id(item: DatasetItem, metadata: dict[str, Any], suite: Suite) -> str | None:
    """Return the id of the scenario that `item` was synced from, or None if it was created in Langfuse."""
    if "scenario" not in metadata:
        return None
    scenario_id = as_text(metadata["scenario"])
    # An item that was copied in the UI has the metadata of its original, but another id.
    return scenario_id if item["id"] == build_item_id(build_dataset_name(suite.name), scenario_id) else None


def _get_optional_text(metadata: dict[str, Any], key: str) -> str | None:
    return None if metadata.get(key) is None else as_text(metadata[key])


def _read_item_field(item: DatasetItem, field: str, text_key: str, allowed_keys: tuple[str, ...]) -> dict[str, Any]:
    """Return the scenario keys in `item[field]`. A value that is not an object is the value of `text_key`."""
    value = item.get(field)
    if not is_object(value):
        return {} if value in (None, "") else {text_key: as_text(value)}
    if unknown_keys := sorted(value.keys() - set(allowed_keys)):
        raise UsageError(
            f"its {field} has {', '.join(unknown_keys)}, but only {', '.join(allowed_keys)} are read from a dataset"
        )
    return value


def _reject_untrusted_checks(checks: Any, trusted_checks: Any) -> None:
    """Raise UsageError if one of `checks` can access the host and is not identical to one of `trusted_checks`."""
    trusted = {_serialize_check(check) for check in _iter_nested_checks(trusted_checks)}
    for check in _iter_nested_checks(checks):
        if _can_access_host(check) and _serialize_check(check) not in trusted:
            raise UsageError(
                f"its {check['type']} check could run a command or read a file, and no local scenario has it"
            )


def _iter_nested_checks(checks: Any) -> Iterator[dict[str, Any]]:
    for check in as_list(checks):
        if is_object(check):
            yield check
            yield from _iter_nested_checks([*as_list(check.get("checks")), check.get("check")])


def _can_access_host(check: dict[str, Any]) -> bool:
    """Return whether `check` may run a command or read a file. A plug-in's check could do anything with its fields."""
    check_class = CHECK_TYPES.get(as_text(check.get("type")))
    is_plugin = check_class is not None and not check_class.__module__.startswith("trace_evals.")
    return is_plugin or check.get("type") == "verify" or "equalsFile" in check


def _serialize_check(check: dict[str, Any]) -> bytes:
    return dump_canonical_json(_to_yaml_values(check))


def _to_yaml_values(value: Any) -> Any:
    """Wrap the numbers in `value` as the YAML parser does, so that a string field accepts `2024`."""
    if is_object(value):
        return {key: _to_yaml_values(item) for key, item in value.items()}
    if is_list(value):
        return [_to_yaml_values(item) for item in value]
    return UnquotedScalar(as_text(value)) if isinstance(value, int | float) else value
