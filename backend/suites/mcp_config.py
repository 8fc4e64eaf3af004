"""Reads the MCP servers of a client's configuration file, such as `.mcp.json` or `claude_desktop_config.json`."""

import os
import re
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ...contract import MISSING, McpServer, UsageError, as_text, is_list, is_object, parse_json
from ..system.paths import format_path, read_limited_bytes

_SERVER_MAP_KEYS = ("mcpServers", "servers")
_URL_KEYS = ("url", "httpUrl", "serverUrl")
_CLIENT_DIRECTORIES = (".vscode", ".cursor", ".gemini", ".roo", ".claude-plugin")
_STRING = r'("(?:[^"\\]|\\.)*")'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?\*/", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|,(?=\s*[}}\]])")
_PROJECT_VARIABLE = re.compile(r"\$\{(?:workspaceFolder|CLAUDE_PROJECT_DIR|CLAUDE_PLUGIN_ROOT)\}")
_PREFIXED_VARIABLE = re.compile(r"\$\{(env|input):([^}]+)\}")


def read_mcp_config(path: Path, root: Path) -> list[dict[str, Any]]:
    """Return the enabled servers of the file `path` as `mcp` entries of the project in the directory `root`.

    Raises:
        UsageError: The file cannot be read, has no server, or has an invalid one.
    """
    text = read_limited_bytes(path).decode("utf-8-sig", "replace")
    for pattern in (_COMMENT, _TRAILING_COMMA):  # VS Code allows both.
        text = pattern.sub(lambda match: match[1] or "", text)
    data = parse_json(text)
    if data is MISSING:
        raise UsageError(f"{format_path(path)} is not valid JSON; give an MCP client's configuration file")
    directory = Path(os.path.abspath(path)).parent
    if directory.name in _CLIENT_DIRECTORIES:
        directory = directory.parent
    entries: list[dict[str, Any]] = []
    for name, settings in _find_servers(data).items():
        try:
            if not is_object(settings):
                raise ValueError("its settings are not an object")
            if settings.get("disabled") is not True and settings.get("enabled") is not False:
                entries.append(_convert_server(name, settings, directory, root))
                McpServer.model_validate(entries[-1])
        except ValueError as error:
            reason = (
                error.errors()[0]["msg"].removeprefix("Value error, ") if isinstance(error, ValidationError) else error
            )
            raise UsageError(f"{format_path(path)}: the server '{name}' cannot be used: {reason}") from None
    if not entries:
        raise UsageError(f"{format_path(path)} has no enabled server; add one under 'mcpServers'")
    return entries


def _find_servers(data: Any) -> dict[str, Any]:
    if not is_object(data):
        return {}
    for key in _SERVER_MAP_KEYS:
        if is_object(servers := data.get(key)):
            return servers
    # A Claude Code plug-in's file has the servers at its top level.
    return {name: value for name, value in data.items() if is_object(value) and value.keys() & {"command", *_URL_KEYS}}


def _convert_server(name: str, settings: dict[str, Any], directory: Path, root: Path) -> dict[str, Any]:
    """Return the `mcp` entry for a server of the client whose project is `directory`."""

    def convert_text(value: Any) -> str:
        text = _PROJECT_VARIABLE.sub(lambda _: format_server_path(directory, root), as_text(value))
        return _PREFIXED_VARIABLE.sub(_convert_variable, text).replace("${userHome}", "${HOME}")

    def convert_mapping(key: str) -> dict[str, str]:
        values: Any = settings.get(key) or {}
        if not is_object(values):
            raise ValueError(f"'{key}' is not an object")
        return {name: convert_text(value) for name, value in values.items() if value is not None}

    entry: dict[str, Any] = {"name": re.sub(r"[^A-Za-z0-9_-]+", "-", name).strip("_-") or "server"}
    transport = settings.get("type")
    if transport in ("ws", "websocket"):
        raise ValueError(f"its type '{transport}' is not supported; use stdio, http or sse")
    if url := next((settings[key] for key in _URL_KEYS if settings.get(key)), None):
        entry |= {"url": convert_text(url), "headers": convert_mapping("headers")}
        entry["transport"] = "sse" if transport == "sse" else None
        return {key: value for key, value in entry.items() if value}

    if "envFile" in settings:
        raise ValueError("'envFile' is not read; list its variables under 'env', as ${NAME}")
    arguments: Any = settings.get("args") or []
    if not (isinstance(settings.get("command"), str) and is_list(arguments)):
        raise ValueError("it needs a 'url', or a string 'command' with a list of 'args'")
    working_directory = directory / _PROJECT_VARIABLE.sub(".", str(settings.get("cwd") or ""))

    def convert_argument(value: Any) -> str:
        text = convert_text(value)
        return resolve_server_path(text, working_directory, root) or text

    command = settings["command"]
    entry["command"] = convert_argument(command) if "/" in command else convert_text(command)
    entry |= {"args": [convert_argument(argument) for argument in arguments], "env": convert_mapping("env")}
    return {key: value for key, value in entry.items() if value}


def _convert_variable(match: re.Match[str]) -> str:
    """Convert VS Code's `${env:NAME}` to `${NAME}`, and its prompt `${input:api-key}` to `${API_KEY}`."""
    name = match[2] if match[1] == "env" else re.sub(r"\W", "_", match[2]).upper()
    return f"${{{name}}}"


def resolve_server_path(argument: str, directory: Path, root: Path) -> str | None:
    """Return `argument` as a path that is valid in a trial's workspace, or None if it is not an existing path.

    Args:
        argument: A word of a server's command line.
        directory: The directory that a relative path starts from.
        root: The project directory.
    """
    path = os.path.abspath(os.path.join(directory, os.path.expanduser(argument)))
    has_path_syntax = "/" in argument or argument in (".", "..")
    exists = os.path.exists(path) if has_path_syntax else os.path.isfile(path)
    return format_server_path(Path(path), root) if exists else None


def format_server_path(path: Path, root: Path) -> str:
    """Return the absolute `path` relative to `{{root}}` if it is inside `root`, and otherwise unchanged."""
    return os.path.normpath("{{root}}/" + os.path.relpath(path, root)) if path.is_relative_to(root) else str(path)
