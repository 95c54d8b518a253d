"""The paper's tree, built from tf-idf in place of learned scores."""

import torch
from torch import Tensor

from ....configuration.artree import ARTreeConfig
from ...layers import with_rows
from ..bilstm import word_states
from ..cartesian import cartesian_trees
from ..composition import TreeLSTM
from ..encoding import Encoder, Encoding
from ..words import Words


class TfidfTreeEncoder(Encoder):
    """The same composition, with tf-idf as the score.

    Document frequencies are counted while training, as batch norm counts its statistics, so any training loop works.
    A word of several tokens is as rare as its rarest.
    """

    document_counts: Tensor
    documents: Tensor

    def __init__(self, config: ARTreeConfig) -> None:
        super().__init__(config)
        self.bilstm = word_states(config)
        self.cell = TreeLSTM(config.hidden_size)
        self.register_buffer("document_counts", torch.zeros(config.vocab_size, dtype=torch.long))
        self.register_buffer("documents", torch.zeros((), dtype=torch.long))

    def resize_vocabulary(self, size: int) -> None:
        """A new token has been seen in no document."""
        self.document_counts = with_rows(self.document_counts, size)

    def forward(self, vectors: Tensor, words: Words) -> Encoding:
        size = len(self.document_counts)
        token_ids = words.token_ids.clamp(max=size - 1)
        if self.training:
            present = (words.texts.owner[words.pieces.owner] * size + token_ids).unique() % size
            self.document_counts.index_add_(0, present, torch.ones_like(present))
            self.documents.add_(words.texts.count)
        idf = ((1 + self.documents) / (1 + self.document_counts[token_ids])).log()
        _, index, counts = (words.texts.owner * len(vectors) + words.types()).unique(
            return_inverse=True, return_counts=True
        )
        scores = counts[index] * words.pieces.max(idf)
        h, c = self.bilstm(vectors, words.texts)
        return Encoding(self.cell(h, c, cartesian_trees(scores, words.texts)), lambda: scores)
