"""The vote-tree's formula, from what each token says alone to the logits. The ONNX export is a trace of it.

    value(node) = vote(node) + left_factor(node) * value(left child) + right_factor(node) * value(right child)
    logits      = base + the sum over the fields of weight * (the values of its sentences' roots) / sqrt(length)

So a word's share is its vote times what its ancestors give it, and the shares and the base add up to the logits.
`classification/votetree` has the same steps in NumPy.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ...configuration.votes import NEIGHBOURS, PAIR_BASE, TAPS, TIE_BREAK, VoteConstants
from ..artree.cartesian import Trees, cartesian_trees
from ..artree.words import Words
from ..ops.segments import Segments, shifted


class Scaling(NamedTuple):
    """How the words of a batch scale each other."""

    runs: Segments  # the words of each tree: a sentence, or a part of a very long one
    scores: Tensor  # (words,), which build the trees
    factors: Tensor  # (words, left and right)


def token_weights(constants: VoteConstants, words: Words, dtype: torch.dtype) -> Tensor:
    """(tokens,): how much each token's vote counts, by its repeats, its word's length and its field's."""
    word, field = words.pieces.owner, token_fields(constants, words)
    counts = (words.token_ids != constants.silent_token).to(dtype)
    if constants.damping:
        _, kind, repeats = (field * PAIR_BASE + words.token_ids).unique(return_inverse=True, return_counts=True)
        counts = counts / (1 + constants.damping * (repeats[kind] - 1).to(dtype))
    # A word of several tokens counts for the root of their number, as a field does for that of its words.
    pieces = words.pieces.lengths[word].to(dtype)
    lengths = counts.new_zeros(words.texts.count * len(constants.field_weights)).index_add(0, field, counts / pieces)
    sizes = pieces * (lengths[field] + constants.extra_length).clamp(min=1e-6)
    return counts * counts.new_tensor(constants.field_weights)[words.field[word]] / sizes.sqrt()


def with_pairs(
    constants: VoteConstants, votes: Tensor, words: Words, known_keys: Tensor, rows_of: Callable[[Tensor], Tensor]
) -> Tensor:
    """Add to the tokens' votes, (tokens, labels), half of the row of each known pair that they form."""
    places = (words.token_ids != constants.silent_token).nonzero()[:, 0]
    ids, field = words.token_ids[places], token_fields(constants, words)[places]
    keys = ids * PAIR_BASE + shifted(ids, 1, 0)
    rows = torch.searchsorted(known_keys, keys).clamp(max=known_keys.shape[0] - 1)
    firsts = ((known_keys[rows] == keys) & (field == shifted(field, 1, -1))).nonzero()[:, 0]
    halves = rows_of(rows[firsts]).to(votes.dtype) / 2
    return votes.index_add(0, places[firsts], halves).index_add(0, places[firsts + 1], halves)


def runs_of(constants: VoteConstants, words: Words) -> Segments:
    """The words of each tree."""
    runs = Segments.from_starts(words.sentences()[0].position % constants.longest_run == 0)
    if torch.compiler.is_exporting():  # a graph takes a fixed number of rounds
        runs.longest = constants.longest_run
    return runs


def scores_and_pulls(taps: Tensor, words: Words, runs: Segments) -> tuple[Tensor, Tensor]:
    """From (tokens, taps and trust): each word's own score, and its two factors before they are bounded.

    A word's neighbours can strengthen or weaken its factors, but cannot give it any.
    """
    sums = words.pieces.sum(taps)
    context = torch.zeros_like(sums[:, :3])  # (words, score and two factors)
    for tap, step in enumerate(NEIGHBOURS, 1):
        is_near = shifted(runs.owner, step, -1) == runs.owner
        context = context + shifted(sums[:, 3 * tap : 3 * tap + 3], step, 0) * is_near[:, None]
    trust = sums[:, TAPS:] / words.pieces.lengths[:, None]
    return sums[:, 0] + context[:, 0], sums[:, 1:3] * context[:, 1:].sigmoid() * trust


