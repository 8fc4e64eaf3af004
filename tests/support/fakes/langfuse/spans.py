"""The fake Langfuse's spans, and the experiments that are derived from their attributes."""

import operator
import uuid
from collections import defaultdict
from datetime import datetime, timedelta

from support.fakes.langfuse.otlp import has_lone_surrogate, parse_export
from support.fakes.langfuse.protocol import (
    BadRequestError,
    IngestionQueue,
    filter_by_time,
    filter_by_values,
    format_time,
    normalize_time,
    paginate_by_cursor,
    parse_comma_list,
    parse_field_groups,
    parse_if_json,
    parse_positive_integer,
    remove_duplicates,
    require_valid,
    select_fields,
)

NEWEST_FIRST = ("startTime", "traceId", "id")
SPAN_KEY = ("traceId", "id")
MAX_METADATA_LENGTH = 200
EMBEDDED_SCORE_WINDOW = timedelta(hours=24)
OBSERVATION_FIELDS = {
    "core": "id traceId startTime endTime projectId parentObservationId type latency timeToFirstToken"
    " modelId inputPrice outputPrice totalPrice",
    "basic": "name level statusMessage version environment userId sessionId isRootObservation bookmarked public",
    "time": "completionStartTime createdAt updatedAt",
    "io": "input output",
    "metadata": "metadata",
    "model": "model internalModelId modelParameters",
    "usage": "usageDetails inputUsage outputUsage totalUsage costDetails inputCost outputCost totalCost"
    " usagePricingTierId usagePricingTierName",
    "prompt": "promptId promptName promptVersion",
    "trace_context": "traceName release tags",
}
ITEM_FIELDS = {
    "core": "id traceId startTime endTime level environment experimentId experimentName experimentItemId",
    "dataset": "experimentDatasetId experimentItemVersion",
    "io": "input output expectedOutput",
    "metadata": "metadata",
    "itemMetadata": "experimentItemMetadata",
    "experimentMetadata": "experimentMetadata experimentDescription",
    "scores": "",
}
PARAMETERS = ("traceId", "sessionId", "userId", "name", "type", "level", "version", "parentObservationId")
FILTER_COLUMNS = {
    *PARAMETERS,
    *("id", "environment", "traceName", "tags", "metadata", "startTime", "endTime", "isRootObservation"),
    *("experimentId", "experimentName", "experimentDatasetId"),
}
TEXT_OPERATORS = {"=": operator.eq, "contains": operator.contains, "starts with": str.startswith}
FILTER_TYPES = {
    "string": (str, TEXT_OPERATORS),
    "stringObject": (str, TEXT_OPERATORS),
    "boolean": (bool, {"=": operator.eq, "<>": operator.ne}),
    "datetime": (str, {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}),
    "stringOptions": (
        list,
        {"any of": lambda value, operand: value in operand, "none of": lambda value, operand: value not in operand},
    ),
    "arrayOptions": (
        list,
        {
            "any of": lambda value, operand: bool(operand & set(value)),
            "all of": lambda value, operand: operand <= set(value),
        },
    ),
}


def _parse_filter_clause(clause):
    """Return the column that one `clause` of the `filter` parameter reads, and a predicate on rows."""
    require_valid(isinstance(clause, dict) and clause.get("type") in FILTER_TYPES, "filter", "has an unknown type")
    value_type, operators = FILTER_TYPES[clause["type"]]
    operand = clause.get("value")
    predicate = operators.get(clause.get("operator"))
    require_valid(
        predicate and isinstance(operand, value_type), "filter", f"has a wrong operator or value for {clause['type']}"
    )
    require_valid(operand or clause["type"] != "stringOptions", "filter", "needs at least one option")
    column = "tags" if clause.get("column") == "traceTags" else clause.get("column")
    if column not in FILTER_COLUMNS:
        raise BadRequestError(f"There is no column {column} to filter on")
    if clause["type"] == "datetime":
        operand = normalize_time(operand, "filter")
    if value_type is list:
        operand = set(operand)
    if column == "metadata":
        return column, lambda row: predicate(row["metadata"].get(clause.get("key"), ""), operand)
    return column, lambda row: predicate("" if row[column] is None else row[column], operand)


def _filter_rows(rows, query):
    clauses = parse_if_json(query.get("filter") or "[]")
    require_valid(isinstance(clauses, list), "filter", "must be a JSON list")
    conditions = [_parse_filter_clause(clause) for clause in clauses]
    # A clause replaces the plain parameter for its column instead of narrowing it.
    for name in set(PARAMETERS) - {column for column, _ in conditions}:
        if query.get(name):
            rows = [row for row in rows if row[name] == query[name]]
    for _, predicate in conditions:
        rows = list(filter(predicate, rows))
    return filter_by_time(
        filter_by_values(rows, query, {"environment": "environment"}),
        "startTime",
        query,
        "fromStartTime",
        "toStartTime",
    )


def _list_columns(columns_by_group, groups):
    return [name for group in ("core", *groups) for name in columns_by_group.get(group, "").split()]


