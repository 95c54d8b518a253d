"""The results of `artree predict`: one for each row, in order, with only a few thousand rows in memory."""

from collections.abc import Iterable, Iterator
from typing import Any

from ..configuration.names import MULTI, REGRESSION
from ..data.source import Row
from ..text.batches import bounded_batches
from .classifier import Classifier
from .explanations import word_ranking
from .verdicts import confidence, predictions, probabilities, verdicts

NEW_COLUMNS = ("predicted_label", "score", "top_words")
_TOP_WORDS = 3


def row_batches(rows: Iterable[Row], count: int = 4096) -> Iterator[tuple[list[Row], list[Any]]]:
    """The rows in batches, each with its texts as `Classifier` takes them."""
    for batch in bounded_batches(rows, lambda row: len(row.texts["text"]), 2**20, count):
        yield batch, [row.texts if "text_pair" in row.texts else row.texts["text"] for row in batch]


def check_threshold(classifier: Classifier, unsure_below: float | None) -> None:
    """Refuse one that can mark nothing."""
    if unsure_below is not None and not 0 <= unsure_below <= 1:
        raise ValueError(f"--unsure-below is {unsure_below}, but must be a probability from 0 to 1.")
    if unsure_below is not None and classifier.runtime.labels.problem_type == REGRESSION:
        raise ValueError("--unsure-below needs probabilities, and this model predicts a number.")


def json_results(classifier: Classifier, rows: Iterable[Row], unsure_below: float | None) -> Iterator[dict[str, Any]]:
    """Each row's label, score and probabilities, with the row itself under "input"."""
    labels = classifier.runtime.labels
    for batch, texts in row_batches(rows):
        logits = classifier.logits(texts)
        columns: dict[str, list[Any]] = dict(zip(("label", "score"), verdicts(labels, logits), strict=True))
        if labels.problem_type == REGRESSION:
            columns |= {"label": columns["score"], "probabilities": [None] * len(batch)}
        else:
            values = probabilities(labels, logits).tolist()
            columns["probabilities"] = [dict(zip(labels.names, row, strict=True)) for row in values]
        if labels.problem_type == MULTI:
            columns["labels"] = predictions(labels, logits)
        if unsure_below is not None:
            columns["unsure"] = (confidence(labels, logits) < unsure_below).tolist()
        columns["input"] = [row.values for row in batch]
        yield from (dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True))


def table_results(
    classifier: Classifier, rows: Iterable[Row], unsure_below: float | None = None
) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Each row's own cells, and those that go after them."""
    labels = classifier.runtime.labels
    for batch, texts in row_batches(rows, 1024):
        logits = classifier.logits(texts)
        predicted = predictions(labels, logits)
        scores = predicted if labels.problem_type == REGRESSION else confidence(labels, logits).tolist()
        words = (top_words(explanation, labels.names) for explanation in classifier.explain(texts))
        for row, *cells in zip(batch, predicted, scores, words, strict=True):
            added: dict[str, Any] = dict(zip(NEW_COLUMNS, cells, strict=True))
            yield row.values, added if unsure_below is None else added | {"unsure": added["score"] < unsure_below}


def top_words(explanation: dict[str, Any], names: tuple[str, ...]) -> list[str]:
    """The few different words that speak most for the prediction."""
    ranking = word_ranking(explanation, names)
    if "shares" in explanation and len(names) > 1:
        label = names.index(explanation["label"])
        ranking = [word for word in ranking if explanation["shares"][word][label] > 0]
    found: dict[str, str] = {}
    for word in ranking:
        phrase = as_turned(explanation, word)
        found.setdefault(phrase.casefold(), phrase)
        if len(found) == _TOP_WORDS:
            break
    return list(found.values())


def as_turned(explanation: dict[str, Any], word: int) -> str:
    """A word with those above it that turn it over, since "good" alone would mislead where it is "not good"."""
    chosen, parents, below = [word], explanation["parents"], word
    while "factors" in explanation and (above := parents[below]) >= 0:
        chosen += [above] if explanation["factors"][above][below > above] < 0 else []
        below = above
    return " ".join(explanation["words"][index] for index in sorted(chosen))
