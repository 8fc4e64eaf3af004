"""Checks the variables, keys, programs and MCP servers that a run needs."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ....backend import Project, Redactor, Suite, Task
from ....backend.redaction import MIN_SECRET_LENGTH, find_secrets, is_secret_name
from ....backend.suites.secrets import find_fixture_secrets
from ....contract import McpServer
from ....contract.parsing.placeholders import (
    TRIAL_PLACEHOLDERS,
    VARIABLE,
    expand_variables,
    fill_text,
    find_required_variables,
    make_resolver,
)
from ...agents import Agent
from ...agents.command import check_program
from ...agents.simulated_user import check_user_models
from ...attempt.isolation import IsolationPolicy
from ...trial.cassette_store import CassetteStore
from ...trial.confinement import withhold_secrets
from ...trial.integrations import INTEGRATIONS
from ...trial.sandboxes import SandboxProvider
from ...trial.servers import expand_mapping, get_mcp_servers, is_fake_server
from ...trial.variant_task import apply_variant
from ..install_hints import INSTALL_COMMANDS, get_install_hint
from .proxy import find_proxy_errors
from .sandbox import SandboxRequirements
lazy from ....backend.llm.key_check import check_api_key

_PING_REQUEST = {"jsonrpc": "2.0", "id": 0, "method": "ping"}


class Preflight(NamedTuple):
    """The inputs from which a process, the driver or a cluster worker, validates and sets up a run."""

    project: Project
    suite: Suite
    tasks: Sequence[Task]
    agents: Sequence[Agent]
    environ: Mapping[str, str]
    isolation: IsolationPolicy
    cassettes: CassetteStore | None = None
    is_network_isolated: bool = False
    """Whether this process has no network access, as in the audit."""

    @property
    def rehearsal(self) -> bool:
        """Whether fake servers replace those of the integrations."""
        return self.isolation.rehearsal

    @property
    def _is_fully_confined(self) -> bool:
        return bool(self.agents) and all(map(self.isolation.is_confined, self.agents))

    def find_errors(self) -> list[str]:
        """Return a message for each missing requirement. The messages are not redacted."""
        is_offline = self.cassettes is not None and self.cassettes.is_offline
        servers = [] if is_offline else self._list_real_servers()
        requirements = self._get_sandbox_requirements()
        if errors := list(requirements.find_live_dependencies(servers)):
            return errors
        unset_variables = self._find_unset_variables(servers)
        errors = [f"{name} is not set; export it ({owner} needs it)" for name, owner in unset_variables.items()]
        for agent in self.agents:
            errors += (f"agent {agent.name}: {error}" for error in self._find_agent_errors(agent))
        if any(agent.supports_simulated_user for agent in self.agents):
            errors += check_user_models(self.tasks, self.environ)
        for server in servers:
            if unset_variables.keys().isdisjoint(find_variable_names(_get_expandable_values(server))):
                errors += (f"MCP server {server.name}: {error}" for error in self._find_server_errors(server))
        errors += requirements.find_errors()
        if not (self.rehearsal or is_offline or self._is_fully_confined):
            for integration in INTEGRATIONS.values():
                errors += integration.find_task_errors(self.suite.profile, self.tasks, self.environ)
        errors += find_proxy_errors(self.tasks, self.agents, self.environ, self.cassettes)
        return errors

    def build_redactor(self) -> Redactor:
        """Return a redactor for the secrets in the environment, the suite, its servers and its agents."""
        secrets = find_secrets(self.environ)
        for _, values in self._iter_expandable_settings(self._list_real_servers()):
            literals = {key: value.removeprefix("Bearer ") for key, value in values.items() if "{{" not in value}
            secrets += find_secrets(literals)
            for name in VARIABLE.findall("\n".join(values.values())):
                value = self.environ.get(name, "")
                if len(value) >= MIN_SECRET_LENGTH or is_secret_name(name):
                    secrets.append(value)
        for fixture in (fixture for agent in self.agents if agent.variant for fixture in agent.variant[1].fixtures):
            secrets += find_fixture_secrets(Path(fixture.source), fixture.to or "")
        return self.suite.extend_redactor(Redactor(secrets))

    def create_sandbox_provider(self) -> SandboxProvider | None:
        """Return the provider of the run's sandboxes, or None if no trial needs one."""
        return self._get_sandbox_requirements().create_provider()

    def _get_sandbox_requirements(self) -> SandboxRequirements:
        is_offline = self.cassettes is not None and self.cassettes.is_offline
        starts_servers = not is_offline and any(server.command for server in self._list_real_servers())
        return SandboxRequirements(
            self.project, self.suite, self.tasks, self.agents, self.isolation, starts_servers, self.is_network_isolated
        )

    def _list_real_servers(self) -> list[McpServer]:
        """Return the distinct servers of the tasks, without mocks and fakes."""
        # Within a suite, a scenario's servers depend only on its `tools`.
        tasks = list({repr(task.scenario.tools): task for task in self.tasks}.values())
        tasks += [apply_variant(task, agent.variant[1]) for agent in self.agents if agent.variant for task in tasks]
        servers: dict[str, McpServer] = {}
        for task in tasks:
            for server in get_mcp_servers(task.case, self.environ, rehearsal=self.rehearsal):
                if not (server.mock or is_fake_server(server)):
                    # The default server's settings vary with `tools`, but it is checked once.
                    servers[repr(server) if task.case.profile.mcp else server.name] = server
        return list(servers.values())

    def _iter_expandable_settings(self, servers: list[McpServer]) -> Iterator[tuple[str, Mapping[str, str]]]:
        """Yield each group of settings in which `${VAR}` is expanded, with a description of its owner."""
        yield "the profile", self.suite.profile.env
        for server in servers:
            yield f"the MCP server {server.name}", _get_expandable_values(server)
        for agent in self.agents:
            yield f"the agent {agent.name}", agent.spec.env
            if agent.variant:
                yield f"the variant {agent.variant[0]}", agent.variant[1].env
        for task in self.tasks:
            if task.scenario.env:
                yield f"the scenario {task.scenario.id}", task.scenario.env

    def _find_unset_variables(self, servers: list[McpServer]) -> dict[str, str]:
        """Map each unset variable to an owner. An empty value counts as unset: CI gives that for a missing secret."""
        # A confined trial passes secrets only to its agent.
        agent_envs = [agent.spec.env for agent in self.agents]
        return {
            name: owner
            for owner, values in self._iter_expandable_settings(servers)
            for name in find_variable_names(
                withhold_secrets(values) if self._is_fully_confined and values not in agent_envs else values
            )
            if not self.environ.get(name)
        }

    def _find_agent_errors(self, agent: Agent) -> Iterator[str]:
        for program in agent.programs:
            if not shutil.which(program):
                yield f"the program '{program}' was not found; {get_install_hint(program)}"
        has_key = any(self.environ.get(name, "").strip() or name in agent.spec.env for name in agent.key_variables)
        if agent.key_variables and not has_key:
            yield f"no key; export {' or '.join(agent.key_variables)}"
        if all(self.environ.get(name) for name in find_variable_names(agent.spec.env)):
            yield from agent.problems(self.suite, self.tasks, self.environ)

    def _find_server_errors(self, server: McpServer) -> Iterator[str]:
        if server.command:
            return self._find_stdio_server_errors(server, server.command)
        return self._find_http_server_errors(server)

    def _find_stdio_server_errors(self, server: McpServer, command: str) -> Iterator[str]:
        if error := check_program(command, self.suite, self.tasks, self.environ.get("PATH")):
            yield f"{error} ({INSTALL_COMMANDS[command]})" if command in INSTALL_COMMANDS else error
        if self._is_fully_confined:
            return
        server_env = expand_mapping(server.env, self.environ)
        for integration in INTEGRATIONS.values():
            yield from integration.find_server_errors(server_env)

    def _find_http_server_errors(self, server: McpServer) -> Iterator[str]:
        if "{{" in (server.url or ""):
            return  # The URL exists only in a trial.
        url = expand_variables(server.url or "", self.environ)
        fill = partial(fill_text, resolve=make_resolver(dict.fromkeys(TRIAL_PLACEHOLDERS, "preflight")))
        headers = {name: expand_variables(value, self.environ, fill) for name, value in server.headers.items()}
        headers["accept"] = "application/json, text/event-stream"
        if reason := check_api_key("POST", url, headers, _PING_REQUEST):
            yield f"{server.url} {reason}; check its 'url' and 'headers'"


def find_variable_names(values: Mapping[str, str]) -> list[str]:
    """Return the distinct names of the `${VAR}` references without a default in `values`, in order."""
    return list(dict.fromkeys(name for value in values.values() for name in find_required_variables(value)))


def _get_expandable_values(server: McpServer) -> dict[str, str]:
    arguments = {f"argument {index}": argument for index, argument in enumerate(server.args)}
    return {**server.env, **server.headers, "url": server.url or "", **arguments}
