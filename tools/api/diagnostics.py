"""Checks which programs, keys and services this machine has."""

import os
import shutil
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...backend import Project, RemoteError, Store, create_langfuse_client
from ...backend.sandbox.base import SandboxUnavailableError
from ...backend.sandbox.factory import select_engine
from ...backend.system.paths import StrPath
from ...contract import ExitCode, UsageError
from ...runner.agents import AGENT_KINDS, Agent
from ...runner.apify.server import TOKEN_VARIABLE
from ...runner.planning.install_hints import get_install_hint
from ...runner.planning.options import RunOptions
from .runs import plan

_CONNECT_TIMEOUT_SECONDS = 5


class EnvironmentFinding(NamedTuple):
    """Whether the requirement `name` is met. `detail` says what was found, or how to fix it."""

    name: str
    ok: bool
    detail: str


class EnvironmentReport(NamedTuple):
    """The findings of `check_environment`. `exit_code` is nonzero only if a requested preflight check failed."""

    findings: list[EnvironmentFinding]
    exit_code: ExitCode


def check_environment(
    suite: str | None = None, *, agents: Sequence[str | Agent] = (), root: StrPath | None = None
) -> EnvironmentReport:
    """Check for agent programs, API keys, a sandbox and Langfuse, like `evals doctor`.

    Args:
        suite: Also run the preflight checks of this suite.
        agents: Also run the preflight checks for these agents.
        root: The project directory.
    """
    # Opening the local store raises an error if it is damaged or has an unsupported version.
    with Store(Project.find(root).data_directory, create=False):
        findings = [*_check_agents(), _check_sandbox(), _check_langfuse(), _check_apify()]
    if suite or agents:
        try:
            run = plan(RunOptions(suite=suite, agents=agents, root=root, no_judge=True)).run
        except UsageError as error:
            findings += [EnvironmentFinding("suite", False, problem) for problem in error.problems]
            return EnvironmentReport(findings, ExitCode.USAGE)
        findings.append(EnvironmentFinding(f"suite {run.suite}", True, f"ready to run with {', '.join(run.agents)}"))
    return EnvironmentReport(findings, ExitCode.OK)


def _check_agents() -> Iterator[EnvironmentFinding]:
    for kind, agent_class in AGENT_KINDS.items():
        for program in agent_class.programs:
            path = shutil.which(program)
            yield EnvironmentFinding(f"{kind} program", bool(path), path or get_install_hint(program))
        if variables := agent_class.key_variables:
            variable = next(filter(os.environ.get, variables), None)
            detail = f"{variable} is set" if variable else f"export {' or '.join(variables)}"
            yield EnvironmentFinding(f"{kind} key", bool(variable), detail)


def _check_sandbox() -> EnvironmentFinding:
    try:
        engine = select_engine("auto")
    except SandboxUnavailableError as error:
        return EnvironmentFinding("sandbox", False, f"{error}; agents that get a shell need one of them")
    return EnvironmentFinding("sandbox", True, f"{engine.kind} answers" if engine else "bubblewrap works")


def _check_langfuse() -> EnvironmentFinding:
    try:
        with create_langfuse_client() as client:
            version = ".".join(map(str, client.connect(timeout=_CONNECT_TIMEOUT_SECONDS).version))
            return EnvironmentFinding("Langfuse", True, f"{client.url} runs version {version}")
    except (RemoteError, UsageError) as error:
        return EnvironmentFinding("Langfuse", False, str(error))


def _check_apify() -> EnvironmentFinding:
    if os.environ.get(TOKEN_VARIABLE):
        return EnvironmentFinding("Apify", True, f"{TOKEN_VARIABLE} is set")
    return EnvironmentFinding("Apify", False, f"export {TOKEN_VARIABLE} for live runs; --rehearse needs none")
