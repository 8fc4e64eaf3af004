"""Extracts Actor runs from the results of MCP calls."""

import re
from collections import defaultdict
from typing import Any, NamedTuple

from ...contract import ActorRun, ToolCall, is_list, is_object, lookup_path, parse_json
from .tool_names import find_actor_name

_FOLLOW_UP_TOOLS = ("get-actor-run", "abort-actor-run", "get-dataset-items")
_PROJECTION_OPTIONS = ("fields", "omit", "flatten", "clean")
_ACCOUNT_LIMIT_PATTERN = re.compile(
    r"usage hard limit exceeded|exceed your remaining usage|token is not valid|limit for concurrent Actor runs"
    r"|requires full access to your account|must approve its permissions|full-permission-actor-not-approved"
    r"|(?P<memory>exceed the memory limit|memory quota exceeded)"
)


class _DatasetPage(NamedTuple):
    arguments: dict[str, Any]
    result: dict[str, Any]


def find_account_error(calls: list[ToolCall]) -> str | None:
    """Return Apify's error message if the last attempt in `calls` to start an Actor was refused for the account."""
    start_calls = (
        call
        for call in reversed(calls)
        if call.witness == "tap" and _is_start_call(call) and not call.has_injected_fault
    )
    call = next(start_calls, None)
    if not (call and call.is_error and call.output) or _get_typed_value(_parse_result(call), "runId", str):
        return None
    match = _ACCOUNT_LIMIT_PATTERN.search(call.output)
    if not match:
        return None
    if match["memory"] and _get_typed_value(call.input, "callOptions.memory", int):
        return None  # The agent requested too much memory, so the failure is the agent's.
    return call.output.partition("\n")[0]


def extract_mcp_runs(calls: list[ToolCall]) -> list[ActorRun]:
    """Return the Actor runs that `calls` started. A call that only reads an older run does not count."""
    runs: list[ActorRun] = []
    pages_by_dataset: defaultdict[str, list[_DatasetPage]] = defaultdict(list)
    for call in calls:
        is_start_call = _is_start_call(call)
        if call.refused or not (is_start_call or call.name in _FOLLOW_UP_TOOLS):
            continue
        result = _parse_result(call)
        arguments = call.input if is_object(call.input) else {}
        run_id = _get_typed_value(result, "runId", str)
        is_observed = call.witness != "unseen"
        if is_start_call and (run_id or (call.cut and not call.is_error)):
            run = ActorRun(id=run_id or call.id, step=call.id, witnessed=is_observed)
            run.actor, run.input = _parse_start_arguments(call.name, arguments)
            _update_run(run, call, result)
            runs.append(run)
        elif is_observed and run_id:
            for run in runs:
                if run.id == run_id:
                    _update_run(run, call, result)
        elif is_observed and is_list(result.get("items")):
            pages_by_dataset[str(arguments.get("datasetId"))].append(_DatasetPage(arguments, result))
    for run in runs:
        if pages := pages_by_dataset.get(run.dataset_id or ""):
            _set_items(run, pages)
    return runs


def _is_start_call(call: ToolCall) -> bool:
    """An Actor can also be offered as a tool of its own, named `username--name`."""
    return call.name == "call-actor" or "--" in call.name


def _parse_start_arguments(tool_name: str, arguments: dict[str, Any]) -> tuple[str | None, dict[str, Any] | None]:
    """Return the Actor's name and its input."""
    if tool_name == "call-actor":
        return _get_typed_value(arguments, "actor", str), _get_typed_value(arguments, "input", dict)
    return find_actor_name(tool_name), {key: value for key, value in arguments.items() if key != "waitSecs"}


def _parse_result(call: ToolCall) -> dict[str, Any]:
    """Return Apify's response, even if an injected fault withheld it from the agent."""
    value = call.structured or parse_json((call.withheld or call.output or "").partition("\n")[0])
    return value if is_object(value) else {}


def _get_typed_value(data: Any, path: str, expected_type: Any) -> Any:
    value = lookup_path(data, path)
    return value if isinstance(value, expected_type) else None


def _update_run(run: ActorRun, call: ToolCall, result: dict[str, Any]) -> None:
    run.actor = _get_typed_value(result, "actorName", str) or run.actor
    run.actor_id = _get_typed_value(result, "actorId", str) or run.actor_id
    run.status = _get_typed_value(result, "status", str) or run.status
    run.dataset_id = _get_typed_value(result, "storages.datasets.default.id", str) or run.dataset_id
    if (item_count := _get_typed_value(result, "storages.datasets.default.itemCount", int)) is not None:
        _update_item_count(run, item_count)
    run_metadata = (call.meta or {}).get("com.apify/ActorRun")
    if (cost_usd := _get_typed_value(run_metadata, "usageTotalUsd", int | float)) is not None:
        run.cost_usd = cost_usd


def _update_item_count(run: ActorRun, item_count: int) -> None:
    """Keep the largest count, because a dataset only grows and its reported count lags."""
    run.item_count = max(item_count, run.item_count or 0)


def _set_items(run: ActorRun, pages: list[_DatasetPage]) -> None:
    """Assemble the items of `run` by index. Projections of one item are merged, and a full item replaces them."""
    items: dict[int, Any] = {}
    full_item_indexes: set[int] = set()
    for arguments, result in pages:
        page_items = result["items"]
        total_count = _get_typed_value(result, "totalItemCount", int)
        offset = _get_typed_value(result, "offset", int) or 0
        if total_count is not None:
            end_offset = offset + len(page_items) if page_items else 0
            _update_item_count(run, max(total_count, end_offset))
        is_projected = any(arguments.get(option) for option in _PROJECTION_OPTIONS)
        for position, item in enumerate(page_items, offset):
            index = (total_count or 0) - 1 - position if arguments.get("desc") else position
            if not is_projected:
                items[index] = item
                full_item_indexes.add(index)
            elif index not in full_item_indexes:
                previous = items.get(index)
                items[index] = previous | item if is_object(previous) and is_object(item) else item
    run.items = [items[index] for index in sorted(items)]
    run.items_projected = len(full_item_indexes) < len(items)
