"""Fit a trained classifier's probabilities to the validation texts. The result is folded into its weights."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...configuration.names import SINGLE
from ...metrics.scores import score
from ...modeling.artree.models import ARTreeForSequenceClassification

_SCALES = torch.logspace(-3, 3, 97, base=2)
_LEANS = (0.25, 0.375, 0.5, 0.625)  # 1 would treat all classes as equally common


class Calibration(NamedTuple):
    """logits -> scale * logits + shift."""

    scale: float
    shift: Tensor  # (labels,)

    @classmethod
    def fit(cls, problem_type: str, logits: Tensor, labels: Tensor, class_counts: np.ndarray | None) -> "Calibration":
        """With `class_counts` it may also lean toward the rare classes, which a model otherwise seldom predicts."""
        scale, shift = _best_scale(problem_type, logits, labels), torch.zeros(logits.shape[1])
        if class_counts is not None and problem_type == SINGLE:
            shift = _lean(scale * logits, labels, torch.from_numpy(class_counts).float())
        again = _best_scale(problem_type, scale * logits + shift, labels) if shift.any() else 1.0
        return cls(again * scale, again * shift)

    def of(self, logits: Tensor) -> Tensor:
        """What the calibrated model gives in place of these."""
        return self.scale * logits + self.shift

    def apply(self, model: ARTreeForSequenceClassification) -> None:
        """Change the weights."""
        model.last_layer.adjust(self.scale, self.shift.to(model.device))


def _best_scale(problem_type: str, logits: Tensor, labels: Tensor) -> float:
    """A few texts that are all right do not show certainty, so labels are smoothed by as much as one text in all."""
    doubt = 2 / (len(labels) + 2)

    def loss(scale: Tensor) -> float:
        if problem_type == SINGLE:
            return functional.cross_entropy(scale * logits, labels, label_smoothing=doubt / 2).item()
        return functional.binary_cross_entropy_with_logits(scale * logits, labels * (1 - doubt / 2) + doubt / 4).item()

    return min(_SCALES, key=loss).item()


def _lean(logits: Tensor, labels: Tensor, counts: Tensor) -> Tensor:
    """The shift that is best for macro F1, if it gains a standard error there, and costs less than one in accuracy."""
    rarity, noise = counts.log().mean() - counts.log(), 0.5 / len(labels) ** 0.5
    plain, *leaning = (score(SINGLE, (logits + lean * rarity).numpy(), labels.numpy()) for lean in (0, *_LEANS))
    gains = {
        lean: figures["f1"]
        for lean, figures in zip(_LEANS, leaning, strict=True)
        if figures["f1"] > plain["f1"] + noise and figures["accuracy"] > plain["accuracy"] - noise
    }
    return max(gains, key=gains.__getitem__, default=0) * rarity
