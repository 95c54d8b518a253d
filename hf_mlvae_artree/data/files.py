"""Read a file's rows one at a time, with their values untouched and their line numbers for messages.

`datasets`' own CSV and JSON builders guess types, which turns the texts "NA" and "1917" into something else, and they
cannot say which line is broken.
"""

import csv
import gzip
import io
import json
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile

import openpyxl
from pyarrow import ArrowInvalid, parquet

Rows = Iterator[tuple[str, dict[str, Any]]]  # where the row is, and its values

DEFAULT_ENCODING = "utf-8-sig"
_HEADER_SEARCH = 20  # rows


@contextmanager
def open_text(path: Path, encoding: str = DEFAULT_ENCODING) -> Iterator[IO[str]]:
    """Open a text file, which may be gzipped."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding) as file:
            yield file
    except UnicodeError as error:
        raise ValueError(f"{path} is not {encoding} text ({error}): name its encoding with --encoding.") from None
    except (gzip.BadGzipFile, EOFError) as error:
        raise ValueError(f"{path} is not a whole gzip file: {error}") from None


def file_format(path: Path) -> str | None:
    """The ending that says how to read the file, if it is one that can be read."""
    ending = Path(path.name.lower().removesuffix(".gz")).suffix
    return ending if ending in _READERS else None


def read_rows(path: Path, encoding: str, headings: Collection[str]) -> Rows:
    """Yield the rows that are not empty. A table's header is the row that holds one of the lower-case `headings`."""
    ending = file_format(path)
    if ending is None:
        raise ValueError(f"{path} is not of a known kind. These can be read: {', '.join(_READERS)}.")
    return _READERS[ending](path, encoding, headings)


def _read_lines(path: Path, encoding: str, headings: Collection[str]) -> Rows:
    with open_text(path, encoding) as file:
        for number, line in enumerate(file, 1):
            if line.strip():
                yield f"{path}, line {number}", {"text": line.rstrip("\n")}


def _read_json_lines(path: Path, encoding: str, headings: Collection[str]) -> Rows:
    for where, line in _read_lines(path, encoding, headings):
        yield where, _as_row(where, _parse_json(where, line["text"]))


def _read_json(path: Path, encoding: str, headings: Collection[str]) -> Rows:
    with open_text(path, encoding) as file:
        text = file.read()
    if not text.lstrip().startswith("["):
        yield from _read_json_lines(path, encoding, headings)
        return
    for number, item in enumerate(_parse_json(str(path), text), 1):
        yield f"{path}, item {number}", _as_row(f"{path}, item {number}", item)


def _parse_json(where: str, text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"{where} is not valid JSON: {error.msg} at character {error.pos + 1}.") from None


def _as_row(where: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f'{where} must be an object, such as {{"text": "..."}}.')
    return value


def _read_parquet(path: Path, encoding: str, headings: Collection[str]) -> Rows:
    try:
        batches = parquet.ParquetFile(path).iter_batches(batch_size=1024)
    except ArrowInvalid as error:
        raise ValueError(f"{path} is not a Parquet file: {error}") from None
    for number, row in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
        yield f"{path}, row {number}", row


def _read_delimited(path: Path, encoding: str, headings: Collection[str]) -> Rows:
    csv.field_size_limit(2**31 - 1)

    def records(**dialect: Any) -> Iterator[tuple[int, list[str]]]:
        with open_text(path, encoding) as file:
            reader, line = csv.reader(file, **dialect), 1
            try:
                for cells in reader:
                    if any(map(str.strip, cells)):
                        yield line, cells
                    line = reader.line_num + 1
            except csv.Error as error:
                raise _BrokenQuotes(f"{path}, line {line}: its quote marks do not match up ({error}).") from None

    def fit(delimiter: str) -> tuple[bool, int]:
        start = islice(records(delimiter=delimiter, skipinitialspace=True), _HEADER_SEARCH)
        return max((_header_fit(cells, headings) for _, cells in start), default=(False, 0))

    delimiter = max("\t,;|" if file_format(path) == ".tsv" else ",;\t|", key=fit)
    dialect = {"delimiter": delimiter, "strict": True, "skipinitialspace": True}
    if delimiter == "\t":  # spreadsheets quote such files, and most other programs do not
        try:
            sum(1 for _ in records(**dialect))
        except _BrokenQuotes:
            dialect["quoting"] = csv.QUOTE_NONE
    return _under_header(records(**dialect), f"{path}, line", headings)


def _read_workbook(path: Path, encoding: str, headings: Collection[str]) -> Rows:
    try:
        workbook = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    except (BadZipFile, KeyError) as error:
        raise ValueError(f"{path} is not an Excel workbook: {error}") from None

    def records(sheet: Any) -> Iterator[tuple[int, list[str]]]:
        sheet.reset_dimensions()  # some programs record a wrong size
        for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
            cells = ["" if value is None else str(value) for value in values]
            if any(map(str.strip, cells)):
                yield number, cells

    fits = {
        sheet: max(_header_fit(cells, headings)[0] for _, cells in start)
        for sheet in workbook.worksheets
        if (start := list(islice(records(sheet), _HEADER_SEARCH)))
    }
    sheets = [sheet for sheet, has_heading in fits.items() if has_heading] or list(fits)
    if len(sheets) > 1:
        titles = " and ".join(repr(sheet.title) for sheet in sheets)
        raise ValueError(f"{path} has tables in the sheets {titles}: save the one to read as a file of its own.")
    return _under_header(records(sheets[0]) if sheets else iter(()), f"{path}, row", headings)


class _BrokenQuotes(ValueError):
    pass


def _header_fit(cells: list[str], headings: Collection[str]) -> tuple[bool, int]:
    names = [cell.strip().lower() for cell in cells if cell.strip()]
    return any(name in headings for name in names), len(names)


def _under_header(records: Iterator[tuple[int, list[str]]], place: str, headings: Collection[str]) -> Rows:
    start = list(islice(records, _HEADER_SEARCH))
    if not start:
        return
    at = max(range(len(start)), key=lambda index: _header_fit(start[index][1], headings))
    names = [name.strip() for name in start[at][1]]
    repeated = [name for name in names if name and names.count(name) > 1]
    if repeated:
        raise ValueError(f"{place} {start[at][0]}: two columns are named {repeated[0]!r}.")
    body: Iterable[tuple[int, list[str]]] = (record for part in (start[at + 1 :], records) for record in part)
    for number, cells in body:
        if any(map(str.strip, cells[len(names) :])):
            raise ValueError(
                f"{place} {number} has {len(cells)} values, and the header {len(names)}. "
                "A text that holds the separator must be in quotes."
            )
        cells += [""] * (len(names) - len(cells))
        named = enumerate(zip(names, cells, strict=False), 1)
        yield f"{place} {number}", {name or f"column {index}": cell for index, (name, cell) in named if name or cell}


_READERS: dict[str, Callable[[Path, str, Collection[str]], Rows]] = {
    ".jsonl": _read_json_lines,
    ".ndjson": _read_json_lines,
    ".json": _read_json,
    ".csv": _read_delimited,
    ".tsv": _read_delimited,
    ".xlsx": _read_workbook,
    ".parquet": _read_parquet,
    ".txt": _read_lines,
}
