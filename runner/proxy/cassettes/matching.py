"""Find the recorded response to a request, or the most similar recorded request if there is none."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable
from difflib import SequenceMatcher
from heapq import nlargest
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple, Self

from ....contract import MISSING, dump_canonical_json, lookup_path, parse_json
from .models import Exchange, read_cassette
from .session import normalize_input

_MAX_COMPARED_BYTES = 300
_MAX_COMPARED_REQUESTS = 50


class RequestKey(NamedTuple):
    """The identity of a request. Requests that have equal keys are interchangeable."""

    server: str
    name: str
    """The tool's name, or the method of a resource request."""
    input: bytes
    """The normalized input, as canonical JSON."""

    @classmethod
    def from_request(cls, server: str, name: str, arguments: Any) -> Self:
        """Return the key for a call of `name` on `server` with `arguments`."""
        return cls(server, name, dump_canonical_json(normalize_input(arguments)))

    def is_same_tool(self, other: RequestKey) -> bool:
        """Return whether `other` has the same server and name."""
        return self.server == other.server and self.name == other.name


class CassetteIndex:
    """The cassette at `path`, indexed by request. It is read-only, and shared by all the trials of a run."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.cassette = read_cassette(path)
        calls = self.cassette.calls
        self.batch_numbers = list(accumulate(int(not call.parallel) for call in calls))
        """The sequence number of each call. Concurrent calls have the same number."""
        self.call_indexes: dict[RequestKey, list[int]] = defaultdict(list)
        for index, call in enumerate(calls):
            key = RequestKey.from_request(call.server, call.tool or call.method or "", call.input)
            self.call_indexes[key].append(index)
        self.read_only_tools = {
            (server, tool["name"])
            for server, server_info in self.cassette.servers.items()
            for tool in server_info.tools
            if lookup_path(tool, "annotations.readOnlyHint") is True
        }


class CassetteCursor:
    """One trial's position in the cassette that `index` describes."""

    def __init__(self, index: CassetteIndex) -> None:
        self.index = index
        self.cassette = index.cassette
        self.match_count = 0
        """How many of the trial's requests so far are in this cassette."""
        self._remaining_indexes: dict[RequestKey, deque[int]] = {}
        self._last_write_batch = 0

    def has_request(self, key: RequestKey) -> bool:
        """Return whether the cassette has a request with `key`."""
        return key in self.index.call_indexes

    def consume_exchange(self, key: RequestKey) -> tuple[Exchange, bool]:
        """Return the next exchange for `key`, and whether it repeats the last one because all have been consumed."""
        call_indexes = self.index.call_indexes[key]
        batch_numbers = self.index.batch_numbers
        if key not in self._remaining_indexes:
            self._remaining_indexes[key] = deque(call_indexes)
        remaining = self._remaining_indexes[key]
        self.match_count += 1
        if not remaining:
            return self.cassette.calls[call_indexes[-1]], True
        # After a write, skip the responses that were recorded before it, in case the agent omitted an earlier read.
        while batch_numbers[remaining[0]] < self._last_write_batch <= batch_numbers[remaining[-1]]:
            remaining.popleft()
        call_index = remaining.popleft()
        call = self.cassette.calls[call_index]
        # A request that was recorded more than once is assumed to be a poll, not a write.
        if call.tool and (call.server, call.tool) not in self.index.read_only_tools and len(call_indexes) == 1:
            self._last_write_batch = max(self._last_write_batch, batch_numbers[call_index])
        return call, False


def find_nearest_request(key: RequestKey, recorded_keys: Iterable[RequestKey]) -> RequestKey | None:
    """Return the one of `recorded_keys` that is most similar to `key`, preferring calls of the same tool."""
    all_keys = list(recorded_keys)
    candidates = [other for other in all_keys if key.is_same_tool(other)] or all_keys
    # Counting common words is cheap, and selects the candidates for the expensive comparison.
    words = _extract_words(key)
    candidates = nlargest(_MAX_COMPARED_REQUESTS, candidates, key=lambda other: len(words & _extract_words(other)))
    return max(candidates, key=lambda other: _compute_similarity(key, other), default=None)


def _extract_words(key: RequestKey) -> set[bytes]:
    return set(re.findall(rb"\w+", key.input))


def _compute_similarity(key: RequestKey, other: RequestKey) -> float:
    def format_request(request: RequestKey) -> str:
        return f"{request.name} {request.input[:_MAX_COMPARED_BYTES].decode(errors='ignore')}"

    return SequenceMatcher(None, format_request(key), format_request(other)).ratio()


def find_differing_arguments(key: RequestKey, other: RequestKey) -> list[str]:
    """Return the names of the arguments that differ between `key` and `other`, if they call the same tool."""
    if not key.is_same_tool(other):
        return []
    arguments = parse_json(key.input)
    other_arguments = parse_json(other.input)
    return [
        name
        for name in arguments | other_arguments
        if arguments.get(name, MISSING) != other_arguments.get(name, MISSING)
    ]
