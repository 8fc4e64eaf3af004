"""The fake Langfuse's scores and score configs."""

import copy
import re
import uuid
from collections import defaultdict

from support.fakes.langfuse.protocol import (
    PROJECT_ID,
    HttpError,
    IngestionQueue,
    NotFoundError,
    Reply,
    SchemaError,
    filter_by_time,
    filter_by_values,
    get_object_body,
    is_number,
    is_text,
    normalize_environment,
    normalize_time,
    paginate_by_cursor,
    paginate_by_number,
    parse_comma_list,
    parse_field_groups,
    parse_if_json,
    parse_positive_integer,
    remove_duplicates,
    require_valid,
    select_fields,
    to_text,
)

MAX_ID_LENGTH = 800
VALUE_RULES = {
    None: lambda value: is_number(value) or isinstance(value, str),
    "NUMERIC": is_number,
    "BOOLEAN": lambda value: is_number(value) and value in (0, 1),
    "CATEGORICAL": lambda value: isinstance(value, str),
    "TEXT": lambda value: is_text(value, max_length=500),
    "CORRECTION": lambda value: isinstance(value, str),
}
SUBJECTS = {"traceId": "trace", "sessionId": "session", "datasetRunId": "experiment"}
OPTIONAL_TEXTS = (*SUBJECTS, "id", "observationId", "comment", "configId", "queueId")
IMMUTABLE_FIELDS = ("timestamp", "traceId", "environment", "createdAt")
SCORE_FIELDS = {
    "core": "id projectId name source timestamp environment createdAt updatedAt dataType value",
    "details": "comment configId metadata",
    "subject": "",
    "annotation": "authorUserId queueId",
}
LIST_PARAMETERS = {"experimentId": "datasetRunId"} | {
    name: name for name in ("id", "name", "environment", "configId", "queueId", "traceId", "sessionId", "observationId")
}
ENUM_PARAMETERS = {"source": {"API", "EVAL", "ANNOTATION"}, "dataType": set(filter(None, VALUE_RULES))}
PARAMETERS = {*LIST_PARAMETERS, *ENUM_PARAMETERS, "limit", "cursor", "fields", "fromTimestamp", "toTimestamp"}


def _check_score(body, sources=("API", "ANNOTATION")):
    require_valid(isinstance(body, dict), "", "a score must be an object")
    require_valid(is_text(body.get("name")), "name", "is required")
    for name in OPTIONAL_TEXTS:
        require_valid(isinstance(body.get(name), str | None), name, "must be text")
    require_valid(body.get("dataType") in VALUE_RULES, "dataType", "is unknown")
    require_valid(VALUE_RULES[body.get("dataType")](body.get("value")), "value", "does not fit the data type")
    require_valid(body.get("source", "API") in sources, "source", f"must be among {sources}")
    require_valid(sum(bool(body.get(name)) for name in SUBJECTS) == 1, "traceId", "or one other subject is required")
    require_valid(body.get("traceId") or not body.get("observationId"), "observationId", "needs a traceId")


def _check_id(body):
    require_valid(body.get("id") is None or is_text(body["id"], max_length=MAX_ID_LENGTH), "id", "is empty or too long")


def _is_valid_for_config(config, body):
    data_type = config["dataType"]
    value = body["value"]
    if config["isArchived"] or body.get("dataType") not in (None, data_type) or not VALUE_RULES[data_type](value):
        return False
    if data_type == "CATEGORICAL":
        return any(category["label"] == value for category in config["categories"])
    low = config["minValue"]
    high = config["maxValue"]
    return data_type != "NUMERIC" or ((low is None or low <= value) and (high is None or value <= high))


def _check_config(config):
    name = config["name"]
    categories = config["categories"]
    require_valid(
        is_text(name, max_length=35) and re.fullmatch(r"[\w .()-]+", name),
        "name",
        "is too long or has invalid characters",
    )
    require_valid(config["dataType"] in ("NUMERIC", "BOOLEAN", "CATEGORICAL", "TEXT"), "dataType", "is unknown")
    if config["dataType"] == "CATEGORICAL":
        require_valid(isinstance(categories, list) and categories, "categories", "are required")
        for key, is_valid in (("label", is_text), ("value", is_number)):
            values = [category.get(key) for category in categories]
            require_valid(
                all(map(is_valid, values)) and len(set(values)) == len(values), "categories", f"need distinct {key}s"
            )
    low = config["minValue"]
    high = config["maxValue"]
    require_valid(low is None or high is None or low < high, "maxValue", "must exceed minValue")


def _get_subject(row):
    if row.get("observationId"):
        return {"kind": "observation", "id": row["observationId"], "traceId": row["traceId"]}
    return next({"kind": kind, "id": row[name]} for name, kind in SUBJECTS.items() if row.get(name))


