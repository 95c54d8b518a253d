"""Find a table's header, and name the cells of the rows under it."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

from ..rows import USUAL_TEXTS, ReadOptions, Records, missing_column

CellRows = Iterator[tuple[int, list[Any]]]  # the number of each line or row that is not empty, and its cells

HEADER_SEARCH = 20  # rows
_SURVEY_HEADING = re.compile(r'\{"importid".*|response id|open-ended response')  # Qualtrics' and SurveyMonkey's
_NO_HEADER = "If the table has no header, add --no-header: its columns are then named 1, 2, ..."


class Header(NamedTuple):
    """What a row would name if it were the header."""

    has_text: bool = False
    has_label: bool = False
    width: int = 0  # up to the last name, so that an index column without a name counts
    place: int = 0

    @property
    def rank(self) -> tuple[bool, bool, int]:
        """Greater for a better fit. Where no row names the texts, a message should list a row that is no title."""
        return self.has_text, self.has_label, 0 if self.has_text else min(self.width, 2)


def find_header(rows: Iterable[list[Any]], options: ReadOptions) -> Header:
    """The first row, unless that is a title: a later row counts only if it is wider than all above it.

    A row of nothing but a text's and a label's name cannot be data, so it counts wherever it stands.
    """
    found: list[Header] = []
    for place, cells in enumerate(islice(rows, HEADER_SEARCH)):
        names = _plain(cells)
        filled = [index for index, name in enumerate(names, 1) if name]
        width = filled[-1] if len(filled) > 1 else len(filled)
        has_text = any(name in options.text_columns for name in names)
        has_label = has_text and any(name in options.label_columns for name in names)
        if not has_label and options.text_columns == USUAL_TEXTS and "text" not in names:
            # In a table without a header, the first row's label may be "review".
            has_text = has_text and not any(name.endswith((".", "!")) and name.count(" ") > 1 for name in names)
        if all(width > above.width for above in found) or (has_label and len(filled) == 2):
            found.append(Header(has_text, has_label, width, place))
    return max(found, key=lambda header: header.rank, default=Header())


def under_header(rows: CellRows, place: str, options: ReadOptions) -> Records:
    """A column without a name is called "column 3", after its place. Without a header it is called "3"."""
    start = list(islice(rows, HEADER_SEARCH))
    if not start:
        return
    if options.header:
        names, start = _split_off_header(start, place, options)
    else:
        names = [str(index) for index in range(1, len(start[0][1]) + 1)]
    width, headings = len(names), _plain(names) if options.header else []
    labelled = [name or f"column {index}" for index, name in enumerate(names, 1)]
    first, known = next(index for index, name in enumerate(names) if name), set(headings) - {""}
    repeat = None
    for number, cells in chain(start, rows):
        if len(cells) != width:
            if any(_plain(cells[width:])):
                raise ValueError(
                    f"{place} {number} has {len(cells)} values, and the table has {width} columns. "
                    "A text or a number that holds the separator, such as a comma, must be in quotes."
                )
            cells = cells[:width] + [""] * (width - len(cells))
        if _name(cells[first]) in known and sorted(_plain(cells)) == sorted(headings):
            if _plain(cells) != headings:
                raise ValueError(f"{place} {number} repeats the header in another order: split the file there.")
            repeat = repeat or number
            options.warn(f"{place} {repeat} repeats the header, so it and any others that do are skipped.")
            continue
        yield f"{place} {number}", dict(zip(labelled, cells, strict=True))


def _split_off_header(start: list[Any], place: str, options: ReadOptions) -> tuple[list[str], list[Any]]:
    """The names of the columns, and the rows of `start` that are data."""
    header = find_header((cells for _, cells in start), options)
    (number, cells), *below = start[header.place :]
    names = [str(cell).strip() for cell in cells]
    named = [name for name in names if name]
    if not header.has_text:
        raise ValueError(f"{missing_column(f'{place} {number}', options.text_columns[0], 'text', named)} {_NO_HEADER}")
    if len(set(named)) < len(named):
        raise ValueError(f"{place} {number}: two columns are named {max(named, key=named.count)!r}.")
    if header.place:
        options.warn(f"{place} {number} is the header, so the title above it is skipped.")
    for count in (2, 1):
        if len(below) >= count and any(map(_SURVEY_HEADING.fullmatch, _plain(below[count - 1][1]))):
            options.warn(f"{place} {below[count - 1][0]} ends a survey's header, so the data starts below it.")
            return names, below[count:]
    return names, below


def _name(cell: Any) -> str:
    return str(cell).strip().strip('\ufeff"').lower()  # where files are joined, a byte-order mark hides the quotes


def _plain(cells: list[Any]) -> list[str]:
    return list(map(_name, cells))
