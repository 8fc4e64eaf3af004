"""`--replay`: answer requests from a scenario's cassettes."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import asynccontextmanager, nullcontext
from typing import Any

from ....backend import format_path
from ....contract import UsageError, as_text, quote_value
from ....contract.formatting import truncate_text
from ...trial.cassette_store import CassetteStore
from ...trial.context import Trial, TrialFault
from ..jsonrpc import INTERNAL_ERROR, METHOD_NOT_FOUND, Message, build_error
from ..protocol import LIST_METHODS_BY_CAPABILITY, LIST_TOOLS, build_result
from ..upstream import Requester, ServerInfo, Upstream, UpstreamFactory
from .file_effects import apply_file_changes
from .matching import CassetteCursor, CassetteIndex, RequestKey, find_differing_arguments, find_nearest_request
from .models import RECORDED_METHODS, Exchange
from .session import CassetteSession, identify_request
from .text_blocks import collapse_text_blocks

_MAX_QUOTED_LENGTH = 300
_MISS_HINT = "--record again, or add --live-on-miss"
_MISS_MESSAGE = "This call is not in the recording that is being replayed."
_LIST_METHODS = [method for methods in LIST_METHODS_BY_CAPABILITY.values() for method in methods]


class CassetteReplayer(CassetteSession):
    """Replays the cassettes in `store` for `trial`. Any cassette of the scenario may answer a request.

    The cassettes of the agent named `agent` are preferred.

    Raises:
        TrialFault: A cassette is invalid, or its startup files cannot be written.
    """

    def __init__(self, trial: Trial, store: CassetteStore, agent: str) -> None:
        super().__init__(trial)
        self._is_offline = store.is_offline
        try:
            self._cursors = [CassetteCursor(index) for index in _load_cassettes(trial, store, agent)]
            if self._cursors:
                apply_file_changes(self, self._cursors[0].cassette.files)
        except (UsageError, OSError) as error:
            raise TrialFault("cassette", str(error)) from None
        if self._cursors and self._cursors[0].cassette.surroundings not in (None, self.setup_hash):
            trial.call_log.add_note(
                "fixtures or setup changed since a cassette was recorded, so its results may be stale"
            )

    @asynccontextmanager
    async def wrap_upstream(
        self, server: str, open_live_server: UpstreamFactory, *, is_local: bool
    ) -> AsyncGenerator[Upstream]:
        cassettes = (cursor.cassette for cursor in self._cursors)
        recorded_info = next((cassette.servers[server] for cassette in cassettes if server in cassette.servers), None)
        async with nullcontext() if self._is_offline else open_live_server() as live_server:
            if recorded_info:
                server_info = ServerInfo(**self.render_template(recorded_info.model_dump()))
                server_info.name = server_info.name or server
                yield _ReplayingUpstream(self, server, server_info, live_server)
            elif live_server:
                self.trial.call_log.add_note(f"the server {server} is in no cassette, so the live server was used")
                yield live_server
            else:
                raise TrialFault("cassette", f"the server '{server}' is in no cassette; --record it again")

    def build_key(self, server: str, request: Message) -> RequestKey:
        """Return the key for `request` to `server`."""
        name, arguments = self.to_template(identify_request(request))
        return RequestKey.from_request(server, name, arguments)

    def has_recording(self, key: RequestKey) -> bool:
        """Return whether any cassette has a request with `key`."""
        return any(cursor.has_request(key) for cursor in self._cursors)

    def _rank_cursors(self) -> list[CassetteCursor]:
        """Sort by how well each cassette matches the trial so far. Ids and state are consistent only within one."""
        return sorted(self._cursors, key=lambda cursor: -cursor.match_count)

    def replay_exchange(self, key: RequestKey) -> Exchange:
        """Advance every cassette that has `key`. Apply the best match's file changes, and return its exchange."""
        matches = [cursor.consume_exchange(key) for cursor in self._rank_cursors() if cursor.has_request(key)]
        exchange, is_repeated = matches[0]
        if not is_repeated:
            try:
                apply_file_changes(self, exchange.files)
            except OSError as error:
                message = f"the files that {key.name} wrote could not be replayed: {error}"
                self.trial.call_log.record_fault(message, "cassette")
        elif exchange.tool:
            self.trial.call_log.add_note(
                f"{exchange.tool} was called more often than recorded, so its last result was repeated"
            )
        return exchange

    def record_miss(self, key: RequestKey) -> None:
        """Record a fault because no cassette has `key`."""
        # Only the first fault is kept, so the search for the nearest request is done only once.
        if not self.trial.call_log.fault:
            self.trial.call_log.record_fault(self._describe_miss(key), "cassette")

    def _describe_miss(self, key: RequestKey) -> str:
        message = f"no cassette has the call {key.name} {truncate_text(key.input.decode(), _MAX_QUOTED_LENGTH)}"
        # Reversed, so that the most preferred cassette wins when several have the same request.
        indexes_by_key = {
            other: cursor.index for cursor in reversed(self._cursors) for other in cursor.index.call_indexes
        }
        nearest = find_nearest_request(key, indexes_by_key)
        if nearest is None:
            return f"{message}, or any other call; {_MISS_HINT}"
        index = indexes_by_key[nearest]
        recorded_input = as_text(index.cassette.calls[index.call_indexes[nearest][0]].input)
        message += f"; the nearest is {nearest.name} {truncate_text(recorded_input, _MAX_QUOTED_LENGTH)}"
        message += f" in {format_path(index.path)}"
        if names := find_differing_arguments(key, nearest):
            message += f", which differs in {quote_value(names)}"
        return f"{message}; {_MISS_HINT}"

    def fetch_evidence(self, name: str, fetch: Callable[[], Any]) -> Any:
        name = self.to_template(name)
        for cursor in self._rank_cursors():
            if name in cursor.cassette.evidence:
                return self.render_template(cursor.cassette.evidence[name])
        if self._is_offline:
            raise LookupError(f"no cassette has {truncate_text(name, _MAX_QUOTED_LENGTH)}; {_MISS_HINT}")
        return fetch()