def scaling_of(constants: VoteConstants, scores: Tensor, pulls: Tensor, runs: Segments, snaps: bool) -> Scaling:
    """Bound the factors, and lift the words that scale. Training does not snap, or small factors could not grow."""
    changes = 2 * pulls.tanh()
    if snaps:
        changes = changes * (changes.abs() > constants.snap)
    scores = scores + constants.scaler_lift * changes.abs().sum(1)
    return Scaling(runs, scores.clamp(-constants.most_score, constants.most_score), 1 + changes)


def path_products(constants: VoteConstants, factors: Tensor, trees: Trees) -> Tensor:
    """For each word, the bounded product of the factor that each ancestor gives its side.

    Each round doubles the stretch of the path that a word has multiplied.
    """
    count = factors.shape[0]
    above = functional.pad(trees.parent, (0, 1), value=-1)  # the parent -1 is one more row, above the roots
    products = functional.pad(_from_parent(factors, trees), (0, 1), value=1.0)
    for _ in range(max(trees.segments.longest - 1, 0).bit_length()):
        products, above = products * products[above], above[above]
    return products[:count].clamp(-constants.most_factor, constants.most_factor)


def scaled_votes(constants: VoteConstants, votes: Tensor, factors: Tensor) -> Tensor:
    """(words, labels) times a factor for each word. With an axis of polarity, a negative one mirrors them along it."""
    if not constants.polarity:
        return votes * factors[:, None]
    axis, sizes = votes.new_tensor(constants.polarity), factors.abs()
    return votes * sizes[:, None] + ((factors - sizes) * (votes * axis).sum(1))[:, None] * axis


def acting_factors(constants: VoteConstants, totals: Tensor, factors: Tensor, trees: Trees) -> Tensor:
    """The factors whose plain products are `totals`: smaller where the bound holds, and 1 on a side with no child."""
    children = (trees.parent >= 0).nonzero()[:, 0]
    parents = trees.parent[children]
    below, above = totals[children], totals[parents]
    is_bounded = (below.abs() == constants.most_factor) | (above.abs() == constants.most_factor)
    acting = torch.where(is_bounded, below / above, _from_parent(factors, trees)[children])
    return torch.ones_like(factors).view(-1).scatter(0, 2 * parents + (parents < children), acting).view(-1, 2)


def shown_tree(
    constants: VoteConstants, scaling: Scaling, shares: Tensor, logits: Tensor, texts: Segments
) -> tuple[Tensor, Tensor, Tensor]:
    """The factors as they act, and the scores and parents of a tree that gives the same shares.

    In it, each subtree that scales nothing is ordered by the size of its words' shares of the predicted label.
    """
    trees = cartesian_trees(scaling.scores, scaling.runs)
    factors = acting_factors(constants, path_products(constants, scaling.factors, trees), scaling.factors, trees)
    sizes = shares.gather(1, logits.argmax(1)[texts.owner][:, None])[:, 0].abs()
    scalers = functional.pad((factors != 1).long().sum(1).cumsum(0), (1, 0))
    largest = sizes.new_zeros(texts.count).scatter_reduce(0, texts.owner, sizes, "amax")
    lifted = (largest[texts.owner] + (scaling.scores / 4).sigmoid()) * (1 + TIE_BREAK * (trees.stop - trees.start))
    scores = torch.where(scalers[trees.stop] > scalers[trees.start], lifted, sizes)
    return factors, scores, cartesian_trees(scores, scaling.runs).parent


def token_fields(constants: VoteConstants, words: Words) -> Tensor:
    """Each token's field, among all those of the batch."""
    return (words.texts.owner * len(constants.field_weights) + words.field)[words.pieces.owner]


def _from_parent(factors: Tensor, trees: Trees) -> Tensor:
    """The factor that each word's parent gives its side, which is 1 at a root."""
    is_right = trees.parent < torch.arange(factors.shape[0], device=factors.device)
    return torch.where(trees.parent < 0, 1.0, factors.reshape(-1)[2 * trees.parent.clamp(min=0) + is_right])
