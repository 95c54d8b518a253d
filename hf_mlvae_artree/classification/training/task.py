"""The labelled texts of a run, and what follows from their labels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...configuration.names import MULTI, REGRESSION, SINGLE
from ...data.corpus import survey
from ...data.labels import Labels
from ...data.source import Source, is_labelled
from ...training.splits import Splits, load_splits, train_split
from .distillation import Teacher

_VARIATIONS_A_TEXT, _MOST_VARIATIONS = 20, 65_536


@dataclass(frozen=True)
class Task:
    """What is to be learned, and from which texts."""

    labels: Labels
    splits: Splits

    @classmethod
    def of_data(cls, source: Source, task: str | None, known: Labels | None, seed: int) -> "Task":
        """A starting model's `known` labels are kept if they cover the data's, so that its head is kept too."""
        if task is None and known is not None and known.problem_type == MULTI:
            task = "multi-label"
        labels = Labels.find(survey(source, train_split(source)), task)
        if known is not None and known.covers(labels):
            labels = known
        elif labels.problem_type != REGRESSION and len(labels.names) < 2:
            found = f"only the label {labels.names[0]!r}" if labels.names else "no labelled texts"
            raise ValueError(f"{source.name} has {found}, and a classifier needs at least two labels.")
        return cls(labels, load_splits(source, labels, seed))

    @classmethod
    def of_teacher(cls, source: Source, teacher: Teacher, variations: int | None, seed: int) -> "Task":
        """The teacher labels the rows that have no label, and variations of the texts."""
        labels = teacher.labels_for(list(filter(is_labelled, survey(source, train_split(source)))))
        splits = load_splits(source, labels, seed)
        count = min(_VARIATIONS_A_TEXT * splits.rows, _MOST_VARIATIONS) if variations is None else variations
        return cls(Labels(labels.problem_type, labels.names), teacher.teach(splits, count))

    @cached_property
    def sample(self) -> dict[str, list[Any]]:
        """The columns of as much of the training data as a vocabulary and the counts of classes need."""
        return self.splits.sample()

    @cached_property
    def targets(self) -> np.ndarray:
        """The sample's labels. A teacher's probabilities become its choices."""
        targets, problem_type = np.array(self.sample["label"]), self.labels.problem_type
        if problem_type == REGRESSION or targets.ndim == 1:
            return targets
        return targets.argmax(1) if problem_type == SINGLE else targets.round()

    def config_values(self, class_weights: Any) -> dict[str, Any]:
        """The fields of the config that the data settles."""
        if class_weights is not None and self.labels.problem_type == REGRESSION:
            raise ValueError("class_weights needs classes, and these labels are numbers to predict.")
        return {
            "problem_type": self.labels.problem_type,
            "id2label": dict(enumerate(self.labels.names)),
            "sentence_pairs": "text_pair" in self.sample,
            "class_weights": self._balanced_weights() if class_weights == "balanced" else class_weights,
        }

    def units(self, chosen: dict[str, Any]) -> dict[str, float]:
        """The centre and spread of a regression's labels, unless the user has chosen them."""
        is_number = self.labels.problem_type == REGRESSION
        mean, std = (self.targets.mean(), self.targets.std() or 1) if is_number else (0, 1)
        return {"label_mean": chosen.get("label_mean", float(mean)), "label_std": chosen.get("label_std", float(std))}

    def constant_guess(self) -> dict[str, float]:
        """How well the commonest label in training, or the mean, does on validation."""
        validation = np.array(self.splits.validation["label"][:])
        if self.labels.problem_type == REGRESSION:
            return {"mse_of_the_mean": float(np.square(validation - self.targets.mean()).mean())}
        values, counts = np.unique(self.targets, axis=0, return_counts=True)
        is_right = (validation == values[counts.argmax()]).reshape(len(validation), -1).all(1)
        return {"majority_accuracy": float(is_right.mean())}

    def class_counts(self) -> np.ndarray:
        """In the sample, and at least 1."""
        if self.labels.problem_type == MULTI:
            return self.targets.sum(0).clip(min=1)
        return np.bincount(self.targets, minlength=len(self.labels.names)).clip(min=1)

    def _balanced_weights(self) -> list[float]:
        counts, rows = self.class_counts(), len(self.targets)
        if self.labels.problem_type == MULTI:
            return ((rows - counts).clip(min=1) / counts).tolist()
        return (rows / (len(counts) * counts)).tolist()
