"""An LSTM over packed sequences that returns every step's h and c.

`nn.LSTM` returns c for the last step alone, where a tree needs it for every word, and on a CPU it is fast only on
padded input. The backward pass is written out so that the weight's gradient is one product, not one for each step.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from .cell import cell_slopes, run_cell, run_cell_backward
from .matmul import at_least_float32, product, recurrent_dtype, transposed, weight_gradient


def packed_lstm(gates: Tensor, weight: Tensor, sizes: list[int], start: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Run independent LSTMs, such as two directions, side by side.

    Args:
        gates: (lstms, slots, 4 * hidden): the inputs' share of the gates, in the order of `Segments.by_time`.
        weight: (lstms, 4 * hidden, hidden): the recurrent weights.
        sizes: How many sequences reach each step.
        start: (lstms, sizes[0], hidden): the first h, or zeros. The first c is zeros.

    Returns:
        h and c, each (lstms, slots, hidden), in float32 at least.
    """
    if start is None:
        start = gates.new_zeros(len(gates), sizes[0] if sizes else 0, weight.shape[-1])
    return _PackedLSTM.apply(gates, weight, at_least_float32(start), sizes)


class _PackedLSTM(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, start: Tensor, sizes: list[int]) -> tuple[Tensor, Tensor]:
        lstms, first, hidden = start.shape
        weight = weight.to(recurrent_dtype(inputs, hidden))
        gates = inputs.to(start.dtype, copy=True, memory_format=torch.contiguous_format)
        # The start states come first, so that the state before every step is a slice too.
        h, c = (start.new_empty(lstms, first + inputs.shape[1], hidden) for _ in range(2))
        h[:, :first], c[:, :first] = start, 0
        h_steps, c_steps = h.split([first, *sizes], 1), c.split([first, *sizes], 1)
        recurrent = transposed(weight, len(sizes))
        for step, step_gates in enumerate(gates.split(sizes, 1)):
            size = sizes[step]
            _add_product(step_gates, h_steps[step][:, :size], recurrent)
            run_cell(
                step_gates.view(lstms, size, 4, hidden),
                [c_steps[step][:, :size]],
                h_steps[step + 1],
                c_steps[step + 1],
            )
        ctx.save_for_backward(gates, weight, h, c)
        ctx.sizes, ctx.first, ctx.dtype = sizes, first, inputs.dtype
        return h[:, first:], c[:, first:]

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, h_gradient: Tensor, c_gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        gates, weight, h, c = ctx.saved_tensors
        sizes, first = ctx.sizes, ctx.first
        gates = gates.unflatten(2, (4, h.shape[2]))  # (lstms, slots, gates, hidden)

        def before(states: Tensor) -> Tensor:
            steps = states.split([first, *sizes], 1)
            return torch.cat([step[:, :size] for step, size in zip(steps, [*sizes, 0], strict=True)], 1)

        slopes, h_slope = cell_slopes(gates, [before(c)], c[:, first:])
        h_steps, c_steps = (
            torch.cat([torch.zeros_like(h[:, :first]), gradient], 1).split([first, *sizes], 1)
            for gradient in (h_gradient, c_gradient)
        )
        steps = zip(*(values.split(sizes, 1) for values in (slopes, h_slope, gates[:, :, 1])), strict=True)
        for step, (step_slopes, step_h_slope, forget_gate) in reversed(list(enumerate(steps))):
            size = sizes[step]
            run_cell_backward(step_slopes, step_h_slope, h_steps[step + 1], c_steps[step + 1])
            _add_product(h_steps[step][:, :size], step_slopes.flatten(2), weight)
            c_steps[step][:, :size].addcmul_(c_steps[step + 1], forget_gate)
        gates_gradient = slopes.flatten(2).to(ctx.dtype)
        return gates_gradient, weight_gradient(gates_gradient, before(h), ctx.dtype), h_steps[0], None


def _add_product(total: Tensor, inputs: Tensor, weight: Tensor) -> None:
    # Before macOS 15, MPS gives wrong results when `baddbmm_` writes to a slice.
    if weight.dtype == total.dtype and not total.is_mps:
        total.baddbmm_(inputs, weight)
    else:
        total.add_(product(inputs, weight))
