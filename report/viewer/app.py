"""The viewer's routes, and the checks that every request must pass."""

import secrets
from collections.abc import Callable
from functools import lru_cache, partial
from itertools import islice

import orjson
from pydantic import BaseModel, StrictBool, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, QueryParams
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ...backend import Store
from ...backend.storage.running_trials import load_running_trials
from ...contract import EvalsError, Rate, Run, Tally, UsageError
from ..data.run_cache import load_run_digest
from ..page.formatting import build_rate_view, format_timestamp
from ..page.models import RunListView
from .labelling import build_label_task, save_label
from .run_page import RunPage

RUNS_PER_REQUEST = 50
_MAX_CACHED_RUNS = 4
_RESPONSE_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"content-security-policy", b"frame-ancestors 'none'"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"no-referrer"),
    (b"x-content-type-options", b"nosniff"),
]


class _LabelRequest(BaseModel):
    trace_id: str
    passed: StrictBool
    note: str | None = None


class ViewerApp:
    """An ASGI application that serves the runs in a store under `/TOKEN/`.

    Args:
        store: The local store.
        port: The port that the server listens on, which the `Host` and `Origin` headers must name.

    Attributes:
        token: The first segment of every path. It is not a cookie, because browsers send those to all local ports.
        get_page: Returns the cached page of a run id.
    """

    def __init__(self, store: Store, port: int) -> None:
        self.token = secrets.token_urlsafe(24)
        self.get_page = lru_cache(_MAX_CACHED_RUNS)(partial(RunPage, store))
        self._store = store
        self._hosts = {f"127.0.0.1:{port}", f"localhost:{port}"}
        routes = [
            Route("/", self._redirect_to_latest_run),
            Route("/runs/{run}/", self._render_document),
            Route("/runs/{run}/labels", self._save_label, methods=["POST"]),
            self._route_json("status", lambda page, _: page.get_status()),
            self._route_json("index", lambda page, _: page.build_index()),
            self._route_json("scope", _build_scope),
            self._route_json("trial", lambda page, query: page.build_trial(query.get("key", ""))),
            self._route_json("search", lambda page, query: page.search_trials(query.get("term", ""))),
            self._route_json("label-task", self._build_label_task),
            self._route_json("runs", lambda _, query: self._list_runs(_parse_index(query, "offset") or 0)),
        ]
        self._app: ASGIApp = Starlette(
            routes=[Mount(f"/{self.token}", routes=routes)], exception_handlers={EvalsError: _render_error}
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_RESPONSE_HEADERS]
            await send(message)

        problem = self._check_request(scope)
        app = PlainTextResponse(problem, 403) if problem else self._app
        await app(scope, receive, send_with_headers)

    def _check_request(self, scope: Scope) -> str | None:
        """Return the reason to reject the request, or None if it is allowed."""
        headers = Headers(scope=scope)
        host = headers.get("host")
        if host not in self._hosts:
            return f"the Host header must be one of {', '.join(sorted(self._hosts))}"
        origin = headers.get("origin")
        if origin != f"http://{host}" and (origin is not None or scope["method"] == "POST"):
            return f"the Origin header must be http://{host}"
        token = scope["path"].removeprefix("/").partition("/")[0]
        if not secrets.compare_digest(token.encode(errors="replace"), self.token.encode()):
            return "the token is missing or wrong; open the URL that 'evals view' printed"
        return None

    def _route_json(self, name: str, build_value: Callable[[RunPage, QueryParams], object]) -> Route:
        def handle_request(request: Request) -> Response:
            value = build_value(self._find_page(request), request.query_params)
            return Response(orjson.dumps(value, default=tuple), media_type="application/json")

        return Route(f"/runs/{{run}}/{name}", handle_request)

    def _find_page(self, request: Request) -> RunPage:
        run_id: str = request.path_params["run"]
        # get_run resolves "latest" and reports an unknown id, but parsing a large run for every poll would be slow.
        return self.get_page(run_id if self._store.get_updated_at(run_id) else self._store.get_run(run_id).id)

    def _redirect_to_latest_run(self, _: Request) -> Response:
        if run := next(self._store.iter_primary_runs(), None):
            return RedirectResponse(f"runs/{run.id}/")
        message = "There is no run yet. Start one with 'evals run', and this page opens it."
        return PlainTextResponse(message, headers={"refresh": "1"})

    def _render_document(self, request: Request) -> Response:
        return HTMLResponse(self._find_page(request).render_document())

    def _build_label_task(self, page: RunPage, query: QueryParams) -> object:
        return build_label_task(self._store, page.load_builder().report.summary, _parse_index(query, "position"))

    async def _save_label(self, request: Request) -> Response:
        try:
            label = _LabelRequest.model_validate_json(await request.body())
        except ValidationError:
            raise UsageError("the body must be JSON with a string trace_id and a boolean passed") from None
        summary = (await run_in_threadpool(self._find_page(request).load_builder)).report.summary
        await run_in_threadpool(save_label, self._store, summary, label.trace_id, passed=label.passed, note=label.note)
        return Response(b"null", media_type="application/json")

    def _list_runs(self, offset: int) -> tuple[list[RunListView], bool]:
        """Return the runs from `offset` on, newest first, and whether there are more."""
        runs = list(islice(self._store.iter_runs(), offset, offset + RUNS_PER_REQUEST + 1))
        return list(map(self._build_run_view, runs[:RUNS_PER_REQUEST])), len(runs) > RUNS_PER_REQUEST

    def _build_run_view(self, run: Run) -> RunListView:
        scenarios = load_run_digest(self._store, run).scenarios.values()
        tallies = [Tally(passes, passes + failures) for _, passes, failures, *_ in scenarios if passes or failures]
        badges = {
            "running": load_running_trials(self._store.data_directory, run.id) is not None,
            "rehearsal": run.rehearsal,
            "replay": run.replayed,
            "imported": run.imported,
            "filtered": not (run.is_full or run.imported),
        }
        return RunListView(
            id=run.id,
            suite=run.suite,
            series=run.series,
            started_at=run.started_at,
            start_label=format_timestamp(run.started_at),
            agents=run.agents,
            scenario_count=len(run.scenarios),
            badges=[name for name, applies in badges.items() if applies],
            rate=build_rate_view(Rate(tallies, sum(counts[3] for counts in scenarios))),
        )


def _build_scope(page: RunPage, query: QueryParams) -> object:
    return page.build_scope(query.get("kind", ""), query.get("name", ""), query.get("against", ""))


def _parse_index(query: QueryParams, name: str) -> int | None:
    value = query.get(name)
    if value and not (value.isdecimal() and len(value) < 10):
        raise UsageError(f"{name} must be a non-negative integer, got {value!r}")
    return int(value) if value else None


def _render_error(_: Request, error: Exception) -> Response:
    return PlainTextResponse(str(error), 400 if isinstance(error, UsageError) else 500)
