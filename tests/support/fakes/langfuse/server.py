"""A fake Langfuse server on loopback, with the real one's lag, duplication, paging and limits, and fault injection."""

import base64
import copy
import gzip
import json
import math
import socket
import threading
import time
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlencode, urlsplit

from support.fakes.langfuse.catalog import Catalog
from support.fakes.langfuse.protocol import PROJECT_ID, HttpError, NotFoundError, Reply, format_time, parse_json
from support.fakes.langfuse.scores import ScoreStore
from support.fakes.langfuse.spans import SpanStore

__all__ = ["PROJECT_ID", "DropWrite", "FakeLangfuse", "Reply", "StoreThenReply"]

PREFIX = "/api/public"
OTLP = "/otel/v1/traces"
PUBLIC_KEY = "pk-lf-fake"
SECRET_KEY = "sk-lf-fake-secret-key"
MIN_SCORE_ARRAY_VERSION = (4, 59)
MEGABYTE = 2**20
LARGE_BODY_LIMITS = {"/ingestion": 4.5 * MEGABYTE, "/dataset-items": 4.5 * MEGABYTE}
MAX_HEADER_BYTES = 16 * 1024
V4_READS = ("/v2/observations", "/experiments", "/experiment-items")
REMOVED_ROUTES = ("/traces", "/observations", "/sessions", "/scores", "/v2/scores", "/dataset-run-items", "/metrics")
COLLECTIONS = ("/scores", "/score-configs", "/comments", "/v2/datasets", "/dataset-items", "/v2/prompts")
BUCKETS = {
    OTLP: "ingestion",
    "/ingestion": "ingestion",
    "/v2/datasets": "datasets",
    "/v2/datasets/*": "datasets",
    "/dataset-items": "datasets",
    "/dataset-items/*": "datasets",
    "/scores/*": "score-delete",
    **dict.fromkeys(("/health", "/projects", "/v2/prompts", "/v2/prompts/*")),
}


@dataclass
class Request:
    """A received request."""

    method: str
    path: str  # Still percent-encoded.
    query: dict
    body: object
    headers: dict = field(repr=False)
    size: int  # The length of the body as it was sent, after compression.
    time: str
    lag: float  # Seconds until its writes become readable.
    status: int | None = None  # None until the reply is determined.


class DropWrite:
    """A fault: reply normally, but store nothing."""


@dataclass
class StoreThenReply:
    """A fault: store normally, wait `stall_seconds`, and then send `reply` or else the normal reply."""

    reply: Reply | None = None
    stall_seconds: float = 0


