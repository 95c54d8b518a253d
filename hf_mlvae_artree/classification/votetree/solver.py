"""Fit a linear model with a Gaussian prior on its weights, by Newton's method with conjugate gradients.

The prior has a covariance, which lets words that are spelled alike or mean alike learn together. Its inverse is never
needed, because the weights are kept as `covariance(coefficients)`. The penalty is then coefficients · weights / 2.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from ...configuration.names import MULTI, REGRESSION
from ...data.labels import Labels
from ..verdicts import losses, probabilities

# The share of the objective by which a solution may miss the optimum: while settings are compared, and at the end.
ROUGH, FINE = 1e-2, 1e-4

_MOST_NEWTON_STEPS = 100  # a fit takes about ten
_MOST_CONJUGATE_STEPS = 200  # for one Newton step, which takes about five
_RESIDUAL_SHARE = 0.1  # of the squared residual, at which a Newton step is exact enough
_MOST_HALVINGS = 30  # of a step that overshoots
_ROUNDING = 1e-6  # the share of the objective that float32 blurs


class Features(Protocol):
    """A matrix of (rows, features), with the prior over its weights. Weights are (features, labels)."""

    def logits(self, weights: np.ndarray) -> np.ndarray:
        """The matrix times the weights."""

    def gradient(self, errors: np.ndarray) -> np.ndarray:
        """The transposed matrix times (rows, labels)."""

    def covariance(self, coefficients: np.ndarray) -> np.ndarray:
        """The prior's covariance times (features, labels)."""


class Loss(NamedTuple):
    """The weighted sum of the rows' losses."""

    labels: Labels
    targets: np.ndarray  # (rows, labels): probabilities, or standardised numbers
    weights: np.ndarray  # (rows, 1 or labels)
    offsets: np.ndarray | float = 0.0  # logits that the model has already

    def total(self, logits: np.ndarray) -> float:
        """At these logits, which include the offsets."""
        return float((self.weights * losses(self.labels, logits, self.targets)).sum(dtype=float))

    def times_hessian(self, predicted: np.ndarray, change: np.ndarray) -> np.ndarray:
        """The Hessian at logits with these `probabilities`, times a change of the logits, which it may overwrite."""
        if self.labels.problem_type == REGRESSION:
            return self.weights * change
        if self.labels.problem_type == MULTI:
            return self.weights * predicted * (1 - predicted) * change
        change -= np.einsum("rl,rl->r", predicted, change)[:, None]
        change *= predicted
        change *= self.weights
        return change


class Solution(NamedTuple):
    """Weights, or a change of them, in both forms."""

    coefficients: np.ndarray
    weights: np.ndarray

    def plus(self, size: float, other: "Solution") -> "Solution":
        """This one, plus `size` times the other."""
        return Solution(self.coefficients + size * other.coefficients, self.weights + size * other.weights)

    def squared_norm(self) -> float:
        """Under the prior: twice the penalty."""
        return _dot(self.coefficients, self.weights)


def solve(
    features: Features, loss: Loss, start: np.ndarray, tolerance: float, on_step: Callable[[], None] = lambda: None
) -> Solution:
    """Minimise the loss plus the penalty, from the coefficients `start`.

    The penalty makes the objective strongly convex, so half the gradient's squared norm bounds what is left to gain.
    The fit ends once that is within `tolerance` of the objective, and raises `FloatingPointError` if it never is.
    """
    solution = Solution(start, features.covariance(start))
    logits = features.logits(solution.weights) + loss.offsets
    objective = loss.total(logits) + solution.squared_norm() / 2
    for _ in range(_MOST_NEWTON_STEPS):
        predicted = probabilities(loss.labels, logits)
        # In float32, the sum over many rows that are sorted by label would be too far off.
        errors = np.multiply(loss.weights, predicted - loss.targets, dtype=float)
        slope = (solution.coefficients + features.gradient(errors)).astype(np.float32)
        del errors  # which is the largest array here
        gradient = Solution(slope, features.covariance(slope))
        if gradient.squared_norm() / 2 <= tolerance * (1 + objective):
            return solution
        step = _newton_step(features, loss, predicted, gradient, on_step)
        change = features.logits(step.weights)
        for halvings in range(_MOST_HALVINGS):
            size = 0.5**halvings
            moved, moved_logits = solution.plus(size, step), logits + size * change
            moved_objective = loss.total(moved_logits) + moved.squared_norm() / 2
            if moved_objective <= objective * (1 + _ROUNDING):
                solution, logits, objective = moved, moved_logits, moved_objective
                break
        else:
            break
    raise FloatingPointError(
        "The fit did not converge, so no model was saved. Extreme weights of classes or rows can cause this."
    )


def _newton_step(
    features: Features, loss: Loss, predicted: np.ndarray, gradient: Solution, on_step: Callable[[], None]
) -> Solution:
    """Solve Hessian @ step = -gradient roughly, by conjugate gradients with the covariance as the preconditioner."""
    step = Solution(np.zeros_like(gradient.weights), np.zeros_like(gradient.weights))
    direction = step.plus(-1, gradient)
    residual = -gradient.coefficients
    first_size = size = gradient.squared_norm()
    for _ in range(_MOST_CONJUGATE_STEPS):
        on_step()
        curved = features.gradient(loss.times_hessian(predicted, features.logits(direction.weights)))
        curved += direction.coefficients
        length = size / _dot(curved, direction.weights)
        step = step.plus(length, direction)
        residual -= length * curved
        steepest = Solution(residual, features.covariance(residual))
        earlier_size, size = size, steepest.squared_norm()
        if not size > _RESIDUAL_SHARE * first_size:
            break
        direction = steepest.plus(size / earlier_size, direction)
    return step


def _dot(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.vdot(first, second))
