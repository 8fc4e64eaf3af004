"""The fake Langfuse's datasets, dataset items, comments and prompts, which have no ingestion lag."""

import re
import uuid
from urllib.parse import unquote

from support.fakes.langfuse.protocol import (
    PROJECT_ID,
    BadRequestError,
    HttpError,
    NotFoundError,
    Reply,
    get_object_body,
    is_text,
    normalize_time,
    paginate_by_number,
    parse_if_json,
    parse_positive_integer,
    require_valid,
    select_fields,
)

DATASET_FIELDS = ("description", "metadata", "inputSchema", "expectedOutputSchema")
ITEM_CONTENT = ("input", "expectedOutput", "metadata")
ITEM_SOURCES = ("sourceTraceId", "sourceObservationId")
COMMENT_FIELDS = ("objectType", "objectId", "content", "authorUserId")
COMMENT_TARGETS = {"TRACE": "traceId", "OBSERVATION": "id", "SESSION": "sessionId", "PROMPT": "id"}
CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f]")


def _build_resource(request):
    return {"id": str(uuid.uuid4()), "projectId": PROJECT_ID, "createdAt": request.time, "updatedAt": request.time}


def _select_non_null(body, names):
    return {name: body[name] for name in names if body.get(name) is not None}


def _remove_control_characters(value):
    if isinstance(value, dict):
        return {key: _remove_control_characters(entry) for key, entry in value.items()}
    if isinstance(value, list):
        return [_remove_control_characters(entry) for entry in value]
    return CONTROL_CHARACTERS.sub("", value) if isinstance(value, str) else value


