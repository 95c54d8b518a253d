"""Cut a stream into lists of bounded size."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def bounded_batches(items: Iterable[Item], size: Callable[[Item], int], most: int, count: int) -> Iterator[list[Item]]:
    """Consecutive lists of at most `count` items, each of which ends once its sizes add up to `most`."""
    batch, total = [], 0
    for item in items:
        batch.append(item)
        total += size(item)
        if total >= most or len(batch) == count:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch
