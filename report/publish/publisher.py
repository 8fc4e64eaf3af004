"""Publication of a report's page as a dated copy and as the latest page of its series."""

import re
from dataclasses import dataclass, field

from ...backend.storage import MAIN_SERIES, Store
from ...contract import Run, RunSummary, hash_bytes
from ..formats.common import get_start_time
from .base import PublishError, PublishTarget

_MAX_NAME_LENGTH = 80


@dataclass(slots=True)
class Publication:
    """The outcome of publishing a page."""

    locations: list[str] = field(default_factory=list[str])
    """The path or URL of the dated copy, and then of the latest page."""
    latest_kept: str | None = None
    """The reason why the latest page was not replaced, if it was not."""
    failure: str | None = None
    """The error message, if a write failed."""


def publish_page(page: str, summary: RunSummary, store: Store, target: PublishTarget) -> Publication:
    """Write a dated copy of a page, and replace the latest page if the run is its series' newest complete live run.

    Args:
        page: The HTML to publish.
        summary: The summary of the run that the page reports.
        store: The store in which to look for newer runs.
        target: The destination.
    """
    publication = Publication(latest_kept=_find_reason_to_keep_latest(store, summary))
    file_names = [_build_dated_file_name(summary.run)]
    if not publication.latest_kept:
        file_names.append(_build_latest_file_name(summary.run))
    for file_name in file_names:
        try:
            publication.locations.append(target.write_page(file_name, page.encode()))
        except PublishError as error:
            publication.failure = f"{file_name} was not published: {error}"
            break
    return publication


def sanitize_name(name: str) -> str:
    """Return a form of `name` that is valid in a file name, a URL and an Apify key. Distinct names stay distinct."""
    sanitized = re.sub(r"[^A-Za-z0-9_.-]+", "-", name)[:_MAX_NAME_LENGTH]
    return name if sanitized == name else f"{sanitized}-{hash_bytes(name.encode())[:6]}"


def _build_latest_file_name(run: Run) -> str:
    """Each series has its own latest page, so that a pull request never replaces the page of `main`."""
    parts = [sanitize_name(run.suite), "latest"]
    if run.series != MAIN_SERIES:
        parts.append(sanitize_name(run.series))
    return f"{'-'.join(parts)}.html"


def _build_dated_file_name(run: Run) -> str:
    start_time = get_start_time(run)
    id_without_date = run.id.removeprefix(f"{start_time:%Y%m%d}-")
    parts = [sanitize_name(run.suite), f"{start_time:%Y-%m-%d}", sanitize_name(id_without_date)]
    if run.rehearsal:
        parts.append("rehearsal")
    if run.replayed:
        parts.append("replay")
    return f"{'-'.join(parts)}.html"


def _find_reason_to_keep_latest(store: Store, summary: RunSummary) -> str | None:
    run = summary.run
    if description := _describe_ineligibility(summary):
        return f"this run is {description}"
    for newer_run in store.iter_runs(run.suite):
        if newer_run.id == run.id:
            break
        if newer_run.series == run.series and not _describe_ineligibility(store.load_summary(newer_run)):
            return f"run {newer_run.id} is newer"
    return None


def _describe_ineligibility(summary: RunSummary) -> str | None:
    """Return what keeps the run of `summary` from being the latest page, or None if it is eligible."""
    run = summary.run
    if run.rehearsal:
        return "a rehearsal"
    if run.replayed:
        return "a replay"
    if run.imported:
        return "imported"
    if not run.is_full:
        return "filtered"
    if summary.not_run:
        return "unfinished"
    return None
