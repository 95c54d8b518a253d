"""Fit a trained classifier's probabilities and thresholds to texts that it has not learned from."""

from itertools import product
from typing import Any

import numpy as np

from ...configuration.names import MULTI, REGRESSION, SINGLE
from ...data.labels import Labels
from ...metrics.scores import multi_label_scores, score
from ..verdicts import DecisionRule
from ..votetree.solver import Loss, losses

_LEAST_SCALE, _MOST_SCALE = 0.05, 8.0
_LEVELS, _POWERS = np.arange(0.1, 0.55, 0.05), (0.0, 0.15, 0.3, 0.45)
_LIFTS, _FEWEST_OLD_TEXTS = np.arange(0, 6, 0.25), 10
_NEW_CLASS_WEIGHT = 0.6
_NEARLY_ALL = 0.98  # of the training texts. If so many have a label, every text gets one.


def best_scale(task: str, logits: np.ndarray, targets: np.ndarray) -> float:
    """The factor on the logits that best fits the targets, (texts, labels) of probabilities.

    A few texts that are all right do not show certainty, so the targets are smoothed by as much as one text in all.
    """
    doubt, zero = 1 / (len(targets) + 2), np.zeros((1, 1))
    even = targets.mean() if task == MULTI else 1 / targets.shape[1]
    loss, scale = Loss(task, (targets + doubt * (even - targets))[:, None], np.ones((1, 1, 1))), _LEAST_SCALE
    for _ in range(8):
        sign = -np.sign(np.sum(loss.gradient(scale * logits[:, None]) * logits[:, None]))
        step = sign * loss.best_step(scale * logits[:, None], sign * logits[:, None], zero, zero + 1e-3).item()
        scale, before = min(max(scale + step, _LEAST_SCALE), _MOST_SCALE), scale
        if abs(scale - before) < 0.02 * scale:
            break
    return float(scale)


def new_label_lift(logits: np.ndarray, targets: np.ndarray, added: int) -> float:
    """What to add to the last `added` classes' logits, so that they compete fairly with those that had more rows.

    An old class counts more than a new one, since users rely on what the model knew. Without texts of the old classes
    nothing shows how much is too much.
    """
    if targets[:, :-added].sum() < _FEWEST_OLD_TEXTS:
        return 0.0
    is_new = np.arange(logits.shape[1])[::-1] < added
    weights = targets @ (np.where(is_new, _NEW_CLASS_WEIGHT, 1) / targets.sum(0).clip(min=1))
    return float(min(_LIFTS, key=lambda lift: weights @ losses(SINGLE, logits + lift * is_new, targets)))


def fit_thresholds(config: Any, logits: np.ndarray, targets: np.ndarray, training: np.ndarray) -> None:
    """Set the thresholds that give the best sum of micro and macro F1. `training` are the training texts' targets.

    A rare label has too few texts to fit a threshold of its own, so all follow one curve over the labels' frequencies.
    """
    labels, rates = Labels.of_model(config), (training.sum(0) + 1) / (training.sum(0).max() + 1)
    config.always_label = bool((training.max(1) > 0.5).mean() >= _NEARLY_ALL)

    def quality(thresholds: list[float]) -> float:
        found = multi_label_scores(DecisionRule(labels, thresholds, config.always_label).marks(logits), targets > 0.5)
        return found["f1"] + found["micro_f1"]

    curves = [(level * rates**power).round(4).tolist() for level, power in product(_LEVELS[::-1], _POWERS)]
    config.thresholds, config.format_version = max(curves, key=quality), max(config.format_version, 4)


def validation_metrics(config: Any, logits: np.ndarray, targets: np.ndarray) -> dict[str, float]:
    """The loss and the task's headline metrics. A regression's logits and targets are standardised."""
    task = config.problem_type
    loss = float(losses(task, logits, targets).mean())
    if task == REGRESSION:
        return {"loss": 2 * loss} | score(task, config.label_std * logits, config.label_std * targets[:, 0])
    if task == MULTI:
        marks = DecisionRule.of_model(config).marks(logits)
        return {"loss": loss / targets.shape[1]} | multi_label_scores(marks, targets > 0.5)
    found = score(task, logits, targets.argmax(1))
    return {"loss": loss, "accuracy": found["accuracy"], "f1": found["f1"]}
