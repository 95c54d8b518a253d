"""How well a classifier predicts."""

from typing import Any

import datasets
import numpy as np

from ..catalogue.names import MULTI, SINGLE
from .base import INTEGER, NUMBER, LocalMetric


class Classification(LocalMetric):
    """Accuracy, F1 averaged over the classes that occur, and the confusion matrix, with a row for each true class."""

    inputs = {"predictions": INTEGER, "references": INTEGER}  # noqa: RUF012

    def _compute(self, predictions: Any, references: Any, num_labels: int | None = None) -> dict[str, Any]:
        if num_labels is None:
            num_labels = max([*predictions, *references]) + 1
        confusion = np.zeros((num_labels, num_labels), dtype=int)
        np.add.at(confusion, (list(references), list(predictions)), 1)
        return {
            "accuracy": float(confusion.trace() / confusion.sum()),
            "f1": _macro_f1(confusion.diagonal(), confusion.sum(0) + confusion.sum(1)),
            "confusion_matrix": confusion.tolist(),
        }


class MultiLabel(LocalMetric):
    """The share of texts whose labels are all right, and F1 averaged over the labels that occur."""

    inputs = {"predictions": datasets.List(INTEGER), "references": datasets.List(INTEGER)}  # noqa: RUF012

    def _compute(self, predictions: Any, references: Any) -> dict[str, float]:
        predicted, true = np.array(predictions), np.array(references)
        return {
            "accuracy": float((predicted == true).all(1).mean()),
            "f1": _macro_f1((predicted * true).sum(0), (predicted + true).sum(0)),
        }


class Regression(LocalMetric):
    """The mean squared and absolute errors."""

    inputs = {"predictions": NUMBER, "references": NUMBER}  # noqa: RUF012

    def _compute(self, predictions: Any, references: Any) -> dict[str, float]:
        errors = np.array(predictions) - np.array(references)
        return {"mse": float(np.square(errors).mean()), "mae": float(np.abs(errors).mean())}


def score(problem_type: str, logits: np.ndarray, labels: np.ndarray) -> dict[str, Any]:
    """Apply the metric that suits the task."""
    if problem_type == SINGLE:
        return Classification().compute(predictions=logits.argmax(1), references=labels, num_labels=logits.shape[1])
    if problem_type == MULTI:
        return MultiLabel().compute(predictions=(logits > 0).astype(int), references=labels.astype(int))
    return Regression().compute(predictions=logits[:, 0], references=labels)


def _macro_f1(hits: np.ndarray, predicted_plus_true: np.ndarray) -> float:
    occurs = predicted_plus_true > 0
    return float((2 * hits[occurs] / predicted_plus_true[occurs]).mean()) if occurs.any() else 1.0
