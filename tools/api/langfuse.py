"""Synchronizes suites and runs with Langfuse."""

import os
from collections.abc import Iterable
from contextlib import ExitStack
from typing import NamedTuple

from ...backend import Project, Redactor, Store, create_langfuse_client
from ...backend.langfuse.client import LangfuseClient
from ...backend.langfuse.export.push import push_run
from ...backend.langfuse.pull import PullResult, find_latest_run, pull_all_runs, pull_run
from ...backend.langfuse.sync import SyncPlan, apply_sync, plan_sync
from ...backend.redaction import find_secrets
from ...backend.system.paths import StrPath
from ...contract import UsageError
from ...contract.events import EventHandler, LockedRunSkipped, SyncStarted, UploadStarted, ignore_event
lazy from .suites import list_default_suites, load_validated_suite


def sync(
    suite: str | None = None,
    *,
    dry_run: bool = False,
    root: StrPath | None = None,
    on_event: EventHandler = ignore_event,
) -> list[SyncPlan]:
    """Make Langfuse's datasets and score configs match the suite files, like `evals sync`.

    If any suite fails to load, nothing is changed.

    Args:
        suite: The suite's name. Defaults to all of the project's suites.
        dry_run: Compute the changes without making them.
        root: The project directory.
        on_event: Receives progress events.

    Returns:
        The changes for each suite.
    """
    project = Project.find(root)
    names = [suite] if suite else list_default_suites(project)
    suites = [load_validated_suite(project, name) for name in names]
    redactor = Redactor(find_secrets(os.environ))
    sync_plans: list[SyncPlan] = []
    with create_langfuse_client(on_event) as client:
        on_event(SyncStarted(client.url, dry_run))
        for loaded_suite in suites:
            sync_plan = plan_sync(client, loaded_suite, loaded_suite.extend_redactor(redactor))
            if not dry_run:
                apply_sync(client, sync_plan)
            sync_plans.append(sync_plan)
    return sync_plans


class PushResult(NamedTuple):
    """The ids of the runs that `push` completed, and of those that are still queued."""

    delivered: list[str]
    undelivered: list[str]


def push(
    run: str | None = None,
    *,
    verify: bool = False,
    root: StrPath | None = None,
    on_event: EventHandler = ignore_event,
) -> PushResult:
    """Upload the results that Langfuse does not have yet, like `evals push`.

    Args:
        run: A run id or "latest". Defaults to every run.
        verify: Read the results back, and upload again any that the server accepted but lost.
        root: The project directory.
        on_event: Receives progress events.
    """
    result = PushResult([], [])
    with create_langfuse_client(on_event) as client, Store(Project.find(root).data_directory, create=False) as store:
        stored_runs = list(store.expand_shards([store.get_run(run)] if run else store.iter_runs()))
        on_event(UploadStarted(client.url))
        client.connect()
        for stored_run in stored_runs:
            with client.clone() as run_client, ExitStack() as stack:
                try:
                    stack.enter_context(store.lock_run(stored_run.id))
                except UsageError:
                    on_event(LockedRunSkipped(stored_run.id))
                    continue
                is_delivered = push_run(store, run_client, stored_run, on_event, verify=verify)
            if is_delivered:
                result.delivered.append(stored_run.id)
            elif is_delivered is not None:
                result.undelivered.append(stored_run.id)
    return result


def pull(
    run: str | None = None,
    *,
    suite: str | None = None,
    root: StrPath | None = None,
    on_event: EventHandler = ignore_event,
) -> list[PullResult]:
    """Download the results that the local store does not have yet, like `evals pull`.

    Args:
        run: A run id or "latest". Defaults to every run.
        suite: Pull only this suite's runs.
        root: The project directory.
        on_event: Receives progress events.
    """
    results: list[PullResult] = []
    with create_langfuse_client(on_event) as client, Store(Project.find(root).data_directory) as store:
        for result in _pull_runs(store, client, run, suite):
            on_event(result.to_event(client.url))
            results.append(result)
    return results


def _pull_runs(store: Store, client: LangfuseClient, run: str | None, suite: str | None) -> Iterable[PullResult]:
    if run is None:
        return pull_all_runs(store, client, suite)
    run_id = find_latest_run(client, suite) if run == "latest" else run
    result = pull_run(store, client, run_id) if run_id else None
    if result is None:
        raise UsageError(f"there is no run '{run}' at {client.url}; 'evals pull' downloads every run")
    return [result]
