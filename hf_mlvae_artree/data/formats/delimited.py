"""CSV and TSV: find the separator, and whether quote marks enclose cells."""

import csv
from itertools import islice
from typing import Any

from ..files import File
from ..rows import Reading, Rows
from .header import HEADER_SEARCH, Fit, Records, header_fit, under_header

DELIMITERS = ",;\t|"
_SAMPLE = 200  # lines


class _BrokenQuotes(ValueError):
    pass


def read_delimited(file: File, reading: Reading) -> Rows:
    """The separator is found from the first lines, whatever the file's ending."""
    csv.field_size_limit(2**31 - 1)
    delimiter, width = _layout(file, reading)
    is_quoted = delimiter != "\t" or _tabs_are_quoted(file, reading, width)
    records = _records(file, reading, delimiter=delimiter, quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE)
    return under_header(records, f"{file.name}, line", reading)


def _layout(file: File, reading: Reading) -> tuple[str, int]:
    """The separator, and the number of columns."""
    lines = file.first_lines(reading.encoding, _SAMPLE)
    starts = {
        delimiter: list(islice(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), HEADER_SEARCH))
        for delimiter in ("\t,;|" if file.ending == ".tsv" else DELIMITERS)
    }
    if not lines:
        return ",", 0
    if reading.header:
        fits: list[tuple[Fit, str, int]] = [
            (header_fit(cells, reading), delimiter, len(cells)) for delimiter in starts for cells in starts[delimiter]
        ]
        return max(fits, key=lambda found: found[0])[1:]
    if file.ending != ".csv" and "\t" in lines[0]:
        return "\t", lines[0].count("\t") + 1
    # Texts hold commas more often than the others, so a comma in every row says least.
    even = (mark for mark in "\t;|," if len(set(map(len, starts[mark]))) == 1 and len(starts[mark][0]) > 1)
    delimiter = next(even, next(iter(starts)))
    return delimiter, len(starts[delimiter][0])


def _tabs_are_quoted(file: File, reading: Reading, width: int) -> bool:
    """Spreadsheets quote such files, and most other programs do not.

    In the latter, two stray quote marks can enclose the rows between them. The sign is a record that starts and ends
    with lines that are whole rows already.
    """
    doubtful, has_long_cells = None, False
    try:
        for number, cells in _records(file, reading, delimiter="\t"):
            lines = "\t".join(cells).split("\n")
            if len(lines) > 1 or len(cells) < width:
                if lines[0].count("\t") == lines[-1].count("\t") == width - 1:
                    doubtful = doubtful or number
                elif len(lines) > 1:
                    has_long_cells = True
    except _BrokenQuotes:
        return False
    if doubtful is None:
        return True
    is_quoted = has_long_cells or width == 1
    outcome = "They are read as one cell" if is_quoted else "The file's quote marks are read as part of its texts"
    reading.warn(f"{file.name}, line {doubtful}: a pair of quote marks encloses what could be other cells. {outcome}.")
    return is_quoted


def _records(file: File, reading: Reading, **dialect: Any) -> Records:
    with file.text(reading.encoding) as lines:
        reader, line = csv.reader(lines, strict=True, skipinitialspace=True, **dialect), 1
        try:
            for cells in reader:
                if any(map(str.strip, cells)):
                    yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise _BrokenQuotes(f"{file.name}, line {line}: its quote marks do not match up ({error}).") from None
