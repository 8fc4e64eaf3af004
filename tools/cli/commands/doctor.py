"""`evals doctor`."""

from typing import Annotated

from typer import Option

from ... import api
from ...terminal import print_json, print_stdout
from ..options import Agents, AsJson, Root


def check_environment(
    suite: Annotated[
        str | None, Option(metavar="NAME", description="Run this suite's preflight checks, and exit 3 if they fail.")
    ] = None,
    agents: Agents = None,
    root: Root = None,
    as_json: AsJson = False,
) -> int:
    """Check this machine for agent programs, API keys, a sandbox and Langfuse."""
    report = api.check_environment(suite, agents=agents or (), root=root)
    if as_json:
        print_json({"findings": [finding._asdict() for finding in report.findings]})
    else:
        for finding in report.findings:
            status = "ok" if finding.ok else "missing"
            print_stdout(f"{status:<8} {finding.name}: {finding.detail}")
    return report.exit_code
