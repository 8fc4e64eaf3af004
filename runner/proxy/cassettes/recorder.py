"""`--record`: capture the traffic between the MCP proxy and the servers, and save it as a cassette."""

import logging
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import PurePosixPath
from typing import Any

from ....backend import format_path
from ....backend.system.atomic import write_atomically
from ....contract import SealedTrace, UsageError, as_text, dump_canonical_json, is_object, run_checks
from ....contract.json_values import as_list
from ...trial.cassette_store import CassetteStore
from ...trial.context import Trial
from ..jsonrpc import INTERNAL_ERROR, Message, build_request, get_error_message, get_object
from ..protocol import CALL_TOOL, LIST_METHODS_BY_CAPABILITY, LIST_TOOLS, is_input_required, remove_version_fields
from ..upstream import Requester, ServerUnavailableError, Upstream, UpstreamFactory
from .file_effects import WorkspaceWatcher
from .models import RECORDED_METHODS, Cassette, read_cassette
from .session import CassetteSession, identify_request, normalize_input
from .text_blocks import expand_text_blocks

logger = logging.getLogger(__name__)

_ABORTED_ENDINGS = ("api_error", "startup_error", "interrupted")
_INTERIM_KEY = "is_interim"
"""Marks an `input_required` response. Only the outcome of the repeated request is stored."""


class CassetteRecorder(CassetteSession):
    """Records `trial` of the agent named `agent` into `store`. A trial that has a fault or was aborted is not saved."""

    def __init__(self, trial: Trial, store: CassetteStore, agent: str) -> None:
        super().__init__(trial)
        self._agent = agent
        self._path = store.get_path(trial.scenario.id, agent, trial.number)
        self._servers: dict[str, Any] = {}
        self._evidence: dict[str, Any] = {}
        self._startup_files: dict[str, Any] = {}
        self._batches: list[list[dict[str, Any]]] = []
        """The exchanges in order. Concurrent exchanges are in the same batch."""
        self._pending_call_count = 0
        self._watcher: WorkspaceWatcher | None = None
        self._watcher_error: str | None = None

    @asynccontextmanager
    async def wrap_upstream(
        self, server: str, open_live_server: UpstreamFactory, *, is_local: bool
    ) -> AsyncGenerator[Upstream]:
        if is_local and self._watcher is None:
            self._watcher = WorkspaceWatcher(self)
        self._take_snapshot()
        async with open_live_server() as upstream:
            server_info = upstream.server_info.model_dump()
            for capability in upstream.server_info.build_capabilities():
                for method in LIST_METHODS_BY_CAPABILITY.get(capability, ()):
                    with suppress(ServerUnavailableError):
                        response = await upstream.send_request(build_request(method, {}), Requester())
                        if get_error_message(response) is None:
                            server_info["listings"][method] = remove_version_fields(response["result"])
            self._servers[server] = self.to_template(server_info)
            self._startup_files |= self._collect_file_changes()
            yield _RecordingUpstream(self, server, upstream)

    def add_tools(self, server: str, tools: list[Any]) -> None:
        """Store those of `tools` that `server` did not list at startup, such as tools that need a client capability."""
        stored_tools = self._servers[server]["tools"]
        names = {tool["name"] for tool in stored_tools}
        for tool in self.to_template(tools):
            if is_object(tool) and isinstance(tool.get("name"), str) and tool["name"] not in names:
                stored_tools.append(tool | {"inputSchema": get_object(tool, "inputSchema")})

    def _take_snapshot(self) -> None:
        if self._watcher:
            with self._defer_watcher_error():
                self._watcher.take_snapshot()

    def _collect_file_changes(self) -> dict[str, Any]:
        if self._watcher:
            with self._defer_watcher_error():
                return self._watcher.collect_changes()
        return {}

    @contextmanager
    def _defer_watcher_error(self) -> Generator[None]:
        """Store an error for `save_recording` to report, so that it does not fail the agent's call."""
        try:
            yield
        except (OSError, ValueError, TypeError) as error:
            self._watcher_error = self._watcher_error or str(error)

    @contextmanager
    def record_exchange(self, server: str, request: Message) -> Generator[dict[str, Any]]:
        """Record `request` to `server`. The block adds `result` or `error` to the dict."""
        name, request_input = identify_request(request)
        exchange = {
            "server": server,
            "tool" if request["method"] == CALL_TOOL else "method": name,
            "input": request_input,
        }
        if not self._pending_call_count:
            self._batches.append([])
            self._take_snapshot()
        batch = self._batches[-1]
        batch.append(exchange)
        self._pending_call_count += 1
        try:
            yield exchange
        finally:
            self._pending_call_count -= 1
            if not self._pending_call_count:
                self._assign_file_changes(batch)

    def _assign_file_changes(self, batch: list[dict[str, Any]]) -> None:
        """Attribute each changed file to the last exchange in `batch` that names it, or else to the last exchange."""
        for path, saved_file in self._collect_file_changes().items():
            file_name = PurePosixPath(path).name
            candidates = [exchange for exchange in batch if file_name in as_text(self.to_template(exchange["input"]))]
            (candidates or batch)[-1].setdefault("files", {})[path] = saved_file

    def fetch_evidence(self, name: str, fetch: Callable[[], Any]) -> Any:
        value = fetch()
        self._evidence[self.to_template(name)] = self.to_template(value)
        return value

    def save_recording(self, build_trace: Callable[[], SealedTrace]) -> str | None:
        trace = build_trace().trace
        if trace.fault or trace.ending in _ABORTED_ENDINGS:
            return None
        scored_checks = [check for check in run_checks(trace, self.trial.case) if check.gating or check.weight]
        passed = trace.ending == "completed" and all(check.status == "pass" for check in scored_checks)
        try:
            if self._watcher_error:
                raise ValueError(self._watcher_error)
            self._write_cassette(self._build_cassette(passed).to_bytes(), passed)
        except (OSError, ValueError, TypeError) as error:
            cause = getattr(error, "strerror", None) or error
            return f"the cassette {format_path(self._path)} could not be saved: {cause}"
        logger.debug("trial %s saved the cassette %s", self.trial.id, self._path)
        return None

    def _build_cassette(self, passed: bool) -> Cassette:
        calls: list[dict[str, Any]] = []
        for batch in self._batches:
            exchanges = [self._serialize_exchange(exchange) for exchange in batch if not exchange.get(_INTERIM_KEY)]
            # Concurrent calls arrive in random order, so they are sorted to keep diffs stable.
            exchanges.sort(key=lambda exchange: dump_canonical_json([exchange.get("tool"), exchange["input"]]))
            calls += (exchange | {"parallel": index > 0} for index, exchange in enumerate(exchanges))
        return Cassette.model_validate(
            {
                "version": 1,
                "scenario": self.trial.scenario.id,
                "agent": self._agent,
                "passed": passed,
                "surroundings": self.setup_hash,
                "calls": calls,
                "files": self._startup_files,
                "evidence": self._evidence,
                "servers": self._servers,
            }
        )

    def _serialize_exchange(self, exchange: dict[str, Any]) -> dict[str, Any]:
        stored = exchange | {
            key: self.to_template(exchange[key]) for key in ("tool", "result", "error") if key in exchange
        }
        if "result" in stored:
            stored["result"] = expand_text_blocks(stored["result"])
        stored["input"] = normalize_input(self.to_template(exchange["input"]))
        stored["unanswered"] = "result" not in stored and "error" not in stored
        return stored

    def _write_cassette(self, content: bytes, passed: bool) -> None:
        """Replace the cassette. If a failed trial replaces one that passed, keep the latter as `.passed.json`."""
        backup_path = self._path.with_suffix(".passed.json")
        with suppress(UsageError):
            if not passed and self._path.exists() and read_cassette(self._path).passed:
                with write_atomically(backup_path) as file:
                    file.write(self._path.read_bytes())
        with write_atomically(self._path) as file:
            file.write(content)
        if passed:
            backup_path.unlink(missing_ok=True)


