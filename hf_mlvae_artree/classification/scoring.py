"""A classifier's results on labelled rows."""

import logging
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from ..configuration.names import MULTI, REGRESSION, SINGLE
from ..data.rows import Row, missing_column
from ..data.source import Source, is_labelled
from ..metrics import breakdown
from ..metrics.scores import multi_label_scores, score
from ..text.limits import warn_of_truncation
from .labelling import row_input
from .predictor import Predictor
from .rejection import Rejection

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ScoredSplit:
    """The rows that have a text and a label of the model's, those labels as the model takes them, and its logits."""

    predictor: Predictor
    rows: list[Row]
    true: np.ndarray
    logits: np.ndarray
    counts: dict[str, int]  # of the rows that were left out or truncated, if any were
    rejection: Rejection | None = None

    @classmethod
    def of(cls, predictor: Predictor, source: Source, split: str | None, reject: float | None = None) -> "ScoredSplit":
        """Score the only split, or else by default the first of test and validation that has labels.

        With `reject`, which needs a predictor that gives novelty, a row may have a label that the model lacks.
        """
        source = predictor.form.reading(source)
        every = list(source.rows(source.choose_split(split, labelled=True)))
        if every and not any(row.has_label_column for row in every):
            raise ValueError(missing_column(every[0].where, "label", "label", every[0].values))
        rows = list(filter(is_labelled, every))
        is_known = np.array([reject is None or not predictor.labels.lacks(row) for row in rows], bool)
        true = np.array([predictor.labels.encode(row) for row in compress(rows, is_known)])

        results = predictor.run(map(row_input, rows))
        has_text = ~results.is_empty
        if not has_text.any():
            raise ValueError(f"{source.name} has no labelled texts to score.")
        counts = {
            "unlabelled": len(every) - len(rows),
            "empty": int(results.is_empty.sum()),
            "truncated": int(results.is_truncated.sum()),
        }
        warn_of_truncation(counts["truncated"], len(rows), predictor.runtime.max_tokens)
        for name, reason in (("unlabelled", "no label"), ("empty", "no text")):
            if counts[name]:
                logger.info(f"{source.name}: skipped {counts[name]:,} rows with {reason}.")

        is_scored = is_known & has_text
        rejection = None
        if reject is not None:
            is_unknown = ~is_known & has_text
            rejection = Rejection(
                reject,
                known_novelty=results.novelty[is_scored],
                unknown_novelty=results.novelty[is_unknown],
                unknown_rows=list(compress(rows, is_unknown)),
                taken_for=[predictor.labels.names[at] for at in predictor.rule.leading(results.logits[is_unknown])],
            )
        counts = {name: count for name, count in counts.items() if count}
        scored_rows = list(compress(rows, is_scored))
        return cls(predictor, scored_rows, true[has_text[is_known]], results.logits[is_scored], counts, rejection)

    @property
    def is_regression(self) -> bool:
        """Whether the model predicts a number."""
        return self.predictor.labels.problem_type == REGRESSION

    def metrics(self) -> dict[str, Any]:
        """Return what `artree evaluate --json` prints."""
        metrics: dict[str, Any] = {"texts": len(self.rows), **self.counts}
        if self.is_regression:
            metrics |= score(REGRESSION, self.logits, self.true)
        elif self.rows:  # there are none if the model lacks every row's label
            metrics |= self._class_metrics()
        if self.rejection is not None:
            metrics["reject"] = self.rejection.metrics(None if self.is_regression else self.is_right)
        return metrics

    def mistakes(self) -> list[int]:
        """Return the wrong rows, the most confident first. For regression, those off by more than the mean error."""
        if self.is_regression:
            badness = self.errors
            is_wrong = badness > badness.mean()
        else:
            is_multi = self.predictor.labels.problem_type == MULTI
            badness = self._wrong_margins.max(1) if is_multi else self.confidence
            is_wrong = ~self.is_right
        return [row for row in np.argsort(-badness, kind="stable").tolist() if is_wrong[row]]

    def predicted_names(self, row: int) -> list[str]:
        """Return a row's predicted labels as the model spells them, or its number."""
        return [f"{self.logits[row, 0]:g}"] if self.is_regression else self._names(self.predicted_marks[row])

    def true_names(self, row: int) -> list[str]:
        """Return a row's true labels as the model spells them, or its number."""
        return [f"{self.true[row]:g}"] if self.is_regression else self._names(self.true_marks[row])

    def worst_label(self, row: int) -> int:
        """With several labels, return the one whose wrong yes or no is furthest from its threshold."""
        return int(self._wrong_margins[row].argmax())

    @cached_property
    def majority(self) -> tuple[list[str], int]:
        """The commonest label, or set of labels, and how many rows have it."""
        keys = list(map(bytes, np.packbits(self.true_marks, axis=1)))
        key, count = Counter(keys).most_common(1)[0]
        return self.true_names(keys.index(key)), count

    @cached_property
    def errors(self) -> np.ndarray:
        """For regression, each row's absolute error."""
        return np.abs(self.logits[:, 0] - self.true)

    @cached_property
    def is_right(self) -> np.ndarray:
        """For each row, whether all its labels are."""
        return (self.predicted_marks == self.true_marks).all(1)

    @cached_property
    def confidence(self) -> np.ndarray:
        """Each row's score."""
        return self.predictor.rule.confidence(self.logits)

    @cached_property
    def predicted_marks(self) -> np.ndarray:
        """(texts, labels): whether each label is predicted."""
        return self.predictor.rule.marks(self.logits)

    @cached_property
    def true_marks(self) -> np.ndarray:
        """(texts, labels): whether the row has each label."""
        return self.true > 0.5 if self.true.ndim == 2 else self.true[:, None] == np.arange(self.logits.shape[1])

    def _class_metrics(self) -> dict[str, Any]:
        names = self.predictor.labels.names
        metrics: dict[str, Any]
        if self.predictor.labels.problem_type == SINGLE:
            metrics = score(SINGLE, self.logits, self.true)
            metrics["labels"] = list(names)
            metrics["confusions"] = breakdown.commonest_confusions(names, np.array(metrics["confusion_matrix"]))
        else:
            metrics = multi_label_scores(self.predicted_marks, self.true_marks)
        return metrics | {
            "majority_accuracy": self.majority[1] / len(self.rows),
            "calibration_error": breakdown.calibration_error(self.confidence, self.is_right),
            "per_class": breakdown.per_class(names, self.predicted_marks, self.true_marks),
            "coverage": breakdown.coverage(self.confidence, self.is_right),
            "for_accuracy": breakdown.thresholds_for_accuracy(self.confidence, self.is_right),
        }

    def _names(self, marks: np.ndarray) -> list[str]:
        return list(compress(self.predictor.labels.names, marks))

    @cached_property
    def _wrong_margins(self) -> np.ndarray:
        """(texts, labels): how far each wrong yes or no is from its threshold, and -1 for a right one."""
        distances = np.abs(self.predictor.rule.margins(self.logits))
        return np.where(self.predicted_marks != self.true_marks, distances, -1)
