"""The rows that a vote-tree learns from, and how they are dealt into folds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...configuration.names import SINGLE
from ...data.labels import Labels

NEVER_SCORED = -1  # in place of a row's group, or of its part

_ENOUGH_SCORED = 3000  # rows to choose settings by. They measure an accuracy to within two points.
_FEWEST_PARTS, _MOST_PARTS = 4, 10  # the fewer the rows, the more of them each fold should learn from
_LEAST_SCORABLE = 0.5  # of the labelled rows. Fewer would not stand for the rest.


@dataclass(frozen=True)
class Rows:
    """Training rows, and those of a validation split. Targets are as `Targets.standardised` gives them."""

    texts: list[str]
    targets: np.ndarray  # NaN where the teacher is to give them
    groups: np.ndarray  # near copies have the same number
    weights: np.ndarray  # (rows,)
    validation_texts: list[str]
    validation_targets: np.ndarray
    # From the rows whose labels it may learn from, to the targets of all. So no held-out label leaks through it.
    teacher: Callable[[np.ndarray], np.ndarray] | None = None

    @property
    def is_labelled(self) -> np.ndarray:
        """Whether each training row has a label of its own."""
        return ~np.isnan(self.targets[:, 0])

    @property
    def validation(self) -> np.ndarray:
        """The validation rows' places, after those of the training rows."""
        return len(self.texts) + np.arange(len(self.validation_texts))

    def targets_of(self, rows: np.ndarray) -> np.ndarray:
        """What a model that trains on these rows alone is to learn of them."""
        return (self.targets if self.teacher is None else self.teacher(rows))[rows]


class Fold(NamedTuple):
    """Places among the training rows."""

    train: np.ndarray
    held_out: np.ndarray
    scored: np.ndarray  # the first of each group that is held out


def deal(labels: Labels, rows: Rows, parts: int, seed: int) -> list[Fold]:
    """Deal the groups into parts with equal shares of each label, and hold out each part in turn.

    A class with only one group is never held out, since no model could then find it. If most rows are like that, there
    are no folds.
    """
    candidates = np.flatnonzero(rows.is_labelled & (rows.groups != NEVER_SCORED))
    kinds = rows.targets.argmax(1) if rows.targets.shape[1] > 1 else rows.targets[:, 0]
    firsts = candidates[np.unique(rows.groups[candidates], return_index=True)[1]]
    all_groups = len(firsts)
    if labels.problem_type == SINGLE:
        firsts = firsts[~is_alone(rows)[firsts, kinds[firsts]]]
    if len(firsts) < max(_LEAST_SCORABLE * all_groups, 2):
        return []
    firsts = np.random.default_rng(seed).permutation(firsts)
    firsts = firsts[np.argsort(kinds[firsts], kind="stable")]
    part_of_group = dict(zip(rows.groups[firsts].tolist(), np.arange(len(firsts)) % parts, strict=True))
    part = np.full(len(rows.texts), NEVER_SCORED)
    part[candidates] = [part_of_group.get(group, NEVER_SCORED) for group in rows.groups[candidates].tolist()]
    return [
        Fold(np.flatnonzero(part != number), np.flatnonzero(part == number), np.sort(firsts[number::parts]))
        for number in range(min(parts, len(firsts)))
    ]


def enough_folds(labels: Labels, rows: Rows, seed: int) -> list[Fold]:
    """As many as it takes to score enough rows, beside those of the validation split."""
    labelled = int(rows.is_labelled.sum())
    parts = max(
        min(_FEWEST_PARTS * _ENOUGH_SCORED // len(rows.texts), _MOST_PARTS), _FEWEST_PARTS, labelled // _ENOUGH_SCORED
    )
    return first_folds(deal(labels, rows, parts, seed), len(rows.validation_texts))


def first_folds(folds: list[Fold], scored: int = 0) -> list[Fold]:
    """The first of these, up to one with which enough rows are scored."""
    counts = scored + np.cumsum([len(fold.scored) for fold in folds])
    return folds[: 1 + np.searchsorted(counts, _ENOUGH_SCORED)]


def is_alone(rows: Rows) -> np.ndarray:
    """(rows, labels): whether a row has a label that no row outside of its group has."""
    has_label = rows.targets > 0.5
    places, label_ids = has_label.nonzero()
    distinct = np.unique(np.stack([label_ids, rows.groups[places]]), axis=1)
    return has_label & (np.bincount(distinct[0], minlength=has_label.shape[1]) == 1)
