"""A t-SNE map of codes, coloured by label: as an image, or as a page that shows each text on hover."""

from collections import Counter
from collections.abc import Sequence
from html import escape
from pathlib import Path

import numpy as np

from ..text.display import colours, printable

_IMAGES, _PAGES = (".png", ".svg", ".pdf", ".jpg", ".jpeg"), (".html", ".htm")
_MOST_COLOURS, _OTHER_COLOUR = 8, "#aaaaaa"

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Map of codes</title>
<style>
body {{ font: 15px system-ui, sans-serif; margin: 1.5rem; color: #222; background: white }}
main {{ position: relative; width: min(62vw, 80vh); aspect-ratio: 1; margin: 1rem }}
i {{ position: absolute; width: 8px; height: 8px; margin: -4px; border-radius: 50%; opacity: .75 }}
i:hover, i:focus {{ outline: 2px solid black; opacity: 1 }}
main p {{ display: none; position: absolute; left: 104%; top: 0; width: 30vw; margin: 0; overflow-wrap: anywhere }}
i:hover + p, main:not(:has(i:hover)) i:focus + p {{ display: block }}
span {{ margin-right: 1em; white-space: nowrap }}
</style>
<p>{key}</p>
<p>Point at a dot to read its text.</p>
<main>
{dots}
</main>
</html>
"""


def check_map_path(path: Path) -> None:
    """Refuse a file that no map can be written to."""
    if path.suffix.lower() not in _IMAGES + _PAGES:
        raise ValueError(f"{path} must end in one of {', '.join(_IMAGES + _PAGES)}.")


def save_map(codes: np.ndarray, texts: Sequence[str], labels: Sequence[str], path: Path, seed: int) -> None:
    """The commonest labels get colours. The others, and the empty label, are grey."""
    from sklearn.manifold import TSNE

    if len(codes) < 3:
        raise ValueError(f"A map needs at least 3 texts, and there are {len(codes)}.")
    points = TSNE(perplexity=min(30, (len(codes) - 1) / 2), init="random", random_state=seed).fit_transform(codes)
    points = (points - points.min(0)) / np.maximum(np.ptp(points, axis=0), 1e-9)
    labels = list(map(printable, labels))
    key = colours(sorted(label for label, _ in Counter(filter(None, labels)).most_common(_MOST_COLOURS)))
    del key[""]
    fills = [key.get(label, _OTHER_COLOUR) for label in labels]
    entries = [*key.items(), *([("other", _OTHER_COLOUR)] if key and _OTHER_COLOUR in fills else [])]
    if path.suffix.lower() in _IMAGES:
        _save_image(points, fills, entries, path)
        return
    dots = (
        f'<i tabindex="-1" style="left:{100 * x:.1f}%;top:{100 - 100 * y:.1f}%;background:{fill}"></i>'
        f"<p><b>{escape(label)}</b><br>{escape(printable(' '.join(text.split())))}</p>"
        for (x, y), fill, label, text in zip(points, fills, labels, texts, strict=True)
    )
    legend = (f'<span><b style="color:{colour}">●</b> {escape(label)}</span>' for label, colour in entries)
    path.write_text(_PAGE.format(key=" ".join(legend), dots="\n".join(dots)), encoding="utf-8")


def _save_image(points: np.ndarray, fills: list[str], entries: list[tuple[str, str]], path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    with rc_context({"text.parse_math": False, "svg.fonttype": "none"}):  # a label's $ is not mathematics
        figure = Figure(figsize=(7, 5), layout="constrained")
        axes = figure.subplots()
        axes.scatter(points[:, 0], points[:, 1], c=fills, s=10, alpha=0.75, linewidths=0)
        axes.set_axis_off()
        if entries:
            marks = [Line2D([], [], color=colour, marker="o", linestyle="") for _, colour in entries]
            figure.legend(marks, [label[:40] for label, _ in entries], loc="outside right upper", frameon=False)
        figure.savefig(path, dpi=110)
