"""The hierarchical CNN: words to sentence vectors, and those to a paragraph's features."""

import torch
from torch import Tensor, nn

from ...configuration.mlvae import MLVAEConfig
from ..layers import Linear
from ..ops.matmul import at_least_float32
from ..ops.segments import Segments
from .paragraphs import Paragraphs

_CNN_SHARE = 0.1  # beside the mean path, so that what all paragraphs share does not drown it at the start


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
        features = self.norm(features.to(embeddings.dtype))
        return features if self.mean_path is None else _CNN_SHARE * features + self.mean_path(text)


class MeanPath(nn.Module):
    """The mean of a vector for each distinct token of the paragraph, and its length.

    Max-pooled features are nearly the same for all paragraphs when training starts, so the decoder would learn to do
    without them. This mean differs by topic from the first step: it counts "the" once, and its vectors serve nothing
    else. The length says how far the mean can be trusted.
    """

    def __init__(self, config: MLVAEConfig) -> None:
        super().__init__()
        width = 2 * config.latent_size
        self.vectors = nn.Embedding(config.vocab_size, width)
        self.norm = nn.LayerNorm(width)
        self.project = Linear(width + 1, config.encoder_size)

    def forward(self, text: Paragraphs) -> Tensor:
        size = self.vectors.num_embeddings
        distinct = (text.tokens.owner * size + text.token_ids.clamp(max=size - 1)).unique()
        mean = self.norm(Segments(distinct // size, text.tokens.count).mean(self.vectors(distinct % size)))
        return self.project(torch.cat([mean, text.tokens.lengths[:, None].log1p().to(mean.dtype)], dim=1))
