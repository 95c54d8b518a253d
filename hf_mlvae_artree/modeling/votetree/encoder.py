"""The vote-tree: each word votes, and scales the votes of its left and right subtrees.

    value(node) = vote(node) + left_factor(node) * value(left child) + right_factor(node) * value(right child)
    logits      = base + the sum of value(root) over the sentences / sqrt(words)

So a word's share is its vote times what its ancestors give it, and the shares and the base add up to the logits.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from ...configuration.artree import ARTreeConfig
from ...configuration.names import SINGLE
from ...configuration.votes import LONGEST_RUN, MOST_SCORE, NEIGHBOURS, PAIR_BASE, SCALER_LIFT, SNAP
from ..artree.cartesian import cartesian_trees
from ..artree.encoding import Encoder, Encoding, Shares
from ..artree.policy import Task
from ..artree.words import Words
from ..layers import Dropout, Linear, Silent, with_rows
from ..ops.matmul import at_least_float32
from ..ops.segments import Segments
from .scaling import effective_factors, path_products, sampled_products, shown_scores

_SCALER_WIDTH = 32
_ROW_DROPOUT, _LIGHT_DROPOUT = 0.6, 0.25  # of the config's dropout
# What training charges for each word, so that a factor is 1 and a score is 0 unless the data asks otherwise. A factor
# above 1 costs more, since it would always pay on texts that are learned already.
_SCALING_COST, _ENLARGING_COST, _SCORE_COST = 5e-4, 1.5e-3, 1e-4


class Rows(nn.Embedding):
    """A table that starts at zero."""


class Votes(nn.Module):
    """All that depends on the labels: from a token's hidden vector, its own row and its pairs' rows to its vote."""

    depends_on_labels = True
    pair_keys: Tensor

    def __init__(self, config: ARTreeConfig) -> None:
        super().__init__()
        self.output = Linear(config.hidden_size, config.num_labels)
        self.token_rows: Any = Rows(config.vocab_size, config.num_labels)
        self.pair_rows = Rows(config.num_pairs, config.num_labels) if config.num_pairs else None
        self.base = Rows(1, config.num_labels)
        self.dropout = Dropout(_ROW_DROPOUT * config.dropout)
        self.register_buffer("pair_keys", torch.zeros(config.num_pairs, dtype=torch.long))  # in rising order

    def resize_vocabulary(self, size: int) -> None:
        """A new token has a row of zeros."""
        self.token_rows = Rows.from_pretrained(with_rows(self.token_rows.weight.detach(), size), freeze=False)

    @torch.no_grad()
    def add_pairs(self, keys: Tensor) -> None:
        """Give each of these pairs a row of zeros, unless it has one."""
        known, self.pair_keys = self.pair_keys, torch.cat([self.pair_keys, keys]).unique()
        rows = self.base.weight.new_zeros(len(self.pair_keys), self.base.embedding_dim)
        if self.pair_rows is not None:
            rows[torch.searchsorted(self.pair_keys, known)] = self.pair_rows.weight
        self.pair_rows = Rows.from_pretrained(rows, freeze=False) if len(rows) else None

    @torch.no_grad()
    def adjust(self, scale: float, shift: Tensor) -> None:
        """Make the logits scale * logits + shift, with shares that still add up to them."""
        for values in self.parameters():
            values.mul_(scale)
        self.base.weight.add_(shift)

    def forward(self, hidden: Tensor, words: Words) -> tuple[Tensor, Tensor]:
        """(tokens, hidden) -> each token's vote, (tokens, labels), and the base, (1, labels)."""
        ids = words.token_ids
        votes = at_least_float32(self.output(hidden)) + self._some(self.token_rows(ids))
        if self.pair_rows is not None:
            keys, text = ids[:-1] * PAIR_BASE + ids[1:], words.texts.owner[words.pieces.owner]
            rows = torch.searchsorted(self.pair_keys, keys).clamp_(max=len(self.pair_keys) - 1)
            firsts = ((self.pair_keys[rows] == keys) & (text[:-1] == text[1:])).nonzero()[:, 0]
            halves = self._some(self.pair_rows(rows[firsts])).to(votes.dtype) / 2
            votes = votes.index_add(0, firsts, halves).index_add_(0, firsts + 1, halves)
        return votes, self.base(ids.new_zeros(1))

    def _some(self, rows: Tensor) -> Tensor:
        """Training drops whole rows, or they would leave the embeddings nothing to learn."""
        return rows * self.dropout(rows.new_ones(len(rows), 1)) if self.training else rows


