"""Profile entries for the minimal MCP server, over stdio or HTTP."""

import sys
from pathlib import Path

from . import minimal_mcp_server
from .http_service import HttpService, build_json_response

SERVER_TOKEN = "made-up-server-token-77c2e0"


def build_stdio_server_spec(*modes, name="small", **env):
    """Return the `mcp` entry for a stdio server called `name`, with the failure `modes` and the variables `env`."""
    return {"name": name, "command": sys.executable, "args": ["-S", minimal_mcp_server.__file__, *modes], "env": env}


class HttpMcpServer(HttpService):
    """Requires `SERVER_TOKEN` as a bearer token. If `outage_status` is set, tool calls get that HTTP status."""

    outage_status = None

    @property
    def spec(self):
        """The profile's `mcp` entry for this server."""
        return {"name": "small", "url": f"{self.url}/mcp", "headers": {"Authorization": "Bearer ${SERVER_TOKEN}"}}

    def respond(self, request):
        if request.headers.get("authorization") != f"Bearer {SERVER_TOKEN}":
            return build_json_response({"error": "unauthorised"}, 401)
        if request.method != "POST":
            return 405, {}, b""
        if self.outage_status and request.body["method"] == "tools/call":
            return self.outage_status, {}, b"try again later"
        if "id" not in request.body:
            return 202, {}, b""
        return build_json_response(minimal_mcp_server.build_response(request.body))


def is_running(pid):
    """Return whether the process `pid` exists and is not a zombie."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False
