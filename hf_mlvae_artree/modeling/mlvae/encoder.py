"""The hierarchical CNN: words to sentence vectors, and those to a paragraph's features."""

import torch
from torch import Tensor, nn

from ...configuration.mlvae import MLVAEConfig
from ..layers import Linear
from ..ops.matmul import at_least_float32
from .paragraphs import Paragraphs


class ParagraphEncoder(nn.Module):
    """Two CNNs of width three, each with max-pooling."""

    def __init__(self, config: MLVAEConfig) -> None:
        super().__init__()
        self.word_filters = Linear(3 * config.embedding_size, config.encoder_size)
        self.sentence_filters = Linear(3 * config.encoder_size, config.encoder_size)
        self.mean_path = MeanPath(config) if config.mean_path else None
        self.norm = nn.LayerNorm(config.encoder_size)

    def forward(self, embeddings: Tensor, text: Paragraphs) -> Tensor:
        """(tokens, embedding) -> (paragraphs, encoder_size)."""
        words = at_least_float32(self.word_filters(text.sentence_tokens.windows(embeddings)))
        sentences = text.sentence_tokens.max(words).relu()
        features = text.sentences.max(at_least_float32(self.sentence_filters(text.sentences.windows(sentences)))).relu()
        if self.mean_path is not None:
            features = features + self.mean_path(embeddings, text)
        return self.norm(features.to(embeddings.dtype))


class MeanPath(nn.Module):
    """The paragraph's mean embedding and length.

    Max-pooled features are nearly the same for all paragraphs when training starts, so the decoder would learn to do
    without them. The mean differs by topic from the first step. The length says how far the mean can be trusted.
    """

    def __init__(self, config: MLVAEConfig) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(config.embedding_size)
        self.project = Linear(config.embedding_size + 1, config.encoder_size)

    def forward(self, embeddings: Tensor, text: Paragraphs) -> Tensor:
        mean = self.norm(text.tokens.mean(embeddings))
        return self.project(torch.cat([mean, text.tokens.lengths[:, None].log1p().to(mean.dtype)], dim=1))
