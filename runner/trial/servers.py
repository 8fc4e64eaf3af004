"""Resolves the MCP servers and tool grants of a scenario."""

from collections.abc import Mapping
from typing import Any

lazy from mcp.server import Server

from ...contract import Case, Grants, McpServer
from ...contract.parsing.placeholders import expand_variables
from .integrations import INTEGRATIONS
from .run_context import RunContext


def get_mcp_servers(case: Case, environ: Mapping[str, str], *, rehearsal: bool) -> list[McpServer]:
    """Return the MCP servers that a scenario uses.

    Args:
        case: The scenario and its profile.
        environ: The environment variables that configure the default server.
        rehearsal: Whether to replace each server that has an integration with its fake. See `is_fake_server`.
    """
    tools = case.scenario.tools
    if tools == []:
        return []
    if case.profile.mcp:
        servers = case.profile.mcp
    elif tools:
        default_integration = next(iter(INTEGRATIONS.values()))
        servers = [default_integration.build_default_server(tools, environ, case.subject)]
    else:
        return []
    return [_replace_with_fake(server) if rehearsal else server for server in servers]


def _replace_with_fake(server: McpServer) -> McpServer:
    if server.name in INTEGRATIONS and not server.mock:
        return McpServer.model_construct(name=server.name)
    return server


def is_fake_server(server: McpServer) -> bool:
    """Return whether `server` refers to the in-process fake of an integration, which has no transport settings."""
    return server.url is None and server.command is None and server.mock is None


def get_fake_server(run_context: RunContext, server_name: str) -> Server[Any]:
    """Return the fake MCP server for `server_name` that the trials of `run_context` share."""
    return INTEGRATIONS[server_name].get_fake_server(run_context)


def has_cassette(case: Case, environ: Mapping[str, str]) -> bool:
    """Return whether `case` has traffic to record. A mock server is always served from the profile."""
    if case.scenario.reference:
        return True
    return any(not server.mock for server in get_mcp_servers(case, environ, rehearsal=False))


def build_grants(case: Case) -> Grants:
    """Return the tools, shell access and approvals that `case` grants to the agent."""
    scenario = case.scenario
    return Grants(
        tools=["*"] if scenario.tools is None else scenario.tools,
        shell=scenario.allow_bash,
        approvals={tool: decision != "deny" for tool, decision in case.profile.approvals.items()} or None,
    )


def expand_mapping(values: Mapping[str, str], environ: Mapping[str, str]) -> dict[str, str]:
    """Return `values` with each `${VAR}` reference replaced from `environ`."""
    return {name: expand_variables(value, environ) for name, value in values.items()}
