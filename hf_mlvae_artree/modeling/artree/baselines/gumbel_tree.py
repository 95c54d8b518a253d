"""The Gumbel Tree-LSTM, which merges neighbours bottom-up (Choi et al. 2018)."""

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from ....configuration.artree import ARTreeConfig
from ...layers import Gates, Linear, weight_of
from ...ops.matmul import at_least_float32
from ...ops.segments import Segments
from ..bilstm import word_states
from ..cartesian import with_gumbel_noise
from ..encoding import Encoder, Encoding
from ..words import Words

MAX_WORDS_WITH_GRADIENTS = 512


class GumbelTreeEncoder(Encoder):
    """Each round composes every pair of neighbours, and keeps the best pair of each text.

    With gradients its cost is therefore quadratic in a text's length. Words are its leaves, not its nodes: a word's
    importance is the round in which it is first merged, so the words that join last, nearest the root, come first.
    """

    def __init__(self, config: ARTreeConfig) -> None:
        super().__init__(config)
        self.bilstm = word_states(config)
        self.compose = Gates(2 * config.hidden_size, config.hidden_size, memories=2)
        self.query = Linear(config.hidden_size, 1, bias=False)
        self.gradient_checkpointing = False

    def check_trainable(self, words: Words) -> None:
        if words.texts.longest > MAX_WORDS_WITH_GRADIENTS:
            raise ValueError(
                f"A text has {words.texts.longest:,} words, and gumbel-tree trains on, or gives gradients for, at most "
                f"{MAX_WORDS_WITH_GRADIENTS}. Shorten it, choose another encoder, or predict under torch.no_grad()."
            )

    def forward(self, vectors: Tensor, words: Words) -> Encoding:
        if needs_all_pairs := self.training or torch.is_grad_enabled():
            self.check_trainable(words)
        states = torch.cat(self.bilstm(vectors, words.texts), dim=1)  # (words, h and c)
        compose = self._from_all_pairs if needs_all_pairs else self._from_changed_pairs
        pooled, importance = compose(states, words.texts, weight_of(self.query))
        return Encoding(pooled, lambda: importance)

    def _from_all_pairs(self, states: Tensor, texts: Segments, query: Tensor) -> tuple[Tensor, Tensor]:
        """The straight-through gradient reaches the pairs that were not chosen too."""
        order = texts.by_time
        recomputes = self.gradient_checkpointing and self.training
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
            merged = (
                checkpoint(self._merge, left, right, use_reentrant=False) if recomputes else self._merge(left, right)
            )
            is_pair = torch.arange(left.shape[1], device=states.device) < lengths[:going, None] - merges - 1
            choice = self._choose((merged[..., :hidden] * query).sum(2), is_pair)  # (texts, pairs), one-hot
            passed = choice.cumsum(1)
            nodes = choice[..., None] * merged + (1 - passed)[..., None] * left + (passed - choice)[..., None] * right

            chosen = choice > 0.5
            joining = torch.stack([leaves[:, :-1], leaves[:, 1:]]).masked_fill(~chosen, count)
            importance.index_fill_(0, joining.flatten(), merges)
            leaves = torch.where(passed > 0.5, leaves[:, 1:], leaves[:, :-1]).masked_fill(chosen, count)
        roots.append(nodes[:, :1, :hidden].flatten(0, 1))
        pooled = states.new_zeros(texts.count, hidden).index_copy(0, order.segments, torch.cat(roots[::-1]))
        return pooled, importance[:-1]

    def _from_changed_pairs(self, states: Tensor, texts: Segments, query: Tensor) -> tuple[Tensor, Tensor]:
        """The same trees in linear time: a merge changes only the pair before it and the pair after it.

        A node stays in the row of its first word, where its pair with the next node is kept too. One more row stands
        for no node, before and after each text.
        """
        order, none, hidden = texts.by_time, len(states), states.shape[1] // 2
        rows = torch.arange(none + 1, device=states.device)
        is_first = functional.pad(texts.position == 0, (0, 1), value=True)
        before, after = (rows - 1).masked_fill(is_first, none), (rows + 1).masked_fill(is_first.roll(-1), none)
        after[none] = none
        nodes = functional.pad(states, (0, 0, 0, 1))
        merged, scores = torch.empty_like(nodes), nodes.new_empty(none + 1)

        def pair_up(left: Tensor) -> None:
            right = after[left]
            pairs = self._merge(nodes[left][None], nodes[right][None])[0].to(nodes.dtype)
            merged[left] = pairs
            scores[left] = (pairs[:, :hidden] * query).sum(1).to(scores.dtype).masked_fill(right == none, -torch.inf)

        pair_up(rows)
        candidates = texts.pad(rows[:-1], none)[order.segments]  # (texts, words), longest first
        first_round = nodes.new_full((none + 1,), torch.inf)
        for merges, going in enumerate(order.sizes[1:]):
            left = candidates[:going].gather(1, scores[candidates[:going]].argmax(1, keepdim=True))[:, 0]
            right = after[left]
            joining = torch.cat([left, right])
            first_round[joining] = first_round[joining].clamp(max=merges)
            nodes[left], scores[right] = merged[left], -torch.inf
            after[left] = after[right]
            before[after[left]] = left
            pair_up(torch.cat([before[left], left]))
        roots = nodes[texts.starts, :hidden].masked_fill(texts.lengths[:, None] == 0, 0)
        return roots, first_round[:-1].nan_to_num(posinf=0)

    def _merge(self, left: Tensor, right: Tensor) -> Tensor:
        (left_h, left_c), (right_h, right_c) = left.chunk(2, dim=2), right.chunk(2, dim=2)
        gates = self.compose(torch.cat([left_h, right_h], dim=2).flatten(0, 1)).unflatten(0, left.shape[:2])
        input_gate, forget_left, forget_right, candidate, output_gate = at_least_float32(gates).chunk(5, dim=2)
        c = forget_left.sigmoid() * left_c + forget_right.sigmoid() * right_c + input_gate.sigmoid() * candidate.tanh()
        return torch.cat([output_gate.sigmoid() * c.tanh(), c], dim=2)

    def _choose(self, scores: Tensor, is_pair: Tensor) -> Tensor:
        scores = (with_gumbel_noise(scores) if self.training else scores).masked_fill(~is_pair, -torch.inf)
        soft = scores.softmax(1)
        return functional.one_hot(scores.argmax(1), scores.shape[1]) + (soft - soft.detach())
