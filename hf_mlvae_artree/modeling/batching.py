"""Group tokenized texts by length, into batches of bounded size."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedTokenizerFast

from .ops.segments import invert

_BATCH_TOKENS = 8192


def pad(rows: Sequence[Sequence[int]], tokenizer: PreTrainedTokenizerFast) -> Tensor:
    """Pad on the right. The models know the padding token, so they need no mask."""
    padded = np.full((len(rows), max(map(len, rows))), tokenizer.pad_token_id)
    for index, row in enumerate(rows):
        padded[index, : len(row)] = row
    return torch.from_numpy(padded).long()


def by_length(rows: Sequence[Sequence[int]], tokens: int = _BATCH_TOKENS) -> Iterator[list[int]]:
    """The rows' indices, in batches of similar length that pad to at most `tokens`."""
    order = sorted(range(len(rows)), key=lambda index: -len(rows[index]))
    start = 0
    while start < len(order):
        size = max(tokens // max(len(rows[order[start]]), 1), 1)
        yield order[start : start + size]
        start += size


def map_by_length(
    function: Callable[[list[int]], Tensor], rows: Sequence[Sequence[int]], tokens: int = _BATCH_TOKENS
) -> Tensor:
    """Call `function` on each batch of indices, and return its results in the rows' order, on the CPU."""
    batches = list(by_length(rows, tokens))
    results = torch.cat([function(batch).cpu() for batch in batches])
    return results[invert(torch.tensor([index for batch in batches for index in batch]))]
