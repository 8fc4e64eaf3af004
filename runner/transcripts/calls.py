"""Tool call conventions that several output formats share."""

import shlex
from typing import Any

from ...contract import MISSING, as_text, is_list, is_object, parse_json
from ...contract.parsing.shell import SHELLS, parse_single_word

UNKNOWN_TOOL_REASON = "the agent has no such tool"
APPROVAL_DENIED_REASON = "the agent's own approval step denied it"
UNREAD_COMMAND_NOTE = "the command of a shell call was not recognized in its input"
_MCP_PREFIX = "mcp__"


def parse_arguments(arguments: Any) -> Any:
    """Parse tool `arguments` that arrive as a JSON string. Invalid JSON from a model is returned unchanged."""
    value = parse_json(arguments) if isinstance(arguments, str) else arguments
    return arguments if value is MISSING else value


def extract_command(tool_input: Any) -> str | None:
    """Return the command line in `tool_input`, the input of a shell tool."""
    if is_object(tool_input) and "command" in tool_input:
        return as_text(tool_input["command"])
    return None


def split_mcp_name(name: str, servers: list[str]) -> tuple[str | None, str]:
    """Split `mcp__SERVER__TOOL` into the server and the tool. The server is None for any other name.

    Args:
        name: The tool's name as the model wrote it.
        servers: Known server names. They resolve the ambiguity when a server name contains `__`.
    """
    if not name.startswith(_MCP_PREFIX):
        return None, name
    qualified_name = name.removeprefix(_MCP_PREFIX)
    matches = (server for server in servers if qualified_name.startswith(f"{server}__"))
    server = next(matches, qualified_name.partition("__")[0])
    return server, qualified_name[len(server) + 2 :] or name


def unwrap_shell_command(command: Any) -> str:
    """Return the command line of `command`, a string or an argv list, without a `bash -lc` wrapper."""
    command_line = shlex.join(command) if is_list(command) else as_text(command)
    program, _, arguments = command_line.partition(" ")
    flag, _, quoted_script = arguments.partition(" ")
    if program.rpartition("/")[2] in SHELLS and flag in ("-c", "-lc"):
        script = parse_single_word(quoted_script)
        if script is not None:
            return script
    return command_line