def _serialize_score(row, groups):
    document = select_fields(row, [name for group in ("core", *groups) for name in SCORE_FIELDS[group].split()])
    if "metadata" in document:
        document["metadata"] = {key: parse_if_json(text) for key, text in row["metadata"].items()}
    return document | ({"subject": _get_subject(row)} if "subject" in groups else {})


class ScoreStore:
    """The state and the endpoints. As on the real server, each write merges all of a score's events into its row."""

    def __init__(self):
        self.configs = {}
        self.queue = IngestionQueue()
        self.events = defaultdict(dict)  # Keyed by score id, then by event id.
        self.rows = {}  # Keyed by score id, oldest first. A write with a new name or day adds a row.

    def list_readable_rows(self, ignore_lag=False):
        for write in self.queue.pop_writes(ignore_lag=ignore_lag):
            self._apply_event(*write)
        return [row for rows in self.rows.values() for row in rows]

    def list_all_rows(self):
        return copy.deepcopy(self).list_readable_rows(ignore_lag=True)

    def list_embeddable_scores(self):
        return [_serialize_score(row, ["subject"]) for row in remove_duplicates(self.list_readable_rows(), ["id"])]

    def _build_record(self, body):
        """Return the record to store for the score `body`, or None if it is acknowledged and then discarded."""
        name = body["name"]
        value = body["value"]
        data_type = body.get("dataType") or ("NUMERIC" if is_number(value) else "CATEGORICAL")
        if body.get("configId"):
            config = self.configs.get(body["configId"])
            if not (config and _is_valid_for_config(config, body)):
                return None
            name = config["name"]
            data_type = config["dataType"]
        elif body.get("source") == "ANNOTATION" and data_type != "CORRECTION":
            return None
        metadata = body["metadata"] if isinstance(body.get("metadata"), dict) else {}
        return {key: body[key] for key in OPTIONAL_TEXTS if key in body} | {
            "name": "output" if data_type == "CORRECTION" else name,
            "value": bool(value) if data_type == "BOOLEAN" else value,
            "dataType": data_type,
            "source": body.get("source", "API"),
            "environment": normalize_environment(body.get("environment")),
            "metadata": {key: to_text(entry) for key, entry in metadata.items()},
        }

    def _enqueue_score(self, request, body, timestamp, event_id, merge_across_timestamps=True):
        score_id = body.get("id") or str(uuid.uuid4())
        if record := self._build_record(body):
            record |= {"id": score_id, "timestamp": timestamp, "createdAt": request.time, "updatedAt": request.time}
            self.queue.add_write((record, event_id, merge_across_timestamps), request.lag)
        return score_id

    def _apply_event(self, record, event_id, merge_across_timestamps=True):
        self.events[record["id"]][event_id] = record
        rows = self.rows.setdefault(record["id"], [])
        # Of two events with equal timestamps, either may win. Here the update loses, which is the worst case.
        newest_first = reversed(self.events[record["id"]].values())
        events = sorted(newest_first, key=lambda event: event["timestamp"])
        earlier = [row for row in rows if row["timestamp"] >= events[0]["timestamp"]]
        if not merge_across_timestamps:
            events = [record]
            earlier = [row for row in rows if row["timestamp"] == record["timestamp"]]
        merged = {"projectId": PROJECT_ID, "metadata": {}}
        for change in (*earlier[-1:], *events):
            immutable_values = {key: merged[key] for key in IMMUTABLE_FIELDS if key in merged}
            merged = merged | change | immutable_values | {"metadata": merged["metadata"] | change["metadata"]}
        merged["updatedAt"] = record["updatedAt"]
        partition_key = (merged["name"], merged["timestamp"][:10])
        rows[:] = [*(row for row in rows if (row["name"], row["timestamp"][:10]) != partition_key), merged]

    def add_annotation(self, trace_id, name, value, comment, now):
        score_id = str(uuid.uuid4())
        record = self._build_record(
            {"id": score_id, "traceId": trace_id, "name": name, "value": value, "comment": comment}
        )
        record |= {"source": "ANNOTATION", "authorUserId": "fake-user"}
        self._apply_event(record | dict.fromkeys(("timestamp", "createdAt", "updatedAt"), now), score_id)
        return score_id

    def ingest_batch(self, request):
        batch = get_object_body(request).get("batch")
        successes = []
        errors = []
        require_valid(
            isinstance(batch, list) and all(isinstance(event, dict) for event in batch), "batch", "must be a list"
        )
        for event in batch:
            try:
                require_valid(is_text(event.get("id")), "id", "is required")
                require_valid(event.get("type") == "score-create", "type", "is not supported")
                timestamp = normalize_time(event.get("timestamp"), "timestamp")
                _check_score(event.get("body"), sorted(ENUM_PARAMETERS["source"]))
                _check_id(event["body"])
            except SchemaError as error:
                explanation = {"message": "The event is not valid", "error": to_text([error.detail])}
                errors.append({"id": event.get("id") or "unknown", "status": 400, **explanation})
            else:
                self._enqueue_score(request, event["body"], timestamp, event["id"])
                successes.append({"id": event["id"], "status": 201})
        return Reply(207, {"successes": successes, "errors": errors})

    def create_score(self, request):
        _check_score(request.body)
        try:
            _check_id(request.body)
        except SchemaError as error:
            raise HttpError(400, {"message": to_text([error.detail])}) from None
        # With a constant event id, the later of two writes in the same millisecond wins.
        return {"id": self._enqueue_score(request, request.body, request.time, "direct")}

    def _create_timestamped_score(self, request, body):
        """Only a write that repeats both the id and the timestamp is documented to update, so no other is merged."""
        _check_score(body)
        _check_id(body)
        timestamp = normalize_time(body.get("timestamp") or request.time, "timestamp")
        return self._enqueue_score(request, body, timestamp, timestamp, merge_across_timestamps=False)

    def create_scores(self, request):
        if not isinstance(request.body, list):
            return {"id": self._create_timestamped_score(request, request.body)}
        errors = []
        for body in request.body:
            try:
                self._create_timestamped_score(request, body)
            except SchemaError as error:
                errors.append({"message": error.detail["message"]})
        if errors:
            return Reply(207, {"accepted": len(request.body) - len(errors), "rejected": len(errors), "errors": errors})
        return Reply(202, {"message": "Accepted"})

    def delete_score(self, _request, score_id):
        """Delete a score. One that is still queued is not affected, and becomes readable later."""
        self.list_readable_rows()
        self.rows.pop(score_id, None)
        self.events.pop(score_id, None)
        return Reply(202, {"message": "The score will be deleted"})

    def list_scores(self, request):
        query = request.query
        require_valid(set(query) <= PARAMETERS, "", f"unknown parameters: {sorted(set(query) - PARAMETERS)}")
        require_valid(
            sum(name in query for name in ("traceId", "sessionId", "experimentId")) <= 1, "", "too many subjects"
        )
        groups = parse_field_groups(query, SCORE_FIELDS)
        choices = {name: query.get(name, "").upper() for name in ENUM_PARAMETERS}
        for name, allowed in ENUM_PARAMETERS.items():
            require_valid(set(parse_comma_list(choices, name)) <= allowed, name, f"must be among {sorted(allowed)}")
        rows = filter_by_values(
            filter_by_values(self.list_readable_rows(), query, LIST_PARAMETERS),
            choices,
            {name: name for name in ENUM_PARAMETERS},
        )
        rows = filter_by_time(rows, "timestamp", query, "fromTimestamp", "toTimestamp")
        rows, meta = paginate_by_cursor(rows, query, ("timestamp", "id"), distinct=["id"])
        return {
            "data": [_serialize_score(row, groups) for row in rows],
            "meta": {"limit": parse_positive_integer(query, "limit", 50), **meta},
        }

    def create_config(self, request):
        config = select_fields(
            get_object_body(request), ("name", "dataType", "description", "minValue", "maxValue", "categories")
        )
        _check_config(config)
        require_valid(
            config["dataType"] == "CATEGORICAL" or not config["categories"], "categories", "do not fit the type"
        )
        if config["dataType"] == "BOOLEAN":
            config["categories"] = [{"label": "True", "value": 1}, {"label": "False", "value": 0}]
        config |= {"id": str(uuid.uuid4()), "projectId": PROJECT_ID, "isArchived": False}
        self.configs[config["id"]] = config | {"createdAt": request.time, "updatedAt": request.time}
        return self.configs[config["id"]]

    def list_configs(self, request):
        return paginate_by_number(list(reversed(self.configs.values())), request.query)

    def get_config(self, _request, config_id):
        if config_id not in self.configs:
            raise NotFoundError("such score config")
        return self.configs[config_id]

    def update_config(self, request, config_id):
        editable = ("name", "description", "minValue", "maxValue", "categories", "isArchived")
        changes = {name: value for name, value in get_object_body(request).items() if name in editable}
        require_valid(changes, "", "nothing to change")
        for name, value in changes.items():
            require_valid(value is not None, name, "cannot be cleared")
        config = self.get_config(request, config_id) | changes | {"updatedAt": request.time}
        _check_config(config)
        self.configs[config_id] = config
        return config
