"""The vote-tree's weights: what gives each token its vote, and its taps for the scores and factors."""

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig

from ...configuration.artree import ARTreeConfig
from ...configuration.names import SINGLE
from ...configuration.votes import LAYER_WEIGHTS, SCALER_WIDTH, TAPS, VoteConstants
from ..artree.cartesian import cartesian_trees
from ..artree.encoding import Encoder, Encoding, Shares
from ..artree.policy import Task
from ..artree.words import Words
from ..layers import Dropout, Linear, Silent, with_rows
from ..ops.matmul import at_least_float32
from ..ops.segments import Segments
from . import formula
from .context import Context
from .sampling import sampled_products

_ROW_DROPOUT = 0.6  # of the config's dropout, for the rows of tokens and pairs
_LIGHT_DROPOUT = 0.25  # likewise, for the hidden units and the scaler's input
# What training charges for each word, so that a factor is 1 and a score is 0 unless the data asks otherwise. A factor
# above 1 costs more, since it would always pay on texts that are learned already.
_SCALING_COST = 1e-3
_ENLARGING_COST = 3e-3
_SCORE_COST = 1e-4
_TREE_NOISE = 0.6  # of the trees that training draws


class ZeroTable(nn.Embedding):
    """A table that starts at zero."""


class Votes(nn.Module):
    """All that depends on the labels: from a token's hidden vector, its own row and its pairs' rows to its vote."""

    depends_on_labels = True
    pair_keys: Tensor

    def __init__(self, config: ARTreeConfig) -> None:
        super().__init__()
        self.output = Linear(config.hidden_size, config.num_labels)
        self.token_rows: Any = ZeroTable(config.vocab_size, config.num_labels)
        self.pair_rows = ZeroTable(config.num_pairs, config.num_labels) if config.num_pairs else None
        self.base = ZeroTable(1, config.num_labels)
        if isinstance(config.backbone_config, PreTrainedConfig):
            width = len(LAYER_WEIGHTS) * config.backbone_config.hidden_size
            self.context = Silent(width, config.num_labels, bias=False)
        self.dropout = Dropout(_ROW_DROPOUT * config.dropout)
        self.register_buffer("pair_keys", torch.zeros(config.num_pairs, dtype=torch.long))  # in rising order

    def resize_vocabulary(self, size: int) -> None:
        """A new token has a row of zeros."""
        self.token_rows = ZeroTable.from_pretrained(with_rows(self.token_rows.weight.detach(), size), freeze=False)

    @torch.no_grad()
    def rescale(self, scale: float) -> None:
        """Multiply the logits by `scale`, with shares that still add up to them."""
        for values in self.parameters():
            values.mul_(scale)

    def forward(self, hidden: Tensor, token_ids: Tensor) -> Tensor:
        """(tokens, hidden) -> each token's vote without its pairs, (tokens, labels)."""
        return at_least_float32(self.output(hidden)) + self._some(self.token_rows(token_ids))

    def of_pairs(self, rows: Tensor) -> Tensor:
        """The votes of the pairs that have these rows."""
        assert self.pair_rows is not None
        return self._some(self.pair_rows(rows))

    def _some(self, rows: Tensor) -> Tensor:
        """Training drops whole rows, or they would leave the embeddings nothing to learn."""
        return rows * self.dropout(rows.new_ones(len(rows), 1)) if self.training else rows


class Scaler(nn.Module):
    """Each token's taps: those that are learned from its embedding, and those of the frozen grammar."""

    trust: Tensor
    grammar: Tensor | None

    def __init__(self, config: ARTreeConfig) -> None:
        super().__init__()
        self.hidden = Linear(config.embedding_size, SCALER_WIDTH)
        self.taps = Silent(SCALER_WIDTH, TAPS)
        self.register_buffer("trust", torch.ones(config.vocab_size))  # how far each token may scale, from 0 to 1
        has_grammar = VoteConstants.of(config).has_grammar
        self.register_buffer("grammar", torch.zeros(config.vocab_size, TAPS) if has_grammar else None)

    def resize_vocabulary(self, size: int) -> None:
        """A new token does not scale."""
        self.trust = with_rows(self.trust, size)
        self.grammar = None if self.grammar is None else with_rows(self.grammar, size)

    def forward(self, vectors: Tensor, token_ids: Tensor) -> Tensor:
        """(tokens, embedding) -> (tokens, taps and trust)."""
        with torch.autocast(vectors.device.type, enabled=False):  # in bf16 many scores would tie
            taps = at_least_float32(self.taps(self.hidden(vectors).relu()))
        taps = taps if self.grammar is None else taps + self.grammar[token_ids]
        return torch.cat([taps, self.trust[token_ids][:, None]], dim=1)


