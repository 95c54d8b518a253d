"""The methods of `LatentSpace` that judge and edit a user's own texts."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers import PreTrainedTokenizerFast

from ..modeling.mlvae.codes import Codes
from ..modeling.mlvae.models import MLVAEForCausalLM
from ..text.limits import check_text
from .restyling.restyler import Restyler
from .restyling.words import Edit, edited
from .surprise import surprises


class Editing(ABC):
    """Restyle and score texts. `LatentSpace` supplies the model and its codes."""

    model: MLVAEForCausalLM
    tokenizer: PreTrainedTokenizerFast
    encoder_tokenizer: PreTrainedTokenizerFast

    @abstractmethod
    def encode(self, texts: str | Sequence[str]) -> Tensor:
        """The posterior means, (texts, latent)."""

    @abstractmethod
    def _direction(self, attribute: Codes | str) -> Tensor: ...

    @abstractmethod
    def _move(self, attribute: Codes | str | None, strength: float) -> Tensor: ...

    def restyle(self, texts: str | Sequence[str], attribute: Codes | str, strength: float = 1.0) -> list[str]:
        """Move each text along an attribute by the smallest change, and leave all else as it was typed.

        Args:
            texts: Sentences or paragraphs. A sentence that does not lean the other way is left alone.
            attribute: A direction, or the name of a saved one. Training saves one for each label.
            strength: Higher changes more words, 0 changes none, and below 0 leads the other way.
        """
        texts = _listed(texts)
        return list(map(edited, texts, self.edits(texts, attribute, strength)))

    def edits(self, texts: str | Sequence[str], attribute: Codes | str, strength: float = 1.0) -> list[list[Edit]]:
        """What `restyle` would change in each text: named tuples of `start`, `end`, `old` and `new`."""
        direction, restyler = self._direction(attribute)[0].float(), self._restyler
        self._move(direction, strength)
        return [restyler(text, direction, strength) for text in list(map(check_text, _listed(texts)))]

    def score(self, texts: str | Sequence[str]) -> Tensor:
        """How unusual each text is beside the training texts, (texts,): the mean nats that a token costs."""
        found = surprises(self.model, self.tokenizer, self.encoder_tokenizer, _listed(texts))
        return torch.tensor([surprise.score for surprise in found])

    @cached_property
    def _restyler(self) -> Restyler:
        return Restyler(self.model, self.tokenizer, self.encode)

    def _load_editing(self, name: str, hub: Mapping[str, Any]) -> None:  # noqa: B027
        """Read what `_save_editing` wrote, from a folder, starter or Hub id."""

    def _save_editing(self, folder: Path) -> None:  # noqa: B027
        """Write what restyling and scoring keep beside the model."""


def _listed(texts: str | Sequence[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)
