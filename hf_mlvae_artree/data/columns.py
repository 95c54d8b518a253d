"""Which columns of a row hold its texts and its label, and how the label is spelled there."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from ..configuration.names import MULTI
from .label_cells import as_list, as_mark, is_blank, label_key, names_in
from .rows import USUAL_LABELS, USUAL_TEXTS, Declared, Withheld, missing_column

_USUAL_PAIRS = {"premise": "hypothesis", "sentence1": "sentence2"}


class Columns(NamedTuple):
    """Names as a row spells them."""

    texts: dict[str, str]  # for "text", and "text_pair" or "condition" if there is one
    labels: tuple[str, ...]  # none, one, or a column of 0s and 1s for each label
    fields: tuple[str, ...] = ()  # the columns that "text" joins, if there are several

    @classmethod
    def find(cls, names: Iterable[str], wanted: dict[str, str | None], where: str) -> "Columns":
        """The `wanted` column for each role, or else one with a usual name. A label wanted as "" is not looked for."""
        keys = {_plain(name): name for name in names}
        text = wanted["text"] or _first_of(USUAL_TEXTS, keys) or ("1" if list(keys) == ["1"] else "text")
        usual_pair = None if wanted["text"] else _USUAL_PAIRS.get(text)
        pair = wanted["text_pair"] or (usual_pair if usual_pair in keys else None)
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
        missing = [name for name in self.texts.values() if _plain(name) not in spellings]
        if any(_plain(name) in spellings for name in self.fields):
            missing.remove(self.texts["text"])
        if missing:
            raise ValueError(f"{where} has no {missing[0]!r}.")

        def key(name: str) -> str:
            first, *twins = spellings.get(_plain(name), [name])
            if twins:
                raise ValueError(f"{where} has both {first!r} and {twins[0]!r}: rename one.")
            return first

        late = _first_of(USUAL_LABELS, spellings) if takes_label else None
        labels = self.labels or ((late,) if late else ())
        texts = {role: key(name) for role, name in self.texts.items()}
        return Columns(texts, tuple(map(key, labels)), tuple(map(key, self.fields)))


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


def renamed(label: Any, declared: Declared | None, names: tuple[str, ...], where: str) -> Any:
    """The label with `names` in place of 0, 1, ..., of false and true, or of the names that the data declares."""
    if declared and len(declared.names) != len(names):
        raise ValueError(f"--label-names gives {len(names)} names, and the data has {len(declared.names)} labels.")
    if label is Withheld or is_blank(label):
        return label

    def name_of(spelling: str) -> str:
        key = label_key(spelling)
        index = declared.names.index(spelling) if declared else {"false": 0, "true": 1}.get(key, key)
        if index not in range(len(names)):
            raise ValueError(f"{where}: the label is {spelling!r}, and --label-names names 0 to {len(names) - 1}.")
        return names[int(index)]

    found = [name_of(spelling) for spelling in names_in(label, several=declared is None)]
    return found[0] if len(found) == 1 and (declared or as_list(label) is None) and type(label) is not list else found


def from_marks(label: Any, declared: Declared, where: str) -> list[str] | None:
    """The places of the 1s in a list of 0s and 1s."""
    if is_blank(label):
        return None
    marks = _marks(label)
    if marks is None or len(marks) != len(declared.names):
        raise ValueError(f"{where}: the label is not a list of {len(declared.names)} 0s and 1s, as the others are.")
    return [name for name, mark in zip(declared.names, marks, strict=True) if mark]


def declared_by_marks(labels: Iterable[Any]) -> Declared | None:
    """Lists of 0s and 1s, all of one length, have a place for each label. Other lists name the labels that apply."""
    length = None
    for label in labels:
        if is_blank(label):
            continue
        marks = _marks(label)
        if marks is None or len(marks) < 2 or len(marks) != (length or len(marks)):
            return None
        length = len(marks)
        if len(set(marks)) < length:  # a list of ids would name none twice
            break
    return Declared(MULTI, tuple(map(str, range(length)))) if length else None


def _marks(label: Any) -> list[bool | None] | None:
    items = as_list(label)
    marks = [None if item in ("yes", "no") else as_mark(item) for item in items or ()]
    return None if items is None or None in marks else marks


def _parted(names: str, keys: Iterable[str]) -> list[str]:
    """The names in "a,b". A comma that is part of a column's name parts nothing."""
    parts, found = names.split(","), []
    while parts:
        end = next((end for end in range(len(parts), 1, -1) if _plain(",".join(parts[:end])) in keys), 1)
        found.append(",".join(parts[:end]))
        del parts[:end]
    return found


def _plain(name: str) -> str:
    return name.strip().lower()


def _first_of(names: tuple[str, ...], keys: Iterable[str]) -> str | None:
    return next((name for name in names if name in keys), None)
