"""The page of `artree evaluate -o`."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

from ...text.display import printable
from .pages import about, figure, page
from .tree_view import TreeView

_HEADLINES = {
    "texts": "Texts",
    "accuracy": "Accuracy",
    "f1": "Macro F1",
    "calibration_error": "Calibration error",
    "mse": "Mean squared error",
    "mae": "Mean absolute error",
}


def report_page(
    title: str, figures: Mapping[str, Any], words: Mapping[str, list[str]], mistakes: Sequence[tuple[TreeView, str]]
) -> str:
    """`words` are each label's strongest, and each of the `mistakes` comes with what would have been right."""
    parts = [_table([], [[heading, figures[key]] for key, heading in _HEADLINES.items() if key in figures])]
    if "coverage" in figures:
        rows = [[row["answered"], row["accuracy"], row["unsure_below"]] for row in figures["coverage"]]
        parts += [
            "<h2>If the least sure rows go to a person</h2>",
            _table(["Share answered", "Their accuracy", "--unsure-below"], rows),
        ]
    if figures.get("confusions"):
        rows = [[row["true"], row["predicted"], row["count"]] for row in figures["confusions"]]
        parts += ["<h2>The commonest confusions</h2>", _table(["True", "Predicted", "Texts"], rows)]
    if "per_class" in figures:
        rows = [
            [name, row["precision"], row["recall"], row["f1"], row["support"], ", ".join(words[name])]
            for name, row in sorted(
                figures["per_class"].items(), key=lambda item: (not item[1]["support"], item[1]["f1"])
            )
        ]
        header = ["Label", "Precision", "Recall", "F1", "Texts", "Strongest words"]
        parts += ["<h2>Each label, the weakest first</h2>", _table(header, rows, ' class="wide"')]
    else:
        parts += [
            "<h2>The strongest words</h2>",
            _table([], [[name, ", ".join(found)] for name, found in words.items()]),
        ]
    if mistakes:
        parts += ["<h2>The most confident mistakes</h2>" if "f1" in figures else "<h2>The largest errors</h2>"]
        parts += [about(mistakes[0][0]), *(figure(view, f"(true: {printable(true)})") for view, true in mistakes)]
    return page(printable(title), "\n".join(parts))


def _table(header: list[str], rows: list[list[Any]], more: str = "") -> str:
    align = ["" if isinstance(value, str) else ' class="number"' for value in rows[0]]
    head = "".join(f"<th{kind}>{name}</th>" for name, kind in zip(header, align, strict=False))
    body = ("".join(f"<td{kind}>{_shown(value)}</td>" for value, kind in zip(row, align, strict=True)) for row in rows)
    return f"<table{more}>" + "\n".join(f"<tr>{cells}</tr>" for cells in (head, *body) if cells) + "</table>"


def _shown(value: Any) -> str:
    return (
        escape(printable(value))
        if isinstance(value, str)
        else f"{value:,}"
        if isinstance(value, int)
        else f"{value:.3f}"
    )
