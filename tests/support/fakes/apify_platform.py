"""A fake Apify platform on loopback, with key-value stores, the Actor's own run and the events WebSocket."""

import gzip
import json
import threading
from collections import defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import brotli
from websockets import ConnectionClosed
from websockets.sync.server import serve

from .apify_api import PLACES_ACTOR, FakeApifyApi

ACTOR_TOKEN = "made-up-token-of-the-actor-51c7e0"
PUBLIC_URL = "https://public.invalid"
_DECOMPRESSORS = {"br": brotli.decompress, "gzip": gzip.decompress, None: bytes}
_TIMESTAMPS = dict.fromkeys(["createdAt", "modifiedAt", "accessedAt"], "2026-01-01T00:00:00Z")


class _RequestHandler(BaseHTTPRequestHandler):
    def handle_request(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        record = self.headers["content-type"], _DECOMPRESSORS[self.headers["content-encoding"]](body)
        assert self.headers["authorization"] == f"Bearer {ACTOR_TOKEN}"
        path = [unquote(part) for part in url.path.strip("/").split("/")[1:]]
        response = self.server.platform.route_request(self.command, path, parse_qs(url.query), record)
        not_found = "application/json", b'{"error": {"type": "record-not-found", "message": "It was not found."}}'
        content_type, content = response or not_found
        self.send_response(200 if response else 404)
        self.send_header("content-type", content_type)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else content)

    do_GET = do_HEAD = do_POST = do_PUT = handle_request

    def log_message(self, *_):
        pass


class FakeApifyPlatform:
    """Serves `input` to an Actor. A store's id is its name, and the Actor run's default store is "default"."""

    def __init__(self, input):
        self.stores = defaultdict(dict)
        self.status = None
        self.rebooted = False
        self.stores["default"]["INPUT"] = "application/json", json.dumps(input).encode()
        self._run = FakeApifyApi().start_run(PLACES_ACTOR, {})

    def __enter__(self):
        self._api = ThreadingHTTPServer(("127.0.0.1", 0), _RequestHandler)
        self._api.platform = self
        self._events = serve(self._accept_connection, "127.0.0.1", 0)
        threading.Thread(target=self._api.serve_forever, args=(0.02,), daemon=True).start()
        threading.Thread(target=self._events.serve_forever, daemon=True).start()
        self.env = {
            "APIFY_IS_AT_HOME": "1",
            "APIFY_TOKEN": ACTOR_TOKEN,
            "APIFY_API_BASE_URL": f"http://127.0.0.1:{self._api.server_port}",
            "APIFY_API_PUBLIC_BASE_URL": PUBLIC_URL,
            "ACTOR_RUN_ID": self._run["id"],
            "ACTOR_DEFAULT_KEY_VALUE_STORE_ID": "default",
            "ACTOR_EVENTS_WEBSOCKET_URL": f"ws://127.0.0.1:{self._events.socket.getsockname()[1]}",
        }
        return self

    def __exit__(self, *_):
        self._events.shutdown()
        self._api.shutdown()
        self._api.server_close()

    def _accept_connection(self, connection):
        self._connection = connection
        with suppress(ConnectionClosed):
            connection.recv()

    def emit_event(self, event):
        """Send the platform event named `event` to the connected Actor."""
        self._connection.send(json.dumps({"name": event, "data": {}}))

    def read_json(self, key):
        """Return the record `key` of the default store."""
        return json.loads(self.stores["default"][key][1])

    def route_request(self, method, path, query, record):
        """Return the content type and body of the response, or None for a 404."""
        match path:
            case ["key-value-stores", store, "records", key] if method == "PUT":
                self.stores[store][key] = record
                data = {}
            case ["key-value-stores", store, "records", key]:
                return self.stores[store].get(key)
            case ["key-value-stores", store, "keys"]:
                items = [{"key": key, "size": 1, "recordPublicUrl": PUBLIC_URL} for key in list(self.stores[store])]
                data = {"items": items, "count": len(items), "limit": 1000, "isTruncated": False}
            case ["key-value-stores", *store_ids]:
                (store,) = store_ids or query["name"]
                data = {"id": store, "name": store, "urlSigningSecretKey": "signing", **_TIMESTAMPS}
            case ["actor-runs", _, *action]:
                self.rebooted |= action == ["reboot"]
                if method == "PUT":
                    self.status = json.loads(record[1])["statusMessage"]
                data = self._run
        return "application/json", json.dumps({"data": data}).encode()
