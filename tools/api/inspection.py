"""Inspects what agent CLIs show their models of an MCP server's tools."""

import os
from collections.abc import Sequence
from pathlib import Path

from ...backend import Project, Redactor, Suite
from ...backend.redaction import MIN_SECRET_LENGTH, find_secrets
from ...backend.suites.yaml_file import YamlFile
from ...backend.system.paths import StrPath
from ...contract import Profile, UsageError
from ...contract.inspection.models import Inspection
from ...contract.parsing.placeholders import VARIABLE
from ...runner.planning.suite_lookup import open_suite, resolve_suite_name
from ..scaffold.server_spec import ServerSpecParser
lazy from ...runner.inspection.report import inspect_suite

_SERVER_NAME = "server"


def inspect_tools(
    suite: str | None = None,
    *,
    mcp: str | None = None,
    headers: Sequence[str] = (),
    agents: Sequence[str] = (),
    root: StrPath | None = None,
) -> Inspection:
    """Report what each agent CLI's model sees of MCP tools, like `evals inspect`. No key is used and no tool is called.

    Args:
        suite: The suite whose servers and agent skills to inspect. Defaults to the project's only suite.
        mcp: Instead of `suite`: a server's command line or URL, or the path of an MCP configuration file.
        headers: HTTP headers for the URL in `mcp`, each as "Name: value".
        agents: The agent CLIs to start. Defaults to all that are installed.
        root: The project's directory. If None, it is found from the working directory.

    Raises:
        UsageError: An argument is invalid, or the tools could not be listed.
    """
    if suite and mcp is not None:
        raise UsageError("--suite and --mcp are mutually exclusive; give one")
    if headers and mcp is None:
        raise UsageError("--header requires --mcp URL; add that, or remove --header")
    project = Project.find(root)
    environ = dict(os.environ)
    if mcp is not None:
        headers = [headers] if isinstance(headers, str) else headers
        parser = ServerSpecParser(_SERVER_NAME, project.root, mcp, headers, option="--mcp")
        environ |= parser.secret_values
        profile = Profile.model_validate({"name": _SERVER_NAME, "mcp": parser.spec})
        loaded_suite = Suite(profile, YamlFile(Path("--mcp"), b""), project.root, tasks=[], files=[])
    elif suite or project.list_local_suites():
        loaded_suite = open_suite(project, resolve_suite_name(project, suite))
    else:
        raise UsageError("there is no suite to inspect; give a server with --mcp COMMAND, URL or FILE")

    variables = sorted(set(VARIABLE.findall(str([server.model_dump() for server in loaded_suite.profile.mcp]))))
    if unset_variables := [name for name in variables if not environ.get(name)]:
        raise UsageError(
            *(f"{name} is not set; export it (an MCP server's settings name it)" for name in unset_variables)
        )
    values = [environ[name] for name in variables if len(environ[name]) >= MIN_SECRET_LENGTH]
    redactor = loaded_suite.extend_redactor(Redactor([*find_secrets(environ), *values]))
    return inspect_suite(loaded_suite, [agents] if isinstance(agents, str) else agents, environ, redactor)
