"""Find a table's header, and name the cells of the rows under it."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

from ..label_cells import as_number
from ..rows import USUAL_TEXTS, ReadOptions, Records, distinct_names, missing_column

CellRows = Iterator[tuple[int, list[Any]]]  # the number of each line or row that is not empty, and its cells

HEADER_SEARCH = 20  # rows
_SURVEY_HEADING = re.compile(r'\{"importid".*|response id|open-ended response')  # Qualtrics' and SurveyMonkey's
_ONE_ANSWER = ("", "response", "open-ended response")  # under a SurveyMonkey question that has no checkboxes
_NO_HEADER = "If the table has no header, add --no-header: its columns are then named 1, 2, ..."


class Header(NamedTuple):
    """What a row would name if it were the header."""

    has_text: bool = False
    has_label: bool = False
    width: int = 0  # up to the last name, so that an index column without a name counts
    place: int = 0
    words: int = 0  # the names that are no numbers

    @property
    def rank(self) -> tuple[bool, bool, int]:
        """Greater for a better fit. Where no row names the texts, a message should list a row that is no title."""
        return self.has_text, self.has_label, 0 if self.has_text else min(self.width, 2)


def find_header(rows: Iterable[list[Any]], options: ReadOptions) -> Header:
    """The first row that names the column of texts, if all rows above it are titles.

    A title is narrower than the header. A single one may also be as wide as a header of just a text and a label.
    """
    best, widest = Header(), 0
    for place, cells in enumerate(islice(rows, HEADER_SEARCH)):
        row = _as_header(cells, place, options)
        is_under_titles = row.width > widest or (place == 1 and row.has_label and row.words == 2)
        widest = max(widest, row.width)
        if is_under_titles and (place == 0 or row.rank > best.rank):
            best = row
        is_lone_word = best.words == 1 and best.place == place  # such as "Review", which may be the next row's title
        if best.has_text and not is_lone_word:
            break
    return best


def under_header(rows: CellRows, place: str, options: ReadOptions) -> Records:
    """A column without a name is called "column 3", after its place. Without a header it is called "3"."""
    start = list(islice(rows, HEADER_SEARCH))
    if not start:
        return
    if options.header:
        headings, names, start = _split_off_header(start, place, options)
    else:
        headings, names = [], [str(index) for index in range(1, len(start[0][1]) + 1)]
    width, keys = len(names), distinct_names(name or f"column {index}" for index, name in enumerate(names, 1))
    first_named, known = next(index for index, name in enumerate(names) if name), set(headings) - {""}
    first_repeat = None
    for number, cells in chain(start, rows):
        if len(cells) != width:
            if any(_plain(cells[width:])):
                raise ValueError(
                    f"{place} {number} has {len(cells)} values, and the table has {width} columns. "
                    "A text or a number that holds the separator, such as a comma, must be in quotes."
                )
            cells = cells[:width] + [""] * (width - len(cells))
        if _name(cells[first_named]) in known and sorted(_plain(cells)) == sorted(headings):
            if _plain(cells) != headings:
                raise ValueError(f"{place} {number} repeats the header in another order: split the file there.")
            first_repeat = first_repeat or number
            options.warn(f"{place} {first_repeat} repeats the header, so it and any others that do are skipped.")
            continue
        yield f"{place} {number}", dict(zip(keys, cells, strict=True))


def _as_header(cells: list[Any], place: int, options: ReadOptions) -> Header:
    names = _plain(cells)
    filled = [index for index, name in enumerate(names, 1) if name]
    has_text = any(name in options.text_columns for name in names)
    has_label = has_text and any(name in options.label_columns for name in names)
    if not has_label and options.text_columns == USUAL_TEXTS and "text" not in names:
        # In a table without a header, the first row's label may be "review".
        has_text = has_text and not any(name.endswith((".", "!")) and name.count(" ") > 1 for name in names)
    words = sum(as_number(name) is None for name in names if name)
    return Header(has_text, has_label, filled[-1] if len(filled) > 1 else len(filled), place, words)


def _split_off_header(start: list[Any], place: str, options: ReadOptions) -> tuple[list[str], list[str], list[Any]]:
    """The header's cells in lower case, the names of the columns, and the rows of `start` that are data."""
    header = find_header((cells for _, cells in start), options)
    (number, cells), *below = start[header.place :]
    names = [str(cell).strip() for cell in cells]
    if not header.has_text:
        missing = missing_column(f"{place} {number}", options.text_columns[0], "text", filter(None, names))
        raise ValueError(f"{missing} {_NO_HEADER}")
    if header.place:
        options.warn(f"{place} {number} is the header, so the title above it is skipped.")
    for count in (2, 1):  # of a survey's further header rows
        if len(below) >= count and any(map(_SURVEY_HEADING.fullmatch, _plain(below[count - 1][1]))):
            options.warn(f"{place} {below[count - 1][0]} ends a survey's header, so the data starts below it.")
            names, below = _with_checkboxes(names, _plain(below[0][1])), below[count:]
            break
    return _plain(cells) + [""] * (len(names) - len(cells)), names, below


def _with_checkboxes(questions: list[str], options: list[str]) -> list[str]:
    """A survey names a question over its first checkbox only. Repeat it over the others."""
    names = questions + [""] * (len(options) - len(questions))
    for index in range(1, len(options)):
        if not names[index] and options[index] and options[index - 1] not in _ONE_ANSWER:
            names[index] = names[index - 1]
    return names


def _name(cell: Any) -> str:
    return str(cell).strip().strip('\ufeff"').lower()  # where files are joined, a byte-order mark hides the quotes


def _plain(cells: list[Any]) -> list[str]:
    return list(map(_name, cells))
