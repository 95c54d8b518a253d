"""A tree as SVG, and many as one HTML page. The words stay in sentence order, and height shows depth."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from itertools import accumulate, islice
from pathlib import Path
from typing import Any, TypeVar

from rich.cells import cell_len

from .tree_layout import colours, nodes, printable, verdict

Result = TypeVar("Result", bound=Mapping[str, Any])

# In pixels. The font is monospaced, so that a word's width is known without measuring it.
_LETTER, _CAPTION_LETTER, _PADDING, _GAP, _MARGIN, _TITLE, _BOX, _LEVEL = 8.5, 6.1, 12, 4, 12, 32, 22, 52
_FONT = "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace"

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>AR-Tree explanations</title>
<style>
body {{ font: 15px system-ui, sans-serif; margin: 1.5rem; color: #222; background: white }}
figure {{ margin: 1rem 0; border-top: 1px solid #ddd; overflow-x: auto }}
figure svg {{ max-width: 100%; height: auto }}
body:has(#full:checked) figure svg {{ max-width: none }}
</style>
<h1>AR-Tree explanations</h1>
<p>The words that matter stand high. A word's colour and number are the prediction from its subtree alone.
<label><input type="checkbox" id="full"> Show long texts at full size</label></p>
{figures}
</html>
"""


def tree_svg(explanation: Mapping[str, Any], labels: Sequence[str]) -> str:
    """Draw a `tree-explanation` result. `labels` are all those of the model, and settle the colours."""
    words, colour = nodes(explanation), colours(labels)
    widths = [
        max(cell_len(node.word) * _LETTER + _PADDING, 0 if node.score is None else 4 * _CAPTION_LETTER)
        for node in words
    ]
    edges = list(accumulate((width + _GAP for width in widths), initial=_MARGIN))
    xs = [left + width / 2 for left, width in zip(edges, widths, strict=False)]
    ys = [_MARGIN + _TITLE + node.depth * _LEVEL for node in words]
    baseline = max(ys, default=_TITLE) + _LEVEL + 12

    lines, boxes = [], []
    for node, x, y, width in zip(words, xs, ys, widths, strict=True):
        lines.append(f'<path d="M{x:.0f} {y + _BOX + 14}V{baseline - 15}" stroke="#ddd" stroke-dasharray="2 3"/>')
        if node.parent >= 0:
            left = x < xs[node.parent]
            side = xs[node.parent] + widths[node.parent] / 2 * (-1 if left else 1)
            level = ys[node.parent] + _BOX / 2
            turn = x + (8 if left else -8)
            lines.append(
                f'<path d="M{side:.0f} {level}H{turn:.0f}Q{x:.0f} {level} {x:.0f} {level + 8}V{y}" stroke="#888"/>'
            )
        tint = 0.08 if node.score is None else 0.05 + 0.3 * min(abs(node.score), 1) ** 3
        boxes.append(
            f"<g><title>{escape(verdict(node.label, node.score) or node.word)}</title>"
            f'<rect x="{x - width / 2:.0f}" y="{y}" width="{width:.0f}" height="{_BOX}" rx="5" '
            f'fill="{colour[node.label]}" fill-opacity="{tint:.2f}" stroke="{colour[node.label]}"/>'
            + _text(x, y + 16, node.word, ' font-weight="bold"' if node.parent < 0 else "")
            + (
                ""
                if node.score is None
                else _text(x, y + _BOX + 11, f"{node.score:.2f}", f' font-size="10" fill="{colour[node.label]}"')
            )
            + _text(x, baseline, node.word, ' fill="#666"')
            + "</g>"
        )

    predicted = printable(explanation["label"])
    others = [label for label in colour if label and label != predicted and any(node.label == label for node in words)]
    title = escape(verdict(predicted, explanation["score"]))
    key = f'<tspan font-weight="bold" fill="{colour[predicted]}">■ {title}</tspan>'
    key += "".join(f'<tspan dx="17" fill="{colour[label]}">■ {escape(label)}</tspan>' for label in others)
    key_width = _LETTER * (5 + sum(cell_len(label) + 4 for label in [predicted, *others]))
    width, height = round(max(edges[-1], key_width) + _MARGIN), baseline + _MARGIN
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
        f'font-family="{_FONT}" font-size="14" fill="#111" role="img">'
        f'<rect width="100%" height="100%" fill="white"/><text x="{_MARGIN}" y="{_MARGIN + 14}">{key}</text>'
        f'<g fill="none">{"".join(lines)}</g><g text-anchor="middle">{"".join(boxes)}</g></svg>'
    )


def tree_page(explanations: Iterable[Mapping[str, Any]], labels: Sequence[str]) -> str:
    """A page that needs no other file and no script."""
    return _PAGE.format(figures="\n".join(f"<figure>{tree_svg(item, labels)}</figure>" for item in explanations))


def _text(x: float, y: float, text: str, attributes: str) -> str:
    return f'<text x="{x:.0f}" y="{y}"{attributes}>{escape(text)}</text>'


def save_trees(explanations: Iterable[Result], labels: Sequence[str], path: Path) -> list[Result]:
    """Write one tree to an .svg file, or any number to an .html file. Returns what was drawn."""
    is_page = path.suffix.lower() in (".html", ".htm")
    if not is_page and path.suffix.lower() != ".svg":
        raise ValueError(f"{path} must end in .svg or .html.")
    drawn = list(explanations if is_page else islice(explanations, 2))
    if not is_page and len(drawn) != 1:
        raise ValueError(f"An .svg file holds one text's tree. For several, write to {path.with_suffix('.html')}.")
    path.write_text(tree_page(drawn, labels) if is_page else tree_svg(drawn[0], labels), encoding="utf-8")
    return drawn
