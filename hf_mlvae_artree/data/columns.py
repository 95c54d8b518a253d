"""Which columns of a row hold its texts and its label, and the names of labels that are given as ids or 0s and 1s."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from ..configuration.names import MULTI
from ..text.fields import join_fields
from ..text.limits import check_text
from .label_cells import as_id, as_list, as_mark, is_blank, names_in
from .rows import USUAL_LABELS, USUAL_TEXTS, Declared, RepeatedName, Withheld, missing_column

_USUAL_PAIRS = {"premise": "hypothesis", "sentence1": "sentence2"}
_MOST_COMMAS = 20  # in one column's name, so that a list of a thousand columns is parted quickly


class Columns(NamedTuple):
    """The names of the columns that are read, as a row spells them."""

    texts: dict[str, str]  # for "text", and "text_pair" or "condition" if there is one
    labels: tuple[str, ...]  # none, one, or a column of 0s and 1s for each label
    fields: tuple[str, ...] = ()  # the columns that "text" joins, if there are several
    repeats: tuple[str, ...] = ()  # the further columns under the label's heading, each of which may hold a label

    @classmethod
    def find(cls, names: Iterable[str], wanted: dict[str, str | None], where: str) -> "Columns":
        """The `wanted` column for each role, or else one with a usual name. A label wanted as "" is not looked for."""
        keys = {_plain(name): name for name in names}
        text, pair = wanted["text"], wanted["text_pair"]
        if not text:
            text = "1" if list(keys) == ["1"] else _first_of(USUAL_TEXTS, keys) or "text"
            if not pair and _USUAL_PAIRS.get(text) in keys:
                pair = _USUAL_PAIRS[text]
        label = _first_of(USUAL_LABELS, keys) if wanted["label"] is None else wanted["label"]
        labels = _parted(label, keys) if label else []

        def key(role: str, name: str) -> str:
            if _plain(name) not in keys:
                raise ValueError(missing_column(where, name.strip(), role.removeprefix("text_"), keys.values()))
            return keys[_plain(name)]

        fields = tuple(dict.fromkeys(key("text", name) for name in _parted(text, keys)))
        if pair and len(fields) > 1:
            raise ValueError("--pair-column needs one --text-column: name the second text as one more field instead.")
        others = {"condition": wanted["condition"], "text_pair": pair}
        return cls(
            {"text": ",".join(fields)} | {role: key(role, name) for role, name in others.items() if name},
            tuple(dict.fromkeys(key("label", name) for name in labels)),
            fields if len(fields) > 1 else (),
        )

    def respelled(self, names: Iterable[str], where: str, takes_label: bool) -> "Columns":
        """The same columns in a row with other keys. With `takes_label`, a label may turn up that was not there."""
        spellings: dict[str, list[str]] = {}
        for name in names:
            spellings.setdefault(_plain(name), []).append(name)

        repeats = [name for twins in spellings.values() for name in twins if isinstance(name, RepeatedName)]

        def key(name: str) -> str:
            first, *twins = spellings.get(_plain(name), [name])
            if twins:
                raise ValueError(f"{where} has both {first!r} and {twins[0]!r}: rename one.")
            return first

        for role, name in self.texts.items():
            parts = self.fields if role == "text" and self.fields else [name]
            if not any(_plain(part) in spellings for part in parts):
                raise ValueError(f"{where} has no {name!r}.")
        texts = {role: key(name) for role, name in self.texts.items()}
        fields, labels = tuple(map(key, self.fields)), tuple(map(key, self.labels))
        late = _first_of(USUAL_LABELS, spellings)
        if late and takes_label and not labels:
            labels = (key(late),)
        single = {*texts.values(), *fields, *(labels if len(labels) > 1 else ())}
        for name in repeats:
            if name.heading in single:
                raise ValueError(f"{where}: two columns are named {name.heading!r}. Rename the one to read.")
        return Columns(texts, labels, fields, tuple(name for name in repeats if name.heading in labels))

    def texts_of(self, values: dict[str, Any], where: str) -> dict[str, str]:
        """A row's texts by their roles."""
        texts = {role: _as_text(values.get(name), where) for role, name in self.texts.items()}
        if self.fields:
            texts["text"] = join_fields(_as_text(values.get(name), where) for name in self.fields)
        for text in texts.values():
            check_text(text, where)
        return texts

    def label_of(self, values: dict[str, Any], where: str) -> Any:
        """A row's label as its cell holds it, or the list that several columns give. None if it has no label."""
        if len(self.labels) > 1:
            return _marked_columns(values, self.labels, where)
        if not self.labels or _is_turned_down(values, self.labels[0]):
            return None
        if self.repeats:
            cells = (values.get(name) for name in (*self.labels, *self.repeats))
            return [cell for cell in cells if not is_blank(cell)] or None
        return values.get(self.labels[0])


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


def _marked_columns(values: dict[str, Any], columns: tuple[str, ...], where: str) -> list[str] | None:
    """The names of the columns that hold a 1. A row that is blank in all of them has no label."""
    if all(is_blank(values.get(name)) for name in columns):
        return None
    for name in columns:
        if as_mark(values.get(name)) is None:
            raise ValueError(f"{where}: {name!r} is {values.get(name)!r}, but a label's own column must hold 0 or 1.")
    return [name for name in columns if as_mark(values[name])]


def _is_turned_down(values: dict[str, Any], column: str) -> bool:
    """Prodigy saves the label that it offered also where the annotator rejected or skipped it."""
    return "_task_hash" in values and column != "answer" and values.get("answer") in ("reject", "ignore")


def _as_text(value: Any, where: str) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list | dict | bytes):
        raise ValueError(f"{where}: the text is a {type(value).__name__}, not a string.")
    return "" if is_blank(value) else str(value)


def _parted(names: str, keys: Iterable[str]) -> list[str]:
    """The names in "a,b". A comma that is part of a column's name parts nothing."""
    parts, found = names.split(","), []
    while parts:
        longest_first = range(min(len(parts), _MOST_COMMAS + 1), 1, -1)
        end = next((end for end in longest_first if _plain(",".join(parts[:end])) in keys), 1)
        found.append(",".join(parts[:end]))
        del parts[:end]
    return found


def _plain(name: str) -> str:
    return name.strip().lower()


def _first_of(names: tuple[str, ...], keys: Iterable[str]) -> str | None:
    return next((name for name in names if name in keys), None)
