"""The results of `artree predict`: one for each row, in order, with only a few thousand rows in memory."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..configuration.names import MULTI, REGRESSION
from ..data.rows import Row
from ..text.batches import chunks
from ..text.limits import warn_of_truncation
from .explanations import top_words
from .novelty import turned_away
from .predictor import Predictor
from .verdicts import probabilities

logger = logging.getLogger(__name__)

_LABELLED_ROWS = 4096  # at a time
_EXPLAINED_ROWS = 1024  # fewer, since an explanation holds a share of each label for each word

Result = dict[str, Any]


def row_input(row: Row) -> Any:
    """Return a row's texts as `Classifier` takes them."""
    return (row.texts["text"], row.texts["text_pair"]) if "text_pair" in row.texts else row.texts["text"]


@dataclass
class Labeller:
    """Labels rows, and counts them as it goes. `reject` needs a predictor that gives novelty."""

    predictor: Predictor
    unsure_below: float | None = None
    reject: float | None = None
    rows: int = 0
    empty: int = 0
    truncated: int = 0
    rejected: int = 0

    def __post_init__(self) -> None:
        if self.unsure_below is not None and not 0 <= self.unsure_below <= 1:
            raise ValueError(f"--unsure-below is {self.unsure_below}, but must be a probability from 0 to 1.")
        if self.unsure_below is not None and not self._has_score:
            raise ValueError("--unsure-below needs probabilities, and this model predicts a number.")

    def json_results(self, rows: Iterable[Row]) -> Iterator[Result]:
        """Yield each row's label, score and probabilities, with the row itself under "input"."""
        labels, rule = self.predictor.labels, self.predictor.rule
        for batch in _batches(rows, _LABELLED_ROWS):
            found = self.predictor.run(map(row_input, batch))
            predictions = rule.predictions(found.logits)
            columns = {"label": predictions}
            if self._has_score:
                columns["score"] = rule.confidence(found.logits).tolist()
                chances = probabilities(labels, found.logits).tolist()
                columns["probabilities"] = [dict(zip(labels.names, row, strict=True)) for row in chances]
            if labels.problem_type == MULTI:
                leading = zip(rule.leading(found.logits), predictions, strict=True)
                columns["label"] = [labels.values[column] if predicted else None for column, predicted in leading]
                columns["labels"] = predictions
            if self.reject is not None:
                columns["novelty"] = found.novelty.tolist()
            for row, result in zip(batch, self._results(columns, found.is_empty, found.is_truncated), strict=True):
                result["input"] = row.values
                yield result

    def save(self, rows: Iterable[Row], path: Path, overwrite: bool) -> None:
        """Write the rows back as a table, with the results in new columns after their own."""
        from ..data.tables import write_table

        names = ["predicted_label", "score", "top_words"] if self._has_score else ["predicted_label", "top_words"]
        if self.reject is not None:
            names.append("novelty")
        if self.unsure_below is not None:
            names.append("unsure")

        def table_rows() -> Iterator[tuple[dict[str, Any], Result]]:
            for batch in _batches(rows, _EXPLAINED_ROWS):
                for row, result in zip(batch, self._explained_results(batch), strict=True):
                    yield row.values, {"truncated": False} | result
            if self.truncated:
                names.append("truncated")  # the header is written after the last row is read

        count = write_table(path, table_rows(), names, overwrite)
        logger.info(f"Wrote {count:,} rows to {path}.")

    def log_counts(self) -> None:
        """Say how many texts were truncated, and how many were turned away."""
        warn_of_truncation(self.truncated, self.rows, self.predictor.runtime.max_tokens)
        texts = self.rows - self.empty
        if self.reject is not None and texts:
            logger.info(
                f"Turned away {self.rejected:,} of {texts:,} texts: {self.rejected / texts:.1%}, where "
                f"{self.reject:.1%} is expected of texts like those that the model was trained on."
            )

    @property
    def _has_score(self) -> bool:
        return self.predictor.labels.problem_type != REGRESSION

    def _explained_results(self, batch: list[Row]) -> Iterator[Result]:
        """Only what is needed is kept of each explanation."""
        kept = [
            (own.logits, own["label"] is None, own.truncated, own.novelty, [word.phrase for word in top_words(own)])
            for own in self.predictor.explain(map(row_input, batch))
        ]
        each_logits, is_empty, is_truncated, novelty, words = map(list, zip(*kept, strict=True))
        logits = np.stack(each_logits)
        columns = {"predicted_label": self.predictor.rule.predictions(logits), "top_words": words}
        if self._has_score:
            columns["score"] = self.predictor.rule.confidence(logits).tolist()
        if self.reject is not None:
            columns["novelty"] = list(map(float, novelty))
        return self._results(columns, np.array(is_empty), np.array(is_truncated))

    def _results(
        self, columns: dict[str, list[Any]], is_empty: np.ndarray, is_truncated: np.ndarray
    ) -> Iterator[Result]:
        """An empty text has no results, and one that is turned away has no label."""
        is_rejected = np.zeros_like(is_empty)
        if self.reject is not None:
            is_rejected = turned_away(np.array(columns["novelty"]), self.reject) & ~is_empty
        self.rows += len(is_empty)
        self.empty += int(is_empty.sum())
        self.truncated += int(is_truncated.sum())
        self.rejected += int(is_rejected.sum())
        marks = (is_empty.tolist(), is_rejected.tolist(), is_truncated.tolist())
        for empty, rejected, truncated, *cells in zip(*marks, *columns.values(), strict=True):
            result: Result = dict.fromkeys(columns) if empty else dict(zip(columns, cells, strict=True))
            if rejected:
                result |= dict.fromkeys(result.keys() & {"label", "labels", "predicted_label", "top_words"})
            if self.unsure_below is not None:
                result["unsure"] = empty or result["score"] < self.unsure_below
            if truncated:
                result["truncated"] = True
            yield result


def _batches(rows: Iterable[Row], count: int) -> Iterator[list[Row]]:
    return chunks(rows, count, lambda row: sum(map(len, row.texts.values())))
