"""`evals sync`, `evals push` and `evals pull`."""

from typing import Annotated

from typer import Argument, Option

from ... import api
from ...terminal import print_json, print_stderr, print_stdout
from ..options import AsJson, Root
lazy from ....contract import ExitCode
lazy from ....contract.formatting import format_count

OptionalRun = Annotated[str | None, Argument(metavar="[RUN]", description="A run id, or latest. Default: every run.")]


def sync_suites(
    suite: Annotated[
        str | None, Option(metavar="NAME", description="The suite. Default: all of the project's suites.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", description="Print the changes without making them.")] = False,
    root: Root = None,
    as_json: AsJson = False,
) -> int:
    """Make Langfuse's datasets and score configs match the suite files."""
    plans = api.sync(suite, dry_run=dry_run, root=root, on_event=print_stderr)
    if as_json:
        datasets = [
            {
                "dataset": plan.dataset,
                "changes": [{"action": verb, "kind": kind, "name": name} for verb, kind, name in plan.iter_actions()],
                "unchanged": plan.items.unchanged,
            }
            for plan in plans
        ]
        print_json({"dry_run": dry_run, "datasets": datasets})
        return 0
    status = "planned" if dry_run else "made"
    for plan in plans:
        actions = list(plan.iter_actions())
        for verb, kind, name in actions:
            print_stdout(f"{verb:<8} {kind} {name}")
        changes = format_count(len(actions), "change")
        print_stdout(f"{plan.dataset}: {changes} {status}, {format_count(plan.items.unchanged, 'item')} unchanged")
    return 0


def push_runs(
    run: OptionalRun = None,
    verify: Annotated[
        bool, Option("--verify", description="Read the results back, and upload again any that the server lost.")
    ] = False,
    root: Root = None,
    as_json: AsJson = False,
) -> int:
    """Upload the results that Langfuse does not have yet."""
    result = api.push(run, verify=verify, root=root, on_event=print_stderr)
    delivered = format_count(len(result.delivered), "run")
    if as_json:
        print_json(result._asdict())
    elif result.undelivered:
        print_stdout(f"{delivered} delivered, {len(result.undelivered):,} still queued.")
    else:
        print_stdout(f"{delivered} delivered. Nothing is left to send.")
    return ExitCode.OK.with_delivery_status(delivered=not result.undelivered)


def pull_runs(
    run: OptionalRun = None,
    suite: Annotated[str | None, Option(metavar="NAME", description="Only this suite's runs.")] = None,
    root: Root = None,
    as_json: AsJson = False,
) -> int:
    """Download runs from Langfuse to the local store."""
    results = api.pull(run, suite=suite, root=root, on_event=print_stderr)
    if as_json:
        print_json({"runs": [result._asdict() for result in results]})
    else:
        added_count = sum(result.added for result in results)
        print_stdout(f"{format_count(added_count, 'new result')} from {format_count(len(results), 'run')}.")
    return ExitCode.OK.with_delivery_status(delivered=not any(result.missing for result in results))
