"""The base class of fake HTTP services on the loopback interface."""

import gzip
import json
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

_SHUTDOWN_POLL_INTERVAL_SECONDS = 0.02


@dataclass
class Request:
    """A received request. Header names are in lower case, and `body` is parsed JSON, or 0 if there is none."""

    method: str
    path: str
    query: dict
    headers: dict
    body: object


def build_json_response(value, status=200, headers=None):
    """Return the result of `HttpService.respond` for the JSON body `value`."""
    return status, {"content-type": "application/json", **(headers or {})}, json.dumps(value).encode()


class _Handler(BaseHTTPRequestHandler):
    def dispatch_request(self):
        request = self._read_request()
        self.server.service.requests.append(request)
        status, headers, body = self.server.service.respond(request)
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in {"content-length": len(body), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_POST = do_DELETE = dispatch_request

    def log_message(self, *_):
        pass

    def _read_request(self):
        content = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.headers.get("content-encoding") == "gzip":
            content = gzip.decompress(content)
        url = urlsplit(self.path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        return Request(self.command, unquote(url.path), dict(parse_qsl(url.query)), headers, json.loads(content or "0"))


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class HttpService:
    """A context manager that serves `respond` at `url` and records each request in `requests`.

    The event `closing` is set on exit, so that a handler can block until then.
    """

    def __enter__(self):
        self.requests = []
        self.closing = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.service = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(
            target=self._server.serve_forever, args=(_SHUTDOWN_POLL_INTERVAL_SECONDS,), daemon=True
        ).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def respond(self, request):
        """Return the status, headers and body for `request`."""
        raise NotImplementedError
