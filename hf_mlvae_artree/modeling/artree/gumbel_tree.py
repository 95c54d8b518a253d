"""The Gumbel Tree-LSTM, which merges neighbours bottom-up (Choi et al. 2018)."""

import torch
from torch import Tensor
from torch.nn import functional

from ...configuration.artree import ARTreeConfig
from ..layers import Gates, Linear
from ..ops.matmul import at_least_float32
from .bilstm import word_states
from .cartesian import with_gumbel_noise
from .encoding import Encoder, Encoding
from .words import Words


class GumbelTreeEncoder(Encoder):
    """Each round composes every pair of neighbours, and keeps the best pair of each text.

    Its cost is therefore quadratic in a text's length. Words are its leaves, not its nodes: a word's importance is
    the round in which it is first merged, so the words that join last, nearest the root, come first.
    """

    def __init__(self, config: ARTreeConfig) -> None:
        super().__init__(config)
        self.bilstm = word_states(config)
        self.compose = Gates(2 * config.hidden_size, config.hidden_size, memories=2)
        self.query = Linear(config.hidden_size, 1, bias=False)

    def forward(self, vectors: Tensor, words: Words) -> Encoding:
        texts, order = words.texts, words.texts.by_time
        states = torch.cat(self.bilstm(vectors, texts), dim=1)  # (words, h and c)
        count, hidden = len(states), states.shape[1] // 2
        importance = states.new_zeros(count + 1)
        # Longest first, so the texts that still have two nodes are always the first rows.
        nodes = texts.pad(states, 0)[order.segments]  # (texts, nodes, h and c)
        leaves = texts.pad(torch.arange(count, device=states.device), count)[order.segments]  # `count` if no leaf
        lengths = texts.lengths[order.segments]
        roots = []
        for merges, going in enumerate(order.sizes[1:]):
            roots.append(nodes[going:, 0, :hidden])
            nodes, leaves = nodes[:going], leaves[:going]
            left, right = nodes[:, :-1], nodes[:, 1:]
            merged = self._merge(left, right)
            is_pair = torch.arange(left.shape[1], device=states.device) < lengths[:going, None] - merges - 1
            choice = self._choose(merged[..., :hidden], is_pair)  # (texts, pairs), one-hot
            passed = choice.cumsum(1)
            nodes = choice[..., None] * merged + (1 - passed)[..., None] * left + (passed - choice)[..., None] * right

            chosen = choice > 0.5
            joining = torch.stack([leaves[:, :-1], leaves[:, 1:]]).masked_fill(~chosen, count)
            importance.index_fill_(0, joining.flatten(), merges)
            leaves = torch.where(passed > 0.5, leaves[:, 1:], leaves[:, :-1]).masked_fill(chosen, count)
        roots.append(nodes[:, :1, :hidden].flatten(0, 1))
        pooled = states.new_zeros(texts.count, hidden).index_copy(0, order.segments, torch.cat(roots[::-1]))
        return Encoding(pooled, lambda: importance[:-1])

    def _merge(self, left: Tensor, right: Tensor) -> Tensor:
        (left_h, left_c), (right_h, right_c) = left.chunk(2, dim=2), right.chunk(2, dim=2)
        gates = self.compose(torch.cat([left_h, right_h], dim=2).flatten(0, 1)).unflatten(0, left.shape[:2])
        input_gate, forget_left, forget_right, candidate, output_gate = at_least_float32(gates).chunk(5, dim=2)
        c = forget_left.sigmoid() * left_c + forget_right.sigmoid() * right_c + input_gate.sigmoid() * candidate.tanh()
        return torch.cat([output_gate.sigmoid() * c.tanh(), c], dim=2)

    def _choose(self, h: Tensor, is_pair: Tensor) -> Tensor:
        scores = (h * self.query.weight).sum(2)
        scores = (with_gumbel_noise(scores) if self.training else scores).masked_fill(~is_pair, -torch.inf)
        soft = scores.softmax(1)
        return functional.one_hot(scores.argmax(1), scores.shape[1]) + (soft - soft.detach())
