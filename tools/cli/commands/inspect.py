"""`evals inspect`."""

from typing import Annotated

from typer import Option

from ... import api
from ...terminal import print_json, print_stdout
from ..options import AsJson, Root, SuiteName
lazy from ..output.inspection import format_inspection


def inspect_tools(
    suite: SuiteName = None,
    mcp: Annotated[
        str | None,
        Option(metavar="TARGET", description="Instead of a suite: a server's command or URL, or an .mcp.json file."),
    ] = None,
    headers: Annotated[
        list[str] | None, Option("--header", metavar="'NAME: VALUE'", description="An HTTP header for --mcp URL.")
    ] = None,
    agents: Annotated[
        list[str] | None,
        Option("--agent", metavar="KIND", description="An agent CLI to start. Default: all that are installed."),
    ] = None,
    root: Root = None,
    as_json: AsJson = False,
) -> int:
    """Show what each agent's model sees of your MCP tools. Needs no key, and calls no tool."""
    inspection = api.inspect_tools(suite, mcp=mcp, headers=headers or (), agents=agents or (), root=root)
    if as_json:
        print_json(inspection.model_dump())
    else:
        print_stdout(format_inspection(inspection))
    return inspection.exit_code