class VoteTreeEncoder(Encoder):
    """Above the votes no layer mixes the whole text, since that would hide the cause."""

    reads_tokens = gives_logits = True

    def __init__(self, config: ARTreeConfig) -> None:
        super().__init__(config)
        self.config = config
        self.hidden = Linear(config.embedding_size, config.hidden_size)
        self.dropout, self.light_dropout = Dropout(config.dropout), Dropout(_LIGHT_DROPOUT * config.dropout)
        self.word_dropout = Dropout(config.word_dropout)
        self.votes = Votes(config)
        self.scaler = Scaler(config) if config.use_factors else None
        self.context = None if config.backbone_config is None else Context(config)

    def forward(self, vectors: Tensor, words: Words) -> Encoding:
        hidden, votes, taps = self.token_values(vectors, words.token_ids)
        return self.compose(votes, taps, words, hidden)

    def token_values(self, vectors: Tensor, token_ids: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        """All that depends on a token alone: its hidden vector, its vote, and its taps if the model has factors."""
        hidden = self.light_dropout(self.hidden(self.dropout(vectors)).relu())
        taps = None if self.scaler is None else self.scaler(self.light_dropout(vectors), token_ids)
        return hidden, self.votes(hidden, token_ids), taps

    def compose(self, token_votes: Tensor, taps: Tensor | None, words: Words, hidden: Tensor | None = None) -> Encoding:
        """Apply the formula to `token_values`. Without `hidden`, the logits stand in for the texts' vectors."""
        constants, texts, pieces = VoteConstants.of(self.config), words.texts, words.pieces
        if self.votes.pair_rows is not None:
            token_votes = formula.with_pairs(constants, token_votes, words, self.votes.pair_keys, self.votes.of_pairs)
        kept = self.word_dropout(token_votes.new_ones(pieces.count))
        weights = formula.token_weights(constants, words, token_votes.dtype) * kept[pieces.owner]
        votes = pieces.sum(token_votes * weights[:, None])
        if self.context is not None:
            parts, text_states = self.context(words)
            votes = votes + at_least_float32(self.votes.context(pieces.sum(parts)))
        if self.config.num_labels > 1 and self.config.problem_type in (None, SINGLE):
            votes = votes - votes.mean(1, keepdim=True)

        runs = formula.runs_of(constants, words)
        if taps is None:
            scaling = formula.Scaling(runs, torch.zeros_like(kept), kept.new_ones(pieces.count, 2))
            totals = torch.ones_like(kept)
        else:
            scores, pulls = formula.scores_and_pulls(taps, words, runs)
            scaling = formula.scaling_of(constants, scores, pulls, runs, snaps=not self.training)
            if self.training:
                totals = sampled_products(scaling.scores, scaling.factors, runs, constants.most_factor, _TREE_NOISE)
            else:
                totals = formula.path_products(constants, scaling.factors, cartesian_trees(scaling.scores, runs))
        shares, base = formula.scaled_votes(constants, votes, totals), self.votes.base(words.token_ids.new_zeros(1))
        vectors = logits = texts.sum(shares) + base
        if self.context is not None:
            vectors = text_states
        elif hidden is not None:
            each_token = weights * totals[pieces.owner]
            vectors = Segments(texts.owner[pieces.owner], texts.count).sum(hidden * each_token[:, None])
        tree = cache(lambda: formula.shown_tree(constants, scaling, shares, logits, texts))

        def loss(task: Task) -> Tensor:
            costs = _SCALING_COST * pulls.abs() + _ENLARGING_COST * pulls.relu()
            return (costs.sum() + _SCORE_COST * scores.abs().sum()) / texts.count

        return Encoding(
            vectors=vectors,
            importance=lambda: tree()[1],
            parents=lambda: tree()[2],
            loss=None if taps is None else loss,
            logits=logits,
            shares=lambda: Shares(shares, votes, tree()[0], base),
        )
