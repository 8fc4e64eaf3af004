"""Selection of stored runs by suite, id, age and series, for data frames and exports."""

import re
from collections.abc import Generator
from contextlib import contextmanager
from datetime import UTC, date, datetime, time, timedelta
from typing import TypedDict

from ...backend.langfuse import is_langfuse_configured, open_run, pull_suite
from ...backend.project import Project
from ...backend.storage import FOLLOW_UP_SUFFIX, Store
from ...backend.system.paths import StrPath
from ...contract import Run, UsageError, suggest_name
from ...contract.events import EventHandler, ignore_event

type Since = str | date | timedelta
"""A point in time: an age such as `7d`, an ISO date or time, or a `date`, `datetime` or `timedelta`."""

_AGE_PATTERN = re.compile(r"(?P<count>\d{1,5}) ?(?P<unit>[hdw])")
_HOURS_BY_UNIT = {"h": 1, "d": 24, "w": 168}


class RunQuery(TypedDict, total=False):
    """The keyword arguments of `select_runs` that the data frame functions accept."""

    run: str | None
    since: Since | None
    series: str | None
    rehearsals: bool | None
    root: StrPath | None


@contextmanager
def select_runs(
    suite: str | None = None,
    *,
    run: str | None = None,
    since: Since | None = None,
    series: str | None = None,
    rehearsals: bool | None = None,
    follow_ups: bool = False,
    root: StrPath | None = None,
    on_event: EventHandler = ignore_event,
) -> Generator[tuple[Store, list[Run]]]:
    """Yield the project's store and the matching runs, oldest first, after pulling from Langfuse.

    Args:
        suite: The name of a suite. None means all suites.
        run: A run id, or `latest`. None means all runs.
        since: The earliest start time. A time without a zone is in UTC.
        series: The name of a series. None means all series.
        rehearsals: Whether to include rehearsals and replays. By default they are included only if no live run matches.
        follow_ups: Whether to include the follow-up runs of baseline checks when neither `run` nor `series` is set.
        root: The project's directory. By default it is found from the working directory.
        on_event: Receives progress events.

    Raises:
        UsageError: `suite` or `run` does not exist, or `since` is invalid.
    """
    since_ms = None if since is None else _to_epoch_ms(since)
    is_latest_in_series = run == "latest" and series is not None
    with _open_candidates(Project.find(root), suite, None if is_latest_in_series else run, on_event) as (store, runs):
        if since_ms is not None:
            runs = [candidate for candidate in runs if candidate.started_at >= since_ms]
        if series is not None:
            runs = [candidate for candidate in runs if candidate.series == series]
        if not (follow_ups or run or series):
            # A follow-up run repeats scenarios because they failed, so including it would bias every rate downwards.
            runs = [candidate for candidate in runs if not candidate.series.endswith(FOLLOW_UP_SUFFIX)]
        if is_latest_in_series:
            runs = runs[-1:]
        live_runs = [candidate for candidate in runs if not (candidate.rehearsal or candidate.replayed)]
        if rehearsals is None:
            rehearsals = not live_runs
        yield store, runs if rehearsals else live_runs


@contextmanager
def _open_candidates(
    project: Project, suite: str | None, run_name: str | None, on_event: EventHandler
) -> Generator[tuple[Store, list[Run]]]:
    if run_name:
        with open_run(project, run_name, suite=suite, on_event=on_event) as (store, run):
            if suite and run.suite != suite:
                raise UsageError(f"run {run.id} belongs to the suite '{run.suite}', not '{suite}'; name only the run")
            yield store, [run]
        return
    with Store(project.data_directory, create=is_langfuse_configured()) as store:
        pull_suite(store, suite, on_event)
        runs = list(store.iter_runs(suite))[::-1]
        if suite and not runs and suite not in project.list_suites():
            known_suites = {*project.list_suites(), *(run.suite for run in store.iter_runs())}
            raise UsageError(f"there is no suite '{suite}'; {suggest_name(suite, known_suites)}")
        yield store, runs


def _to_epoch_ms(since: object) -> float:
    value = _parse_since(since) if isinstance(since, str) else since
    if isinstance(value, timedelta):
        return (datetime.now(UTC).timestamp() - value.total_seconds()) * 1000
    if not isinstance(value, date):
        raise UsageError(f"since {since!r} is not a time; give an age such as 12h, 7d or 4w, or a date as 2026-01-31")
    if not isinstance(value, datetime):
        value = datetime.combine(value, time())
    return value.replace(tzinfo=value.tzinfo or UTC).timestamp() * 1000


def _parse_since(text: str) -> timedelta | datetime | None:
    if age := _AGE_PATTERN.fullmatch(text):
        return timedelta(hours=int(age["count"]) * _HOURS_BY_UNIT[age["unit"]])
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return None
