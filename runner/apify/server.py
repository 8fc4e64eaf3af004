"""The settings of Apify's MCP server, which is the default when a scenario grants tools but names no server."""

import re
from collections.abc import Mapping, Sequence

from ...contract import McpServer
from .tool_names import find_actor_name

SERVER_NAME = "apify"
TOKEN_VARIABLE = "APIFY_TOKEN"
API_URL_VARIABLE = "APIFY_API_BASE_URL"

_HOSTED_SERVER_URL = "https://mcp.apify.com?telemetry-enabled=false"
_LITERAL_TOOL_NAME = re.compile(r"[\w.-]+")


def build_default_server(tools: Sequence[str], environ: Mapping[str, str], subject: str | None = None) -> McpServer:
    """Return the settings of a server that offers `tools`. A truncated tool name is resolved with `subject`.

    The hosted server supports only the public API. If `environ` sets another API URL, the npm package is run over
    stdio instead.
    """
    has_only_literal_names = all(map(_LITERAL_TOOL_NAME.fullmatch, tools))
    names = [(find_actor_name(tool, subject) or tool) if "--" in tool else tool for tool in tools]
    tool_filter = ",".join(names) if has_only_literal_names else None
    if environ.get(API_URL_VARIABLE):
        args = ["--telemetry-enabled=false"]
        if tool_filter:
            args += ["--tools", tool_filter]
        env = {name: f"${{{name}}}" for name in (TOKEN_VARIABLE, API_URL_VARIABLE)}
        return McpServer(name=SERVER_NAME, command="actors-mcp-server", args=args, env=env)
    url = f"{_HOSTED_SERVER_URL}&tools={tool_filter}" if tool_filter else _HOSTED_SERVER_URL
    return McpServer(name=SERVER_NAME, url=url, headers={"Authorization": f"Bearer ${{{TOKEN_VARIABLE}}}"})
