"""The labels of a run's training texts, and what follows from them."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ...configuration.names import MULTI, REGRESSION, SINGLE, TASKS
from ...configuration.votes import VOTE_TREE
from ...data.label_cells import as_id, as_number
from ...data.labels import Labels
from ...data.rows import Row, listed

_FEWEST_FOR_IDS = 20  # labelled rows, below which one row for each label may be meant
_SHARE_FOR_IDS = 0.8  # labels for each row, from which they look like ids
_TASK_NAMES = {problem_type: name for name, problem_type in TASKS.items()}


def find_labels(name: str, rows: Iterable[Row], task: str | None, saved: Any = None) -> Labels:
    """The labels of the data that has this name, for a new model or for the one that has the config `saved`.

    A vote-tree keeps its task and its labels. Another encoder keeps them only if they cover the data's.
    """
    known = saved and Labels.of_model(saved)
    if known and saved.encoder_type == VOTE_TREE:
        return _with_further_labels(known, name, rows, task)
    if known and known.problem_type == MULTI:
        task = task or "multi-label"
    labels = Labels.find(rows, task)
    if known and known.covers(labels):
        return known
    if labels.problem_type != REGRESSION and len(labels.names) < 2:
        found = f"only the label {labels.names[0]!r}" if labels.names else "no labelled texts"
        raise ValueError(f"{name} has {found}, and a classifier needs at least two labels.")
    return labels


def _with_further_labels(known: Labels, name: str, rows: Iterable[Row], task: str | None) -> Labels:
    """Refuse labels that may be another spelling of the known ones, or those of another task."""
    own_task = _TASK_NAMES[known.problem_type]
    if task not in (None, own_task):
        raise ValueError(f"The model of -m is for {own_task}, and keeps its task. For {task}, train without -m.")
    found = Labels.find(rows, own_task)
    if known.problem_type == REGRESSION:
        return known
    new = [label for label in found.names if not _is_known(known, label)]
    if not new:
        return known
    unclear = f"{name} has {listed(new)} among its labels, and the model has {listed(known.names)}."
    if all(as_id(label) is not None for label in known.names):
        if known.kind == "bool" or any(as_id(label) is None or as_number(label) is None for label in new):
            raise ValueError(f"{unclear} Spell the labels as the model does, or for another task train without -m.")
    elif any(as_id(label) is not None or as_number(label) is not None for label in new):
        raise ValueError(
            f"{unclear} Say what 0, 1, ... stand for with --label-names A,B, or give a new class a name, or for "
            "another task train without -m."
        )
    if len(new) == len(found.names) and len(new) >= len(known.names):
        raise ValueError(
            f"{unclear} They share none, so these may be other names for the same classes. Rename them, or to add "
            "them as classes include a row with one of the model's labels, or for another task train without -m."
        )
    return Labels(known.problem_type, (*known.names, *new), known.kind)


def _is_known(labels: Labels, name: str) -> bool:
    """Also under another spelling, such as 1 for True or for LABEL_1."""
    try:
        labels.encode(Row("", {}, {}, [name] if labels.problem_type == MULTI else name, has_label_column=True))
    except ValueError:
        return False
    return True


class Targets(NamedTuple):
    """What is to be learned."""

    labels: Labels
    values: np.ndarray  # (texts,) of class ids or numbers, or (texts, labels) of 0s and 1s
    mean: float = 0.0  # of a regression's numbers
    std: float = 1.0

    @classmethod
    def of(cls, labels: Labels, encoded: list[Any], units: dict[str, Any]) -> "Targets":
        """From a "label" column, in which a teacher's probabilities count as its choices.

        `units` may hold a `label_mean` and a `label_std` to use.
        """
        values = np.array([label for label in encoded if label is not None])
        if values.ndim == 2:
            values = values.argmax(1) if labels.problem_type == SINGLE else values.round()
        if labels.problem_type != REGRESSION:
            return cls(labels, values)
        return cls(labels, values, units.get("label_mean", values.mean()), units.get("label_std", values.std() or 1))

    def standardised(self, encoded: list[Any]) -> np.ndarray:
        """A "label" column as (texts, labels) of probabilities or standardised numbers, with NaN for no label."""
        targets = np.zeros((len(encoded), len(self.labels.names)), np.float32)
        for row, label in enumerate(encoded):
            if label is None:
                targets[row] = np.nan
            elif self.labels.problem_type == REGRESSION:
                targets[row] = (label - self.mean) / self.std
            elif isinstance(label, int):
                targets[row, label] = 1
            else:
                targets[row] = label
        return targets

    def refuse_ids(self) -> None:
        """Stop at a column in which nearly every row has a label of its own."""
        rows = len(self.values)
        if self.labels.problem_type != SINGLE or rows < _FEWEST_FOR_IDS:
            return
        if len(set(self.values)) >= _SHARE_FOR_IDS * rows:
            raise ValueError(
                f"Nearly every row has its own label ({len(self.labels.names):,} labels), as in a column of ids. "
                "Choose another with --label-column, or give --task regression if these are amounts, or "
                "--task single-label if they are classes."
            )

    def config_fields(self, class_weights: list[float] | None, balanced: bool) -> dict[str, Any]:
        """The fields of the config that the labels settle."""
        if (balanced or class_weights is not None) and self.labels.problem_type == REGRESSION:
            raise ValueError("--balanced and class_weights need classes, and these labels are numbers to predict.")
        if class_weights is not None and len(class_weights) != len(self.labels.names):
            raise ValueError(f"class_weights has {len(class_weights)} weights for {len(self.labels.names)} labels.")
        return {
            "problem_type": self.labels.problem_type,
            "id2label": dict(enumerate(self.labels.names)),
            "label_type": self.labels.kind,
            "label_mean": float(self.mean),
            "label_std": float(self.std),
            "class_weights": self._balanced_weights() if balanced else class_weights,
        }

    def constant_guess(self, scored: np.ndarray) -> dict[str, float]:
        """How well the commonest label in training, or the mean, does on rows with these `standardised` targets."""
        if not len(scored):
            return {}
        if self.labels.problem_type == REGRESSION:
            errors = self.mean + self.std * scored.astype(float) - self.values.mean()
            return {"mse_of_the_mean": float(np.square(errors).mean())}
        values, counts = np.unique(self.values, axis=0, return_counts=True)
        true = scored.argmax(1) if self.labels.problem_type == SINGLE else scored
        return {"majority_accuracy": float((true == values[counts.argmax()]).reshape(len(true), -1).all(1).mean())}

    def _balanced_weights(self) -> list[float]:
        rows = len(self.values)
        if self.labels.problem_type == MULTI:
            counts = self.values.sum(0).clip(min=1)
            return ((rows - counts).clip(min=1) / counts).tolist()
        counts = np.bincount(self.values, minlength=len(self.labels.names)).clip(min=1)
        return (rows / (len(counts) * counts)).tolist()
