"""Keep the ties between copies of a word exact.

A matrix product rounds each row in its own way, so two copies' scores can differ in the last bit. The tree would then
depend on the batch, the device and the runtime, and the logits with it.
"""

import torch
from torch import Tensor

from ..ops.segments import Segments
from .words import Words


def word_hashes(words: Words) -> Tensor:
    """The mean of a number below 2**46 for each of a word's tokens. Like its vector, "!" shares it with "!!!"."""
    scattered = (words.token_ids + 1) * 2_654_435_761 % (2**31 - 1)
    return words.pieces.sum(scattered * scattered // 2**16) // words.pieces.lengths


def with_exact_ties(scores: Tensor, vectors: Tensor, segments: Segments, words: Words) -> Tensor:
    """For scores that depend on a word's vector and not on its place: each copy takes the score of its tree's first."""
    _, kind = word_hashes(words).unique(return_inverse=True)
    _, kind_in_tree = (kind * segments.count + segments.owner).unique(return_inverse=True)
    places = torch.arange(scores.shape[0], device=scores.device)
    first = torch.full_like(places, scores.shape[0]).scatter_reduce(0, kind_in_tree, places, "amin")[kind_in_tree]
    is_copy = torch.isclose(vectors[first], vectors, atol=1e-6).all(1)  # `inputs_embeds` may set two copies apart
    return torch.where(is_copy, scores[first], scores)
