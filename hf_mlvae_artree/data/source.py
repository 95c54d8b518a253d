"""Find the splits of DATA, and the text and label in each of its rows."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from ..text.limits import check_text
from .files import DEFAULT_ENCODING, Rows, file_format, read_rows
from .hub import hub_splits, known_dataset

_SPLIT_WORDS = {
    "train": ("train", "training"),
    "validation": ("validation", "valid", "val", "dev"),
    "test": ("test", "testing"),
}
_USUAL_NAMES = {
    "text": ("text", "sentence", "review", "abstract", "premise", "sentence1"),
    "label": ("label", "labels", "class", "sentiment", "category", "target"),
}
_USUAL_PAIRS = {"premise": "hypothesis", "sentence1": "sentence2"}


class Row(NamedTuple):
    """One row of the data."""

    where: str  # the file and line, for messages
    values: dict[str, Any]  # all of it, untouched
    texts: dict[str, str]  # "text", and "text_pair" or "condition" if there is one
    label: Any
    has_label_column: bool


@dataclass(frozen=True)
class Source:
    """A file, a folder of splits or a Hub dataset, and how to read it. Column names match in any letter case."""

    name: str
    text_column: str | None = None
    label_column: str | None = None
    pair_column: str | None = None
    condition_column: str | None = None
    encoding: str | None = None
    streaming: bool = False

    @cached_property
    def is_local(self) -> bool:
        """Whether it is on this machine, not on the Hub."""
        return Path(self.name).exists()

    @cached_property
    def splits(self) -> dict[str, Callable[[], Rows]]:
        """A reader for each split. A single file is the train split."""
        path = Path(self.name)
        if path.is_file():
            return {"train": partial(self._read_files, [path])}
        if path.is_dir():
            return {split: partial(self._read_files, files) for split, files in _split_files(path).items()}
        if file_format(path) or not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?(:[\w.-]+)?", self.name):
            raise FileNotFoundError(f"There is no file or folder {self.name}.")
        return hub_splits(self.name, self.streaming)

    def reads(self, path: Path) -> bool:
        """Whether this existing file is one of those on this machine that hold the rows."""
        own = Path(self.name)
        files = [own] if own.is_file() else [file for files in _split_files(own).values() for file in files]
        return any(map(path.samefile, files))

    def choose_split(self, split: str | None = None, labelled: bool = False) -> str:
        """The split to predict or score: the one named, or the only one, or else test and failing that validation."""
        if split is not None:
            if split not in self.splits:
                raise ValueError(f"{self.name} has no split {split!r}. Its splits are {_listed(self.splits)}.")
            return split
        if len(self.splits) == 1:
            return next(iter(self.splits))
        for name in ("test", "validation"):
            if name in self.splits and (not labelled or any(isinstance(row.label, _LABELS) for row in self.rows(name))):
                return name
        raise ValueError(f"{self.name} has no test or validation split to use: choose one with --split.")

    def rows(self, split: str) -> Iterator[Row]:
        """Read a split. Its first row settles the columns."""
        columns = None
        for where, values in self.splits[split]():
            keys = _by_lower_case(tuple(values))
            columns = columns or self._columns(keys, where)
            if len(keys) < len(values):
                _refuse_twins(where, values, columns.values())
            found = {role: values[keys[name]] if name in keys else None for role, name in columns.items()}
            label = found.pop("label", None)
            missing = [name for role, name in columns.items() if role != "label" and name not in keys]
            if missing:
                raise ValueError(f"{where} has no {missing[0]!r}.")
            texts = {role: _as_text(value, where) for role, value in found.items()}
            yield Row(where, values, texts, label, "label" in columns)

    def _read_files(self, files: list[Path]) -> Rows:
        headings = (self.text_column.strip().lower(),) if self.text_column else _USUAL_NAMES["text"]
        for path in files:
            yield from read_rows(path, self.encoding or DEFAULT_ENCODING, headings)

    def _columns(self, keys: dict[str, str], where: str) -> dict[str, str]:
        known = None if self.is_local else known_dataset(self.name)
        wanted = {
            "text": self.text_column or (known and known.text) or _first_of(_USUAL_NAMES["text"], keys) or "text",
            "label": self.label_column or (known.label if known else _first_of(_USUAL_NAMES["label"], keys)),
            "condition": self.condition_column,
        }
        usual_pair = None if self.text_column else _USUAL_PAIRS.get(str(wanted["text"]))
        wanted["text_pair"] = self.pair_column or (usual_pair if usual_pair in keys else None)
        columns = {role: name.strip().lower() for role, name in wanted.items() if name}
        for role, name in columns.items():
            if name not in keys:
                raise ValueError(missing_column(where, str(wanted[role]), role.removeprefix("text_"), keys.values()))
        return columns


_LABELS = (str, int, float, list)


def missing_column(where: str, name: str, role: str, columns: Iterable[str]) -> str:
    """The message for a column that is not there."""
    return (
        f"{where.rpartition(', ')[0]} has no column {name!r}. "
        f"Its columns are {_listed(columns)}: choose one with --{role}-column."
    )


def _split_files(folder: Path) -> dict[str, list[Path]]:
    splits: dict[str, list[Path]] = {}
    files = [path for path in sorted(folder.rglob("*")) if path.is_file() and file_format(path)]
    for path in files:
        relative = path.relative_to(folder)
        if any(part.startswith(".") for part in relative.parts):
            continue
        words = set(re.split(r"[^a-z]+", str(relative).lower()))
        named = [split for split, spellings in _SPLIT_WORDS.items() if words.intersection(spellings)]
        if len(named) > 1:
            raise ValueError(f"{path} could be the {' or the '.join(named)} split: rename it.")
        if named:
            splits.setdefault(named[0], []).append(path)
    for split, paths in splits.items():
        if len({file_format(path) for path in paths}) > 1:
            raise ValueError(f"{folder} has its {split} split in several formats: {_listed(p.name for p in paths)}.")
    if not splits:
        raise ValueError(f"{folder} has no data files named train, validation or test. To read one file, name it.")
    return splits


@lru_cache(maxsize=16)
def _by_lower_case(keys: tuple[str, ...]) -> dict[str, str]:
    return {key.strip().lower(): key for key in keys}


def _refuse_twins(where: str, names: Iterable[str], wanted: Iterable[str]) -> None:
    for column in wanted:
        twins = [name for name in names if name.strip().lower() == column]
        if len(twins) > 1:
            raise ValueError(f"{where} has both {twins[0]!r} and {twins[1]!r}: rename one.")


def _first_of(names: tuple[str, ...], keys: dict[str, str]) -> str | None:
    return next((name for name in names if name in keys), None)


def _as_text(value: Any, where: str) -> str:
    if isinstance(value, list | dict | bytes):
        raise ValueError(f"{where}: the text is a {type(value).__name__}, not a string.")
    return check_text("" if value is None else str(value), where)


def _listed(names: Iterable[str]) -> str:
    *most, last = [repr(name if len(name) <= 40 else f"{name[:40]}...") for name in names] or ["none"]
    return f"{', '.join(most)} and {last}" if most else last
