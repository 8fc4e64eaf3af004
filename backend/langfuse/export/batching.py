"""Grouping of items into requests of limited size."""

from collections.abc import Callable, Iterable, Iterator


def split_by_size[T](items: Iterable[T], max_size: int, get_size: Callable[[T], int]) -> Iterator[list[T]]:
    """Split `items` into consecutive batches.

    Args:
        items: The items, which are consumed lazily.
        max_size: The greatest total size of a batch. A larger item is a batch by itself.
        get_size: Returns the size of an item.
    """
    batch: list[T] = []
    batch_size = 0
    for item in items:
        item_size = get_size(item)
        if batch and batch_size + item_size > max_size:
            yield batch
            batch = []
            batch_size = 0
        batch.append(item)
        batch_size += item_size
    if batch:
        yield batch
