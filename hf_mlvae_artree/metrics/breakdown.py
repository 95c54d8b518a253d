"""Where a classifier goes wrong, how far its confidence can be trusted, and whether it beats another."""

from collections.abc import Sequence
from typing import Any

import numpy as np

_BINS = 10
_ANSWERED = (1.0, 0.95, 0.9, 0.8, 0.7, 0.5)
_WANTED_ACCURACIES = (0.8, 0.9, 0.95, 0.99)
_CONFUSIONS = 10  # that are listed
_STEPS = 10_000  # of a threshold, so that its four printed decimals give just the listed result
_NORMAL_95 = 1.96  # standard errors on each side of a 95% interval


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
    gaps = np.bincount(bins.ravel(), weights=(confidence - is_right).ravel())
    return float(np.abs(gaps).sum() / confidence.size)


def coverage(
    confidence: np.ndarray, is_right: np.ndarray, shares: Sequence[float] = _ANSWERED
) -> list[dict[str, float]]:
    """The accuracy on the surest rows, for a few shares of them, with the threshold that keeps those."""
    cuts = _all_cuts(confidence, is_right)
    nearest = np.searchsorted([cut["answered"] for cut in cuts], shares)
    return [cuts[index] for index in dict.fromkeys(nearest.tolist())]


def thresholds_for_accuracy(confidence: np.ndarray, is_right: np.ndarray) -> list[dict[str, float | None]]:
    """For a few wanted accuracies, the least confidence that gives it. Its figures are None where none does."""
    cuts = _all_cuts(confidence, is_right)
    rows: list[dict[str, float | None]] = []
    for wanted in _WANTED_ACCURACIES:
        enough = [cut for cut in cuts if cut["accuracy"] >= wanted]
        rows.append({"wanted": wanted, **(enough[-1] if enough else dict.fromkeys(cuts[0]))})
    return rows


def accuracy_interval(mended: int, broken: int, rows: int) -> tuple[float, float]:
    """A 95% interval for the difference between two models' accuracies on the same rows (Agresti and Min 2005).

    Half a row is added to each of the four outcomes, so that a few changed rows do not seem to settle the matter.
    """
    gained = (mended + 0.5) / (rows + 2)
    lost = (broken + 0.5) / (rows + 2)
    margin = _NORMAL_95 * ((gained + lost - (gained - lost) ** 2) / (rows + 2)) ** 0.5
    return max(gained - lost - margin, -1.0), min(gained - lost + margin, 1.0)


def mean_interval(differences: np.ndarray) -> tuple[float, float]:
    """Student's 95% interval for the mean of paired differences. It is NaN for one row."""
    from scipy.special import stdtrit

    count = len(differences)
    if count < 2:
        return float("nan"), float("nan")
    margin = stdtrit(count - 1, 0.975) * differences.std(ddof=1) / count**0.5
    return float(differences.mean() - margin), float(differences.mean() + margin)


def _all_cuts(confidence: np.ndarray, is_right: np.ndarray) -> list[dict[str, float]]:
    """Each threshold that answers other rows than the last, from the highest down."""
    negated_steps, step_of_row = np.unique(-np.floor(confidence.astype(float) * _STEPS), return_inverse=True)
    answered = np.bincount(step_of_row).cumsum().tolist()
    right = np.bincount(step_of_row, weights=is_right).cumsum().tolist()
    return [
        {"answered": count / len(confidence), "accuracy": hits / count, "unsure_below": abs(step) / _STEPS}
        for step, count, hits in zip(negated_steps.tolist(), answered, right, strict=True)
    ]
