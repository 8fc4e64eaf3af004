"""The registry through which support for a specific service, such as Apify, extends the runner."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

lazy from mcp.server import Server

from ...backend import Task
from ...contract import Evidence, McpServer, Profile, Trace
from ..transcripts import Transcript
from .evidence import merge_evidence
from .run_context import RunContext


class ServiceIntegration(Protocol):
    """The hooks that planning, the MCP proxy, trace import and the audit call for one service."""

    server_name: str
    """The name of the service's MCP server. `--rehearse` replaces a server of this name with the fake one."""
    collector_names: frozenset[str]
    """The integration's collectors. They run no command and read nothing from the workspace."""

    def build_default_server(self, tools: Sequence[str], environ: Mapping[str, str], subject: str | None) -> McpServer:
        """Return the server for a scenario that grants `tools` and whose profile has no `mcp`."""
        ...

    def get_fake_server(self, run_context: RunContext) -> Server[Any]:
        """Return the in-process MCP server that the rehearsal trials of `run_context` share."""
        ...

    def is_fake_data_missing(self, trace: Trace) -> bool:
        """Return whether a call in the rehearsal `trace` failed only because the fake server has no such record."""
        ...

    def get_subject_collectors(self, profile: Profile) -> Iterable[str]:
        """Return the collectors that show how the subject of `profile` was used."""
        ...

    def find_server_errors(self, server_env: Mapping[str, str]) -> Iterable[str]:
        """Validate the service's credentials in `server_env`, the expanded `env` of a stdio server."""
        ...

    def find_task_errors(self, profile: Profile, tasks: Sequence[Task], environ: Mapping[str, str]) -> Iterable[str]:
        """Report what `profile` and `environ` lack to run `tasks` against the live service."""
        ...

    def extract_evidence(self, transcript: Transcript) -> Evidence:
        """Return the evidence that `transcript` alone contains, without calling the service."""
        ...


INTEGRATIONS: dict[str, ServiceIntegration] = {}
"""By `server_name`. The first entry provides the default MCP server."""


def register_integration(integration: ServiceIntegration) -> None:
    """Add `integration` to `INTEGRATIONS`."""
    INTEGRATIONS[integration.server_name] = integration


def get_integration_collector_names() -> set[str]:
    """Return the names of the collectors of all integrations."""
    return {name for integration in INTEGRATIONS.values() for name in integration.collector_names}


def extract_evidence(transcript: Transcript) -> Evidence:
    """Return the evidence that the integrations find in an imported `transcript`."""
    evidence = Evidence()
    for integration in INTEGRATIONS.values():
        merge_evidence(evidence, integration.extract_evidence(transcript))
    return evidence
