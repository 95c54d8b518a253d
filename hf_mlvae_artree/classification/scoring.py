"""A classifier's results on labelled rows."""

import logging
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from ..configuration.names import MULTI, REGRESSION, SINGLE
from ..data.rows import Row, missing_column
from ..data.source import Source, is_labelled
from ..metrics.breakdown import calibration_error, commonest_confusions, coverage, per_class
from ..metrics.scores import multi_label_scores, score
from .labelling import row_input
from .predictor import Predictor

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ScoredSplit:
    """The rows that have a text and a label, their labels as the model takes them, and its logits."""

    predictor: Predictor
    rows: list[Row]
    true: np.ndarray
    logits: np.ndarray
    counts: dict[str, int]  # of the rows that were left out or truncated, if any were

    @classmethod
    def of(cls, predictor: Predictor, source: Source, split: str | None) -> "ScoredSplit":
        """By default the only split, or else the first of test and validation that has labels."""
        source = predictor.form.reading(source)
        every = list(source.rows(source.choose_split(split, labelled=True)))
        if every and not any(row.has_label_column for row in every):
            raise ValueError(missing_column(every[0].where, "label", "label", every[0].values))
        rows = list(filter(is_labelled, every))
        true = np.array([predictor.labels.encode(row) for row in rows])
        logits, is_empty, is_truncated = predictor.run(map(row_input, rows))
        if is_empty.all():
            raise ValueError(f"{source.name} has no labelled texts to score.")
        counts = {"unlabelled": len(every) - len(rows), "empty": int(is_empty.sum())}
        for reason, count in zip(("no label", "no text"), counts.values(), strict=True):
            if count:
                logger.info(f"{source.name}: skipped {count:,} rows with {reason}.")
        counts = {name: count for name, count in (counts | {"truncated": int(is_truncated.sum())}).items() if count}
        return cls(predictor, list(compress(rows, ~is_empty)), true[~is_empty], logits[~is_empty], counts)

    def metrics(self) -> dict[str, Any]:
        """What `artree evaluate --json` prints."""
        task, names = self.predictor.labels.problem_type, self.predictor.labels.names
        metrics: dict[str, Any] = {"texts": len(self.rows), **self.counts}
        if task == REGRESSION:
            return metrics | score(task, self.logits, self.true)
        predicted, true = self._marks
        if task == SINGLE:
            metrics |= score(task, self.logits, self.true)
            metrics["majority_accuracy"] = float(true.mean(0).max())
            metrics["labels"] = list(names)
            metrics["confusions"] = commonest_confusions(names, np.array(metrics["confusion_matrix"]))
            metrics["calibration_error"] = calibration_error(self.confidence, self.is_right)
        else:  # over every yes or no
            metrics |= multi_label_scores(predicted, true)
            certainties = self.predictor.rule.certainties(self.logits)
            metrics["calibration_error"] = calibration_error(certainties, predicted == true)
        metrics["per_class"] = per_class(names, predicted, true)
        return metrics | {"coverage": coverage(self.confidence, self.is_right)}

    def mistakes(self) -> list[int]:
        """The wrong rows, the most confident first. For regression, those off by more than the mean error."""
        if self.predictor.labels.problem_type == REGRESSION:
            badness = np.abs(self.logits[:, 0] - self.true)
            is_wrong = badness > badness.mean()
        elif self.predictor.labels.problem_type == MULTI:
            badness, is_wrong = self._wrong_margins.max(1), ~self.is_right
        else:
            badness, is_wrong = self.confidence, ~self.is_right
        return [row for row in np.argsort(-badness, kind="stable").tolist() if is_wrong[row]]

    def label_names(self, row: int) -> tuple[list[str], list[str]]:
        """A row's predicted and true labels as the model spells them, or its two numbers."""
        if self.predictor.labels.problem_type == REGRESSION:
            return [f"{self.logits[row, 0]:g}"], [f"{self.true[row]:g}"]
        predicted, true = (list(compress(self.predictor.labels.names, marks[row])) for marks in self._marks)
        return predicted, true

    def worst_label(self, row: int) -> int:
        """With several labels: the one whose wrong yes or no is furthest from its threshold."""
        return int(self._wrong_margins[row].argmax())

    @cached_property
    def is_right(self) -> np.ndarray:
        """For each row, whether all its labels are."""
        return np.equal(*self._marks).all(1)

    @cached_property
    def confidence(self) -> np.ndarray:
        """Each row's score."""
        return self.predictor.rule.confidence(self.logits)

    @cached_property
    def _marks(self) -> tuple[np.ndarray, np.ndarray]:
        """The predicted and the true labels, each (texts, labels)."""
        true = self.true > 0.5 if self.true.ndim == 2 else self.true[:, None] == np.arange(self.logits.shape[1])
        return self.predictor.rule.marks(self.logits), true

    @cached_property
    def _wrong_margins(self) -> np.ndarray:
        return np.where(np.not_equal(*self._marks), np.abs(self.predictor.rule.margins(self.logits)), -1)
