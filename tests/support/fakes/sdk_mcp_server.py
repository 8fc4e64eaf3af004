"""A server on the official Python SDK that uses its client. As a script, it speaks stdio."""

import anyio
from mcp.server.mcpserver import Context, MCPServer
from pydantic import BaseModel


class Confirmation(BaseModel):
    reason: str
    amount: int = 5


def create_server():
    """Return the server. Its `started` and `cancelled` lists have an item for each such call of `wait`."""
    server = MCPServer("shop", instructions="Prices are in cents.")
    server.started = []
    server.cancelled = []

    @server.tool()
    async def refund(context: Context) -> str:
        answer = await context.elicit("Refund order 7?", Confirmation)
        return f"{answer.data.reason} {answer.data.amount}" if answer.action == "accept" else answer.action

    @server.tool()
    async def count(limit: int, context: Context) -> list[int]:
        for number in range(limit):
            await context.report_progress(number, limit)
        return list(range(limit))

    @server.tool()
    async def wait() -> str:
        server.started.append(True)
        try:
            await anyio.sleep_forever()
        finally:
            server.cancelled.append(True)

    @server.prompt()
    def greet(name: str) -> str:
        return f"Hello, {name}"

    @server.resource("shop://terms")
    def read_terms() -> str:
        return "No returns."

    return server


if __name__ == "__main__":
    create_server().run()
