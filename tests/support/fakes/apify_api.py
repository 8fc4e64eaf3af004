"""A fake of the part of Apify's REST API that its MCP server and apify-client use. The data is synthetic."""

import itertools

from .http_service import HttpService, build_json_response

TOKEN = "made-up-apify-token-90b3d7"
PLACES_ACTOR = "demo/places-scraper"
REVIEWS_ACTOR = "demo/reviews-scraper"
FAILING_ACTOR = "demo/broken-scraper"
ROWS = [{"name": f"Cafe {number}", "reviews": 4210 + number} for number in range(30)]
RUN_COST_USD = 0.002

_ACTOR_IDS = {
    PLACES_ACTOR: "placesActorId0001",
    REVIEWS_ACTOR: "reviewsActorId001",
    FAILING_ACTOR: "brokenActorId0001",
}
_ACTOR_NAMES = {key: name for name, actor_id in _ACTOR_IDS.items() for key in (actor_id, name.replace("/", "~"))}
_TIMESTAMP = "2026-01-01T00:00:00.000Z"
_INPUT_SCHEMA = {
    "title": "Input",
    "type": "object",
    "schemaVersion": 1,
    "required": ["query"],
    "properties": {"query": {"title": "Query", "type": "string", "description": "What to find", "editor": "textfield"}},
}


class FakeApifyApi(HttpService):
    """Each run returns `ROWS`, except that runs of `FAILING_ACTOR` fail.

    Attributes:
        runs: The Actor name and input of each run, by the number in the ids of the run and its storages.
        has_credit: If false, starting a run fails with the account's usage limit.
    """

    def __init__(self):
        self.runs = {}
        self.has_credit = True
        self._run_numbers = itertools.count(1)

    @property
    def env(self):
        return {"APIFY_API_BASE_URL": self.url, "APIFY_TOKEN": TOKEN}

    def start_run(self, actor, actor_input):
        """Record a finished run of `actor` with `actor_input`, and return its API representation."""
        run_number = next(self._run_numbers)
        self.runs[run_number] = (actor, actor_input)
        return self._serialize_run(run_number)

    def respond(self, request):
        if request.headers.get("authorization") != f"Bearer {TOKEN}":
            return _build_error_response(401, "token-not-valid", "The token is not valid.")
        try:
            return self._route_request(request)
        except LookupError, ValueError:
            return _build_error_response(404, "record-not-found", "It was not found.")

    def _route_request(self, request):
        match request.path.split("/")[2:]:
            case ["users", "me"]:
                data = {"id": "user1", "username": "tester", "plan": {"id": "FREE", "tier": "FREE"}}
            case ["store"]:
                items = [_serialize_actor(name) | {"inputSchema": _INPUT_SCHEMA} for name in _ACTOR_IDS]
                data = {"items": items, "total": len(items)}
            case ["actors" | "acts", actor]:
                data = _serialize_actor(_ACTOR_NAMES[actor])
            case ["actors" | "acts", _, "builds", "default"] | ["actor-builds", _]:
                data = {"id": "build1", "actorDefinition": {"input": _INPUT_SCHEMA, "readme": "# Readme"}}
            case ["actors" | "acts", _, "runs"] if not self.has_credit:
                return _build_error_response(403, "platform-feature-disabled", "Monthly usage hard limit exceeded")
            case ["actors" | "acts", actor, "runs"]:
                data = self.start_run(_ACTOR_NAMES[actor], request.body)
            case ["actor-runs", run_id]:
                data = self._serialize_run(int(run_id.removeprefix("run")))
            case ["datasets", dataset_id]:
                data = {"id": dataset_id, "itemCount": len(self._get_rows(dataset_id)), "fields": list(ROWS[0])}
            case ["datasets", dataset_id, "items"]:
                return _build_page_response(self._get_rows(dataset_id), request.query)
            case ["key-value-stores", _, "keys"]:
                data = {"items": [{"key": "INPUT", "size": 2}], "count": 1, "isTruncated": False}
            case ["key-value-stores", store_id, "records", "INPUT"]:
                _, actor_input = self.runs[int(store_id.removeprefix("kv"))]
                return build_json_response(actor_input)
            case _:
                raise LookupError
        return build_json_response({"data": data})

    def _get_rows(self, dataset_id):
        actor, _ = self.runs[int(dataset_id.removeprefix("ds"))]
        return [] if actor == FAILING_ACTOR else ROWS

    def _serialize_run(self, run_number):
        actor, _ = self.runs[run_number]
        return {
            "id": f"run{run_number}",
            "actId": _ACTOR_IDS[actor],
            "userId": "user1",
            "status": "FAILED" if actor == FAILING_ACTOR else "SUCCEEDED",
            "startedAt": _TIMESTAMP,
            "finishedAt": _TIMESTAMP,
            "meta": {"origin": "API"},
            "stats": {"runTimeSecs": 1, "computeUnits": 0.01, "restartCount": 0, "resurrectCount": 0},
            "options": {"build": "latest", "timeoutSecs": 60, "memoryMbytes": 1024, "diskMbytes": 2048},
            "buildId": "build1",
            "buildNumber": "0.1.7",
            "generalAccess": "RESTRICTED",
            "defaultDatasetId": f"ds{run_number}",
            "defaultKeyValueStoreId": f"kv{run_number}",
            "defaultRequestQueueId": f"rq{run_number}",
            "usageTotalUsd": RUN_COST_USD,
        }


def _serialize_actor(full_name):
    username, _, name = full_name.partition("/")
    return {
        "id": _ACTOR_IDS[full_name],
        "userId": "user1",
        "username": username,
        "name": name,
        "title": name,
        "description": "A made-up Actor.",
        "isPublic": True,
        "createdAt": _TIMESTAMP,
        "modifiedAt": _TIMESTAMP,
        "categories": ["TRAVEL"],
        "stats": {"totalUsers": 120, "totalUsers30Days": 12},
        "versions": [],
        "defaultRunOptions": {"build": "latest", "memoryMbytes": 1024, "timeoutSecs": 60},
        "taggedBuilds": {"latest": {"buildId": "build1"}},
        "currentPricingInfo": {"pricingModel": "FREE"},
    }


def _build_error_response(status, error_type, message):
    return build_json_response({"error": {"type": error_type, "message": message}}, status)


def _build_page_response(rows, query):
    offset = int(query.get("offset", 0))
    limit = int(query.get("limit", 1000))
    items = rows[offset : offset + limit]
    pagination = {"total": len(rows), "offset": offset, "limit": limit, "count": len(items), "desc": "false"}
    headers = {f"x-apify-pagination-{name}": value for name, value in pagination.items()}
    return build_json_response(items, headers=headers)