def _load_cassettes(trial: Trial, store: CassetteStore, agent: str) -> list[CassetteIndex]:
    """Return the scenario's cassettes in order of preference.

    First comes this trial's own cassette; then, for a variant's arm, that of the unmodified agent; then the agent's
    other cassettes; then those of other agents. Cassettes that passed precede those that failed.
    """
    scenario_id = trial.scenario.id
    agents = [agent]
    if arm := (trial.run_context.run.variants or {}).get(agent):
        agents.append(arm.agent)
    preferred_paths = [store.get_path(scenario_id, name, trial.number) for name in agents]

    def compute_sort_key(index: CassetteIndex) -> tuple[int, bool, bool]:
        rank = preferred_paths.index(index.path) if index.path in preferred_paths else len(preferred_paths)
        if index.path.name.endswith(".passed.json"):
            rank += 1
        return rank, index.cassette.agent not in agents, not index.cassette.passed

    indexes = trial.run_context.get_or_create(
        ("cassettes", scenario_id), lambda: [CassetteIndex(path) for path in store.list_paths(scenario_id)]
    )
    variants = trial.case.profile.variants

    def get_environment_variant(arm_name: str) -> str | None:
        name = arm_name.rpartition("@")[2]
        return name if "@" in arm_name and name in variants and variants[name].changes_environment else None

    # A recording of another server, or with other fixtures or variables, would hide the effect of the variant.
    own_variant = get_environment_variant(agent)
    usable_indexes = [index for index in indexes if get_environment_variant(index.cassette.agent) == own_variant]
    return sorted(usable_indexes, key=compute_sort_key)


class _ReplayingUpstream(Upstream):
    """Answers from the cassettes. A request that none has goes to `live_server`, or is a fault if that is None."""

    def __init__(
        self, replayer: CassetteReplayer, server: str, server_info: ServerInfo, live_server: Upstream | None
    ) -> None:
        self._replayer = replayer
        self._server = server
        self._live_server = live_server
        self.server_info = server_info

    def is_replayed(self, request: Message) -> bool:
        return self._replayer.has_recording(self._replayer.build_key(self._server, request))

    async def send_request(self, request: Message, requester: Requester) -> Message:
        method = request["method"]
        if method not in RECORDED_METHODS:
            # A live server takes part in the handshake, so that it can answer the agent's unmatched requests.
            if self._live_server and method != LIST_TOOLS:
                return await self._live_server.send_request(request, requester)
            return await super().send_request(request, requester)
        replayer = self._replayer
        key = replayer.build_key(self._server, request)
        if replayer.has_recording(key):
            return await self._build_response(request, replayer.replay_exchange(key))
        if method in _LIST_METHODS and key.input == b"{}":
            if method not in self.server_info.listings:
                return build_error(request, METHOD_NOT_FOUND, "Method not found")
            return build_result(request, self.server_info.listings[method])
        if self._live_server is None:
            replayer.record_miss(key)
            return build_error(request, INTERNAL_ERROR, _MISS_MESSAGE)
        replayer.trial.call_log.add_note(f"a call to {key.name} is in no cassette, so it was sent to the live server")
        return await self._live_server.send_request(request, requester)

    async def _build_response(self, request: Message, exchange: Exchange) -> Message:
        render_template = self._replayer.render_template
        if exchange.error:
            error = render_template(exchange.error.model_dump(exclude_none=True))
            return {"jsonrpc": "2.0", "id": request["id"], "error": error}
        if exchange.result is None:
            return await asyncio.Future[Message]()  # The recorded server never responded either.
        return build_result(request, render_template(collapse_text_blocks(exchange.result)))

    async def send_message(self, message: Message, session: str) -> None:
        if self._live_server:
            await self._live_server.send_message(message, session)
