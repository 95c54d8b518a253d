"""Turn labels as people write them into class ids, multi-hot vectors or numbers."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..configuration.names import MULTI, REGRESSION, SINGLE, TASKS
from .label_cells import DECIMAL_COMMA, as_id, as_list, as_number, is_blank, label_key, names_in
from .label_doubts import check_lists, task_of
from .rows import Declared, Row, Withheld, listed, missing_column

MAX_LABELS = 1_000  # each adds about 0.1 MB to a vote-tree

_INTEGER = re.compile(r"[+-]?(0|[1-9][0-9]*)(\.0*)?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Labels:
    """A task and its label names. Spellings with the same `label_key` are one label."""

    problem_type: str
    names: tuple[str, ...]
    kind: str = field(default="str", compare=False)  # how they were given: "str", "bool" or "int"

    @classmethod
    def of_model(cls, config: Any) -> "Labels":
        """The labels that a classifier was trained on."""
        problem_type = config.problem_type or (REGRESSION if config.num_labels == 1 else SINGLE)
        names = tuple(config.id2label[index] for index in range(config.num_labels))
        return cls(problem_type, names, getattr(config, "label_type", "str"))

    @classmethod
    def find(cls, rows: Iterable[Row], task: str | None = None) -> "Labels":
        """Without `task`, lists mean several labels, and numbers that are not all whole mean regression.

        Names that the data declares keep their order. The others are sorted, numbers first. Rows without a label are
        passed over.
        """
        if task is not None and task not in TASKS:
            raise ValueError(f"task is {task!r}, but must be one of {', '.join(TASKS)}.")
        cells, declared = _distinct_cells(rows)
        problem_type = TASKS.get(task or "") or next((found.problem_type for found in declared), None)
        if problem_type is None and any(as_list(row.label) is not None for row, _ in cells):
            problem_type = MULTI
        spellings: Counter[str] = Counter()
        places: dict[str, str] = {}
        has_lists = any(as_list(row.label) for row, _ in cells)  # then any other cell is one label, commas and all
        for row, count in cells:
            for name in _names(row, problem_type == MULTI, is_whole=has_lists) if row.label != [] else ():
                spellings[name] += count
                places.setdefault(name, row.where)
        problem_type = problem_type or task_of(places)
        if problem_type == REGRESSION:
            return cls(REGRESSION, ("value",))
        if problem_type == MULTI and not declared:
            check_lists(places)
        names = dict.fromkeys(name for found in declared if found.problem_type != REGRESSION for name in found.names)
        taken = set(map(label_key, names))
        keys = {label_key(spelling): spelling for spelling, _ in reversed(spellings.most_common())}
        ordered = (*names, *sorted((keys[key] for key in keys.keys() - taken), key=_numbers_first))
        if len(ordered) > MAX_LABELS:
            raise ValueError(
                f"The data has {len(ordered):,} labels, such as {listed(ordered[:3])}. The limit is {MAX_LABELS:,}: "
                "merge the rare ones, choose another --label-column, or give --task regression for amounts."
            )
        return cls(problem_type, ordered, "str" if declared else _kind(ordered, [row for row, _ in cells]))

    @cached_property
    def values(self) -> tuple[Any, ...]:
        """The labels in order, as the booleans, integers or strings that they were given as."""
        if self.kind == "bool":
            return tuple(name.lower() == "true" for name in self.names)
        return tuple(int(name.partition(".")[0]) for name in self.names) if self.kind == "int" else self.names

    @property
    def feature(self) -> Any:
        """The `datasets` type of what `encode` gives."""
        import datasets

        if self.problem_type == SINGLE:
            return datasets.ClassLabel(names=list(self.names))
        number = datasets.Value("float32")
        return number if self.problem_type == REGRESSION else datasets.List(number)

    def covers(self, other: "Labels") -> bool:
        """Whether a model with these labels can go on learning from data with the others."""
        known = set(map(label_key, self.names))
        return self.problem_type == other.problem_type and known.issuperset(map(label_key, other.names))

    def encode(self, row: Row) -> int | float | list[float]:
        """A row's label as the model takes it. A row without a label is refused."""
        if self.problem_type == SINGLE and isinstance(row.label, str) and row.label in self._ids:
            return self._ids[row.label]
        names = self._names_of(row)
        if self.problem_type == REGRESSION:
            return _number(names[0], row.where)
        ids = [self._id(name, row) for name in names]
        return ids[0] if self.problem_type == SINGLE else [float(index in ids) for index in range(len(self.names))]

    def encode_or_none(self, row: Row) -> int | float | list[float] | None:
        """As `encode`, but None for a row without a label."""
        is_missing = row.label is Withheld or is_blank(row.label) or (row.label == [] and self.problem_type != MULTI)
        return None if is_missing else self.encode(row)

    def lacks(self, row: Row) -> bool:
        """Return True if the row has labels, and none of them is one of these."""
        if self.problem_type == REGRESSION or row.label is Withheld or is_blank(row.label) or row.label == []:
            return False
        names = self._names_of(row)
        return bool(names) and all(self._find_id(name, row) is None for name in names)

    def _names_of(self, row: Row) -> list[str]:
        return _names(row, self.problem_type == MULTI, is_whole=label_key(str(row.label).strip()) in self._ids)

    def _id(self, name: str, row: Row) -> int:
        index = self._find_id(name, row)
        if index is None:
            raise ValueError(
                f"{row.where}: the label {name!r} was not seen in training, which had {listed(self.names)}."
            )
        return index

    def _find_id(self, name: str, row: Row) -> int | None:
        index = self._ids.get(name, self._ids.get(label_key(name)))
        if index is not None:
            return index
        number = as_id(name)
        if number is not None and not self._ids_by_number:
            raise ValueError(
                f"{row.where}: the label is {name!r}, and the model's labels are {listed(self.names)}. "
                "Say what 0, 1, ... (or false and true) stand for, in that order, with --label-names A,B."
            )
        if number is None and row.declared and self._ids_by_number.keys() == set(range(len(self.names))):
            number = row.declared.names.index(name) if name in row.declared.names else None
        return self._ids_by_number.get(number)

    @cached_property
    def _ids(self) -> dict[str | float, int]:
        """By key, and by exact name too, since a `ClassLabel` may have both "a" and "A"."""
        ids = {label_key(name): index for index, name in enumerate(self.names)}
        return ids | {name.strip(): index for index, name in enumerate(self.names)}

    @cached_property
    def _ids_by_number(self) -> dict[int | None, int]:
        numbers = [as_id(name.removeprefix("LABEL_")) for name in self.names]
        counts = Counter(numbers)
        return {number: index for index, number in enumerate(numbers) if number is not None and counts[number] == 1}


