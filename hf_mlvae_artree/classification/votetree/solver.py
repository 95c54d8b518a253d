"""Fit a linear model with an L2 penalty, for several sets of training rows at once.

The weights are a sum over the rows' features, so the search moves one coefficient for each row and label, and needs
only products with the kernel. Arrays are (rows, folds, labels).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...configuration.names import MULTI, REGRESSION

Kernel = Callable[[np.ndarray], np.ndarray]  # coefficients -> the logits that they give each row

_NEWTON_STEPS, _MOST_ITERATIONS = 4, 300


def predicted(task: str, logits: np.ndarray) -> np.ndarray:
    """The probabilities, or for regression the numbers themselves."""
    if task == REGRESSION:
        return logits
    if task == MULTI:
        return 0.5 + 0.5 * np.tanh(logits / 2)
    odds = np.exp(logits - _over_labels(np.maximum, logits))
    return np.divide(odds, _over_labels(np.add, odds), out=odds)


def losses(task: str, logits: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The cross-entropy, or half the squared error, summed over the labels."""
    if task == REGRESSION:
        return np.square(logits - targets).sum(-1) / 2
    if task == MULTI:
        return (np.logaddexp(0, logits) - targets * logits).sum(-1)
    return -(targets * np.log(predicted(task, logits).clip(min=1e-30))).sum(-1)


class Loss(NamedTuple):
    """The weighted sum of the rows' losses. A row's weight is 0 in a fold that holds it out."""

    task: str
    targets: np.ndarray
    weights: np.ndarray

    def gradient(self, logits: np.ndarray) -> np.ndarray:
        """With respect to the logits."""
        return self.weights * (predicted(self.task, logits) - self.targets)

    def best_step(self, logits: np.ndarray, change: np.ndarray, slope: np.ndarray, curve: np.ndarray) -> np.ndarray:
        """For each fold, the t >= 0 that minimises loss(logits + t * change) + slope * t + curve * t**2 / 2."""
        step, low, high = np.zeros_like(slope), np.zeros_like(slope), np.full_like(slope, np.inf)
        weighted = self.weights * change
        for turn in range(_NEWTON_STEPS):
            chances = predicted(self.task, logits + step * change if turn else logits)
            if self.task == REGRESSION:
                moved = change
            elif self.task == MULTI:
                moved = chances * (1 - chances) * change
            else:
                moved = chances * (change - _over_labels(np.add, chances * change))
            rise = _dot(weighted, chances - self.targets) + slope + curve * step
            low, high = np.where(rise <= 0, step, low), np.where(rise > 0, step, high)
            newton, before = step - rise / (_dot(weighted, moved) + curve + 1e-30), step
            step = np.where((low <= newton) & (newton <= high), newton, (low + high) / 2)
            if (np.abs(step - before) <= 0.2 * step).all():
                break
        return step


def solve(
    kernel: Kernel, loss: Loss, offsets: np.ndarray, start: np.ndarray, precision: float
) -> tuple[np.ndarray, ...]:
    """Minimise loss(offsets + kernel(coefficients)) + |weights|**2 / 2 by conjugate gradients.

    It stops once a step gains less than `precision` times the objective. Returns the coefficients and the logits.
    """
    coefficients, own = start.copy(), kernel(start)
    direction, change, gradient, size = *(np.zeros_like(start) for _ in range(3)), np.ones(1, np.float32)
    enough, quiet = precision * _dot(loss.weights, np.abs(loss.targets - loss.targets.mean(0)) + 0 * start), 0
    for _ in range(_MOST_ITERATIONS):
        earlier, gradient = gradient, coefficients + loss.gradient(offsets + own)
        pushed = kernel(gradient)
        earlier_size, size = size, _dot(gradient, pushed)
        momentum = ((size - _dot(earlier, pushed)) / (earlier_size + 1e-30)).clip(min=0)
        direction, change = momentum * direction - gradient, momentum * change - pushed
        step = loss.best_step(offsets + own, change, _dot(coefficients, change), _dot(direction, change))
        coefficients += step * direction
        own += step * change
        quiet = 0 if (-step * _dot(gradient, change) > enough + 1e-6).any() else quiet + 1
        if quiet == 2:
            break
    return coefficients, offsets + own


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(folds, 1): the inner product within each fold."""
    return np.einsum("rfl,rfl->f", *np.broadcast_arrays(first, second))[:, None]


def _over_labels(operation: np.ufunc, values: np.ndarray) -> np.ndarray:
    """NumPy is slow to reduce a short last axis."""
    if values.shape[-1] > 8:
        return operation.reduce(values, axis=-1, keepdims=True)
    result = values[..., :1].copy()
    for label in range(1, values.shape[-1]):
        operation(result, values[..., label : label + 1], out=result)
    return result
