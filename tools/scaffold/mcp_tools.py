"""Drafts a suite from an MCP server's tool list. No tool is called."""

import asyncio
import os
import tempfile
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from ...backend import Launch, Redactor
from ...backend.redaction import MIN_SECRET_LENGTH, find_secrets
from ...contract import McpServer, UsageError
from ...contract.formatting import format_count
from ...contract.parsing.placeholders import VARIABLE, expand_variables, fill_text, make_resolver
from ...runner.planning.install_hints import INSTALL_COMMANDS
from ...runner.proxy.jsonrpc import METHOD_NOT_FOUND, Message, build_error, get_object, is_request, to_recordable
from ...runner.proxy.mcp.live_server import list_http_transports, open_live_server
from ...runner.proxy.mcp.stdio_transport import StderrTail, open_stdio_transport
from ...runner.proxy.upstream import ServerUnavailableError
from ...runner.trial.server_launch import select_inherited_variables
from ..terminal import format_line
from .draft import SAFE_NAME_PATTERN, SubjectDraft, SuiteDraft, build_draft, format_description_note
from .server_spec import ServerSpecParser

LIST_TOOLS_TIMEOUT_SECONDS = 60


def draft_from_mcp(name: str, root: Path, target: str, headers: Sequence[str]) -> SuiteDraft:
    """Return a suite with a scenario for each tool of an MCP server.

    Args:
        name: The suite's name.
        root: The project directory.
        target: The server's command line or URL, or the path of a client's configuration file.
        headers: HTTP headers for a URL, each as "Name: value".
    """
    parser = ServerSpecParser(name, root, target, headers)
    environ = {**os.environ, **parser.secret_values}
    variables = sorted(set(VARIABLE.findall(str(parser.spec))))
    if unset_variables := [variable for variable in variables if not environ.get(variable)]:
        raise UsageError(*(f"{variable} is not set; export it (--from-mcp names it)" for variable in unset_variables))
    values = [environ[variable] for variable in variables if len(environ[variable]) >= MIN_SECRET_LENGTH]
    redactor = Redactor([*find_secrets(environ), *values])
    tools: list[Message] = []
    for server in map(McpServer.model_validate, parser.specs):
        try:
            tools += asyncio.run(_fetch_tools(server, root, environ))
        except ServerUnavailableError as error:
            cause = format_line(redactor.redact_text(str(error)))
            hint = INSTALL_COMMANDS.get(server.command or "", "check the command or URL, and its variables or --header")
            subject = f"the tools of '{server.name}'" if len(parser.specs) > 1 else "the tools"
            raise UsageError(f"--from-mcp: {subject} could not be listed ({cause}); {hint}") from None

    safe_tools = [
        tool
        for tool in tools
        if SAFE_NAME_PATTERN.fullmatch(tool["name"]) and redactor.redact_text(tool["name"]) == tool["name"]
    ]
    if not safe_tools:
        raise UsageError("--from-mcp: the server has no tool with a safe name, so there is nothing to draft")
    notes = ["An agent will really call these tools. Those tagged may-write do not claim to be read-only."]
    if skipped_count := len(tools) - len(safe_tools):
        notes.append(f"Skipped {format_count(skipped_count, 'tool')}: a name may have only letters, digits and . : - _")
    if parser.secret_values:
        exports = ", ".join(parser.secret_values)
        notes.append(f"Values that may be secret were not written. Before a run, export {exports}.")
    profile = {"name": name, "subjectKind": "mcp-tool", "mcp": parser.spec, "skills": {"use": {"label": "Works"}}}
    return build_draft(profile, [_draft_subject(tool, redactor) for tool in safe_tools], notes)


def _draft_subject(tool: Message, redactor: Redactor) -> SubjectDraft:
    name = tool["name"]
    scenario = {
        "tags": ["read-only" if get_object(tool, "annotations").get("readOnlyHint") is True else "may-write"],
        "tools": [name],
        "prompt": f"Use the tool {name} for a small, typical job, and tell me what it returned.",
        "notes": format_description_note(str(tool.get("description") or ""), redactor),
        "checks": [
            {"id": "used", "type": "subject.used"},
            {"id": "succeeded", "type": "tool.called", "name": name.replace(".", r"\."), "succeeded": True},
        ],
    }
    return SubjectDraft(name, scenario)


def _reject_request(message: Message, _requester: object) -> Message | None:
    return build_error(message, METHOD_NOT_FOUND, "Method not found") if is_request(message) else None


async def _fetch_tools(server: McpServer, root: Path, environ: Mapping[str, str]) -> list[Message]:
    """Start the server the way a trial does, so that a server that works here also works there."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        resolver = make_resolver({"root": str(root), "workdir": directory})

        def expand_text(text: str) -> str:
            return expand_variables(fill_text(text, resolver), environ)

        stderr = StderrTail()
        if server.url:
            headers = {name: expand_text(value) for name, value in server.headers.items()}
            transports = list_http_transports(server, expand_text(server.url), headers)
        else:
            env = select_inherited_variables(environ) | {"PATH": environ.get("PATH", os.defpath), "HOME": directory}
            env |= {name: expand_text(value) for name, value in server.env.items()}
            argv = [expand_text(argument) for argument in (server.command or "", *server.args)]
            transports = [partial(open_stdio_transport, Launch(argv, directory, env), stderr)]
        try:
            async with (
                asyncio.timeout(LIST_TOOLS_TIMEOUT_SECONDS),
                open_live_server(transports, _reject_request, {}) as upstream,
            ):
                return to_recordable(upstream.server_info.tools)
        except (ServerUnavailableError, TimeoutError) as error:
            cause = str(error) or f"no response in {LIST_TOOLS_TIMEOUT_SECONDS} s"
            raise ServerUnavailableError(cause + stderr.format_suffix()) from None
