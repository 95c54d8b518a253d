"""How well a classifier predicts."""

from typing import Any

import datasets
import numpy as np

from .base import INTEGER, NUMBER, LocalMetric
from .scores import class_scores, errors, multi_label_scores


class Classification(LocalMetric):
    """Accuracy, F1 averaged over the classes that occur, and the confusion matrix, with a row for each true class."""

    inputs = {"predictions": INTEGER, "references": INTEGER}  # noqa: RUF012

    def _compute(self, predictions: Any, references: Any, num_labels: int | None = None) -> dict[str, Any]:
        if num_labels is None:
            num_labels = max([*predictions, *references]) + 1
        return class_scores(np.array(predictions), np.array(references), num_labels)


class MultiLabel(LocalMetric):
    """The share of texts whose labels are all right, F1 averaged over the labels that occur, and micro F1."""

    inputs = {"predictions": datasets.List(INTEGER), "references": datasets.List(INTEGER)}  # noqa: RUF012

    def _compute(self, predictions: Any, references: Any) -> dict[str, float]:
        return multi_label_scores(np.array(predictions), np.array(references))


class Regression(LocalMetric):
    """The mean squared and absolute errors."""

    inputs = {"predictions": NUMBER, "references": NUMBER}  # noqa: RUF012

    def _compute(self, predictions: Any, references: Any) -> dict[str, float]:
        return errors(np.array(predictions), np.array(references))
