"""Split a stream into lists of bounded size."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def chunks(
    items: Iterable[Item], count: int = 4096, size: Callable[[Item], int] | None = None, most: int = 2**20
) -> Iterator[list[Item]]:
    """Consecutive lists of at most `count` items. With `size`, a list also ends once its sizes add up to `most`."""
    chunk, total = [], 0
    for item in items:
        chunk.append(item)
        total += size(item) if size else 0
        if total >= most or len(chunk) == count:
            yield chunk
            chunk, total = [], 0
    if chunk:
        yield chunk
