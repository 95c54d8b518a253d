"""Explanations as one HTML page that needs no other file, or as an SVG file."""

from collections.abc import Iterable, Iterator
from html import escape
from itertools import islice
from pathlib import Path

from ...data.atomic import write_file
from ...text.display import AGAINST, FOR, tint
from ...text.pages import page
from .tree_svg import tree_lines, tree_svg
from .tree_view import NO_FACTOR, TreeView, signed

_MOST_TOTALS, _MOST_LINES, _MOST_WORDS = 7, 15, 5000

FIGURE_STYLE = f"""
figure {{ margin: 0; padding: .75rem 0; border-top: 1px solid #ccc }}
figure p {{ margin: .3rem 0 }}
.sides {{ display: flex; flex-wrap: wrap; gap: .5rem 2.5rem; align-items: start }}
.sides > div {{ flex: 0 1 22.5rem; min-width: 0 }}
.sides > div:first-child {{ flex: 1 1 20rem }}
.words {{ font-size: 16px; line-height: 1.6; white-space: pre-wrap }}
mark {{ color: inherit; border-radius: 3px; padding: 1px 0 }}
svg {{ max-width: 100%; height: auto }}
summary {{ cursor: pointer; color: {FOR}; padding: .3rem 0 }}
.note {{ color: #666; font-size: 14px; font-weight: normal }}
.for {{ color: {FOR} }}
.against {{ color: {AGAINST} }}
.totals {{ display: grid; grid-template-columns: minmax(0, 1fr) 5rem auto; gap: 0 .5rem; align-items: center;
  font-size: 14px; margin-top: .4rem; font-variant-numeric: tabular-nums }}
.totals > span {{ overflow: hidden; text-overflow: ellipsis; white-space: nowrap }}
.totals i {{ height: .7em; background: currentColor }}
.totals b {{ text-align: right; font-weight: normal }}
"""
_ABOUT_SHARES = (
    f'<mark style="background:{tint(0.8)}">Blue</mark> words speak for the label that stands after +, and '
    f'<mark style="background:{tint(-0.8)}">orange</mark> words against it. A stronger colour is a larger share of the '
    "result. The shares add up to it, with the base that the model gives before it reads any word."
)
_ABOUT_TREES = "In a tree, a number after × scales all that hangs from that branch, and grey runs are folded words."
_ABOUT_RANKS = (
    f'A <mark style="background:{tint(0.8)}">darker</mark> word ranks higher. The tree ranks the words, and is not the '
    "cause of the prediction. Beside a word stands the prediction for its subtree alone. Grey runs are folded words."
)


def colour_key(view: TreeView) -> str:
    """A paragraph on how to read the figures."""
    return f"<p>{_ABOUT_SHARES if view.has_shares else _ABOUT_RANKS}</p>"


def figure(view: TreeView, heading: str = "", attributes: str = "") -> str:
    """The passages that matter, beside the weightiest words or the tree. `heading` and `attributes` are HTML."""
    parts = (f"<p><b>{escape(view.title)}</b></p>",) if view.is_empty else map(_label_part, view.each_label())
    return f"<figure{attributes}>{heading}{''.join(parts)}</figure>"


def save_trees(views: Iterable[TreeView], path: Path) -> None:
    """Write one explanation to an .svg file, or any number to an .html file."""
    if path.suffix.lower() == ".svg":
        if len(drawn := list(islice(views, 2))) != 1:
            raise ValueError(f"An .svg file holds one text's tree. For several, write to {path.with_suffix('.html')}.")
        write_file(path, tree_svg(drawn[0]))
    else:
        parts = (colour_key(view) * (not place) + figure(view) for place, view in enumerate(views))
        write_file(path, page("Explanations", "\n".join(parts), FIGURE_STYLE))


def _label_part(view: TreeView) -> str:
    key, tree = "", tree_svg(view, with_text=False)
    if view.has_shares:
        plus, minus = map(escape, view.sides)
        key = f' &ensp; <span class="for">+ {plus}</span> &ensp; <span class="against">− {minus}</span>'
        tree = f'{tree}<p class="note">{_ABOUT_TREES}</p>' if view.tree_words else f'<p class="note">{NO_FACTOR}</p>'
    text = "".join(_field(view, field.name, field.weight, view.preview(field)) for field in view.fields)
    text = f"<p><b>{escape(view.title)}</b>{key}</p>{text}"
    # Whatever would not fit a screen opens on a click.
    is_tall = view.tree_words and (view.totals(_MOST_TOTALS) or len(tree_lines(view)) > _MOST_LINES)
    if not (view.is_long or is_tall):
        return _sides(text, _totals(view, with_tree=True) + tree)
    rest = _sides("".join(_whole_text(view)), tree) if view.is_long else tree
    summary = f"The whole text, of {len(view.words):,} words" if view.is_long else "The tree"
    summary += ", and a tree" * bool(view.is_long and view.tree_words)
    return f"{_sides(text, _totals(view, with_tree=False))}<details><summary>{summary}</summary>{rest}</details>"


def _sides(left: str, right: str) -> str:
    return f'<div class="sides"><div>{left}</div><div>{right}</div></div>'


def _whole_text(view: TreeView) -> Iterator[str]:
    for field in view.fields:
        shown = field.words[:_MOST_WORDS]
        words = ((view.gaps[word] * (word > shown.start), view.words[word], view.shades[word]) for word in shown)
        yield _field(view, field.name, field.weight, words)
        if len(field.words) > len(shown):
            yield f'<p class="note">{len(field.words) - len(shown):,} more words count, and are not shown.</p>'


def _field(view: TreeView, name: str, weight: float, words: Iterable[tuple[str, str, float]]) -> str:
    marked = "".join(
        gap + (f'<mark style="background:{tint(shade)}">{escape(word)}</mark>' if abs(shade) > 0.05 else escape(word))
        for gap, word, shade in words
    )
    share = f' <b class="{_side(weight)}">{signed(weight)}</b>' * view.has_shares
    return f'<p class="note">{escape(name)}{share}</p>' * bool(name) + f'<p class="words" dir="auto">{marked}</p>'


def _totals(view: TreeView, with_tree: bool) -> str:
    if not (totals := view.totals(_MOST_TOTALS, with_tree)):
        return ""
    totals.append(("(base)", view.base))
    full = max(abs(weight) for _, weight in totals) or 1
    rows = (
        f'<span>{escape(words)}</span><i class="{_side(weight)}" style="width:{abs(weight) / full:.0%}"></i>'
        f'<b class="{_side(weight)}">{signed(weight)}</b>'
        for words, weight in totals
    )
    return f'<div class="totals">{"".join(rows)}</div>'


def _side(weight: float) -> str:
    return "for" if weight >= 0 else "against"
