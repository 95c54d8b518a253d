"""Explanations as one HTML page that needs no other file and no script, or as an SVG file."""

from collections.abc import Iterable
from html import escape
from itertools import islice
from pathlib import Path

from ...text.display import AGAINST, FOR, tint
from .tree_svg import tree_svg
from .tree_view import TreeView, signed

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; margin: 1rem auto; padding: 0 .75rem; max-width: 66rem; color: #222;
  background: white; overflow-wrap: anywhere }
figure { display: flex; flex-wrap: wrap; gap: 0 2rem; align-items: start; margin: 0; padding: .75rem 0;
  border-top: 1px solid #ddd }
figure div { flex: 1 1 20rem; min-width: 0 }
figure p { margin: .3rem 0 }
figure p[dir] { font-size: 17px; line-height: 1.7 }
figure p[dir] span { border-radius: 3px; padding: 1px 0 }
svg { max-width: 100%; height: auto }
table { border-collapse: collapse; font-size: 14px }
th, td { padding: .2rem .5rem .2rem 0; text-align: left; vertical-align: top; border-top: 1px solid #eee }
th, .number { overflow-wrap: normal }
.number { text-align: right; font-variant-numeric: tabular-nums }
.wide { width: 100% }
@media (max-width: 40rem) {
  table { font-size: 13px }
  .wide tr { display: grid; grid-template-columns: 1fr 5.8em 4.2em 3.5em 3.8em; border-top: 1px solid #eee }
  .wide th, .wide td { border: none }
  .wide tr > :nth-child(6) { grid-column: 1 / -1; color: #666 }
}
"""
_ABOUT_SHARES = (
    "Each word is shaded by its share of the result, and the shares and the base add up to it. In the tree, a number "
    "after × scales all that hangs below it, and grey runs are folded words."
)
_ABOUT_RANKS = (
    "The tree ranks the words, and is not the cause of the prediction. Beside a word stands the prediction for the "
    "words of its subtree alone. Grey runs are folded words."
)


def page(title: str, body: str) -> str:
    """`body` is HTML."""
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title>\n<style>{_STYLE}</style>\n<h1>{escape(title)}</h1>\n{body}\n</html>\n"
    )


def about(view: TreeView) -> str:
    """A paragraph on how to read the figures."""
    return f"<p>{_ABOUT_SHARES if view.has_shares else _ABOUT_RANKS}</p>"


def figure(view: TreeView, note: str = "") -> str:
    """The shaded text, with the tree beside it or, on a narrow screen, below."""
    words = "".join(
        f'{gap}<span style="background:{tint(shade)}" title="{signed(weight) * view.has_shares}">{escape(word)}</span>'
        for gap, word, shade, weight in zip(view.gaps, view.words, view.shades, view.weights, strict=True)
    )
    key = ""
    if view.has_shares:
        plus, minus = map(escape, view.sides)
        key = f'<p><span style="color:{FOR}">+ {plus}</span> &ensp; <span style="color:{AGAINST}">− {minus}</span></p>'
    heading = f"<p><b>{escape(view.title)}</b> {escape(note)}</p>"
    return f'<figure><div>{heading}<p dir="auto">{words}</p>{key}</div>{tree_svg(view, with_text=False)}</figure>'


def save_trees(views: Iterable[TreeView], path: Path) -> list[TreeView]:
    """Write one explanation to an .svg file, or any number to an .html file. Returns what was drawn."""
    is_page = path.suffix.lower() in (".html", ".htm")
    if not is_page and path.suffix.lower() != ".svg":
        raise ValueError(f"{path} must end in .svg or .html.")
    drawn = list(views if is_page else islice(views, 2))
    if not is_page and len(drawn) != 1:
        raise ValueError(f"An .svg file holds one text's tree. For several, write to {path.with_suffix('.html')}.")
    content = page("Explanations", "\n".join([*map(about, drawn[:1]), *map(figure, drawn)])) if is_page else None
    path.write_text(content or tree_svg(drawn[0]), encoding="utf-8")
    return drawn
