"""A t-SNE map of codes, coloured by label: as an image, or as a page that shows each text on hover."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..data.atomic import replacing, write_file
from ..text.display import colours, printable
from ..text.pages import as_html, page

_IMAGES, _PAGES = (".png", ".svg", ".pdf", ".jpg", ".jpeg"), (".html", ".htm")
_MOST_COLOURS, _OTHER_COLOUR = 8, "#aaaaaa"

_STYLE = """
main { position: relative; width: min(60%, 75vh); aspect-ratio: 1; margin: 1rem }
i { position: absolute; width: 8px; height: 8px; margin: -4px; border-radius: 50%; opacity: .75 }
i:hover, i:focus { outline: 2px solid black; opacity: 1 }
main p { display: none; position: absolute; left: 104%; top: 0; width: 55%; margin: 0 }
i:hover + p, main:not(:has(i:hover)) i:focus + p { display: block }
span { margin-right: 1em; white-space: nowrap }
"""


def check_map_path(path: Path) -> None:
    """Refuse a file that no map can be written to."""
    if path.suffix.lower() not in _IMAGES + _PAGES:
        raise ValueError(f"{path} must end in one of {', '.join(_IMAGES + _PAGES)}.")


def save_map(codes: np.ndarray, texts: Sequence[str], labels: Sequence[str], path: Path, seed: int) -> None:
    """Write the map. The commonest labels get colours. The others, and the empty label, are grey."""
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
        with replacing(path) as unfinished:
            _save_image(points, fills, entries, unfinished)
        return
    dots = (
        f'<i tabindex="-1" style="left:{100 * x:.1f}%;top:{100 - 100 * y:.1f}%;background:{fill}"></i>'
        f"<p><b>{as_html(label)}</b><br>{as_html(' '.join(text.split()))}</p>"
        for (x, y), fill, label, text in zip(points, fills, labels, texts, strict=True)
    )
    legend = (f'<span><b style="color:{colour}">●</b> {as_html(label)}</span>' for label, colour in entries)
    body = ["<p>", *legend, "</p>", "<p>Point at a dot to read its text.</p>", "<main>", *dots, "</main>"]
    write_file(path, page("Map of codes", "\n".join(body), _STYLE))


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
