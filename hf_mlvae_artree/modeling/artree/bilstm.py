"""The BiLSTM that gives every word a state."""

import torch
from torch import Tensor, nn
from transformers import GradientCheckpointingLayer

from ...configuration.artree import ARTreeConfig
from ..layers import Gates, Linear, weight_of
from ..ops.lstm import packed_lstm
from ..ops.matmul import at_least_float32
from ..ops.segments import Segments
from .word_vectors import word_source


class BiLSTM(GradientCheckpointingLayer):
    """Half of `hidden` each way. Each weight holds the forward direction's rows, then the backward one's."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.width = hidden // 2
        self.from_word = Gates(inputs, self.width, copies=2)
        self.recurrent = Linear(self.width, 8 * self.width, bias=False)

    def forward(self, vectors: Tensor, segments: Segments) -> tuple[Tensor, Tensor]:
        """(words, inputs) -> h and c, each (words, hidden)."""
        order, count = segments.by_time, len(vectors)
        # The gates have two rows for each word. The backward direction is a forward one over mirrored words.
        rows = torch.cat([2 * order.rows, 2 * segments.mirror[order.rows] + 1])
        gates = self.from_word(vectors).view(2 * count, 4 * self.width).index_select(0, rows)
        weight = weight_of(self.recurrent).unflatten(0, (2, -1))
        h, c = packed_lstm(gates.unflatten(0, (2, count)), weight, order.sizes)
        slots = torch.stack([order.slots, order.slots[segments.mirror] + count], dim=1)
        return torch.embedding(h.flatten(0, 1), slots).flatten(1), torch.embedding(c.flatten(0, 1), slots).flatten(1)


class ReadOut(nn.Module):
    """Takes the BiLSTM's place when a backbone has read the text already."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.project = Linear(inputs, 2 * hidden)

    def forward(self, vectors: Tensor, segments: Segments) -> tuple[Tensor, Tensor]:
        """(words, inputs) -> h and c, each (words, hidden)."""
        output_gate, c = at_least_float32(self.project(vectors)).chunk(2, dim=1)
        return output_gate.sigmoid() * c.tanh(), c.contiguous()


def word_states(config: ARTreeConfig) -> nn.Module:
    """The layer that gives each word its h and c."""
    return (ReadOut if word_source(config).has_context else BiLSTM)(config.embedding_size, config.hidden_size)
