"""The interface of every decoding rule."""

from typing import Any, NamedTuple

from torch import Tensor

from ....configuration.mlvae import MLVAEConfig
from ..bag_of_words import BagOfWords
from ..decoder import Decoder
from ..lexicon import Lexicon


class DecodingParts(NamedTuple):
    """The parts of a model that a rule may use."""

    config: MLVAEConfig
    decoder: Decoder
    topics: BagOfWords | None  # if the model has that head, and trained it
    lexicon: Lexicon | None  # if it has a list of words, and has not been trained since that was made


class Step(NamedTuple):
    """Where each row stands as its next token is chosen."""

    rows: Tensor  # its place among the codes
    sentence: Tensor  # (rows, tokens): padding, the start token or marker that opened the sentence, and its tokens
    sentences_before: Tensor  # (rows,)
    earlier: Tensor  # (rows, tokens): padding and the earlier sentences


class Rule:
    """Changes the logits of the next token, before temperature and top-k.

    Args:
        value: Its setting, which is not 0 or false.
        parts: Those of the model.
        codes: (texts, latent).
    """

    def __init__(self, value: Any, parts: DecodingParts, codes: Tensor) -> None:
        self.value, self.config = value, parts.config

    @classmethod
    def default(cls, parts: DecodingParts, is_greedy: bool) -> Any:
        """Its default setting where `LatentSpace` writes a whole paragraph."""
        return 0

    @classmethod
    def check(cls, value: Any, parts: DecodingParts) -> None:
        """Refuse a setting of the right type that this model cannot follow."""

    def __call__(self, logits: Tensor, step: Step) -> None:
        """Change (rows, vocabulary) in place."""
        raise NotImplementedError
