"""The softmax of the scores over every node's span, in O(n log n) even where the spans add up to O(n^2)."""

import torch
from torch import Tensor

from .cartesian import Trees


def span_softmax(scores: Tensor, trees: Trees, values: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Split each span into blocks whose sizes are the bits of its length, and merge those.

    Returns:
        For each node, the log-sum-exp of its span's scores, and the softmax-weighted mean of its span's `values`.
    """
    values = scores.new_zeros(len(scores), 0) if values is None else values
    block = total = (scores, values)  # block[i] covers 2**level nodes from i
    cursor, lengths = trees.start, trees.stop - trees.start
    for level in range(trees.segments.longest.bit_length()):
        size = 2**level
        if level:
            half = size // 2
            block = _merge((block[0][:-half], block[1][:-half]), (block[0][half:], block[1][half:]))
        takes, is_empty = (lengths & size).bool(), cursor == trees.start
        rows = cursor * takes
        part = (block[0].index_select(0, rows), block[1].index_select(0, rows))
        total = _where(takes, _where(is_empty, part, _merge(total, part)), total)
        cursor = cursor + size * takes
    return total


def _merge(first: tuple[Tensor, Tensor], second: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
    share = torch.sigmoid(second[0] - first[0])[:, None]
    return torch.logaddexp(first[0], second[0]), torch.lerp(first[1], second[1], share)


def _where(mask: Tensor, first: tuple[Tensor, Tensor], second: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
    return torch.where(mask, first[0], second[0]), torch.where(mask[:, None], first[1], second[1])
