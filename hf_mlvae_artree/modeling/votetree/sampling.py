"""How the scores of a vote-tree learn, although building a tree has no gradient."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from ..ops.segments import Segments

REACH = 24  # words on each side that training considers as ancestors, which keeps it linear in a text's length


def sampled_products(scores: Tensor, factors: Tensor, runs: Segments, most: float, noise: float) -> Tensor:
    """As `path_products`, for training: on a tree drawn from the scores, with a gradient for them.

    In a drawn tree, word i stands above word j with the softmax probability of i among the words from i to j. Going
    backward that probability takes the place of the yes or no. `noise` scales the Gumbel noise that draws the
    tree: 1 is a true draw, and 0 gives the likeliest tree. No product is larger than `most`.
    """
    reach = max(min(REACH, runs.longest - 1), 1)
    steps = torch.arange(1, reach + 1, device=scores.device)
    room = torch.stack([runs.lengths[runs.owner] - 1 - runs.position, runs.position], dim=1)
    # (words, after and before, reach). Past a run's end stands one more row, which scales nothing.
    others = torch.arange(len(scores), device=scores.device)[:, None, None] + torch.stack([steps, -steps])
    others = others.masked_fill(steps > room[:, :, None], len(scores))

    def around(values: Tensor, places: Tensor = others) -> Tensor:
        return functional.pad(values, (0, 1)).index_select(0, places.flatten()).view(places.shape)

    odds = scores.exp()
    near = around(odds)
    is_above = near / (near.cumsum(2) + odds[:, None, None])
    drawn = odds.detach() * torch.empty_like(odds).exponential_().clamp_(min=1e-9) ** -noise
    near = around(drawn)
    is_drawn = (near >= near.cummax(2).values) & (near > drawn[:, None, None])
    is_above = is_above + (is_drawn.to(odds.dtype) - is_above.detach())
    # A word is on the left of those after it, and on the right of those before.
    changes = torch.stack([around(factors[:, side] - 1, others[:, side]) for side in range(2)], dim=1)
    each = (1 + is_above * changes).flatten(1)
    size = (each.square() + 1e-12).log().sum(1).mul(0.5).clamp(max=math.log(most)).exp()
    return size * (1 - 2 * ((each < 0).sum(1) % 2))