class Catalog:
    """The state and the endpoints. Each public method takes a request, and the resource's name if the path has one."""

    def __init__(self):
        self.datasets = {}
        self.comments = []
        self.prompts = {}
        self.items = {}  # The versions of each item. The most recently written item is last.

    def upsert_dataset(self, request):
        body = get_object_body(request)
        name = body.get("name")
        require_valid(isinstance(name, str), "name", "is required")
        if not (name.strip() and all(name.split("/"))):
            raise BadRequestError("A dataset name can have no empty part")
        dataset = self.datasets.get(name) or _build_resource(request) | {"name": name} | dict.fromkeys(DATASET_FIELDS)
        if changes := _select_non_null(body, DATASET_FIELDS):
            dataset = dataset | changes | {"updatedAt": request.time}
        self.datasets[name] = dataset
        return dataset

    def _require_dataset(self, name):
        if name not in self.datasets:
            raise NotFoundError(f"dataset {name}")
        return self.datasets[name]

    def get_dataset(self, _request, name):
        """Like the real server, percent-decode `name` a second time."""
        if re.search("%(?![0-9a-fA-F]{2})", name):
            raise HttpError(500, {"message": "The server failed", "error": "The name cannot be decoded"})
        return self._require_dataset(unquote(name))

    def list_datasets(self, request):
        return paginate_by_number(list(reversed(self.datasets.values())), request.query)

    def upsert_item(self, request):
        body = get_object_body(request)
        item_id = str(uuid.uuid4()) if body.get("id") is None else body["id"]
        require_valid(is_text(item_id, max_length=255), "id", "must be text of at most 255 characters")
        require_valid(isinstance(body.get("datasetName"), str), "datasetName", "is required")
        require_valid(body.get("status") in (None, "ACTIVE", "ARCHIVED"), "status", "is unknown")
        dataset = self._require_dataset(body["datasetName"])
        versions = self.items.get(item_id, [])
        if versions and versions[-1]["datasetId"] != dataset["id"]:
            raise HttpError(409, {"message": f"Another dataset contains {item_id}", "error": "LangfuseConflictError"})
        new_item = {"id": item_id, "datasetId": dataset["id"], "datasetName": dataset["name"], "status": "ACTIVE"}
        new_item |= {"mediaReferences": [], **dict.fromkeys(ITEM_CONTENT + ITEM_SOURCES)}
        content = {
            name: None if value == "" else _remove_control_characters(parse_if_json(value))
            for name, value in _select_non_null(body, ITEM_CONTENT).items()
        }
        item = (versions[-1] if versions else new_item) | content | _select_non_null(body, ("status", *ITEM_SOURCES))
        item |= {"createdAt": request.time, "updatedAt": request.time}
        self.items[item_id] = [*self.items.pop(item_id, []), item]
        return item

    def get_item(self, _request, item_id):
        if item_id not in self.items:
            raise NotFoundError(f"dataset item {item_id}")
        return self.items[item_id][-1]

    def delete_item(self, request, item_id):
        self.get_item(request, item_id)
        del self.items[item_id]
        return {"message": "The item is deleted"}

    def list_items(self, request):
        query = request.query
        histories = reversed(self.items.values())
        if "version" in query:
            as_of_time = normalize_time(query["version"], "version")
            histories = (
                [version for version in history if version["createdAt"] <= as_of_time] for history in histories
            )
        items = [history[-1] for history in histories if history and history[-1]["status"] == "ACTIVE"]
        if "datasetName" in query:
            dataset = self._require_dataset(query["datasetName"])
            items = [item for item in items if item["datasetId"] == dataset["id"]]
        return paginate_by_number(items, query)

    def create_comment(self, request, spans):
        body = get_object_body(request)
        require_valid(set(body) <= {"projectId", *COMMENT_FIELDS}, "", "the body has unknown keys")
        require_valid(isinstance(body.get("projectId"), str), "projectId", "is required")
        require_valid(body.get("objectType") in COMMENT_TARGETS, "objectType", f"must be among {list(COMMENT_TARGETS)}")
        require_valid(is_text(body.get("objectId")), "objectId", "is required")
        content = body["content"].strip() if isinstance(body.get("content"), str) else None
        require_valid(is_text(content, max_length=5000), "content", "must have from 1 to 5000 characters")
        if body.get("authorUserId"):
            raise BadRequestError("The author is not in the organisation")
        prompts = (version for versions in self.prompts.values() for version in versions)
        targets = prompts if body["objectType"] == "PROMPT" else spans.list_readable_rows()
        if not any(target[COMMENT_TARGETS[body["objectType"]]] == body["objectId"] for target in targets):
            raise NotFoundError(f"{body['objectId']} to comment on")
        self.comments.append(_build_resource(request) | select_fields(body, COMMENT_FIELDS) | {"content": content})
        return {"id": self.comments[-1]["id"]}

    def list_comments(self, request):
        query = request.query
        require_valid("objectType" in query or "objectId" not in query, "objectType", "must come with objectId")
        require_valid(query.get("objectType", "TRACE") in COMMENT_TARGETS, "objectType", "is unknown")
        filters = _select_non_null(query, ("objectType", "objectId", "authorUserId")).items()
        return paginate_by_number([comment for comment in reversed(self.comments) if filters <= comment.items()], query)

    def create_prompt(self, request):
        body = get_object_body(request)
        kind = body.get("type") or "text"
        require_valid(is_text(body.get("name")), "name", "is required")
        require_valid(
            isinstance(body.get("prompt"), list if kind == "chat" else str), "prompt", "does not fit the type"
        )
        labels = list(dict.fromkeys([*(body.get("labels") or []), "latest"]))
        versions = self.prompts.setdefault(body["name"], [])
        for version in versions:
            version["labels"] = [label for label in version["labels"] if label not in labels]
        prompt = (
            _build_resource(request)
            | select_fields(body, ("name", "prompt", "commitMessage"))
            | {"config": {}, "tags": []}
        )
        prompt |= {"type": kind, "version": len(versions) + 1, "labels": labels, "createdBy": "API", "isActive": None}
        versions.append(prompt | _select_non_null(body, ("config", "tags")))
        return Reply(201, dict(versions[-1]))

    def get_prompt(self, request, name):
        query = request.query
        if "version" in query and "label" in query:
            raise BadRequestError("Specify a version or a label, not both")
        versions = self.prompts.get(name, [])
        if "version" in query:
            version = parse_positive_integer(query, "version", 1)
            matches = [prompt for prompt in versions if prompt["version"] == version]
        else:
            matches = [prompt for prompt in versions if query.get("label", "production") in prompt["labels"]]
        if not matches:
            raise NotFoundError(f"such prompt {name}")
        return matches[0] | {"isActive": "production" in matches[0]["labels"], "resolutionGraph": None}
