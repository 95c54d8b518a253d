"""Which columns of a row hold its texts and its label."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from ..text.fields import join_fields
from ..text.limits import check_text
from .label_cells import is_blank
from .rows import USUAL_LABELS, USUAL_TEXTS, missing_column

_USUAL_PAIRS = {"premise": "hypothesis", "sentence1": "sentence2"}


class Columns(NamedTuple):
    """The names of the columns that are read, as a row spells them."""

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

        def key(name: str) -> str:
            first, *twins = spellings.get(_plain(name), [name])
            if twins:
                raise ValueError(f"{where} has both {first!r} and {twins[0]!r}: rename one.")
            return first

        for role, name in self.texts.items():
            if not any(_plain(part) in spellings for part in (role == "text" and self.fields) or [name]):
                raise ValueError(f"{where} has no {name!r}.")
        late = _first_of(USUAL_LABELS, spellings) if takes_label else None
        labels = self.labels or ((late,) if late else ())
        texts = {role: key(name) for role, name in self.texts.items()}
        return Columns(texts, tuple(map(key, labels)), tuple(map(key, self.fields)))

    def texts_of(self, values: dict[str, Any], where: str) -> dict[str, str]:
        """A row's texts by their roles."""
        texts = {role: _as_text(values.get(name), where) for role, name in self.texts.items()}
        if self.fields:
            texts["text"] = join_fields(_as_text(values.get(name), where) for name in self.fields)
        for text in texts.values():
            check_text(text, where)
        return texts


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
        end = next((end for end in range(min(len(parts), 20), 1, -1) if _plain(",".join(parts[:end])) in keys), 1)
        found.append(",".join(parts[:end]))
        del parts[:end]
    return found


def _plain(name: str) -> str:
    return name.strip().lower()


def _first_of(names: tuple[str, ...], keys: Iterable[str]) -> str | None:
    return next((name for name in names if name in keys), None)
