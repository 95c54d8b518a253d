"""Judges of style. Each gives, for some texts, the log odds that they have one style."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...classification.classifier import Classifier
from ...configuration.names import MULTI
from ...data.labels import Labels
from ...text.private import without_private

Judge = Callable[[list[str]], list[float]]

_DIRECTIONS = "directions.json"
_CODE_SLOPE = 8.0  # log odds for each length of the direction. It was fitted on validation texts.


class StyleClassifier(NamedTuple):
    """A classifier of the labels that an ml-VAE was trained with.

    It is tied to the directions that were saved for them, so it retires when one is measured anew or dropped.
    """

    classifier: Classifier
    directions: Mapping[str, list[float]]

    @classmethod
    def load(cls, folder: Path) -> "StyleClassifier":
        """Open what `save` wrote."""
        return cls(Classifier.from_pretrained(folder), json.loads((folder / _DIRECTIONS).read_bytes()))

    def save(self, folder: Path) -> None:
        """Write the classifier and the directions."""
        self.classifier.save_pretrained(folder)
        (folder / _DIRECTIONS).write_text(json.dumps(self.directions))

    def judge(self, direction: Tensor) -> Judge | None:
        """The judge of the label that this direction leads toward or away from, if there is one."""
        for sign in (1, -1):
            for label, saved in self.directions.items():
                if torch.allclose(sign * direction, torch.tensor(saved)):
                    return lambda texts: (sign * self._log_odds(texts, label)).tolist()
        return None

    def _log_odds(self, texts: list[str], label: str) -> np.ndarray:
        logits = self.classifier.logits(list(map(without_private, texts))).astype(float)
        labels = Labels.of_model(self.classifier.runtime.config)
        column = labels.names.index(label)
        if labels.problem_type == MULTI:
            return logits[:, column]
        return logits[:, column] - np.logaddexp.reduce(np.delete(logits, column, 1), 1)


def code_judge(encode: Callable[[list[str]], Tensor], direction: Tensor) -> Judge:
    """Judge by how far a text's code lies along the direction, from the centre of the prior."""
    weights = (_CODE_SLOPE * direction / direction.dot(direction)).nan_to_num(0)
    return lambda texts: (encode(list(map(without_private, texts))) @ weights).tolist()
