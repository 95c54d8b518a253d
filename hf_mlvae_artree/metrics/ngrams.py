"""The words and n-grams that the metrics of written text count."""

import re
from collections.abc import Iterator

ORDERS = (2, 3, 4)  # that are reported

_WORD = re.compile(r"\w+|[^\w\s]")

Ngram = tuple[str, ...]


def words(text: str) -> list[str]:
    """In lower case, with each punctuation mark as a word."""
    return _WORD.findall(text.lower())


def ngrams(tokens: list[str], order: int) -> Iterator[Ngram]:
    """Each run of `order` tokens."""
    return zip(*(tokens[start:] for start in range(order)), strict=False)
