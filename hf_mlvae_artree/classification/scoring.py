"""A classifier's results on labelled rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..configuration.names import MULTI, REGRESSION, SINGLE
from ..data.corpus import usable_rows
from ..data.labels import Labels
from ..data.source import Row, Source
from ..metrics.breakdown import calibration_error, commonest_confusions, coverage, per_class
from ..metrics.scores import score
from .verdicts import confidence, probabilities

if TYPE_CHECKING:
    from .classifier import Classifier


@dataclass(frozen=True)
class ScoredSplit:
    """The rows that have a text and a label, their labels as the model takes them, and its logits."""

    labels: Labels
    rows: list[Row]
    true: np.ndarray
    logits: np.ndarray

    @classmethod
    def of(cls, classifier: "Classifier", source: Source, split: str | None) -> "ScoredSplit":
        """By default the only split, or else the first of test and validation that has labels."""
        labels = classifier.runtime.labels
        rows = list(usable_rows(source, source.choose_split(split, labelled=True), labelled=True))
        if not rows:
            raise ValueError(f"{source.name} has no labelled texts to score.")
        true = np.array([labels.encode(row) for row in rows])
        return cls(labels, rows, true, classifier.logits(row.texts for row in rows))

    def figures(self) -> dict[str, Any]:
        """What `artree evaluate --json` prints."""
        task, names = self.labels.problem_type, self.labels.names
        figures = {"texts": len(self.rows)} | score(task, self.logits, self.true)
        if task == REGRESSION:
            return figures
        predicted, true = self._marks
        if task == SINGLE:
            figures["labels"] = list(names)
            figures["confusions"] = commonest_confusions(names, np.array(figures["confusion_matrix"]))
            figures["calibration_error"] = calibration_error(self._confidence, self._is_right)
        else:  # over every yes or no
            sureness = probabilities(self.labels, np.abs(self.logits))
            figures["calibration_error"] = calibration_error(sureness, predicted == true)
        figures["per_class"] = per_class(names, predicted, true)
        return figures | {"coverage": coverage(self._confidence, self._is_right)}

    def mistakes(self) -> list[int]:
        """The wrong rows, the most confident first. For regression, those off by more than the mean error."""
        if self.labels.problem_type == REGRESSION:
            badness = np.abs(self.logits[:, 0] - self.true)
            is_wrong = badness > badness.mean()
        elif self.labels.problem_type == MULTI:
            badness, is_wrong = (np.abs(self.logits) * np.not_equal(*self._marks)).max(1), ~self._is_right
        else:
            badness, is_wrong = self._confidence, ~self._is_right
        return [row for row in np.argsort(-badness, kind="stable").tolist() if is_wrong[row]]

    def true_names(self, row: int) -> list[str]:
        """A row's labels as the model spells them, or its number."""
        if self.labels.problem_type == REGRESSION:
            return [f"{self.true[row]:g}"]
        return [self.labels.names[index] for index in self._marks[1][row].nonzero()[0]]

    @cached_property
    def _marks(self) -> tuple[np.ndarray, np.ndarray]:
        """The predicted and the true labels, each (texts, labels)."""
        if self.labels.problem_type == MULTI:
            return self.logits > 0, self.true > 0.5
        ids = np.arange(len(self.labels.names))
        return self.logits.argmax(1)[:, None] == ids, self.true[:, None] == ids

    @cached_property
    def _is_right(self) -> np.ndarray:
        return np.equal(*self._marks).all(1)

    @cached_property
    def _confidence(self) -> np.ndarray:
        return confidence(self.labels, self.logits)