class _RecordingUpstream(Upstream):
    """Forwards each request to a live server, and records the exchange."""

    def __init__(self, recorder: CassetteRecorder, server: str, live_server: Upstream) -> None:
        self._recorder = recorder
        self._server = server
        self._live_server = live_server
        self.server_info = live_server.server_info

    async def send_request(self, request: Message, requester: Requester) -> Message:
        if request["method"] not in RECORDED_METHODS:
            response = await self._live_server.send_request(request, requester)
            if request["method"] == LIST_TOOLS:
                self._recorder.add_tools(self._server, as_list(get_object(response, "result").get("tools")))
        else:
            with self._recorder.record_exchange(self._server, request) as exchange:
                response = await self._live_server.send_request(request, requester)
                if not self._recorder.trial.call_log.is_closed:
                    exchange |= _build_outcome(response)
        self.is_translating = self._live_server.is_translating
        return response

    async def send_message(self, message: Message, session: str) -> None:
        await self._live_server.send_message(message, session)


def _build_outcome(response: Message) -> dict[str, Any]:
    """Return the fields of an exchange that describe `response`."""
    if is_input_required(response):
        return {_INTERIM_KEY: True}
    if (message := get_error_message(response)) is None:
        return {"result": remove_version_fields(response["result"])}
    error = get_object(response, "error")
    code = error["code"] if isinstance(error.get("code"), int) else INTERNAL_ERROR
    return {"error": {"code": code, "message": message, "data": error.get("data")}}
