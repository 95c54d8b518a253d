"""A t-SNE map of codes, coloured by label: as an image, or as a page that shows each dot's text."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..data.atomic import replacing, write_file
from ..text.display import colours, printable
from ..text.pages import render

_IMAGES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
_PAGES = (".html", ".htm")
_MOST_COLOURS = 8  # more cannot be told apart
_OTHER_COLOUR = "#aaaaaa"
_LONGEST_LABEL = 40  # characters, in the legend
_PERPLEXITY = 30  # scikit-learn's default, which must be lowered for a few texts

Legend = list[tuple[str, str]]  # labels and their colours


class Dot(NamedTuple):
    """A text on the map, whose sides run from 0 to 1."""

    x: float
    y: float
    colour: str
    label: str
    text: str


def check_map_path(path: Path) -> None:
    """Refuse a file that no map can be written to."""
    if path.suffix.lower() not in _IMAGES + _PAGES:
        raise ValueError(f"{path} must end in one of {', '.join(_IMAGES + _PAGES)}.")


def save_map(
    codes: np.ndarray, texts: Sequence[str], labels: Sequence[str], path: Path, seed: int, overwrite: bool = True
) -> None:
    """Write the map. The commonest labels get colours. The others, and the empty label, are grey."""
    from sklearn.manifold import TSNE

    if len(codes) < 3:
        raise ValueError(f"A map needs at least 3 texts, and there are {len(codes)}.")
    perplexity = min(_PERPLEXITY, (len(codes) - 1) / 2)
    points = TSNE(perplexity=perplexity, init="random", random_state=seed).fit_transform(codes)
    points = (points - points.min(0)) / np.maximum(np.ptp(points, axis=0), 1e-9)

    labels = list(map(printable, labels))
    colour_of = colours(sorted(label for label, _ in Counter(filter(None, labels)).most_common(_MOST_COLOURS)))
    dots = [
        Dot(x, y, colour_of.get(label, _OTHER_COLOUR), label, text)
        for (x, y), label, text in zip(points.tolist(), labels, texts, strict=True)
    ]
    legend = [(label[:_LONGEST_LABEL], colour) for label, colour in colour_of.items()]
    if legend and any(dot.colour == _OTHER_COLOUR for dot in dots):
        legend.append(("other", _OTHER_COLOUR))
    if path.suffix.lower() in _IMAGES:
        with replacing(path, overwrite) as unfinished:
            _save_image(dots, legend, unfinished)
    else:
        page = render("generation/templates/map.html", title="Map of codes", dots=dots, legend=legend)
        write_file(path, page, overwrite)


def _save_image(dots: list[Dot], legend: Legend, path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    with rc_context({"text.parse_math": False, "svg.fonttype": "none"}):  # a label's $ is not mathematics
        figure = Figure(figsize=(7, 5), layout="constrained")
        axes = figure.subplots()
        x, y, fills, _, _ = zip(*dots, strict=True)
        axes.scatter(x, y, c=fills, s=10, alpha=0.75, linewidths=0)
        axes.set_axis_off()
        if legend:
            marks = [Line2D([], [], color=colour, marker="o", linestyle="") for _, colour in legend]
            figure.legend(marks, [label for label, _ in legend], loc="outside right upper", frameon=False)
        figure.savefig(path, dpi=110)
