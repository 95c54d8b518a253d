"""How explanations, edits and a classifier's figures look in the terminal."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from .printing import print_figures, print_table

if TYPE_CHECKING:
    from ..classification.pictures.tree_view import TreeView

_MOST_IN_MATRIX = 8  # labels. With more, the commonest confusions take the matrix's place.


def print_trees(views: Iterable["TreeView"]) -> None:
    """With an empty line after each."""
    from rich.console import Console

    from ..classification.pictures.tree_text import tree_text

    console = Console(soft_wrap=True)
    for view in views:
        console.print(tree_text(view), end="\n\n")


def print_scores(figures: dict[str, Any]) -> None:
    """The figures of `artree evaluate`, as tables."""
    print_figures({name: value for name, value in figures.items() if not isinstance(value, list | dict)})
    _print_named("label", figures.get("per_class", {}))
    if len(labels := figures.get("labels", [])) <= _MOST_IN_MATRIX:
        rows = zip(labels, figures.get("confusion_matrix", []), strict=True)
        print_table(["true \\ predicted", *labels], [[label, *row] for label, row in rows])
    else:
        print_table(["true", "predicted", "count"], [list(row.values()) for row in figures["confusions"]])
    print_table(["answered", "accuracy", "--unsure-below"], [list(row.values()) for row in figures.get("coverage", [])])
    _print_named("ranking", figures.get("faithfulness", {}))
    roots = figures.get("root_words", {})
    print_table(["predicted", "commonest roots"], [[name, " ".join(words)] for name, words in roots.items()])


def _print_named(heading: str, rows: dict[str, dict[str, Any]]) -> None:
    print_table([heading, *next(iter(rows.values()), ())], [[name, *row.values()] for name, row in rows.items()])
