"""The rivals that pool the words without a tree. A word's importance is its share of the pooled vector."""

import torch
from torch import Tensor, nn

from ....configuration.artree import ARTreeConfig
from ...layers import Linear
from ...ops.matmul import at_least_float32
from ...ops.segments import Segments
from ..bilstm import word_states
from ..encoding import Encoder, Encoding
from ..policy import Task
from ..words import Words

_OVERLAP_WEIGHT = 0.01


class BiLSTMEncoder(Encoder):
    """A max-pooled BiLSTM."""

    def __init__(self, config: ARTreeConfig) -> None:
        super().__init__(config)
        self.bilstm = word_states(config)

    def forward(self, vectors: Tensor, words: Words) -> Encoding:
        return _max_pool(self.bilstm(vectors, words.texts)[0], words.texts)


class CNNEncoder(Encoder):
    """Max-pooled filters of width three."""

    def __init__(self, config: ARTreeConfig) -> None:
        super().__init__(config)
        self.filters = Linear(3 * config.embedding_size, config.hidden_size)

    def forward(self, vectors: Tensor, words: Words) -> Encoding:
        return _max_pool(at_least_float32(self.filters(words.texts.windows(vectors))).relu(), words.texts)


class SelfAttentiveEncoder(Encoder):
    """Several hops of attention over a BiLSTM, kept apart by a penalty (Lin et al. 2017)."""

    def __init__(self, config: ARTreeConfig) -> None:
        super().__init__(config)
        self.bilstm = word_states(config)
        self.attention = nn.Sequential(
            Linear(config.hidden_size, config.scorer_size, bias=False),
            nn.Tanh(),
            Linear(config.scorer_size, config.attention_hops, bias=False),
        )
        self.project = Linear(config.attention_hops * config.hidden_size, config.hidden_size)

    def forward(self, vectors: Tensor, words: Words) -> Encoding:
        h, _ = self.bilstm(vectors, words.texts)
        weights = words.texts.log_softmax(at_least_float32(self.attention(h))).exp()  # (words, hops)
        pooled = words.texts.sum(weights[:, :, None] * h[:, None])  # (texts, hops, hidden)

        def overlap(task: Task) -> Tensor:
            products = words.texts.sum(weights[:, :, None] * weights[:, None])  # (texts, hops, hops)
            identity = torch.eye(weights.shape[1], device=h.device)
            return _OVERLAP_WEIGHT * (products - identity).square().sum((1, 2)).mean()

        return Encoding(at_least_float32(self.project(pooled.flatten(1))), lambda: weights.mean(1), loss=overlap)


def _max_pool(features: Tensor, texts: Segments) -> Encoding:
    pooled = texts.max(features)
    return Encoding(pooled, lambda: ((features == pooled[texts.owner]) & (features != 0)).float().mean(1))
