"""Excel workbooks. Numbers, dates and booleans keep their types."""

import io
import re
import warnings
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
    workbook = _Workbook(file)
    starts = {
        title: [cells for _, cells in islice(workbook.rows(title, checks_formulas=False), HEADER_SEARCH)]
        for title in workbook.titles
    }
    titles = [title for title, start in starts.items() if options.header and find_header(start, options).has_text]
    titles = titles or [title for title, start in starts.items() if start]
    if len(titles) > 1:
        raise ValueError(
            f"{file.name} has tables in the sheets {listed(titles)}: name a column that only one has with "
            "--text-column, or save the one to read as a file of its own."
        )
    for title in titles:
        width = 0 if options.header else max(map(len, starts[title]))  # a row ends at its last value
        rows = ((number, cells + [""] * (width - len(cells))) for number, cells in workbook.rows(title))
        yield from under_header(rows, f"{file.name}, row", options)


class _Workbook:
    """openpyxl gives either formulas or their saved values, so a workbook that has formulas is read in both ways."""

    def __init__(self, file: DataFile) -> None:
        self.file, self.content = file, file.whole()
        with _as_one_error(file):
            archive = ZipFile(io.BytesIO(self.content))
        file.check_unpacked(sum(item.file_size for item in archive.infolist()))
        with _as_one_error(file):
            self.with_values = self._open(data_only=True)
            # A program that writes formulas and cannot work them out saves no value, or else 0 and this request.
            self.unworked = (None, 0) if b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml") else (None,)
            sheets = (archive.read(name) for name in archive.namelist() if "/worksheets/" in name)
            self.has_formulas = any(re.search(rb"[<:]f[ />]", sheet) for sheet in sheets)
        self.titles = [sheet.title for sheet in self.with_values.worksheets if sheet.sheet_state == "visible"]

    def rows(self, title: str, checks_formulas: bool = True) -> CellRows:
        """The rows of a sheet that are not empty. A formula that has no saved value is refused."""
        formula_rows = None
        if checks_formulas and self.has_formulas:
            formula_rows = self._cells(self._open(data_only=False)[title])
        last = 0
        for number, cells in enumerate(self._cells(self.with_values[title]), 1):
            where = f"{self.file.name}, row {number}"
            if formula_rows is not None:
                self._check_formulas(next(formula_rows), cells, where)
            filled = {cell.column: _unescaped(cell.value) for cell in cells if cell.value not in (None, "")}
            if any(str(value).strip() for value in filled.values()):
                check_width(max(filled), where)
                last = number
                yield number, [filled.get(column, "") for column in range(1, max(filled) + 1)]
            else:
                self.file.check_empty_rows(number - last)

    def _open(self, data_only: bool) -> Any:
        import openpyxl

        # Its warning, that drop-down lists and the like will be removed, is untrue of a file that is only read.
        warnings.filterwarnings("ignore", ".* will be removed", module="openpyxl")
        return openpyxl.load_workbook(io.BytesIO(self.content), read_only=True, data_only=data_only, keep_links=False)

    def _cells(self, sheet: Any) -> Iterator[tuple[Any, ...]]:
        sheet.reset_dimensions()  # the size that a sheet declares may be far too large, or too small
        with _as_one_error(self.file):
            yield from sheet.iter_rows()

    def _check_formulas(self, formulas: tuple[Any, ...], values: tuple[Any, ...], where: str) -> None:
        for formula, saved in zip(formulas, values, strict=True):
            if formula.data_type == "f" and saved.data_type == "n" and saved.value in self.unworked:
                raise ValueError(
                    f"{where} has a formula with no saved value: open the file in a spreadsheet, and save it."
                )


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
