"""Excel workbooks. Numbers, dates and booleans keep their types."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any
from zipfile import ZipFile

from ..files import DataFile
from ..rows import ReadOptions, Records, check_width, listed
from .header import HEADER_SEARCH, CellRows, find_header, under_header

_ESCAPES = re.compile(r"(?:_x[0-9A-Fa-f]{4}_)+")


def read_workbook(file: DataFile, options: ReadOptions) -> Records:
    """Read the one visible sheet that holds a table of texts."""
    import openpyxl

    content = io.BytesIO(file.whole())
    with _as_one_error(file):
        archive = ZipFile(content)
    file.check_unpacked(sum(item.file_size for item in archive.infolist()))
    with _as_one_error(file):
        workbook = openpyxl.load_workbook(content, read_only=True, keep_links=False)
        # A program that writes formulas and cannot work them out saves no value, or else 0 and this request.
        unworked = (None, 0) if b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml") else (None,)
    starts = {
        sheet: [cells for _, cells in islice(_cell_rows(file, sheet, ()), HEADER_SEARCH)]
        for sheet in workbook.worksheets
        if sheet.sheet_state == "visible"
    }
    sheets = [sheet for sheet, start in starts.items() if options.header and find_header(start, options).has_text]
    sheets = sheets or [sheet for sheet, start in starts.items() if start]
    if len(sheets) > 1:
        titles = listed(sheet.title for sheet in sheets)
        raise ValueError(
            f"{file.name} has tables in the sheets {titles}: name a column that only one has with --text-column, "
            "or save the one to read as a file of its own."
        )
    for sheet in sheets:
        width = 0 if options.header else max(map(len, starts[sheet]))  # a row ends at its last value
        rows = ((number, cells + [""] * (width - len(cells))) for number, cells in _cell_rows(file, sheet, unworked))
        yield from under_header(rows, f"{file.name}, row", options)


def _cell_rows(file: DataFile, sheet: Any, unworked: tuple[Any, ...]) -> CellRows:
    """A formula whose saved value is one of `unworked` is refused."""
    for number, cells in _parsed_rows(file, sheet):
        where = f"{file.name}, row {number}"
        if any(cell["is_formula"] and cell["data_type"] == "n" and cell["value"] in unworked for cell in cells):
            raise ValueError(f"{where} has a formula with no saved value: open the file in a spreadsheet, and save it.")
        filled = {cell["column"]: _unescaped(cell["value"]) for cell in cells if cell["value"] not in (None, "")}
        if any(str(value).strip() for value in filled.values()):
            check_width(max(filled), where)
            yield number, [filled.get(column, "") for column in range(1, max(filled) + 1)]


def _parsed_rows(file: DataFile, sheet: Any) -> Iterator[tuple[int, list[dict[str, Any]]]]:
    """`iter_rows` fills in every empty cell, and gives either formulas or values, so this uses the parser under it."""
    from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

    class Parser(WorkSheetParser):
        def parse_cell(self, element: Any) -> dict[str, Any]:
            return super().parse_cell(element) | {"is_formula": element.find(FORMULA_TAG) is not None}

        def parse_extensions(self, element: Any) -> None:
            """Its warning, that drop-down lists and the like will be removed, is untrue of a file that is only read."""

    book = sheet.parent
    with _as_one_error(file), sheet._get_source() as xml:
        dates = book.epoch, book._date_formats, book._timedelta_formats
        yield from Parser(xml, sheet._shared_strings, True, *dates).parse()


def _unescaped(value: Any) -> Any:
    """Excel saves a carriage return, and each character that XML forbids, in the form "_x000D_"."""
    if not isinstance(value, str):
        return value
    return _ESCAPES.sub(lambda run: bytes.fromhex(re.sub("[_x]", "", run[0])).decode("utf-16-be", "replace"), value)


@contextmanager
def _as_one_error(file: DataFile) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # openpyxl lets through whatever zipfile, zlib and its XML parser raise
        raise ValueError(f"{file.name} is not a whole Excel workbook: {error}") from None
