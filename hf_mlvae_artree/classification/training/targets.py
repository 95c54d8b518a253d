"""The labels of a run's training texts, and what follows from them."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ...configuration.names import MULTI, REGRESSION, SINGLE
from ...configuration.votes import VOTE_TREE
from ...data.labels import Labels
from ...data.rows import Row

_FEWEST_FOR_IDS = 20  # labelled rows, below which one row for each label may be meant


def find_labels(name: str, rows: Iterable[Row], task: str | None, saved: Any = None) -> Labels:
    """The labels of the data that has this name, for a new model or for the one that has the config `saved`.

    That keeps its own labels if they cover the data's. A vote-tree also keeps them, and gains the others, unless the
    data has two or more labels and shares none.
    """
    known = saved and Labels.of_model(saved)
    labels = Labels.find(rows, task or ("multi-label" if known and known.problem_type == MULTI else None))
    if known and known.covers(labels):
        return known
    if known and saved.encoder_type == VOTE_TREE and known.problem_type == labels.problem_type:
        new = tuple(name for name in labels.names if not known.covers(Labels(known.problem_type, (name,))))
        if len(new) < max(len(labels.names), 2):
            return Labels(known.problem_type, known.names + new, known.kind if known.kind == labels.kind else "str")
    if labels.problem_type != REGRESSION and len(labels.names) < 2:
        found = f"only the label {labels.names[0]!r}" if labels.names else "no labelled texts"
        raise ValueError(f"{name} has {found}, and a classifier needs at least two labels.")
    return labels


def label_column(labels: Labels, keeps_unlabelled: bool, row: Row) -> dict[str, Any] | None:
    """A row's encoded label, for `Examples.of`. A row without one is set aside, or kept with None."""
    label = labels.encode_or_none(row)
    return None if label is None and not keeps_unlabelled else {"label": label}


def as_targets(config: Any, encoded: list[Any]) -> np.ndarray:
    """A "label" column as (texts, labels) of probabilities or standardised numbers, with NaN for no label."""
    targets, one_hot = np.full((len(encoded), config.num_labels), np.nan, np.float32), np.eye(config.num_labels)
    for row, label in enumerate(encoded):
        if label is not None:
            targets[row] = one_hot[label] if config.problem_type == SINGLE and isinstance(label, int) else label
    return (targets - np.float32(config.label_mean)) / np.float32(config.label_std)


class Targets(NamedTuple):
    """What is to be learned."""

    labels: Labels
    values: np.ndarray  # (texts,) of class ids or numbers, or (texts, labels) of 0s and 1s

    @classmethod
    def of(cls, labels: Labels, encoded: list[Any]) -> "Targets":
        """From a "label" column. A teacher's probabilities become its choices."""
        values = np.array([label for label in encoded if label is not None])
        if values.ndim == 2:
            values = values.argmax(1) if labels.problem_type == SINGLE else values.round()
        return cls(labels, values)

    def refuse_ids(self) -> None:
        """Stop at a column in which nearly every row has a label of its own."""
        rows = len(self.values)
        if self.labels.problem_type == SINGLE and rows >= _FEWEST_FOR_IDS and len(set(self.values)) >= 0.8 * rows:
            raise ValueError(
                f"Nearly every row has its own label ({len(self.labels.names):,} labels), as in a column of ids. "
                "Choose another with --label-column, or give --task regression if these are amounts, or "
                "--task single-label if they are classes."
            )

    def config_values(self, class_weights: list[float] | None, balanced: bool) -> dict[str, Any]:
        """The fields of the config that the labels settle."""
        if (balanced or class_weights is not None) and self.labels.problem_type == REGRESSION:
            raise ValueError("--balanced and class_weights need classes, and these labels are numbers to predict.")
        return {
            "problem_type": self.labels.problem_type,
            "id2label": dict(enumerate(self.labels.names)),
            "label_type": self.labels.kind,
            "class_weights": self._balanced_weights() if balanced else class_weights,
        }

    def units(self, chosen: dict[str, Any]) -> dict[str, float]:
        """The centre and spread of a regression's labels, unless the user has chosen them."""
        is_number = self.labels.problem_type == REGRESSION
        mean, std = (self.values.mean(), self.values.std() or 1) if is_number else (0, 1)
        return {"label_mean": chosen.get("label_mean", float(mean)), "label_std": chosen.get("label_std", float(std))}

    def constant_guess(self, config: Any, scored: np.ndarray) -> dict[str, float]:
        """How well the commonest label in training, or the mean, does on rows with these `as_targets`."""
        if self.labels.problem_type == REGRESSION:
            errors = config.label_mean + config.label_std * scored.astype(float) - self.values.mean()
            return {"mse_of_the_mean": float(np.square(errors).mean())}
        values, counts = np.unique(self.values, axis=0, return_counts=True)
        true = scored.argmax(1) if self.labels.problem_type == SINGLE else scored
        return {"majority_accuracy": float((true == values[counts.argmax()]).reshape(len(true), -1).all(1).mean())}

    def class_counts(self) -> np.ndarray:
        """How many texts have each label, and at least 1."""
        if self.labels.problem_type == MULTI:
            return self.values.sum(0).clip(min=1)
        return np.bincount(self.values, minlength=len(self.labels.names)).clip(min=1)

    def _balanced_weights(self) -> list[float]:
        counts, rows = self.class_counts(), len(self.values)
        if self.labels.problem_type == MULTI:
            return ((rows - counts).clip(min=1) / counts).tolist()
        return (rows / (len(counts) * counts)).tolist()
