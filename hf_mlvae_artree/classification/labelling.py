"""The results of `artree predict`: one for each row, in order, with only a few thousand rows in memory."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..configuration.names import MULTI, REGRESSION
from ..data.rows import Row
from ..text.batches import chunks
from .explanations import top_words
from .predictor import Predictor
from .verdicts import probabilities


def row_input(row: Row) -> Any:
    """A row's texts as `Classifier` takes them."""
    return (row.texts["text"], row.texts["text_pair"]) if "text_pair" in row.texts else row.texts["text"]


def check_unsure_below(predictor: Predictor, unsure_below: float | None) -> None:
    """Refuse a value that can mark nothing."""
    if unsure_below is not None and not 0 <= unsure_below <= 1:
        raise ValueError(f"--unsure-below is {unsure_below}, but must be a probability from 0 to 1.")
    if unsure_below is not None and predictor.labels.problem_type == REGRESSION:
        raise ValueError("--unsure-below needs probabilities, and this model predicts a number.")


def json_results(predictor: Predictor, rows: Iterable[Row], unsure_below: float | None) -> Iterator[dict[str, Any]]:
    """Each row's label, score and probabilities, with the row itself under "input"."""
    labels = predictor.labels
    for batch in _batches(rows, 4096):
        logits, is_empty, is_truncated = predictor.run(map(row_input, batch))
        columns = _prediction_columns(predictor, logits, "label")
        if labels.problem_type != REGRESSION:
            values = probabilities(labels, logits).tolist()
            columns["probabilities"] = [dict(zip(labels.names, row, strict=True)) for row in values]
        if labels.problem_type == MULTI:
            columns["labels"], leading = columns["label"], predictor.rule.leading(logits)
            columns["label"] = [
                labels.values[at] if found else None for at, found in zip(leading, columns["labels"], strict=True)
            ]
        for row, result in zip(batch, _results(columns, is_empty, is_truncated, unsure_below), strict=True):
            result["input"] = row.values
            yield result


def save_results(predictor: Predictor, rows: Iterable[Row], path: Path, unsure_below: float | None = None) -> int:
    """Write the rows back as a table, with the results in new columns after their own. Returns how many."""
    from ..data.tables import write_table

    has_score = predictor.labels.problem_type != REGRESSION
    names = ["predicted_label", *["score"] * has_score, "top_words", *["unsure"] * (unsure_below is not None)]

    def table_rows() -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
        for batch in _batches(rows, 1024):
            found = [
                (own.logits, own["label"] is None, own.truncated, [word.phrase for word in top_words(own)])
                for own in predictor.explain(map(row_input, batch))
            ]
            logits, is_empty, is_truncated, words = zip(*found, strict=True)
            columns = _prediction_columns(predictor, np.stack(logits), "predicted_label") | {"top_words": list(words)}
            if any(is_truncated) and "truncated" not in names:
                names.append("truncated")  # the header is written after the last row is read
            for row, result in zip(batch, _results(columns, is_empty, is_truncated, unsure_below), strict=True):
                yield row.values, {"truncated": False} | result

    return write_table(path, table_rows(), names)


def _batches(rows: Iterable[Row], count: int) -> Iterator[list[Row]]:
    return chunks(rows, count, lambda row: sum(map(len, row.texts.values())))


def _prediction_columns(predictor: Predictor, logits: np.ndarray, name: str) -> dict[str, list[Any]]:
    columns = {name: predictor.rule.predictions(logits)}
    if predictor.labels.problem_type != REGRESSION:
        columns["score"] = predictor.rule.confidence(logits).tolist()
    return columns


def _results(
    columns: dict[str, list[Any]], is_empty: Iterable[Any], is_truncated: Iterable[Any], unsure_below: float | None
) -> Iterator[dict[str, Any]]:
    for empty, truncated, *cells in zip(is_empty, is_truncated, *columns.values(), strict=True):
        result: dict[str, Any] = dict.fromkeys(columns) if empty else dict(zip(columns, cells, strict=True))
        if unsure_below is not None:
            result["unsure"] = bool(empty) or result["score"] < unsure_below
        if truncated:
            result["truncated"] = True
        yield result
