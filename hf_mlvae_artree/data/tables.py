"""Write the user's rows back, with new columns after their own, as CSV, TSV, Excel or JSONL."""

import csv
import io
import logging
import math
import pickle
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

from ..text.display import printable
from .atomic import check_output_path, replacing
from .json_lines import to_json
from .rows import check_width, heading_of

logger = logging.getLogger(__name__)

Cells = dict[str, Any]

_EXCEL_ROWS, _EXCEL_CHARACTERS = 1_048_576, 32_767
_FORMULA = re.compile(r"\s*[=+\-@]")
_EXCEL_ESCAPED = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_PLAIN_NUMBER = re.compile(r"[+-]?[\d.,]*(?:[eE][+-]?\d+)?%?")


def check_table_path(path: Path, overwrite: bool = True) -> None:
    """Refuse a file that no table can be written to, or that exists and must stay."""
    if path.suffix.lower() not in _WRITERS:
        raise ValueError(f"{printable(str(path))} must end in one of {', '.join(_WRITERS)}.")
    check_output_path(path, overwrite)


def write_table(path: Path, rows: Iterable[tuple[Cells, Cells]], new_columns: list[str], overwrite: bool = True) -> int:
    """Write each row's own cells and then its new ones, and return how many. The file appears only once it is whole.

    A later row may bring a column of its own, so the rows wait on disk until the header is known. Where a new column's
    name is taken, as by a "score" of the user's, the new one is renamed. `new_columns` is read after the last row, so
    it may grow while the rows are made.
    """
    check_table_path(path)
    own: Cells = {}
    count = 0
    with replacing(path, overwrite) as unfinished, tempfile.TemporaryFile(dir=path.parent) as waiting:
        for row in rows:
            own |= row[0]
            check_width(len(own), "The table")
            pickle.dump(row, waiting)
            count += 1
        names = {name: _free_name(name, own) for name in new_columns}
        waiting.seek(0)
        kept = (pickle.load(waiting) for _ in range(count))
        whole = (cells | {names[name]: new[name] for name in new_columns} for cells, new in kept)
        _WRITERS[path.suffix.lower()](unfinished, [*own, *names.values()], whole)
    return count


def _free_name(name: str, taken: Cells) -> str:
    lower, free, number = {str(column).strip().lower() for column in taken}, name, 1
    while free in lower:
        number += 1
        free = f"{name}_{number}"
    if free != name:
        logger.warning(f"The data has a column {name!r} of its own, so the new one is {free!r}.")
    return free


def _write_json_lines(path: Path, columns: list[str], rows: Iterator[Cells]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(to_json(row) + "\n" for row in rows)


def _write_delimited(delimiter: str, path: Path, columns: list[str], rows: Iterator[Cells]) -> None:
    """A spreadsheet would run a cell such as "=1+1", so it gets an apostrophe. Excel needs the byte-order mark."""
    guarded = 0

    def as_text(value: Any) -> Any:
        nonlocal guarded
        value = _flat(value)
        if isinstance(value, str) and _FORMULA.match(value) and not _PLAIN_NUMBER.fullmatch(value):
            guarded += 1
            return f"'{value}"
        return value

    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter)
        writer.writerow(as_text(heading_of(column)) for column in columns)
        writer.writerows([as_text(row.get(column)) for column in columns] for row in rows)
    if guarded:
        logger.warning(
            f"{guarded:,} cells start as a formula does, and got an apostrophe in front so that no spreadsheet runs "
            "them. An .xlsx or .jsonl file keeps them as they are."
        )


def _write_workbook(path: Path, columns: list[str], rows: Iterator[Cells]) -> None:
    from openpyxl import Workbook

    workbook, content = Workbook(write_only=True), io.BytesIO()
    sheet = workbook.create_sheet()
    try:
        sheet.append([_excel_cell(sheet, heading_of(column)) for column in columns])
        for number, row in enumerate(rows, 2):
            if number > _EXCEL_ROWS:
                raise ValueError(f"An Excel sheet holds {_EXCEL_ROWS:,} rows, and there are more: write CSV.")
            sheet.append([_excel_cell(sheet, _flat(row.get(column))) for column in columns])
        workbook.save(content)
    except BaseException:
        for finish in (sheet.close, lambda: sheet._writer.close(), lambda: sheet._writer.cleanup()):
            with suppress(Exception):  # openpyxl would leave its temporary file open, and on the disk
                finish()
        raise
    path.write_bytes(content.getbuffer())


def _excel_cell(sheet: Any, value: Any) -> Any:
    """Numbers, booleans, dates and times keep their types where Excel can hold them. All else is text."""
    from openpyxl.cell import WriteOnlyCell

    if value is None or isinstance(value, float) or (isinstance(value, int | Decimal) and -1e15 < value < 1e15):
        return value
    if isinstance(value, date | time | timedelta) and not getattr(value, "tzinfo", None):
        return value.date() if isinstance(value, datetime) and value.time() == time() else value
    if not str(value):
        return None
    text = _EXCEL_ESCAPED.sub(lambda found: f"_x{ord(found[0]):04X}_", str(value))
    length = len(text.encode("utf-16-le")) // 2
    if length > _EXCEL_CHARACTERS:
        raise ValueError(f"A cell has {length:,} characters, and Excel holds {_EXCEL_CHARACTERS:,}: write CSV.")
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"  # never a formula
    return cell


def _flat(value: Any) -> Any:
    """A list or an object as the text of one cell."""
    if isinstance(value, list) and all(isinstance(item, str) and "," not in item for item in value):
        return ", ".join(value)
    if isinstance(value, list | dict):
        return to_json(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value


_WRITERS: dict[str, Callable[[Path, list[str], Iterator[Cells]], None]] = {
    ".csv": partial(_write_delimited, ","),
    ".tsv": partial(_write_delimited, "\t"),
    ".xlsx": _write_workbook,
    ".jsonl": _write_json_lines,
}
