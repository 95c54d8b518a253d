"""Give names to labels that the data holds as ids, as lists of 0s and 1s, or in a column for each."""

from collections.abc import Iterable
from typing import Any

from ..configuration.names import MULTI
from .label_cells import as_id, as_list, as_mark, is_blank, names_in
from .rows import Declared, Withheld


def from_columns(values: dict[str, Any], columns: tuple[str, ...], where: str) -> list[str] | None:
    """The names of the columns that hold a 1. A row that is blank in all of them has no label."""
    if all(is_blank(values.get(name)) for name in columns):
        return None
    for name in columns:
        if as_mark(values.get(name)) is None:
            raise ValueError(f"{where}: {name!r} is {values.get(name)!r}, but a label's own column must hold 0 or 1.")
    return [name for name in columns if as_mark(values[name])]


def from_ids(label: Any, declared: Declared, where: str) -> Any:
    """The name of a `ClassLabel`'s id, or those of a list of ids."""
    if isinstance(label, list):
        return [from_ids(item, declared, where) for item in label]
    if not isinstance(label, int):
        return label
    if label >= len(declared.names):
        raise ValueError(f"{where}: the label is {label}, and its ClassLabel has only {len(declared.names)} names.")
    return Withheld if label < 0 else declared.names[label]


def from_marks(label: Any, declared: Declared, where: str) -> list[str]:
    """The places of the 1s in a list of 0s and 1s."""
    marks = _marks(label)
    if len(marks) != len(declared.names):
        raise ValueError(f"{where}: the label is not a list of {len(declared.names)} 0s and 1s, as the others are.")
    return [name for name, mark in zip(declared.names, marks, strict=True) if mark]


def declared_by_marks(labels: Iterable[Any]) -> Declared | None:
    """Lists of 0s and 1s, all of one length, have a place for each label. Other lists name the labels that apply."""
    length = 0
    for marks in (_marks(label) for label in labels if not is_blank(label)):
        if len(marks) < 2 or len(marks) != (length or len(marks)):
            return None
        length = len(marks)
        if len(set(marks)) < length:  # a list of ids would name none twice
            break
    return Declared(MULTI, tuple(map(str, range(length)))) if length else None


def renamed(label: Any, declared: Declared | None, names: tuple[str, ...], where: str) -> Any:
    """The label with `names` in place of 0, 1, ..., of false and true, or of the names that the data declares."""
    if declared and len(declared.names) != len(names):
        raise ValueError(f"--label-names gives {len(names)} names, and the data has {len(declared.names)} labels.")
    found = []
    for spelling in names_in(label, several=declared is None):
        index = declared.names.index(spelling) if declared else as_id(spelling)
        if index is None or not 0 <= index < len(names):
            raise ValueError(f"{where}: the label is {spelling!r}, and --label-names names 0 to {len(names) - 1}.")
        found.append(names[index])
    return found[0] if len(found) == 1 and as_list(label) is None else found


def _marks(label: Any) -> list[bool | None]:
    """The items of a list of 0s and 1s, or none if it is another label."""
    marks = [None if item in ("yes", "no") else as_mark(item) for item in as_list(label) or ()]
    return [] if None in marks else marks
