"""Where a classifier goes wrong, and how far its confidence can be trusted."""

from collections.abc import Sequence
from typing import Any

import numpy as np

_BINS = 10
_ANSWERED = (1.0, 0.95, 0.9, 0.8, 0.7, 0.5)
_CONFUSIONS = 10


def per_class(names: Sequence[str], predicted: np.ndarray, true: np.ndarray) -> dict[str, dict[str, Any]]:
    """Precision, recall and F1 from (texts, labels) of true and false. A share of no texts is 0."""
    counts = zip(names, *(marks.sum(0).tolist() for marks in (predicted & true, predicted, true)), strict=True)
    return {
        name: {
            "precision": hits / max(chosen, 1),
            "recall": hits / max(support, 1),
            "f1": 2 * hits / max(chosen + support, 1),
            "support": support,
        }
        for name, hits, chosen, support in counts
    }


def commonest_confusions(names: Sequence[str], confusion: np.ndarray) -> list[dict[str, Any]]:
    """The largest cells off the diagonal of a confusion matrix that has a row for each true class."""
    wrong = [(true, predicted) for true, predicted in np.argwhere(confusion).tolist() if true != predicted]
    return [
        {"true": names[true], "predicted": names[predicted], "count": int(confusion[true, predicted])}
        for true, predicted in sorted(wrong, key=lambda pair: -confusion[pair])[:_CONFUSIONS]
    ]


def calibration_error(confidence: np.ndarray, is_right: np.ndarray) -> float:
    """The gap between confidence and accuracy in 10 bins of equal width, weighted by their rows."""
    bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    return float(np.abs(np.bincount(bins.ravel(), (confidence - is_right).ravel())).sum() / confidence.size)


def coverage(
    confidence: np.ndarray, is_right: np.ndarray, shares: Sequence[float] = _ANSWERED
) -> list[dict[str, float]]:
    """The accuracy on the surest rows, for a few shares of them, with the threshold that keeps those."""
    thresholds = np.quantile(confidence, [1 - share for share in shares], method="lower")
    return [
        {"answered": float(kept.mean()), "accuracy": float(is_right[kept].mean()), "unsure_below": threshold}
        for threshold in dict.fromkeys((np.floor(thresholds.astype(float) * 1e4) / 1e4).tolist())
        for kept in [confidence >= threshold]
    ]
