"""The page of `artree evaluate -o`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.resources import files
from typing import Any, NamedTuple

from ...text.display import FOR
from ...text.pages import as_html, page
from .pages import FIGURE_STYLE, colour_key, figure
from .tree_view import TreeView

_HEADLINES = {
    "accuracy": ("Accuracy", "{:.1%}", "The share of texts that the model gets wholly right."),
    "majority_accuracy": ("Majority class", "{:.1%}", "The accuracy of always answering {}, the commonest label."),
    "micro_f1": ("Micro F1", "{:.1%}", "Balances wrong and missed labels, over all labels together."),
    "f1": ("Macro F1", "{:.1%}", "Balances wrong and missed labels, and counts a rare label as much as a common one."),
    "calibration_error": ("Calibration error", "{:.1%}", "How far the model's confidence is from its accuracy."),
    "mae": ("Mean absolute error", "{:.4g}", "How far a prediction is from the true number, on average."),
    "mse": ("Mean squared error", "{:.4g}", "The same for the squared distance, in which large errors count more."),
}
_COUNTS = {
    "texts": "{:,} texts were scored.",
    "unlabelled": "{:,} rows had no label, and were skipped.",
    "empty": "{:,} rows had no text, and were skipped.",
    "truncated": "{:,} texts were too long for the model, and were truncated.",
}
_ABOUT_LABELS = (
    "Precision is the share of the texts given a label that truly have it, and recall is the share of those that have "
    "it that were found. F1 balances the two. The strongest words are those that weigh most where the label is given."
)
_NO_LABEL = "(none)"


class Mistake(NamedTuple):
    """A wrong row. For regression, `predicted` and `true` each hold a number."""

    view: TreeView
    predicted: list[str]
    true: list[str]
    where: str


def report_page(
    title: str,
    metrics: Mapping[str, Any],
    curve: Sequence[Mapping[str, float]],
    words: Mapping[str, list[str]],
    mistakes: Iterable[Mistake],
    count: int,
) -> str:
    """`curve` is a finer "coverage", `words` are each label's strongest, and `mistakes` are some of `count` in all."""
    # The script filters by a label's number, so that no text of the user's is ever part of it.
    numbers = {name: number for number, name in enumerate(metrics.get("per_class", ()))}
    key, figures = "", []
    for mistake in mistakes:
        key = key or colour_key(mistake.view)
        figures.append(_mistake(mistake, numbers))
    parts = [*_headlines(metrics), key]
    if figures:
        parts.append('<p><a href="#mistakes">Go to the mistakes</a></p>')
    if curve:
        parts += _coverage(metrics["coverage"], curve)
    if metrics.get("confusions"):
        parts += _confusions(metrics["confusions"], numbers)
    parts += _labels(metrics.get("per_class"), words)
    if figures:
        script = files(__package__).joinpath("report.js").read_text(encoding="utf-8")
        parts += [*_filters(numbers, len(figures), count), *figures, '<button id="more" hidden>Show more</button>']
        parts.append(f"<script>{script}</script>")
    style = FIGURE_STYLE + files(__package__).joinpath("report.css").read_text(encoding="utf-8")
    return page(title, "\n".join(parts), style)


def _headlines(metrics: Mapping[str, Any]) -> Iterator[str]:
    classes = metrics.get("per_class", {})
    commonest = as_html(max(classes, key=lambda name: classes[name]["support"], default=""))
    yield f"<p>{' '.join(text.format(metrics[name]) for name, text in _COUNTS.items() if name in metrics)}</p>"
    yield '<div class="headlines">'
    for name, (heading, number, about) in _HEADLINES.items():
        if name in metrics:
            about = about.format(f"“{commonest}”")
            yield f'<div><b>{number.format(metrics[name])}</b> {heading}<p class="note">{about}</p></div>'
    yield "</div>"


def _coverage(rows: Sequence[Mapping[str, float]], curve: Sequence[Mapping[str, float]]) -> Iterator[str]:
    yield "<h2>If the least sure texts go to a person</h2>"
    yield '<p class="note">The model answers the texts of which it is surest, and a person answers the rest.</p>'
    cells = [[f"{row['answered']:.0%}", f"{row['accuracy']:.1%}", f"{row['unsure_below']:.4f}"] for row in rows]
    table = _table(["Share answered", "Their accuracy", "Least confidence"], cells, range(3))
    yield f'<div class="coverage">{_chart(curve)}{table}</div>'


