"""What the fake Langfuse's endpoints share: replies, validation, time formats, pagination and ingestion lag."""

import base64
import json
import math
import re
import time
from collections import deque
from dataclasses import dataclass, field
from datetime import UTC, datetime

PROJECT_ID = "stand-in-project"  # The golden Langfuse requests contain this id.
MAX_SAFE_INTEGER = 2**53 - 1


@dataclass
class Reply:
    """An HTTP response. A str body is sent as plain text, bytes unchanged, and anything else as JSON."""

    status: int
    body: object = field(default_factory=dict)
    headers: dict = field(default_factory=dict)


class HttpError(Exception):
    """Raised by an endpoint to send an error response."""

    def __init__(self, status, body, headers=None):
        super().__init__(status, body)
        self.reply = Reply(status, body, headers or {})


class SchemaError(HttpError):
    """The request's field `name` violates the endpoint's schema."""

    def __init__(self, name, message):
        self.detail = {"code": "custom", "path": [name] if name else [], "message": f"{name} {message}".strip()}
        super().__init__(400, {"message": "The request is not valid", "error": [self.detail]})


class BadRequestError(HttpError):
    """The request fits the schema but cannot be executed."""

    def __init__(self, message):
        super().__init__(400, {"message": message, "error": "InvalidRequestError"})


class NotFoundError(HttpError):
    """The resource with `description` does not exist."""

    def __init__(self, description):
        super().__init__(404, {"message": f"There is no {description}", "error": "LangfuseNotFoundError"})


def require_valid(condition, name, message):
    """Raise a `SchemaError` for the field `name` unless `condition` is true."""
    if not condition:
        raise SchemaError(name, message)


def get_object_body(request):
    require_valid(isinstance(request.body, dict), "", "the body must be an object")
    return request.body


def is_number(value):
    return isinstance(value, int | float) and not isinstance(value, bool)


def is_text(value, min_length=1, max_length=math.inf):
    """Return whether `value` is a string within the limits, measured in UTF-16 code units as in JavaScript."""
    return isinstance(value, str) and min_length <= len(value.encode("utf-16-le", "surrogatepass")) // 2 <= max_length


def format_time(value):
    return value.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def normalize_time(text, name):
    """Validate the time `text` in the field `name`, and return its canonical form, which sorts as a string."""
    try:
        value = datetime.fromisoformat(text)
    except TypeError, ValueError:
        value = None
    require_valid(value and value.tzinfo, name, "must be an ISO time with an offset")
    return format_time(value)


def filter_by_time(rows, column, query, start_parameter, end_parameter):
    """Return the `rows` whose `column` is in the half-open range that the two parameters of `query` give."""
    if start_parameter in query:
        start = normalize_time(query[start_parameter], start_parameter)
        rows = [row for row in rows if row[column] >= start]
    if end_parameter in query:
        end = normalize_time(query[end_parameter], end_parameter)
        rows = [row for row in rows if row[column] < end]
    return rows


def parse_comma_list(query, name, default=""):
    return [part.strip() for part in (query.get(name) or default).split(",") if part.strip()]


def filter_by_values(rows, query, column_by_parameter):
    """Return the `rows` that match every comma-separated list in `query`."""
    for name, column in column_by_parameter.items():
        if allowed_values := set(parse_comma_list(query, name)):
            rows = [row for row in rows if row.get(column) in allowed_values]
    return rows


def parse_field_groups(query, known_groups, default=""):
    groups = parse_comma_list(query, "fields", default)
    require_valid(set(groups) <= set(known_groups), "fields", f"must be among {sorted(known_groups)}")
    return groups


def parse_positive_integer(query, name, default, max_value=math.inf):
    text = query.get(name) or str(default)
    require_valid(text.isdecimal() and 1 <= int(text) <= max_value, name, f"must be from 1 to {max_value}")
    return int(text)


def select_fields(row, names):
    return {name: row.get(name) for name in names}


def normalize_environment(name):
    """Return `name` if it is a valid environment name, and otherwise `default`."""
    return name if isinstance(name, str) and re.fullmatch(r"(?!langfuse)[a-z0-9_-]{1,40}", name) else "default"


def _parse_float(text):
    number = float(text)
    if not math.isfinite(number):
        raise ValueError(text)
    return int(number) if number.is_integer() and abs(number) <= MAX_SAFE_INTEGER else number


def _parse_integer(text):
    return int(text) if abs(int(text)) <= MAX_SAFE_INTEGER else float(text)


def parse_json(text):
    """Parse `text` as JavaScript does: 1.0 equals 1, large integers lose precision, and NaN is an error."""
    return json.loads(text, parse_float=_parse_float, parse_int=_parse_integer, parse_constant=_parse_float)


def parse_if_json(value):
    """Parse a string that happens to be JSON, as the server does, unless it is a number that would lose precision."""
    if not isinstance(value, str):
        return value
    try:
        parsed = parse_json(value)
    except ValueError:
        return value
    return value if is_number(parsed) and abs(parsed) > MAX_SAFE_INTEGER else parsed


def to_text(value):
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def remove_duplicates(rows, key_columns):
    """Return the last of the `rows` for each value of `key_columns`."""
    return list({tuple(row[column] for column in key_columns): row for row in rows}.values())


def paginate_by_number(rows, query):
    """Return the response body for the page of `rows` that `query` requests."""
    page = parse_positive_integer(query, "page", 1)
    limit = parse_positive_integer(query, "limit", 50, 100)
    meta = {"page": page, "limit": limit, "totalItems": len(rows), "totalPages": math.ceil(len(rows) / limit)}
    return {"data": rows[(page - 1) * limit : page * limit], "meta": meta}


def paginate_by_cursor(rows, query, sort_columns, max_limit=100, distinct=None):
    """Return one page of `rows` in descending order of `sort_columns`, and the response's `meta`.

    The cursor is a sort key, so rows written between requests shift no others. `distinct` names the columns by which
    duplicates are removed.
    """
    limit = parse_positive_integer(query, "limit", 50, max_limit)

    def get_sort_key(row):
        return [row[column] for column in sort_columns]

    if query.get("cursor"):
        try:
            last_key = json.loads(base64.urlsafe_b64decode(query["cursor"]))
            rows = [row for row in rows if get_sort_key(row) < last_key]
        except TypeError, ValueError:
            raise BadRequestError("The cursor cannot be read") from None
    # Duplicates are removed after the cursor is applied, so a copy with an earlier time can appear on a later page.
    if distinct:
        rows = remove_duplicates(rows, distinct)
    rows = sorted(rows, key=get_sort_key, reverse=True)
    if len(rows) <= limit:
        return rows, {}
    cursor = base64.urlsafe_b64encode(json.dumps(get_sort_key(rows[limit - 1])).encode()).decode()
    return rows[:limit], {"cursor": cursor}


class IngestionQueue:
    """Writes that were acknowledged but are not readable yet."""

    def __init__(self):
        self._entries = deque()

    def add_write(self, write, lag_seconds):
        self._entries.append((time.monotonic() + lag_seconds, write))

    def list_writes(self):
        return [write for _, write in self._entries]

    def pop_writes(self, *, ignore_lag=False):
        """Remove and yield the writes whose lag has passed, in order."""
        while self._entries and (ignore_lag or self._entries[0][0] <= time.monotonic()):
            yield self._entries.popleft()[1]
