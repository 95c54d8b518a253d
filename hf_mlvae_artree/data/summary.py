"""What `train` says of the data before it starts."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ..configuration.names import MULTI, REGRESSION, SINGLE, TASKS
from .corpus import survey
from .labels import Labels
from .rows import listed
from .source import Source, is_labelled

logger = logging.getLogger(__name__)

_ROLES = {"text": "text", "text_pair": "second text", "condition": "condition"}
_MOST_LABELS, _FEW_LABELS = 100, 10  # with more than the first, only the commonest and the rarest are shown


class Tally(NamedTuple):
    """A split's rows, and how many have each class id or number."""

    rows: int
    counts: Counter[Any]

    @classmethod
    def of(cls, encoded: Iterable[Any]) -> "Tally":
        """From each row's label as `Labels.encode` gives it, or None."""
        rows = 0
        counts: Counter[Any] = Counter()
        for label in encoded:
            rows += 1
            if isinstance(label, list):
                counts.update(index for index, mark in enumerate(label) if mark)
            elif label is not None:
                counts[label] += 1
        return cls(rows, counts)


def describe(source: Source, labels: Labels | None, tallies: Mapping[str, Tally] | None = None) -> str:
    """The columns, the task, the rows per split and the labels. Warns if nearly every row has its own label.

    The splits that have no tally yet are read to count them.
    """
    main = "train" if "train" in source.splits else next(iter(source.splits))
    tallies = dict(tallies or {})
    if main not in tallies:
        rows = survey(source, main)
        tallies[main] = Tally.of(labels.encode(row) if labels and is_labelled(row) else None for row in rows)
    columns = source.columns(main)
    used = [f"{_ROLES[role]} from {name!r}" for role, name in columns.texts.items()] if columns else []
    if labels and columns and columns.labels:
        used.append(f"label from {listed(columns.labels)}")
    splits = sorted(source.splits, key=lambda split: (split != "train", split != "validation"))
    tasks = {problem_type: task for task, problem_type in TASKS.items()}
    lines = {
        "Data": source.name,
        "Columns": ", ".join(used),
        "Task": tasks[labels.problem_type] if labels else "generation",
        "Rows": ", ".join(f"{split} {_size(source, split, tallies.get(split))}" for split in splits),
    }
    if labels:
        lines["Labels"] = _labels(labels, tallies[main].counts)
        _warn_of_ids(labels, tallies[main].counts)
    return "\n".join(f"{title + ':':9}{line}" for title, line in lines.items())


def _size(source: Source, split: str, tally: Tally | None) -> str:
    is_remote_stream = source.streaming and not source.is_local
    if tally is not None:
        return f"{tally.rows:,}" + (" or more" if is_remote_stream else "")
    if is_remote_stream:
        return "not counted"
    try:
        return f"{sum(1 for _ in source.splits[split].read()):,}"
    except (ValueError, OSError) as error:  # a split that training does not use need not stop it
        logger.warning(error)
        return "unreadable"


def _labels(labels: Labels, counts: Counter[Any]) -> str:
    if labels.problem_type == REGRESSION:
        return f"numbers from {min(counts):g} to {max(counts):g}" if counts else "none"
    order = sorted(range(len(labels.names)), key=lambda index: -counts[index])
    shown = [f"{listed([labels.names[index]])} {counts[index]:,}" for index in order]
    if len(shown) > _MOST_LABELS:
        shown[_FEW_LABELS:-_FEW_LABELS] = [f"... {len(shown) - 2 * _FEW_LABELS:,} more ..."]
    lines = [f"{len(order):,} in all:"]
    for place, item in enumerate(shown, 1):
        if len(lines[-1]) + len(item) > 100:
            lines.append(" " * 8)
        lines[-1] += f" {item}{',' if place < len(shown) else ''}"
    return "\n".join(lines)


def _warn_of_ids(labels: Labels, counts: Counter[Any]) -> None:
    total = counts.total()
    if labels.problem_type in (SINGLE, MULTI) and total >= 5 and len(counts) >= 0.8 * total:
        logger.warning(
            f"Nearly every row has its own label ({len(counts):,} labels in {total:,} rows), as in a column of ids. "
            "Choose another with --label-column, or give --task regression if these are amounts."
        )
