"""Decides whether a run needs a sandbox, and checks the programs that its profile requires."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ....backend import Project, Suite, Task
from ....backend.sandbox.base import SandboxUnavailableError
from ....contract import McpServer
from ....contract.checks.commands import Verify
from ....contract.formatting import format_list
from ...agents import Agent
from ...attempt.isolation import IsolationPolicy, runs_commands
from ...trial.command_paths import ROOT_PLACEHOLDER, SCRIPT_SUFFIXES, split_words
from ...trial.integrations import INTEGRATIONS
from ...trial.sandboxes import SandboxProvider, SandboxView
from ..install_hints import get_install_hint
lazy from ....backend.sandbox.container_engine import ContainerEngine
lazy from ....backend.sandbox.factory import select_engine

_MAX_SCRIPT_POSITION = 2
"""A script is the first word of a command, or follows its interpreter. A later word may be the agent's output."""
_LITERAL_PATH = re.compile(r"\{\{root\}\}[\w./-]+")


class SandboxRequirements(NamedTuple):
    """The parts of a run that determine its sandbox."""

    project: Project
    suite: Suite
    tasks: Sequence[Task]
    agents: Sequence[Agent]
    isolation: IsolationPolicy
    starts_servers: bool
    """Whether trials start a stdio server."""
    is_network_isolated: bool

    def create_provider(self) -> SandboxProvider | None:
        """Return the provider of the sandboxes, or None if no trial needs one."""
        kind = self.isolation.sandbox_kind
        return self._create_with_engine(select_engine(kind)) if self._needs_sandbox() else None

    def find_live_dependencies(self, servers: Sequence[McpServer]) -> Iterator[str]:
        """Yield a message for each of the real `servers`, and each setting, that a confined trial cannot use."""
        if not self._list_confined_agents():
            return
        owner = self._describe_confined_trials()
        for server in servers:
            if server.url or server.name in INTEGRATIONS:
                alternative = "--rehearse" if server.name in INTEGRATIONS else "a 'mock' or --replay"
                yield f"{owner} would call the live MCP server '{server.name}'; use {alternative}, or pass --live"
        if any(task.settings.working_directory for task in self.tasks):
            yield f"{owner} would write to a working directory outside the trial; pass --live"
        if self.isolation.sandbox_kind == "none" and self._needs_confinement():
            yield f"{owner} confines commands and servers in a sandbox; remove the sandbox 'none', or pass --live"

    def find_errors(self) -> Iterator[str]:
        """Yield a message for an unavailable sandbox, and for each missing mount, program or grader script."""
        yield from self._find_unsupported_agents()
        yield from self._find_missing_graders()
        if not self._needs_sandbox():
            yield from self._find_missing_host_programs()
            return
        for mount in self._resolve_mounts():
            if not mount.exists():
                yield f"sandbox.mounts: {mount} does not exist"
        try:
            engine = select_engine(self.isolation.sandbox_kind)
        except SandboxUnavailableError as error:
            yield self._describe_missing_sandbox(error)
            yield from self._find_missing_host_programs()
            return
        # If every trial runs in a container, only the image needs the programs.
        if not (engine and all(self._iter_sandbox_decisions())):
            yield from self._find_missing_host_programs()
        try:
            sandbox = self._create_with_engine(engine).get_sandbox(SandboxView(), confined=self._needs_confinement())
            yield from sandbox.find_program_errors()
        except SandboxUnavailableError as error:
            yield f"{error}; or pass --live" if self._needs_confinement() else str(error)

    def _describe_missing_sandbox(self, error: SandboxUnavailableError) -> str:
        if not self._needs_confinement():
            owner = (
                "the requested"
                if self.isolation.is_sandbox_explicit
                else "an agent with a shell needs a sandbox, but the"
            )
            return f"{owner} sandbox is unavailable: {error}; provide one, or pass --sandbox none"
        flags = "--live --sandbox none" if any(self._iter_sandbox_decisions()) else "--live"
        owner = self._describe_confined_trials()
        return f"{owner} confines commands and servers in a sandbox, but {error}; provide one, or pass {flags}"

    def _list_confined_agents(self) -> list[Agent]:
        return list(filter(self.isolation.is_confined, self.agents))

    def _describe_confined_trials(self) -> str:
        if self.isolation.rehearsal:
            return "a rehearsal"
        return f"a run of {format_list([agent.name for agent in self._list_confined_agents()])}"

    def _needs_confinement(self) -> bool:
        agents = self._list_confined_agents()
        if not agents:
            return False
        runs_solution = any(agent.spec.kind == "reference" and agent.spec.model != "no-op" for agent in agents)
        has_shell = any(agent.is_sandboxed and agent.spec.kind != "reference" for agent in agents)
        return self.starts_servers or any(
            runs_commands(task, runs_solution=runs_solution) or (has_shell and task.scenario.allow_bash)
            for task in self.tasks
        )

    def _needs_sandbox(self) -> bool:
        if self.isolation.sandbox_kind == "none":
            return False
        return any(self._iter_sandbox_decisions()) or self._needs_confinement()

    def _iter_sandbox_decisions(self) -> Iterator[bool]:
        return (self.isolation.is_sandboxed(agent, task) for agent in self.agents for task in self.tasks)

    def _find_unsupported_agents(self) -> Iterator[str]:
        if self.isolation.is_sandbox_explicit and self.isolation.sandbox_kind != "none":
            for agent in self.agents:
                if not (agent.is_sandboxed or agent.supports_sandbox):
                    yield f"agent {agent.name}: it cannot run in the requested sandbox; pass --sandbox none"

    def _find_missing_graders(self) -> Iterator[str]:
        """A missing script makes `verify` fail, which would be attributed to the agent."""
        checks = (check for task in self.tasks for check in task.scenario.list_all_checks())
        for command in dict.fromkeys(check.run for check in checks if isinstance(check, Verify)):
            for word in split_words(command)[:_MAX_SCRIPT_POSITION]:
                path = word.replace(ROOT_PLACEHOLDER, str(self.suite.root))
                is_script = path != word and word.endswith(SCRIPT_SUFFIXES) and _LITERAL_PATH.fullmatch(word)
                if is_script and not os.path.exists(path):
                    yield f"the script {word} of the verify command `{command}` does not exist; correct the path"

    def _find_missing_host_programs(self) -> Iterator[str]:
        for program in self.suite.profile.requires:
            if not shutil.which(os.path.expanduser(program)):
                yield f"the program '{program}', which the profile requires, was not found; {get_install_hint(program)}"

    def _resolve_mounts(self) -> list[Path]:
        mounts = self.suite.profile.sandbox.mounts
        return [Path(os.path.normpath(self.suite.root / os.path.expanduser(mount))) for mount in mounts]

    def _create_with_engine(self, engine: ContainerEngine | None) -> SandboxProvider:
        profile = self.suite.profile
        programs = [os.path.expanduser(program) for program in profile.requires]
        programs += (program for agent in self.agents for program in agent.programs)
        return SandboxProvider(
            engine,
            self.project,
            self.suite,
            programs,
            self._resolve_mounts(),
            has_confined_trials=bool(self._list_confined_agents()),
            is_network_isolated=self.is_network_isolated,
        )