def _kind(names: tuple[str, ...], rows: list[Row]) -> str:
    given = (item for row in rows if row.is_typed and row.label != [] for item in as_list(row.label) or [row.label])
    if not names or any(isinstance(item, str) for item in given):
        return "str"
    if all(name.lower() in ("false", "true") for name in names):
        return "bool"
    return "int" if all(map(_INTEGER.fullmatch, names)) else "str"


def _distinct_cells(rows: Iterable[Row]) -> tuple[list[tuple[Row, int]], list[Declared]]:
    """Each different label with its first row and its count, and what the rows declare."""
    first: dict[str, Row] = {}
    counts: Counter[str] = Counter()
    declared: list[Declared] = []
    bare = None
    for row in rows:
        if row.declared and row.declared not in declared:
            declared.append(row.declared)
        if not row.has_label_column:
            bare = bare or row
        elif row.label is not Withheld and not is_blank(row.label):
            cell = repr(row.label)
            counts[cell] += 1
            if cell not in first:
                first[cell] = row._replace(values={}, texts={})
    if bare is not None and not first:
        raise ValueError(missing_column(bare.where, "label", "label", bare.values))
    return [(row, counts[cell]) for cell, row in first.items()], declared


def _names(row: Row, several: bool, is_whole: bool) -> list[str]:
    """The labels of a row. With `is_whole`, a cell that is not in brackets is one label."""
    if not row.has_label_column:
        raise ValueError(missing_column(row.where, "label", "label", row.values))
    items = as_list(row.label)
    if any(isinstance(item, list | dict) for item in items or ()):
        raise ValueError(f"{row.where}: the label is a nested value, where names, or a 0 or 1 for each, are expected.")
    is_name = isinstance(row.label, str) and not re.search("['\"]", row.label)  # such as the range "[1, 5]"
    if items is not None and not several and not is_name:
        if len(items) != 1:
            raise ValueError(f"{row.where}: the label is a list of {len(items)}, where one label is expected.")
        return names_in(items, several)
    names = names_in(row.label, several and not (is_whole and items is None and str(row.label)[:1] not in "[{"))
    if is_blank(row.label):
        raise ValueError(f"{row.where} has no label.")
    if len(names) > 2 and {label_key(name) for name in names} <= {0.0, 1.0}:
        raise ValueError(f"{row.where}: a row of 0s and 1s must be a list, such as [0, 1, 0], as long as the others.")
    return names


def _number(name: str, where: str) -> float:
    if _THOUSANDS.fullmatch(name):
        raise ValueError(f"{where}: the comma in {name!r} could mark decimals or thousands. Write a point, or no mark.")
    number = as_number(name.replace(",", ".") if DECIMAL_COMMA.fullmatch(name) else name)
    if number is None:
        raise ValueError(f"{where}: the label {name!r} is not a number.")
    return number


def _numbers_first(name: str) -> tuple[bool, float, str]:
    number = as_number(name)
    return number is None, number or 0.0, str(label_key(name))
