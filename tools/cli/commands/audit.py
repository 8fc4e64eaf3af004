"""`evals audit`."""

from typing import Annotated

from typer import Option

from ... import api
from ...terminal import print_json, print_stdout
from ..options import AsJson, Cassettes, Files, Owners, Root, ScenarioLimit, Scenarios, Subjects, SuiteName, Tags
lazy from ..output.audit import format_audit


def audit_suite(
    files: Files = None,
    suite: SuiteName = None,
    owners: Owners = None,
    subjects: Subjects = None,
    tags: Tags = None,
    scenarios: Scenarios = None,
    limit: ScenarioLimit = None,
    strict: Annotated[
        bool, Option("--strict", description="Exit 1 for any surviving mutation or brittle check.")
    ] = False,
    sandbox: Annotated[str | None, Option(metavar="KIND", description="As for run.")] = None,
    live: Annotated[
        bool, Option("--live", description="Run solutions with real servers, secrets and the network.")
    ] = False,
    cassettes: Cassettes = None,
    root: Root = None,
    as_json: AsJson = False,
) -> int:
    """Mutate passing traces to find checks that miss bad work. Needs no model or key."""
    audit = api.audit(
        suite,
        files=files or (),
        root=root,
        strict=strict,
        owners=owners or (),
        subjects=subjects or (),
        tags=tags or (),
        scenarios=scenarios or (),
        limit=limit,
        sandbox=sandbox,
        live=live,
        cassettes=cassettes,
    )
    if as_json:
        print_json(audit.to_data())
    else:
        print_stdout(format_audit(audit))
    return audit.exit_code
