"""Truncate texts at a tokenizer's limit, and tell the user once how many were."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from .limits import encode_truncated as encode_truncated

logger = logging.getLogger(__name__)

_counts: ContextVar[dict[int, Counter[bool]] | None] = ContextVar("counts", default=None)  # by the limit


def count_truncated(truncated: Iterable[bool], limit: int) -> None:
    """From a mark for each text. The count is reported at once, or at the end of an open `counting_truncation`."""
    if any(marks := list(truncated)) or _counts.get() is not None:
        with counting_truncation() as counts:
            counts.setdefault(limit, Counter()).update(marks)


@contextmanager
def counting_truncation() -> Iterator[dict[int, Counter[bool]]]:
    """Report one count for work that tokenizes a batch at a time. Also a decorator."""
    if (counts := _counts.get()) is not None:
        yield counts
        return
    token = _counts.set(counts := {})
    try:
        yield counts
    finally:
        _counts.reset(token)
    for limit, marks in counts.items():
        if marks[True]:
            logger.warning(f"{marks[True]:,} of {marks.total():,} texts were truncated to {limit:,} tokens.")
