"""Mutation testing of a suite's checks."""

from collections.abc import Sequence

from ...backend.system.paths import StrPath
from ...runner.audit.suite import Audit, audit_plan
from ...runner.planning.options import RunOptions
from .runs import plan


def audit(
    suite: str | None = None,
    *,
    files: Sequence[StrPath] = (),
    root: StrPath | None = None,
    strict: bool = False,
    owners: Sequence[str] = (),
    subjects: Sequence[str] = (),
    tags: Sequence[str] = (),
    scenarios: Sequence[str] = (),
    limit: int | None = None,
    sandbox: str | None = None,
    live: bool = False,
    concurrency: int | None = None,
    cassettes: StrPath | None = None,
) -> Audit:
    """Mutate a passing trace of each scenario and report the mutations that its checks miss, like `evals audit`.

    Needs no model or key, and stores nothing.

    Args:
        suite: The suite's name. Defaults to the suite of `files`, or to the project's only suite.
        files: Scenario files, directories of them, or a profile.
        root: The project directory.
        strict: Make `exit_code` 1 for any surviving mutation or brittle check.
        owners: Audit only the scenarios in these owners' directories.
        subjects: Audit only the scenarios of these subjects.
        tags: Audit only the scenarios with these tags.
        scenarios: Audit only the scenarios that match these ids or globs.
        limit: Audit only the first `limit` scenarios.
        sandbox: As for `run`.
        live: Run solutions with real servers, secrets and the network, instead of confined.
        concurrency: The maximum number of solutions that run concurrently.
        cassettes: The cassette directory. Defaults to `cassettes/` in the project.
    """
    options = RunOptions(
        suite=suite,
        files=files,
        root=root,
        owners=owners,
        subjects=subjects,
        tags=tags,
        scenarios=scenarios,
        limit=limit,
        sandbox=sandbox,
        live=live,
        concurrency=concurrency,
        no_judge=True,
    )
    return audit_plan(plan(options, dry_run=True), cassettes=cassettes, strict=strict)
