"""The callers of these are moving to `truncation`."""

from .truncation import count_truncated, counting_truncation

summed_cuts = counting_truncation


def report_cuts(rows: list[list[int]], limit: int) -> None:
    """Count the rows that fill the limit."""
    count_truncated((len(ids) >= limit for ids in rows), limit)


def count_cuts(cut: int, texts: int, limit: int) -> None:
    """The same, from how many do."""
    count_truncated([True] * cut + [False] * (texts - cut), limit)
