"""The methods of `LatentSpace` that judge and edit a user's own texts."""

import math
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
from ..training.model_files import STYLE_JUDGE, model_folder
from .restyling.judges import StyleClassifier, code_judge
from .restyling.language_models import LanguageModel, Lexis
from .restyling.restyler import Restyler, Restyling
from .restyling.words import Edit
from .scoring.scorer import Limits, Scorer, Screening
from .writing.writer import Writer

_REACH = 0.7  # the code under which the decoder reads, in lengths of the direction
_KEPT_RESTYLERS = 16


class Editing(ABC):
    """Restyle and score texts. `LatentSpace` supplies the model and its codes."""

    model: MLVAEForCausalLM
    tokenizer: PreTrainedTokenizerFast
    encoder_tokenizer: PreTrainedTokenizerFast
    writer: Writer | None
    style_classifier: StyleClassifier | None = None

    @abstractmethod
    def encode(self, texts: str | Sequence[str]) -> Tensor:
        """The posterior means, (texts, latent)."""

    @abstractmethod
    def _move(self, attribute: Codes | str | None, strength: float) -> Tensor:
        """A direction times a strength, (1, latent). It refuses what is not finite."""

    def style(self, texts: str | Sequence[str], attribute: Codes | str) -> Tensor:
        """The probability that each text has a style, (texts,). A blank text gets 0.5.

        A label of the training data is judged by the classifier that was trained beside the model. Any other direction,
        and a model that has no such classifier, are judged by the text's code.
        """
        return torch.tensor(self._restyler(attribute, 1.0).style(_checked(texts)))

    def restyle(self, texts: str | Sequence[str], attribute: Codes | str, strength: float = 1.0) -> list[str]:
        """Give each text a style by the smallest change. A text that cannot be given it comes back unchanged.

        Args:
            texts: Sentences or paragraphs. Only a sentence that clearly has another style is edited.
            attribute: A direction, or the name of a saved one. Training saves one for each label.
            strength: Higher changes more words, 0 changes none, and below 0 leads the other way.
        """
        return [result.text for result in self.restylings(texts, attribute, strength)]

    def edits(self, texts: str | Sequence[str], attribute: Codes | str, strength: float = 1.0) -> list[list[Edit]]:
        """What `restyle` would change in each text: named tuples of `start`, `end`, `old` and `new`."""
        return [result.edits for result in self.restylings(texts, attribute, strength)]

    def restylings(self, texts: str | Sequence[str], attribute: Codes | str, strength: float = 1.0) -> list[Restyling]:
        """As `restyle`, but named tuples of `text`, `edits`, `before`, `after`, `done` and `truncated`.

        `before` and `after` are what `style` gives the text and the result. `done` says that the result has the style.
        """
        self._move(attribute, strength)
        return self._restyler(attribute, strength)(_checked(texts), abs(strength))

    def score(self, texts: str | Sequence[str]) -> Tensor:
        """How unusual each text is beside the training texts, (texts,). `screen` also says which to flag, and why."""
        return torch.tensor([result.score for result in self.screen(texts)])

    def screen(self, texts: str | Sequence[str]) -> list[Screening]:
        """For each text, a named tuple of `score`, `unusual`, `reason`, `sentence` and `truncated`."""
        self.model.forget_if_trained()
        return self._scorer.screen(_checked(texts), self.model.config.score_limits or self._guessed_limits)

    def calibrate(self, texts: str | Sequence[str]) -> None:
        """Set the threshold of `screen` from ordinary texts that the model was not trained on, as training does.

        A few hundred are enough. `save_pretrained` keeps the result.
        """
        ordinary = [text for text in _checked(texts) if text.strip()]
        if not ordinary:
            raise ValueError("calibrate needs some ordinary texts, and got none that is not blank.")
        self.model.forget_if_trained()
        self.model.config.score_limits = self._scorer.fit(ordinary)
        self.model.forget_if_trained()  # which notes the weights that they hold for

    @property
    def _scorer(self) -> Scorer:
        return Scorer(self.model, self.tokenizer, self.encoder_tokenizer)

    @cached_property
    def _guessed_limits(self) -> Limits:
        return self._scorer.guess_limits()

    @cached_property
    def _lexis(self) -> Lexis:
        return Lexis.of(self.tokenizer)

    @cached_property
    def _restylers(self) -> dict[tuple[Any, ...], Restyler]:
        """Each has judged a whole vocabulary, which is worth keeping between calls."""
        return {}

    def _restyler(self, attribute: Codes | str, sign: float) -> Restyler:
        code = self._move(attribute, math.copysign(1, sign or 1)).float()
        key = (self.writer and self.writer.model, *code[0].tolist())
        if key not in self._restylers:
            if len(self._restylers) == _KEPT_RESTYLERS:
                self._restylers.clear()
            judge = self.style_classifier and self.style_classifier.judge(code[0])
            judge = judge or code_judge(lambda texts: self.encode(list(map(self._lexis.spelled, texts))), code[0])
            writer = self.writer and LanguageModel(*self.writer, Lexis.of(self.writer.tokenizer))
            self._restylers[key] = Restyler(
                judge, LanguageModel(self.model, self.tokenizer, self._lexis, _REACH * code), writer
            )
        return self._restylers[key]

    def _load_editing(self, name: str, hub: Mapping[str, Any]) -> None:
        """Read what `_save_editing` wrote."""
        if (folder := model_folder(name, **hub) / STYLE_JUDGE).is_dir():
            self.style_classifier = StyleClassifier.load(folder)

    def _save_editing(self, folder: Path) -> None:
        """Write the classifier beside the model, unless it has retired."""
        own, directions = self.style_classifier, self.model.config.attributes
        if own and any(directions.get(label) == direction for label, direction in own.directions.items()):
            own.save(folder / STYLE_JUDGE)


def _checked(texts: str | Sequence[str]) -> list[str]:
    return list(map(check_text, [texts] if isinstance(texts, str) else texts))
