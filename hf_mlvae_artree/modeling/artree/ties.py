"""Keep the ties between copies of a word exact.

A matrix product rounds each row in its own way, so two copies' scores can differ in the last bit. The tree would then
depend on the batch, the device and the runtime, and the logits with it.
"""

import torch
from torch import Tensor

from ..ops.segments import Segments
from .words import Words


def token_hashes(token_ids: Tensor) -> Tensor:
    """Numbers below 2**46 whose mean over a word's tokens is, like its vector, the same for "!" and "!!!"."""
    return ((token_ids + 1) * 2_654_435_761 % (2**31 - 1)) ** 2 >> 16


def with_exact_ties(scores: Tensor, vectors: Tensor, segments: Segments, words: Words) -> Tensor:
    """For scores that depend on a word's vector and not on its place: each copy takes the score of its tree's first."""
    hashes = words.pieces.sum(token_hashes(words.token_ids)) // words.pieces.lengths
    keys, order = (hashes.unique(return_inverse=True)[1] * segments.count + segments.owner).sort(stable=True)
    first = order.scatter(0, order, order[torch.searchsorted(keys, keys)])
    is_copy = torch.isclose(vectors[first], vectors, atol=1e-6).all(1)  # `inputs_embeds` may set two copies apart
    return torch.where(is_copy, scores[first], scores)
