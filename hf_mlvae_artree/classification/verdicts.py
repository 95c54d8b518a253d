"""What a classifier's logits say, for each task."""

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
    return odds / odds.sum(1, keepdims=True)


def verdicts(labels: Labels, logits: np.ndarray) -> tuple[list[str], list[float]]:
    """Each row's top label and its score, as the text-classification pipeline gives them."""
    return [labels.names[index] for index in logits.argmax(1).tolist()], probabilities(labels, logits).max(1).tolist()


def predictions(labels: Labels, logits: np.ndarray) -> list[Any]:
    """For each row its label, or the list of its labels, or its number."""
    if labels.problem_type == REGRESSION:
        return logits[:, 0].tolist()
    if labels.problem_type == MULTI:
        return [[labels.names[index] for index in row.nonzero()[0]] for row in logits > 0]
    return [labels.names[index] for index in logits.argmax(1).tolist()]


def confidence(labels: Labels, logits: np.ndarray) -> np.ndarray:
    """The probability of the predicted label. With several labels, that of the least certain yes or no."""
    if labels.problem_type == MULTI:
        return probabilities(labels, np.abs(logits).min(1))
    return probabilities(labels, logits).max(1)
