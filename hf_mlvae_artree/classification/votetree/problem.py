"""The rows that a vote-tree is solved on, and the choices that cross-validation makes for it."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...configuration.names import REGRESSION
from ..training.calibration import best_scale
from .features import TextFeatures, TextKernel
from .grammar import grammar_taps
from .runtime import FlatWords, VoteTable
from .solver import Loss, losses, solve

# From which rows each fold trains on, (rows, folds), to the rows' targets, (rows, folds or 1, labels).
Labeller = Callable[[np.ndarray], np.ndarray]

ROUGH, FINE = 2e-4, 3e-6  # the solver's precision while choosing, and for the model that is saved
_CLEAR_GAIN = 0.5  # standard errors by which a change must lower the loss
# The grammar also serves texts that the rows do not show, so it is weakened only for a gain that is sure and large.
_CLEAR_GAIN_FOR_GRAMMAR, _WORTH_OF_GRAMMAR = 2.0, 0.03  # standard errors, and nats
_STEP_SIZES = {"strength": 3.0, "hidden_weight": 2.2, "pair_weight": 2.0}
_MOST_STEPS = 3  # in one direction, for one choice


class Hyperparameters(NamedTuple):
    """What validation decides."""

    strength: float  # of the data against the penalty, as scikit-learn's C
    hidden_weight: float  # of the pretrained vectors, beside 1 for the character n-grams
    pair_weight: float  # of the pairs, likewise
    grammar: float | None  # how far the grammar acts. None leaves the model's factors as they are.
    field_weights: tuple[float, ...]

    def moved(self, name: str | int, sign: int) -> "Hyperparameters | None":
        """One step up or down in a choice, or in the weight of the field with this number. None past an end."""
        if isinstance(name, int):
            weights = list(self.field_weights)
            weights[name] *= 1.6**sign
            return self._replace(field_weights=tuple(weights))
        if name == "grammar":
            grammar = (self.grammar or 0) + sign / 2
            return self._replace(grammar=grammar) if 0 <= grammar <= 1 else None
        return self._replace(**{name: getattr(self, name) * _STEP_SIZES[name] ** sign})


class Trial(NamedTuple):
    """The solution for some choices, in each fold."""

    choices: Hyperparameters
    kernel: TextKernel
    coefficients: np.ndarray
    logits: np.ndarray  # (rows, folds, labels)


class Problem:
    """What stays the same while the choices change.

    Args:
        table: The model to add to. Its logits are the offsets, so for a new model they are zeros.
        words: The rows' words.
        spellings: Of the model's tokens.
        weights: (rows, 1, labels or 1): how much each row counts.
    """

    def __init__(self, table: VoteTable, words: FlatWords, spellings: list[str], weights: np.ndarray) -> None:
        self.table, self.spellings, self.weights, self.task = table, spellings, weights, table.labels.problem_type
        self.features = TextFeatures(table, words, spellings)
        self.offsets = ((table.logits(words) - table.config.label_mean) / table.config.label_std)[:, None]
        self._by_grammar: dict[float | None, np.ndarray] = {}

    def solver(self, trains: np.ndarray, targets: np.ndarray, precision: float) -> Callable[..., Trial]:
        """A function from choices, and an earlier trial to start from, to the solution of each fold."""
        marks = targets if self.task != REGRESSION else np.concatenate([targets > 0, targets <= 0], 2)
        variances = self.features.variances((trains[:, :, None] * marks).astype(np.float32))
        weights = (trains[:, :, None] * self.weights).astype(np.float32)

        def trial(choices: Hyperparameters, earlier: Trial | None = None) -> Trial:
            counts = self.token_weights(choices)
            kernel = TextKernel(self.features, counts, variances, choices.pair_weight, choices.hidden_weight)
            start = np.zeros((*trains.shape, targets.shape[2]), np.float32) if earlier is None else earlier.coefficients
            loss = Loss(self.task, targets, np.float32(choices.strength) * weights)
            return Trial(choices, kernel, *solve(kernel, loss, self.offsets, start, precision))

        return trial

    def token_weights(self, choices: Hyperparameters) -> np.ndarray:
        """How much the token at each place counts, with its factors."""
        table, words = self.table, self.features.words
        if choices.grammar not in self._by_grammar:
            if choices.grammar is not None:
                table.set_taps(slice(None), grammar_taps(self.spellings, table.constants, choices.grammar))
            self._by_grammar[choices.grammar] = table.token_weights(words) * table.token_factors(words)
        changes = np.divide(choices.field_weights, table.constants.field_weights, dtype=np.float32)
        return self._by_grammar[choices.grammar] * changes.take(words.field % len(changes))


def choose(
    solver: Callable[..., Trial],
    first: Hyperparameters,
    names: list[str | int],
    losses_of: Callable[[Trial], np.ndarray],
) -> Trial:
    """Move each of the named choices in turn, for as long as that clearly lowers the held-out rows' losses."""
    best = solver(first)
    lowest = losses_of(best)
    for name in names:
        for sign in (1, -1):
            steps = 0
            while steps < _MOST_STEPS and (choices := best.choices.moved(name, sign)) is not None:
                trial = solver(choices, best)
                gains = lowest - (found := losses_of(trial))
                clear = _CLEAR_GAIN_FOR_GRAMMAR if name == "grammar" else _CLEAR_GAIN
                least = _WORTH_OF_GRAMMAR if name == "grammar" and sign < 0 else 1e-4
                if gains.mean() <= max(clear * gains.std() / math.sqrt(len(gains)), least) or len(gains) < 30:
                    break
                best, lowest, steps = trial, found, steps + 1
            if steps:
                break
    return best


def calibrated_losses(task: str, logits: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Each row's loss at the best temperature, so that a choice gains nothing by mere confidence."""
    return losses(task, logits if task == REGRESSION else best_scale(task, logits, targets) * logits, targets)
