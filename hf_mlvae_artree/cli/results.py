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

    from ..classification.pictures.terminal import tree_text

    console = Console(soft_wrap=True)
    for view in views:
        console.print(tree_text(view), end="\n\n")


def print_explanation(view: "TreeView") -> None:
    """One line of JSON. The shares are written in parts, since as Python lists those of a long text take gigabytes."""
    result = {**view.explanation, **view.as_json()}
    shares = result.pop("shares", None)
    if shares is None:
        print(to_json(result))
        return
    print(to_json(result).removesuffix("}"), end=', "shares": [')
    for place, rows in enumerate(chunks(shares)):
        print(", " if place else "", to_json(rows)[1:-1], sep="", end="")
    print("]}")


def print_scores(metrics: dict[str, Any]) -> None:
    """Print the metrics of `artree evaluate` as tables."""
    print_metrics({name: value for name, value in metrics.items() if not isinstance(value, list | dict)})
    _print_named("label", metrics.get("per_class", {}))
    labels = metrics.get("labels", [])
    if len(labels) <= _MOST_IN_MATRIX:
        rows = zip(labels, metrics.get("confusion_matrix", []), strict=True)
        print_table(["true \\ predicted", *labels], [[label, *row] for label, row in rows])
    else:
        print_table(["true", "predicted", "count"], [list(row.values()) for row in metrics["confusions"]])
    thresholds = [
        [f"{row['wanted']:.0%}", "not reached" if row["answered"] is None else row["unsure_below"], row["answered"]]
        for row in metrics.get("for_accuracy", [])
    ]
    print_table(["for an accuracy of", "least confidence (--unsure-below)", "answered"], thresholds)
    _print_named("ranking", metrics.get("faithfulness", {}))
    roots = metrics.get("root_words", {})
    print_table(["predicted", "commonest roots"], [[name, " ".join(words)] for name, words in roots.items()])
    if "reject" in metrics:
        _print_rejection(metrics["reject"])
    if "baseline" in metrics:
        _print_comparison(metrics["baseline"])


def _print_rejection(reject: dict[str, Any]) -> None:
    _print_named("label that the model lacks", reject["unknown_labels"])
    columns = list(reject["by_share"][0])[1:]
    rows = [[f"{row['share']:g}", *(row[name] for name in columns)] for row in reject["by_share"]]
    print_table(["--reject", *columns], rows)
    effects = []
    if reject["caught"] is not None:
        effects.append(f"catches {reject['caught']:.1%} of the {reject['unknown_texts']:,} texts of other labels")
    if reject["turned_away"] is not None:
        effects.append(f"turns away {reject['turned_away']:.1%} of the texts of the model's own labels")
    print(f"\n--reject {reject['share']:g} {', and '.join(effects)}.")


def _print_comparison(compared: dict[str, Any]) -> None:
    from ..classification.comparison import conclusion

    changed = {name: row for name, row in compared.get("per_class", {}).items() if any(row.values())}
    _print_named("true label", changed)
    metric = "accuracy" if "accuracy" in compared else "mae"
    low, high = compared["interval"]
    print()
    print_metrics(
        {
            "mended": compared["mended"],
            "broken": compared["broken"],
            f"baseline's {metric}": compared[metric],
            "difference": f"{compared['difference']:+.4f} (95% interval: {low:+.4f} to {high:+.4f})",
        }
    )
    print(conclusion(compared))


def _print_named(heading: str, rows: dict[str, dict[str, Any]]) -> None:
    columns = next(iter(rows.values()), {})
    print_table([heading, *columns], [[name, *row.values()] for name, row in rows.items()])
