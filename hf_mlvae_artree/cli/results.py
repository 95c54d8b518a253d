"""How explanations and a classifier's metrics look in the terminal."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ..data.json_lines import to_json
from ..text.batches import chunks
from .printing import print_metrics, print_table

if TYPE_CHECKING:
    from ..classification.pictures.tree_view import TreeView

_MOST_IN_MATRIX = 8  # labels. With more, the commonest confusions take the matrix's place.


def print_trees(views: Iterable["TreeView"]) -> None:
    """Draw each explanation, with an empty line after it."""
    from rich.console import Console

    from ..classification.pictures.tree_text import tree_text

    console = Console(soft_wrap=True)
    for view in views:
        console.print(tree_text(view), end="\n\n")


def print_explanation(view: "TreeView") -> None:
    """One line of JSON. The shares are written in parts, since as Python lists those of a long text take gigabytes."""
    result = {**view.explanation, **view.contrast()}
    if (shares := result.pop("shares", None)) is None:
        print(to_json(result))
        return
    print(to_json(result).removesuffix("}"), end=', "shares": [')
    for place, rows in enumerate(chunks(shares)):
        print(", " * bool(place) + to_json(rows)[1:-1], end="")
    print("]}")


def print_scores(metrics: dict[str, Any]) -> None:
    """The metrics of `artree evaluate`, as tables."""
    print_metrics({name: value for name, value in metrics.items() if not isinstance(value, list | dict)})
    _print_named("label", metrics.get("per_class", {}))
    if len(labels := metrics.get("labels", [])) <= _MOST_IN_MATRIX:
        rows = zip(labels, metrics.get("confusion_matrix", []), strict=True)
        print_table(["true \\ predicted", *labels], [[label, *row] for label, row in rows])
    else:
        print_table(["true", "predicted", "count"], [list(row.values()) for row in metrics["confusions"]])
    coverage = [list(row.values()) for row in metrics.get("coverage", [])]
    print_table(["answered", "accuracy", "least confidence"], coverage)
    _print_named("ranking", metrics.get("faithfulness", {}))
    roots = metrics.get("root_words", {})
    print_table(["predicted", "commonest roots"], [[name, " ".join(words)] for name, words in roots.items()])


def _print_named(heading: str, rows: dict[str, dict[str, Any]]) -> None:
    print_table([heading, *next(iter(rows.values()), ())], [[name, *row.values()] for name, row in rows.items()])
