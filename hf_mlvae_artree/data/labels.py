"""Turn labels as people write them into class ids, multi-hot vectors or numbers, and refuse ambiguous ones."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..configuration.names import MULTI, REGRESSION, SINGLE, TASKS
from .label_cells import DECIMAL_COMMA, as_id, as_list, as_number, has_strong_separator, is_blank, label_key, names_in
from .rows import Declared, Row, Withheld, listed, missing_column

MAX_LABELS = 1_000  # each adds about 0.1 MB to a vote-tree

_INTEGER = re.compile(r"[+-]?(0|[1-9][0-9]*)(\.0*)?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_MISSING = re.compile(r"n[./]?a\.?|<na>|nan|null|none|nil|missing|[+-]?inf|\\n|[-–—?.]+|#[a-z/0]+[!?]|#n/a", re.I)
_CODE = re.compile(r"\d+(\.\d+)*[a-z]?", re.I)  # such as 3.2.1 or 4b

_Places = dict[str, str]  # each label, and where it first stands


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
        spellings, places = _spellings(cells, several=problem_type == MULTI)
        problem_type = problem_type or _task_of(places)
        if problem_type == REGRESSION:
            return cls(REGRESSION, ("value",))
        if problem_type == MULTI and not declared:
            _check_lists(places)
        names = dict.fromkeys(name for found in declared if found.problem_type != REGRESSION for name in found.names)
        commonest = {label_key(spelling): spelling for spelling, _ in reversed(spellings.most_common())}
        undeclared = (commonest[key] for key in commonest.keys() - set(map(label_key, names)))
        ordered = (*names, *sorted(undeclared, key=_numbers_first))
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
        if self.problem_type == SINGLE:
            return ids[0]
        marks = [0.0] * len(self.names)
        for index in ids:
            marks[index] = 1.0
        return marks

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


def _spellings(cells: list[tuple[Row, int]], several: bool) -> tuple[Counter[str], _Places]:
    """How often each spelling of a label stands in the column, and where first."""
    has_lists = any(as_list(row.label) for row, _ in cells)  # then any other cell is one label, commas and all
    keeps_commas = any(has_strong_separator(row.label) for row, _ in cells)
    counts: Counter[str] = Counter()
    places: _Places = {}
    for row, count in cells:
        if row.label == []:
            continue
        for name in _names(row, several, has_lists, keeps_commas):
            counts[name] += count
            places.setdefault(name, row.where)
    return counts, places


def _names(row: Row, several: bool, is_whole: bool, keeps_commas: bool = False) -> list[str]:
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
    is_bracketed = items is not None or str(row.label)[:1] in "[{"
    names = names_in(row.label, several and (is_bracketed or not is_whole), keeps_commas)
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


def _task_of(places: _Places) -> str:
    """Of single labels: numbers that are not all whole mean regression, and anything else means classes."""
    parsed = {name: as_number(name) for name in places}
    numbers = {name: number for name, number in parsed.items() if number is not None}
    words = [name for name in places if name not in numbers]
    has_fractions = not all(map(float.is_integer, numbers.values()))
    if not words:
        if has_fractions:
            _check_for_codes(numbers, places)
        return REGRESSION if has_fractions else SINGLE
    commas = [name for name in words if DECIMAL_COMMA.fullmatch(name)]
    others = [name for name in words if not DECIMAL_COMMA.fullmatch(name)]
    if not others:
        raise ValueError(
            f"{places[commas[0]]}: the label {commas[0]!r} holds a comma. Give --task regression if that is a decimal "
            "comma, --task multi-label if it parts labels, or --task single-label if this is a class's name."
        )
    marks_gaps = len(others) < len(places) and all(map(_MISSING.fullmatch, others))
    is_mostly_amounts = (has_fractions or commas) and len(others) < len(places) / 2
    if marks_gaps or (is_mostly_amounts and not any(map(_CODE.fullmatch, others))):
        raise ValueError(
            f"{places[others[0]]}: the label is {others[0]!r}, among labels that are numbers. "
            "Fill it in or empty the cell, or give --task single-label to make it a class."
        )
    _check_for_lists(words, places)
    return SINGLE


def _check_lists(places: _Places) -> None:
    """Lists must name labels, and not hold a probability for each."""
    numbers = {name: as_number(name) for name in places}
    if all(number is not None and 0 <= number <= 1 for number in numbers.values()):
        for name, number in numbers.items():
            if number not in (0, 1):
                raise ValueError(f"{places[name]}: the label holds {name}. List names, or a 0 or 1 for each label.")


def _check_for_lists(words: list[str], places: _Places) -> None:
    keys = set(map(label_key, places))
    for name in words:
        parts = names_in(name, several=True)
        if len(parts) > 1 and keys.intersection(map(label_key, parts)):
            raise ValueError(
                f"{places[name]}: the label {name!r} holds another label. "
                "Give --task multi-label if it is a list, or --task single-label if it is one class."
            )


def _check_for_codes(numbers: dict[str, float], places: _Places) -> None:
    first: dict[float, str] = {}
    for name, number in numbers.items():
        if not number.is_integer() and first.setdefault(number, name) != name:
            raise ValueError(
                f"{places[name]}: the labels {first[number]!r} and {name!r} are one number. "
                "Give --task regression if that is meant, or --task single-label if they are the codes of classes."
            )
