"""The arithmetic of the classification metrics. An `evaluate.Metric` around it takes a tenth of a second a call."""

from typing import Any

import numpy as np

from ..configuration.names import MULTI, SINGLE


def score(problem_type: str, logits: np.ndarray, labels: np.ndarray) -> dict[str, Any]:
    """The metrics that suit the task."""
    if problem_type == SINGLE:
        return class_scores(logits.argmax(1), labels, logits.shape[1])
    if problem_type == MULTI:
        return multi_label_scores((logits > 0).astype(int), labels.astype(int))
    return errors(logits[:, 0], labels)


def class_scores(predicted: np.ndarray, true: np.ndarray, num_labels: int) -> dict[str, Any]:
    """Accuracy, macro F1 and the confusion matrix."""
    confusion = np.zeros((num_labels, num_labels), dtype=int)
    np.add.at(confusion, (true, predicted), 1)
    return {
        "accuracy": float(confusion.trace() / confusion.sum()),
        "f1": _macro_f1(confusion.diagonal(), confusion.sum(0) + confusion.sum(1)),
        "confusion_matrix": confusion.tolist(),
    }


def multi_label_scores(predicted: np.ndarray, true: np.ndarray) -> dict[str, float]:
    """From (texts, labels) of 0s and 1s. "f1" averages over the labels, and "micro_f1" counts them all together."""
    hits, predicted_plus_true = (predicted * true).sum(0), predicted.sum(0) + true.sum(0)
    return {
        "accuracy": float((predicted == true).all(1).mean()),
        "f1": _macro_f1(hits, predicted_plus_true),
        "micro_f1": _macro_f1(hits.sum(keepdims=True), predicted_plus_true.sum(keepdims=True)),
    }


def errors(predicted: np.ndarray, true: np.ndarray) -> dict[str, float]:
    """The mean squared error and the mean absolute error."""
    gaps = predicted.astype(float) - true
    return {"mse": float(np.square(gaps).mean()), "mae": float(np.abs(gaps).mean())}


def _macro_f1(hits: np.ndarray, predicted_plus_true: np.ndarray) -> float:
    occurs = predicted_plus_true > 0
    return float((2 * hits[occurs] / predicted_plus_true[occurs]).mean()) if occurs.any() else 1.0
