"""The interface of every decoder: our word LSTM, or a pretrained language model."""

from typing import Any, ClassVar, Protocol

from torch import Tensor, nn
from transformers import PreTrainedModel

from ...configuration.mlvae import MLVAEConfig
from .paragraphs import Paragraphs, TokenVectors
from .vocabulary_loss import LogitScale


class State(Protocol):
    """All that a decoder knows of the text so far. It is never changed in place, so it can be used twice."""

    @property
    def latent(self) -> Tensor:
        """(paragraphs, latent)."""

    def select(self, rows: Tensor) -> "State":
        """Keep, repeat or reorder paragraphs."""


class Decoder(nn.Module):
    """Reads tokens, given a code, and gives the features from which each next token is predicted.

    The embeddings and the output layer may belong to `model`, the `MLVAEForCausalLM` that the decoder is a part of.
    """

    shares_embeddings: ClassVar[bool]  # whether they do, as `model.embed_tokens` and `lm_head`
    topic_pull: ClassVar[float] = 0.0  # what it needs to stay on a code's topic
    restarts = False  # whether a sentence depends on its plan alone
    logit_scale = LogitScale()

    def __init__(self, config: MLVAEConfig) -> None:
        super().__init__()
        self.config = config

    @property
    def pretrained(self) -> PreTrainedModel | None:
        """The transformers model that it is built on."""
        return None

    def table(self, model: Any) -> nn.Embedding:
        """The token embeddings."""
        raise NotImplementedError

    def set_table(self, model: Any, table: nn.Embedding) -> None:
        """Replace them."""
        raise NotImplementedError

    def head(self, model: Any) -> nn.Linear:
        """The output layer."""
        raise NotImplementedError

    def set_head(self, model: Any, head: nn.Linear) -> None:
        """Replace it."""
        raise NotImplementedError

    def forward(self, tokens: TokenVectors, text: Paragraphs, latent: Tensor) -> Tensor:
        """Read whole texts with teacher forcing, and return (tokens, features)."""
        raise NotImplementedError

    def start(self, latent: Tensor) -> State:
        """The state before the first token."""
        raise NotImplementedError

    def read(self, embeddings: Tensor, token_ids: Tensor, mask: Tensor, state: Any) -> tuple[Tensor, State]:
        """Go on from `state` over the masked tokens. Gives what `forward` does, as (paragraphs, tokens, features)."""
        raise NotImplementedError

    def follow_topics(self, weight: Tensor, frequencies: Tensor, codes: Tensor) -> None:
        """Start from what a topic model knows of the code, if that helps this decoder.

        Args:
            weight: (vocabulary, latent): from a code to the topic model's logits.
            frequencies: (vocabulary,): its mean probabilities.
            codes: (texts, latent): a sample, for their scale.
        """
