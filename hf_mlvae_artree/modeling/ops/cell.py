"""The arithmetic of an LSTM cell with any number of memories: one in a chain, three in a tree.

Gates have the shape (..., gates, hidden), in the order input, one forget gate for each memory, candidate, output.
With one memory that is PyTorch's order.
"""

from collections.abc import Sequence

import torch
from torch import Tensor


def tanh(values: Tensor) -> Tensor:
    """`torch.tanh`, without autograd. On AMD processors MKL's tanh takes nine times as long as a sigmoid."""
    if values.is_cpu and values.numel() > 2048:
        return torch.add(values, values).sigmoid_().mul_(2).sub_(1)
    return values.tanh()


def run_cell(gates: Tensor, memories: Sequence[Tensor], h: Tensor, c: Tensor) -> None:
    """Activate `gates` in place, and write the new state into `h` and `c`."""
    input_gate, *forget_gates, candidate, output_gate = gates.unbind(-2)
    squashed = tanh(candidate)
    gates.sigmoid_()
    candidate.copy_(squashed)
    torch.mul(input_gate, squashed, out=c)
    for forget_gate, memory in zip(forget_gates, memories, strict=True):
        c.addcmul_(forget_gate, memory)
    torch.mul(output_gate, tanh(c), out=h)


def cell_slopes(gates: Tensor, memories: Sequence[Tensor], c: Tensor) -> tuple[Tensor, Tensor]:
    """The parts of the backward pass that need no gradient yet, and so can be computed for all cells at once.

    Returns:
        The slope of c (for the output gate, of h) in each gate before its activation, and the slope of h in c.
    """
    input_gate, *_, candidate, output_gate = gates.unbind(-2)
    squashed = tanh(c)
    slopes = torch.addcmul(gates, gates, gates, value=-1)
    input_slope, *forget_slopes, candidate_slope, output_slope = slopes.unbind(-2)
    input_slope.mul_(candidate)
    for forget_slope, memory in zip(forget_slopes, memories, strict=True):
        forget_slope.mul_(memory)
    torch.addcmul(input_gate, input_gate, candidate.square(), value=-1, out=candidate_slope)
    output_slope.mul_(squashed)
    return slopes, torch.addcmul(output_gate, output_gate, squashed.square_(), value=-1)


def run_cell_backward(slopes: Tensor, h_slope: Tensor, h_gradient: Tensor, c_gradient: Tensor) -> None:
    """In place, add the path through h to `c_gradient`, and turn `slopes` into the gates' gradient."""
    c_gradient.addcmul_(h_gradient, h_slope)
    slopes[..., :-1, :].mul_(c_gradient.unsqueeze(-2))
    slopes[..., -1, :].mul_(h_gradient)
