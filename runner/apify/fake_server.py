"""A fake Apify MCP server for `--rehearse`. It has Apify's tool names and result shapes, and synthetic data."""

import re
import secrets
import string
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from mcp import MCPError, types
from mcp.server import Server

from ...backend import YamlFile
from ...contract import MISSING, ActorRun, EvalsError, ToolCall, as_text, lookup_path
from ...contract.base import resolve_scalars
from ...contract.checks.apify import normalize_actor_name
from ...contract.parsing.json_schema import find_schema_violation
from ..trial.run_context import RunContext

type _JsonObject = dict[str, Any]

_DEFAULT_PAGE_SIZE = 20
_DEFAULT_SEARCH_LIMIT = 5
_TITLE_MATCH_WEIGHT = 3
_ID_LENGTH = 17
_STRING = {"type": "string"}
_COUNT = {"type": "integer", "minimum": 0}
_OBJECT = {"type": "object"}


class _ToolError(EvalsError):
    """A failure that is returned as a tool result, as opposed to a protocol error."""


@dataclass(frozen=True, slots=True)
class _Tool:
    handler: Callable[[_JsonObject], _JsonObject]
    description: str
    required: list[str]
    properties: _JsonObject

    @property
    def input_schema(self) -> _JsonObject:
        return {"type": "object", "properties": self.properties, "required": self.required}


class FakeApifyServer:
    """Serves the Actors in `fake_actors.yaml`. It also replaces `ApifyApi` for the collectors.

    Attributes:
        server: The in-process MCP server.
    """

    def __init__(self) -> None:
        self._actors = _load_actors()
        self._runs: dict[str, ActorRun] = {}
        self._datasets: dict[str, list[Any]] = {}
        self._tools = self._define_tools()
        # The name and version are stored as the `subject_version` of a rehearsal's traces.
        self.server: Server[Any] = Server(
            "practice-store", version="1", on_list_tools=self._list_tools, on_call_tool=self._call_tool
        )

    def run_actor(self, actor: str, actor_input: _JsonObject, timeout_seconds: float = 0) -> ActorRun:
        """Return a successful run of `actor` for `actor_input`. It ends at once, so `timeout_seconds` is ignored."""
        definition = self._get_actor(actor)
        schema = definition["input"]
        if violation := find_schema_violation(schema, actor_input):
            raise _ToolError(f"Input validation failed for Actor '{actor}' {violation}\nSchema: {as_text(schema)}")
        max_items = actor_input.get(definition.get("limit", ""))
        items = definition["rows"][: int(max_items) if max_items else None]
        dataset_id = _generate_id()
        run = ActorRun(
            id=_generate_id(), actor=definition["name"], status="SUCCEEDED", input=actor_input, dataset_id=dataset_id
        )
        run.items = items
        run.item_count = len(items)
        self._runs[run.id] = run
        self._datasets[dataset_id] = items
        return run

    def complete_run(self, run: ActorRun) -> None:
        """Fill in the items of `run` in place. Raise `LookupError` if this server did not start it."""
        if run.id not in self._runs:
            raise LookupError("no such run")
        run.items = self._runs[run.id].items
        run.items_projected = False

    def _define_tools(self) -> dict[str, _Tool]:
        run_properties = {"runId": _STRING, "waitSecs": _COUNT}
        return {
            "search-actors": _Tool(
                self._search_actors,
                "Search the Store for Actors by keywords, such as a site's name and the kind of data.",
                [],
                {"keywords": _STRING, "limit": _COUNT, "offset": _COUNT},
            ),
            "fetch-actor-details": _Tool(
                self._fetch_actor_details,
                "Get an Actor's README and input schema. `actor` is username/name.",
                ["actor"],
                {"actor": _STRING, "output": _OBJECT},
            ),
            "call-actor": _Tool(
                self._call_actor,
                "Run an Actor with an input that fits its schema. Gives the run's status and dataset id, not items.",
                ["actor", "input"],
                {"actor": _STRING, "input": _OBJECT, "waitSecs": _COUNT, "callOptions": _OBJECT},
            ),
            "get-actor-run": _Tool(self._get_run, "Get a run's status and storages.", ["runId"], run_properties),
            "abort-actor-run": _Tool(self._get_run, "Stop a run that is still going.", ["runId"], run_properties),
            "get-dataset-items": _Tool(
                self._get_dataset_items,
                "Read a dataset's items. `fields` and `omit` are comma-separated.",
                ["datasetId"],
                {
                    "datasetId": _STRING,
                    "offset": _COUNT,
                    "limit": _COUNT,
                    "fields": _STRING,
                    "omit": _STRING,
                    "desc": {"type": "boolean"},
                },
            ),
        }

    async def _list_tools(self, _context: Any, _params: Any) -> types.ListToolsResult:
        tools = [
            types.Tool(name=name, description=tool.description, input_schema=tool.input_schema)
            for name, tool in self._tools.items()
        ]
        return types.ListToolsResult(tools=tools)

    async def _call_tool(self, _context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        tool = self._tools.get(params.name)
        if tool is None:
            raise MCPError(types.INVALID_PARAMS, f"There is no tool {params.name}. Tools: {', '.join(self._tools)}.")
        arguments = params.arguments or {}
        if violation := find_schema_violation(tool.input_schema, arguments):
            raise MCPError(types.INVALID_PARAMS, f"Invalid arguments for {params.name} {violation}")
        try:
            result = tool.handler(arguments)
        except _ToolError as error:
            return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)
        meta = {"com.apify/ActorRun": {"usageTotalUsd": 0}} if "runId" in result else None
        return types.CallToolResult(
            content=[types.TextContent(text=as_text(result))], structured_content=result, _meta=meta
        )

    def _get_actor(self, name: str) -> _JsonObject:
        actor = self._actors.get(normalize_actor_name(name))
        if actor is None:
            raise _ToolError(f"Actor '{name}' was not found. Use search-actors to get its username/name.")
        return actor

    def _search_actors(self, arguments: _JsonObject) -> _JsonObject:
        query: str = arguments.get("keywords", "")
        query_terms = _extract_terms(query)

        def compute_score(actor: _JsonObject) -> int:
            title_matches = query_terms & _extract_terms(f"{actor['name']} {actor['title']}")
            description_matches = query_terms & _extract_terms(actor["description"])
            return _TITLE_MATCH_WEIGHT * len(title_matches) + len(description_matches)

        matches = [actor for actor in self._actors.values() if not query_terms or compute_score(actor)]
        matches.sort(key=compute_score, reverse=True)
        offset = int(arguments.get("offset", 0))
        limit = int(arguments.get("limit", _DEFAULT_SEARCH_LIMIT))
        actors = [_build_actor_info(actor) | {"inputFields": actor["input"]} for actor in matches[offset:][:limit]]
        return {"actors": actors, "query": query, "count": len(actors)}

    def _fetch_actor_details(self, arguments: _JsonObject) -> _JsonObject:
        actor = self._get_actor(arguments["actor"])
        return {"actorInfo": _build_actor_info(actor), "readme": actor["readme"], "inputSchema": actor["input"]}

    def _call_actor(self, arguments: _JsonObject) -> _JsonObject:
        return _serialize_run(self.run_actor(arguments["actor"], arguments["input"]))

    def _get_run(self, arguments: _JsonObject) -> _JsonObject:
        run = self._runs.get(arguments["runId"])
        if run is None:
            raise _ToolError(f"Run '{arguments['runId']}' was not found.")
        return _serialize_run(run)

    def _get_dataset_items(self, arguments: _JsonObject) -> _JsonObject:
        dataset_id = arguments["datasetId"]
        rows = self._datasets.get(dataset_id)
        if rows is None:
            raise _ToolError(f"Dataset '{dataset_id}' was not found.")
        offset = int(arguments.get("offset", 0))
        limit = int(arguments.get("limit") or _DEFAULT_PAGE_SIZE)
        included_fields = _split_field_names(arguments.get("fields", ""))
        omitted_fields = _split_field_names(arguments.get("omit", ""))
        ordered_rows = rows[::-1] if arguments.get("desc") else rows
        items = [_project_row(row, included_fields, omitted_fields) for row in ordered_rows[offset : offset + limit]]
        return {
            "datasetId": dataset_id,
            "items": items,
            "itemCount": len(items),
            "totalItemCount": len(rows),
            "offset": offset,
            "limit": limit,
        }


