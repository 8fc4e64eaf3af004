"""Synchronization of a suite to its Langfuse dataset and score configs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from ...contract import VERDICTS, UsageError
from ...contract.spec.judge import JudgeSettings
from ..redaction import Redactor
from ..suites.models import Suite
from .client import HUMAN_VERDICT, LangfuseClient
from .datasets import (
    DatasetItem,
    ItemChanges,
    build_item,
    compare_items,
    ensure_dataset,
    find_active_items,
    write_items,
)
from .names import build_dataset_name

type ScoreConfig = dict[str, Any]

_VALID_CONFIG_NAME = re.compile(r"[A-Za-z0-9 _.()-]{1,35}")
_NUMERIC_SCORES = ("judge.overall", "judge.disagreement", "check.all", "check.infra", "eval.found", "eval.works")


@dataclass(frozen=True)
class SyncPlan:
    """The changes that make Langfuse match one suite. `is_new` is whether the dataset must be created."""

    dataset: str
    is_new: bool
    items: ItemChanges
    new_configs: list[ScoreConfig]
    changed_configs: list[ScoreConfig]

    def iter_actions(self) -> Iterator[tuple[str, str, str]]:
        """Yield each change as (action, kind of object, name)."""
        if self.is_new:
            yield "add", "dataset", self.dataset
        for action in ("add", "restore", "update", "archive"):
            for item in getattr(self.items, action):
                yield action, "item", item["id"].removeprefix(f"{self.dataset}:")
        for config in self.new_configs:
            yield "add", "score config", config["name"]
        for config in self.changed_configs:
            yield "update", "score config", config["name"]


def plan_sync(client: LangfuseClient, suite: Suite, redactor: Redactor) -> SyncPlan:
    """Compare a suite with Langfuse, without changing anything.

    Args:
        client: The client for the Langfuse project.
        suite: The suite to compare.
        redactor: Masks secrets in the scenarios.

    Raises:
        UsageError: The suite has no scenarios, so a sync would archive every item.
    """
    if not suite.tasks:
        raise UsageError(suite.profile_file.format_error((), f"{suite.no_scenarios_message} (nothing was archived)"))
    client.connect()
    dataset = build_dataset_name(suite.name)
    remote_items = find_active_items(client, dataset)
    local_items = (
        build_item(dataset, task.scenario.id, redactor.redact_json(task.spec), task.case.subject, task.case.owner)
        for task in suite.tasks
    )
    changes = compare_items(local_items, remote_items or ())
    # Detecting an archived item costs one request, which a new dataset does not need.
    if remote_items is not None:
        changes.restore = [item for item in changes.add if _has_item(client, item["id"])]
        restored_ids = {item["id"] for item in changes.restore}
        changes.add = [item for item in changes.add if item["id"] not in restored_ids]
    new_configs, changed_configs = _plan_score_configs(client, suite)
    return SyncPlan(dataset, remote_items is None, changes, new_configs, changed_configs)


def apply_sync(client: LangfuseClient, plan: SyncPlan) -> None:
    """Make the changes in `plan` through `client`."""
    if plan.is_new:
        ensure_dataset(client, plan.dataset)
    write_items(client, [*plan.items.add, *plan.items.restore, *plan.items.update], "ACTIVE")
    removed_items: list[DatasetItem] = [{"id": item["id"], "datasetName": plan.dataset} for item in plan.items.archive]
    write_items(client, removed_items, "ARCHIVED")
    for config in plan.new_configs:
        _create_score_config(client, config)
    for config in plan.changed_configs:
        client.request_with_retry("PATCH", f"score-configs/{config['id']}", {"categories": config["categories"]})


def _has_item(client: LangfuseClient, item_id: str) -> bool:
    return bool(client.find_resource(f"dataset-items/{quote(item_id, safe='')}"))


def _plan_score_configs(client: LangfuseClient, suite: Suite) -> tuple[list[ScoreConfig], list[ScoreConfig]]:
    """Return the score configs to create, and those to update."""
    existing = {config["name"]: config for config in client.iter_rows("score-configs") if not config.get("isArchived")}
    new_configs: list[ScoreConfig] = []
    changed_configs: list[ScoreConfig] = []
    for name, labels in _get_labels_by_score(suite).items():
        if name not in existing:
            if _VALID_CONFIG_NAME.fullmatch(name):
                new_configs.append(_build_score_config(name, labels))
        elif current_categories := existing[name].get("categories"):
            # Suites share a config, so categories are added but never removed.
            categories = _extend_categories(current_categories, labels)
            if categories != current_categories:
                changed_configs.append({"id": existing[name]["id"], "name": name, "categories": categories})
    return new_configs, changed_configs


def _get_labels_by_score(suite: Suite) -> dict[str, list[str]]:
    """Return the category labels of each score that has a config. A numeric score has none.

    Scores are sent without a config id, because Langfuse silently drops a score that violates its config.
    """
    labels_by_score: dict[str, list[str]] = {"judge.verdict": list(VERDICTS), HUMAN_VERDICT: ["fail", "pass"]}
    if suite.profile.fix_areas:
        labels_by_score["judge.fixArea"] = [area.id for area in suite.profile.fix_areas]
    rubric = (suite.profile.judge or JudgeSettings()).rubric
    for name in (*_NUMERIC_SCORES, *(f"rubric.{dimension.id}" for dimension in rubric)):
        labels_by_score[name] = []
    return labels_by_score


def _build_score_config(name: str, labels: list[str]) -> ScoreConfig:
    if labels:
        return {"name": name, "dataType": "CATEGORICAL", "categories": _extend_categories([], labels)}
    return {"name": name, "dataType": "NUMERIC", "minValue": 0, "maxValue": 1}


def _extend_categories(categories: list[dict[str, Any]], labels: list[str]) -> list[dict[str, Any]]:
    existing_labels = [category["label"] for category in categories]
    missing_labels = [label for label in labels if label not in existing_labels]
    first_value = max((int(category["value"]) + 1 for category in categories), default=0)
    return categories + [{"label": label, "value": value} for value, label in enumerate(missing_labels, first_value)]


def _create_score_config(client: LangfuseClient, config: ScoreConfig) -> None:
    def has_config() -> bool:
        return any(row["name"] == config["name"] for row in client.iter_rows("score-configs", is_progress=False))

    client.create_resource("score-configs", config, has_config)
