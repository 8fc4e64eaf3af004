"""Validates the tool names in approvals and bans against the tools that a trial's servers have."""

from collections.abc import Iterator, Sequence

from ...contract import Scenario, suggest_name
from ...contract.checks.call_filter import CallFilter
from ...contract.checks.logic import Not
from ...contract.parsing.tool_names import (
    AGENT_TOOL_NAMES,
    find_intended_name,
    match_tool_name,
    split_alternatives,
    strip_server,
)
from .context import Trial, TrialFault
from .integrations import INTEGRATIONS

_BUILT_IN_KINDS = ("builtin", "claude-code", "codex", "command", "gemini-cli", "opencode", "reference")


def require_matching_tools(trial: Trial, tools: Sequence[tuple[str, str]]) -> None:
    """Raise `TrialFault` if an approval or a ban matches no tool, because it would have no effect.

    Args:
        trial: The trial whose settings to validate.
        tools: The server and name of each tool, including those that are not granted.
    """
    servers = {server for server, _ in tools}
    names = {name for _, name in tools}
    # An integration's server lists only the granted tools, so a correct name can be absent.
    is_list_complete = servers.isdisjoint(INTEGRATIONS)

    def require_match(setting: str, pattern: str, candidates: Sequence[tuple[str | None, str]], strict: bool) -> None:
        alternatives = split_alternatives(pattern)
        unmatched = [
            alternative
            for alternative in alternatives
            if not any(match_tool_name(alternative, name, server) for server, name in candidates)
        ]
        for alternative in unmatched:
            is_unused = len(unmatched) == len(alternatives)
            intended_name = find_intended_name(alternative, names, allow_typos=is_list_complete)
            has_wrong_server = strip_server(alternative) in names
            if intended_name or has_wrong_server or (strict and is_unused):
                choices = {f"{server}/{name}" for server, name in tools} if has_wrong_server else names
                hint = suggest_name(intended_name or alternative, choices)
                raise TrialFault("setup", f"{setting} names the tool '{alternative}', which no server has; {hint}")

    for pattern in trial.grants.approvals or ():
        require_match("'approvals'", pattern, tools, is_list_complete)
    bannable_tools = [*tools, *((None, name) for name in AGENT_TOOL_NAMES)]
    knows_all_tools = is_list_complete and not _has_own_tools(trial)
    for check_id, pattern in _iter_bans(trial.scenario):
        # A wildcard also bans tools that the server may add later.
        require_match(f"the check '{check_id}'", pattern, bannable_tools, knows_all_tools and "*" not in pattern)


def _has_own_tools(trial: Trial) -> bool:
    """Return whether an agent of the suite or the run can report calls to tools that only it knows."""
    agents = trial.case.profile.agents
    if any(agent.kind == "command" and agent.format != "text" for agent in agents):
        return True
    kinds_by_name = {agent.name: agent.kind for agent in agents}
    return not all(kinds_by_name.get(name, name).startswith(_BUILT_IN_KINDS) for name in trial.run_context.run.agents)


def _iter_bans(scenario: Scenario) -> Iterator[tuple[str | None, str]]:
    """Yield the top-level check's ID and the tool pattern of each check that passes if no matching call is made."""
    for top_level_check in scenario.checks:
        for check in top_level_check.iter_checks():
            call_filter = check.check if isinstance(check, Not) else check
            if (
                isinstance(call_filter, CallFilter)
                and call_filter.name
                and call_filter.is_ban != isinstance(check, Not)
            ):
                yield top_level_check.id, call_filter.name
