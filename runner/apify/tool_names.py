"""Converts between an Actor's name and the name of its tool on Apify's MCP server."""

import re

from ...contract import hash_bytes

_MAX_NAME_LENGTH = 64
_HASH_LENGTH = 4
_HASH_SUFFIX = re.compile(rf"-[0-9a-f]{{{_HASH_LENGTH}}}$")


def build_tool_name(actor: str) -> str:
    """Return the tool name of `actor`, which is `username/name` or `username~name`."""
    full_name = actor.replace("~", "/", 1)
    username, _, name = full_name.partition("/")
    tool_name = f"{username.replace('.', '-dot-')}--{name}"
    if len(tool_name) <= _MAX_NAME_LENGTH:
        return tool_name
    return f"{tool_name[: _MAX_NAME_LENGTH - _HASH_LENGTH - 1]}-{hash_bytes(full_name.encode())[:_HASH_LENGTH]}"


def find_actor_name(tool_name: str, subject: str | None = None) -> str | None:
    """Return the Actor whose tool is `tool_name`. A truncated name gives None, unless it is that of `subject`."""
    if subject and build_tool_name(subject) == tool_name:
        return subject.replace("~", "/", 1)
    if len(tool_name) == _MAX_NAME_LENGTH and _HASH_SUFFIX.search(tool_name):
        return None
    username, _, name = tool_name.partition("--")
    return f"{username.replace('-dot-', '.')}/{name}"
