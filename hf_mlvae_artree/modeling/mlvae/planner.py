"""From the code to the plan vectors that steer the word LSTM."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from ...configuration.mlvae import MLVAEConfig
from ..layers import Gates, Linear, weight_of
from ..ops.cell import run_cell
from ..ops.lstm import packed_lstm
from ..ops.matmul import at_least_float32
from ..ops.segments import Segments


class FlatPlanner(nn.Module):
    """One plan for the whole paragraph."""

    def __init__(self, config: MLVAEConfig) -> None:
        super().__init__()
        self.first = Linear(config.latent_size, config.plan_size)

    def start(self, latent: Tensor) -> Tensor:
        """The planner's h before the first sentence."""
        return at_least_float32(self.first(latent)).relu()

    def forward(self, latent: Tensor, sentences: Segments) -> Tensor:
        """(paragraphs, latent) -> (sentences, plan)."""
        return self.start(latent).index_select(0, sentences.owner)

    def step(self, latent: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
        """The state for the next sentence. Its h is the plan."""
        return h, c


class SentencePlanner(FlatPlanner):
    """An LSTM that reads the code at every step and emits one plan for each sentence."""

    def __init__(self, config: MLVAEConfig) -> None:
        super().__init__(config)
        self.from_latent = Gates(config.latent_size, config.plan_size)
        self.recurrent = Linear(config.plan_size, 4 * config.plan_size, bias=False)

    def forward(self, latent: Tensor, sentences: Segments) -> Tensor:
        order = sentences.by_time
        gates = self.from_latent(latent).index_select(0, sentences.owner[order.rows])
        start = self.start(latent).index_select(0, order.segments)
        plans, _ = packed_lstm(gates[None], weight_of(self.recurrent)[None], order.sizes, start[None])
        return plans[0].index_select(0, order.slots)

    def step(self, latent: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
        return lstm_step(self.from_latent(latent), self.recurrent, h, c)


def lstm_step(gates: Tensor, recurrent: Callable[[Tensor], Tensor], h: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
    """One step of `packed_lstm`, without autograd."""
    gates = at_least_float32(gates) + recurrent(h)
    new_h, new_c = torch.empty_like(h), torch.empty_like(c)
    run_cell(gates.unflatten(1, (4, h.shape[1])), [c], new_h, new_c)
    return new_h, new_c