class FakeLangfuse:
    """Serves requests within a `with` block. On exit it re-raises any exception from a handler or from `intercept`.

    `intercept(request)` runs first, outside any lock, and returns None, a Reply, DropWrite() or StoreThenReply().
    `rate_limits` maps "ingestion", "datasets", "general" or "score-delete" to (requests, seconds).
    """

    def __init__(self, version="4.16.0", span_lag=0.2, score_lag=0.3):
        self.version = version
        self.span_lag = span_lag
        self.score_lag = score_lag
        self.requests = []
        self.intercept = None
        self.rate_limits = {}
        self.max_otlp_bytes = None
        self.clock = partial(datetime.now, UTC)
        self.closing = threading.Event()
        self._spans = SpanStore()
        self._scores = ScoreStore()
        self._catalog = Catalog()
        self._lock = threading.Lock()
        self._windows = {}
        self._exceptions = []

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.fake = self
        self._server.connections = set()
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.env = {"LANGFUSE_BASE_URL": self.url, "LANGFUSE_PUBLIC_KEY": PUBLIC_KEY, "LANGFUSE_SECRET_KEY": SECRET_KEY}
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()
        for connection in list(self._server.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        if self._exceptions:
            raise self._exceptions[0]

    def merge_duplicate_spans(self):
        """Keep only the last copy of each duplicated span, unless the copies differ in start time."""
        with self._lock:
            self._spans.merge_duplicates()

    def add_annotation(self, trace_id, name, value, comment=None):
        """Add a score as a person would in the UI, without lag, and return its id."""
        with self._lock:
            return self._scores.add_annotation(trace_id, name, value, comment, format_time(self.clock()))

    def dump_state(self):
        """Return everything that is stored, including queued writes. Resending an unchanged score has no effect."""
        with self._lock:
            scores = [{key: row[key] for key in row if key != "updatedAt"} for row in self._scores.list_all_rows()]
            state = {
                "spans": self._spans.list_all_rows(),
                "scores": sorted(scores, key=lambda row: (row["id"], row["name"], row["timestamp"])),
                "score_configs": list(self._scores.configs.values()),
                "comments": self._catalog.comments,
                "datasets": self._catalog.datasets,
                "dataset_items": self._catalog.items,
                "prompts": self._catalog.prompts,
            }
            return json.loads(json.dumps(state))

    def handle_request(self, request):
        self.requests.append(request)
        try:
            reply = self._apply_fault_and_dispatch(request)
        except Exception as exception:
            self._exceptions.append(exception)
            reply = Reply(500, {"message": f"The fake server raised: {exception!r}"})
        request.status = reply.status
        return reply

    def _apply_fault_and_dispatch(self, request):
        fault = self.intercept(request) if self.intercept else None
        if isinstance(fault, Reply):
            return fault
        with self._lock:
            stores = (self._spans, self._scores, self._catalog)
            if isinstance(fault, DropWrite):
                stores = _copy_stores(*stores)
            try:
                reply = self._dispatch_request(request, *stores)
            except HttpError as error:
                reply = error.reply
        if isinstance(fault, StoreThenReply):
            self.closing.wait(fault.stall_seconds)
            return fault.reply or reply
        return reply

    def _build_routes(self, spans, scores, catalog):
        organization = {"id": "fake-organization", "name": "Fake"}
        project = {"id": PROJECT_ID, "name": "Fake", "organization": organization, "metadata": {}}
        routes = {
            "/health": {"GET": lambda _: {"status": "OK", "version": self.version}},
            "/projects": {"GET": lambda _: {"data": [project]}},
            OTLP: {"POST": spans.ingest_export},
            "/v2/observations": {"GET": spans.list_observations},
            "/experiments": {"GET": partial(spans.list_experiments, scores=scores)},
            "/experiment-items": {"GET": partial(spans.list_experiment_items, scores=scores)},
            "/ingestion": {"POST": scores.ingest_batch},
            "/scores": {"POST": scores.create_score},
            "/scores/*": {"DELETE": scores.delete_score},
            "/v3/scores": {"GET": scores.list_scores},
            "/score-configs": {"GET": scores.list_configs, "POST": scores.create_config},
            "/score-configs/*": {"GET": scores.get_config, "PATCH": scores.update_config},
            "/comments": {"GET": catalog.list_comments, "POST": partial(catalog.create_comment, spans=spans)},
            "/comments/*": {},
            "/v2/datasets": {"GET": catalog.list_datasets, "POST": catalog.upsert_dataset},
            "/v2/datasets/*": {"GET": catalog.get_dataset},
            "/dataset-items": {"GET": catalog.list_items, "POST": catalog.upsert_item},
            "/dataset-items/*": {"GET": catalog.get_item, "DELETE": catalog.delete_item},
            "/v2/prompts": {"POST": catalog.create_prompt},
            "/v2/prompts/*": {"GET": catalog.get_prompt},
        }
        if self._parse_version() >= MIN_SCORE_ARRAY_VERSION:
            routes["/scores"] = {"POST": scores.create_scores}
            del routes["/ingestion"]
        return routes

    def _parse_version(self):
        return tuple(int(part) for part in self.version.lstrip("v").split(".")[:2])

    def _dispatch_request(self, request, *stores):
        parent, _, name = request.path.rpartition("/")
        route = request.path
        names = []
        if parent in COLLECTIONS:
            route = f"{parent}/*"
            names = [unquote(name)]
        methods = self._build_routes(*stores).get(route)
        if request.path.startswith(REMOVED_ROUTES) and request.method not in (methods or {}):
            return Reply(404, {"message": "Version 4 has no such endpoint"})
        if methods is None:
            return Reply(404, "<!DOCTYPE html><title>No such page</title>", {"content-type": "text/html"})
        self._validate_request(request, route)
        if route in V4_READS and self._parse_version() < (4, 0):
            raise NotFoundError("such endpoint before version 4")
        if request.method not in methods:
            return Reply(405, {"message": "The endpoint has no such method", "error": "MethodNotAllowedError"})
        response = methods[request.method](request, *names)
        return response if isinstance(response, Reply) else Reply(200, response)

    def _validate_request(self, request, route):
        if len(request.path + urlencode(request.query) + str(request.headers)) > MAX_HEADER_BYTES:
            raise HttpError(431, "")
        limit = self.max_otlp_bytes if route == OTLP else LARGE_BODY_LIMITS.get(route, MEGABYTE)
        if limit is not None and request.size > limit:
            raise HttpError(413, f"The body is over {limit:.0f} bytes")
        expected = "Basic " + base64.b64encode(f"{PUBLIC_KEY}:{SECRET_KEY}".encode()).decode()
        if route != "/health" and request.headers.get("authorization") != expected:
            raise HttpError(401, {"message": "Invalid credentials"})
        self._enforce_rate_limit(BUCKETS.get(route, "general"))
        # Only the OTLP endpoint decompresses a body.
        is_compressed = "content-encoding" in request.headers and route != OTLP
        if isinstance(request.body, bytes) or is_compressed or (request.size and not _has_json_content_type(request)):
            raise HttpError(400, "The body is not JSON")

    def _enforce_rate_limit(self, bucket):
        """Count a request against `bucket`, in a fixed window that starts with its first request."""
        if bucket not in self.rate_limits:
            return
        allowed, window_seconds = self.rate_limits[bucket]
        now = time.monotonic()
        window_start, request_count = self._windows.get(bucket, (-math.inf, 0))
        if now >= window_start + window_seconds:
            window_start = now
            request_count = 0
        self._windows[bucket] = (window_start, request_count + 1)
        if request_count >= allowed:
            retry_after = math.ceil(window_start + window_seconds - now)
            reset = format_time(self.clock() + timedelta(seconds=retry_after))
            details = {"retryAfterSeconds": retry_after, "limit": allowed, "remaining": 0, "resetAt": reset}
            headers = {"x-ratelimit-limit": allowed, "x-ratelimit-remaining": 0, "x-ratelimit-reset": reset}
            body = {"message": "Too many requests", "code": "rate_limited", "details": details}
            raise HttpError(429, body, {"retry-after": retry_after, **headers})


def _has_json_content_type(request):
    return request.headers.get("content-type", "").startswith("application/json")


def _copy_stores(spans, scores, catalog):
    """Return temporary stores that respond like the originals, so that a write to them is lost."""
    spans_copy = SpanStore()
    spans_copy.rows = list(spans.list_readable_rows())
    scores_copy = ScoreStore()
    scores_copy.configs = dict(scores.configs)
    scores.list_readable_rows()  # Applies the writes whose lag has passed.
    scores_copy.rows = dict(scores.rows)
    return spans_copy, scores_copy, copy.deepcopy(catalog)


def _decode_body(data, headers):
    """Return `data` parsed as JSON, or unchanged if it is not JSON."""
    try:
        return parse_json(gzip.decompress(data) if headers.get("content-encoding") == "gzip" else data or "null")
    except EOFError, OSError, ValueError, zlib.error:
        return data


def _encode_body(body):
    if isinstance(body, str):
        return "text/plain", body.encode()
    return "application/json; charset=utf-8", body if isinstance(body, bytes) else json.dumps(body).encode()


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.add(self.connection)
        with suppress(OSError):  # Tests kill their clients.
            super().handle()
        self.server.connections.discard(self.connection)

    def serve_request(self):
        fake = self.server.fake
        size = int(self.headers.get("content-length", 0))
        data = self.rfile.read(size)
        if len(data) < size:
            raise ConnectionAbortedError
        url = urlsplit(self.path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        query = {name: ",".join(values) for name, values in parse_qs(url.query, keep_blank_values=True).items()}
        # A path outside the prefix must not match any route.
        path = url.path.removeprefix(PREFIX) if url.path.startswith(PREFIX) else f"/..{url.path}"
        lag = fake.span_lag if path == OTLP else fake.score_lag
        body = _decode_body(data, headers)
        now = format_time(fake.clock())
        reply = fake.handle_request(Request(self.command, path, query, body, headers, size, now, lag))
        content_type, content = _encode_body(reply.body)
        self.send_response(reply.status)
        reply_headers = {name.lower(): value for name, value in (reply.headers or {}).items()}
        for name, value in {"content-type": content_type, "content-length": len(content), **reply_headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = serve_request

    def log_message(self, *_):
        pass
