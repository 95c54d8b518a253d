"""Excel workbooks."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from ..files import File
from ..rows import Reading, Rows, listed
from .header import HEADER_SEARCH, Records, header_fit, under_header


def read_workbook(file: File, reading: Reading) -> Rows:
    """The one sheet that holds a table of texts."""
    import openpyxl

    with file.binary() as stream:
        content = io.BytesIO(stream.read())
    with _as_one_error(file):
        workbook = openpyxl.load_workbook(content, read_only=True, data_only=True)
    starts = {
        sheet: start
        for sheet in workbook.worksheets
        if (start := [cells for _, cells in islice(_records(file, sheet), HEADER_SEARCH)])
    }
    sheets = [sheet for sheet, start in starts.items() if any(header_fit(cells, reading).has_text for cells in start)]
    sheets = sheets if sheets and reading.header else list(starts)
    if len(sheets) > 1:
        titles = listed(sheet.title for sheet in sheets)
        raise ValueError(f"{file.name} has tables in the sheets {titles}: save the one to read as a file of its own.")
    for sheet in sheets:
        width = 0 if reading.header else max(map(len, starts[sheet]))  # a row ends at its last value
        yield from under_header(_records(file, sheet, width), f"{file.name}, row", reading)


def _records(file: File, sheet: Any, width: int = 0) -> Records:
    with _as_one_error(file):
        sheet.reset_dimensions()  # some programs record a wrong size
        for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
            cells = ["" if value is None else str(value) for value in values]
            if any(map(str.strip, cells)):
                yield number, cells + [""] * (width - len(cells))


@contextmanager
def _as_one_error(file: File) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # openpyxl lets through whatever zipfile, zlib and its XML parser raise
        raise ValueError(f"{file.name} is not a whole Excel workbook: {error}") from None
