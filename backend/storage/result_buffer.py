"""The results of a run in progress, with bounded memory use."""

from array import array
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import overload

from ...contract import TrialResult
from ...contract.results.sequence_view import select_items
from .store import Store

MAX_IN_MEMORY_RESULTS = 5000


class ResultBuffer(Sequence[TrialResult]):
    """A sequence that keeps the first `MAX_IN_MEMORY_RESULTS` results in memory and reads the rest from the store."""

    def __init__(self, data_directory: Path, earlier_results: Sequence[TrialResult]) -> None:
        """Create a buffer.

        Args:
            data_directory: The directory of the store in which the results are saved.
            earlier_results: The initial contents, such as the results of a run that is being resumed.
        """
        self._data_directory = data_directory
        self._in_memory = list(earlier_results)
        self._stored_positions = array("q")

    def add_result(self, result: TrialResult, position: int) -> None:
        """Append `result`, for which `Store.save_attempt` returned `position`."""
        if len(self._in_memory) < MAX_IN_MEMORY_RESULTS:
            self._in_memory.append(result)
        else:
            self._stored_positions.append(position)

    def as_sequence(self) -> Sequence[TrialResult]:
        """Return all results, as a plain list if they are all in memory."""
        return self if self._stored_positions else self._in_memory

    @cached_property
    def _store(self) -> Store:
        return Store(self._data_directory, create=False)

    def __len__(self) -> int:
        return len(self._in_memory) + len(self._stored_positions)

    @overload
    def __getitem__(self, index: int) -> TrialResult: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[TrialResult]: ...
    def __getitem__(self, index: int | slice) -> TrialResult | Sequence[TrialResult]:
        resolved_index = range(len(self))[index]
        if isinstance(resolved_index, range):
            return select_items(self, resolved_index)
        if resolved_index < len(self._in_memory):
            return self._in_memory[resolved_index]
        return self._store.get_result_at(self._stored_positions[resolved_index - len(self._in_memory)])
