"""Selection of items from a sequence that may be too large to load into memory."""

from collections.abc import Sequence
from typing import overload


class SequenceView[T](Sequence[T]):
    """A read-only view of the items of `source` at `indexes`. Each access reads from `source`."""

    def __init__(self, source: Sequence[T], indexes: Sequence[int]) -> None:
        self._source = source
        self._indexes = indexes

    def __len__(self) -> int:
        return len(self._indexes)

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[T]: ...
    def __getitem__(self, index: int | slice) -> T | Sequence[T]:
        if isinstance(index, slice):
            return SequenceView(self._source, self._indexes[index])
        return self._source[self._indexes[index]]


def select_items[T](source: Sequence[T], indexes: Sequence[int]) -> Sequence[T]:
    """Return the items of `source` at `indexes`: a list if `source` is a list, and otherwise a lazy view."""
    if isinstance(source, list):
        return [source[index] for index in indexes]
    return SequenceView(source, indexes)