def get_fake_apify_server(run_context: RunContext) -> FakeApifyServer:
    """Return the instance that the trials of `run_context` share."""
    return run_context.get_or_create(FakeApifyServer, FakeApifyServer)


def is_unknown_actor_call(call: ToolCall) -> bool:
    """Return whether `call` names an Actor that is not in the fake server's catalog."""
    if call.name not in ("call-actor", "fetch-actor-details"):
        return False
    actor = lookup_path(call.input, "actor")
    return isinstance(actor, str) and normalize_actor_name(actor) not in _load_actors()


@cache
def _load_actors() -> dict[str, _JsonObject]:
    actors = resolve_scalars(YamlFile.read(Path(__file__).with_name("fake_actors.yaml")).data)
    return {normalize_actor_name(actor["name"]): actor for actor in actors}


def _extract_terms(text: str) -> set[str]:
    """Return the lowercase words of `text` without a plural "s"."""
    return {word.removesuffix("s") for word in re.findall(r"[a-z0-9]+", text.lower())}


def _generate_id() -> str:
    return "".join(secrets.choice(string.ascii_letters) for _ in range(_ID_LENGTH))


def _split_field_names(text: str) -> list[str]:
    return re.findall(r"[^,\s]+", text)


def _project_row(row: _JsonObject, included_fields: list[str], omitted_fields: list[str]) -> _JsonObject:
    values = {name: lookup_path(row, name) for name in included_fields or row if name not in omitted_fields}
    return {name: value for name, value in values.items() if value is not MISSING}


def _build_actor_info(actor: _JsonObject) -> _JsonObject:
    return {
        "id": actor["name"].replace("/", "~"),
        "fullName": actor["name"],
        "title": actor["title"],
        "description": actor["description"],
        "developer": {"username": actor["name"].partition("/")[0]},
        "pricing": {"model": "FREE"},
    }


def _serialize_run(run: ActorRun) -> _JsonObject:
    field_names = list(dict.fromkeys(name for item in run.items or () for name in item))
    dataset = {"id": run.dataset_id, "itemCount": run.item_count, "fields": field_names}
    return {
        "runId": run.id,
        "actorId": (run.actor or "").replace("/", "~"),
        "actorName": run.actor,
        "status": run.status,
        "stats": {"runTimeSecs": 0, "computeUnits": 0},
        "storages": {"datasets": {"default": dataset}},
        "summary": f"{run.status} with {run.item_count} items of practice data.",
        "nextStep": f"Read them with get-dataset-items and datasetId={run.dataset_id}.",
    }
