"""Small layers that both model families use."""

from typing import Any

import torch
from torch import Tensor, nn

from .ops.matmul import linear


class Linear(nn.Linear):
    """`nn.Linear` for (rows, width) where the rows change with every batch."""

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


class Gates(Linear):
    """The layer that feeds the gates of `copies` LSTM cells. Its forget gates start with a bias of 1."""

    def __init__(self, inputs: int, hidden: int, memories: int = 1, copies: int = 1) -> None:
        super().__init__(inputs, copies * (memories + 3) * hidden)
        self.layout = (copies, memories + 3, hidden)

    def initial_bias(self) -> Tensor:
        """Ones for the forget gates, zeros for the rest."""
        bias = torch.zeros(self.layout)
        bias[:, 1:-2] = 1
        return bias.flatten()


class Silent(Linear):
    """A layer that starts at zero, so that adding it to a pretrained model changes nothing at first."""


class Dropout(nn.Dropout):
    """`nn.Dropout` that cuts each random number into four on a CPU, where drawing them is most of the cost."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p and input.is_cpu):
            return super().forward(input)
        count = input.numel()
        draws = torch.empty((count + 3) // 4, dtype=torch.int64).random_(-(2**63), None).view(torch.int16)
        keep = draws[:count].view(input.shape) >= int(self.p * 2**16) - 2**15
        return input * keep.to(input.dtype).mul_(1 / (1 - self.p))


def weight_and_bias(layer: nn.Module) -> tuple[Tensor, Tensor | None]:
    """Of a linear layer that is used without being called, with any adapter that peft has wrapped it in.

    An adapter leaves `weight` as it was, so the wrapped layer is measured on the unit vectors and on zero.
    """
    if isinstance(layer, nn.Linear):
        return layer.weight, layer.bias
    like: Any = layer.weight
    inputs = like.shape[1]
    with torch.autocast(like.device.type, enabled=False):
        outputs = layer(torch.eye(inputs + 1, inputs, dtype=like.dtype, device=like.device))
    return (outputs[:-1] - outputs[-1]).T, outputs[-1]


def weight_of(layer: nn.Linear) -> Tensor:
    """The first of `weight_and_bias`."""
    return weight_and_bias(layer)[0]


def with_rows(values: Tensor, rows: int) -> Tensor:
    """Cut to this many rows, or add rows of zeros."""
    return torch.cat([values[:rows], values.new_zeros(max(rows - len(values), 0), *values.shape[1:])])


def resized_table(table: nn.Embedding, rows: int) -> nn.Embedding:
    """With this many rows. A new one is the mean of the others."""
    if rows == len(table.weight):
        return table
    weight = with_rows(table.weight.detach(), rows)
    weight[len(table.weight) :] = table.weight.detach().mean(0)
    return nn.Embedding.from_pretrained(weight, freeze=not table.weight.requires_grad)


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    """Two linear layers around a ReLU."""
    return nn.Sequential(Linear(inputs, hidden), nn.ReLU(), Linear(hidden, outputs))


def refuse_gradient(values: Tensor, message: str, where: Tensor | None = None) -> None:
    """Make a backward pass fail with this message if it gives the values a gradient, or those of them `where` marks."""

    def check(gradient: Tensor) -> None:
        if where is None or gradient[where].any():
            raise ValueError(message)

    if values.requires_grad:
        values.register_hook(check)
