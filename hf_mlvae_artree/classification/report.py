"""The page of `artree evaluate -o`: choose its rows, and explain each."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..configuration.names import MULTI, SINGLE
from ..metrics.breakdown import coverage
from .comparison import Comparison, conclusion
from .evaluation import explanations, strongest_words
from .explanations import Explanation
from .pictures.pages import draw
from .pictures.tree_view import TreeView
from .scoring import ScoredSplit

# These keep a page of long texts at a size that a browser opens at once.
_MOST_MISTAKES = 1000
_OF_EACH_CONFUSION = 20  # that is listed, however many other mistakes come before them
_MOST_CHANGED = 500  # of the broken rows, and of the mended ones
_CURVE = np.linspace(1, 0.02, 50).tolist()  # the shares answered at which the chart has a point


class ShownRow(NamedTuple):
    """A row that is wrong, or that differs from the baseline. For regression, each list of labels holds a number."""

    view: TreeView
    where: str
    true: list[str]
    predicted: list[str]
    baseline: list[str] | None
    change: str  # "mended", "broken" or "same"
    is_mistake: bool


def report_page(title: str, scored: ScoredSplit, metrics: dict[str, Any], comparison: Comparison | None) -> str:
    """Return the report's HTML."""
    mistakes = scored.mistakes()
    rows = _rows_to_show(scored, mistakes, metrics, comparison)
    has_classes = "per_class" in metrics
    return draw(
        "report.html",
        title=title,
        metrics=metrics,
        majority=scored.majority[0] if has_classes else [],
        is_multi=scored.predictor.labels.problem_type == MULTI,
        curve=coverage(scored.confidence, scored.is_right, _CURVE) if has_classes else [],
        conclusion=conclusion(metrics["baseline"]) if comparison else "",
        strongest=strongest_words(scored),
        # The script filters by a label's number, so that no text of the user's is ever part of it.
        numbers={name: number for number, name in enumerate(metrics.get("per_class", ()))},
        rows=_shown_rows(scored, rows, set(mistakes), comparison),
        has_rows=bool(rows),
        mistakes=len(mistakes),
        shown_mistakes=len(set(rows) & set(mistakes)),
        most_changed=_MOST_CHANGED,
    )


def _rows_to_show(
    scored: ScoredSplit, mistakes: list[int], metrics: dict[str, Any], comparison: Comparison | None
) -> list[int]:
    """The mistakes in their order, and then the other rows that differ from the baseline."""
    chosen = set(mistakes[:_MOST_MISTAKES])
    listed = [(pair["true"], pair["predicted"]) for pair in metrics.get("confusions", ())]
    room: Counter[tuple[str, ...]] = Counter(dict.fromkeys(listed, _OF_EACH_CONFUSION))
    for row in mistakes:
        pair = (*scored.true_names(row), *scored.predicted_names(row))
        if room[pair] > 0:
            room[pair] -= 1
            chosen.add(row)
    changed: list[int] = []
    if comparison is not None:
        largest_first = np.argsort(-np.abs(comparison.errors - comparison.baseline_errors), kind="stable")
        for is_changed in (comparison.is_broken, comparison.is_mended):
            changed += largest_first[is_changed[largest_first]][:_MOST_CHANGED].tolist()
    chosen.update(changed)
    return [row for row in dict.fromkeys([*mistakes, *changed]) if row in chosen]


def _shown_rows(
    scored: ScoredSplit, rows: list[int], mistakes: set[int], comparison: Comparison | None
) -> Iterator[ShownRow]:
    changes = ["same"] * len(scored.rows)
    if comparison is not None:
        changes = np.select([comparison.is_mended, comparison.is_broken], ["mended", "broken"], "same").tolist()
    for row, result in zip(rows, explanations(scored, rows), strict=True):
        baseline = None if comparison is None else comparison.baseline_names[row]
        yield ShownRow(
            _view(scored, row, result, baseline or []),
            Path(scored.rows[row].where).name,  # without its folder, since a report is passed on
            scored.true_names(row),
            scored.predicted_names(row),
            baseline,
            changes[row],
            row in mistakes,
        )


def _view(scored: ScoredSplit, row: int, result: Explanation, baseline: list[str]) -> TreeView:
    """A mistake is set against its true label, and a mended row against the baseline's."""
    labels = scored.predictor.labels
    if "shares" not in result or scored.is_regression:
        return TreeView(result, labels)
    true = scored.true_names(row)
    if labels.problem_type == SINGLE:
        rivals = baseline if scored.is_right[row] else true
        return TreeView(result, labels, against=next(_columns(labels.names, set(rivals)), None))
    if scored.is_right[row]:
        return TreeView(result, labels, chosen=next(_columns(labels.names, set(true) ^ set(baseline)), None))
    return TreeView(result, labels, chosen=scored.worst_label(row))


def _columns(names: tuple[str, ...], wanted: set[str]) -> Iterator[int]:
    return (column for column, name in enumerate(names) if name in wanted)
