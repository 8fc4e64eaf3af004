"""Checks that the MCP proxy can apply the requested faults, variants, recording or replay."""

import os
from collections.abc import Iterator, Mapping, Sequence

from ....backend import Task, format_path
from ....contract import UsageError, suggest_name
from ....contract.formatting import format_list
from ....contract.spec.proxy import Variant
from ...agents import Agent
from ...trial.cassette_store import CassetteStore
from ...trial.servers import build_grants, get_mcp_servers, has_cassette
lazy from ...proxy.cassettes.models import read_cassette


def find_proxy_errors(
    tasks: Sequence[Task], agents: Sequence[Agent], environ: Mapping[str, str], cassettes: CassetteStore | None
) -> Iterator[str]:
    """Yield a message for each proxy setting that would have no effect or cannot work.

    Args:
        tasks: The selected tasks, which may inject faults.
        agents: The arms, which may have variants.
        environ: The environment variables that configure the default server.
        cassettes: The cassettes to record or replay, if any.
    """
    profile = tasks[0].case.profile if tasks else None
    if profile and profile.approvals and not profile.mcp and all(task.scenario.tools is None for task in tasks):
        yield "'approvals' apply to MCP calls, but there is no MCP server; add 'mcp' or 'tools', or remove 'approvals'"
    variants = dict(agent.variant for agent in agents if agent.variant)
    fault_scenario_ids = [task.scenario.id for task in tasks if task.scenario.faults]
    if not (variants or cassettes or fault_scenario_ids):
        return
    proxied_tasks = {task.scenario.id: task for task in tasks if get_mcp_servers(task.case, environ, rehearsal=False)}
    if unproxied_ids := [scenario_id for scenario_id in fault_scenario_ids if scenario_id not in proxied_tasks]:
        yield (
            f"'faults' are injected into MCP calls, but there is no MCP server in {format_list(unproxied_ids)}; "
            "add 'mcp' or 'tools'"
        )
    for name, variant in variants.items():
        yield from _find_variant_errors(name, variant, list(proxied_tasks.values()))
    if not cassettes:
        return
    recorded_ids = [task.scenario.id for task in tasks if has_cassette(task.case, environ)]
    if not (recorded_ids or proxied_tasks):
        yield "cassettes hold MCP traffic, and these scenarios have none; remove --record or --replay"
    if cassettes.is_replaying:
        yield from _find_replay_errors(cassettes, recorded_ids)
    else:
        yield from _find_record_errors(cassettes)


def _find_variant_errors(name: str, variant: Variant, tasks: list[Task]) -> Iterator[str]:
    if not tasks and (variant.mcp or variant.instructions is not None):
        yield f"the variant '{name}' changes an MCP server, but no selected scenario has one; add 'mcp' or 'tools'"
        return
    tool_names = list(variant.tools)
    if not tool_names or variant.changes_environment or variant.instructions is not None:
        return
    if any(_is_tool_granted(tool_name, task) for tool_name in tool_names for task in tasks):
        return
    granted_names = {tool_name for task in tasks for tool_name in task.scenario.tools or ()}
    hint = suggest_name(tool_names[0], granted_names) if granted_names else "they have no MCP server"
    yield f"the variant '{name}' changes {format_list(tool_names)}, which no selected scenario has; {hint}"


def _is_tool_granted(qualified_name: str, task: Task) -> bool:
    """`qualified_name` is `TOOL` or `SERVER/TOOL`."""
    server_name, _, tool_name = qualified_name.rpartition("/")
    server_names = [server_name] if server_name else [server.name for server in task.case.profile.mcp]
    grants = build_grants(task.case)
    return any(grants.is_tool_granted(tool_name, name) for name in server_names or [None])


def _find_record_errors(cassettes: CassetteStore) -> Iterator[str]:
    existing_path = next(filter(os.path.lexists, (cassettes.directory, *cassettes.directory.parents)))
    if not (existing_path.is_dir() and os.access(existing_path, os.W_OK | os.X_OK)):
        yield f"{format_path(existing_path)} is not a writable directory for cassettes; name one with --cassettes"


def _find_replay_errors(cassettes: CassetteStore, scenario_ids: list[str]) -> Iterator[str]:
    paths_by_scenario = {scenario_id: cassettes.list_paths(scenario_id) for scenario_id in scenario_ids}
    missing_ids = [scenario_id for scenario_id, paths in paths_by_scenario.items() if not paths]
    if cassettes.is_offline and missing_ids:
        yield (
            f"there is no cassette of {format_list(missing_ids)} in {format_path(cassettes.directory)}/; "
            "run with --record first, or add --live-on-miss"
        )
    for paths in paths_by_scenario.values():
        for path in paths:
            try:
                read_cassette(path)
            except UsageError as error:
                yield from error.problems
