"""Lay an explanation's tree out in lines, with the words that matter little folded into runs."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from ...text.parent_lists import depths, spans, top_down
from ..shares import factor_from_parent

_LEAST_SHADE = 0.06  # a paler word is folded, however much room there is
_LEAST_CHANGE = 0.25  # by which a factor differs from 1, for its word to be drawn
_LEAST_FACTOR = 0.01  # that a share is divided by, to find the vote behind it
_DEEPEST = 16  # deeper words are drawn at this depth, so that a chain still fits the screen
_BLANK, _PASSING, _FROM_BELOW, _FROM_ABOVE = "   ", "│  ", "┌─ ", "└─ "

Tree = Mapping[str, Any]


class TreeLine(NamedTuple):
    """A line of the drawn tree: one word, or a run of folded ones."""

    words: range
    parent: int | None  # the line that it hangs from, -1 at a root, or None if it is folded
    factor: float = 1.0  # that the word of the parent's line, and the folded ancestors below that, give it


def folded_tree(tree: Tree, shades: Sequence[float], words: range, most: int | None) -> list[TreeLine]:
    """The lines of some whole sentences, which show all words, or the `most` weightiest and those that join them."""
    kept = set(words) if most is None else _words_to_draw(tree, shades, words, most)
    runs = _runs(words, kept)
    line_of = {run.start: line for line, run in enumerate(runs)} | {-1: -1}
    lines = []
    for run in runs:
        if run.start not in kept:
            lines.append(TreeLine(run, None))
            continue
        ancestor = tree["parents"][run.start]
        factor = factor_from_parent(tree, run.start)
        while ancestor >= 0 and ancestor not in kept:
            factor *= factor_from_parent(tree, ancestor)
            ancestor = tree["parents"][ancestor]
        lines.append(TreeLine(run, line_of[ancestor], factor))
    return lines


def branch_columns(lines: list[TreeLine]) -> list[list[str]]:
    """For each line, the columns before its words, as box-drawing characters. A root has none."""
    parents = [-1 if line.parent is None else line.parent for line in lines]
    columns = [[_BLANK] * min(depth, _DEEPEST) for depth in depths(parents)]
    for line, parent in enumerate(parents):
        if parent < 0:
            continue
        column = len(columns[line]) - 1
        columns[line][column] = _FROM_BELOW if line < parent else _FROM_ABOVE
        for between in range(min(line, parent) + 1, max(line, parent)):
            passed = columns[between]
            if lines[between].parent is None:  # a folded run stands clear of the branches that pass it
                passed += [_BLANK] * (column + 1 - len(passed))
                passed[column] = _PASSING
            elif column < len(passed) - 1:
                passed[column] = _PASSING
    return columns


def most_scaled_sentence(tree: Tree, weights: Sequence[float]) -> range:
    """The words of the sentence whose weights the factors change most."""
    parents = tree["parents"]
    products = {-1: 1.0}
    root_of: dict[int, int] = {}
    changes: dict[int, float] = {}
    for word in top_down(parents):
        products[word] = products[parents[word]] * factor_from_parent(tree, word)
        root_of[word] = root_of.get(parents[word], word)
        if products[word] != 1:
            vote = abs(weights[word]) / max(abs(products[word]), _LEAST_FACTOR)
            changes[root_of[word]] = changes.get(root_of[word], 0) + vote * abs(1 - products[word])
    return spans(parents)[max(changes, key=changes.__getitem__)] if changes else range(0)


def _words_to_draw(tree: Tree, shades: Sequence[float], words: range, most: int) -> set[int]:
    """The weightiest, and more until no folded run has a larger share than the largest that is shown."""

    def size(word: int) -> float:
        return abs(shades[word])

    ranked = sorted(words, key=size, reverse=True)
    chosen = [word for word in ranked[:most] if size(word) >= _LEAST_SHADE] or ranked[:1]
    while True:
        kept = _with_joints(tree, chosen)
        heavy = [run for run in _runs(words, kept) if abs(sum(shades[run.start : run.stop])) > size(ranked[0])]
        if not heavy or "shares" not in tree:
            return kept
        chosen += [max(run, key=size) for run in heavy]


def _with_joints(tree: Tree, chosen: list[int]) -> set[int]:
    """Add the ancestors that scale these words, and those where two of their paths meet."""
    parents = tree["parents"]
    kept = set(chosen)
    reached_from: dict[int, int] = {}
    for word in chosen:
        while parents[word] >= 0:
            scales = abs(factor_from_parent(tree, word) - 1) >= _LEAST_CHANGE
            joins = reached_from.setdefault(parents[word], word) != word
            word = parents[word]
            if scales or joins:
                kept.add(word)
    return kept


def _runs(words: range, kept: set[int]) -> list[range]:
    """Each kept word by itself, and the words between those together."""
    groups = (list(run) for _, run in groupby(words, lambda word: word if word in kept else -1))
    return [range(run[0], run[-1] + 1) for run in groups]
