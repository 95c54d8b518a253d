"""Judges of style. Each gives, for some texts, the log odds that they have one style."""

import json
import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import logit
from torch import Tensor

from ...classification.classifier import Classifier
from ...data.label_cells import label_key
from ...text.private import without_private
from ..encoding import Encoder
from .language_models import Vocabulary
from .words import is_unspaced, is_word

logger = logging.getLogger(__name__)

Judge = Callable[[list[str]], list[float]]

_DIRECTIONS_FILE = "directions.json"
_ACCURACIES_FILE = "accuracies.json"
_POOR_ACCURACY = 0.9  # a judge below this is wrong about more than one text in ten, and a search seeks out its errors
_MOST_NAMED = 5  # labels in a warning
_MOST_ODDS = 15.0  # beyond these log odds, a probability in float32 cannot be told from 1
_CODE_SLOPE = 8.0  # log odds for each length of the direction. It was fitted on validation texts.


class StyleClassifier(NamedTuple):
    """A classifier of the labels that an ml-VAE was trained with.

    It is tied to the directions that were saved for them, so it retires when one is measured anew or dropped.
    """

    classifier: Classifier
    directions: Mapping[str, list[float]]
    accuracies: Mapping[str, float]  # balanced, of each label against the rest, where validation could measure it

    @classmethod
    def load(cls, folder: Path) -> "StyleClassifier":
        """Open what `save` wrote."""
        directions = json.loads((folder / _DIRECTIONS_FILE).read_bytes())
        measured = folder / _ACCURACIES_FILE
        accuracies = json.loads(measured.read_bytes()) if measured.exists() else {}
        return cls(Classifier.from_pretrained(folder), directions, accuracies)

    def save(self, folder: Path) -> None:
        """Write the classifier, the directions and the accuracies."""
        self.classifier.save_pretrained(folder)
        (folder / _DIRECTIONS_FILE).write_text(json.dumps(self.directions))
        (folder / _ACCURACIES_FILE).write_text(json.dumps(self.accuracies))

    def measured_on(self, rows: Sequence[tuple[str, list[str]]]) -> "StyleClassifier":
        """The same classifier, with its accuracies on texts that it has not seen. Each text comes with its labels."""
        if not rows:
            return self
        probabilities = self._probabilities([text for text, _ in rows])
        accuracies = {}
        for label in self.directions:
            has_label = np.array([label in labels for _, labels in rows])
            is_right = (probabilities[:, self._column(label)] > 0.5) == has_label
            if has_label.any() and not has_label.all():
                accuracies[label] = round(float(is_right[has_label].mean() + is_right[~has_label].mean()) / 2, 3)
        return self._replace(accuracies=accuracies)

    def warn_if_poor(self, labels: Sequence[str]) -> None:
        """Say which of these labels it judged poorly on validation."""
        poor = [label for label in labels if self.accuracies.get(label, 1.0) < _POOR_ACCURACY]
        if poor:
            named = ", ".join(f"{self.accuracies[label]:.0%} for {label!r}" for label in poor[:_MOST_NAMED])
            others = f", and is poor for {len(poor) - _MOST_NAMED} more" if len(poor) > _MOST_NAMED else ""
            logger.warning(
                f"The judge of styles is poor: on validation its balanced accuracy is {named}{others}. So `restyle` "
                "will make wrong edits and call them done. Train on more texts, or on single sentences."
            )

    def judge(self, direction: Tensor) -> Judge | None:
        """The judge of the label that this direction leads toward or away from, if there is one."""
        for sign in (1, -1):
            for label, saved in self.directions.items():
                if torch.allclose(sign * direction, torch.tensor(saved)):
                    self.warn_if_poor([label])
                    return lambda texts: (sign * self._log_odds(texts, label)).tolist()
        return None

    def _log_odds(self, texts: list[str], label: str) -> np.ndarray:
        probabilities = self._probabilities(texts)[:, self._column(label)]
        return logit(probabilities.astype(float)).clip(-_MOST_ODDS, _MOST_ODDS)

    def _probabilities(self, texts: list[str]) -> np.ndarray:
        return self.classifier.predict_proba([without_private(text) for text in texts])

    def _column(self, label: str) -> int:
        return [label_key(str(known)) for known in self.classifier.labels].index(label_key(label))


def code_judge(encoder: Encoder, vocabulary: Vocabulary, direction: Tensor) -> Judge:
    """Judge by how far a text's code lies along the direction, from the centre of the prior."""
    weights = (_CODE_SLOPE * direction / direction.dot(direction)).nan_to_num(0)

    def judge(texts: list[str]) -> list[float]:
        # A lone word is read after another, since without its leading space it would fall into other tokens.
        framed = [f"a {text}" if is_word(text) and not is_unspaced(text) else text for text in texts]
        codes, _ = encoder.codes([vocabulary.spelled(without_private(text)) for text in framed])
        return (codes @ weights).tolist()

    return judge