class Scaler(nn.Module):
    """Each word's score and factors. Its neighbours can strengthen or weaken its factors, but cannot give it any."""

    trust: Tensor

    def __init__(self, config: ARTreeConfig) -> None:
        super().__init__()
        self.hidden = Linear(config.embedding_size, _SCALER_WIDTH)
        self.taps = Silent(_SCALER_WIDTH, 3 * (1 + len(NEIGHBOURS)))
        # How far each token may scale, from 0 to 1. `artree train` sets it low for rare ones, which would learn noise.
        self.register_buffer("trust", torch.ones(config.vocab_size))

    def resize_vocabulary(self, size: int) -> None:
        """A new token does not scale."""
        self.trust = with_rows(self.trust, size)

    def forward(self, vectors: Tensor, words: Words, runs: Segments) -> tuple[Tensor, Tensor]:
        """(tokens, embedding) -> the scores before the factors lift them, (words,), and the factors' logits."""
        with torch.autocast(vectors.device.type, enabled=False):  # in bf16 many scores would tie
            taps = at_least_float32(self.taps(self.hidden(vectors).relu()))
        own, *others = words.pieces.sum(taps).unflatten(1, (-1, 3)).unbind(1)  # (words, score and two factors)
        context = torch.zeros_like(own)
        for tap, step in zip(others, NEIGHBOURS, strict=True):
            place = runs.position + step
            context = context + tap.roll(-step, 0) * ((place >= 0) & (place < runs.lengths[runs.owner]))[:, None]
        trust = words.pieces.mean(self.trust[words.token_ids])[:, None]
        return own[:, 0] + context[:, 0], own[:, 1:] * 2 * context[:, 1:].sigmoid() * trust


class VoteTreeEncoder(Encoder):
    """No layer mixes the whole text, since that would hide the cause."""

    reads_tokens = gives_logits = True

    def __init__(self, config: ARTreeConfig) -> None:
        super().__init__(config)
        self.config = config
        self.hidden = Linear(config.embedding_size, config.hidden_size)
        self.dropout, self.light_dropout = Dropout(config.dropout), Dropout(_LIGHT_DROPOUT * config.dropout)
        self.word_dropout = Dropout(config.word_dropout)
        self.votes = Votes(config)
        self.scaler = Scaler(config) if config.use_factors else None
        self.progress = 0.5  # the share of training that is done, which `artree train` keeps up to date

    def forward(self, vectors: Tensor, words: Words) -> Encoding:
        hidden = self.light_dropout(self.hidden(self.dropout(vectors)).relu())
        token_votes, base = self.votes(hidden, words)
        texts, pieces, runs = words.texts, words.pieces, cache(lambda: _runs(words))
        # A word of several tokens counts for the root of their number, as a text does for that of its words.
        weights = self.word_dropout((pieces.lengths * texts.lengths[texts.owner]).to(token_votes.dtype).rsqrt())
        votes = pieces.sum(token_votes) * weights[:, None]
        if self.config.num_labels > 1 and self.config.problem_type in (None, SINGLE):
            votes = votes - votes.mean(1, keepdim=True)

        if self.scaler is None:
            scores, factors, totals = (
                torch.zeros_like(weights),
                weights.new_ones(len(votes), 2),
                torch.ones_like(weights),
            )
        else:
            own_scores, pulls = self.scaler(self.light_dropout(vectors), words, runs())
            scores, factors, totals = self._scaled(own_scores, pulls, runs())
        shares = votes * totals[:, None]
        logits = texts.sum(shares) + base

        @cache
        def tree() -> tuple[Tensor, Tensor]:
            """The factors as they act, and the scores as they are shown."""
            trees = cartesian_trees(scores, runs())
            effective = effective_factors(path_products(factors, trees), factors, trees)
            sizes = shares.gather(1, logits.argmax(1)[texts.owner, None])[:, 0].abs()
            return effective, shown_scores(scores, effective, sizes, trees, texts)

        def loss(task: Task) -> Tensor:
            costs = _SCALING_COST * pulls.abs() + _ENLARGING_COST * pulls.relu()
            return (costs.sum() + _SCORE_COST * own_scores.abs().sum()) / texts.count

        each_token = (weights * totals).index_select(0, pieces.owner)[:, None]
        return Encoding(
            vectors=Segments(texts.owner[pieces.owner], texts.count).sum(hidden * each_token),
            importance=lambda: tree()[1],
            parents=lambda: cartesian_trees(tree()[1], runs()).parent,
            loss=None if self.scaler is None else loss,
            logits=logits,
            shares=lambda: Shares(shares, votes, tree()[0], base),
        )

    def _scaled(self, scores: Tensor, pulls: Tensor, runs: Segments) -> tuple[Tensor, Tensor, Tensor]:
        """The scores, the factors, and what each word's ancestors give it together."""
        changes = 2 * (pulls / 2).tanh()
        if not self.training:
            changes = changes * (changes.abs() > SNAP)
        scores, factors = (scores + SCALER_LIFT * changes.abs().sum(1)).clamp(-MOST_SCORE, MOST_SCORE), 1 + changes
        if not self.training:
            return scores, factors, path_products(factors, cartesian_trees(scores, runs))
        # Expected trees at first, so that a factor finds a use wherever its word stands. Then drawn ones, and in the
        # end the very trees that prediction builds.
        noise = None if self.progress < 0.2 else min(max(1.6 - 2 * self.progress, 0), 1)
        return scores, factors, sampled_products(scores, factors, runs, noise)


def _runs(words: Words) -> Segments:
    """The words of each tree: a sentence, or a part of a very long one."""
    return Segments.from_starts(words.sentences()[0].position % LONGEST_RUN == 0)
