"""Registers Apify with the runner."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

lazy from mcp.server import Server

from ...backend import Task
from ...contract import Evidence, McpServer, Profile, Trace
from ...contract.checks.apify import APIFY_COLLECTORS
from ..transcripts import Transcript
from ..trial.collectors import get_collector_names
from ..trial.integrations import register_integration
from ..trial.run_context import RunContext
from .collectors import REFERENCE_COLLECTOR  # Not lazy: the import registers Apify's collectors.
from .server import API_URL_VARIABLE, SERVER_NAME, TOKEN_VARIABLE, build_default_server
lazy from ...backend.llm.key_check import check_api_key
lazy from .cli_runs import extract_cli_runs
lazy from .fake_server import get_fake_apify_server, is_unknown_actor_call
lazy from .mcp_runs import extract_mcp_runs


class ApifyIntegration:
    """The `ServiceIntegration` for Apify. That protocol documents each method."""

    server_name: str = SERVER_NAME
    collector_names: frozenset[str] = frozenset({*APIFY_COLLECTORS, REFERENCE_COLLECTOR})

    def build_default_server(self, tools: Sequence[str], environ: Mapping[str, str], subject: str | None) -> McpServer:
        return build_default_server(tools, environ, subject)

    def get_fake_server(self, run_context: RunContext) -> Server[Any]:
        return get_fake_apify_server(run_context).server

    def is_fake_data_missing(self, trace: Trace) -> bool:
        return any(call.is_error and is_unknown_actor_call(call) for call in trace.tool_calls)

    def get_subject_collectors(self, profile: Profile) -> Iterable[str]:
        return APIFY_COLLECTORS if profile.subject_kind == "actor" else ()

    def find_server_errors(self, server_env: Mapping[str, str]) -> Iterator[str]:
        # The stdio server starts with any token, so test the token with a free API request.
        token = server_env.get(TOKEN_VARIABLE)
        api_url = server_env.get(API_URL_VARIABLE)
        if not (token and api_url):
            return
        url = f"{api_url.rstrip('/')}/v2/users/me"
        if reason := check_api_key("GET", url, {"authorization": f"Bearer {token.strip()}"}):
            yield f"{url} {reason}; check {TOKEN_VARIABLE} and {API_URL_VARIABLE}"

    def find_task_errors(self, profile: Profile, tasks: Sequence[Task], environ: Mapping[str, str]) -> Iterator[str]:
        if any(TOKEN_VARIABLE in env for env in (environ, profile.env, *(server.env for server in profile.mcp))):
            return
        if any(task.scenario.reference and REFERENCE_COLLECTOR in get_collector_names(task.case) for task in tasks):
            yield f"{TOKEN_VARIABLE} is not set; export it (reference runs need it)"

    def extract_evidence(self, transcript: Transcript) -> Evidence:
        calls = transcript.tool_calls
        return Evidence(actor_runs=extract_mcp_runs(calls) + extract_cli_runs(calls))


register_integration(ApifyIntegration())