def _chart(curve: Sequence[Mapping[str, float]]) -> str:
    """Accuracy against the share answered."""
    lowest = min(int(10 * min(point["accuracy"] for point in curve)), 8)  # in tenths

    def x(answered: float) -> float:
        return 50 + 310 * answered

    def y(accuracy: float) -> float:
        return 170 - 145 * (10 * accuracy - lowest) / (10 - lowest)

    parts = ['<text x="0" y="12">Accuracy</text><text x="205" y="208" text-anchor="middle">Share answered</text>']
    for level in (tenths / 10 for tenths in range(10, lowest - 1, -1 if lowest > 3 else -2)):
        parts.append(f'<path d="M{x(0)} {y(level):.1f}H{x(1)}" stroke="#ddd"/>')
        parts.append(f'<text x="44" y="{y(level) + 4:.1f}" text-anchor="end">{level:.0%}</text>')
    parts += [f'<text x="{x(part / 4)}" y="189" text-anchor="middle">{part / 4:.0%}</text>' for part in range(5)]
    points = " ".join(f"{x(point['answered']):.1f},{y(point['accuracy']):.1f}" for point in curve)
    parts.append(f'<polyline points="{points}" fill="none" stroke="{FOR}" stroke-width="2.5"/>')
    parts.append(f'<circle cx="{x(1)}" cy="{y(curve[0]["accuracy"]):.1f}" r="4" fill="{FOR}"/>')
    about = 'role="img" aria-label="Accuracy against the share of texts answered"'
    return f'<svg viewBox="0 0 380 214" width="440" font-size="12" fill="#555" {about}>{"".join(parts)}</svg>'


def _confusions(rows: Sequence[Mapping[str, Any]], numbers: Mapping[str, int]) -> Iterator[str]:
    yield '<h2>The commonest confusions</h2><p class="note">Choose a number to read those texts.</p>'
    link = '<a href="#mistakes" data-true="{}" data-predicted="{}">{:,}</a>'
    cells = [
        [as_html(true), as_html(predicted), link.format(numbers[true], numbers[predicted], count)]
        for true, predicted, count in ((row["true"], row["predicted"], row["count"]) for row in rows)
    ]
    yield _table(["True", "Predicted", "Texts"], cells, [2])


def _labels(classes: Mapping[str, Mapping[str, Any]] | None, words: Mapping[str, list[str]]) -> Iterator[str]:
    strongest = {name: as_html(" · ".join(word[:40] for word in found)) for name, found in words.items()}
    if classes is None:
        yield "<h2>The strongest words</h2>"
        yield _table(["Effect", "Words"], [[as_html(name), found] for name, found in strongest.items()], [])
        return
    yield f'<h2>Each label, the weakest first</h2><p class="note">{_ABOUT_LABELS}</p>'
    cells = [
        [as_html(name), *(f"{row[key]:.0%}" for key in ("precision", "recall", "f1")), f"{row['support']:,}", found]
        for name, row in sorted(classes.items(), key=lambda item: (not item[1]["support"], item[1]["f1"]))
        for found in [strongest[name]]
    ]
    yield _table(["Label", "Precision", "Recall", "F1", "Texts", "Strongest words"], cells, range(1, 5), "wide")


def _filters(numbers: Mapping[str, int], shown: int, count: int) -> Iterator[str]:
    yield f'<h2 id="mistakes">{"The mistakes, the most confident first" if numbers else "The largest errors"}</h2>'
    if shown < count:
        yield f'<p class="note">This page holds {shown:,} of {count:,}. The option --mistakes writes them all.</p>'
    choices = "".join(f'<option value="{number}">{as_html(name)}</option>' for name, number in numbers.items())
    yield '<form id="filters" hidden>'
    for side in ("true", "predicted") if numbers else ():
        yield f'<label>{side.title()} <select name="{side}"><option value="">any</option>{choices}</select></label>'
    yield '<label>Search <input name="search" type="search"></label><output name="count"></output></form>'


def _mistake(mistake: Mistake, numbers: Mapping[str, int]) -> str:
    sides = {"true": mistake.true, "predicted": mistake.predicted}
    true, predicted = (as_html(", ".join(names)) or _NO_LABEL for names in sides.values())
    where = f'<span class="note">{as_html(mistake.where)}</span>'
    heading = f"<figcaption>True: <b>{true}</b> &ensp; Predicted: <b>{predicted}</b> &ensp; {where}</figcaption>"
    marks = (f' data-{side}="{" ".join(str(numbers[name]) for name in names)}"' for side, names in sides.items())
    return figure(mistake.view, heading, "".join(marks) if numbers else "")


def _table(header: list[str], rows: list[list[str]], numeric: Sequence[int], kind: str = "") -> str:
    """The cells are HTML, and the `numeric` columns are set to the right."""
    kinds = [' class="number"' * (column in numeric) for column in range(len(header))]
    lines = (
        "".join(f"<{tag}{kind}>{cell}</{tag}>" for cell, kind in zip(row, kinds, strict=True))
        for tag, row in [("th", header), *(("td", row) for row in rows)]
    )
    return f'<table class="{kind}">' + "\n".join(f"<tr>{line}</tr>" for line in lines) + "</table>"
