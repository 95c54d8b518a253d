"""Tell the user how many texts were cut at a token limit."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

logger = logging.getLogger(__name__)

Tally = dict[int, tuple[int, int]]  # for each limit: the texts cut, and all texts
_open_tally: ContextVar[Tally | None] = ContextVar("tally", default=None)


def report_cuts(rows: list[list[int]], limit: int) -> None:
    """Warn if any of these tokenized texts were cut: at once, or at the end of `summed_cuts`."""
    count_cuts(sum(len(ids) >= limit for ids in rows), len(rows), limit)


def count_cuts(cut: int, texts: int, limit: int) -> None:
    """The same, from how many were cut."""
    with summed_cuts() as tally:
        earlier_cut, earlier_texts = tally.get(limit, (0, 0))
        tally[limit] = (earlier_cut + cut, earlier_texts + texts)


@contextmanager
def summed_cuts() -> Iterator[Tally]:
    """Give one warning for work that tokenizes a batch at a time."""
    if (outer := _open_tally.get()) is not None:
        yield outer
        return
    tally: Tally = {}
    token = _open_tally.set(tally)
    try:
        yield tally
    finally:
        _open_tally.reset(token)
        for limit, (cut, total) in tally.items():
            if cut:
                logger.warning(f"{cut:,} of {total:,} texts reach the limit of {limit:,} tokens, and are cut there.")
