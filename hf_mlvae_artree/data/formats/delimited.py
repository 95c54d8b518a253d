"""CSV and TSV: find the separator, and whether quote marks enclose cells."""

import csv
from functools import partial
from itertools import islice
from typing import Any

from ..files import DataFile
from ..rows import ReadOptions, Records, check_width
from .header import HEADER_SEARCH, CellRows, Header, find_header, under_header

MAX_CELL = 5_000_000  # characters


class _BrokenQuotes(ValueError):
    pass


def read_delimited(file: DataFile, options: ReadOptions) -> Records:
    """The separator is found from the first lines, whatever the file's ending."""
    delimiters = ",;\t|" if file.ending == ".csv" else "\t,;|"
    _, delimiter, first = find_layout(file.start(options.encoding), delimiters, options)
    is_spaced = len(first) > 1 and all(cell.startswith(" ") for cell in first[1:])  # as in "text, label"
    read = partial(_cell_rows, file, options.encoding, delimiter=delimiter, skipinitialspace=is_spaced)
    is_quoted = delimiter != "\t" or _tabs_are_quoted(read(), len(first), file, options)
    rows = read() if is_quoted else _whole_rows(read(quoting=csv.QUOTE_NONE), len(first), file)
    return under_header(rows, f"{file.name}, line", options)


def find_layout(lines: list[str], delimiters: str, options: ReadOptions) -> tuple[Header, str, list[str]]:
    """The header that fits best, with its separator and its cells. Of equals, the first of `delimiters` is taken."""
    csv.field_size_limit(MAX_CELL)
    lines = [line for line in lines if line.strip(delimiters + " \n")]
    starts = {
        mark: list(islice((row for row in csv.reader(lines, delimiter=mark) if "".join(row).strip()), HEADER_SEARCH))
        or [[]]
        for mark in delimiters
    }
    if options.header:
        headers = {mark: find_header(rows, options) for mark, rows in starts.items()}
        best = max(headers, key=lambda mark: _fit(headers[mark]))
        return headers[best], best, starts[best][headers[best].place]
    # Texts hold commas more often than the others, so a comma in every row says least.
    even = (mark for mark in "\t;|," if len(set(map(len, starts[mark]))) == 1 and len(starts[mark][0]) > 1)
    best = "\t" if delimiters[0] == "\t" and len(starts["\t"][0]) > 1 else next(even, delimiters[0])
    return Header(), best, starts[best][0]


def _fit(header: Header) -> tuple[Any, ...]:
    """With a wrong separator, all rows are as narrow as titles. So a header near the top beats a fuller one below."""
    is_at_top = header.has_text and header.place <= 1
    return is_at_top, header.rank, -header.place, header.width


def _tabs_are_quoted(rows: CellRows, width: int, file: DataFile, options: ReadOptions) -> bool:
    """Spreadsheets quote such files, and most other programs do not.

    In the latter, two stray quote marks can enclose the rows between them. The sign is a record that starts and ends
    with lines that are whole rows already.
    """
    stray, has_long_cells = None, width == 1
    try:
        for number, cells in rows:
            lines = "\t".join(cells).split("\n")
            if (len(lines) > 1 or len(cells) < width) and lines[0].count("\t") == lines[-1].count("\t") == width - 1:
                stray = stray or number
            elif len(lines) > 1:
                has_long_cells = True
    except _BrokenQuotes:
        return False
    if stray and not has_long_cells:
        options.warn(f"{file.name}, line {stray}: quote marks stand around whole rows, so they are part of the texts.")
    return has_long_cells or not stray


def _whole_rows(rows: CellRows, width: int, file: DataFile) -> CellRows:
    """Where quote marks are part of the texts, a short row with an odd one is half of a cell that spans lines."""
    for number, cells in rows:
        if len(cells) < width and "".join(cells).count('"') % 2:
            raise ValueError(
                f"{file.name}, line {number}: quote marks enclose a cell here, and elsewhere they do not match up. "
                "Save the file again from a spreadsheet, or as JSONL."
            )
        yield number, cells


def _cell_rows(file: DataFile, encoding: str, **dialect: Any) -> CellRows:
    reader, line, last = csv.reader(file.lines(encoding), strict=True, **dialect), 1, 0
    try:
        for cells in reader:
            check_width(len(cells), f"{file.name}, line {line}")
            if "".join(cells).strip():
                yield line, cells
                last = reader.line_num
            else:
                file.check_empty_rows(line - last)
            line = reader.line_num + 1
    except csv.Error as error:
        cause = "its quote marks do not match up" + (", or a cell is too long" if "limit" in str(error) else "")
        raise _BrokenQuotes(f"{file.name}, line {line}: {cause} ({error}).") from None
