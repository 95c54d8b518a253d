"""What the readers give, what they are told, and the limits that they keep."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..text.display import printable

logger = logging.getLogger(__name__)

Records = Iterator[tuple[str, dict[str, Any]]]  # where each row is, and its values by column

MAX_COLUMNS = 10_000
DEFAULT_ENCODING = "utf-8-sig"
USUAL_TEXTS = ("text", "sentence", "review", "abstract", "premise", "sentence1")
USUAL_LABELS = ("label", "labels", "class", "sentiment", "category", "target")
SPLIT_WORDS = {
    "train": ("train", "training"),
    "validation": ("validation", "valid", "val", "dev"),
    "test": ("test", "testing"),
}


class Withheld:
    """The label -1 of a `ClassLabel`: hidden in SST-2's test split, and in SNLI where the annotators disagreed."""


class Declared(NamedTuple):
    """What the data itself says of its labels, as a `ClassLabel` does."""

    problem_type: str | None
    names: tuple[str, ...]  # in the order of their ids


class Row(NamedTuple):
    """One row of the data."""

    where: str  # the file and line, for messages
    values: dict[str, Any]  # all of it, untouched
    texts: dict[str, str]  # "text", and "text_pair" or "condition" if there is one
    label: Any  # where `declared` has names, one of them or a list of them
    has_label_column: bool
    declared: Declared | None = None
    is_typed: bool = True  # whether the format tells the number 1 from the text "1", as JSON does and CSV does not
    number: int = 0  # its place among the rows of its split, from 0


class SplitReader(NamedTuple):
    """Reads one split, any number of times."""

    read: Callable[[], Records]
    declared: Callable[[], dict[str, Declared]] = dict  # by column
    is_typed: Callable[[], bool] = lambda: True


@dataclass(frozen=True)
class ReadOptions:
    """The user's choices that bear on how a file is read."""

    encoding: str
    header: bool
    text_columns: tuple[str, ...]  # what the column of texts may be called, in lower case
    label_columns: tuple[str, ...]
    _told: set[str] = field(default_factory=set)

    def warn(self, message: str) -> None:
        """Log a warning once, however often the rows are read."""
        if message not in self._told:
            self._told.add(message)
            logger.warning(printable(message))


class RepeatedName(str):
    """The name of a column whose heading an earlier column has too, such as "Labels (2)" for the second "Labels"."""

    heading: str


def distinct_names(headings: Iterable[str]) -> list[str]:
    """A name for each column of a table, by which no cell of a row takes another's place."""
    headings = list(headings)
    taken, counts, names = set(headings), Counter[str](), []
    for heading in headings:
        counts[heading] += 1
        if counts[heading] == 1:
            names.append(heading)
            continue
        while f"{heading} ({counts[heading]})" in taken:
            counts[heading] += 1
        name = RepeatedName(f"{heading} ({counts[heading]})")
        name.heading = heading
        names.append(name)
    return names


def heading_of(name: str) -> str:
    """The heading that a column has in the user's table."""
    return name.heading if isinstance(name, RepeatedName) else name


def check_width(columns: int, where: str) -> None:
    """Refuse a row with too many columns."""
    if columns > MAX_COLUMNS:
        raise ValueError(f"{where} has {columns:,} columns. The limit is {MAX_COLUMNS:,}.")


def missing_column(where: str, name: str, role: str, columns: Iterable[str]) -> str:
    """The message for a column that is not there."""
    return (
        f"{where.rpartition(', ')[0]} has no column {name!r}. "
        f"Its columns are {listed(columns, 50)}: choose one with --{role}-column."
    )


def listed(names: Iterable[str], most: int = 20) -> str:
    """Quote and join names for a message.

    >>> listed("abcd", most=2)
    "'a', 'b' and 2 more"
    """
    names = list(names)
    shown = [repr(name if len(name) <= 60 else f"{name[:60]}...") for name in names[:most]] or ["none"]
    if len(names) > most:
        shown.append(f"{len(names) - most:,} more")
    *others, last = shown
    return f"{', '.join(others)} and {last}" if others else last
