"""Choose a vote-tree's settings by how well it does on rows that are held out."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .problem import Choices, Fit, Problem, TrainingSet
from .solver import ROUGH

Move = Callable[[Choices], Choices]

_FEWEST_SCORED = 30  # rows, below which a gain may be chance whatever its size
_CLEAR_GAIN = 0.5  # standard errors by which a step must lower the loss
_MOST_STEPS = 3  # in one direction
# The factors of one step. Smaller ones seldom make a clear difference.
_PENALTY_STEP = 3.0
_SIZE_STEP = 2.2
_FIELD_STEP = 1.6


class Trial(NamedTuple):
    """The fit of each fold for some choices."""

    fits: list[Fit]
    logits: np.ndarray  # of the scored rows, fold after fold
    losses: np.ndarray  # of each of them

    @property
    def choices(self) -> Choices:
        """Those of every fold."""
        return self.fits[0].choices


class Search:
    """Cross-validation of one problem.

    Args:
        folds: Each one's training set, and the rows that it scores.
        losses_of: From the logits of all those rows, to each one's loss.
    """

    def __init__(
        self,
        problem: Problem,
        folds: list[tuple[TrainingSet, np.ndarray]],
        losses_of: Callable[[np.ndarray], np.ndarray],
    ) -> None:
        self.problem, self.folds, self.losses_of = problem, folds, losses_of

    def trial(self, choices: Choices, near: Trial | None = None) -> Trial:
        """Fit each fold. It starts from its own fit in `near`, which has seen none of its held-out rows."""
        fits, logits = [], []
        for number, (train, scored) in enumerate(self.folds):
            name = f"fold {number + 1} of {len(self.folds)}, to choose the settings"
            fits.append(self.problem.fit(train, choices, ROUGH, near.fits[number] if near else None, name))
            logits.append(self.problem.logits(fits[-1], scored))
        return Trial(fits, np.concatenate(logits), self.losses_of(np.concatenate(logits)))

    def with_best_penalty(self, best: Trial, may_weaken: bool) -> Trial:
        """The best trial that differs from this one in its penalty alone."""

        def by(factor: float) -> Move:
            return lambda choices: choices._replace(inverse_penalty=factor * choices.inverse_penalty)

        stronger, weaker = by(1 / _PENALTY_STEP), by(_PENALTY_STEP)
        return self._climb(best, [stronger, weaker] if may_weaken else [stronger])

    def with_best_sizes(self, best: Trial) -> Trial:
        """The same for how far the embeddings count, and then the pairs."""

        def by(factor: float, kind: str) -> Move:
            def move(choices: Choices) -> Choices:
                return choices._replace(sizes=choices.sizes._replace(**{kind: factor * getattr(choices.sizes, kind)}))

            return move

        best = self._climb(best, [by(1 / _SIZE_STEP, "hidden"), by(_SIZE_STEP, "hidden")])
        return self._climb(best, [by(_SIZE_STEP, "pairs"), by(1 / _SIZE_STEP, "pairs")])

    def with_best_field_weights(self, best: Trial) -> Trial:
        """The same for the fields' weights, one after another."""

        def by(factor: float, field: int) -> Move:
            def move(choices: Choices) -> Choices:
                weights = list(choices.model.constants.field_weights)
                weights[field] *= factor
                return choices._replace(model=choices.model.with_constants(field_weights=weights))

            return move

        fields = len(best.choices.model.constants.field_weights)
        # Only their ratios count, so one of two is enough, and one alone has nothing to choose.
        for field in range(fields) if fields > 2 else range(1, fields):
            best = self._climb(best, [by(_FIELD_STEP, field), by(1 / _FIELD_STEP, field)])
        return best

    def _climb(self, start: Trial, moves: list[Move]) -> Trial:
        """Repeat the first of these moves that clearly helps, for as long as it does."""
        for move in moves:
            best = start
            for _ in range(_MOST_STEPS):
                trial = self.trial(move(best.choices), best)
                if not is_better(trial, best, _CLEAR_GAIN):
                    break
                best = trial
            if best is not start:
                return best
        return start


def is_better(trial: Trial, other: Trial, standard_errors: float, least_gain: float = 1e-4) -> bool:
    """Whether the trial's mean loss is lower than the other's by both of these margins."""
    gains = other.losses - trial.losses
    if len(gains) < _FEWEST_SCORED:
        return False
    return bool(gains.mean() > max(standard_errors * gains.std() / len(gains) ** 0.5, least_gain))
