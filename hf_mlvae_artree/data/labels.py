"""Turn labels as people write them into class ids, multi-hot vectors or numbers."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import datasets

from ..catalogue.names import MULTI, REGRESSION, SINGLE, TASKS
from .hub import Withheld
from .source import Row, missing_column


@dataclass(frozen=True)
class Labels:
    """A task and its label names. Case, outer spaces, Unicode form and a number's spelling make no new label."""

    problem_type: str
    names: tuple[str, ...]

    @classmethod
    def of_model(cls, config: Any) -> "Labels":
        """The labels that a classifier was trained on."""
        problem_type = config.problem_type or (REGRESSION if config.num_labels == 1 else SINGLE)
        return cls(problem_type, tuple(config.id2label[index] for index in range(config.num_labels)))

    @classmethod
    def find(cls, rows: Iterable[Row], task: str | None = None) -> "Labels":
        """Without `task`, lists mean several labels, and numbers that are not all whole mean regression."""
        if task is not None and task not in TASKS:
            raise ValueError(f"task is {task!r}, but must be one of {', '.join(TASKS)}.")
        problem_type = TASKS.get(task or "")
        spellings: Counter[str] = Counter()
        for row in rows:
            if problem_type is None and isinstance(row.label, list):
                problem_type = MULTI
            if row.label is not Withheld:
                spellings.update(_names(row, several=problem_type == MULTI))
        keys = {label_key(spelling): spelling for spelling, _ in reversed(spellings.most_common())}
        numbers = [key for key in keys if isinstance(key, float)]
        if problem_type is None:
            is_continuous = len(numbers) == len(keys) and not all(map(float.is_integer, numbers))
            problem_type = REGRESSION if is_continuous else SINGLE
        if problem_type == REGRESSION:
            return cls(REGRESSION, ("value",))
        ordered: list[str | float] = [*sorted(numbers), *sorted(key for key in keys if isinstance(key, str))]
        return cls(problem_type, tuple(keys[key] for key in ordered))

    @property
    def feature(self) -> Any:
        """The `datasets` type of what `encode` gives."""
        if self.problem_type == SINGLE:
            return datasets.ClassLabel(names=list(self.names))
        number = datasets.Value("float32")
        return number if self.problem_type == REGRESSION else datasets.List(number)

    def covers(self, other: "Labels") -> bool:
        """Whether a model with these labels can go on learning from data with the others."""
        return self.problem_type == other.problem_type and other._ids.keys() <= self._ids.keys()

    def encode(self, row: Row) -> int | float | list[float]:
        """A row's label as the model takes it."""
        names = _names(row, several=self.problem_type == MULTI)
        if self.problem_type == REGRESSION:
            number = label_key(names[0])
            if isinstance(number, str):
                raise ValueError(f"{row.where}: the label {names[0]!r} is not a number.")
            return number
        for name in names:
            if label_key(name) not in self._ids:
                known = ", ".join(map(repr, self.names[:20]))
                raise ValueError(f"{row.where}: the label {name!r} was not seen in training, which had {known}.")
        ids = [self._ids[label_key(name)] for name in names]
        return ids[0] if self.problem_type == SINGLE else [float(index in ids) for index in range(len(self.names))]

    @cached_property
    def _ids(self) -> dict[str | float, int]:
        return {label_key(name): index for index, name in enumerate(self.names)}


def _names(row: Row, several: bool) -> list[str]:
    if not row.has_label_column:
        raise ValueError(missing_column(row.where, "label", "label", row.values))
    label = row.label
    if isinstance(label, dict) or (isinstance(label, list) and not several):
        raise ValueError(f"{row.where}: the label is a {type(label).__name__}, where one label is expected.")
    if several and isinstance(label, str):
        label = re.split(r"[,;|]", label)
    values = label if isinstance(label, list) else [label]
    names = [str(value).strip() for value in values if value is not None and value == value]  # NaN is not
    names = [name for name in names if name]
    if not names and (label is None or not several):
        raise ValueError(f"{row.where} has no label.")
    if len(names) > 2 and {label_key(name) for name in names} <= {0.0, 1.0}:
        raise ValueError(f"{row.where}: list the labels that apply by name or number, not as a row of 0s and 1s.")
    return names


@lru_cache(maxsize=4096)
def label_key(name: str) -> str | float:
    """What all spellings of a label share."""
    name = unicodedata.normalize("NFC", name).casefold()
    try:
        number = float(name)
    except ValueError:
        return name
    return number if math.isfinite(number) else name
