"""Find the splits of DATA, and the text and label in each of its rows."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from ..configuration.names import MULTI, REGRESSION
from ..text.display import printable
from .columns import Columns, declared_by_marks, from_ids, from_marks, renamed
from .files import DataFile, kept_copy, plain_ending
from .folders import DataFolder
from .formats.choice import READERS, split_of
from .frames import RowList, fixed_columns, splits_in
from .hub import hub_splits, known_dataset
from .label_cells import as_list, is_blank, label_key, names_in
from .rows import (
    DEFAULT_ENCODING,
    USUAL_LABELS,
    USUAL_TEXTS,
    Declared,
    ReadOptions,
    Row,
    SplitReader,
    Withheld,
    check_width,
    listed,
)

_HUB_ID = re.compile(r"\w[\w.-]*(/[\w.-]+)?(:[\w.-]+)?")
_MARKS_SEARCH = (
    10_000  # rows of each split that settle whether lists such as [0, 1] hold ids, or a 0 or 1 for each label
)


@dataclass(eq=False)
class Source:
    """Data, and how to read it. Column names match in any letter case.

    `data` is a file, a folder, "-" for standard input, a Hub id, a `Dataset`, a `DatasetDict`, a DataFrame
    or a list of dicts.
    `text_column` may name several columns, as "a,b" or a list, which become the fields of one text.
    `label_names`, also "a,b" or a list, says what the labels 0, 1, ... stand for.
    """

    data: Any
    text_column: str | None = None
    label_column: str | None = None
    pair_column: str | None = None
    condition_column: str | None = None
    encoding: str | None = None
    streaming: bool = False
    header: bool = True
    label_names: str | Sequence[str] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.data, os.PathLike):
            self.data = os.fspath(self.data)
        for option in ("text_column", "label_column", "pair_column", "condition_column"):
            name = getattr(self, option)
            if not isinstance(name, str | None):  # a column's number, or a list of label columns
                setattr(self, option, ",".join(map(str, name)) if isinstance(name, list | tuple) else str(name))
        given = self.label_names.split(",") if isinstance(self.label_names, str) else self.label_names
        self._names = () if given is None else tuple(str(name).strip() for name in given)
        if not all(self._names) or len(set(map(label_key, self._names))) < len(self._names):
            raise ValueError(f"--label-names must give a different name for each label, not {listed(self._names)}.")
        try:
            "".encode(self.encoding or DEFAULT_ENCODING)
        except LookupError:
            raise ValueError(f"--encoding is {self.encoding!r}, which is not an encoding of text.") from None
        fixed = fixed_columns(self.data) if self.text_column in (None, "text") else set()
        self.pair_column = self.pair_column or ("text_pair" if "text_pair" in fixed else None)
        self.condition_column = self.condition_column or ("condition" if "condition" in fixed else None)

    @property
    def name(self) -> str:
        """What messages call it: the path or Hub id as it was given, "standard input", or such as "the DataFrame"."""
        if isinstance(self.data, RowList | list):
            return "the data"
        if not isinstance(self.data, str):
            return f"the {type(self.data).__name__}"
        return "standard input" if self.data == "-" else printable(self.data)

    @cached_property
    def is_local(self) -> bool:
        """Whether it is on this machine, not on the Hub."""
        return not isinstance(self.data, str) or self.data == "-" or os.path.exists(self.data)

    @cached_property
    def splits(self) -> dict[str, SplitReader]:
        """A reader for each split. A single file or table is the train split."""
        if not isinstance(self.data, str):
            return splits_in(self.data, self.name)
        path = Path(self.data)
        if self.data == "-":
            return {"train": split_of([kept_copy(sys.stdin.buffer, self.name)], self._options)}
        if not self.is_local:
            if plain_ending(path) in (*READERS, ".zip") or not _HUB_ID.fullmatch(self.data):
                raise FileNotFoundError(f"There is no file or folder {self.name}.")
            return hub_splits(self.data, self.streaming)
        if path.is_dir():
            return self._folder.splits
        if path.is_fifo():
            with path.open("rb") as pipe:
                return {"train": split_of([kept_copy(pipe, self.name)], self._options)}
        return {"train": split_of([DataFile(path, self.name)], self._options)}

    @cached_property
    def fields(self) -> tuple[str, ...]:
        """The columns that each text joins, as the data spells them, or () if the text is one column."""
        if "," not in (self.text_column or ""):
            return ()
        columns = self.columns("train" if "train" in self.splits else next(iter(self.splits)))
        return columns.fields if columns else ()

    def reads(self, path: Path) -> bool:
        """Whether this existing file is one of those on this machine that hold the rows."""
        if not isinstance(self.data, str) or self.data == "-" or not self.is_local:
            return False
        return any(map(path.samefile, self._folder.files() if os.path.isdir(self.data) else [self.data]))

    def choose_split(self, split: str | None = None, labelled: bool = False) -> str:
        """The split to predict or score: the one named, or the only one, or else test and failing that validation."""
        if split is not None:
            if split not in self.splits:
                raise ValueError(f"{self.name} has no split {split!r}. Its splits are {listed(self.splits)}.")
            return split
        if len(self.splits) == 1:
            return next(iter(self.splits))
        for name in ("test", "validation"):
            if name in self.splits and (not labelled or any(map(is_labelled, self.rows(name)))):
                return name
        raise ValueError(f"{self.name} has no test or validation split to use: choose one with --split.")

    def columns(self, split: str) -> Columns | None:
        """Those of the split's first row, if it has one."""
        return next((columns for _, _, columns in self._records(split)), None)

    def rows(self, split: str) -> Iterator[Row]:
        """Read a split."""
        reader = self.splits[split]
        is_typed = reader.is_typed()
        is_settled, declared, holds_marks = False, None, False
        for number, (where, values, columns) in enumerate(self._records(split)):
            label = columns.label_of(values, where)
            if len(columns.labels) > 1:
                declared = Declared(MULTI, columns.labels)
            elif not is_blank(label) and not columns.repeats:
                if not is_settled:  # the first label settles how all are read
                    is_settled, declared = True, reader.declared().get(columns.labels[0])
                    if declared is None and as_list(label) is not None:
                        declared = self._declared_by_marks(columns.labels[0])
                        holds_marks = declared is not None
                if declared and declared.problem_type != REGRESSION:
                    label = from_marks(label, declared, where) if holds_marks else from_ids(label, declared, where)
            texts = columns.texts_of(values, where)
            row = Row(where, values, texts, label, bool(columns.labels), declared, is_typed, number)
            if self._names and is_labelled(row):
                named = Declared(declared.problem_type if declared else None, self._names)
                row = row._replace(label=renamed(label, declared, self._names, where), declared=named)
            yield row

    def _records(self, split: str) -> Iterator[tuple[str, dict[str, Any], Columns]]:
        """Each record with its columns. The first one settles them, though a label's may come later."""
        columns, keys = None, None
        for where, values in self.splits[split].read():
            if columns is None or tuple(values) != keys:
                keys = tuple(values)
                check_width(len(keys), where)
                columns = (columns or self._columns(values, where)).respelled(keys, where, self.is_local)
            yield where, values, columns

    @cached_property
    def _options(self) -> ReadOptions:
        is_utf8 = re.fullmatch("utf[-_]?8", self.encoding or "utf8", re.IGNORECASE)
        texts, labels = _spellings(self.text_column) or USUAL_TEXTS, _spellings(self.label_column) or USUAL_LABELS
        return ReadOptions(DEFAULT_ENCODING if is_utf8 else str(self.encoding), self.header, texts, labels)

    @cached_property
    def _folder(self) -> DataFolder:
        return DataFolder(Path(self.data), self._options)

    def _columns(self, values: dict[str, Any], where: str) -> Columns:
        text, label = self.text_column or None, self.label_column or None
        known = None if self.is_local else known_dataset(self.data)
        if known:
            text, label = text or known.text, label or known.label or ""
        wanted = {"text": text, "label": label, "text_pair": self.pair_column, "condition": self.condition_column}
        return Columns.find(values, wanted, where)

    def _declared_by_marks(self, column: str) -> Declared | None:
        """Every split has a say, or [0, 1] could be read in two ways within one corpus."""
        records = (record for reader in self.splits.values() for record in islice(reader.read(), _MARKS_SEARCH))
        return declared_by_marks(values.get(column) for _, values in records)


def is_labelled(row: Row) -> bool:
    """Whether the row has a label."""
    return row.label is not Withheld and not is_blank(row.label)


def label_names(row: Row) -> list[str]:
    """The row's labels as they are spelled: none, one, or those of a list."""
    return names_in(row.label, several=False) if is_labelled(row) else []


def _spellings(column: str | None) -> tuple[str, ...]:
    """The names that "a,b" may mean, in lower case."""
    return tuple(dict.fromkeys(name.strip().lower() for name in (column, *column.split(",")))) if column else ()
