"""Truncate texts at a tokenizer's limit, and tell the user once how many were."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

logger = logging.getLogger(__name__)

_SPARE_TOKENS = 64  # past the limit, so that a word which is cut in two is not among those that stay
_counts: ContextVar[dict[int, Counter[bool]] | None] = ContextVar("counts", default=None)  # by the limit


def encode_truncated(tokenizer: Any, texts: list[str], pairs: list[str] | None = None) -> tuple[list[Any], list[bool]]:
    """Each text's `tokenizers.Encoding` under a transformers tokenizer, and whether it lost tokens."""
    if not texts:
        return [], []
    sides = [[_beginning(tokenizer, text) for text in side] for side in (texts, pairs) if side is not None]
    encodings = tokenizer(*sides, truncation=True, return_attention_mask=False).encodings
    return encodings, [bool(encoding.overflowing) for encoding in encodings]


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


def _beginning(tokenizer: Any, text: str) -> str:
    """Enough to pass the limit. A tokenizer keeps all that overflows, and of a pair every combination of its parts."""
    enough = tokenizer.model_max_length + _SPARE_TOKENS
    size = 4 * enough
    while size < len(text) and tokenizer.truncation_side == "right":
        (encoding,) = tokenizer(text[:size], add_special_tokens=False, verbose=False).encodings
        if len(encoding) > enough:
            return text[: encoding.offsets[enough][1]]
        size *= 4
    return text
