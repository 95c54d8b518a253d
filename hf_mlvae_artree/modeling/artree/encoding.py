"""The interface of every sentence encoder."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor, nn

from ...configuration.artree import ARTreeConfig
from .policy import Task
from .words import Words


class Shares(NamedTuple):
    """The parts of a prediction."""

    shares: Tensor  # (words, labels)
    votes: Tensor  # the same before any factor
    factors: Tensor  # (words, left and right)
    base: Tensor  # (1, labels)


class Encoding(NamedTuple):
    """An encoder's result. The functions put off work that only training or an explanation needs."""

    vectors: Tensor  # (texts, hidden)
    importance: Callable[[], Tensor]  # (words,)
    parents: Callable[[], Tensor] | None = None  # (words,), if the tree is not the Cartesian tree of the importance
    loss: Callable[[Task], Tensor] | None = None  # added to the task's
    logits: Tensor | None = None  # (texts, labels), from an encoder that needs no head
    shares: Callable[[], Shares] | None = None  # which add up to those


class Encoder(nn.Module):
    """Word vectors in, one vector for each text out.

    An encoder, or any module in it, may also have:
    - `resize_vocabulary(size)`, if it keeps a row for each token. `resize_token_embeddings` calls it.
    - `depends_on_labels = True`, if it starts afresh for other labels. peft then trains and saves it whole.

    A layer whose weight is used without calling it must be read with `weight_of`, which includes its adapter.
    """

    reads_tokens = False  # in place of words' means, and before any dropout
    gives_logits = False  # so that it needs no head. Its `votes` then have `rescale`, as `Head` does.

    def __init__(self, config: ARTreeConfig) -> None:
        super().__init__()

    def check_trainable(self, words: Words) -> None:
        """Refuse texts that are too long to train on."""

    def forward(self, vectors: Tensor, words: Words) -> Encoding:
        """Encode (words, embedding) vectors."""
        raise NotImplementedError
