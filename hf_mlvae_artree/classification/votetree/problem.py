"""The texts that a vote-tree is solved on, and one fit to some of them."""

import logging
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...configuration.names import MULTI, REGRESSION
from ...configuration.votes import PAIR_BASE
from ...text.private import without_private
from .features import Counts, LinearModel, Sizes, TextFeatures
from .model import VoteModel
from .solver import Loss, solve
from .words import FlatWords, WordReader

# From texts to a backbone's mean states, (texts, fields, layers, width), or to None for a model without one.
StatesOf = Callable[[list[str]], np.ndarray | None]

logger = logging.getLogger(__name__)

_MOST_PAIR_NUMBERS = 2**20  # pairs times labels, which is 4 MB of a model
_MOST_PAIRS = 2**18
_QUIET_SECONDS = 5.0  # after which a fit says where it is. Long fits say so less often.


class ReadTexts(NamedTuple):
    """All texts of a problem, as the model reads them."""

    words: FlatWords
    is_public: np.ndarray  # (tokens,): in a training text, and in no secret. Only these go into what is saved.
    states: np.ndarray | None


class Choices(NamedTuple):
    """What validation decides."""

    model: VoteModel  # before the fit, with the factors and the field weights to use
    inverse_penalty: float  # scikit-learn's C
    sizes: Sizes


class TrainingSet(NamedTuple):
    """Some of a problem's texts, and what is to be learned of them."""

    rows: np.ndarray
    targets: np.ndarray  # (rows, labels)
    weights: np.ndarray  # (rows, 1 or labels)
    freedoms: tuple[np.ndarray, np.ndarray]


class Fit(NamedTuple):
    """The solution for some choices and a training set."""

    choices: Choices
    linear: LinearModel
    coefficients: np.ndarray
    weights: np.ndarray

    def model(self, scale: float = 1.0) -> VoteModel:
        """The model with this solution added, times `scale`."""
        return self.choices.model.plus(self.linear.changes(self.coefficients), scale)


class Problem:
    """What stays the same from fit to fit.

    Args:
        model: The model to add to.
        texts: All that are learned from or scored.
        offsets: (texts, labels): the standardised logits that the model gives them, unless it is new.
    """

    def __init__(self, model: VoteModel, texts: ReadTexts, offsets: np.ndarray | None = None) -> None:
        self.model, self.labels, self.texts, self.offsets = model, model.labels, texts, offsets
        self._started = self._last_said = time.monotonic()
        self._steps = 0
        self.features = TextFeatures(model, texts.words, texts.states)
        self._counted: tuple[VoteModel, Counts] | None = None

    def training_set(
        self, rows: np.ndarray, targets: np.ndarray, row_weights: np.ndarray, class_weights: ArrayLike | None
    ) -> TrainingSet:
        """With several labels, a class's weight is that of its positive examples."""
        task, weights = self.labels.problem_type, row_weights[:, None].astype(np.float32)
        classes = np.hstack([targets > 0, targets <= 0]) if task == REGRESSION else targets
        freedoms = self.features.freedoms(rows, classes * weights)
        if class_weights is not None:
            each = np.array(class_weights, np.float32)
            weights = weights * (1 + targets * (each - 1) if task == MULTI else targets @ each[:, None])
        return TrainingSet(rows, targets, weights, freedoms)

    def fit(self, train: TrainingSet, choices: Choices, tolerance: float, near: Fit | None, name: str) -> Fit:
        """Solve, from a fit that is `near` if there is one. A long fit reports its progress under this name."""
        counts = self.counts(choices.model).of_rows(train.rows)
        linear = LinearModel(self.features, counts, train.freedoms, choices.sizes)
        offsets = 0.0 if self.offsets is None else self.offsets[train.rows]
        loss = Loss(self.labels, train.targets, choices.inverse_penalty * train.weights, offsets)
        start = np.zeros((counts.width, len(self.labels.names)), np.float32) if near is None else near.coefficients
        return Fit(choices, linear, *solve(linear, loss, start, tolerance, lambda: self._report(name)))

    def logits(self, fit: Fit, rows: np.ndarray) -> np.ndarray:
        """Those that the fitted model gives these texts, standardised."""
        logits = self.counts(fit.choices.model).of_rows(rows).logits(fit.weights)
        return logits if self.offsets is None else logits + self.offsets[rows]

    def counts(self, model: VoteModel) -> Counts:
        """Of all texts. Most trials share their model with the one before, so the last result is kept."""
        if self._counted is None or self._counted[0] is not model:
            self._counted = (model, self.features.counts(model))
        return self._counted[1]

    def _report(self, name: str) -> None:
        self._steps += 1
        now = time.monotonic()
        if now - self._last_said > max(_QUIET_SECONDS, (now - self._started) / 10):
            logger.info(f"Solving {name}: {self._steps:,} passes over the rows in {now - self._started:,.0f} s so far.")
            self._last_said = now


def read_texts(model: VoteModel, learned: list[str], others: list[str], states_of: StatesOf) -> ReadTexts:
    """The texts that are to be learned from, and after them the others."""
    reader, texts = WordReader(model), learned + others
    words = reader.read(texts)
    text = words.token_ids().text
    is_public = text < len(learned)
    # Of a text with a secret, only those tokens are public that it still holds without.
    cleaned = [without_private(own) for own in learned]
    changed = np.flatnonzero([own != clean for own, clean in zip(learned, cleaned, strict=True)])
    left = reader.read([cleaned[row] for row in changed])
    kept = changed[left.token_ids().text] * PAIR_BASE + left.ids
    doubtful = np.isin(text, changed)
    is_public[doubtful] = np.isin(text[doubtful] * PAIR_BASE + words.ids[doubtful], kept)
    return ReadTexts(words, is_public, states_of(texts))


def with_recurring_pairs(model: VoteModel, texts: ReadTexts, most: int | None) -> VoteModel:
    """With a row for each of the commonest public pairs that stand more than once."""
    if most is None:
        most = min(_MOST_PAIR_NUMBERS // model.config.num_labels, _MOST_PAIRS)
    firsts, seconds, keys = WordReader(model).pairs(texts.words)
    keys, counts = np.unique(keys[texts.is_public[firsts] & texts.is_public[seconds]], return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:most]
    return model.with_pairs(keys[commonest[counts[commonest] > 1]])
