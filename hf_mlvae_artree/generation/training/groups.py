"""The labels of an ml-VAE's training texts. Labels that cannot serve are passed over, and never stop a run."""

import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from ...data.corpus import GROUPS
from ...data.label_cells import DECIMAL_COMMA, as_number, label_key
from ...data.rows import Row
from ...data.source import label_names

logger = logging.getLogger(__name__)

_MOST_LABELS = 1000
_FEWEST_TEXTS = 2  # of a label


@dataclass(frozen=True)
class Groups:
    """The labels that serve, in their commonest spelling, and how many texts have each."""

    names: tuple[str, ...]
    counts: tuple[int, ...]

    def ids(self, row: Row) -> list[int]:
        """Of the row's labels."""
        return sorted({self._ids[key] for key in map(label_key, label_names(row)) if key in self._ids})

    def column(self, row: Row) -> dict[str, list[int]]:
        """Those ids as a column, for `Examples.of`."""
        return {GROUPS: self.ids(row)}

    @cached_property
    def _ids(self) -> dict[str | float, int]:
        return {label_key(name): index for index, name in enumerate(self.names)}


def find_groups(name: str, rows: Iterable[Row], required: bool) -> Groups | None:
    """The labels of the data of this name, if two or more serve. If they are `required`, fewer are an error."""
    spellings: Counter[str] = Counter()
    texts = unlabelled = 0
    has_column = False
    for row in rows:
        own = set(label_names(row))
        spellings.update(own)
        texts += 1
        if not own:
            unlabelled += 1
        has_column = has_column or row.has_label_column
    counts: Counter[str | float] = Counter()
    for spelling, count in spellings.items():
        counts[label_key(spelling)] += count
    names = {label_key(spelling): spelling for spelling in sorted(spellings, key=lambda name: (spellings[name], name))}
    kept = sorted((name for key, name in names.items() if counts[key] >= _FEWEST_TEXTS), key=str.casefold)

    if fault := _fault(spellings, [counts[label_key(name)] for name in kept]):
        if required:
            advice = "" if has_column else " Name their column with --label-column."
            raise ValueError(f"--by-label needs labels that group the texts, but in {name} {fault}.{advice}")
        if has_column:
            logger.info(f"The labels are passed over, and no directions are saved: {fault}.")
        return None
    if unlabelled:
        logger.info(f"{unlabelled:,} of {texts:,} texts have no label. They are trained on, and shape no direction.")
    if rare := [name for name in names.values() if counts[label_key(name)] < _FEWEST_TEXTS]:
        logger.info(f"{len(rare):,} labels, such as {rare[0]!r}, have one text each, and are passed over.")
    return Groups(tuple(kept), tuple(counts[label_key(name)] for name in kept))


def _fault(spellings: Counter[str], kept_counts: list[int]) -> str | None:
    numbers = [as_number(name.replace(",", ".") if DECIMAL_COMMA.fullmatch(name) else name) for name in spellings]
    if not spellings:
        return "no text has a label"
    if 2 * sum(number is not None and not number.is_integer() for number in numbers) > numbers.count(None):
        return "they are fractions, not classes"
    if 2 * sum(kept_counts) <= spellings.total():
        return "most texts have a label of their own, as with ids"
    if len(kept_counts) > _MOST_LABELS:
        return f"there are {len(kept_counts):,} labels, and the limit is {_MOST_LABELS:,}"
    return "there is only one label" if len(kept_counts) < 2 else None
