"""Fit a trained classifier's probabilities and thresholds to texts that it has not learned from, and score it there."""

from itertools import product
from typing import Any

import numpy as np

from ..configuration.names import MULTI, REGRESSION
from ..data.labels import Labels
from ..metrics.scores import multi_label_scores, score
from .verdicts import DecisionRule, losses, probabilities

_LEAST_SCALE, _MOST_SCALE = 0.05, 8.0  # of the logits. A few texts could otherwise ask for 0, or for no end.
_BISECTIONS = 10  # which find the scale to within half a percent
_LEVELS = np.arange(0.5, 0.05, -0.05)  # to try for the commonest label's threshold
_POWERS = (0.0, 0.15, 0.3, 0.45)  # to try for how a threshold falls with its label's frequency
_NEARLY_ALL = 0.98  # of the training texts. If so many have a label, every text gets one.


def best_scale(labels: Labels, logits: np.ndarray, targets: np.ndarray) -> float:
    """The factor on the logits that best fits the targets, (texts, labels) of probabilities. A regression's is 1.

    A few texts that are all right do not show certainty, so the targets are smoothed by as much as one text in all.
    """
    if labels.problem_type == REGRESSION or not len(targets):
        return 1.0
    even = targets.mean() if labels.problem_type == MULTI else 1 / targets.shape[1]
    smoothed = targets + (even - targets) / (len(targets) + 2)
    low, high = _LEAST_SCALE, _MOST_SCALE
    for _ in range(_BISECTIONS):
        middle = (low * high) ** 0.5
        if np.vdot(probabilities(labels, middle * logits) - smoothed, logits) > 0:  # the loss rises with the scale
            high = middle
        else:
            low = middle
    return (low * high) ** 0.5


def best_thresholds(labels: Labels, logits: np.ndarray, targets: np.ndarray, training: np.ndarray) -> dict[str, Any]:
    """With several labels, the config's fields that give the best sum of micro and macro F1.

    A rare label has too few texts to fit a threshold of its own, so all follow one curve over the labels' frequencies
    in `training`, which are the training texts' targets.
    """
    if labels.problem_type != MULTI or not len(targets):
        return {}
    frequencies = (training.sum(0) + 1) / (training.sum(0).max() + 1)
    always_label = bool((training.max(1) > 0.5).mean() >= _NEARLY_ALL)

    def quality(thresholds: list[float]) -> float:
        found = multi_label_scores(DecisionRule(labels, thresholds, always_label).marks(logits), targets > 0.5)
        return found["f1"] + found["micro_f1"]

    curves = [(level * frequencies**power).round(4).tolist() for level, power in product(_LEVELS, _POWERS)]
    return {"thresholds": max(curves, key=quality), "always_label": always_label}


def validation_metrics(config: Any, logits: np.ndarray, targets: np.ndarray) -> dict[str, float]:
    """The loss and the task's headline metrics, if there are texts. A regression's numbers are standardised."""
    if not len(targets):
        return {}
    labels = Labels.of_model(config)
    loss = float(losses(labels, logits, targets).sum(1).mean())
    if labels.problem_type == REGRESSION:
        return {"loss": 2 * loss} | score(REGRESSION, config.label_std * logits, config.label_std * targets[:, 0])
    if labels.problem_type == MULTI:
        marks = DecisionRule.of_model(config).marks(logits)
        return {"loss": loss / targets.shape[1]} | multi_label_scores(marks, targets > 0.5)
    found = score(labels.problem_type, logits, targets.argmax(1))
    return {"loss": loss, "accuracy": found["accuracy"], "f1": found["f1"]}
