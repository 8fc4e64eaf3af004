"""A run as CSV, with the columns of the `trials` data frame."""

import csv
import io
import re

from ...contract import RunSummary
from ...contract.formatting import escape_unprintable
from ..data.rows import TRIAL_COLUMNS, iter_trial_rows
from .common import get_start_time

# Matches at the start of every line, because a spreadsheet that expects semicolons splits a cell at its line breaks.
_FORMULA_START = re.compile(r"(?m)^(?=[^\S\n]*[=+\-@\uff1d\uff0b\uff0d\uff20])")


def render_csv(summary: RunSummary) -> str:
    """Return one CSV row for each trial in `summary`, escaped so that a spreadsheet evaluates no cell as a formula."""
    output = io.StringIO()
    writer = csv.DictWriter(output, TRIAL_COLUMNS, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writeheader()
    started_at = get_start_time(summary.run).isoformat(timespec="seconds")
    for row in iter_trial_rows(summary):
        row["started_at"] = started_at
        writer.writerow({name: _format_cell(value) for name, value in row.items()})
    return output.getvalue()


def _format_cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return _FORMULA_START.sub("'", escape_unprintable(value))
    return value
