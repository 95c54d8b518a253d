"""A vote-tree as an ONNX graph: a trace of the torch formula, over tables of what each token says alone."""

from typing import Any

import onnx
import torch
from torch import Tensor, nn

from ....modeling.artree.objectives import in_label_units
from ....modeling.artree.words import find_words
from .tracing import traced_graph


class FrozenVoteTree(nn.Module):
    """The model with its embeddings and layers frozen into each token's row of votes and of coefficients."""

    votes: Tensor
    taps: Tensor | None

    @torch.no_grad()
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.config = model.config
        self.encoder = model.model.encoder
        table = model.get_input_embeddings().weight
        _, votes, taps = self.encoder.token_values(table * table.shape[1] ** 0.5, torch.arange(len(table)))
        self.register_buffer("votes", votes)
        self.register_buffer("taps", taps)

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> tuple[Tensor, ...]:
        """The logits, parents, shares and word ids, as the model gives them."""
        words = find_words(self.config, input_ids, attention_mask, None, None)
        taps = None if self.taps is None else self.taps[words.token_ids]
        found = self.encoder.compose(self.votes[words.token_ids], taps, words)
        word_ids, _, parents = words.padded(found.importance(), found.parents(), input_ids)
        shares = words.texts.pad(self.config.label_std * found.shares().shares, 0.0)
        return in_label_units(self.config, found.logits), parents, shares, word_ids


def vote_graph(model: Any) -> onnx.ModelProto:
    """Return the graph of a float32 model on the CPU."""
    return traced_graph(FrozenVoteTree(model), ["logits", "parents", "shares", "word_ids"], model.config.vocab_size)
