"""Data that Python holds already: `datasets`' objects and pandas' frames."""

import json
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from ..configuration.names import MULTI, SINGLE
from .rows import SPLIT_WORDS, Declared, Records, SplitReader, distinct_names

_FIXED_COLUMNS = {"text", "text_pair", "condition", "label"}  # those of `load_corpus`
_NOTE_START = '{"problem_type": '


class RowList(NamedTuple):
    """Rows as dicts, for a caller that has neither pandas nor `datasets`."""

    rows: list[dict[str, Any]]
    declared: Mapping[str, Declared] = {}  # by column. Such a column holds names, ids or lists of either.


def splits_in(data: Any, name: str) -> dict[str, SplitReader]:
    """A table alone is the train split."""
    if not isinstance(data, Mapping):
        return {"train": _split(data, name)}
    usual = {word: split for split, words in SPLIT_WORDS.items() if split not in data for word in words}
    renamed = [usual.get(split, str(split)) for split in data]
    names = renamed if len(set(renamed)) == len(data) else map(str, data)
    return {split: _split(table, f"{name}'s {split} split") for split, table in zip(names, data.values(), strict=True)}


def fixed_columns(data: Any) -> set[str]:
    """The columns of a `Dataset` or `DatasetDict`, if it has only such as `load_corpus` gives."""
    table = next(iter(data.values()), None) if isinstance(data, Mapping) else data
    columns = set(getattr(table, "column_names", None) or ())
    return columns if columns <= _FIXED_COLUMNS else set()


def dataset_split(dataset: Any, name: str) -> SplitReader:
    """In its rows, the ids of a `ClassLabel` are replaced by their names."""
    declared = declared_by(dataset.features.to_dict()) if dataset.features else {}
    note, noted = dataset.info.description or "", {}
    if note.startswith(_NOTE_START) and "label" not in declared and "label" in (dataset.column_names or ()):
        problem_type, names = json.loads(note).values()
        noted["label"] = Declared(problem_type, tuple(names))
    read = partial(_dataset_rows, dataset.with_format(None), name, declared, noted.get("label"))
    return SplitReader(read, (declared | noted).copy)


def label_note(problem_type: str, names: tuple[str, ...]) -> str:
    """For a dataset's `info.description`: what a column of numbers cannot say of its labels."""
    return json.dumps({"problem_type": problem_type, "names": names}, ensure_ascii=False)


def declared_by(features: dict[str, Any]) -> dict[str, Declared]:
    """The columns that hold a `ClassLabel` or a list of them, from what `Features.to_dict` gives."""
    declared = {}
    for column, feature in features.items():
        inner = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        if isinstance(inner, dict) and inner.get("_type") == "ClassLabel":
            declared[column] = Declared(SINGLE if inner is feature else MULTI, tuple(map(str, inner["names"])))
    return declared


def _split(table: Any, name: str) -> SplitReader:
    if isinstance(table, list) and all(isinstance(row, dict) for row in table):
        table = RowList(table)
    if isinstance(table, RowList):
        return SplitReader(partial(_listed_rows, table.rows, name), dict(table.declared).copy)
    if hasattr(table, "itertuples"):
        return SplitReader(partial(_frame_rows, table, name))
    if hasattr(table, "with_format"):
        return dataset_split(table, name)
    raise TypeError(
        f"The data is a {type(table).__name__}, but must be a path, a Hub id, a Dataset, a DatasetDict, a DataFrame "
        "or a list of dicts."
    )


def _listed_rows(rows: list[dict[str, Any]], name: str) -> Records:
    for number, row in enumerate(rows, 1):
        yield f"{name}, row {number}", row


def _dataset_rows(dataset: Any, name: str, classes: dict[str, Declared], noted: Declared | None) -> Records:
    for number, row in enumerate(dataset, 1):
        for column, declared in classes.items():
            row[column] = _named(row[column], declared.names)
        if noted and isinstance(row["label"], list) and len(row["label"]) == len(noted.names):
            row["label"] = [label for label, mark in zip(noted.names, row["label"], strict=True) if mark]
        yield f"{name}, row {number}", row


def _named(value: Any, names: tuple[str, ...]) -> Any:
    if isinstance(value, list):
        return [_named(item, names) for item in value]
    return names[value] if value is not None and 0 <= value < len(names) else value


def _frame_rows(frame: Any, name: str) -> Records:
    if any(level is not None for level in frame.index.names) and not set(frame.index.names) & set(frame.columns):
        frame = frame.reset_index()
    columns = distinct_names(map(str, frame.columns))
    rows = zip(frame.itertuples(index=False, name=None), frame.isna().to_numpy(), strict=True)
    for number, (cells, gaps) in enumerate(rows, 1):
        values = (None if is_gap else _python(cell) for cell, is_gap in zip(cells, gaps, strict=True))
        yield f"{name}, row {number}", dict(zip(columns, values, strict=True))


def _python(cell: Any) -> Any:
    if isinstance(cell, list | tuple | set | frozenset):
        return list(map(_python, cell))
    return cell.tolist() if hasattr(cell, "tolist") else cell
