"""The Tree-LSTM that composes [left child; word; right child], for a whole batch of trees.

The backward pass is written out, since autograd would copy the whole buffer of states at every depth.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from transformers import GradientCheckpointingLayer

from ..layers import Gates, Linear, weight_of
from ..ops.cell import cell_slopes, run_cell, run_cell_backward
from ..ops.matmul import product, recurrent_dtype, weight_gradient
from .cartesian import Trees
from .schedule import Schedule, schedule


class TreeLSTM(GradientCheckpointingLayer):
    """The gates: input, forget left, forget word, forget right, candidate, output. A leaf keeps its word's state."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.from_word = Gates(hidden, hidden, memories=3)
        self.from_left = Linear(hidden, 6 * hidden, bias=False)
        self.from_right = Linear(hidden, 6 * hidden, bias=False)

    def forward(self, h: Tensor, c: Tensor, trees: Trees) -> Tensor:
        """The words' states, (words, hidden) -> each root's h, (trees, hidden). An empty tree gives zeros.

        `trees` may be over several copies of the words, which then share the words' part of the gates.
        """
        plan = schedule(trees)
        words = plan.nodes % max(len(h), 1)
        inner_words = words[plan.inner]
        if len(inner_words) > len(h):
            gates = self.from_word(h).index_select(0, inner_words)
        else:
            gates = self.from_word(h.index_select(0, inner_words))
        states = (h.index_select(0, words), c.index_select(0, words))
        roots = _Composition.apply(gates, *states, weight_of(self.from_left), weight_of(self.from_right), plan)
        owners = trees.segments.owner[plan.nodes[: plan.roots]]
        return roots.new_zeros(trees.segments.count, h.shape[1]).index_copy(0, owners, roots)


class _Composition(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, word_gates: Tensor, word_h: Tensor, word_c: Tensor, left: Tensor, right: Tensor, plan: Schedule
    ) -> Tensor:
        hidden = word_h.shape[1]
        weights = [weight.to(recurrent_dtype(word_gates, hidden)) for weight in (left, right)]
        transposed = [weight.T for weight in weights]
        gates = word_gates.to(word_h.dtype, copy=True)
        cells = gates.view(len(gates), 6, hidden)
        h, c = word_h.clone(), torch.cat([word_c, word_c.new_zeros(1, hidden)])
        for level in reversed(plan.levels):
            for side, weight in zip(level.sides, transposed, strict=True):
                if side.start < side.stop:
                    gates.index_add_(0, plan.parent_cell[side], product(h[side], weight))
            memories = _memories(c, word_c[level.inner], plan.children[level.cells])
            run_cell(cells[level.cells], memories, h[level.inner], c[level.inner])
        ctx.save_for_backward(cells, h, c, word_c, *weights)
        ctx.plan, ctx.dtype = plan, word_gates.dtype
        return h[: plan.roots]

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, root_gradient: Tensor) -> tuple[Tensor | None, ...]:
        cells, h, c, word_c, *weights = ctx.saved_tensors
        plan: Schedule = ctx.plan
        slopes, h_slope = cell_slopes(cells, _memories(c, word_c[plan.inner], plan.children), c[plan.inner])
        gates_gradient = slopes.flatten(1)
        h_gradient, c_gradient = torch.zeros_like(h), torch.zeros_like(c)
        h_gradient[: plan.roots] = root_gradient
        for level in plan.levels:
            c_here = c_gradient[level.inner]
            run_cell_backward(slopes[level.cells], h_slope[level.cells], h_gradient[level.inner], c_here)
            to_children = cells[level.cells, 1:4:2] * c_here[:, None]  # (cells, sides, hidden)
            c_gradient.index_copy_(0, plan.children[level.cells].flatten(), to_children.flatten(0, 1))
            for side, weight in zip(level.sides, weights, strict=True):
                if side.start < side.stop:
                    h_gradient[side] = product(gates_gradient.index_select(0, plan.parent_cell[side]), weight)

        gates_gradient = gates_gradient.to(ctx.dtype)
        weight_gradients = []
        for children in plan.children.unbind(1):
            parents = (children < len(h)).nonzero()[:, 0]
            weight_gradients.append(
                weight_gradient(gates_gradient.index_select(0, parents), h[children[parents]], ctx.dtype)
            )
        # An inner node's own word reaches it through the gates and its forget gate, not as a state.
        h_gradient.index_fill_(0, plan.inner, 0)
        c_gradient[plan.inner] *= cells[:, 2]
        return gates_gradient, h_gradient, c_gradient[:-1], *weight_gradients, None


def _memories(c: Tensor, word_c: Tensor, children: Tensor) -> list[Tensor]:
    left, right = torch.embedding(c, children).unbind(1)
    return [left, word_c, right]
