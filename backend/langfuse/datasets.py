"""The representation of a suite as a Langfuse dataset, with one item for each scenario."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from ...contract import hash_json, map_strings, parse_json
from .client import LangfuseClient
from .names import build_dataset_path, build_item_id

# An item contains only the agent's task and its grading. Commands, variables and notes are never uploaded in it.
INPUT_KEYS = ("prompt", "followUps")
EXPECTATION_KEYS = ("expected", "checks", "passThreshold", "judgeWeight")
LABEL_KEYS = ("skill", "title", "tags")
_LOCAL_ONLY_KEYS = ("setup", "cleanup", "fixtures", "env", "reference")
_CONTENT_FIELDS = ("input", "expectedOutput", "metadata")
_DELETE_CONTROL_CHARACTERS = dict.fromkeys([*range(32), *range(127, 160)])
_WRITER_THREAD_COUNT = 4

type DatasetItem = dict[str, Any]


@dataclass
class ItemChanges:
    """The changes that make a dataset match a suite, as the items for each action."""

    add: list[DatasetItem] = field(default_factory=list[DatasetItem])
    restore: list[DatasetItem] = field(default_factory=list[DatasetItem])
    update: list[DatasetItem] = field(default_factory=list[DatasetItem])
    archive: list[DatasetItem] = field(default_factory=list[DatasetItem])
    unchanged: int = 0


def ensure_dataset(client: LangfuseClient, name: str) -> str:
    """Return the id of the dataset `name`, and create it if necessary.

    It is looked up first, because Langfuse records every upsert as a change.
    """
    dataset = client.find_resource(build_dataset_path(name))
    return (dataset or client.request_with_retry("POST", "v2/datasets", {"name": name}))["id"]


def build_item(dataset: str, scenario_id: str, spec: bytes, subject: str | None, owner: str | None) -> DatasetItem:
    """Return the dataset item for a scenario.

    Args:
        dataset: The name of the dataset.
        scenario_id: The scenario's id.
        spec: The scenario's JSON.
        subject: The scenario's subject.
        owner: The subject's owner.
    """
    scenario = parse_json(spec)

    def select_keys(keys: Iterable[str]) -> dict[str, Any]:
        return {key: scenario[key] for key in keys if scenario.get(key) is not None}

    origin = {"scenario": scenario_id, "subject": subject, "owner": owner, "needs": list(select_keys(_LOCAL_ONLY_KEYS))}
    content = {
        "input": select_keys(INPUT_KEYS),
        "expectedOutput": select_keys(EXPECTATION_KEYS),
        "metadata": select_keys(LABEL_KEYS) | {key: value for key, value in origin.items() if value},
    }
    content["metadata"]["hash"] = f"sha256:{hash_json(content)[:16]}"
    return {"id": build_item_id(dataset, scenario_id), "datasetName": dataset, **content}


def list_active_items(client: LangfuseClient, dataset: str) -> list[DatasetItem]:
    """Return the items of the existing `dataset` that are not archived."""
    return [item for item in client.iter_rows("dataset-items", datasetName=dataset) if item.get("status") != "ARCHIVED"]


def find_active_items(client: LangfuseClient, dataset: str) -> list[DatasetItem] | None:
    """Like `list_active_items`, but return None if `dataset` does not exist."""
    if client.find_resource(build_dataset_path(dataset)) is None:
        return None
    return list_active_items(client, dataset)


def compare_items(local_items: Iterable[DatasetItem], remote_items: Iterable[DatasetItem]) -> ItemChanges:
    """Return the changes that turn the active `remote_items` into `local_items`.

    An archived item is not among `remote_items`, so it is reported under `add` and not under `restore`.
    """
    changes = ItemChanges()
    unmatched = {item["id"]: item for item in remote_items}
    for item in local_items:
        remote_item = unmatched.pop(item["id"], None)
        if remote_item is None:
            changes.add.append(item)
        elif _normalize_content(remote_item) != _normalize_content(item):
            changes.update.append(item)
        else:
            changes.unchanged += 1
    changes.archive = list(unmatched.values())
    return changes


def _normalize_content(item: DatasetItem) -> Any:
    """Remove control characters as the server does. The hash still distinguishes items that differ only in them."""
    content = [item.get(name) for name in _CONTENT_FIELDS]
    return map_strings(content, lambda text: text.translate(_DELETE_CONTROL_CHARACTERS))


def write_items(client: LangfuseClient, items: Iterable[DatasetItem], status: str | None) -> None:
    """Upsert `items` concurrently with `status`. If `status` is None, an archived item stays archived."""

    def write_item(item: DatasetItem) -> None:
        client.request_with_retry("POST", "dataset-items", item | {"status": status} if status else item)

    pool = ThreadPoolExecutor(_WRITER_THREAD_COUNT)
    try:
        list(pool.map(write_item, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
