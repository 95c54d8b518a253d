"""The Cartesian trees of a whole batch at once.

The top-scoring word is the root, and the words on each side form its subtrees by the same rule. So a word's span
reaches out to the nearest word on each side that outscores it, and the lower of those two is its parent. All words
find both at once by binary search in a table of range maxima: O(n log n), whatever the trees' shapes.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from ..ops.segments import Segments


class Trees(NamedTuple):
    """One tree for each segment. Every tensor has one entry for each node, and indexes the flat nodes."""

    segments: Segments
    start: Tensor  # the first node of the span
    stop: Tensor  # one past its last
    parent: Tensor  # -1 at a root

    def depth(self) -> Tensor:
        """The number of spans that cover each node, less its own."""
        ones = torch.ones_like(self.start)
        changes = ones.new_zeros(len(ones) + 1).index_add_(0, self.start, ones).index_add_(0, self.stop, -ones)
        return changes[:-1].cumsum(0) - 1


def cartesian_trees(scores: Tensor, segments: Segments) -> Trees:
    """Build the tree of each segment's scores. Ties go to the left."""
    scores = scores.detach().nan_to_num()
    levels = max(segments.longest - 1, 0).bit_length()
    # A wall of infinity stands before each segment and after the last, so that no search leaves its segment.
    walls_before = segments.owner + 1
    place = torch.arange(scores.shape[0], device=scores.device) + walls_before
    walled = scores.new_full((scores.shape[0] + segments.count + 2**levels + 1,), torch.inf).scatter(0, place, scores)

    maxima = [walled]  # maxima[k][i] is the maximum of walled[i : i + 2**k]
    for level in range(levels - 1):
        maxima.append(torch.maximum(maxima[-1][: -(2**level)], maxima[-1][2**level :]))
    start, stop = place, place + 1
    for level in reversed(range(levels)):
        start = start - 2**level * (maxima[level].index_select(0, (start - 2**level).clamp(min=0)) < scores)
        stop = stop + 2**level * (maxima[level].index_select(0, stop) <= scores)

    parent = torch.where(walled[start - 1] < walled[stop], start - 1, stop)
    parent = torch.where(walled[parent] == torch.inf, -1, parent - walls_before)
    return Trees(segments, start - walls_before, stop - walls_before, parent)


def sample_trees(scores: Tensor, segments: Segments, count: int) -> Trees:
    """Draw `count` trees for each segment, as if each span's root were drawn from the softmax of its scores.

    By the Gumbel-max trick, that is the Cartesian tree of the scores plus Gumbel noise. The nodes are `count` copies
    of the flat nodes, one after another.
    """
    return cartesian_trees(with_gumbel_noise(scores.detach().repeat(count)), segments.repeat(count))


def with_gumbel_noise(scores: Tensor) -> Tensor:
    """Add standard Gumbel noise."""
    return scores - torch.rand_like(scores).clamp_(min=1e-20).log_().neg_().log_()
