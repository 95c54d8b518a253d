"""Write rows of data: texts for each label in turn, and none that copies a real one."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import cycle, islice
from typing import Any

import numpy as np

from ..metrics.diversity import nearest_texts
from ..text.batches import chunks

logger = logging.getLogger(__name__)

Write = Callable[[list[Any], int | None], Iterable[str]]  # (a label or None for each text, a seed) -> the texts

_ROWS_AT_ONCE = 16_384
_MOST_TRIES = 20  # for each row


def new_rows(
    write: Write,
    count: int,
    labels: Sequence[str],
    seed: int | None,
    real_texts: Callable[[], Iterable[str]] | None = None,
) -> Iterator[dict[str, str]]:
    """`count` rows with a "text", and a "label" if there are any.

    A copy of one of `real_texts` is written again. A row that is a copy in every try is left out.
    """
    chance = np.random.default_rng(seed)
    turns = cycle([labels[index] for index in chance.permutation(len(labels))] or [None])
    copies = 0
    for wanted in chunks(islice(turns, count), _ROWS_AT_ONCE):
        for _ in range(_MOST_TRIES):
            texts, again = write(wanted, seed), []
            seed = int(chance.integers(2**32))
            if real_texts is None:
                marked: Iterable[tuple[str, bool]] = ((text, False) for text in texts)
            else:
                marked = ((match["sample"], match["is_copy"]) for match in nearest_texts(list(texts), real_texts()))
            for label, (text, is_copy) in zip(wanted, marked, strict=True):
                if is_copy:
                    again.append(label)
                else:
                    yield {"text": text} | ({} if label is None else {"label": label})
            copies, wanted = copies + len(again), again
            if not again:
                break
    if real_texts is not None:
        logger.info(f"Left out {copies:,} copies of real texts.")
