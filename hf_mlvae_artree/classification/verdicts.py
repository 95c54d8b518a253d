"""What a classifier's logits say, for each task."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..configuration.names import MULTI, REGRESSION
from ..data.labels import Labels


def probabilities(labels: Labels, logits: np.ndarray) -> np.ndarray:
    """A softmax for one label and a sigmoid for several. A regression's numbers stay as they are."""
    if labels.problem_type == REGRESSION:
        return logits
    if labels.problem_type == MULTI:
        return np.exp(-np.logaddexp(0, -logits))
    odds = np.exp(logits - logits.max(1, keepdims=True))
    odds /= np.einsum("rl->r", odds)[:, None]  # far faster than `sum` over a few labels
    return odds


def losses(labels: Labels, logits: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The cross-entropy, or half the squared error: (texts, labels) with several labels, and otherwise (texts, 1)."""
    if labels.problem_type == REGRESSION:
        return np.square(logits - targets) / 2
    if labels.problem_type == MULTI:
        return np.logaddexp(0, logits) - targets * logits
    shifted = logits - logits.max(1, keepdims=True)
    given = np.einsum("rl,rl->r", targets, shifted)
    return (np.log(np.einsum("rl->r", np.exp(shifted, out=shifted))) - given)[:, None]


def verdicts(labels: Labels, logits: np.ndarray) -> tuple[list[Any], list[float]]:
    """Each row's likeliest label and its score, as the text-classification pipeline gives them."""
    return [labels.values[index] for index in logits.argmax(1).tolist()], probabilities(labels, logits).max(1).tolist()


@dataclass(frozen=True)
class DecisionRule:
    """How logits, (texts, labels), become predictions. The thresholds matter only with several labels."""

    labels: Labels
    thresholds: Sequence[float] | float = 0.5  # probabilities
    always_label: bool = False  # a text that passes no threshold gets the label that comes nearest to its own

    @classmethod
    def of_model(cls, config: Any) -> "DecisionRule":
        """The rule that was saved with the model."""
        thresholds = getattr(config, "thresholds", None)
        always_label = bool(thresholds) and getattr(config, "always_label", False)
        return cls(Labels.of_model(config), thresholds or cls.thresholds, always_label)

    def at(self, threshold: float | None) -> "DecisionRule":
        """With one threshold for all labels, if one is given. A text that does not pass it gets no label."""
        if threshold is None:
            return self
        if self.labels.problem_type != MULTI:
            raise ValueError("A threshold chooses among several labels for one text, and this model gives one result.")
        if not 0 <= threshold <= 1:
            raise ValueError(f"The threshold is {threshold}, but must be a probability from 0 to 1.")
        return replace(self, thresholds=threshold, always_label=False)

    def margins(self, logits: np.ndarray) -> np.ndarray:
        """How far each logit is above its label's threshold."""
        thresholds = np.clip(self.thresholds, 1e-300, 1 - 1e-16)
        return logits - np.log(thresholds / (1 - thresholds))

    def marks(self, logits: np.ndarray) -> np.ndarray:
        """(texts, labels): whether each label is predicted."""
        margins = self.margins(logits)
        is_nearest = margins.argmax(1)[:, None] == np.arange(logits.shape[1])
        return (margins > 0) | (is_nearest & self.always_label) if self.labels.problem_type == MULTI else is_nearest

    def leading(self, logits: np.ndarray) -> np.ndarray:
        """(texts,): the likeliest of the predicted labels, or without any the one nearest to its threshold."""
        marks = self.marks(logits)
        return np.where(marks.any(1), np.where(marks, logits, -np.inf).argmax(1), self.margins(logits).argmax(1))

    def predictions(self, logits: np.ndarray) -> list[Any]:
        """For each row its label, or the list of its labels, or its number."""
        if self.labels.problem_type == REGRESSION:
            return logits[:, 0].tolist()
        if self.labels.problem_type == MULTI:
            return [[self.labels.values[index] for index in row.nonzero()[0]] for row in self.marks(logits)]
        return [self.labels.values[index] for index in logits.argmax(1).tolist()]

    def certainties(self, logits: np.ndarray) -> np.ndarray:
        """With several labels: the probability that each yes or no is right."""
        return probabilities(self.labels, np.where(self.marks(logits), logits, -logits))

    def confidence(self, logits: np.ndarray) -> np.ndarray:
        """The probability of the predicted label. With several labels, that of the least certain yes or no."""
        if self.labels.problem_type == MULTI:
            return self.certainties(logits).min(1)
        return probabilities(self.labels, logits).max(1)