class SpanStore:
    """The state and the endpoints. A span that is sent twice is stored twice until `merge_duplicates` is called."""

    def __init__(self):
        self.rows = []
        self.queue = IngestionQueue()

    def list_readable_rows(self):
        for rows in self.queue.pop_writes():
            self.rows += rows
        return self.rows

    def list_all_rows(self):
        return [*self.rows, *(row for rows in self.queue.list_writes() for row in rows)]

    def merge_duplicates(self):
        self.rows = remove_duplicates(self.list_all_rows(), NEWEST_FIRST)
        self.queue = IngestionQueue()

    def ingest_export(self, request):
        rows = parse_export(request.body, request.time)
        if not any(map(has_lone_surrogate, rows)):
            self.queue.add_write(rows, request.lag)
        return {"name": "otel-ingestion-job", "id": str(uuid.uuid4()), "data": {"timestamp": request.time}}

    def list_observations(self, request):
        query = request.query
        rows, meta = paginate_by_cursor(_filter_rows(self.list_readable_rows(), query), query, NEWEST_FIRST, 1000)
        groups = parse_comma_list(query, "fields", "basic")
        expanded = parse_comma_list(query, "expandMetadata")
        columns = _list_columns(OBSERVATION_FIELDS, groups)
        data = [select_fields(row, columns) for row in rows]
        for row in data:
            if "metadata" in row:
                row["metadata"] = {
                    key: parse_if_json(text if "io" in groups or key in expanded else text[:MAX_METADATA_LENGTH])
                    for key, text in row["metadata"].items()
                }
            if "model" in groups and not row["latency"]:
                row["latency"] = None
        return {"data": data, "meta": meta}

    def _list_experiment_rows(self, query):
        require_valid("fromStartTime" in query, "fromStartTime", "is required")
        if "filter" in query:
            raise NotImplementedError("the fake does not support filters on experiments")
        rows = [row for row in self.list_readable_rows() if row["experimentId"]]
        rows = filter_by_values(rows, query, {"datasetId": "experimentDatasetId"})
        return filter_by_time(rows, "startTime", query, "fromStartTime", "toStartTime")

    def list_experiments(self, request, scores):
        query = request.query
        rows_by_experiment = defaultdict(list)
        groups = parse_field_groups(query, ("core", "metadata", "scores"))
        for row in filter_by_values(
            self._list_experiment_rows(query), query, {"id": "experimentId", "name": "experimentName"}
        ):
            rows_by_experiment[row["experimentId"]].append(row)
        summaries = [_summarize_experiment(rows, groups) for rows in rows_by_experiment.values()]
        data, meta = paginate_by_cursor(summaries, query, ("endTime", "id"))
        if "scores" in groups:
            _embed_scores(data, scores, query, lambda summary: [("experiment", summary["id"], None)])
        return {"data": data, "meta": meta}

    def list_experiment_items(self, request, scores):
        query = request.query
        groups = parse_field_groups(query, ITEM_FIELDS, "dataset")
        roots = [row for row in self._list_experiment_rows(query) if _is_item_root(row) and row["experimentItemId"]]
        roots = filter_by_values(
            roots, query, {name: name for name in ("experimentId", "experimentName", "experimentItemId")}
        )
        rows, meta = paginate_by_cursor(roots, query, NEWEST_FIRST, distinct=SPAN_KEY)
        data = [select_fields(row, _list_columns(ITEM_FIELDS, groups)) for row in rows]
        if "scores" in groups:
            _embed_scores(data, scores, query, _list_item_subjects)
        return {"data": data, "meta": meta}


def _is_item_root(row):
    return row["id"] == row["experimentItemRootId"]


def _list_item_subjects(item):
    return [("trace", item["traceId"], None), ("observation", item["id"], item["traceId"])]


def _summarize_experiment(rows, groups):
    """The real server takes the labels from an arbitrary span. This uses the last to start, rarely the root."""
    sample = max(rows, key=operator.itemgetter("startTime"))
    summary = {
        "id": sample["experimentId"],
        "name": sample["experimentName"],
        "description": sample["experimentDescription"],
        "startTime": min(row["startTime"] for row in rows),
        "endTime": max(row["endTime"] for row in rows),
        "itemCount": sum(map(_is_item_root, remove_duplicates(rows, SPAN_KEY))),
        "datasetId": sample["experimentDatasetId"],
    }
    return summary | ({"metadata": sample["experimentMetadata"]} if "metadata" in groups else {})


def _embed_scores(page, scores, query, list_subjects):
    """Add `scores` to each row of `page`, omitting scores whose timestamp is far from the page's time range."""
    limit = parse_positive_integer(query, "scoreLimit", 50, 50)
    if not page:
        return
    earliest = format_time(datetime.fromisoformat(min(row["startTime"] for row in page)) - EMBEDDED_SCORE_WINDOW)
    latest = format_time(datetime.fromisoformat(max(row["endTime"] for row in page)) + EMBEDDED_SCORE_WINDOW)
    by_subject = defaultdict(list)
    for score in scores.list_embeddable_scores():
        if earliest <= score["timestamp"] <= latest:
            by_subject[tuple(map(score["subject"].get, ("kind", "id", "traceId")))].append(score)
    for row in page:
        row["scores"] = [score for subject in list_subjects(row) for score in by_subject[subject]][:limit]
