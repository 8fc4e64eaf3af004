"""`evals init`, `evals validate`, `evals list` and `evals schema`."""

from typing import Annotated
lazy import json

from typer import Argument, Option

from ... import api
from ...terminal import print_json, print_stderr, print_stdout
from ..options import AsJson, Files, Root, SuiteName
lazy from ....backend.system.paths import format_path
lazy from ....contract.formatting import format_count
lazy from ..output.listing import format_listing


def init_suite(
    name: Annotated[str, Argument(metavar="NAME", description="The new suite's name.")] = "example",
    template: Annotated[
        str | None,
        Option(metavar="KIND", description="agent (a task; the default), cli (a smoke test) or http (a health check)."),
    ] = None,
    from_mcp: Annotated[
        str | None,
        Option(
            metavar="COMMAND-URL-OR-FILE", description="Draft a scenario for each tool of an MCP server or .mcp.json."
        ),
    ] = None,
    headers: Annotated[
        list[str] | None,
        Option("--header", metavar="'NAME: VALUE'", description="An HTTP header for the URL of --from-mcp."),
    ] = None,
    from_cli: Annotated[
        str | None, Option(metavar="PROGRAM", description="Draft a scenario for each subcommand in a program's --help.")
    ] = None,
    suite: Annotated[str | None, Option("--suite", hidden=True)] = None,
    root: Root = None,
    as_json: AsJson = False,
) -> int:
    """Create a suite from a template, an MCP server's tools or a program's help."""
    result = api.init_suite(
        suite or name, template=template, from_mcp=from_mcp, headers=headers or (), from_cli=from_cli, root=root
    )
    for note in result.notes:
        print_stderr(note)
    if as_json:
        print_json({"suite": result.suite, "files": [str(path) for path in result.files]})
        return 0
    for path in result.files:
        print_stdout(f"Wrote {format_path(path)}")
    first_step = "edit the prompts and checks, then " if result.notes else ""
    print_stdout(f"Next: {first_step}evals run --suite {result.suite}")
    return 0


def validate_suites(files: Files = None, suite: SuiteName = None, root: Root = None, as_json: AsJson = False) -> int:
    """Check suite files for errors. With no arguments, check all of the project's suites."""
    suites, warnings = api.validate(suite, files=files or (), root=root)
    for warning in warnings:
        print_stderr(f"warning: {warning}")
    if as_json:
        counts = [{"suite": loaded.name, "scenarios": len(loaded.tasks)} for loaded in suites]
        print_json({"suites": counts, "warnings": warnings})
        return 0
    for loaded in suites:
        print_stdout(f"{loaded.name}: valid, {format_count(len(loaded.tasks), 'scenario')}")
    return 0


def list_project(
    suite: Annotated[str | None, Option(metavar="NAME", description="List this suite's scenarios and runs.")] = None,
    limit: Annotated[int, Option(metavar="N", ge=0, description="The maximum number of runs, newest first.")] = 10,
    root: Root = None,
    as_json: AsJson = False,
) -> int:
    """List suites and runs."""
    listing = api.list_project(suite, limit=limit, root=root)
    if as_json:
        print_json(listing.to_document())
    else:
        print_stdout(format_listing(listing, include_scenarios=bool(suite)))
    return 0


def print_schema(name: Annotated[str, Argument(metavar="NAME", description="profile, scenarios or trace.")]) -> int:
    """Print a JSON Schema, for editors and other programs."""
    print(json.dumps(api.get_schema(name), indent=2))
    return 0
