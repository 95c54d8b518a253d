"""Run an AR-Tree over many texts, in batches of similar length."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers import PreTrainedTokenizerFast

from ..catalogue.names import MULTI, REGRESSION, SINGLE
from ..data.labels import Labels
from ..data.source import Row
from ..modeling.artree.models import ARTreeForSequenceClassification
from ..running.batching import chunks, map_by_length, pad
from ..text.limits import tokenize


class Classifier(NamedTuple):
    """A model and its tokenizer."""

    model: ARTreeForSequenceClassification
    tokenizer: PreTrainedTokenizerFast

    @property
    def labels(self) -> Labels:
        """What it predicts."""
        return Labels.of_model(self.model.config)

    def save_pretrained(self, folder: Path) -> None:
        """Save both."""
        self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)

    def check_pairs(self, has_pairs: bool) -> None:
        """A pair read as one text, or a text read as half a pair, would give a wrong answer without an error."""
        if self.model.config.sentence_pairs and not has_pairs:
            raise ValueError("This model classifies pairs of texts: give the second too, as with --pair-column.")
        if has_pairs and not self.model.config.sentence_pairs:
            raise ValueError("This model classifies single texts, not pairs: choose one column with --text-column.")

    def text_logits(self, texts: list[str], pairs: list[str] | None = None) -> Tensor:
        """(texts, labels), on the CPU."""
        self.check_pairs(pairs is not None)
        return self.logits(tokenize(self.tokenizer, texts, pairs))

    @torch.inference_mode()
    def logits(self, rows: list[list[int]]) -> Tensor:
        """The same, from token ids."""

        def run(batch: list[int]) -> Tensor:
            return self.model(pad([rows[index] for index in batch], self.tokenizer).to(self.model.device)).logits

        return map_by_length(run, rows) if rows else torch.zeros(0, self.model.config.num_labels)

    def probabilities(self, logits: Tensor) -> Tensor:
        """A softmax for one label and a sigmoid for several. A regression's numbers stay as they are."""
        problem_type = self.labels.problem_type
        return logits.softmax(-1) if problem_type == SINGLE else logits.sigmoid() if problem_type == MULTI else logits

    def verdicts(self, logits: Tensor) -> list[tuple[str, float]]:
        """The top label and its score, as the text-classification pipeline gives them."""
        names = self.labels.names
        scores, indices = self.probabilities(logits).max(1)
        return [(names[index], score) for index, score in zip(indices.tolist(), scores.tolist(), strict=True)]

    def predict(self, rows: Iterable[Row]) -> Iterator[dict[str, Any]]:
        """One result for each row, in order, holding only a few thousand rows in memory."""
        labels = self.labels
        for chunk in chunks(rows):
            logits = self.text_logits(*row_texts(chunk))
            for row, (label, score), values in zip(
                chunk, self.verdicts(logits), self.probabilities(logits).tolist(), strict=True
            ):
                probabilities = dict(zip(labels.names, values, strict=True))
                result: dict[str, Any] = {"label": label, "score": score, "probabilities": probabilities}
                if labels.problem_type == MULTI:
                    result["labels"] = [name for name, value in probabilities.items() if value > 0.5]
                elif labels.problem_type == REGRESSION:
                    result |= {"label": score, "probabilities": None}
                yield result | {"input": row.values}


def row_texts(rows: list[Row]) -> tuple[list[str], list[str] | None]:
    """The rows' texts, and their second texts if they are pairs."""
    pairs = [row.texts["text_pair"] for row in rows] if rows and "text_pair" in rows[0].texts else None
    return [row.texts["text"] for row in rows], pairs
