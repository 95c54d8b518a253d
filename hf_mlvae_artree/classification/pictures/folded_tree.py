"""An explanation's tree as the lines of a picture, with the words that matter little folded into runs."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from ...text.parent_lists import depths, spans, top_down

_MATTERS = 0.06  # of the full shade
_SCALES = 0.25  # by which a factor differs from 1, for its word to be drawn
_LEAST_FACTOR = 0.01


class TreeLine(NamedTuple):
    """A line of the drawn tree: one word, or a run of folded ones."""

    words: range
    parent: int | None  # the line that it hangs from, -1 at a root, or None if it is folded
    depth: int = 0
    factor: float = 1.0  # that its ancestors below the parent's line, and the parent, give it


def folded_tree(tree: Mapping[str, Any], shades: Sequence[float], words: range, most: int | None) -> list[TreeLine]:
    """The lines of some whole sentences, which show all words, or the `most` weightiest and those that join them.

    No folded run has a larger share than the largest that is shown.
    """
    parents, ranked = tree["parents"], sorted(words, key=lambda word: -abs(shades[word]))
    kept = set(words)
    if most is not None:
        chosen = [word for word in ranked[:most] if abs(shades[word]) >= _MATTERS] or ranked[:1]
        kept = _joined(tree, chosen)
        while "shares" in tree and (heavy := _heavy_runs(shades, words, kept, abs(shades[ranked[0]]))):
            chosen += [max(run, key=lambda word: abs(shades[word])) for run in heavy]
            kept = _joined(tree, chosen)
    runs = _runs(words, kept)
    line_of = {run.start: index for index, run in enumerate(runs)} | {-1: -1}
    links = {}
    for word in kept:
        below, factor = word, _factor(tree, word)
        while parents[below] >= 0 and parents[below] not in kept:
            below = parents[below]
            factor *= _factor(tree, below)
        links[word] = (line_of[parents[below]], factor)
    depth = depths([links[run.start][0] if run.start in kept else -1 for run in runs])
    return [
        TreeLine(run, links[run.start][0], depth[at], links[run.start][1]) if run.start in kept else TreeLine(run, None)
        for at, run in enumerate(runs)
    ]


def most_scaled_sentence(tree: Mapping[str, Any], weights: Sequence[float]) -> range:
    """The words of the sentence whose weights the factors change most."""
    parents, totals, roots = tree["parents"], {-1: 1.0}, dict[int, int]()
    changes: dict[int, float] = {}
    for word in top_down(parents):
        total = totals[word] = totals[parents[word]] * _factor(tree, word)
        root = roots[word] = word if parents[word] < 0 else roots[parents[word]]
        if total != 1:
            changes[root] = changes.get(root, 0) + abs(weights[word] * (1 - total)) / max(abs(total), _LEAST_FACTOR)
    return spans(parents)[max(changes, key=changes.__getitem__)] if changes else range(0)


def _joined(tree: Mapping[str, Any], chosen: list[int]) -> set[int]:
    """With the ancestors that scale them, and those where two of their paths meet."""
    kept, reached_from = set(chosen), dict[int, int]()
    for word in chosen:
        while (parent := tree["parents"][word]) >= 0:
            if abs(_factor(tree, word) - 1) >= _SCALES or reached_from.setdefault(parent, word) != word:
                kept.add(parent)
            word = parent
    return kept


def _runs(words: range, kept: set[int]) -> list[range]:
    groups = (list(run) for _, run in groupby(words, lambda word: word if word in kept else -1))
    return [range(run[0], run[-1] + 1) for run in groups]


def _heavy_runs(shades: Sequence[float], words: range, kept: set[int], limit: float) -> list[range]:
    return [run for run in _runs(words, kept) if abs(sum(shades[run.start : run.stop])) > limit]


def _factor(tree: Mapping[str, Any], word: int) -> float:
    parent = tree["parents"][word]
    return tree["factors"][parent][word > parent] if "factors" in tree and parent >= 0 else 1.0
