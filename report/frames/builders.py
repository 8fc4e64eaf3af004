"""Data frames with one row for each trial, score or tool call. An empty frame has the same columns and dtypes."""

import sys
from collections.abc import Callable, Iterable
from typing import Any, Unpack

lazy import pandas as pd

from ...backend.storage import Store
from ...backend.system.extras import build_missing_extra_error
from ...contract import VERDICTS, RunSummary
from ...contract.events import Event
from ..data.rows import (
    CALL_COLUMNS,
    SCORE_COLUMNS,
    TIME_DTYPE,
    TRIAL_COLUMNS,
    VERDICT_DTYPE,
    Columns,
    Row,
    iter_call_rows,
    iter_score_rows,
    iter_trial_rows,
)
from ..data.run_selection import RunQuery, select_runs


def trials(suite: str | None = None, **query: Unpack[RunQuery]) -> pd.DataFrame:
    """Return one row for the last attempt of each trial.

    `passed` is missing for an inconclusive trial, so the mean of that column is the pass rate.

    Args:
        suite: The name of a suite. None means all suites.
        **query: Filters on runs: `run` (an id or "latest"), `since` ("7d", a date or a timedelta), `series`,
            `rehearsals` (whether to include rehearsals and replays) and `root` (the project's directory).
    """
    return _build_frame(TRIAL_COLUMNS, lambda summary, _: iter_trial_rows(summary), suite, query)


def scores(suite: str | None = None, **query: Unpack[RunQuery]) -> pd.DataFrame:
    """Return one row for each score that is sent to Langfuse, with a number in `value` or text in `label`.

    `suite` and `query` are as for `trials`.
    """
    return _build_frame(SCORE_COLUMNS, lambda summary, _: iter_score_rows(summary), suite, query)


def tool_calls(suite: str | None = None, **query: Unpack[RunQuery]) -> pd.DataFrame:
    """Return one row for each tool call, with its complete input and output.

    `suite` and `query` are as for `trials`.
    """
    return _build_frame(CALL_COLUMNS, iter_call_rows, suite, query)


def _build_frame(
    columns: Columns, iter_rows: Callable[[RunSummary, Store], Iterable[Row]], suite: str | None, query: RunQuery
) -> pd.DataFrame:
    try:
        frame_class = pd.DataFrame  # The first use of `pd` imports it.
    except ImportError:
        raise build_missing_extra_error("notebook", "pandas", "a data frame") from None
    with select_runs(suite, on_event=_print_event, **query) as (store, runs):
        rows = [row for run in runs for row in iter_rows(store.load_summary(run), store)]
    return frame_class({name: _build_series([row.get(name) for row in rows], dtype) for name, dtype in columns.items()})


def _build_series(values: list[Any], dtype: Any) -> Any:
    if dtype == TIME_DTYPE:
        return pd.to_datetime(pd.Series(values, dtype="Int64"), unit="ms", utc=True).astype(dtype)
    if dtype == VERDICT_DTYPE:
        return pd.Series(values, dtype=pd.CategoricalDtype(list(VERDICTS)))
    return pd.Series(values, dtype=dtype)


def _print_event(event: Event) -> None:
    print(event, file=sys.stderr)
