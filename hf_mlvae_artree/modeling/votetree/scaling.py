"""How much the words above a word scale its vote, in a vote-tree."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from ...configuration.votes import MOST_FACTOR, TIE_BREAK
from ..artree.cartesian import Trees
from ..ops.segments import Segments

REACH = 24  # words on each side that training considers as ancestors, which keeps it linear in a text's length


def path_products(factors: Tensor, trees: Trees) -> Tensor:
    """For each word, the product of the factor that each ancestor gives its side, within ±`MOST_FACTOR`.

    `factors` is (words, 2). Each round doubles the stretch of the path that a word has multiplied.
    """
    count = len(factors)
    above = torch.where(trees.parent < 0, count, trees.parent)  # one more row stands above the roots
    is_right = (trees.parent < torch.arange(count, device=factors.device)).long()
    products = functional.pad(functional.pad(factors, (0, 0, 0, 1), value=1)[above, is_right], (0, 1), value=1)
    above = functional.pad(above, (0, 1), value=count)
    for _ in range(max(trees.segments.longest - 1, 0).bit_length()):
        products, above = products * products[above], above[above]
    return products[:-1].clamp(-MOST_FACTOR, MOST_FACTOR)


def effective_factors(totals: Tensor, factors: Tensor, trees: Trees) -> Tensor:
    """The factors whose plain products are `totals`: smaller where the bound holds, and 1 on a side with no child."""
    children = (trees.parent >= 0).nonzero()[:, 0]
    parents = trees.parent[children]
    sides = (parents < children).long()
    own = factors[parents, sides]
    is_bounded = (totals[children].abs() == MOST_FACTOR) | (totals[parents].abs() == MOST_FACTOR)
    acting = torch.where(is_bounded, totals[children] / totals[parents], own)
    return torch.ones_like(factors).index_put((parents, sides), acting)


def sampled_products(scores: Tensor, factors: Tensor, runs: Segments, noise: float | None) -> Tensor:
    """As `path_products`, for training: on a tree drawn from the scores, with a gradient for them.

    In a drawn tree, word i stands above word j with the softmax probability of i among the words from i to j. Going
    backward that probability takes the place of the yes or no. Without `noise` it does so going forward too. `noise`
    scales the Gumbel noise that draws the tree: 1 is a true draw, and 0 gives the likeliest tree.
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
    if noise is not None:
        drawn = odds.detach() * torch.empty_like(odds).exponential_().clamp_(min=1e-9) ** -noise
        near = around(drawn)
        is_drawn = (near >= near.cummax(2).values) & (near > drawn[:, None, None])
        is_above = is_above + (is_drawn.to(odds.dtype) - is_above.detach())
    # A word is on the left of those after it, and on the right of those before.
    changes = torch.stack([around(factors[:, side] - 1, others[:, side]) for side in range(2)], dim=1)
    each = (1 + is_above * changes).flatten(1)
    size = (each.square() + 1e-12).log().sum(1).mul(0.5).clamp(max=math.log(MOST_FACTOR)).exp()
    return size * (1 - 2 * ((each < 0).sum(1) % 2))


def shown_scores(scores: Tensor, factors: Tensor, sizes: Tensor, trees: Trees, texts: Segments) -> Tensor:
    """Scores whose tree gives the same shares, and in which each subtree that scales nothing is ordered by `sizes`."""
    scalers = functional.pad((factors != 1).any(1).cumsum(0), (1, 0))
    holds_scaler = scalers[trees.stop] > scalers[trees.start]
    lifted = texts.max(sizes)[texts.owner] + (scores / 4).sigmoid()
    return torch.where(holds_scaler, lifted * (1 + TIE_BREAK * (trees.stop - trees.start)), sizes)
