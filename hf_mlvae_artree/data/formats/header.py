"""Find a table's header, and name the cells of the rows under it."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from ..rows import Reading, Rows, missing_column

Records = Iterator[tuple[int, list[str]]]  # the number of a line or row, and its cells

HEADER_SEARCH = 20  # rows
_NO_HEADER = "If the table has no header, add --no-header: its columns are then named 1, 2, ..."
_AROUND_A_NAME = ' \ufeff"'  # where files are joined, a byte-order mark hides the quotes from `csv`


class Fit(NamedTuple):
    """How much a row looks like the header. The first of the best rows is taken."""

    has_text: bool
    has_label: bool
    width: int  # up to the last name, so that an index column without a name counts


def header_fit(cells: list[str], reading: Reading) -> Fit:
    """A row that holds a sentence is data, even if another of its cells says "review"."""
    names = [cell.strip().lower() for cell in cells]
    has_text = any(name in reading.text_names for name in names)
    has_label = has_text and any(name in reading.label_names and not name.isdigit() for name in names)
    is_chosen = reading.text_column is not None and not reading.text_column.isdigit()
    if has_text and not (has_label or is_chosen or "text" in names):
        has_text = not any(map(_is_sentence, names))
    return Fit(has_text, has_label, max((place for place, name in enumerate(names, 1) if name), default=0))


def under_header(records: Records, place: str, reading: Reading) -> Rows:
    """A column without a name is called "column 3", after its place. Without a header it is called "3"."""
    start = list(islice(records, HEADER_SEARCH))
    if not start:
        return
    if reading.header:
        at = max(range(len(start)), key=lambda index: header_fit(start[index][1], reading))
        (number, header), start = start[at], start[at + 1 :]
        header = [name.strip() for name in header]
        names = [name or f"column {index}" for index, name in enumerate(header, 1)]
        _check_names(names, f"{place} {number}", reading)
        if at:
            reading.warn(f"{place} {number} is the header, so what stands above it is skipped.")
    else:
        header = names = [str(index) for index in range(1, len(start[0][1]) + 1)]
    width, plain = len(names), _plain(header)
    headings = set(filter(None, plain)) if reading.header else set()
    first_named = next((index for index, name in enumerate(header) if name), 0)
    margins = [  # empty columns around a table
        names[index]
        for index, name in enumerate(header)
        if not name and not any("".join(cells[index : index + 1]) for _, cells in start)
    ]
    repeats = []
    for number, cells in chain(start, records):
        if len(cells) != width:
            cells = _fitted(cells, width, f"{place} {number}", "header" if reading.header else "first row")
        if cells[first_named].strip(_AROUND_A_NAME).lower() in headings and sorted(_plain(cells)) == sorted(plain):
            if _plain(cells) != plain:
                raise ValueError(f"{place} {number} repeats the header in another order: split the file there.")
            repeats.append(number)
            continue
        values = dict(zip(names, cells, strict=False))
        for name in margins:
            if not values[name]:
                del values[name]
        yield f"{place} {number}", values
    if repeats:
        others = f", as are {len(repeats) - 1:,} more" if len(repeats) > 1 else ""
        reading.warn(f"{place} {repeats[0]} repeats the header, and is skipped{others}.")


def _check_names(names: list[str], where: str, reading: Reading) -> None:
    if not header_fit(names, reading).has_text:
        message = missing_column(where, reading.text_column or "text", "text", names)
        if any(name.lower() in reading.text_names for name in names):
            message = f"{where} holds a sentence. If it is the header, name the column of texts with --text-column."
        raise ValueError(f"{message} {_NO_HEADER}")
    if len(set(names)) < len(names):
        raise ValueError(f"{where}: two columns are named {max(names, key=names.count)!r}.")


def _fitted(cells: list[str], width: int, where: str, model: str) -> list[str]:
    if any(map(str.strip, cells[width:])):
        raise ValueError(
            f"{where} has {len(cells)} values, and the {model} {width}. "
            "A text or a number that holds the separator, such as a comma, must be in quotes."
        )
    return cells[:width] + [""] * (width - len(cells))


def _plain(cells: list[str]) -> list[str]:
    return [cell.strip(_AROUND_A_NAME).lower() for cell in cells]


def _is_sentence(cell: str) -> bool:
    words = len(cell.split())
    return (words >= 3 and cell.endswith((".", "!"))) or (words >= 8 and "?" not in cell)
